//! `render`: the matrix to `generated/`, or how the two differ.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::compat::Finding;
use crate::lock;
use crate::lock::StagedLock;
use crate::plan::{Plan, Project};
use crate::render::OutputFile;
use crate::render::drift::Drift;
use crate::render::write::Staging;

#[derive(Debug, Serialize)]
pub struct Rendered {
    pub tags: usize,
    pub skipped: usize,
    #[serde(flatten)]
    pub drift: Drift,
    /// Tags that got no recipe, under each missing pin.
    pub unpinned: Vec<Unpinned>,
}

#[derive(Debug, Serialize)]
pub struct Unpinned {
    #[serde(flatten)]
    pub finding: Finding,
    pub tags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Write,
    Check,
}

/// Returns the differences that were found. In [`Mode::Write`] they have also been fixed.
pub fn render(project: &Project, plan: &Plan, mode: Mode) -> Result<Rendered> {
    let has_lock = project.dir.join(lock::FILE).exists();
    let staging = (mode == Mode::Write).then(|| Staging::new(&project.dir)).transpose()?;
    let stage = |file: &OutputFile| staging.iter().try_for_each(|staging| staging.add(file));
    let mut drift = Drift::of(project, plan, stage)?;
    let lock = plan.lock(&project.lock);
    let lock_differs = !has_lock || !project.lock.serves_as(&lock);
    if let Some(staging) = staging {
        let new_lock = lock_differs.then(|| StagedLock::new(&project.dir, &lock)).transpose()?;
        staging.commit(&drift, new_lock)?;
    }
    if lock_differs {
        (if has_lock { &mut drift.changed } else { &mut drift.missing }).push(lock::FILE.into());
    }
    let mut unpinned: BTreeMap<Finding, Vec<String>> = BTreeMap::new();
    for tag in &plan.tags {
        tag.recipe
            .unpinned()
            .for_each(|finding| unpinned.entry(finding).or_default().push(tag.name()));
    }
    let unpinned = unpinned.into_iter().map(|(finding, tags)| Unpinned { finding, tags }).collect();
    Ok(Rendered { tags: plan.tags.len(), skipped: plan.skipped.len(), drift, unpinned })
}
