//! apt's lists of archives, in the one-line format and in deb822.

use std::sync::LazyLock;

use regex::Regex;

use super::control::stanzas;
use crate::input::regex;

/// One suite of one archive.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    /// With no slash at its end.
    pub address: String,
    pub suite: String,
    pub areas: Vec<String>,
    /// Paths of keyrings, fingerprints, or a key itself. Empty for the system's keys.
    pub signed_by: String,
    /// The source turns the check of signatures off.
    pub is_trusted: bool,
    /// The source turns the check of `Valid-Until` off.
    pub may_be_expired: bool,
}

impl Source {
    /// A flat archive has no suites, and is a third party's.
    pub fn is_flat(&self) -> bool {
        self.suite.ends_with('/')
    }

    /// The folder of its release file.
    pub fn folder(&self) -> String {
        let Self { address, suite, .. } = self;
        match self.is_flat() {
            true => format!("{address}/{}", suite.trim_start_matches(['.', '/'])),
            false => format!("{address}/dists/{suite}/"),
        }
    }

    /// `None` for a source that serves nothing to download for this architecture.
    fn new<'a>(
        [address, suite]: [&str; 2],
        areas: &[&str],
        architecture: &str,
        option: impl Fn(&str) -> Option<&'a str>,
    ) -> Option<Self> {
        let listed = option("arch").or(option("architectures"));
        let is_wanted = listed.is_none_or(|all| all.split([',', ' ']).any(|it| it == architecture));
        (is_wanted && address.starts_with("http") && option("enabled") != Some("no")).then(|| {
            Self {
                address: address.trim_end_matches('/').to_owned(),
                suite: suite.replace("$(ARCH)", architecture),
                areas: areas.iter().map(ToString::to_string).collect(),
                signed_by: option("signed-by").unwrap_or_default().to_owned(),
                is_trusted: option("trusted") == Some("yes"),
                may_be_expired: option("check-valid-until") == Some("no"),
            }
        })
    }

    /// A line of a `.list` file.
    pub fn of_line(line: &str, architecture: &str) -> Option<Self> {
        let rest = line.split('#').next()?.trim().strip_prefix("deb")?;
        let rest = rest.strip_prefix([' ', '\t'])?.trim_start();
        let (options, rest) =
            rest.strip_prefix('[').map_or(Some(("", rest)), |rest| rest.split_once(']'))?;
        let option = |wanted: &str| {
            options.split_whitespace().find_map(|it| it.strip_prefix(wanted)?.strip_prefix('='))
        };
        match &Vec::from_iter(rest.split_whitespace())[..] {
            [address, suite, areas @ ..] => {
                Self::new([address, suite], areas, architecture, option)
            }
            _ => None,
        }
    }
}

pub(super) fn read(path: &str, text: &str, architecture: &str) -> Vec<Source> {
    if path.ends_with(".list") {
        return text.lines().filter_map(|line| Source::of_line(line, architecture)).collect();
    }
    let lines = text.lines().filter(|line| !line.starts_with('#')).map(str::trim_end);
    let text = Vec::from_iter(lines).join("\n");
    let mut sources = Vec::new();
    for stanza in stanzas(&text) {
        let words =
            |name| Vec::from_iter(stanza.field(name).unwrap_or_default().split_whitespace());
        for address in words("URIs").into_iter().filter(|_| words("Types").contains(&"deb")) {
            sources.extend(words("Suites").into_iter().filter_map(|suite| {
                Source::new([address, suite], &words("Components"), architecture, |it| {
                    stanza.field(it)
                })
            }));
        }
    }
    sources
}

/// The snapshot services that comments name, without their dates. Debian's images have these.
pub(super) fn snapshots(text: &str) -> impl Iterator<Item = &str> {
    static DATED: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?m)^ *#.*?(https?://\S+)/\d{8}T\d{6}Z"));
    DATED.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_mean_the_same() {
        let list = "# deb http://past.example/a/20260101T000000Z one main\n\
                    deb [arch=amd64,arm64 signed-by=/k.gpg] http://now.example/a/ one main extra # x\n\
                    deb\t[ signed-by=/k.gpg ] http://now.example/a two main extra\n\
                    deb-src http://now.example/a one main\n\
                    deb [arch=i386] http://now.example/b one main\n";
        let deb822 = "Types: deb deb-src\r\n# http://past.example/a/20260101T000000Z\r\n\
                      URIs: http://now.example/a\r\nSuites: one two\r\nComponents: main extra\r\n\
                      Signed-By: /k.gpg\r\n \r\n\
                      Types: deb\nURIs: http://now.example/b\nSuites: one\nEnabled: no\n";
        let sources = read("a.list", list, "amd64");
        assert_eq!(sources, read("a.sources", deb822, "amd64"));
        assert_eq!(sources.len(), 2);
        assert_eq!(sources[1].folder(), "http://now.example/a/dists/two/");
        for text in [list, deb822] {
            assert_eq!(Vec::from_iter(snapshots(text)), ["http://past.example/a"]);
        }
    }
}
