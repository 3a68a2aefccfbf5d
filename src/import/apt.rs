//! What apt installs, as keys.

use super::Importer;
use super::axes::Axes;
use crate::dockerfile::{AptKind, NoteKind, Step};
use crate::input::{AptPackage, list};

impl Importer<'_> {
    pub(super) fn add_apt(&mut self, step: &Step, packages: &[String], axes: &Axes) {
        let names =
            |kind: AptKind| Vec::from_iter(packages.iter().filter(|it| AptKind::of(it) == kind));
        let toolkit = match axes.has("cuda") {
            true => (NoteKind::Substituted, "the `cuda` and `flavor` axes bring the toolkit"),
            false => (NoteKind::Dropped, "give the image a `cuda` axis for the toolkit"),
        };
        for (names, (kind, reason)) in [
            (
                names(AptKind::Python),
                (NoteKind::Substituted, "the `python` axis brings the interpreter, with pip"),
            ),
            (names(AptKind::Toolkit), toolkit),
            (
                names(AptKind::Driver),
                (NoteKind::Dropped, "the driver's libraries must come from the host"),
            ),
            (
                names(AptKind::Nvidia),
                (NoteKind::Dropped, "a recipe does not use NVIDIA's apt repository"),
            ),
        ] {
            if !names.is_empty() {
                self.draft.note(step, kind, format!("{}: {reason}", list(names, "and")));
            }
        }
        for package in packages {
            match AptKind::of(package) {
                AptKind::Plain if package.parse::<AptPackage>().is_ok() => {
                    self.draft.add(step, "apt", package.as_str())
                }
                AptKind::Plain => match package
                    .split_once('=')
                    .and_then(|(name, _)| name.parse::<AptPackage>().ok())
                {
                    Some(name) => {
                        self.draft.add(step, "apt", &*name);
                        self.draft.note(
                            step,
                            NoteKind::Dropped,
                            format!("the version of `{package}`: `apt` takes one version, or none"),
                        );
                    }
                    None => self.draft.note(
                        step,
                        NoteKind::Dropped,
                        format!("`{package}` is not a package"),
                    ),
                },
                AptKind::Module(name) => {
                    if self.contents.packages.all.iter().all(|it| it.name != name) {
                        self.draft.add(step, "pip", name);
                    }
                    self.draft.note(step, NoteKind::Substituted, "the system's Python modules become packages of the index, since the image's Python does not see them");
                }
                _ => {}
            }
        }
    }
}
