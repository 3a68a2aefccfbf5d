//! The components that the inspected files are expected to hold.

use std::sync::Arc;

use super::Input;
use super::tree::split;
use crate::catalog::{Build, Catalog, Kernels};
use crate::compat::{CodeUnit, Version};
use crate::input::globs;

#[derive(Debug)]
pub struct ExpectedComponents {
    pub(super) components: Vec<ExpectedFiles>,
    pub(super) cuda: Option<Version>,
    pub(super) for_gpu: bool,
    /// The files and folders that the matrix puts into the image itself.
    pub(super) own_paths: Vec<String>,
    /// Globs for the files of packages that `check` has judged as incidental.
    pub(super) incidental: Vec<String>,
}

/// What a component says about its own files, in globs.
#[derive(Debug)]
pub struct ExpectedFiles {
    pub name: String,
    pub presence: Presence,
    /// It is compiled in the image's build, for the image's GPU targets.
    pub compiled: bool,
    pub binaries: Vec<String>,
    pub opens: Vec<String>,
    pub plugins: Vec<String>,
    pub kernels: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// The matrix says that its GPU build is there.
    Promised,
    /// Its Python package is there.
    Installed,
    /// It is there if one of its binaries is.
    Possible,
}

impl ExpectedComponents {
    /// A tag of the matrix.
    pub fn of_builds(builds: &[Arc<Build>], cuda: Option<Version>, own_paths: Vec<String>) -> Self {
        let for_gpu = builds.iter().filter(|build| cuda.is_some() && !build.is_cpu());
        let components = for_gpu
            .filter_map(|build| ExpectedFiles::of(std::slice::from_ref(build), Presence::Promised));
        Self {
            components: components.collect(),
            for_gpu: cuda.is_some(),
            cuda,
            own_paths,
            incidental: Vec::new(),
        }
    }

    /// The tag's incidental packages cannot fail the image, so they count as plug-ins.
    pub fn sparing(self, units: &[CodeUnit]) -> Self {
        let folders = units
            .iter()
            .filter(|unit| unit.incidental)
            .filter_map(|unit| unit.name.split(['/', '.']).next());
        let incidental = folders.flat_map(|top| {
            [".*", ".*/**", "/**"]
                .map(|rest| format!("site-packages/{}{rest}", globset::escape(top)))
        });
        Self { incidental: incidental.collect(), ..self }
    }

    /// For files that do not come from a tag: components are recognised by their packages and
    /// binaries.
    pub fn recognised(input: &Input, catalog: &Catalog, for_gpu: bool) -> anyhow::Result<Self> {
        let packages = python_packages(input);
        let mut components = Vec::new();
        for component in catalog.components.values() {
            let mut names: Vec<_> =
                component.builds.iter().flat_map(|build| &build.packages).collect();
            names.sort();
            names.dedup();
            let names = globs(names.iter().map(|name| &***name))?;
            let installed = packages.iter().find(|(name, _)| names.is_match(name));
            let mut builds =
                installed.map_or_else(Vec::new, |(_, version)| component.facts_for(version));
            if builds.is_empty() {
                builds.clone_from(&component.builds);
            }
            builds.retain(|build| !build.is_cpu());
            let presence =
                if installed.is_some() { Presence::Installed } else { Presence::Possible };
            components.extend(ExpectedFiles::of(&builds, presence));
        }
        Ok(Self { components, cuda: None, for_gpu, own_paths: Vec::new(), incidental: Vec::new() })
    }
}

impl ExpectedFiles {
    /// If several builds are possible, it may have the files of any of them, and must have only
    /// what all of them need.
    fn of(builds: &[Arc<Build>], presence: Presence) -> Option<Self> {
        type Field = fn(&Build) -> &[crate::input::Pattern];
        let any = |field: Field| {
            let mut patterns: Vec<String> =
                builds.iter().flat_map(|build| field(build)).map(ToString::to_string).collect();
            patterns.sort();
            patterns.dedup();
            patterns
        };
        let all = |field: Field| {
            let in_all = |pattern: &String| {
                builds.iter().all(|build| field(build).iter().any(|own| **own == **pattern))
            };
            any(field).into_iter().filter(in_all).collect()
        };
        let first = builds.first()?;
        Some(Self {
            name: first.title.as_ref().map_or_else(|| first.component.clone(), ToString::to_string),
            presence,
            compiled: builds.iter().all(|build| build.kernel_source() == Kernels::Archs),
            binaries: any(|build| &build.binaries),
            plugins: any(|build| &build.plugins),
            opens: all(|build| &build.opens),
            kernels: all(|build| &build.kernel_files),
        })
    }
}

/// From the names of `NAME-VERSION.dist-info` folders.
pub(super) fn python_packages(input: &Input) -> Vec<(String, Version)> {
    let package = |path: &str| {
        let folder = split(path.strip_suffix("/METADATA")?).1;
        let (name, version) = folder.strip_suffix(".dist-info")?.split_once('-')?;
        Some((name.to_lowercase().replace('_', "-"), version.split('+').next()?.parse().ok()?))
    };
    input.tree.paths().filter_map(package).collect()
}
