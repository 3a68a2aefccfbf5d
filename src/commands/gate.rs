//! A tag's verdict on a host, with its waivers applied. `check`, `publish` and `run-script` share it.

use serde::Serialize;

use super::advice;
use crate::catalog::Catalog;
use crate::compat::{self, Code, Finding, Verdict};
use crate::host::Host;
use crate::matrix::Allow;
use crate::plan::Tag;

/// A finding, which counts only as a warning if it is waived.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Judged {
    #[serde(flatten)]
    pub finding: Finding,
    /// The waiver's reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waived: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Worst first.
    pub findings: Vec<Judged>,
}

impl Judgement {
    /// `host` is `None` for findings that concern no host.
    pub fn new(
        findings: impl IntoIterator<Item = Finding>,
        waivers: &[Allow],
        host: Option<&str>,
    ) -> Self {
        let judge = |finding: Finding| match waivers
            .iter()
            .find(|waiver| covers(waiver, finding.code, host))
        {
            Some(waiver) => Judged {
                finding: finding.with_severity(Verdict::Warn),
                waived: Some(waiver.reason.to_string()),
            },
            None => Judged { finding, waived: None },
        };
        Self::of(findings.into_iter().map(judge).collect())
    }

    fn of(mut findings: Vec<Judged>) -> Self {
        findings.sort_by_key(|judged| std::cmp::Reverse(judged.finding.severity));
        Self { verdict: Verdict::of(findings.iter().map(|judged| &judged.finding)), findings }
    }
}

pub fn covers(waiver: &Allow, code: Code, host: Option<&str>) -> bool {
    waiver.code == code && waiver.host.as_deref().is_none_or(|only| Some(only) == host)
}

pub fn on_host(tag: &Tag, host: &Host, catalog: &Catalog) -> Judgement {
    let findings = of_stack(tag, host, catalog).into_iter().chain(tag.recipe.findings.clone());
    Judgement::new(findings, &tag.waivers, Some(host.name()))
}

/// Looking for versions that pass takes time, so it is done only where the tag is promised.
fn of_stack(tag: &Tag, host: &Host, catalog: &Catalog) -> Vec<Finding> {
    let findings = compat::judge(&tag.recipe.stack, &host.machine, &catalog.toolkits);
    let findings = advice::for_skipped_platform(findings, tag, &host.machine);
    match is_promised(tag, host) {
        true => advice::for_recipe(findings, &tag.recipe, &host.machine, catalog),
        false => findings,
    }
}

/// A machine given by `--driver` and `--gpu` counts as promised.
pub fn is_promised(tag: &Tag, host: &Host) -> bool {
    (host.machine.partial && tag.serves(&host.machine))
        || tag.runs_on.iter().any(|name| name == host.name())
}

/// Whether a tag may be published: its own findings and those on each promised host, each once.
/// `extra` adds what inspecting the image found, for a host or (`None`) for none in particular.
pub fn gate(
    tag: &Tag,
    hosts: &[Host],
    catalog: &Catalog,
    extra: impl Fn(Option<&Host>) -> Vec<Finding>,
) -> Judgement {
    let general: Vec<Finding> =
        tag.recipe.findings.iter().chain(&*tag.unmatched).cloned().chain(extra(None)).collect();
    let promised: Vec<&Host> = hosts.iter().filter(|host| is_promised(tag, host)).collect();
    let on = |host: &&Host| {
        let findings = of_stack(tag, host, catalog).into_iter().chain(extra(Some(host)));
        Judgement::new(findings.chain(general.clone()), &tag.waivers, Some(host.name()))
    };
    let nowhere = promised.is_empty().then(|| Judgement::new(general.clone(), &tag.waivers, None));
    let mut findings: Vec<Judged> = Vec::new();
    for judged in promised.iter().map(on).chain(nowhere).flat_map(|judgement| judgement.findings) {
        // Inspecting the image finds some faults again, with a vaguer fix.
        let is_same = |it: &Judged| {
            let (a, b) = (&it.finding, &judged.finding);
            (a.code, a.severity, &a.message) == (b.code, b.severity, &b.message)
        };
        if !findings.iter().any(is_same) {
            findings.push(judged);
        }
    }
    Judgement::of(findings)
}

/// The tags that pass on `host`: those most like `like` first, then the last in the matrix.
pub fn passing<'a>(
    tags: &'a [Tag],
    like: Option<&Tag>,
    host: &Host,
    catalog: &Catalog,
) -> Vec<&'a Tag> {
    let likeness = |tag: &Tag| {
        like.map(|like| {
            let shared = tag
                .recipe
                .components
                .iter()
                .filter(|(name, value)| like.recipe.components.get(*name) == Some(value));
            (tag.image == like.image, shared.filter(|(name, _)| *name != "os").count())
        })
    };
    let mut passing: Vec<&Tag> = (tags.iter().rev())
        .filter(|tag| {
            tag.recipe.stack.uses_gpu()
                && tag.serves(&host.machine)
                && like.is_none_or(|like| !like.is_sibling(tag))
        })
        .filter(|tag| on_host(tag, host, catalog).verdict.passes())
        .collect();
    passing.sort_by_cached_key(|tag| std::cmp::Reverse(likeness(tag)));
    passing
}
