//! What stops a build or spoils its image on every host, and what cannot be followed.

use std::sync::LazyLock;

use regex::Regex;

use super::Audit;
use crate::catalog::BaseImage;
use crate::catalog::names::NAMES;
use crate::compat::{Code, Finding, Verdict};
use crate::dockerfile::{Action, AptKind, Installer, Package, Step, Via};
use crate::input::{list, regex};
use crate::plan::unsplit_command;

static ALL_CORES: LazyLock<Regex> = LazyLock::new(|| {
    let source = r#"\b(make|cmake|ninja)\b.*\s(-j|--jobs|--parallel)(\s*($|[-&;|A-Za-z])|[ =]?"?(\$\(|`)\s*(nproc|getconf|grep))"#;
    regex(source)
});

static TURNS_CUDA_ON: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)(CUDA|CUBLAS)=(on|1|true)"));

impl Audit<'_> {
    pub(super) fn building(&mut self) {
        for (at, step) in self.file.steps.iter().enumerate() {
            for action in step.actions() {
                match action {
                    Action::From { image, facts } => self.base(at, image, facts.as_deref()),
                    Action::Apt(packages) if step.is_shipped => self.apt(step, packages),
                    Action::Fetch(fetch) if fetch.installs == Some(Installer::Driver) => {
                        self.driver(step, fetch.url.file_name())
                    }
                    Action::Missing(path) => self.unknown(
                        step,
                        format!("{path} is copied, and the project lacks it"),
                        "name the build's folder with `--context`",
                    ),
                    Action::Kept(kept) => {
                        let reason = kept
                            .unfollowed
                            .iter()
                            .map(|reason| format!("this command was not followed: {reason}"));
                        reason.for_each(|message| {
                            self.unknown(
                                step,
                                message,
                                "judge the built image with `imagegen inspect`",
                            )
                        });
                        self.command(at);
                    }
                    _ => {}
                }
            }
        }
        for (step, _, reason) in &self.contents.packages.unread {
            self.unknown(
                &self.file.steps[*step],
                format!("not all of its packages were read: {reason}"),
                "correct that line, or judge the built image with `imagegen inspect`",
            );
        }
        self.contents
            .packages
            .all
            .iter()
            .filter(|it| it.is_installed())
            .for_each(|package| self.source_build(package));
        self.start();
    }

    fn unknown(&mut self, step: &Step, message: String, fix: &str) {
        self.add(step, Finding::new(Code::FactMissing, message, fix));
    }

    fn base(&mut self, at: usize, image: &str, facts: Option<&BaseImage>) {
        let step = &self.file.steps[at];
        let fix = "`imagegen import` writes a matrix that builds it from pinned parts";
        let Some(facts) = facts else {
            if at == self.contents.from && image != "scratch" {
                let fix = "describe it under [base-images] in matrix.toml, or judge it with `check --image`";
                self.unknown(step, format!("what `{image}` holds is not on record"), fix);
            }
            return;
        };
        match (&facts.deleted, &facts.deprecated) {
            (Some(how), _) => self.add(
                step,
                Finding::new(
                    Code::BaseUnavailable,
                    format!("{image} can no longer be pulled: {}", how.trim_end_matches('.')),
                    fix,
                ),
            ),
            (_, Some(how)) => self.warn(
                step,
                Code::UnpinnedInput,
                format!("{image} may be deleted: {}", how.trim_end_matches('.')),
                fix,
            ),
            _ if facts.floats
                && at == self.contents.from
                && facts.cuda.is_none()
                && !facts.packages.is_empty() =>
            {
                self.unknown(
                    step,
                    format!("what {image} holds depends on the day"),
                    "name a release",
                );
            }
            _ => {}
        }
        let later = self.file.steps[at..].iter().filter(|it| it.stage == step.stage);
        let mut until_mended = later.take_while(|it| {
            !it.actions().any(|action| matches!(action, Action::NvidiaRepository))
        });
        if let Some(update) = until_mended.find(|it| {
            facts.old_key && it.actions().any(|action| matches!(action, Action::AptUpdate))
        }) {
            let message =
                format!("{image} has only NVIDIA's old signing key, so `apt-get update` fails");
            self.add(
                update,
                Finding::new(
                    Code::RepoKeyRotated,
                    message,
                    "remove NVIDIA's files from /etc/apt/sources.list.d first",
                ),
            );
        }
    }

    fn driver(&mut self, step: &Step, what: &str) {
        let message = format!(
            "{what} puts the driver's libraries into the image, where they hide the host's"
        );
        self.add(
            step,
            Finding::new(
                Code::DriverInImage,
                message,
                "leave it out; the container toolkit mounts the host's driver",
            ),
        );
    }

    fn apt(&mut self, step: &Step, packages: &[String]) {
        let drivers =
            Vec::from_iter(packages.iter().filter(|it| AptKind::of(it) == AptKind::Driver));
        if !drivers.is_empty() {
            self.driver(step, &list(drivers, "and"));
        }
        let second = packages.iter().find(|it| NAMES.apt.system_toolkit.has(it));
        if let Some((package, (cuda, _))) = second.zip(self.contents.cuda.as_ref()) {
            let message = format!("{package} is the system's own CUDA, beside the image's {cuda}");
            self.warn(step, Code::MixedCuda, message, "for nvcc, start from the `devel` image");
        }
    }

    fn earlier(&self, at: usize) -> impl Iterator<Item = &Action> {
        let stage = self.file.steps[at].stage;
        self.file.steps[..at].iter().filter(move |it| it.stage == stage).flat_map(Step::actions)
    }

    /// Whether the base is on record, and nothing that ran so far may have installed a compiler unseen.
    fn is_followed(&self, at: usize) -> bool {
        self.earlier(at).all(|action| match action {
            Action::From { facts, .. } => facts.is_some(),
            Action::Kept(kept) => kept.unfollowed.is_none(),
            _ => true,
        })
    }

    fn lacks_nvcc(&self, at: usize) -> bool {
        self.is_followed(at)
            && self.contents.nvcc.get(&self.file.steps[at].stage).is_none_or(|first| *first > at)
    }

    fn lacks_gcc(&self, at: usize) -> bool {
        // pip's package recommends the compilers.
        let brings_gcc = |name: &String| {
            NAMES.apt.c_compiler.has(name) || name.ends_with("-pip") || name == "cmake"
        };
        self.lacks_nvcc(at)
            && !self.earlier(at).any(|action| match action {
                Action::From { facts, .. } => {
                    facts.as_ref().is_some_and(|it| it.compiler || !it.packages.is_empty())
                }
                Action::Apt(packages) => packages.iter().any(brings_gcc),
                Action::Conda { .. } => true,
                _ => false,
            })
    }

    fn command(&mut self, at: usize) {
        let step = &self.file.steps[at];
        let Some(script) = &step.script else { return };
        if ALL_CORES.is_match(&script.text) {
            let message = "this starts a compiler for each of the machine's cores, or without any limit, whatever memory the build has";
            self.add(
                step,
                Finding::new(
                    Code::UnboundedJobs,
                    message,
                    "give `-j` a number that fits the builder's memory",
                ),
            );
        }
        let program = script.text.split_whitespace().next().unwrap_or_default();
        let missing = match program {
            "nvcc" | "make" | "cmake"
                if (program == "nvcc" || TURNS_CUDA_ON.is_match(&script.text))
                    && self.lacks_nvcc(at) =>
            {
                "nvcc"
            }
            "gcc" | "g++" | "cc" | "make" if self.lacks_gcc(at) => "C compiler",
            _ => return,
        };
        let fix = "start from a `devel` image, or install the compiler first";
        self.add(
            step,
            Finding::new(
                Code::CompilerMissing,
                format!("`{program}` runs in an image that has no {missing}"),
                fix,
            ),
        );
    }

    fn source_build(&mut self, package: &Package) {
        let (step, name) = (&self.file.steps[package.step], &package.name);
        let is_set = |names: &[String]| {
            names.iter().any(|name| step.variable(name).is_some_and(|it| !it.is_empty()))
        };
        let facts = self.catalog.packages.get(name);
        let asks_for_cuda = step
            .script
            .iter()
            .flat_map(|it| it.variables.iter())
            .any(|(name, it)| TURNS_CUDA_ON.is_match(&format!("{name}={}", it.value)));
        let is_source = matches!(package.via, Via::Index | Via::Git { .. } | Via::Folder);
        let is_optional = package.has_cuda_sources
            || facts.is_some_and(|it| !it.cuda_env.is_empty())
            || NAMES.probes_gpu.has(name);
        let needs_nvcc =
            is_source && (NAMES.needs_nvcc.has(name) || (is_optional && asks_for_cuda));
        if facts.is_some_and(|it| it.compiles_c)
            && step.is_shipped
            && self.lacks_gcc(self.file.steps.len() - 1)
        {
            let message = format!(
                "{name} compiles C when it first runs a kernel, and the image has no C compiler"
            );
            self.warn(
                step,
                Code::CompilerMissing,
                message,
                "install gcc, libc6-dev and Python's headers",
            );
        }
        if (needs_nvcc || package.has_cuda_sources) && self.lacks_nvcc(package.step) {
            let finding = Finding::new(
                Code::CompilerMissing,
                format!("{name} has CUDA sources, and the image has no nvcc"),
                "build it in a `devel` image",
            );
            return self.add(
                step,
                finding.with_severity(if needs_nvcc { Verdict::Fail } else { Verdict::Warn }),
            );
        }
        let probes = is_source && (NAMES.probes_gpu.has(name) || package.has_cuda_sources);
        if probes && !is_set(&NAMES.target_variables) {
            let message =
                format!("{name} asks the builder's GPU what to compile for, and a build has none");
            let finding = Finding::new(
                Code::ArchsUnset,
                message,
                format!("set {}", NAMES.target_variables[0]),
            );
            self.add(
                step,
                finding.with_severity(if NAMES.needs_nvcc.has(name) {
                    Verdict::Fail
                } else {
                    Verdict::Warn
                }),
            );
        }
        if let Some(memory) = facts
            .and_then(|it| it.memory_per_job)
            .filter(|_| is_source && !is_set(&NAMES.job_variables))
        {
            let message = format!(
                "where it has no wheel, {name} starts compilers by the number of cores, and each takes {memory}"
            );
            self.add(
                step,
                Finding::new(
                    Code::UnboundedJobs,
                    message,
                    format!("set {}", NAMES.job_variables[0]),
                ),
            );
        }
    }

    fn start(&mut self) {
        let shipped = || self.file.steps.iter().rev().filter(|it| it.is_shipped);
        let entrypoint = shipped().find_map(|step| {
            if let Action::Entrypoint(words) = &step.action {
                Some((step, "ENTRYPOINT", words))
            } else {
                None
            }
        });
        let cmd = shipped().find_map(|step| {
            if let Action::Cmd(words) = &step.action { Some((step, "CMD", words)) } else { None }
        });
        if let Some((step, key, words)) = entrypoint.filter(|(.., words)| !words.is_empty()).or(cmd)
            && let Some(finding) = words.first().and_then(|program| unsplit_command(key, program))
        {
            self.add(
                step,
                Finding { fix: "write each word as an item of the list".to_owned(), ..finding },
            );
        }
    }
}
