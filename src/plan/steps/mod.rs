//! The steps of a recipe as the templates see them: every stage, download and package, with its
//! pin.
//!
//! Users' templates rely on these names, so they are kept from release to release.

mod components;
mod copied;
mod cuda;
mod debs;
mod downloads;
mod fetch;
mod inputs;
mod layers;
mod pin_files;
mod python;
mod sources;
mod user;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::packages::LockedPackages;
use super::pins::Pinner;
use super::resolve::Resolution;
use super::settings::ImageSettings;
use crate::catalog::{Build, Catalog, Flavor, System};
use crate::input::{AptPackage, Identifier, ImageRef, Line, Problem, ProjectPath, Sha256};

use crate::matrix::{Budget, Healthcheck};
use components::{Compiled, Library, Proof};
pub use copied::Copied;
use cuda::Cuda;
pub use debs::Debs;
use downloads::Download;
pub use inputs::{Input, Origin};
use layers::Layers;
use user::NewUser;

use fetch::PinnedFile;
use python::Python;

/// GHCR links a package to the repository that this label names.
pub const SOURCE_LABEL: &str = "org.opencontainers.image.source";
/// The folder of a recipe that lists what its stages download.
const PINS: &str = "pins";

#[derive(Debug)]
pub struct Steps {
    pub fetch: Fetch,
    pub system: Base,
    pub flavor: Flavor,
    /// The compiler's packages, and its suffix where it is not the system's default.
    pub gcc_apt: Vec<String>,
    pub gcc_suffix: Option<String>,
    pub cuda: Option<Cuda>,
    pub libraries: Vec<Library>,
    pub python: Option<Python>,
    pub layers: Layers,
    /// The components that are built from source, each after those it needs.
    pub compiled: Vec<Compiled>,
    pub apt: BTreeSet<AptPackage>,
    pub env: BTreeMap<Identifier, Line>,
    pub env_prepend: BTreeMap<Identifier, Line>,
    pub build_env: BTreeMap<Identifier, Line>,
    pub proofs: Vec<Proof>,
    pub downloads: Vec<Download>,
    /// The image's `files`.
    pub files: Vec<Copied>,
    /// The folders that components are built from.
    pub sources: Vec<Copied>,
    pub run: Vec<String>,
    pub labels: BTreeMap<Line, Line>,
    pub user: Option<Line>,
    pub new_user: Option<NewUser>,
    pub workdir: Option<Line>,
    pub entrypoint: Option<Vec<String>>,
    pub cmd: Option<Vec<String>>,
    pub expose: Vec<String>,
    pub volumes: Vec<Line>,
    pub healthcheck: Option<Healthcheck>,
}

impl Steps {
    /// The project's files and folders that a build reads where they lie.
    pub fn project_paths(&self) -> &[String] {
        self.python.as_ref().map_or(&[], |python| &python.project_paths)
    }

    /// The names of the Python packages that come from this URL or repository.
    pub fn packages_at(&self, url: &str) -> impl Iterator<Item = &str> {
        let addresses = self.python.iter().flat_map(|python| &python.addresses);
        addresses.filter(move |(_, address)| address == url).map(|(name, _)| name.as_str())
    }

    /// Whether it has steps that may use the network for things that no lock holds.
    pub fn may_download(&self) -> bool {
        !self.run.is_empty() || self.online_builds().next().is_some()
    }

    /// The titles of the sources and components whose builds may use the network.
    pub fn online_builds(&self) -> impl Iterator<Item = &str> {
        // A build script with one of these is taken to download something.
        const SIGNS_OF_DOWNLOADS: [&str; 4] = ["://", "apt-get ", "conda install", "git clone"];
        let downloads = |script: &str| SIGNS_OF_DOWNLOADS.iter().any(|sign| script.contains(sign));
        let sources = self.python.iter().flat_map(|it| &it.sources).filter(|it| it.is_online);
        let components = self.compiled.iter().filter(move |it| downloads(&it.script));
        sources.map(|it| it.title.as_str()).chain(components.map(|it| it.title.as_str()))
    }

    /// What is copied into the recipe's folder.
    pub fn copies(&self) -> impl Iterator<Item = &Copied> {
        self.files.iter().chain(&self.sources)
    }

    /// Whether any step downloads something.
    pub fn needs_fetch(&self) -> bool {
        let has_toolkit =
            self.cuda.as_ref().is_some_and(|cuda| cuda.runtime.is_some() || cuda.has_nvcc);
        has_toolkit
            || self.flavor == Flavor::Devel
            || self.python.is_some()
            || !self.downloads.is_empty()
            || self.system.debs.as_ref().is_some_and(|debs| !debs.installs.is_empty())
            || !(self.libraries.is_empty() && self.compiled.is_empty() && self.apt.is_empty())
    }
}

/// The stage that downloads go through, and the tools that this recipe adds to it.
#[derive(Debug, Serialize)]
pub struct Fetch {
    pub system: Base,
    /// `FROM=TO` pairs, as the `MIRRORS` argument takes them.
    pub mirrors: String,
    pub uses_pip: bool,
    pub uses_git: bool,
    /// The installer of conda packages, where any are used.
    pub micromamba: Option<PinnedFile>,
}

#[derive(Debug, Serialize)]
pub struct Base {
    pub name: String,
    /// It is the user's `base`, and not the system's own image.
    pub is_custom: bool,
    /// The value for `FROM --platform`.
    pub platform: &'static str,
    /// With its digest.
    pub image: String,
    /// The lines of an apt sources list for the locked date; empty where there is no snapshot.
    pub snapshot: Vec<String>,
    /// Its system packages, where those are locked.
    pub debs: Option<Debs>,
    /// The image's name in the lock, and its digest.
    #[serde(skip)]
    pub pinned: Option<(String, Sha256)>,
}

pub(super) struct StepsBuilder<'a> {
    pub pinner: Pinner<'a>,
    packages: &'a LockedPackages<'a>,
    catalog: &'a Catalog,
    settings: &'a ImageSettings<'a>,
    resolution: &'a Resolution,
    system: &'a System,
    budget: Budget,
    uses_pip: bool,
    uses_conda: bool,
    sources: Vec<Copied>,
}

impl<'a> StepsBuilder<'a> {
    pub fn new(
        pinner: Pinner<'a>,
        settings: &'a ImageSettings<'a>,
        resolution: &'a Resolution,
        packages: &'a LockedPackages<'a>,
        budget: Budget,
    ) -> Self {
        let catalog = &pinner.project.catalog;
        Self {
            system: &catalog.systems[&resolution.system],
            pinner,
            packages,
            catalog,
            settings,
            resolution,
            budget,
            uses_pip: false,
            uses_conda: false,
            sources: Vec::new(),
        }
    }

    pub fn steps(&mut self, base: Option<&ImageRef>) -> Result<Steps, Problem> {
        let (project, image, resolution) =
            (self.pinner.project, self.settings.image, self.resolution);
        let fetcher = self.catalog.systems.iter().rfind(|(_, system)| system.fetches);
        let (fetch_name, fetch_system) = fetcher.ok_or_else(|| {
            project.document.key_problem(
                &["systems"],
                "no system has `fetches = true`, so nothing can download",
            )
        })?;
        let (cuda, libraries, python) = (self.cuda()?, self.libraries()?, self.python());
        let (compiled, downloads) = (self.compiled(), self.downloads());
        let mut trees =
            compiled.iter().flat_map(|it| &it.sources).chain(downloads.iter().map(|it| &it.tree));
        let uses_git =
            trees.any(|tree| tree.git.is_some()) || !self.packages.repositories().is_empty();
        let application = python
            .as_ref()
            .and_then(|python| python.project.as_ref())
            .filter(|it| it.build.is_none());
        let workdir = image.workdir.clone().or_else(|| application.and("/app".parse().ok()));
        let gcc_suffix =
            resolution.gcc.as_ref().filter(|gcc| **gcc != self.system.gcc).map(ToString::to_string);
        let own_gcc = gcc_suffix.iter().map(|suffix| format!("g++-{suffix}"));
        let installed = || resolution.builds.iter().filter(|build| self.installs(build));
        let mirrors = project.matrix.mirrors.prefixes().map(|(from, to)| format!("{from}={to}"));
        let mut env: BTreeMap<_, _> = installed().flat_map(|build| build.env.clone()).collect();
        env.extend(self.own_env());
        let of_python = python.iter().flat_map(|python| &python.runtime_apt);
        let apt = installed().flat_map(|build| self.apt_of(build)).chain(of_python);
        let apt = apt.chain(&image.apt).cloned().collect();
        let mut steps = Steps {
            fetch: Fetch {
                system: self.base(fetch_name, fetch_system, None),
                mirrors: mirrors.collect::<Vec<_>>().join(" "),
                uses_pip: self.uses_pip,
                uses_git,
                micromamba: self.micromamba(),
            },
            system: self.base(&resolution.system, self.system, base),
            flavor: resolution.flavor,
            gcc_apt: ["build-essential".to_owned()].into_iter().chain(own_gcc).collect(),
            gcc_suffix,
            layers: python
                .as_ref()
                .map(|it| Layers::new(it, self.packages.files(), base.is_some()))
                .unwrap_or_default(),
            proofs: self.proofs(),
            files: self.files(),
            sources: std::mem::take(&mut self.sources),
            run: image.run.iter().map(|script| script.trim().to_owned()).collect(),
            labels: self.labels(),
            user: image.user.as_ref().map(|user| user.name().clone()),
            new_user: NewUser::of(image, workdir.as_ref()),
            build_env: image.build_env.clone(),
            env_prepend: image.env_prepend.clone(),
            workdir,
            downloads,
            expose: image.expose.iter().map(|port| port.0.clone()).collect(),
            volumes: image.volumes.clone(),
            healthcheck: image.healthcheck.clone(),
            entrypoint: image.entrypoint.clone(),
            cmd: image.cmd.clone(),
            cuda,
            libraries,
            python,
            compiled,
            apt,
            env,
        };
        if project.matrix.lock.system_packages {
            self.lock_debs(&mut steps);
        }
        Ok(steps)
    }

    fn base(&mut self, name: &str, system: &System, instead: Option<&ImageRef>) -> Base {
        let written = instead.unwrap_or(&system.image);
        let image =
            self.pinner.image(written, system.digest.as_ref().filter(|_| instead.is_none()));
        let digest = image.rsplit_once('@').and_then(|(_, digest)| digest.parse().ok());
        let is_locked = self.pinner.project.matrix.lock.system_packages;
        let date = if is_locked { None } else { self.pinner.snapshot(name, system) };
        Base {
            name: name.to_owned(),
            platform: self.resolution.platform.oci(),
            is_custom: instead.is_some(),
            snapshot: date.map(|date| system.snapshot_sources(&date)).unwrap_or_default(),
            debs: None,
            pinned: digest.map(|digest| (written.split().0.to_owned(), digest)),
            image,
        }
    }

    fn apt_of(&self, build: &'a Build) -> impl Iterator<Item = &'a AptPackage> + use<'a> {
        let here = build.systems.get(&self.resolution.system);
        build.apt.iter().chain(here.into_iter().flat_map(|packages| &packages.apt))
    }

    /// The variables of the image and of its conda file.
    fn own_env(&self) -> BTreeMap<Identifier, Line> {
        self.settings
            .conda
            .variables
            .clone()
            .into_iter()
            .chain(self.settings.image.env.clone())
            .collect()
    }

    fn labels(&self) -> BTreeMap<Line, Line> {
        let source = self.pinner.project.matrix.source.as_ref();
        let source = source.and_then(|url| SOURCE_LABEL.parse().ok().zip(url.parse().ok()));
        source.into_iter().chain(self.settings.image.labels.clone()).collect()
    }

    fn files(&self) -> Vec<Copied> {
        let project = self.pinner.project;
        let copy = |(index, (from, to)): (usize, (&ProjectPath, &Line))| {
            let location = project.document.locate(&self.settings.path(&["files", from]));
            Copied::of_entry(&project.dir, from, location, index + 1, to)
        };
        self.settings.image.files.iter().enumerate().map(copy).collect()
    }
}
