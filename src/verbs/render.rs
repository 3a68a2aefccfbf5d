//! `render`: the matrix to `generated/`, or how the two differ.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::thread;

use anyhow::Result;
use serde::Serialize;

use crate::compat::Finding;
use crate::lock;
use crate::plan::{Plan, Project};
use crate::render::File;
use crate::render::drift::Drift;
use crate::render::write::{StagedLock, Staging};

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
    let staging = (mode == Mode::Write).then(|| Staging::new(&project.dir)).transpose()?;
    let stage = |file: &File| staging.iter().try_for_each(|staging| staging.add(file));
    let stage_lock = || -> Result<_> {
        let lock = plan.lock(&project.lock);
        let differs = !has_lock || lock != project.lock;
        let staged = || StagedLock::new(&project.dir, &lock);
        Ok((differs, (differs && mode == Mode::Write).then(staged).transpose()?))
    };
    // The lock waits for the disk, so it has a thread beside those that render.
    let (drift, staged_lock) = thread::scope(|scope| {
        let staged_lock = scope.spawn(stage_lock);
        (Drift::of(project, plan, stage), staged_lock.join())
    });
    let mut drift = drift?;
    let (lock_differs, new_lock) = staged_lock.unwrap_or_else(|panic| resume_unwind(panic))?;
    if let Some(staging) = staging {
        staging.commit(&drift, new_lock)?;
    }
    if lock_differs {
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
