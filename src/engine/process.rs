//! Running an engine so that it can be stopped, with all that it started.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::net::interrupted;

const TICK: Duration = Duration::from_millis(50);
/// How long an engine gets to clean up.
const GRACE: Duration = Duration::from_secs(10);

/// Why a build gave no image.
#[derive(Debug, thiserror::Error)]
pub enum Stopped {
    #[error("interrupted")]
    Interrupted,
    #[error("the build ran out of time")]
    OutOfTime,
    #[error("{0} failed")]
    Failed(String),
}

/// When a build's time is up, if ever.
#[derive(Clone, Copy)]
pub struct Deadline(pub Option<Instant>);

impl Deadline {
    /// Fails once the build has to stop, which Ctrl-C also brings about.
    pub fn check(self) -> Result<(), Stopped> {
        if interrupted() {
            Err(Stopped::Interrupted)
        } else if self.0.is_some_and(|deadline| Instant::now() > deadline) {
            Err(Stopped::OutOfTime)
        } else {
            Ok(())
        }
    }
}

/// What a quick command prints.
pub fn ask(program: &str, arguments: &[&str]) -> Result<String> {
    let output = match Command::new(program).args(arguments).stdin(Stdio::null()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("{program} is not installed"),
        other => other.with_context(|| format!("cannot run {program}"))?,
    };
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = complaint.lines().find(|line| !line.trim().is_empty()).unwrap_or("it failed");
    ensure!(output.status.success(), "`{program} {}`: {complaint}", arguments[0]);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs the commands of one build.
pub struct ProcessRunner<'a> {
    pub log: &'a File,
    pub deadline: Deadline,
    pub heartbeat: &'a dyn Fn(),
}

impl ProcessRunner<'_> {
    pub fn run(&self, command: &mut Command) -> Result<()> {
        let program = command.get_program().to_string_lossy().into_owned();
        // Values are left out of the log: a build argument may hold a password.
        let verb = command
            .get_args()
            .map(|word| word.to_string_lossy())
            .take_while(|word| !word.starts_with('-'));
        let title = verb.fold(program.clone(), |title, word| format!("{title} {word}"));
        writeln!({ self.log }, "$ {title}")?;
        command.stdin(Stdio::null()).stdout(self.log.try_clone()?).stderr(self.log.try_clone()?);
        // In a group of its own, the terminal's Ctrl-C does not reach it before we have seen its steps.
        let mut child =
            command.process_group(0).spawn().with_context(|| format!("cannot run {program}"))?;
        let reason = loop {
            match child.try_wait()? {
                Some(status) if status.success() => return Ok(()),
                Some(_) => bail!(Stopped::Failed(title)),
                None => (self.heartbeat)(),
            }
            if let Err(reason) = self.deadline.check() {
                break reason;
            }
            std::thread::sleep(TICK);
        };
        stop(&mut child);
        bail!(reason)
    }
}

/// Stops the engine and its steps. Errors from signals are ignored, since they mean that the
/// process has ended.
fn stop(child: &mut Child) {
    let engine = Pid::from_child(child);
    let namespace = |process: &str| fs::read_link(format!("/proc/{process}/ns/pid")).ok();
    // Podman leaves its step running when it is told to end, but cleans up after a step that dies.
    let mut steps = descendants(engine);
    steps.retain(|pid| namespace(&pid.as_raw_nonzero().to_string()) != namespace("self"));
    for step in &steps {
        let _ = kill_process(*step, Signal::KILL);
    }
    if !steps.is_empty() && ends_within(child, GRACE / 2) {
        return;
    }
    let started = descendants(engine);
    let _ = kill_process_group(engine, Signal::TERM);
    ends_within(child, GRACE);
    let _ = kill_process_group(engine, Signal::KILL);
    for pid in started {
        let _ = kill_process(pid, Signal::KILL);
    }
    let _ = child.wait();
}

fn ends_within(child: &mut Child, time: Duration) -> bool {
    let deadline = Instant::now() + time;
    while matches!(child.try_wait(), Ok(None)) {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(TICK);
    }
    true
}

/// Empty where there is no `/proc`; there, engines run their steps in a virtual machine anyway.
fn descendants(root: Pid) -> Vec<Pid> {
    let family = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        // The name, in brackets, may hold anything. The state and the parent follow it.
        let parent: i32 = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        Some((parent, pid))
    };
    let mut children: BTreeMap<i32, Vec<Pid>> = BTreeMap::new();
    for (parent, pid) in fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(family) {
        children.entry(parent).or_default().push(pid);
    }
    let (mut found, mut ahead) = (Vec::new(), vec![root]);
    while let Some(pid) = ahead.pop() {
        let next = children.remove(&pid.as_raw_nonzero().get()).unwrap_or_default();
        found.extend(&next);
        ahead.extend(next);
    }
    found
}
