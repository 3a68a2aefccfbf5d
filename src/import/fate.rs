//! Decides whether a Python or conda package stays, changes or goes, and notes why.

use super::Importer;
use super::axes::Axes;
use crate::catalog::names::NAMES;
use crate::dockerfile::{Action, NoteKind, Package, Via};

/// A recipe brings its own.
pub(super) const TOOLS: [&str; 4] = ["pip", "python", "conda", "conda-libmamba-solver"];
/// They only install a project, which `project` does.
const PROJECT_TOOLS: [&str; 2] = ["uv", "poetry"];

/// What becomes of one package.
pub(super) enum Fate {
    /// It stays as it is written.
    Same,
    /// It becomes this line of `pip`.
    Pip(String),
    Conda(String),
    /// Something else in the matrix brings it, or nothing needs it.
    Gone,
}

impl Importer<'_> {
    pub(super) fn fate(&mut self, at: usize, package: &Package, axes: &Axes) -> Fate {
        let step = &self.file.steps[package.step];
        let name = package.name.as_str();
        let has_project = self
            .file
            .steps
            .iter()
            .any(|it| matches!(&it.action, Action::Pip(pip) if pip.project.is_some()));
        let mut note = |kind: NoteKind, message: String| self.draft.note(step, kind, message);
        if matches!(step.action, Action::Kept(_)) || package.via == Via::Project {
            return Fate::Same;
        }
        if let Some(later) = package.replaced_by {
            note(
                NoteKind::Dropped,
                format!(
                    "`{}`: line {} replaces or removes it",
                    package.written, self.file.steps[later].line
                ),
            );
            return Fate::Gone;
        }
        if TOOLS.contains(&name) || (has_project && PROJECT_TOOLS.contains(&name)) {
            if package.file.is_some() {
                return Fate::Same;
            }
            if name != "python" {
                note(
                    NoteKind::Dropped,
                    format!("{name}: a recipe has its own way to install packages"),
                );
            }
            return Fate::Gone;
        }
        if package.is_repeat {
            return if package.file.is_some() && package.via != Via::Conda {
                Fate::Same
            } else {
                Fate::Gone
            };
        }
        let framework = self.contents.frameworks.iter().find(|it| it.package == at);
        if let Some(build) = framework.and_then(|it| axes.build(&it.name)) {
            if package.via == Via::Conda
                || package.version.as_ref().is_some_and(|it| it.contains('a'))
            {
                let origin = if package.via == Via::Conda {
                    format!("conda's `{}`", package.written)
                } else {
                    "the base's own build".to_owned()
                };
                note(
                    NoteKind::Substituted,
                    format!("{origin} becomes the wheel of {}", build.label()),
                );
            }
            let is_same_name = build.pip.iter().any(|it| it.name() == name)
                && package.release().as_ref() == Some(&build.version);
            return if package.file.is_some() && package.via == Via::Index && is_same_name {
                Fate::Same
            } else {
                Fate::Gone
            };
        }
        // The companions of a framework come from where it does.
        let leader =
            self.catalog.packages.get(name).and_then(|it| it.index_of.as_deref()).unwrap_or(name);
        let component = self
            .catalog
            .component_of_package(leader)
            .filter(|it| it.builds.iter().any(|build| build.provides.contains_key("cuda")));
        let has_axis = component.is_some_and(|it| axes.has(&it.name));
        let plain = match &package.version {
            Some(version) if package.via == Via::Conda && version.matches('.').count() < 2 => {
                format!("{name}=={version}.*")
            }
            Some(version) => format!("{name}=={}", version.split('a').next().unwrap_or(version)),
            None => name.to_owned(),
        };
        match package.via {
            Via::Base => Fate::Pip(plain),
            Via::Conda if component.is_some() => {
                note(
                    NoteKind::Substituted,
                    format!("conda's `{}` becomes a wheel", package.written),
                );
                Fate::Pip(plain)
            }
            Via::Index | Via::Url
                if has_axis && package.version.is_some() && package.written != plain =>
            {
                Fate::Pip(plain)
            }
            Via::Conda
                if NAMES.conda_toolkit.has(name)
                    || (NAMES.conda_cuda.has(name) && !NAMES.conda_forge_cuda.has(name)) =>
            {
                note(
                    NoteKind::Substituted,
                    format!("conda's `{}`: the axes choose the CUDA release", package.written),
                );
                Fate::Gone
            }
            // An exported environment names builds that only its own channels have.
            Via::Conda
                if !package.build_hints.is_empty()
                    && package.version.is_some()
                    && package.file.is_some() =>
            {
                note(
                    NoteKind::Dropped,
                    "conda's build names: conda-forge has other builds of the same versions"
                        .to_owned(),
                );
                Fate::Conda(format!(
                    "{}={}",
                    package.written.split(['=', ' ']).next().unwrap_or(name),
                    package.version.as_deref().unwrap_or_default()
                ))
            }
            _ => Fate::Same,
        }
    }
}
