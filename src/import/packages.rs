//! What pip and conda install, as keys.

use std::collections::BTreeSet;

use toml_edit::{Array, InlineTable, Value};

use super::axes::Axes;
use super::fate::{Fate, TOOLS};
use super::{Cutoff, Importer};
use crate::catalog::names::NAMES;
use crate::dockerfile::{Action, NoteKind, Package, Scope, Step, Via, is_known};
use crate::input::{CondaChannel, Line};
use crate::python::ProjectLock;

impl Importer<'_> {
    pub(super) fn add_packages(&mut self, axes: &Axes, cutoff: Option<&Cutoff>) {
        let fates = Vec::from_iter(
            self.contents.packages.all.iter().enumerate().map(|(at, it)| self.fate(at, it, axes)),
        );
        let stays_conda = |(package, fate): (&Package, &Fate)| {
            package.via == Via::Conda
                && matches!(fate, Fate::Same | Fate::Conda(_))
                && !NAMES.conda_cuda.has(&package.name)
        };
        let has_conda = self.contents.packages.all.iter().zip(&fates).any(stays_conda);
        for (at, step) in self.file.steps.iter().enumerate() {
            let own = Vec::from_iter(
                self.contents.packages.all.iter().zip(&fates).filter(|(it, _)| it.step == at),
            );
            match &step.action {
                Action::Apt(names) => self.add_apt(step, names, axes),
                Action::Pip(_) | Action::Conda { .. } | Action::From { .. } => {
                    self.add_step(at, &own, has_conda, axes)
                }
                Action::Uninstall(_) => self.draft.note_command(
                    step,
                    NoteKind::Substituted,
                    "these packages are not asked for, but stay if another one needs them",
                ),
                _ => {}
            }
        }
        let has_packages =
            ["pip", "requirements", "project", "conda-file"].iter().any(|key| self.draft.has(key));
        let has_framework = self.contents.frameworks.iter().any(|it| axes.has(&it.name));
        let Some(step) =
            self.file.steps.get(self.contents.from).filter(|_| has_packages || has_framework)
        else {
            return;
        };
        match cutoff.and_then(|it| Some((it.date.to_string().parse::<Value>().ok()?, it.reason))) {
            Some((date, reason)) => {
                self.draft.add(step, "cutoff", date);
                self.draft.comment(format!("{reason}: a Python package without a version is the newest of that day"));
            }
            None if self.has_only_a_locked_project() => {}
            None => self.draft.note(step, NoteKind::Substituted, "the file has no commit, so packages without a version are today's; `--as-of DATE` takes those of its time"),
        }
    }

    /// Whether a project's lock file gives every package its version, so that no date matters.
    fn has_only_a_locked_project(&self) -> bool {
        let is_locked = |step: &Step| match &step.action {
            Action::Pip(pip) => (pip.project.as_ref())
                .is_some_and(|(folder, ..)| ProjectLock::exists_in(&self.file.root.join(folder))),
            _ => false,
        };
        !["pip", "requirements", "conda-file"].iter().any(|key| self.draft.has(key))
            && self.file.steps.iter().any(is_locked)
    }

    /// A file is named if all of it stays as it is. Otherwise its packages are written out.
    fn add_step(&mut self, at: usize, own: &[(&Package, &Fate)], has_conda: bool, axes: &Axes) {
        let (step, packages) = (&self.file.steps[at], &self.contents.packages);
        let unread = Vec::from_iter(packages.unread.iter().filter(|(step, ..)| *step == at));
        unread.iter().for_each(|(.., reason)| self.draft.note(step, NoteKind::Dropped, reason));
        let is_whole = |file: &String| {
            unread.iter().all(|(_, other, _)| other != file)
                && own
                    .iter()
                    .all(|(it, fate)| it.file.as_ref() != Some(file) || matches!(fate, Fate::Same))
        };
        let mut named = BTreeSet::new();
        let mut options = Vec::new();
        match &step.action {
            Action::Pip(pip) => {
                for file in pip.files.iter().filter(|file| is_whole(file)) {
                    self.draft.add(step, "requirements", file.as_str());
                    named.insert(file);
                }
                if let Some((path, extras, groups)) =
                    pip.project.as_ref().filter(|(path, ..)| is_whole(path))
                {
                    self.add_project(step, path, extras, groups);
                }
                options.extend(pip.lines.iter().filter(|line| line.starts_with('-')));
                self.add_build_env(step);
            }
            Action::Conda { file, channels, .. } => {
                if let Some(file) =
                    file.as_ref().filter(|file| is_whole(file) && !self.draft.has("conda-file"))
                {
                    self.draft.add(step, "conda-file", file.as_str());
                    named.insert(file);
                }
                let of_file =
                    packages.channels.get(&at).filter(|_| named.is_empty()).into_iter().flatten();
                channels
                    .iter()
                    .chain(of_file)
                    .for_each(|channel| self.add_channel(step, channel, has_conda));
            }
            _ => {}
        }
        let listed = packages
            .options
            .get(&at)
            .into_iter()
            .flatten()
            .filter(|(file, _)| !named.contains(file));
        options.extend(listed.map(|(_, line)| line));
        let written_out = BTreeSet::from_iter(
            own.iter()
                .filter(|(it, _)| it.via != Via::Project)
                .filter_map(|(it, _)| it.file.as_ref()),
        );
        for file in written_out.difference(&named) {
            self.draft.note(step, NoteKind::Substituted, format!("the packages of {file} are written out, since not all of them can stay as they are"));
        }
        options.into_iter().for_each(|line| self.add_option(step, line, axes));
        for (package, fate) in own.iter().filter(|(it, _)| {
            it.via != Via::Project && it.file.as_ref().is_none_or(|file| !named.contains(file))
        }) {
            match (fate, package.via) {
                (Fate::Gone, _) => {}
                (Fate::Pip(line), _) => self.add_pip(step, line),
                (Fate::Conda(_) | Fate::Same, Via::Conda)
                    if !has_conda || TOOLS.contains(&package.name.as_str()) => {}
                (Fate::Conda(spec), _) => self.draft.add(step, "conda", spec.as_str()),
                (Fate::Same, Via::Conda) => self.draft.add(step, "conda", package.written.as_str()),
                (Fate::Same, _) => self.add_pip(step, &package.written),
            }
        }
    }

    fn add_pip(&mut self, step: &Step, line: &str) {
        let (path, extras) = line
            .split_once('[')
            .map_or((line, ""), |(path, rest)| (path, rest.trim_end_matches(']')));
        if [".", "./", "./."].contains(&path) {
            return self.add_project(
                step,
                ".",
                &Vec::from_iter(extras.split_terminator(',').map(str::to_owned)),
                &[],
            );
        }
        self.draft.add(step, "pip", line);
    }

    fn add_project(&mut self, step: &Step, path: &str, extras: &[String], groups: &[String]) {
        let mut table = InlineTable::from_iter([("path", path)]);
        for (key, names) in [("extras", extras), ("groups", groups)]
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
        {
            table.insert(key, Array::from_iter(names).into());
        }
        // A file often installs the dependencies first, and then the project without naming the extras again.
        match table.len() {
            1 if self.draft.has("project") => {}
            1 => self.draft.add(step, "project", path),
            _ => self.draft.add(step, "project", table),
        }
    }

    fn add_option(&mut self, step: &Step, line: &str, axes: &Axes) {
        let (option, address) = line.split_once(' ').unwrap_or((line, ""));
        let host = |address: &str| address.split('/').nth(2).map(str::to_owned);
        let serves = |name: &str| {
            let builds = self.catalog.component(name).into_iter().flat_map(|it| &it.builds);
            builds
                .filter_map(|build| build.index.as_ref())
                .any(|index| host(index) == host(address))
        };
        let framework = self.contents.frameworks.iter().find(|it| serves(&it.name));
        match framework {
            Some(framework) if axes.has(&framework.name) => {}
            // In a matrix it would replace the index of every other command too.
            Some(_) if option == "--index-url" => self.draft.add(step, "indexes", address),
            None if option == "--index-url" => {
                self.draft.note(step, NoteKind::Dropped, format!("the index {address}: if it is more than a mirror of the default one, add it to `indexes`"));
            }
            _ if line.parse::<Line>().is_ok() => self.draft.add(step, "pip", line),
            _ => self.draft.note(
                step,
                NoteKind::Dropped,
                format!("`{line}` cannot be written as an option"),
            ),
        }
    }

    fn add_channel(&mut self, step: &Step, channel: &str, has_conda: bool) {
        match channel.parse::<CondaChannel>() {
            _ if channel == "conda-forge" => {}
            Ok(_) if has_conda && !NAMES.replaced_channels.has(channel) => {
                self.draft.add(step, "conda-channels", channel)
            }
            _ => self.draft.note(
                step,
                NoteKind::Dropped,
                format!("the conda channel `{channel}`: conda-forge and wheels stand in for it"),
            ),
        }
    }

    /// The variables that a `pip install` is given for its source builds.
    fn add_build_env(&mut self, step: &Step) {
        for (name, variable) in step.script.iter().flat_map(|script| script.variables.iter()) {
            let is_given = variable.scope == Scope::Exported
                || (variable.scope == Scope::Arg && super::container::steers_builds(name));
            let has_key = NAMES.target_variables.contains(name) && self.draft.has("archs")
                || NAMES.job_variables.contains(name);
            let is_plain = is_known(&variable.value)
                && !variable.value.is_empty()
                && variable.value.parse::<Line>().is_ok();
            if is_given && is_plain && !has_key && !super::container::is_for_installers(name) {
                self.draft.set(step, "build-env", name, &*variable.value);
            }
        }
    }
}
