//! `matrix.lock`: the choices that are held, and what everything hashes to.

mod artifact;
pub mod conda;
mod deb;
mod dependency;
mod format;
pub mod git;
pub mod manifest;
mod measurement;
mod packages;
pub mod python;
mod staged;
mod tool;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use artifact::{Artifact, ArtifactKind};
pub use deb::{DebBase, DebList, DebPackage, DebSet, InstalledDeb};
pub use dependency::{Dependency, Pin, git_key};
pub use format::measured_text;
pub use measurement::{Measured, Measurement};
pub use packages::{
    CondaInputs, CondaPackage, CondaSet, GitPackage, PythonInputs, PythonPackage, PythonSet,
};
pub use staged::StagedLock;
pub use tool::{NotInstalled, Tool};

use crate::catalog::Download;
use crate::compat::Version;
pub use crate::files::{LOCK_FILE as FILE, STAGED_LOCK_FILE as STAGED_FILE};
use crate::input::{
    GitRev, Location, Problem, Problems, Sha256, Source, Timestamp, conflict_marker, read_text,
};

/// The newest format of the lock. One that needs nothing of it is written as format 1.
const FORMAT: u32 = 2;
const MOST_BYTES: u64 = 64 << 20;

/// What resolution chose, by component: a version, and after a space its build.
pub type Choices = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Lock {
    /// The date of each system's packages.
    pub snapshots: BTreeMap<String, Timestamp>,
    /// Digests, by image name and tag.
    pub images: BTreeMap<String, Sha256>,
    /// By URL.
    pub files: BTreeMap<String, FilePin>,
    /// Commits, by `URL#REV`.
    pub git: BTreeMap<String, GitRev>,
    /// Archives that NVIDIA's manifests list, by product, release and name.
    pub releases: BTreeMap<String, BTreeMap<Version, BTreeMap<String, Download>>>,
    /// By image, and by the values that it writes.
    pub choices: BTreeMap<String, BTreeMap<String, Choices>>,
    /// By the hash of their inputs.
    pub python: BTreeMap<String, PythonSet>,
    pub conda: BTreeMap<String, CondaSet>,
    /// System packages, by the hash of their base.
    pub deb: BTreeMap<String, DebSet>,
    /// What bills of materials say of packages, by their files' hashes.
    pub contents: BTreeMap<String, Contents>,
    /// What was read in packages, by their files' hashes.
    pub measured: Measured,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct FilePin {
    pub sha256: Sha256,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Contents {
    pub license: Option<String>,
    /// The other Python packages inside it, each as `NAME==VERSION`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub holds: BTreeSet<String>,
}

impl Lock {
    /// The lock in `dir`; an empty one if there is none.
    pub fn load(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        let text = read_text(&path, MOST_BYTES)?;
        Self::parse(&text).map_err(|(problem, span)| {
            let source = Source { name: FILE.to_owned(), text }.into();
            Problems::from(problem.at(Location { source, span })).into()
        })
    }

    fn parse(text: &str) -> Result<Self, (Problem, std::ops::Range<usize>)> {
        let restore = "restore it from git, or delete it and run `imagegen lock`";
        let damaged = |error: toml::de::Error| {
            let problem = Problem::new(format!("the lock is damaged: {}", error.message().trim()));
            (problem.help(restore), error.span().unwrap_or_default())
        };
        if let Some(span) = conflict_marker(text) {
            let help =
                "take either side with `git checkout --ours matrix.lock`, then run `imagegen lock`";
            return Err((
                Problem::new("the lock has an unresolved merge conflict").help(help),
                span,
            ));
        }
        let mut table = toml::de::DeTable::parse(text).map_err(damaged)?;
        let schema = table.get_mut().remove("schema");
        let format = schema.as_ref().and_then(|schema| schema.get_ref().as_integer());
        let span = schema.as_ref().map(toml::Spanned::span).unwrap_or_default();
        match format.and_then(|format| format.as_str().parse::<u64>().ok()) {
            Some(1..=2) => Self::deserialize(toml::de::Deserializer::from(table)).map_err(damaged),
            Some(newer @ 3..) => {
                let message =
                    format!("this lock has schema {newer}, and this imagegen reads up to {FORMAT}");
                Err((Problem::new(message).help("install a newer imagegen"), span))
            }
            _ => Err((Problem::new("the lock is damaged: it has no `schema`").help(restore), span)),
        }
    }

    fn format(&self) -> u32 {
        let is_plain = self.measured.is_empty()
            && self.deb.is_empty()
            && self.contents.is_empty()
            && self.python.values().all(PythonSet::fits_format_1)
            && self
                .conda
                .values()
                .all(|set| set.inputs.channels.is_empty() && set.inputs.platform.is_default());
        if is_plain { 1 } else { FORMAT }
    }

    pub fn to_text(&self) -> Result<String> {
        format::write(self)
    }

    /// Whether `wanted` differs only by files and commits that the catalog or the matrix pins
    /// itself. A later catalog may add such a pin to a recipe, and that must not make a lock stale.
    pub fn serves_as(&self, wanted: &Self) -> bool {
        let mut wanted = wanted.clone();
        wanted.files.retain(|url, _| self.files.contains_key(url));
        wanted.git.retain(|key, _| self.git.contains_key(key));
        *self == wanted
    }

    /// Takes from `old` every pin that this lock lacks.
    pub fn fill_from(&mut self, old: &Self) {
        fn fill<K: Ord + Clone, V: Clone>(new: &mut BTreeMap<K, V>, old: &BTreeMap<K, V>) {
            for (key, value) in old {
                new.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
        fill(&mut self.snapshots, &old.snapshots);
        fill(&mut self.images, &old.images);
        fill(&mut self.files, &old.files);
        fill(&mut self.git, &old.git);
        fill(&mut self.releases, &old.releases);
        fill(&mut self.python, &old.python);
        fill(&mut self.conda, &old.conda);
        fill(&mut self.deb, &old.deb);
        fill(&mut self.contents, &old.contents);
        fill(&mut self.measured, &old.measured);
    }
}
