use anyhow::Result;
use serde_json::json;

use super::context::paint;
use super::{Context, Outcome};
use crate::commands::lock::{Change, Depth, Locker, Update, Verified};
use crate::compat::Verdict;
use crate::input::count;
use crate::lock::FILE;
use crate::plan::Project;

/// Pin what is unpinned: image digests, file hashes, commits, and Python, conda and system packages
///
/// It is the only command that pins from the network. Python packages take uv, and conda
/// packages micromamba. It reads the GPU code of each package once, for `check`. A run that cannot pin something leaves matrix.lock as it was. A pin that
/// cannot be updated stays as it is, the others move, and the exit status is 2.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  imagegen lock && imagegen render\n  imagegen lock --update pytorch\n  imagegen lock --verify"
)]
pub struct Args {
    /// Move pins to the newest that fit: all, or those of a component, image or package, `archs`
    /// or `snapshot`
    #[arg(long, value_name = "NAME", num_args = 0..)]
    update: Option<Vec<String>>,
    /// Confirm that every pin still downloads, and exit 1 if one does not. Alone, it writes nothing
    #[arg(long)]
    verify: bool,
    /// With --verify, only ask for each file instead of downloading and hashing it
    #[arg(long, requires = "verify")]
    links_only: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let _project_lock = context.lock_project()?;
    let progress = |line: String| context.progress(line);
    let mut locker = Locker::new(Project::load(&context.dir)?, &progress, !context.quiet)?;
    let update = match args.update {
        None => Update::Nothing,
        Some(names) if names.is_empty() => Update::Everything,
        Some(names) => Update::Only(names),
    };
    let writes = !args.verify || update != Update::Nothing;
    let changes = writes.then(|| locker.lock(&update)).transpose()?;
    locker.warnings.iter().for_each(|warning| context.warn(warning));
    if locker.leaves_system_packages {
        context.progress(
            "System packages are not pinned by hash. `system-packages = true` under [lock] in matrix.toml does that.",
        );
    }
    let depth = if args.links_only { Depth::Links } else { Depth::Hashes };
    let verified = args.verify.then(|| locker.verify(depth)).transpose()?;
    let mut report = json!({ "changes": changes.as_deref().unwrap_or_default(), "verified": verified, "stuck": locker.stuck });
    let errors = locker
        .stuck
        .iter()
        .map(|it| format!("cannot update {}, which stays: {}", it.pin, it.message));
    let errors: Vec<String> = errors.collect();
    if !errors.is_empty() {
        report["errors"] = errors.iter().map(|message| json!({ "message": message })).collect();
    }
    context.report(&report, || {
        changes
            .iter()
            .map(|changes| changes_text(changes))
            .chain(verified.iter().map(verified_text))
            .collect()
    })?;
    errors.iter().for_each(|error| context.error(error));
    if !errors.is_empty() {
        return Ok(Outcome::Unfinished);
    }
    Ok(Outcome::clean_if(verified.is_none_or(|verified| verified.broken.is_empty())))
}

fn changes_text(changes: &[Change]) -> String {
    if changes.is_empty() {
        return format!("Everything is pinned; no pin in {FILE} has changed.\n");
    }
    let moved = changes.iter().filter_map(|it| {
        Some(format!("{}: {} -> {}\n", it.pin, it.from.as_ref()?, it.to.as_ref()?))
    });
    let moved: Vec<String> = moved.collect();
    let added = changes.iter().filter(|change| change.from.is_none()).count();
    let dropped = changes.len() - added - moved.len();
    format!(
        "{}{FILE}: {} added, {} moved, {dropped} dropped. Now run `imagegen render`.\n",
        moved.concat(),
        count(added, "pin"),
        moved.len()
    )
}

fn verified_text(Verified { checked, broken }: &Verified) -> String {
    let lines = broken
        .iter()
        .map(|it| format!("{} {}: {}\n", paint(Verdict::Fail, "broken"), it.pin, it.message));
    format!(
        "{}{} checked, {} broken.\n",
        lines.collect::<String>(),
        count(*checked, "pin"),
        broken.len()
    )
}
