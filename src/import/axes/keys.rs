//! Writes the chosen stack as keys, with a note for each value that is not the file's own.

use toml_edit::Array;

use super::{Axes, Key};
use crate::catalog::{Build, Flavor};
use crate::compat::Version;
use crate::dockerfile::{Action, NoteKind};
use crate::import::Importer;
use crate::input::ImageRef;
use crate::plan::resolve::Resolution;

impl Importer<'_> {
    pub(in crate::import) fn add_axes(&mut self, axes: &Axes) {
        self.add_base();
        let resolved = axes.resolution.as_ref().map(Resolution::components).unwrap_or_default();
        for (at, (wish, value)) in axes.wishes.iter().zip(&axes.chosen).enumerate() {
            let step = &self.file.steps[wish.step];
            // Why the file's own value cannot be had.
            let reason = || {
                let mut chosen = axes.chosen.clone();
                chosen[at] = Some(wish.values.first()?.clone());
                Some(axes.resolve(&chosen, self.contents, self.catalog).err()??.message)
            };
            let reason = || reason().unwrap_or("the catalog has no such release".to_owned());
            match (&wish.key, value) {
                (Key::Axis(name), value) => {
                    let brings = |(provided, ..): &(&String, &Version, &Build)| {
                        *provided == name && name != "cuda"
                    };
                    let bringer =
                        axes.resolution.iter().flat_map(Resolution::provided).find(brings);
                    if let Some((_, version, build)) = bringer {
                        self.draft.note(
                            step,
                            NoteKind::Substituted,
                            format!(
                                "{} brings {name} {version}, so the image gets no other",
                                build.release()
                            ),
                        );
                        continue;
                    }
                    let is_framework =
                        self.contents.frameworks.iter().any(|it| {
                            it.name == *name && !self.contents.components.contains_key(name)
                        });
                    let taken =
                        value.clone().or_else(|| {
                            let resolved = resolved.get(name).filter(|_| !is_framework)?;
                            Some(resolved.parse().map_or(resolved.clone(), |it: Version| {
                                it.up_to_minor().to_string()
                            }))
                        });
                    let own = self.own_value(name);
                    let is_same = |own: &String, taken: &String| {
                        own == taken || own.starts_with(&format!("{taken}."))
                    };
                    match (&own, &taken) {
                        (Some(own), Some(taken)) if is_same(own, taken) => {}
                        (Some(own), Some(taken)) => self.draft.note(
                            step,
                            NoteKind::Substituted,
                            format!("{name} {own} becomes {taken}: {}", reason()),
                        ),
                        (Some(own), None) => self.draft.note(
                            step,
                            NoteKind::Dropped,
                            format!("{name} {own}: {}", reason()),
                        ),
                        (None, None) if name != "python" && !is_framework => self.draft.note(
                            step,
                            NoteKind::Dropped,
                            format!("{name}: it has no version here; add it as an axis"),
                        ),
                        (None, _) => {}
                    }
                    if let Some(taken) = taken.filter(|_| own.is_some() || value.is_some()) {
                        self.draft.set(step, "matrix", name, taken);
                        if own.is_none() && name == "python" {
                            self.draft.comment(
                                "the file names no version; this one was current at the `cutoff`",
                            );
                        }
                    }
                }
                (Key::BuildOf(name), Some(build)) => {
                    let mut without = axes.chosen.clone();
                    without[at] = None;
                    let follows =
                        axes.resolve(&without, self.contents, self.catalog).is_ok_and(|it| {
                            it.builds.iter().any(|it| it.component == *name && it.name == *build)
                        });
                    if !follows || !axes.has("cuda") {
                        self.draft.set(step, "builds", name, build);
                    }
                }
                (Key::BuildOf(name), None) => {
                    if let Some(build) = axes.build(name) {
                        let message = format!(
                            "this installs the {} build of {}; the matrix takes {}, which fits its CUDA",
                            wish.values[0],
                            build.release(),
                            build.name
                        );
                        self.draft.note(step, NoteKind::Substituted, message);
                    }
                }
                (Key::Archs, Some(archs)) => {
                    self.draft.add(step, "archs", Array::from_iter(archs.split(' ')))
                }
                (Key::Archs, None) => self.draft.note(
                    step,
                    NoteKind::Dropped,
                    format!("`archs` for these targets: {}", reason()),
                ),
            }
        }
        self.add_flavor(axes);
    }

    /// The file's own value of an axis that is not a framework.
    fn own_value(&self, axis: &str) -> Option<String> {
        match axis {
            "os" => self.contents.base?.os.clone(),
            "cuda" => self.contents.cuda.as_ref().map(|(cuda, _)| cuda.to_string()),
            "python" => self.contents.python.version.as_ref().map(ToString::to_string),
            _ => self.contents.components.get(axis)?.0.as_ref().map(ToString::to_string),
        }
    }

    fn add_flavor(&mut self, axes: &Axes) {
        let Some(from) = self.file.steps.get(self.contents.from) else { return };
        let own = self.contents.base.and_then(|it| it.flavor.as_deref());
        let flavor = axes.resolution.as_ref().map(|it| it.flavor);
        if let Some(flavor) = flavor.filter(|_| axes.flavor.is_some()) {
            self.draft.set(from, "matrix", "flavor", flavor.to_string());
        }
        let needs_libraries =
            axes.resolution.iter().flat_map(|it| &it.builds).any(|it| it.uses_cuda());
        if own == Some("base")
            && flavor == Some(Flavor::Runtime)
            && axes.has("cuda")
            && !needs_libraries
        {
            self.draft.add(from, "libraries", Array::new());
            self.draft.comment("a `base` image has none of CUDA's libraries");
        }
    }

    fn add_base(&mut self) {
        for (at, step) in self.file.steps.iter().enumerate() {
            let Action::From { image, facts } = &step.action else { continue };
            let mut note = |kind: NoteKind, message: String| self.draft.note(step, kind, message);
            match (facts, image.parse::<ImageRef>()) {
                _ if image.is_empty() => {}
                _ if at != self.contents.from => note(
                    NoteKind::Substituted,
                    "this stage's steps run in the image itself, which keeps their tools; a component of your own would leave those behind".to_owned(),
                ),
                (Some(facts), _) => {
                    let state = facts.deleted.as_ref().map(|how| format!(" ({})", how.trim_end_matches('.'))).unwrap_or_default();
                    let rest = if facts.packages.is_empty() { "" } else { "; its other packages and its command are not carried over" };
                    note(NoteKind::Substituted, format!("{image}{state} is built again from pinned parts{rest}"));
                    if facts.jetson {
                        note(NoteKind::Dropped, "the base is for Jetson boards, and the matrix is not".to_owned());
                    }
                }
                (None, Ok(_)) if image != "scratch" => {
                    note(NoteKind::Substituted, format!("what {image} holds is not on record; write its `os` and `cuda` as axes, and list its Python packages in `pip`"));
                    self.draft.add(step, "base", image.as_str());
                }
                (None, _) => note(NoteKind::Dropped, format!("`{image}` is no base that a recipe can start from; if it takes an argument, give `--build-arg`")),
            }
        }
    }
}
