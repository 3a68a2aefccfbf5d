//! The interpreter, and every package that goes into it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::StepsBuilder;
use super::components::DEFAULT_MEMORY_PER_JOB;
use super::fetch::{Conda, PinnedFile, Wheels};
use super::sources::{LocalFile, Project, SourceBuild, origin};
use crate::compat::Version;
use crate::input::{AptPackage, Pattern, Sha256, Url};
use crate::lock::{PythonInputs, PythonPackage};
use crate::plan::resolve;
use crate::python::IndexKind;

/// What Triton compiles its launchers with.
const C_COMPILER: [&str; 2] = ["gcc", "libc6-dev"];

#[derive(Debug, Serialize)]
pub struct Python {
    /// `3.11`.
    pub version: Version,
    pub site_packages: String,
    /// Only a project's own copy of an older template reads this, and `jobs`.
    pub has_venv: bool,
    /// Its bytecode can be made independent of file times.
    pub compiles_bytecode: bool,
    /// It is too old for uv, and its packages may hide what they need. So the proof checks that.
    pub unresolved: bool,
    /// Absent when the interpreter is the system's.
    pub conda: Option<Conda>,
    pub apt: Vec<AptPackage>,
    pub build_apt: Vec<AptPackage>,
    /// What the interpreter and its packages need when they run, wherever they come from.
    #[serde(skip)]
    pub runtime_apt: Vec<AptPackage>,
    pub wheels: Option<Wheels>,
    /// Wheels that come from a URL.
    pub files: Vec<PinnedFile>,
    /// Wheels among the project's files.
    pub local_files: Vec<LocalFile>,
    pub build_wheels: Option<Wheels>,
    /// All that the `builder` stage turns into wheels.
    pub sources: Vec<SourceBuild>,
    pub project: Option<Project>,
    /// The files and folders that are read from the project, where they lie.
    pub project_paths: Vec<String>,
    #[serde(skip)]
    pub indexes: Vec<Url>,
    /// The packages that have a URL or a repository, each with that.
    #[serde(skip)]
    pub addresses: Vec<(String, String)>,
    /// The `sources` that come from an index.
    pub sdists: Vec<Sdist>,
    /// The system packages that components name for building, which their sdists may need too.
    pub sdist_apt: BTreeSet<AptPackage>,
    pub jobs: u32,
}

#[derive(Debug, Serialize)]
pub struct Sdist {
    pub name: Pattern,
    pub version: Pattern,
    pub file: Pattern,
    pub sha256: Sha256,
}

impl StepsBuilder<'_> {
    pub(super) fn python(&mut self) -> Option<Python> {
        let (resolution, locked) = (self.resolution, self.packages);
        let resolve::Python { build: interpreter, from_conda } = resolution.python.as_ref()?;
        self.uses_pip = true;
        self.uses_conda |= *from_conda;
        let version = interpreter.version.major_minor();
        let builds = || resolution.builds.iter().filter(|build| resolution.goes_into_python(build));
        let urls = |wanted: &dyn Fn(IndexKind) -> bool| {
            let mut urls = Vec::from_iter(
                locked.indexes.iter().filter(|it| wanted(it.kind)).filter_map(|it| it.url.clone()),
            );
            urls.dedup();
            urls
        };
        let indexes = urls(&|kind| kind != IndexKind::Links);

        let packages = locked.files();
        let build_packages = locked.pip.map_or(&[][..], |set| &set.build_packages);
        let (indexed, others): (Vec<_>, Vec<_>) = packages.iter().partition(|it| it.from.is_none());
        // A build tool from a page of links is installed with the packages, as it has no index.
        let others = others.into_iter().chain(build_packages.iter().filter(|it| it.from.is_some()));
        let (from_urls, local_files): (Vec<_>, Vec<_>) =
            others.filter(|it| it.is_wheel()).map(origin).unzip();
        let of_components: Vec<_> =
            builds().flat_map(|build| build.wheel_downloads()).map(|it| self.file(it)).collect();
        let local_files: Vec<LocalFile> = local_files.into_iter().flatten().collect();

        let has_own_pip = packages.iter().any(|package| &*package.name == "pip");
        let pinned = interpreter
            .wheels
            .iter()
            .filter(|_| !has_own_pip)
            .chain(builds().flat_map(|build| &build.wheels));
        let wheels = indexed
            .iter()
            .map(|it| (&it.file, &it.sha256))
            .chain(pinned.map(|it| (&it.file, &it.sha256)));
        let build_wheels =
            build_packages.iter().filter(|it| it.from.is_none()).map(|it| (&it.file, &it.sha256));

        let (sources, project) = (self.source_builds(), self.project());
        let facts = || {
            sources
                .iter()
                .chain(project.iter().flat_map(|it| &it.build))
                .filter_map(|it| self.facts(&it.name))
        };
        let own = self.system.python.get(&version).filter(|_| !from_conda);
        let headers = own.map(|python| python.build_apt.clone()).unwrap_or_default();
        let of_sources = facts().flat_map(|facts| facts.apt.clone());
        let archives = sources
            .iter()
            .filter_map(|it| it.local_file.as_ref())
            .chain(&local_files)
            .map(|it| it.path.clone());
        let paths: BTreeSet<String> =
            locked.local.iter().map(|it| it.path.clone()).chain(archives).collect();
        let of_files =
            packages.iter().filter_map(|it| Some((it.name.to_string(), it.from.clone()?)));
        Some(Python {
            site_packages: format!("/usr/local/lib/python{version}/site-packages"),
            has_venv: version.major() >= 3,
            compiles_bytecode: version >= Version::from_parts(&[3, 7]),
            unresolved: !PythonInputs::is_resolvable(&version),
            conda: locked.conda.map(|set| Conda::new("conda", set, |_| true)),
            apt: own.map(|python| python.apt.clone()).unwrap_or_default(),
            runtime_apt: interpreter
                .apt
                .iter()
                .cloned()
                .chain(of_sources)
                .chain(self.jit_compiler(&headers))
                .collect(),
            build_apt: headers,
            wheels: Wheels::new("requirements", &version, wheels, indexes.clone()),
            files: PinnedFile::listed(
                "wheel-urls",
                of_components.into_iter().chain(from_urls.into_iter().flatten()).collect(),
            ),
            build_wheels: Wheels::new(
                "build-requirements",
                &version,
                build_wheels,
                urls(&|kind| ![IndexKind::Links, IndexKind::Explicit].contains(&kind)),
            ),
            sdists: indexed
                .into_iter()
                .filter(|package| !package.is_wheel())
                .map(Sdist::of)
                .collect(),
            sdist_apt: builds()
                .flat_map(|build| build.build_apt.clone())
                .chain(facts().flat_map(|facts| facts.build_apt.clone()))
                .collect(),
            jobs: self.budget.jobs(DEFAULT_MEMORY_PER_JOB),
            project_paths: Vec::from_iter(paths),
            addresses: of_files
                .chain(
                    locked
                        .repositories()
                        .iter()
                        .map(|it| (it.name.to_string(), it.git.to_string())),
                )
                .collect(),
            local_files,
            sources,
            project,
            indexes,
            version,
        })
    }

    /// The system packages for a package that compiles C when it runs.
    fn jit_compiler(&self, headers: &[AptPackage]) -> Vec<AptPackage> {
        let compiles = |package: &PythonPackage| {
            self.facts(&package.name).is_some_and(|facts| facts.compiles_c)
        };
        if self.settings.image.jit_compiler == Some(false)
            || !self.packages.files().iter().any(compiles)
        {
            return Vec::new();
        }
        C_COMPILER
            .iter()
            .filter_map(|name| name.parse().ok())
            .chain(headers.iter().cloned())
            .collect()
    }
}

impl Sdist {
    fn of(PythonPackage { name, version, file, sha256, .. }: &PythonPackage) -> Self {
        Self {
            name: name.clone(),
            version: version.clone(),
            file: file.clone(),
            sha256: sha256.clone(),
        }
    }
}
