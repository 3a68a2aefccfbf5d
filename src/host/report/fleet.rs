//! Splits a report on many nodes: `kubectl get nodes -o json`, or what pdsh and clush print.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{HostReport, ReportError, clean};
use crate::input::regex;

pub struct Fleet {
    pub is_kubernetes: bool,
    pub nodes: Vec<Node>,
}

pub struct Node {
    /// One name, or a set of them such as `gpu[1-4]`.
    pub name: String,
    pub report: Result<HostReport, ReportError>,
}

#[derive(Deserialize)]
struct NodeList {
    items: Vec<KubernetesNode>,
}

#[derive(Deserialize)]
struct KubernetesNode {
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

impl Fleet {
    /// `None` if `text` is about one machine.
    pub fn split(text: &str) -> Option<Self> {
        if let Ok(list) = serde_json::from_str::<NodeList>(text) {
            let nodes = list.items.into_iter().map(|node| node.metadata.into()).collect();
            return Some(Self { is_kubernetes: true, nodes });
        }
        let text = clean(text);
        let nodes = under_headings(&text).or_else(|| by_prefix(&text))?;
        Some(Self { is_kubernetes: false, nodes })
    }
}

impl Node {
    fn new(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), report: HostReport::parse(text) }
    }
}

impl From<Metadata> for Node {
    fn from(Metadata { name, labels }: Metadata) -> Self {
        let matters = |key: &str| key.starts_with("nvidia.com/") || key == "kubernetes.io/arch";
        let labels = labels.iter().filter(|(key, _)| matters(key));
        Self::new(&name, &labels.map(|(key, value)| format!("{key}={value}\n")).collect::<String>())
    }
}

/// `clush -b` and `dshbak` put the nodes' names between two rules.
fn under_headings(text: &str) -> Option<Vec<Node>> {
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?m)^-{15,16} *\n([\w.,\[\]-]+)(?: \([0-9]+\))? *\n-{15,16} *$"));
    let sections = HEADING.captures_iter(text).zip(HEADING.split(text).skip(1));
    let nodes = Vec::from_iter(sections.map(|(heading, text)| Node::new(&heading[1], text)));
    nodes.iter().any(|node| node.report.is_ok()).then_some(nodes)
}

/// pdsh and clush put `NODE: ` before each line, and the lines of the nodes come mixed.
fn by_prefix(text: &str) -> Option<Vec<Node>> {
    static LINE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?m)^(?:(?:pdsh@\S+|clush): )?([\w.,\[\]-]+):(?: (.*))?$"));
    let (mut texts, mut prefixed) = (BTreeMap::<&str, String>::new(), 0);
    for line in LINE.captures_iter(text) {
        let (name, rest) = (line.get(1)?.as_str(), line.get(2).map_or("", |it| it.as_str()));
        texts.entry(name).or_default().extend([rest, "\n"]);
        prefixed += 1;
    }
    // One line may be the command that was typed.
    let lines = text.lines().filter(|line| !line.trim().is_empty()).count();
    if prefixed + 1 + lines / 10 < lines {
        return None;
    }
    let nodes = Vec::from_iter(texts.iter().map(|(name, text)| Node::new(name, text)));
    // "Driver: 535.104" and "GPU: Tesla T4" are no two nodes.
    let reports = nodes.iter().filter_map(|node| node.report.as_ref().ok());
    let with_gpus = Vec::from_iter(reports.filter(|report| !report.devices.is_empty()));
    (with_gpus.len() > 1 || with_gpus.iter().any(|report| report.driver.is_some())).then_some(nodes)
}
