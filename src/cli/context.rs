//! What every command shares: the project folder, and its output.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use anyhow::{Context as _, Result};
use comfy_table::Table;
use serde::Serialize;

use super::folder_lock::FolderLock;
use crate::catalog::Catalog;
use crate::commands::finder::Finder;
use crate::commands::measure::Measurer;
use crate::compat::Verdict;
use crate::input::{Problems, hide_passwords, write_json_by_line};
use crate::matrix::Mirrors;
use crate::net::Client;
use crate::plan::{Plan, Project, Tag};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// For `diff` only
    Markdown,
    /// For `sbom` only
    Spdx,
    /// For `sbom` only
    Cyclonedx,
}

/// How a command that has printed its report ends: exit 0, 1 or 2. An error is exit 2 too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Clean,
    Findings,
    /// It could not do all that was asked.
    Unfinished,
}

impl Outcome {
    pub fn clean_if(clean: bool) -> Self {
        if clean { Self::Clean } else { Self::Findings }
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        Self::clean_if(verdict.passes())
    }
}

#[derive(Debug)]
pub struct Context {
    /// The project folder, which is also the working directory.
    pub dir: PathBuf,
    pub format: Format,
    pub quiet: bool,
}

impl Context {
    pub fn enter(dir: Option<&Path>, format: Format, quiet: bool) -> Result<Self> {
        if let Some(dir) = dir {
            std::env::set_current_dir(dir)
                .with_context(|| format!("cannot enter {}", dir.display()))?;
        }
        let dir = std::env::current_dir().context("cannot read the working directory")?;
        Ok(Self { dir, format, quiet })
    }

    /// The project and its plan, after any warnings about the matrix.
    pub fn plan(&self) -> Result<(Project, Plan)> {
        let project = Project::load(&self.dir)?;
        let plan = project.plan()?;
        plan.warnings.iter().for_each(|warning| self.warn(warning));
        Ok((project, plan))
    }

    /// Whether the lock has all that `tags` need. What it lacks is reported.
    pub fn are_pinned(&self, tags: &[&Tag]) -> bool {
        let findings = BTreeSet::from_iter(tags.iter().flat_map(|tag| tag.recipe.unpinned()));
        findings.iter().for_each(|it| self.error(format!("{}; {}", it.message, it.fix)));
        if self.format == Format::Json && !findings.is_empty() {
            self.print_json(&serde_json::json!({ "unpinned": findings })).ok();
        }
        findings.is_empty()
    }

    /// Waits until no other command is writing to the project.
    pub fn lock_project(&self) -> Result<FolderLock> {
        FolderLock::wait(&self.dir, || self.progress("Waiting for another imagegen in this folder"))
    }

    /// Gives `work` what it takes to resolve and measure Python packages.
    pub fn with_finder<T>(
        &self,
        catalog: &Catalog,
        mirrors: &Mirrors,
        work: impl FnOnce(&Finder) -> Result<T>,
    ) -> Result<T> {
        let progress = |line: String| self.progress(line);
        let measurer = Measurer {
            catalog,
            client: &Client::new()?,
            progress: &progress,
            shows_bars: !self.quiet,
        };
        work(&Finder { measurer, mirrors, root: &self.dir })
    }

    pub fn print(&self, text: impl AsRef<str>) -> Result<()> {
        let mut stdout = anstream::stdout().lock();
        ignoring_closed_pipe(
            stdout.write_all(text.as_ref().as_bytes()).and_then(|()| stdout.flush()),
        )
    }

    pub fn print_json_by_line(&self, value: &impl Serialize) -> Result<()> {
        ignoring_closed_pipe(write_json_by_line(BufWriter::new(std::io::stdout().lock()), value))
    }

    pub fn print_json(&self, value: &impl Serialize) -> Result<()> {
        self.print(serde_json::to_string_pretty(value)? + "\n")
    }

    /// Prints `value` under `--format json`, and otherwise what `text` returns.
    pub fn report(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        match self.format {
            Format::Json => self.print_json(value),
            Format::Text | Format::Markdown | Format::Spdx | Format::Cyclonedx => {
                self.print(text())
            }
        }
    }

    /// One line on standard error, unless `--quiet`.
    pub fn progress(&self, line: impl Display) {
        if !self.quiet {
            to_stderr(line);
        }
    }

    /// Something that failed while the rest of the command went on.
    pub fn error(&self, line: impl Display) {
        to_stderr(format!("{}: {line}", paint(Verdict::Fail, "error")));
    }

    pub fn warn(&self, line: impl Display) {
        to_stderr(format!("{}: {line}", paint(Verdict::Warn, "warning")));
    }
}

/// A closed pipe is no error, so the exit status still tells the verdict.
fn ignoring_closed_pipe(written: std::io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

fn to_stderr(line: impl Display) {
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(anstream::stderr().lock(), "{}", hide_passwords(&line.to_string()));
}

pub fn report_error(error: &anyhow::Error, format: Format) {
    let problems = error.downcast_ref::<Problems>();
    match problems {
        Some(problems) => to_stderr(problems.styled()),
        None => to_stderr(format!("{}: {error:#}", paint(Verdict::Fail, "error"))),
    }
    if format == Format::Json {
        let errors = match problems {
            Some(problems) => problems.to_json(),
            None => serde_json::json!([{ "message": hide_passwords(&format!("{error:#}")) }]),
        };
        let report = serde_json::json!({ "errors": errors });
        let _ = writeln!(std::io::stdout().lock(), "{report:#}");
    }
}

/// `text` in a verdict's colour. The output streams drop colour where it is not wanted.
pub fn paint(verdict: Verdict, text: impl Display) -> String {
    let colour = match verdict {
        Verdict::Ok => AnsiColor::Green,
        Verdict::Warn => AnsiColor::Yellow,
        Verdict::Unknown => AnsiColor::Magenta,
        Verdict::Fail => AnsiColor::Red,
    };
    let style = Style::new().fg_color(Some(colour.into())).bold();
    format!("{style}{text}{style:#}")
}

/// Aligned columns under a header, ending in a newline.
pub fn columns(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt() + "\n"
}
