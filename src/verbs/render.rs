//! `render`: the matrix to `generated/`, or how the two differ.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::compat::Finding;
use crate::lock;
use crate::plan::{Plan, Project};
use crate::render::File;
use crate::render::drift::Drift;
use crate::render::write::{self, Staging};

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

/// The drift is what was found, and in [`Mode::Write`] what has been mended.
pub fn render(project: &Project, plan: &Plan, mode: Mode) -> Result<Rendered> {
    let has_lock = project.dir.join(lock::FILE).exists();
    let new_lock = || {
        let lock = plan.lock(&project.lock);
        (!has_lock || lock != project.lock).then(|| lock.to_text()).transpose()
    };
    let staging = (mode == Mode::Write).then(|| Staging::new(&project.dir)).transpose()?;
    let stage = |file: &File| staging.iter().try_for_each(|staging| staging.add(file));
    let (new_lock, drift) = rayon::join(new_lock, || Drift::of(project, plan, stage));
    let (mut drift, new_lock) = (drift?, new_lock?);
    if let Some(staging) = staging {
        staging.commit(&drift, || {
            new_lock.iter().try_for_each(|text| write::replace(&project.dir, lock::FILE, text))
        })?;
    }
    if new_lock.is_some() {
        (if has_lock { &mut drift.changed } else { &mut drift.missing })
            .push(lock::FILE.to_owned());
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
