//! Sets of Python and conda packages. Each set is the full answer to one list of requirements.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::compat::{Platform, Version};
use crate::input::{
    CondaChannel, CondaSpec, GitRev, Pattern, PipRequirement, Sha256, ShortHash, Timestamp, Url,
};
use crate::python::{Direct, Index, Interpreter};

/// Everything that decides a Python set. While none of it changes, the set is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct PythonInputs {
    #[serde(default, skip_serializing_if = "Platform::is_default")]
    pub platform: Platform,
    pub python: Version,
    pub glibc: Version,
    pub requirements: Vec<PipRequirement>,
    /// For building components. Those of source distributions are found while locking.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub build: Vec<PipRequirement>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub constraints: Vec<PipRequirement>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cutoff: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<Index>,
    /// The packages at a URL, in git or in the project, each with its hash or commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub direct: Vec<Direct>,
    /// Packages that are installed some other way: `NAME` from a folder, `NAME==VERSION` by conda.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub provided: Vec<PipRequirement>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<PipRequirement>,
    /// Such as `--pre`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// A hash of `pins`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project_lock: Option<String>,

    /// The versions of the project's own lock file.
    #[serde(skip)]
    pub pins: Vec<PipRequirement>,
    /// The files that may be locked, by `NAME` or `NAME==VERSION`. They are not part of the key, since
    /// a set that meets them need not change.
    #[serde(skip)]
    pub hashes: BTreeMap<String, BTreeSet<Sha256>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct PythonSet {
    pub inputs: PythonInputs,
    pub packages: Vec<PythonPackage>,
    /// What building takes beyond `packages`. It is not shipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub build_packages: Vec<PythonPackage>,
    /// The packages that are built from a repository.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git: Vec<GitPackage>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct GitPackage {
    pub name: Pattern,
    /// Absent where only building it tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Pattern>,
    pub git: Url,
    pub commit: GitRev,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subdirectory: Option<Pattern>,
    /// Building it takes nvcc.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub cuda: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PythonPackage {
    pub name: Pattern,
    pub version: Pattern,
    pub file: Pattern,
    pub sha256: Sha256,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    /// Its URL, or its path in the project, where it is on no index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Where the package lies inside its archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subdirectory: Option<Pattern>,
    /// It is a source distribution, and building it takes nvcc.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub cuda: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct CondaInputs {
    #[serde(default, skip_serializing_if = "Platform::is_default")]
    pub platform: Platform,
    pub specs: Vec<CondaSpec>,
    pub glibc: Version,
    /// The CUDA that the driver is taken to support, since no builder has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cuda: Option<Version>,
    /// In order of priority. Empty is conda-forge alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<CondaChannel>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct CondaSet {
    pub inputs: CondaInputs,
    pub packages: Vec<CondaPackage>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct CondaPackage {
    pub name: Pattern,
    pub version: Pattern,
    pub build: Pattern,
    pub sha256: Sha256,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
}

impl PythonSet {
    /// Whether the first format of the lock has a place for all of it.
    pub fn fits_format_1(&self) -> bool {
        let PythonInputs { indexes, direct, provided, overrides, options, project_lock, .. } =
            &self.inputs;
        (direct.len(), provided.len(), overrides.len(), options.len(), project_lock)
            == (0, 0, 0, 0, &None)
            && indexes.iter().all(|index| index.kind.is_explicit())
            && self.inputs.platform.is_default()
            && self.all().all(|package| !package.cuda)
    }

    pub fn all(&self) -> impl Iterator<Item = &PythonPackage> {
        self.packages.iter().chain(&self.build_packages)
    }
}

impl PythonInputs {
    pub fn key(&self) -> String {
        ShortHash::of(self).to_string()
    }

    /// Of packages that need nothing else to be said.
    pub fn new(
        interpreter: Interpreter,
        glibc: Version,
        requirements: Vec<PipRequirement>,
    ) -> Self {
        Self {
            platform: interpreter.platform,
            python: interpreter.version,
            glibc,
            requirements,
            build: Vec::new(),
            constraints: Vec::new(),
            cutoff: None,
            indexes: Vec::new(),
            direct: Vec::new(),
            provided: Vec::new(),
            overrides: Vec::new(),
            options: Vec::new(),
            project_lock: None,
            pins: Vec::new(),
            hashes: BTreeMap::new(),
        }
    }

    pub fn interpreter(&self) -> Interpreter {
        Interpreter { platform: self.platform, version: self.python.clone() }
    }

    /// Whether a `--hash`, or the project's lock, lets this file of a release be taken.
    pub fn allows(&self, name: &str, version: &str, file: &Sha256) -> bool {
        let mut limits = [name.to_owned(), format!("{name}=={version}")]
            .into_iter()
            .filter_map(|key| self.hashes.get(&key));
        limits.all(|hashes| hashes.contains(file))
    }

    /// Without what the lock does not record.
    pub fn recorded(&self) -> Self {
        let indexes = self.indexes.iter().map(|index| Index { url: None, ..index.clone() });
        Self {
            indexes: indexes.collect(),
            pins: Vec::new(),
            hashes: BTreeMap::new(),
            ..self.clone()
        }
    }

    /// uv resolves for 3.6 and later. imagegen has a simpler resolver for older interpreters.
    pub fn is_resolvable(python: &Version) -> bool {
        *python >= Version::from_parts(&[3, 6])
    }
}

impl CondaInputs {
    pub fn key(&self) -> String {
        ShortHash::of(self).to_string()
    }
}

impl CondaPackage {
    /// Its file's name, without the ending.
    pub fn stem(&self) -> String {
        format!("{}-{}-{}", self.name, self.version, self.build)
    }

    /// A spec that matches only this file, on any mirror.
    pub fn spec(&self) -> String {
        format!("{}=={}={}[sha256={}]", self.name, self.version, self.build, self.sha256)
    }
}

impl PythonPackage {
    pub fn is_wheel(&self) -> bool {
        self.file.ends_with(".whl")
    }
}
