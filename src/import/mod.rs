//! Turns a Dockerfile's steps into a matrix, and says what became of each.
//!
//! 1. `axes` finds the stack that is closest to the file's among those that can be built.
//! 2. `packages` turns what pip and conda install into keys, by the `fate` of each. `apt` does so for apt.
//! 3. `files` does so for what is copied and downloaded, and `container` for variables, the user and
//!    the command. What is left goes to `run_steps`, in order.
//! 4. `draft` collects the keys and notes, and `text` writes them as TOML.

mod apt;
mod axes;
mod container;
mod draft;
mod fate;
mod files;
mod packages;
mod run_steps;
mod text;

use serde::Serialize;

use crate::catalog::Catalog;
use crate::dockerfile::{Action, Contents, Dockerfile, NoteKind, Step, Summary};
use axes::Axes;
use draft::{Draft, KeyUse, Note};
use run_steps::RunSteps;

#[derive(Serialize)]
pub struct Imported {
    pub toml: String,
    pub stack: Summary,
    pub notes: Vec<Note>,
    /// The keys that each line has become.
    pub keys: Vec<KeyUse>,
    /// The lines whose `run` step downloads something, which nothing pins.
    pub network_lines: Vec<usize>,
}

/// The day as of which packages without a version are chosen.
pub struct Cutoff {
    pub date: jiff::civil::Date,
    /// Where it comes from.
    pub reason: &'static str,
}

struct Importer<'a> {
    file: &'a Dockerfile,
    contents: &'a Contents<'a>,
    catalog: &'a Catalog,
    draft: Draft,
    run: RunSteps,
}

pub fn import(file: &Dockerfile, cutoff: Option<&Cutoff>, catalog: &Catalog) -> Imported {
    let contents = Contents::of(file, catalog);
    let axes = Axes::closest(file, &contents, cutoff, catalog);
    let mut importer = Importer {
        file,
        contents: &contents,
        catalog,
        draft: Draft::default(),
        run: RunSteps::default(),
    };
    importer.add_axes(&axes);
    importer.add_packages(&axes, cutoff);
    importer.add_container(&axes);
    for step in &file.steps {
        importer.add_file_step(step);
        step.remarks.iter().for_each(|(kind, remark)| importer.draft.note(step, *kind, remark));
    }
    importer.finish_run_steps();
    importer.account_for_the_rest();

    let Importer { mut draft, run, .. } = importer;
    draft.notes.sort_by_key(|note| note.line);
    draft.notes.dedup();
    Imported {
        toml: text::write(file, &draft),
        stack: contents.summary(),
        keys: draft.uses(),
        notes: draft.notes,
        network_lines: run.network_lines,
    }
}

impl Importer<'_> {
    /// Gives a note to each step that has no key of its own.
    fn account_for_the_rest(&mut self) {
        for step in &self.file.steps {
            let reason = match &step.action {
                Action::Needless(reason) => reason,
                Action::AptUpdate => "a recipe updates its package lists, and cleans up, by itself",
                Action::NvidiaRepository => "a recipe does not use NVIDIA's apt repository",
                _ => continue,
            };
            self.draft.note_command(step, NoteKind::Dropped, reason);
        }
        for steps in self.file.steps.chunk_by(|a, b| a.instruction == b.instruction) {
            if !self.draft.accounts_for(steps[0].instruction) {
                self.draft.note(&steps[0], NoteKind::Substituted, why_no_key(&steps[0]));
            }
        }
    }
}

fn why_no_key(step: &Step) -> &'static str {
    match &step.action {
        Action::Arg { value: None, .. } => "this argument has no value; `--build-arg` gives it one",
        Action::Arg { .. } => "the argument's value is written out where it is used",
        Action::Python { .. } => {
            "a recipe has one Python, which is on the path as `python` and `python3`"
        }
        Action::Env { .. }
        | Action::Label { .. }
        | Action::User(_)
        | Action::Workdir(_)
        | Action::Entrypoint(_)
        | Action::Cmd(_)
        | Action::Healthcheck(_) => {
            "it holds only for the commands that follow it, or a later line replaces it"
        }
        _ => "it has no key of its own, and the lines after it take it into account",
    }
}
