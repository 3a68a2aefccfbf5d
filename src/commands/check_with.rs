//! `check --with` and `--pip`: one stack, given in part, and no matrix.
//!
//! It uses the same builder and rules as a tag. It differs on purpose in what it takes the question
//! to mean, and `docs/findings.md` lists how. All of that is in this module.

mod packages;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::advice::{self, Advisor};
use super::check_pip::Packages;
use crate::catalog::{Build, Catalog, Component, ComponentKind, CudaFrom, Need, System};
use crate::compat::machine::Machine;
use crate::compat::{self, Archs, Finding, Range, Verdict, Version, build};
use crate::input::{did_you_mean, list, normalize_name};
use crate::plan::resolve::{ImageConstraints, Request};
use crate::stack::{StackBuilder, Wanted};

/// What was asked about.
#[derive(Clone)]
pub struct StackQuery<'a> {
    catalog: &'a Catalog,
    /// By component, `cuda` and `gcc` too. `None` is "none".
    versions: BTreeMap<String, Option<Version>>,
    system: Option<(&'a String, &'a System)>,
    archs: Option<Archs>,
    packages: Option<&'a Packages>,
    /// The one build that is meant of its release.
    build: Option<&'a Build>,
}

#[derive(Debug, Default)]
pub struct Answer {
    /// What was judged, as messages name it.
    pub stack: Vec<String>,
    /// What could change the verdict and was not given.
    pub not_given: Vec<String>,
    pub notes: Vec<String>,
    pub findings: Vec<Finding>,
    /// What the packages need, and the question does not name.
    pub wanted: Wanted,
    pub cuda: Option<Version>,
    /// How many of the findings come from parts that do not fit together.
    conflicts: usize,
}

impl Answer {
    /// Lower is better: fewer conflicts between the components, and then a better verdict.
    fn rank(&self) -> (usize, Verdict) {
        (self.conflicts, Verdict::of(&self.findings).max(Verdict::Warn))
    }
}

impl<'a> StackQuery<'a> {
    /// `pairs` are `NAME=VERSION`.
    pub fn new(catalog: &'a Catalog, pairs: &[String], archs: Option<Archs>) -> Result<Self> {
        let mut query = Self {
            catalog,
            versions: BTreeMap::new(),
            system: None,
            archs,
            packages: None,
            build: None,
        };
        for pair in pairs {
            let Some((name, value)) = pair.split_once(['=', '@']) else {
                bail!("`--with {pair}` has no version; write NAME=VERSION, such as cuda=12.4");
            };
            let (name, value) =
                (normalize_name(name), normalize_name(value.trim_start_matches('=')));
            let name = catalog.component_called(&name).map_or(name, |it| it.name.clone());
            match name.as_str() {
                "os" => {
                    let names = catalog.systems.keys().map(String::as_str);
                    let unknown =
                        || anyhow!("unknown os `{value}`; {}", did_you_mean(&value, names));
                    query.system = Some(catalog.systems.get_key_value(&value).ok_or_else(unknown)?);
                    continue;
                }
                "flavor" => bail!(
                    "the flavor does not change where a stack runs; leave `--with {pair}` out"
                ),
                "cuda" | "gcc" => {}
                _ => {
                    let hint = format!("for any Python package, write `--pip {name}=={value}`");
                    catalog.component(&name).map_err(|reason| anyhow!("{reason}\n{hint}"))?;
                }
            }
            let version = (value != "none").then(|| value.parse()).transpose();
            let version = version.map_err(|reason| anyhow!("`--with {pair}`: {reason}"))?;
            if query.versions.insert(name.clone(), version).is_some() {
                bail!("`--with` names {name} twice; it judges one stack at a time");
            }
        }
        Ok(query)
    }

    pub fn with_build(self, build: Option<&'a Build>) -> Self {
        Self { build, ..self }
    }

    /// The answer, with fixes that name versions which pass.
    pub fn advised(&self, machine: &Machine) -> Answer {
        let mut answer = self.answer(machine);
        let findings = std::mem::take(&mut answer.findings);
        if let Some(packages) = self.packages {
            let subject = packages.asked.first();
            return Answer {
                findings: advice::for_packages(findings, subject.map(String::as_str)),
                ..answer
            };
        }
        let request = Request {
            versions: self.versions.clone(),
            os: self.system.map(|(name, _)| name.clone()),
            ..Request::default()
        };
        let advisor = Advisor {
            catalog: self.catalog,
            request: &request,
            constraints: &ImageConstraints {
                archs: self.archs.clone(),
                ..ImageConstraints::default()
            },
            cuda: answer.cuda.as_ref(),
            machine,
            second_opinion: Some(&|versions| {
                Self { versions: versions.clone(), build: None, ..self.clone() }
                    .answer(machine)
                    .findings
            }),
        };
        Answer { findings: advisor.improve(findings), ..answer }
    }

    /// Where the question leaves a choice, the newest stack that fits and runs is judged.
    pub fn answer(&self, machine: &Machine) -> Answer {
        let answers =
            self.cuda_choices().into_iter().map(|cuda| self.with_cuda(cuda.as_ref(), machine));
        let mut answer = answers.min_by_key(Answer::rank).unwrap_or_default();
        for (what, missing) in [
            ("driver", machine.driver.is_none() && machine.cuda.is_none()),
            ("gpu", machine.gpus.is_empty()),
        ] {
            answer.not_given.extend(missing.then(|| what.to_owned()));
        }
        answer.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        answer
    }

    fn components(&self) -> impl Iterator<Item = (&Component, &Version)> {
        self.versions.iter().filter_map(|(name, version)| {
            Some((&**self.catalog.components.get(name)?, version.as_ref()?))
        })
    }

    fn cuda_choices(&self) -> Vec<Option<Version>> {
        let minors = self.catalog.toolkits.keys().rev();
        match self.versions.get("cuda") {
            Some(Some(major))
                if major.parts().len() == 1 && self.catalog.toolkit(major).is_some() =>
            {
                minors.filter(|minor| minor.starts_with(major)).cloned().map(Some).collect()
            }
            Some(given) => vec![given.clone()],
            None => {
                let mut builds =
                    self.components().flat_map(|(component, version)| component.facts_for(version));
                let implied = builds.any(|build| !build.is_cpu() && wanted_cuda(&build).is_some());
                if implied { minors.cloned().map(Some).collect() } else { vec![None] }
            }
        }
    }

    fn with_cuda(&self, cuda: Option<&Version>, machine: &Machine) -> Answer {
        let toolkits = &self.catalog.toolkits;
        let mut answer = Answer { cuda: cuda.cloned(), ..Answer::default() };
        let mut chosen = Vec::new();
        // No image is meant, so no platform is set.
        let mut stack = StackBuilder::new(self.catalog);
        let mut conflicts = Vec::new();
        if let Some(cuda) = cuda {
            answer.stack.push(format!("CUDA {cuda}"));
            stack.cuda(cuda);
            conflicts
                .extend(self.archs.as_ref().and_then(|archs| build::archs(archs, cuda, toolkits)));
            let gcc = self.versions.get("gcc").and_then(Option::as_ref);
            conflicts.extend(gcc.and_then(|gcc| build::compiler(gcc, cuda, toolkits)));
            answer.stack.extend(gcc.map(|gcc| format!("gcc {gcc}")));
        }
        match cuda {
            _ if self.versions.contains_key("cuda") => {}
            Some(cuda) => {
                answer.notes.push(format!("CUDA was not given; {cuda} is the newest that fits"))
            }
            None if self.packages.is_some() => {}
            None => answer.not_given.push("cuda".to_owned()),
        }

        let mut has_targets = false;
        for (component, version) in self.components() {
            let mut builds = component.facts_for(version);
            if let Some(meant) =
                self.build.filter(|it| it.component == component.name && it.version == *version)
            {
                builds.retain(|build| build.name == meant.name);
            }
            if cuda.is_some() && builds.iter().any(|build| !build.is_cpu()) {
                builds.retain(|build| !build.is_cpu());
            }
            let rank = |build: &&Arc<Build>| {
                let mut alone = stack.clone();
                self.add(&mut alone, build);
                let verdict = Verdict::of(&compat::judge(&alone.finish(), machine, toolkits));
                (
                    !fits_cuda(build, cuda),
                    self.conflicts(build, cuda).len(),
                    verdict.max(Verdict::Warn),
                )
            };
            let Some(build) = builds.iter().min_by_key(rank) else {
                let name = format!("{} {version}", component.name);
                stack.unlisted(&name, &component.versions_near(version), "components");
                if let Some(package) =
                    component.builds.iter().flat_map(|it| &it.packages).find(|it| !it.contains('*'))
                {
                    answer
                        .notes
                        .push(format!("`--pip {package}=={version}` measures that release"));
                }
                answer.stack.push(name);
                continue;
            };
            conflicts.extend(self.conflicts(build, cuda));
            if !fits_cuda(build, cuda) {
                conflicts.push(no_build_for(build, &builds, cuda));
                answer.stack.push(build.release());
                // Several builds exist and none fits this CUDA, so there is no single one to judge.
                if builds.len() > 1 {
                    continue;
                }
            } else {
                answer.stack.push(build.label());
            }
            stack.doubt_version(build, "describe it under [components] in matrix.toml");
            answer.notes.extend(build.facts_of.as_ref().map(|listed| {
                format!("{} is not listed, so it takes the facts of {listed}", build.release())
            }));
            let needed = build
                .needs
                .keys()
                .filter(|name| *name != "cuda" && !self.versions.contains_key(*name));
            answer.not_given.extend(needed.cloned());
            has_targets |= build.kind == ComponentKind::Program
                && build.part(self.archs.as_ref()).code.is_some();
            self.add(&mut stack, build);
            chosen.push(build.clone());
        }
        match &self.archs {
            Some(archs) if !has_targets || self.packages.is_some() => {
                stack.compiled_for(archs);
            }
            None if !has_targets && cuda.is_some() && self.packages.is_none() => {
                answer.not_given.push("archs".to_owned())
            }
            _ => {}
        }
        answer.stack.extend(self.archs.as_ref().map(|archs| format!("targets {archs}")));
        if let Some(packages) = self.packages {
            self.add_packages(packages, &chosen, &mut stack, &mut answer);
        }
        answer.not_given.sort();
        answer.not_given.dedup();
        answer.conflicts = conflicts.len();
        answer.findings.extend(conflicts);
        answer.findings.extend(compat::judge(&stack.finish(), machine, toolkits));
        answer
            .findings
            .iter_mut()
            .for_each(|finding| self.packages.iter().for_each(|it| it.soften(finding)));
        answer
    }

    /// Adds the build, and the libraries inside it that the question does not replace.
    fn add(&self, stack: &mut StackBuilder, build: &Build) {
        match &self.archs {
            Some(archs) => stack.rebuilt(build, archs),
            None => stack.build(build, None),
        };
        for (name, version) in
            build.provides.iter().filter(|(name, _)| !self.versions.contains_key(*name))
        {
            stack.bundled(name, version);
        }
    }

    /// How a build disagrees with what else was given, CUDA aside.
    fn conflicts(&self, build: &Build, cuda: Option<&Version>) -> Vec<Finding> {
        let label = if fits_cuda(build, cuda) { build.label() } else { build.release() };
        let owner = build.owner(&label);
        let mut findings = Vec::new();
        for (name, given) in self.versions.iter().filter(|(name, _)| *name != "cuda") {
            let optional = || build.accepts.get(name).cloned().or_else(|| replacement(build, name));
            let need = build
                .needs
                .get(name)
                .cloned()
                .or_else(|| given.as_ref().and(optional()).map(Need::Range));
            if let Some(need) = need.filter(|need| !is_met(need, given.as_ref())) {
                findings.push(build::mismatch(
                    owner,
                    name,
                    need,
                    given.as_ref().map_or("none", Version::as_str),
                ));
            }
        }
        if let Some(((name, system), wanted)) = self.system.zip(build.glibc.as_ref()) {
            findings.extend(build::glibc(owner, wanted, name, &system.glibc));
        }
        findings
    }
}

/// A given version is a prefix, so `cudnn=7` may meet `>=7.4`.
fn is_met(need: &Need, given: Option<&Version>) -> bool {
    match (need, given) {
        (Need::Range(range), Some(version)) => range.admits_prefix(version),
        _ => need.is_met_by(given),
    }
}

/// What may be loaded in place of a library from NVIDIA's wheels: its major, and no older minor.
fn replacement(build: &Build, name: &str) -> Option<Range> {
    let bundled = build.provides.get(name).filter(|_| build.cuda_from == CudaFrom::Wheels)?;
    format!(">={}, <{}", bundled.major_minor(), bundled.major() + 1).parse().ok()
}

/// The CUDA that a build needs, or else the one it brings.
fn wanted_cuda(build: &Build) -> Option<Need> {
    let brought = || build.provides.get("cuda")?.major_minor().as_str().parse().ok();
    build.needs.get("cuda").cloned().or_else(brought)
}

fn fits_cuda(build: &Build, cuda: Option<&Version>) -> bool {
    wanted_cuda(build).is_none_or(|need| is_met(&need, cuda))
}

fn no_build_for(closest: &Build, builds: &[Arc<Build>], cuda: Option<&Version>) -> Finding {
    let mut offered: Vec<String> = Vec::new();
    for need in
        builds.iter().rev().filter(|build| !build.is_cpu()).filter_map(|build| wanted_cuda(build))
    {
        if !offered.contains(&need.to_string()) {
            offered.push(need.to_string());
        }
    }

    let offered = if offered.is_empty() { "none".to_owned() } else { list(offered, "or") };
    build::mismatch(
        closest.owner(&closest.release()),
        "cuda",
        offered,
        cuda.map_or("none", Version::as_str),
    )
}
