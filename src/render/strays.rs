//! Files that `render` did not write, in places where a build would use them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::plan::Tag;

/// Engines read these beside a Dockerfile, or in place of it.
const READ_BY_ENGINES: [&str; 5] = [
    ".dockerignore",
    ".containerignore",
    "Dockerfile.dockerignore",
    "Dockerfile.containerignore",
    "Containerfile",
];

/// `is_known` tells the files that `render` writes or deletes.
pub fn find(dir: &Path, tag: &Tag, is_known: &dyn Fn(&str) -> bool) -> Result<BTreeSet<Arc<str>>> {
    let (recipe, steps) = (tag.dir(), &tag.recipe.steps);
    let beside = READ_BY_ENGINES.iter().map(|name| format!("{recipe}/{name}"));
    let mut strays: BTreeSet<Arc<str>> =
        beside.filter(|path| dir.join(path).exists()).map(Arc::from).collect();
    let copies = steps.copies();
    let mut ahead: Vec<String> = copies.map(|copy| format!("{recipe}/{}", copy.folder)).collect();
    while let Some(path) = ahead.pop() {
        let Ok(metadata) = dir.join(&path).symlink_metadata() else { continue };
        let before = ahead.len();
        if metadata.is_dir() {
            for entry in
                fs::read_dir(dir.join(&path)).with_context(|| format!("cannot read {path}"))?
            {
                ahead.push(format!("{path}/{}", entry?.file_name().to_string_lossy()));
            }
        }
        if ahead.len() == before && !is_known(&path) {
            strays.insert(path.into());
        }
    }
    Ok(strays)
}
