//! What ends up in the image.

use std::collections::BTreeMap;

use serde::Serialize;

use super::frameworks::{Framework, Surroundings, Variant};
use super::package_reader::{PackageReader, python_of_conda_file};
use super::packages::{Package, Packages, Via};
use super::python::{self, Python};
use super::step::{Action, Installer, Step};
use super::{Dockerfile, file_name};
use crate::catalog::names::{NAMES, key_of};
use crate::catalog::{BaseImage, Catalog};
use crate::compat::{Archs, Version};

pub struct Contents<'a> {
    /// The step of the last stage's `FROM`, and what is on record of its image.
    pub from: usize,
    pub base: Option<&'a BaseImage>,
    /// The toolkit and the step that brings it. A framework may bring another.
    pub cuda: Option<(Version, usize)>,
    /// NVIDIA's libraries and the frameworks that are cloned, by component, each with its step.
    pub components: BTreeMap<String, (Option<Version>, usize)>,
    /// By stage, the first step after which it has nvcc.
    pub nvcc: BTreeMap<usize, usize>,
    /// The GPU targets that source builds are given, and the step that names them.
    pub archs: Option<(Archs, usize)>,
    pub python: Python,
    pub packages: Packages,
    pub frameworks: Vec<Framework>,
}

/// The `stack` of `import`. What the file does not determine is null.
#[derive(Serialize)]
pub struct Summary {
    pub cuda: Option<Version>,
    pub cudnn: Option<String>,
    pub os: Option<String>,
    pub flavor: Option<String>,
    pub python: Option<Version>,
    pub frameworks: BTreeMap<String, Option<String>>,
    /// The CUDA release that the frameworks were built for.
    pub framework_cuda: Option<Version>,
}

/// What an apt package is to a recipe.
#[derive(PartialEq)]
pub enum AptKind {
    Plain,
    Python,
    /// A module of the system's Python, with its name on the index.
    Module(&'static str),
    Toolkit,
    Library(&'static str),
    Driver,
    /// It comes from NVIDIA's repository, which a recipe does not have.
    Nvidia,
}

impl AptKind {
    pub fn of(package: &str) -> Self {
        let (name, apt) = (package.split('=').next().unwrap_or(package), &NAMES.apt);
        let module = name
            .strip_prefix("python3-")
            .or(name.strip_prefix("python-"))
            .and_then(|it| apt.python.get(it));
        match (key_of(&apt.libraries, name), module) {
            (Some(component), _) => Self::Library(component),
            (_, Some(module)) => Self::Module(module),
            _ if apt.driver.has(name) => Self::Driver,
            _ if apt.toolkit.has(name) || apt.system_toolkit.has(name) => Self::Toolkit,
            _ if apt.host_tools.has(name) || apt.nvidia_only.has(name) => Self::Nvidia,
            _ if python::of_apt_package(name).is_some() => Self::Python,
            _ => Self::Plain,
        }
    }
}

impl<'a> Contents<'a> {
    pub fn of(file: &'a Dockerfile, catalog: &Catalog) -> Self {
        let is_base = |step: &Step| step.is_shipped && matches!(step.action, Action::From { .. });
        let from = file.steps.iter().position(is_base).unwrap_or_default();
        let base = match file.steps.get(from).map(|step| &step.action) {
            Some(Action::From { facts, .. }) => facts.as_deref(),
            _ => None,
        };
        let version = |text: Option<&String>| text?.parse::<Version>().ok();
        let os = base.and_then(|it| it.os.as_deref());
        let python = Python::of(
            &file.steps,
            base,
            os,
            python_of_conda_file(&file.steps, &file.root),
            catalog,
        );
        let mut reader = PackageReader {
            root: &file.root,
            catalog,
            python: python.version.as_ref(),
            packages: Packages::default(),
        };
        for (at, step) in file.steps.iter().enumerate() {
            // Another stage's base does not reach the image.
            step.actions()
                .filter(|it| at == from || !matches!(it, Action::From { .. }))
                .for_each(|action| reader.read(at, action));
        }
        let mut contents = Self {
            from,
            base,
            cuda: version(base.and_then(|it| it.cuda.as_ref())).zip(Some(from)),
            components: BTreeMap::from_iter(
                version(base.and_then(|it| it.cudnn.as_ref()))
                    .map(|it| ("cudnn".to_owned(), (Some(it), from))),
            ),
            nvcc: BTreeMap::new(),
            archs: archs(&file.steps),
            packages: reader.packages,
            python,
            frameworks: Vec::new(),
        };
        for (at, step) in file.steps.iter().enumerate() {
            step.actions().for_each(|action| contents.add(at, step.stage, action));
        }
        let conda = contents.add_conda_cuda(file);
        let base_cuda = version(base.and_then(|it| it.cuda.as_ref()));
        let around = Surroundings {
            catalog,
            python: contents.python.version.as_ref(),
            conda: conda.as_ref(),
            base_cuda: base_cuda.as_ref(),
        };
        contents.frameworks = around.frameworks(&contents.packages.all);
        contents
    }

    fn add(&mut self, at: usize, stage: usize, action: &Action) {
        let mut has_nvcc = false;
        match action {
            Action::From { facts, .. } => {
                has_nvcc = facts.as_ref().is_some_and(|it| it.flavor.as_deref() == Some("devel"))
            }
            Action::Apt(packages) => {
                for package in packages {
                    let (name, pinned) = package.split_once('=').unwrap_or((package, ""));
                    has_nvcc |= NAMES.apt.nvcc.has(name);
                    match AptKind::of(package) {
                        AptKind::Library(component) => {
                            // `libcudnn8=8.1.0.77-1+cuda11.2`, or else the 8 of its name.
                            let major = name
                                .split('-')
                                .next()
                                .unwrap_or(name)
                                .trim_start_matches(char::is_alphabetic);
                            let version = pinned
                                .split(['-', '+', '*'])
                                .next()
                                .and_then(|it| it.trim_end_matches('.').parse().ok());
                            let known =
                                self.components.get(component).and_then(|(it, _)| it.clone());
                            self.components.insert(
                                component.to_owned(),
                                (version.or(known).or(major.parse().ok()), at),
                            );
                        }
                        AptKind::Toolkit | AptKind::Driver if self.cuda.is_none() => {
                            let numbers = name
                                .split('-')
                                .filter_map(|it| it.parse().ok())
                                .collect::<Vec<u32>>();
                            self.cuda =
                                (numbers.len() == 2).then(|| (Version::from_parts(&numbers), at));
                        }
                        _ => {}
                    }
                }
            }
            Action::Fetch(fetch) if fetch.installs == Some(Installer::Toolkit) => {
                has_nvcc = true;
                self.cuda = fetch
                    .url
                    .file_name()
                    .split('_')
                    .nth(1)
                    .and_then(|it| it.parse().ok())
                    .zip(Some(at));
            }
            Action::Clone { url, rev, .. } => self.add_source(at, url, rev.as_deref()),
            Action::Fetch(fetch) => {
                if let Some((repository, file)) = fetch.url.split_once("/archive/") {
                    self.add_source(at, repository, file_name(file).split(".tar").next());
                }
            }
            _ => {}
        }
        if has_nvcc {
            self.nvcc.entry(stage).or_insert(at);
        }
    }

    fn add_source(&mut self, at: usize, repository: &str, rev: Option<&str>) {
        let address = repository.to_lowercase();
        if let Some(name) =
            key_of(&NAMES.repositories, address.trim_end_matches('/').trim_end_matches(".git"))
        {
            let release = rev
                .filter(|rev| rev.contains('.'))
                .and_then(|rev| rev.split('-').next()?.parse().ok());
            self.components.insert(name.to_owned(), (release, at));
        }
    }

    /// Notes a toolkit that comes from conda, and gives the variant that conda solves for.
    fn add_conda_cuda(&mut self, file: &Dockerfile) -> Option<Variant> {
        let mut variant = None;
        for package in
            self.packages.all.iter().filter(|it| it.via == Via::Conda && it.is_installed())
        {
            if NAMES.conda_toolkit.has(&package.name) {
                // An environment is usually copied into the last stage.
                for step in [package.step, self.from] {
                    self.nvcc.entry(file.steps[step].stage).or_insert(package.step);
                }
                self.cuda = self.cuda.take().or(package.release().zip(Some(package.step)));
            } else if NAMES.conda_cuda.has(&package.name) {
                let pinned = package
                    .release()
                    .filter(|it| it.major() > 5)
                    .map(|it| Variant::Cuda(it.major_minor()));
                variant = pinned.or(Variant::named_in(&package.name)).or(variant);
            }
        }
        variant
    }

    pub fn package(&self, framework: &Framework) -> &Package {
        &self.packages.all[framework.package]
    }

    pub fn summary(&self) -> Summary {
        let of_base =
            |fact: fn(&BaseImage) -> &Option<String>| self.base.and_then(|it| fact(it).clone());
        let packaged = self.frameworks.iter().map(|it| {
            // To pip, `==1.10` is 1.10.0.
            let package = self.package(it);
            let is_short = |version: &str| {
                package.via == Via::Index
                    && it.build.is_some()
                    && version.matches('.').count() == 1
                    && !package.written.contains('*')
            };
            (
                it.name.clone(),
                package.version.as_ref().map(|version| {
                    if is_short(version) { format!("{version}.0") } else { version.clone() }
                }),
            )
        });
        let others = self.components.iter().filter(|(name, _)| *name != "cudnn");
        let others = others
            .map(|(name, (version, _))| (name.clone(), version.as_ref().map(ToString::to_string)));
        let has_own_nvcc =
            self.cuda.as_ref().is_some_and(|(_, step)| *step != self.from) && !self.nvcc.is_empty();
        let main = self.frameworks.iter().filter(|it| it.cuda.is_some()).max_by_key(|it| &it.cuda);
        Summary {
            cuda: self.cuda.as_ref().map(|(cuda, _)| cuda.up_to_minor()),
            cudnn: self
                .components
                .get("cudnn")
                .and_then(|(it, _)| Some(it.as_ref()?.major().to_string())),
            os: of_base(|it| &it.os),
            flavor: has_own_nvcc.then(|| "devel".to_owned()).or(of_base(|it| &it.flavor)),
            python: self.python.version.clone(),
            frameworks: others.chain(packaged).collect(),
            framework_cuda: main
                .filter(|it| it.is_pinned || !self.package(it).build_hints.is_empty())
                .and_then(|it| it.cuda.clone()),
        }
    }
}

fn archs(steps: &[Step]) -> Option<(Archs, usize)> {
    let (text, at) = steps.iter().enumerate().rev().find_map(|(at, step)| match &step.action {
        Action::Env { name, value } | Action::Arg { name, value: Some(value) }
            if NAMES.target_variables.contains(name) =>
        {
            Some((value.as_str(), at))
        }
        Action::Pip(_) => {
            let variables = &step.script.as_ref()?.variables;
            let given = NAMES.target_variables.iter().find_map(|name| {
                variables.get(name).filter(|it| it.scope == super::Scope::Exported)
            });
            Some((&*given?.value, at))
        }
        _ => None,
    })?;
    text.parse().ok().filter(|archs: &Archs| !archs.is_empty()).zip(Some(at))
}
