//! Image names, read as Docker reads them.

use std::fmt;
use std::str::FromStr;

use super::Digest;

pub(super) const DOCKER_HUB: &str = "docker.io";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    /// A host, perhaps with a port; `docker.io` where none was written.
    pub registry: String,
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Option<Digest>,
}

impl Reference {
    /// What to ask the registry for: the digest, else the tag, else `latest`.
    pub fn version(&self) -> String {
        let digest = self.digest.as_ref().map(Digest::to_string);
        digest.or_else(|| self.tag.clone()).unwrap_or_else(|| "latest".to_owned())
    }

    /// Whether the registry may speak plain HTTP.
    pub fn may_be_plain(&self) -> bool {
        self.is_local() || is_insecure(&self.registry)
    }

    /// Whether the registry is on this machine.
    pub fn is_local(&self) -> bool {
        crate::net::is_loopback(split_port(&self.registry).0)
    }
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.split_once('@').is_some_and(|(_, rest)| rest.contains(['/', '.'])) {
            return Err("an image reference cannot hold a password; use `docker login`".to_owned());
        }
        let bad = |why: &str| format!("`{text}` is not an image reference: {why}");
        if text.contains("://") {
            return Err(bad("leave out the scheme, as in ghcr.io/acme/cuda:12.4"));
        }
        let (name, digest) = match text.trim().split_once('@') {
            Some((name, digest)) => (name, Some(digest.parse().map_err(|why: String| bad(&why))?)),
            None => (text.trim(), None),
        };
        let (name, tag) = match name.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (name, None),
        };
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io" | "registry-1.docker.io", path)) => (DOCKER_HUB, path),
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => (DOCKER_HUB, name),
        };
        if !is_registry(registry) {
            return Err(bad("the registry should be a host name, with an optional port"));
        }
        if path.len() > 255 || !path.split('/').all(is_path_part) {
            return Err(bad("a name has lower-case letters and digits, joined by `.`, `_` or `-`"));
        }
        if !tag.is_none_or(is_tag) {
            return Err(bad("a tag has at most 128 letters, digits, `_`, `.` and `-`"));
        }
        let official = registry == DOCKER_HUB && !path.contains('/');
        Ok(Self {
            registry: registry.to_ascii_lowercase(),
            repository: if official { format!("library/{path}") } else { path.to_owned() },
            tag: tag.map(str::to_owned),
            digest,
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

fn split_port(registry: &str) -> (&str, Option<&str>) {
    match registry.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        _ => (registry, None),
    }
}

fn is_registry(registry: &str) -> bool {
    let (host, port) = split_port(registry);
    let is_label = |label: &str| !label.is_empty() && is_made_of(label, b"-");
    let host_fits = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => host.split('.').all(is_label),
    };
    host_fits && port.is_none_or(|port| port.parse::<u16>().is_ok())
}

fn is_path_part(part: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let joins = |gap: &str| matches!(gap, "." | "_" | "__") || gap.bytes().all(|byte| byte == b'-');
    part.starts_with(is_plain) && part.ends_with(is_plain) && part.split(is_plain).all(joins)
}

fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len()) && !tag.starts_with(['.', '-']) && is_made_of(tag, b"_.-")
}

fn is_made_of(text: &str, punctuation: &[u8]) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}

/// Whether the user allows plain HTTP to `registry`.
pub(super) fn is_insecure(registry: &str) -> bool {
    let listed = std::env::var("IMAGEGEN_INSECURE_REGISTRIES").unwrap_or_default();
    listed.split(',').any(|entry| entry.trim().eq_ignore_ascii_case(registry))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fills_in_what_docker_would() {
        for (written, full) in [
            ("ubuntu:14.04", "docker.io/library/ubuntu:14.04"),
            ("nvidia/cuda", "docker.io/nvidia/cuda"),
            ("index.docker.io/debian", "docker.io/library/debian"),
            ("localhost/a", "localhost/a"),
            ("localhost:5000", "docker.io/library/localhost:5000"),
            ("GHCR.io/a__b/c--d:V1", "ghcr.io/a__b/c--d:V1"),
            ("[::1]:5000/a:1", "[::1]:5000/a:1"),
        ] {
            assert_eq!(written.parse::<Reference>().unwrap().to_string(), full);
        }
    }

    #[test]
    fn a_digest_outranks_the_tag() {
        let digest = Digest::of(b"").to_string();
        let reference: Reference = format!("127.0.0.1:5000/a:1@{digest}").parse().unwrap();
        assert_eq!(reference.version(), digest);
        assert!(reference.is_local());
    }

    #[test]
    fn refuses_what_could_change_a_request() {
        let bad =
            ["", "A", "a/../b", "a:", "a:1+2", "a:.x", "a@sha256:1", "a.b:x/c", "a?b", "a//b"];
        for text in bad.into_iter().chain(["https://a.b/c", "a.b#/c"]) {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
        for text in ["me:hunter2@a.b/c", "me:hunter2@a.b"] {
            assert!(!text.parse::<Reference>().unwrap_err().contains("hunter2"));
        }
    }
}
