//! One requirement: a package of an index, or one at a URL, in git or in a folder.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::input::{GitRev, Pattern, PipRequirement, Sha256, Url, regex};

#[derive(Clone, Debug)]
pub enum Requirement {
    Indexed(PipRequirement),
    Direct(Direct),
}

/// A package that no index is asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Direct {
    /// Absent where only the package itself tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extras: Vec<String>,
    pub place: Place,
    /// Where the package lies inside a repository or an archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subdirectory: Option<Pattern>,
    #[serde(skip)]
    pub marker: Option<String>,
}

/// In a lock, every hash is filled in and every `rev` is a commit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Place {
    Url {
        url: Url,
        sha256: Option<Sha256>,
    },
    Git {
        git: Url,
        rev: GitRev,
    },
    /// A file or folder. `sha256` is of the file, or of those files that state the folder's needs.
    Path {
        path: String,
        sha256: Option<Sha256>,
    },
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url { url, .. } => url.fmt(f),
            Self::Git { git, rev } => write!(f, "git+{git}@{rev}"),
            Self::Path { path, .. } => f.write_str(path),
        }
    }
}

impl Direct {
    pub fn at(place: Place) -> Self {
        Self { name: None, extras: Vec::new(), place, subdirectory: None, marker: None }
    }
}

/// A package's name as indexes spell it.
pub fn package_name(name: &str) -> String {
    let words = name.trim().split(['-', '_', '.']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

static DIRECT: LazyLock<Regex> = LazyLock::new(|| {
    let source = concat!(
        r"^(?:(?<name>[A-Za-z0-9][A-Za-z0-9._-]*)\s*(?:\[(?<extras>[^\]]*)\])?\s*@\s*(?<named>\S+?)",
        r"|(?<bare>(?:[a-z+]+://|file:|git\+|[./]|[\w.-]+/)\S*?|[\w.+-]+\.(?:whl|tar\.gz|zip))(?:\[(?<after>[^\]]*)\])?)",
        r"(?:\s*;\s*(?<marker>.+))?$",
    );
    regex(source)
});

impl Requirement {
    /// Paths are kept as they are written.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let Some(found) = DIRECT.captures(text) else {
            // A `#` with no space before it ends a requirement too, as it cannot be part of one.
            let text = text.split('#').next().unwrap_or_default();
            return text.parse().and_then(PipRequirement::checked).map(Self::Indexed);
        };
        let part = |name: &str| found.name(name).map(|part| part.as_str());
        let address = part("named").or(part("bare")).unwrap_or_default();
        let (address, fragment) = address.split_once('#').unwrap_or((address, ""));
        let option = |key: &str| fragment.split('&').find_map(|pair| pair.strip_prefix(key));
        let egg = option("egg=").map(|egg| egg.split_once('[').unwrap_or((egg, "")));
        let extras = part("extras").or(part("after")).or(egg.map(|(_, extras)| extras));
        let extras = extras.unwrap_or_default().trim_end_matches(']').split(',').map(package_name);
        if let Some(Err(error)) = part("marker").map(str::parse::<pep508_rs::MarkerTree>) {
            return Err(format!("`{text}` has a marker that cannot be read: {}", error.message));
        }
        let name = part("name").or(egg.and_then(|(name, _)| name.split(['=', '<', '>']).next()));
        Ok(Self::Direct(Direct {
            name: name.map(package_name),
            extras: extras.filter(|extra| !extra.is_empty()).collect(),
            place: place(address, option("sha256=").map(str::parse).transpose()?)?,
            subdirectory: option("subdirectory=").map(str::parse).transpose()?,
            marker: part("marker").map(str::to_owned),
        }))
    }
}

fn place(address: &str, sha256: Option<Sha256>) -> Result<Place, String> {
    if address.starts_with("http://") || address.starts_with("https://") {
        return Ok(Place::Url { url: address.parse()?, sha256 });
    }
    let repository = address.strip_prefix("git+").unwrap_or(address);
    let path = address.strip_prefix("file://").or(address.strip_prefix("file:"));
    match repository.split_once("://") {
        // Hosts have turned git's own protocol off, and serve the same paths over HTTPS.
        Some((scheme @ ("http" | "https" | "git"), rest)) => {
            let scheme = if scheme == "git" { "https" } else { scheme };
            let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
            let (path, rev) = path.rsplit_once('@').unwrap_or((path, "HEAD"));
            Ok(Place::Git { git: format!("{scheme}://{host}/{path}").parse()?, rev: rev.parse()? })
        }
        _ if path.is_some() || !(address.contains("://") || address.starts_with("git+")) => {
            Ok(Place::Path { path: path.unwrap_or(address).to_owned(), sha256 })
        }
        _ => Err(format!(
            "`{address}` cannot be fetched in a build; use https:// or git+https://, and the \
             `netrc` build secret for a password"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        match Requirement::parse(text) {
            Ok(Requirement::Indexed(requirement)) => format!("index {requirement}"),
            Ok(Requirement::Direct(Direct { name, extras, place, subdirectory, marker })) => {
                let rest = [subdirectory.map(|it| it.to_string()), marker].into_iter().flatten();
                format!(
                    "{} {extras:?} {place} {}",
                    name.unwrap_or_default(),
                    String::from_iter(rest)
                )
                .trim()
                .to_owned()
            }
            Err(_) => "error".to_owned(),
        }
    }

    #[test]
    fn each_form_that_pip_reads() {
        for (text, expected) in [
            (
                "six[a]>=1.0,<2 ; python_version < '3'",
                "index six[a]>=1.0,<2 ; python_version < '3'",
            ),
            ("torch==2.1.0+cu118#old", "index torch==2.1.0+cu118"),
            ("numpy>=1.*", "index numpy>=1.*"),
            (
                "My_Tool[x, y] @ git+https://g.example/t.git@v1#subdirectory=py",
                r#"my-tool ["x", "y"] git+https://g.example/t.git@v1 py"#,
            ),
            ("git+git://g.example/t#egg=tool[x]", r#"tool ["x"] git+https://g.example/t@HEAD"#),
            (
                "a@https://f.example/a-1-py3-none-any.whl ; os_name == 'nt'",
                "a [] https://f.example/a-1-py3-none-any.whl os_name == 'nt'",
            ),
            (".[dev]", r#"["dev"] ."#),
            ("submodules/knn", "[] submodules/knn"),
            ("file:../a", "[] ../a"),
            ("a-1-py3-none-any.whl", "[] a-1-py3-none-any.whl"),
            ("six=1.16.0", "error"),
            ("six tqdm", "error"),
            ("git+ssh://git@g.example/t.git", "error"),
            ("git+https://me:pw@g.example/t.git", "error"),
        ] {
            assert_eq!(read(text), expected, "{text}");
        }
    }
}
