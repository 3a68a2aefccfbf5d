//! Follows the steps that install or remove Python and conda packages, with the files that they name.

use std::path::Path;

use super::packages::{Package, Packages, Via};
use super::places::file_name;
use super::python::pinned_by;
use super::step::{Action, Pip, Step};
use crate::catalog::Catalog;
use crate::catalog::names::NAMES;
use crate::compat::Version;
use crate::input::{CondaSpec, Location, PipRequirement, Source};
use crate::python::{
    CondaFile, Direct, IndexKind, Interpreter, Place, Requirements, package_name, release_of_file,
};

fn at(text: &str) -> Location {
    Location {
        source: Source { name: String::new(), text: text.to_owned() }.into(),
        span: 0..text.len(),
    }
}

/// The version of Python that an environment file pins.
pub fn python_of_conda_file(steps: &[Step], root: &Path) -> Option<String> {
    let file = steps.iter().rev().find_map(|step| match &step.action {
        Action::Conda { file, .. } => file.as_ref(),
        _ => None,
    })?;
    let file = CondaFile::read(root, file, &at(file), &mut Requirements::default());
    file.specs.iter().find(|spec| spec.name() == "python").and_then(pinned_by)
}

pub struct PackageReader<'a> {
    pub root: &'a Path,
    pub catalog: &'a Catalog,
    pub python: Option<&'a Version>,
    pub packages: Packages,
}

impl PackageReader<'_> {
    pub fn read(&mut self, step: usize, action: &Action) {
        match action {
            Action::From { facts: Some(facts), .. } => {
                for (name, version) in &facts.packages {
                    let (version, label) = version.split_once('+').unwrap_or((version, ""));
                    let version = Some(version.to_owned()).filter(|it| it != "*");
                    let hints = [
                        label.to_owned(),
                        if facts.gpu == Some(false) { "cpu".to_owned() } else { String::new() },
                    ];
                    self.add(
                        Package {
                            name: name.clone(),
                            written: name.clone(),
                            version,
                            via: Via::Base,
                            step,
                            build_hints: hints.into(),
                            ..Package::default()
                        },
                        true,
                    );
                }
            }
            Action::Pip(pip) => self.read_pip(step, pip),
            Action::Conda { specs, file, .. } => {
                self.add_conda(
                    step,
                    &Vec::from_iter(specs.iter().filter_map(|it| it.parse().ok())),
                    None,
                );
                if let Some(path) = file {
                    let mut pip = Requirements::default();
                    let file = CondaFile::read(self.root, path, &at(path), &mut pip);
                    self.add_conda(step, &file.specs, Some(path));
                    self.packages
                        .channels
                        .insert(step, file.channels.iter().map(ToString::to_string).collect());
                    self.add_requirements(step, pip, Some(path), &Pip::default());
                }
            }
            Action::Uninstall(names) => {
                let gone = self
                    .packages
                    .all
                    .iter_mut()
                    .filter(|it| it.is_installed() && names.contains(&it.name));
                gone.for_each(|package| package.replaced_by = Some(step));
            }
            _ => {}
        }
    }

    fn read_pip(&mut self, step: usize, pip: &Pip) {
        let missing = pip.missing.iter().map(|path| {
            (step, path.clone(), format!("{path} is installed here, and the project lacks it"))
        });
        self.packages.unread.extend(missing);
        for path in &pip.files {
            let mut read = Requirements::default();
            read.add_file(path, self.root, &at(path));
            self.add_requirements(step, read, Some(path), pip);
        }
        if let Some((path, extras, groups)) = &pip.project {
            let mut read = Requirements::default();
            read.add_project(path, extras, groups, self.root, &at(path));
            self.add_requirements(step, read, Some(path), pip);
        }
        for line in pip.lines.iter().filter(|line| !line.starts_with('-')) {
            let mut read = Requirements::default();
            read.add_line(line, self.root, ".", &at(line));
            let (first, is_whole) = (self.packages.all.len(), read.problems.is_empty());
            if let Some(problem) = read.problems.pop() {
                self.packages.unread.push((step, line.clone(), problem.message));
            }
            if is_whole {
                self.add_requirements(step, read, None, pip);
            }
            // The line is kept as it was written.
            if let Some(package) =
                self.packages.all[first..].iter_mut().rfind(|it| it.via != Via::Project)
            {
                package.written.clone_from(line);
            }
        }
    }

    fn add_requirements(
        &mut self,
        step: usize,
        read: Requirements,
        file: Option<&String>,
        pip: &Pip,
    ) {
        for problem in &read.problems {
            let place = problem.location.as_ref().filter(|it| !it.source.name.is_empty());
            let place =
                place.map(|it| format!("{}:{}: ", it.source.name, it.line())).unwrap_or_default();
            self.packages.unread.push((
                step,
                file.cloned().unwrap_or_default(),
                place + &problem.message,
            ));
        }
        self.packages
            .requires_python
            .extend(read.python.iter().filter(|_| !read.local.is_empty()).cloned());
        let mut options = Vec::from_iter(read.options.iter().cloned());
        options.extend(read.indexes.iter().filter_map(|index| match index.kind {
            IndexKind::Default => Some(format!("--index-url {}", index.name)),
            IndexKind::Extra => Some(format!("--extra-index-url {}", index.name)),
            IndexKind::Links => Some(format!("--find-links {}", index.name)),
            IndexKind::Explicit | IndexKind::First => None,
        }));
        let listed = options
            .iter()
            .zip(file.into_iter().cycle())
            .map(|(line, file)| (file.clone(), line.clone()));
        self.packages.options.entry(step).or_default().extend(listed);
        let (only, others): (Vec<String>, Vec<String>) = options
            .into_iter()
            .chain(pip.lines.iter().cloned())
            .filter(|it| it.starts_with('-') && it.contains("://"))
            .partition(|it| it.starts_with("--index-url"));
        let common = Package {
            step,
            file: file.cloned(),
            build_hints: only,
            other_indexes: others,
            ..Package::default()
        };

        let interpreter = self.interpreter(&read);
        let locked = read.lock.as_ref().map(|lock| lock.packages(&interpreter));
        if let Some(Err(problem)) = &locked {
            self.packages.unread.push((
                step,
                file.cloned().unwrap_or_default(),
                problem.message.clone(),
            ));
        }
        for (requirement, place) in &read.indexed {
            if requirement
                .parsed()
                .is_some_and(|it| self.python.is_some() && !interpreter.meets(&it.marker, &[]))
            {
                continue;
            }
            let line = place.source.text.get(place.span.clone()).unwrap_or_default();
            let is_listed = pip.project.is_none()
                && !place.source.name.ends_with(".toml")
                && package_name(line).starts_with(&requirement.name());
            let via = if is_listed { Via::Index } else { Via::Project };
            self.add(
                indexed(requirement, Package { via, ..common.clone() }),
                pip.upgrades && is_listed,
            );
        }
        for package in locked.and_then(Result::ok).into_iter().flatten() {
            if let Ok(pin) = format!("{}=={}", package.name, package.version).parse() {
                self.add(indexed(&pin, Package { via: Via::Project, ..common.clone() }), true);
            }
        }
        for (direct, place) in &read.direct {
            let is_folder = matches!(&direct.place, Place::Path { path, .. } if read.local.iter().any(|it| it.path == *path));
            let mut package = at_address(direct, common.clone());
            if pip.project.is_some() || place.source.name.ends_with(".toml") {
                package.via = Via::Project;
            }
            if !is_folder {
                self.add(package, true);
            }
        }
        for local in &read.local {
            let name = local.name.clone().unwrap_or_else(|| package_name(file_name(&local.path)));
            let via = if local.is_project { Via::Project } else { Via::Folder };
            self.add(
                Package {
                    name,
                    written: format!("./{}", local.path),
                    via,
                    has_cuda_sources: local.has_cuda,
                    ..common.clone()
                },
                true,
            );
        }
    }

    /// Where the file leaves the version open, a recent one that the packages allow.
    fn interpreter(&self, read: &Requirements) -> Interpreter {
        let with = |version: Version| Interpreter { platform: Default::default(), version };
        let mut candidates = [12, 11, 10, 13, 9, 8, 14]
            .into_iter()
            .map(|minor| with(Version::from_parts(&[3, minor])));
        let allowed = candidates.find(|it| read.python.iter().all(|range| it.is_within(range)));
        self.python.cloned().map(with).or(allowed).unwrap_or(with(Version::from_parts(&[3, 12])))
    }

    fn add_conda(&mut self, step: usize, specs: &[CondaSpec], file: Option<&String>) {
        for spec in specs {
            let renamed = self
                .catalog
                .packages
                .iter()
                .find(|(_, facts)| facts.conda_name.as_deref() == Some(spec.name()));
            let package = Package {
                name: renamed.map_or_else(|| spec.name().to_lowercase(), |(name, _)| name.clone()),
                written: spec.to_string(),
                version: pinned_by(spec),
                via: Via::Conda,
                step,
                file: file.cloned(),
                build_hints: Vec::from_iter(
                    spec.limits()
                        .trim_start_matches('=')
                        .split(['=', ' '])
                        .nth(1)
                        .map(str::to_owned),
                ),
                ..Package::default()
            };
            self.add(package, false);
        }
    }

    /// pip and conda leave a package alone if the one that is there will do.
    fn add(&mut self, mut package: Package, replaces: bool) {
        let is_it = |other: &&mut Package| {
            other.name == package.name && !other.name.is_empty() && other.is_installed()
        };
        if let Some(old) = self.packages.all.iter_mut().find(is_it) {
            let will_do = match (&package.version, package.requirement(), &old.version) {
                (None, Some(wanted), Some(version)) => wanted.allows(version),
                (Some(_), _, Some(_)) => {
                    package.version == old.version && !package.written.contains('+')
                }
                (version, ..) => {
                    version.is_none() && !package.written.contains(['<', '>', '~', '!'])
                }
            };
            let has_extras = package.written.contains('[') && package.via == Via::Index;
            match will_do && !replaces {
                true => package.is_repeat = !has_extras,
                false => old.replaced_by = Some(package.step),
            }
        }
        let brought =
            NAMES.brings.get(&package.name).filter(|_| package.is_installed()).map(|name| {
                Package {
                    name: name.clone(),
                    via: Via::Project,
                    step: package.step,
                    ..Package::default()
                }
            });
        self.packages.all.push(package);
        // A release that the file pins itself is taken to be the one that is needed.
        if let Some(brought) = brought {
            let is_of_base = self.packages.all.iter().any(|it| {
                it.name == brought.name
                    && it.is_installed()
                    && it.via == Via::Base
                    && it.step != brought.step
            });
            self.add(brought, is_of_base);
        }
    }
}

fn indexed(requirement: &PipRequirement, mut package: Package) -> Package {
    let pinned = requirement
        .split(';')
        .next()
        .and_then(|it| it.split_once("=="))
        .map(|(_, version)| version.trim());
    let pinned =
        pinned.filter(|it| !it.contains(',')).map(|it| it.split_once('+').unwrap_or((it, "")));
    package.version = pinned.map(|(version, _)| {
        version.trim_start_matches(['v', '=']).trim_end_matches(".*").to_owned()
    });
    let extras = requirement.parsed().into_iter().flat_map(|it| it.extras).map(|it| it.to_string());
    package
        .build_hints
        .splice(..0, pinned.map(|(_, label)| label.to_owned()).into_iter().chain(extras));
    Package { name: requirement.name(), written: requirement.to_string(), ..package }
}

fn at_address(direct: &Direct, mut package: Package) -> Package {
    let address = direct.place.to_string();
    let decoded = percent_encoding::percent_decode_str(&address).decode_utf8_lossy().into_owned();
    let named = direct.name.as_ref().map(|name| format!("{name} @ ")).unwrap_or_default();
    let folder =
        direct.subdirectory.as_ref().map(|it| format!("#subdirectory={it}")).unwrap_or_default();
    package.written = format!("{named}{}{folder}", address.trim_end_matches("@HEAD"));
    let guessed = match &direct.place {
        Place::Git { git, rev } => {
            package.via = Via::Git { is_commit: rev.is_hash() };
            let folder = direct.subdirectory.as_deref().filter(|it| it.starts_with("submodules/"));
            file_name(folder.unwrap_or(git)).trim_end_matches(".git")
        }
        Place::Url { .. } | Place::Path { .. } => {
            package.via =
                if matches!(direct.place, Place::Url { .. }) { Via::Url } else { Via::Folder };
            let (name, version) = release_of_file(file_name(&decoded)).unwrap_or_default();
            package.version =
                version.split('+').next().filter(|it| !it.is_empty()).map(str::to_owned);
            package.build_hints = vec![decoded.clone()];
            name
        }
    };
    Package { name: direct.name.clone().unwrap_or_else(|| package_name(guessed)), ..package }
}
