//! A folder that is a Python project: what it needs, with the chosen extras and groups.

mod lock_file;
pub(super) mod poetry;
mod pyproject;
mod selection;
mod sources;

use std::collections::BTreeSet;
use std::path::Path;

pub use lock_file::{LockedPackage, ProjectLock};

use super::metadata::texts;
use super::requirements::Origin;
use super::{Direct, Metadata, Place, Requirement, Requirements, is_cuda_source, package_name};
use crate::files::{Limits, Listing};
use crate::input::{Location, PipRequirement, Problem, read_text};
use crate::net::{FileHash, Hashing};
use pyproject::{Pyproject, is_package, read_source, workspace_above};
use selection::{Selection, selected_needs};
use sources::Sources;

const MOST_BYTES: u64 = 1 << 20;
/// The files that say what a project needs, beside any `requirements*`.
const METADATA_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

const COMPILED: [&str; 7] =
    [".c", ".cc", ".cpp", ".cxx", ".pyx", "/CMakeLists.txt", "/meson.build"];

/// A folder that is built and installed where it lies.
#[derive(Clone, Debug)]
pub struct LocalPackage {
    /// From the matrix's folder.
    pub path: String,
    pub name: Option<String>,
    /// It is the image's `project`, which goes into the last layer.
    pub is_project: bool,
    /// Otherwise it is an application that is not packaged, and its files are copied.
    pub is_package: bool,
    pub has_cuda: bool,
    /// It has sources for a compiler.
    pub compiles: bool,
    pub build_requires: Vec<PipRequirement>,
    pub marker: Option<String>,
}

impl Requirements {
    /// Adds the image's `project`, and takes the versions of its lock file.
    pub fn add_project(
        &mut self,
        path: &str,
        extras: &[String],
        groups: &[String],
        root: &Path,
        at: &Location,
    ) {
        let origin = Origin { root, folder: ".", at, is_constraint: false };
        let [extras, groups] =
            [extras, groups].map(|names| Vec::from_iter(names.iter().map(|it| package_name(it))));
        let selection =
            Selection { extras: &extras, groups: &groups, is_project: true, marker: None };
        // The folder is what counts, but its file is what people think of.
        let folder = METADATA_FILES.iter().find_map(|file| path.strip_suffix(file)).unwrap_or(path);
        let path = origin.path(folder).map_err(|error| at.problem(error));
        if let Err(problem) = path.and_then(|path| self.add_folder(&path, &selection, origin)) {
            self.problems
                .push(Problem { location: problem.location.or(Some(at.clone())), ..problem });
        }
    }

    pub(super) fn add_direct(&mut self, mut direct: Direct, origin: Origin) -> Result<(), String> {
        if let Place::Path { path, sha256 } = &mut direct.place {
            // pip looks from where it is run, and people also write paths from the file itself.
            let is_requirements_file = !origin.at.source.name.ends_with(".toml");
            let from_top =
                Origin { folder: ".", ..origin }.path(path).ok().filter(|_| is_requirements_file);
            let is_usable = |path: &String| {
                origin.root.join(path).is_file() || is_project(&origin.root.join(path))
            };
            *path = from_top.filter(is_usable).map_or_else(|| origin.path(path), Ok)?;
            if origin.root.join(&path).is_dir() {
                let selection = Selection {
                    extras: &direct.extras,
                    groups: &[],
                    is_project: false,
                    marker: direct.marker.clone(),
                };
                let added = self.add_folder(path, &selection, origin).err();
                self.problems.extend(
                    added.map(|it| Problem {
                        location: it.location.or(Some(origin.at.clone())),
                        ..it
                    }),
                );
                return Ok(());
            }
            let hash = std::fs::File::open(origin.root.join(&path))
                .and_then(|file| Hashing::new(file).finish());
            let found =
                hash.map_err(|error| format!("cannot read {path}: {error}"))?.sha256.parse()?;
            if sha256.replace(found).is_some_and(|written| Some(written) != *sha256) {
                return Err(format!("{path} does not have the hash that is written here"));
            }
        }
        self.direct.push((direct, origin.at.clone()));
        Ok(())
    }

    fn add_folder(
        &mut self,
        path: &str,
        selection: &Selection,
        origin: Origin,
    ) -> Result<(), Problem> {
        let (root, folder) = (origin.root, origin.root.join(path));
        if !is_project(&folder) {
            let help =
                "name a folder with a pyproject.toml or setup.py; for a submodule, check it out";
            return Err(Problem::new(format!("`{path}` is not a Python project")).help(help));
        }
        if !self.seen.insert(format!("{path} {:?} {}", selection.extras, selection.is_project)) {
            return Ok(());
        }
        let pyproject = Pyproject::read(root, path)?;
        pyproject.check()?;
        let mut stated = String::new();
        for file in METADATA_FILES {
            stated += &read_source(root, path, file, MOST_BYTES)?.text;
        }
        let files = |name: &str| read_text(&folder.join(name), MOST_BYTES).ok();
        let metadata =
            Metadata::of_source(&files, None).map_err(|error| Problem::new(error.to_string()))?;
        let listing = Listing::read(root, path, Limits::SOURCE)
            .map_err(|error| Problem::new(format!("cannot use `{path}`: {error:#}")))?;
        let workspace = workspace_above(root, path)?;
        let files = [Some(&pyproject), workspace.as_ref()].into_iter().flatten().collect();
        let sources =
            Sources { root, files, selected: &[selection.extras, selection.groups].concat() };

        let first_new = self.indexed.len();
        let needs = selected_needs(&metadata, &pyproject, selection)?;
        for text in &needs {
            let at = Some(pyproject.source.find(text))
                .filter(|at| !at.span.is_empty())
                .unwrap_or(origin.at.clone());
            let origin = Origin { folder: path, at: &at, ..origin };
            let added = self.add_need(text, &sources, origin).err();
            self.problems.extend(added.map(|error| at.problem(error)));
        }
        if metadata.requires.is_none() {
            // `lock` finds out what it needs, and does so again when one of these files changes.
            let lists =
                listing.entries.iter().filter(|entry| entry.name.starts_with("/requirements"));
            stated
                .extend(lists.filter_map(|entry| {
                    read_text(&folder.join(&entry.name[1..]), MOST_BYTES).ok()
                }));
            let place = Place::Path {
                path: path.to_owned(),
                sha256: FileHash::of(stated.as_bytes()).sha256.parse().ok(),
            };
            let (extras, marker) = (selection.extras.to_vec(), selection.marker.clone());
            self.direct.push((Direct { extras, marker, ..Direct::at(place) }, origin.at.clone()));
        }
        self.python.extend(metadata.requires_python.clone());
        if selection.is_project {
            self.add_settings(&sources)
                .map_err(|error| pyproject.source.find("[tool.").problem(error))?;
            let needs = self.indexed[first_new..].iter().map(|(need, _)| need.clone()).collect();
            self.lock = ProjectLock::find(&sources, &metadata, selection, needs)?;
        }

        let has_file =
            |test: &dyn Fn(&str) -> bool| listing.entries.iter().any(|entry| test(&entry.name));
        let is_package = !selection.is_project || is_package(&pyproject, &metadata, &listing);
        // The sources of a package inside this folder are that package's.
        let folder = Path::new(".").join(path);
        let others = self.local.iter().map(|other| Path::new(".").join(&other.path));
        let inner = Vec::from_iter(others.filter(|other| !folder.starts_with(other)));
        let is_own =
            |name: &str| !inner.iter().any(|other| folder.join(&name[1..]).starts_with(other));
        let package = LocalPackage {
            path: path.to_owned(),
            compiles: is_package
                && has_file(&|name| {
                    COMPILED.iter().any(|ending| name.ends_with(ending)) && is_own(name)
                }),
            has_cuda: is_package && has_file(&|name| is_cuda_source(name) && is_own(name)),
            build_requires: metadata
                .build_requires
                .iter()
                .filter(|_| is_package)
                .filter_map(|text| text.parse().ok())
                .collect(),
            name: metadata.name,
            is_project: selection.is_project,
            is_package,
            marker: selection.marker.clone(),
        };
        match self.local.iter_mut().find(|other| other.path == path) {
            Some(other) => other.is_project |= selection.is_project,
            None => self.local.push(package),
        }
        Ok(())
    }

    fn add_need(&mut self, text: &str, sources: &Sources, origin: Origin) -> Result<(), String> {
        let requirement = Requirement::parse(text)?;
        let replacements = match &requirement {
            Requirement::Indexed(indexed) => sources.apply(indexed)?,
            Requirement::Direct(_) => Vec::new(),
        };
        for (text, folder) in &replacements {
            self.add(Requirement::parse(text)?, BTreeSet::new(), Origin { folder, ..origin })?;
        }
        // Where a source's marker does not hold, the package still comes from an index.
        let is_replaced = replacements
            .iter()
            .any(|(replacement, _)| !replacement.contains(';') || text.contains(';'));
        if is_replaced { Ok(()) } else { self.add(requirement, BTreeSet::new(), origin) }
    }

    /// What applies to the whole resolution, and so counts only in the image's own project.
    fn add_settings(&mut self, sources: &Sources) -> Result<(), String> {
        self.indexes.extend(sources.indexes()?);
        for uv in sources.files.iter().map(|file| &file.table["tool"]["uv"]) {
            for (key, list) in [
                ("constraint-dependencies", &mut self.constraints),
                ("override-dependencies", &mut self.overrides),
            ] {
                list.extend(
                    texts(&uv[key])
                        .iter()
                        .map(|text| text.parse())
                        .collect::<Result<Vec<_>, _>>()?,
                );
            }
        }
        Ok(())
    }
}

fn is_project(folder: &Path) -> bool {
    METADATA_FILES[..2].iter().any(|file| folder.join(file).is_file())
}
