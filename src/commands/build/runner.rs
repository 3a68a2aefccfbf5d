//! Builds tags with an engine, a limited number at a time.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rayon::iter::{ParallelBridge, ParallelIterator};
use tempfile::TempDir;

use super::{ImageReport, Options, Status};
use crate::bundle::{Bundle, Checked};
use crate::commands::gate::Judged;
use crate::commands::inspect;
use crate::compat::{Code, Finding};
use crate::engine::{self, Engine, Request, Stopped};
use crate::files::{Limits, Listing};
use crate::input::hide_passwords;
use crate::inspect::{Input, printable};
use crate::net::{self, Progress, interrupted};
use crate::plan::{Plan, Project, SOURCE_DATE_EPOCH, Tag};
use crate::registry::Layout;
use crate::render::bake;

/// Logs, scratch files and compressed layers, beside the matrix.
const FOLDER: &str = ".imagegen";
const EXCERPT_LINES: usize = 12;
/// From this size on, Docker takes longer to export an image than to build it.
const SLOW_TO_EXPORT: u64 = 300_000_000;

/// Where progress and warnings go.
pub trait Reporter: Sync {
    fn progress(&self, line: &str);
    fn warn(&self, line: &str);
    fn shows_progress(&self) -> bool;
}

pub struct BuildRunner<'a> {
    pub project: &'a Project,
    pub plan: &'a Plan,
    pub reporter: &'a dyn Reporter,
    pub engine: Engine,
    options: &'a Options,
    bundle: Option<Checked>,
}

/// An image, in an archive that is removed when this is dropped.
pub struct BuiltImage {
    pub layout: Layout,
    pub archive: PathBuf,
    _scratch: TempDir,
}

/// The options of one build.
#[derive(Clone, Copy)]
pub struct BuildMode<'a> {
    pub use_cache: bool,
    pub keep_in_engine: bool,
    /// The folder that the archive will be moved into, so that it starts on the same disk.
    pub destination: Option<&'a Path>,
    /// The repository that keeps the build cache.
    pub registry_cache: Option<&'a str>,
}

impl<'a> BuildRunner<'a> {
    pub fn open(
        project: &'a Project,
        plan: &'a Plan,
        tags: &[&Tag],
        options: &'a Options,
        reporter: &'a dyn Reporter,
    ) -> Result<Self> {
        net::catch_interrupts()?;
        let bundle =
            options.bundle.as_ref().map(|dir| Bundle::open(dir)?.check(tags)).transpose()?;
        let engine = Engine::find(options.engine, options.settings.clone().with_local_secrets()?)?;
        let has_limits =
            |tag: &&Tag| tag.recipe.budget.memory.is_some() || tag.recipe.budget.cpus.is_some();
        if let Some(reason) = engine.cannot_limit().filter(|_| tags.iter().any(has_limits)) {
            reporter.warn(&format!("the budget's memory and CPUs are not enforced: {reason}"));
        }
        let checked = tags
            .iter()
            .filter(|tag| tag.recipe.steps.healthcheck.is_some() && engine.drops_healthcheck());
        for image in BTreeSet::from_iter(checked.map(|tag| &tag.image)) {
            reporter.warn(&format!("{image}: Buildah and Podman leave the `healthcheck` out of an OCI image; use `--engine docker` to keep it"));
        }
        let folder = project.dir.join(FOLDER);
        let made =
            fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(".gitignore"), "*\n"));
        made.with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self { project, plan, reporter, engine, options, bundle })
    }

    /// Runs `work` on each tag. One that fails does not stop the rest.
    pub fn each(
        &self,
        tags: &[&Tag],
        work: impl Fn(&Tag, &mut ImageReport) -> Result<Status> + Sync,
    ) -> Result<Vec<ImageReport>> {
        let one = |(index, tag): (usize, &&Tag)| {
            let mut report = ImageReport::new(tag, Status::Interrupted);
            if !interrupted() {
                let (start, place) =
                    (Instant::now(), format!("[{}/{}] {}", index + 1, tags.len(), tag.name()));
                self.say(&format!("{place}: building"));
                report.status = work(tag, &mut report)
                    .unwrap_or_else(|error| self.explain(tag, error, &mut report));
                report.seconds = start.elapsed().as_secs();
                self.say(&format!("{place}: {} after {} s", report.status.word(), report.seconds));
            }
            if !report.status.is_success() {
                report.digest = None;
            }
            (index, report)
        };
        let threads = self.options.parallel.map_or_else(|| fitting_at_once(tags), usize::from);
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(threads.min(tags.len()).max(1)).build()?;
        let mut reports: Vec<_> =
            pool.install(|| tags.iter().enumerate().par_bridge().map(one).collect());
        reports.sort_by_key(|(index, _)| *index);
        let is_slow = self.engine.can_export_faster()
            && self.project.matrix.build.fast_export.is_none()
            && reports.iter().any(|(_, report)| report.bytes >= Some(SLOW_TO_EXPORT));
        if is_slow {
            self.say("Docker compresses every layer again in each build. `fast-export = true` under [build] in matrix.toml avoids that.");
        }
        Ok(reports.into_iter().map(|(_, report)| report).collect())
    }

    fn say(&self, line: &str) {
        Progress::aside(|| self.reporter.progress(line));
    }

    pub fn build(
        &self,
        tag: &Tag,
        mode: BuildMode,
        report: &mut ImageReport,
    ) -> Result<BuiltImage> {
        let logs = self.options.logs.clone().unwrap_or_else(|| Path::new(FOLDER).join("logs"));
        let path = logs.join(&tag.image).join(format!("{}.log", tag.id()));
        // A tag's second build adds to the log of its first.
        let mut open = File::options();
        open.create(true).write(true).append(report.log.is_some()).truncate(report.log.is_none());
        let log = fs::create_dir_all(logs.join(&tag.image)).and_then(|()| open.open(&path));
        let log = log.with_context(|| format!("cannot write {}", path.display()))?;
        report.log = Some(path.clone());

        let scratch = TempDir::with_prefix_in(
            ".build-",
            mode.destination.unwrap_or(&self.project.dir.join(FOLDER)),
        )?;
        let archive = scratch.path().join("image.tar");
        let recipe = self.project.dir.join(tag.dir());
        let sources = self.stage_sources(tag, scratch.path())?;
        let bundled = std::path::absolute(scratch.path())?.join("bundle");
        let offline = self.bundle.as_ref().map(|bundle| bundle.stage(tag, &bundled)).transpose()?;
        let (budget, id) = (tag.recipe.budget, tag.id());
        let spinner = Progress::spinner(&tag.name(), self.reporter.shows_progress());
        let layout = self.engine.build(&Request {
            recipe: &recipe,
            project: sources.as_deref(),
            offline: offline.as_ref(),
            name: &format!("{}:{}", bake::repository(self.plan, tag), tag.id()),
            base: &tag.recipe.steps.system.image,
            platform: tag.recipe.resolution.platform,
            limits: engine::Limits {
                memory: budget.memory.map(|size| size.0),
                cpus: budget.cpus,
                time: budget.time.map(|time| Duration::from_secs(time.0)),
            },
            source_date_epoch: SOURCE_DATE_EPOCH,
            use_cache: mode.use_cache && !self.options.no_cache,
            registry_cache: mode.registry_cache.map(|repository| (repository, id.as_str())),
            keep: mode.keep_in_engine,
            fast_export: self.project.matrix.build.fast_export == Some(true),
            work_folder: &self.project.dir.join(FOLDER),
            archive: &archive,
            log: &log,
            heartbeat: &|| spinner.show(|| last_lines(&path, 1).concat()),
        })?;
        report.digest = layout.image.digest();
        report.bytes = Some(layout.image.layers.iter().map(|layer| layer.size).sum());
        Ok(BuiltImage { layout, archive, _scratch: scratch })
    }

    /// Copies what `tag` reads from the project, so that no ignored file is sent to the engine.
    fn stage_sources(&self, tag: &Tag, scratch: &Path) -> Result<Option<PathBuf>> {
        let (root, paths) = (&self.project.dir, tag.recipe.steps.project_paths());
        let folder = std::path::absolute(scratch)?.join("project");
        for path in paths {
            let to = if path == "." { folder.clone() } else { folder.join(path) };
            let copied = Listing::read(root, path, Limits::SOURCE)
                .and_then(|listing| Ok(listing.copy(root, &to)?));
            copied.with_context(|| format!("cannot copy `{path}`"))?;
            // The recipe's own filter knows less, and stands aside when it finds this.
            fs::create_dir_all(folder.join(FOLDER).join("filtered"))?;
        }
        Ok((!paths.is_empty()).then_some(folder))
    }

    /// Inspects the built image, and says whether it may be published.
    pub fn passes_inspection(
        &self,
        tag: &Tag,
        built: &BuiltImage,
        report: &mut ImageReport,
    ) -> Result<bool> {
        let input = Input::of_built(&built.layout, self.reporter.shows_progress())?;
        let judgement =
            inspect::as_tag(&input, tag, &self.plan.hosts, &self.project.catalog)?.judgement;
        report.findings = judgement.findings;
        Ok(judgement.verdict.passes())
    }

    fn explain(&self, tag: &Tag, error: anyhow::Error, report: &mut ImageReport) -> Status {
        if interrupted() {
            return Status::Interrupted;
        }
        report.error = Some(format!("{error:#}"));
        let (Some(stopped), Some(log)) = (error.downcast_ref::<Stopped>(), &report.log) else {
            return Status::Error;
        };
        let findings = match (stopped, tag.recipe.budget.time) {
            (Stopped::OutOfTime, Some(time)) => vec![Finding::new(
                Code::BudgetExceeded,
                format!("the build was stopped after the {time} of its budget"),
                "raise `budget.time`; finished steps are cached, so another run gets further",
            )],
            // If the log cannot be read, the report still names it.
            _ => {
                crate::commands::diagnose::of_build(log, &self.project.catalog).unwrap_or_default()
            }
        };
        report.excerpt = last_lines(log, EXCERPT_LINES);
        report.findings =
            findings.into_iter().map(|finding| Judged { finding, waived: None }).collect();
        Status::Failed
    }
}

/// How many builds with the largest budget fit this machine. Without a budget, one.
fn fitting_at_once(tags: &[&Tag]) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    let meminfo = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let available = meminfo.lines().find_map(|line| {
        line.strip_prefix("MemAvailable:")?.split_whitespace().next()?.parse::<u64>().ok()
    });
    let fitting = |tag: &&Tag| {
        let budget = tag.recipe.budget;
        (cores.checked_div(budget.cpus?.into()))
            .min((available? << 10).checked_div(budget.memory?.0))
    };
    tags.iter().map(fitting).min().flatten().map_or(1, |count| count.clamp(1, 8) as usize)
}

fn last_lines(log: &Path, count: usize) -> Vec<String> {
    let read = || -> std::io::Result<Vec<u8>> {
        let mut file = File::open(log)?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(1 << 15)))?;
        let mut end = Vec::new();
        file.take(1 << 15).read_to_end(&mut end).map(|_| end)
    };
    let end = read().unwrap_or_default();
    let lines =
        end.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.trim_ascii().is_empty());
    let mut lines: Vec<String> = lines.map(shortened).collect();
    // BuildKit ends by quoting the whole failed step, which would push out what the step said.
    if let Some(quote) = lines.iter().rposition(|line| line.starts_with("Dockerfile:")) {
        lines.truncate(quote);
    }
    lines.split_off(lines.len().saturating_sub(count))
}

/// An engine puts the cause at the end of its message, so a long line loses its middle.
fn shortened(line: &[u8]) -> String {
    let hidden = hide_passwords(&String::from_utf8_lossy(line)).into_owned();
    let line = hidden.as_bytes();
    if line.len() <= 200 {
        return printable(line);
    }
    format!("{} ... {}", printable(&line[..80]), printable(&line[line.len() - 115..]))
}
