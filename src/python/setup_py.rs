//! The literal arguments of a `setup.py`. It is read and never run, since it may import a package
//! that is only in the image, or look for a GPU.

use std::sync::LazyLock;

use regex::Regex;

/// What an argument of `setup()` is set to.
#[derive(Debug, PartialEq, Eq)]
pub enum Argument<T> {
    Absent,
    Literal(T),
    /// Only running the file would tell.
    Computed,
}

impl<T> Argument<T> {
    pub fn literal(self) -> Option<T> {
        if let Self::Literal(value) = self { Some(value) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token<'a> {
    Text(&'a str),
    Word(&'a str),
}

use Token::{Text, Word};

use crate::input::regex;

pub struct SetupPy<'a> {
    tokens: Vec<Token<'a>>,
    /// Where the last call of `setup(` opens.
    call: Option<usize>,
}

impl<'a> SetupPy<'a> {
    pub fn new(source: &'a str) -> Self {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let source = r#"(?s)#[^\n]*|(?:\b[ru])?(?:"""(.*?)"""|'{3}(.*?)'{3}|"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)')|\w+|[=+*]=|\*\*|\S"#;
            regex(source)
        });
        let token = |found: regex::Captures<'a>| match found.iter().skip(1).flatten().next() {
            Some(text) => Some(Text(text.as_str())),
            None => Some(Word(found.get_match().as_str())).filter(|_| !found[0].starts_with('#')),
        };
        let tokens: Vec<Token> = TOKEN.captures_iter(source).filter_map(token).collect();
        let call = tokens.windows(2).rposition(|pair| pair == [Word("setup"), Word("(")]);
        Self { tokens, call }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let read = |tokens: &[Token]| match tokens {
            [Text(text), ..] => Some(((*text).to_owned(), 1)),
            _ => None,
        };
        self.argument(name, read).literal()
    }

    pub fn list(&self, name: &str) -> Argument<Vec<String>> {
        self.argument(name, list)
    }

    /// A dictionary of lists, as `extras_require` is.
    pub fn lists(&self, name: &str) -> Argument<Vec<(String, Vec<String>)>> {
        self.argument(name, |tokens| {
            let (mut entries, mut at) = (Vec::new(), 1);
            (*tokens.first()? == Word("{")).then_some(())?;
            loop {
                match tokens.get(at..)? {
                    [Word("}"), ..] => return Some((entries, at + 1)),
                    [Word(","), ..] => at += 1,
                    [Text(key), Word(":"), rest @ ..] => {
                        let (items, length) = list(rest)?;
                        entries.push(((*key).to_owned(), items));
                        at += 2 + length;
                    }
                    _ => return None,
                }
            }
        })
    }

    /// `read` gives the literal at the start of some tokens, and how many it takes.
    fn argument<T>(
        &self,
        name: &str,
        read: impl Fn(&[Token]) -> Option<(T, usize)>,
    ) -> Argument<T> {
        let Some(call) = self.call else { return Argument::Computed };
        let ends_argument = |token: Option<&Token>| matches!(token, Some(Word("," | ")")));
        let (mut depth, mut is_spread) = (0, false);
        for at in call + 1..self.tokens.len() {
            match &self.tokens[at..] {
                [Word("(" | "[" | "{"), ..] => depth += 1,
                [Word(")" | "]" | "}"), ..] if depth == 1 => break,
                [Word(")" | "]" | "}"), ..] => depth -= 1,
                [Word("**"), ..] => is_spread |= depth == 1,
                [Word(key), Word("="), value @ ..] if depth == 1 && *key == name => {
                    let literal = match value {
                        [Word(variable), next, ..] if ends_argument(Some(next)) => {
                            self.variable(variable, &read)
                        }
                        _ => read(value)
                            .filter(|(_, length)| ends_argument(value.get(*length)))
                            .map(|it| it.0),
                    };
                    return literal.map_or(Argument::Computed, Argument::Literal);
                }
                _ => {}
            }
        }
        if is_spread { Argument::Computed } else { Argument::Absent }
    }

    /// The value of a variable that is set once, to a literal, and never changed.
    fn variable<T>(&self, name: &str, read: impl Fn(&[Token]) -> Option<(T, usize)>) -> Option<T> {
        let before = &self.tokens[..self.call?];
        let mut changes = (0..before.len()).filter(|at| {
            matches!(before[*at..], [Word(word), Word("=" | "+=" | "." | "["), ..] if word == name)
        });
        let [Word("="), value @ ..] = &before[changes.next()? + 1..] else { return None };
        let (literal, length) = read(value)?;
        let goes_on = matches!(value.get(length), Some(Word("+" | "%" | "." | "if")));
        (changes.next().is_none() && !goes_on).then_some(literal)
    }
}

fn list(tokens: &[Token]) -> Option<(Vec<String>, usize)> {
    let [Word("[" | "("), rest @ ..] = tokens else { return None };
    let length = rest.iter().position(|token| !matches!(token, Text(_) | Word(",")))?;
    // Texts with no comma between them are one text.
    let joined =
        |item: &[Token]| item.iter().map(|(Text(text) | Word(text))| *text).collect::<String>();
    let items = rest[..length].split(|token| *token == Word(",")).map(joined);
    matches!(rest[length], Word("]" | ")"))
        .then(|| (items.filter(|it| !it.is_empty()).collect(), length + 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_surely_literal_is_read() {
        let literal =
            |items: &[&str]| Argument::Literal(items.iter().map(ToString::to_string).collect());
        for (source, expected) in [
            (
                "setup(name='a', install_requires=['b>=1',  # why\n \"c; os_name == 'nt'\",])",
                literal(&["b>=1", "c; os_name == 'nt'"]),
            ),
            ("NEEDS = ('b',)\nsetuptools.setup(install_requires=NEEDS)", literal(&["b"])),
            ("setup(ext_modules=[Extension(install_requires=['x'])])", Argument::Absent),
            (
                "needs = ['b']\nif x: needs.append('c')\nsetup(install_requires=needs)",
                Argument::Computed,
            ),
            ("setup(install_requires=['b'] + more)", Argument::Computed),
            ("setup(install_requires=[f'b=={v}'])", Argument::Computed),
            ("setup(install_requires=read('r.txt'))", Argument::Computed),
            ("setup(**options)", Argument::Computed),
            ("import os", Argument::Computed),
        ] {
            assert_eq!(SetupPy::new(source).list("install_requires"), expected, "{source}");
        }
        let setup =
            SetupPy::new("N = 'a'\nsetup(name=N, version='1' + x, extras_require={'t': ['b']})");
        assert_eq!((setup.text("name"), setup.text("version")), (Some("a".to_owned()), None));
        assert_eq!(
            setup.lists("extras_require").literal(),
            Some(vec![("t".to_owned(), vec!["b".to_owned()])])
        );
    }
}
