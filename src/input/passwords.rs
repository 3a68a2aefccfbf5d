//! Keeps the passwords of URLs out of what is printed.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::regex;

/// Replaces each password with as many `*` as it has bytes, so that places in the text still hold.
pub fn hide_passwords(text: &str) -> Cow<'_, str> {
    // A password may hold `@` or `/`, but digits before a `/` are a port. A name with no password is
    // a token, unless it is SSH's. A name that holds `@` is hidden with its password.
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        let source = concat!(
            r"(?i)(://[^\s/:@]*:)((?:[^\s/]*|[0-9]*[^\s/0-9@][^\s/@]*/[^\s@]*))@",
            r"|(https?://)([^\s/:@]+(?:@[^\s/]*)?)@",
        );
        regex(source)
    });
    LOGIN.replace_all(text, |found: &Captures| {
        let (_, [start, secret]) = found.extract();
        format!("{start}{}@", "*".repeat(secret.len()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_passwords_and_tokens_are_hidden() {
        for (text, shown) in [
            (
                "a @ git+https://me:pw@git.example/a.git@v1",
                "a @ git+https://me:**@git.example/a.git@v1",
            ),
            (
                "https://me:p@w@a.example/ https://me:p/w@b.example",
                "https://me:***@a.example/ https://me:***@b.example",
            ),
            ("-i https://token@a.example/simple", "-i https://*****@a.example/simple"),
            ("https://me@b.example:pw@a.example/", "https://***************@a.example/"),
            ("ssh://me:é@a.example", "ssh://me:**@a.example"),
        ] {
            assert_eq!(hide_passwords(text), shown);
        }
        for harmless in [
            "a @ git+https://git.example/a.git@v1",
            "https://git.example:8443/a.git@v1",
            "git+ssh://git@git.example/a.git@main",
            "https://a.example/@scope/b.tgz and me@a.example",
        ] {
            assert_eq!(hide_passwords(harmless), harmless);
        }
    }
}
