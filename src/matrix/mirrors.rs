//! `[mirrors]`: other addresses for the same bytes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::input::{ImageRef, Url};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Mirrors(BTreeMap<String, String>);

impl Mirrors {
    /// Each error, with its key.
    pub fn errors(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.iter().filter_map(|(from, to)| Some((from.as_str(), mirror_error(from, to)?)))
    }

    /// The URL prefixes and their mirrors, longest first.
    pub fn prefixes(&self) -> impl Iterator<Item = (String, String)> {
        // Descending order puts every prefix after the longer ones that it starts.
        self.0.iter().rev().filter(|(from, _)| is_url(from)).map(|(from, to)| {
            // A slash on only one side would double or lose one.
            let slash = if from.trim().ends_with('/') { "/" } else { "" };
            (from.trim().to_owned(), format!("{}{slash}", to.trim().trim_end_matches('/')))
        })
    }

    pub fn url(&self, url: &str) -> String {
        let mut mirrored = self
            .prefixes()
            .filter_map(|(from, to)| Some(format!("{to}{}", url.strip_prefix(&from)?)));
        mirrored.next().unwrap_or_else(|| url.to_owned())
    }

    /// The address that `url` stands for, if it is on a mirror.
    pub fn original(&self, url: &str) -> String {
        let mut originals = self
            .prefixes()
            .filter_map(|(from, to)| Some(format!("{from}{}", url.strip_prefix(&to)?)));
        originals.next().unwrap_or_else(|| url.to_owned())
    }

    /// The name to pull an image by.
    pub fn image(&self, name: &str) -> String {
        let name =
            name.strip_prefix("index.").filter(|it| it.starts_with("docker.io/")).unwrap_or(name);
        let full = match name.split_once('/') {
            None => format!("docker.io/library/{name}"),
            Some(("docker.io", path)) if !path.contains('/') => format!("docker.io/library/{path}"),
            Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => name.to_owned(),
            Some(_) => format!("docker.io/{name}"),
        };
        let mut mirrored = self.0.iter().rev().filter_map(|(from, to)| {
            let rest = full.strip_prefix(from.trim().trim_end_matches('/'))?;
            let to = to.trim().trim_end_matches('/');
            let is_repository = rest.starts_with(':') && from.contains('/');
            (rest.starts_with('/') || is_repository).then(|| format!("{to}{rest}"))
        });
        mirrored.next().unwrap_or(full)
    }
}

fn is_url(text: &str) -> bool {
    text.contains("://")
}

fn mirror_error(from: &str, to: &str) -> Option<String> {
    if is_url(from) != is_url(to) {
        return Some(
            "a URL prefix maps to a URL, and a registry to a registry without http://".into(),
        );
    }
    [from, to].into_iter().find_map(|address| match address.parse::<Url>() {
        _ if !is_url(address) => address.parse::<ImageRef>().err(),
        Ok(url) if url.contains(['=', '&', '*', '?', ';']) => {
            Some(format!("`{url}` cannot be mirrored; a prefix has no query and no `*`"))
        }
        parsed => parsed.err(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mirrors(pairs: &[(&str, &str)]) -> Mirrors {
        Mirrors(pairs.iter().map(|(from, to)| (from.to_string(), to.to_string())).collect())
    }

    #[test]
    fn the_longest_prefix_wins_whatever_its_slashes() {
        let mirrors =
            mirrors(&[("https://a.example", "http://m/"), ("https://a.example/x/", "http://n")]);
        assert_eq!(mirrors.url("https://a.example/y"), "http://m/y");
        assert_eq!(mirrors.url("https://a.example/x/y"), "http://n/y");
        assert_eq!(mirrors.url("https://b.example/y"), "https://b.example/y");
    }

    #[test]
    fn a_short_image_name_is_docker_hubs() {
        let mirrors =
            mirrors(&[("docker.io", "m:5000/hub"), ("docker.io/library/debian", "m/deb")]);
        assert_eq!(mirrors.image("ubuntu:22.04"), "m:5000/hub/library/ubuntu:22.04");
        assert_eq!(mirrors.image("nvidia/cuda:12"), "m:5000/hub/nvidia/cuda:12");
        assert_eq!(mirrors.image("index.docker.io/nvidia/cuda:12"), "m:5000/hub/nvidia/cuda:12");
        assert_eq!(mirrors.image("debian:12"), "m/deb:12");
        assert_eq!(mirrors.image("docker.iox/a:1"), "docker.iox/a:1");
    }
}
