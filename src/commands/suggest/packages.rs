//! The releases of any Python package, from the newest down to one that runs on every host.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::{Candidate, Rejected};
use crate::catalog::libraries::abis;
use crate::catalog::{Catalog, ComponentKind};
use crate::commands::check_pip::{self, Environment, Packages};
use crate::commands::check_with::StackQuery;
use crate::commands::finder::Finder;
use crate::compat::machine::Machine;
use crate::compat::{Code, Finding, Verdict, judge};
use crate::input::{PipRequirement, did_you_mean};
use crate::lock::NotInstalled;
use crate::stack::StackBuilder;

/// The search ends after this many releases.
const MOST_RELEASES: usize = 150;

pub(super) fn candidates(
    wanted: &PipRequirement,
    machines: &[&Machine],
    finder: &Finder,
) -> Result<(Vec<Candidate>, Vec<Rejected>)> {
    let (name, catalog) = (wanted.name(), finder.measurer.catalog);
    let hint = || did_you_mean(&name, catalog.axes());
    let releases = finder.releases(&name).with_context(|| {
        format!("`{name}` is no component ({}), and the Python index cannot be asked", hint())
    })?;
    if releases.is_empty() {
        bail!("`{name}` is neither a component nor on the Python index; {}", hint());
    }
    let extras =
        wanted.find('[').zip(wanted.find(']')).and_then(|(from, to)| wanted.get(from..=to));
    let versions = releases.keys().rev().filter(|it| !it.any_prerelease()).map(ToString::to_string);
    let search = Search { finder, machines, usable: usable_frameworks(machines, catalog) };
    let (mut candidates, mut rejected) = (Vec::new(), Vec::new());
    for version in versions.filter(|it| wanted.allows(it)).take(MOST_RELEASES) {
        (finder.measurer.progress)(format!("Trying {name} {version}"));
        let finding =
            match search.release(&format!("{name}{}=={version}", extras.unwrap_or_default())) {
                Ok(candidate) => {
                    let obstacle =
                        candidate.findings.iter().flatten().max_by_key(|it| it.severity).cloned();
                    let is_done = candidate.runs_everywhere();
                    candidates.push(candidate);
                    match obstacle.filter(|_| !is_done) {
                        Some(finding) => finding,
                        None => break,
                    }
                }
                Err(error) if error.is::<NotInstalled>() => return Err(error),
                Err(error) => {
                    Finding::new(Code::FactMissing, format!("{error:#}"), "use another release")
                }
            };
        // The search can take many minutes, so each reason is given as soon as it is known.
        (finder.measurer.progress)(format!("Not {name} {version}: {}", finding.message));
        rejected.push(Rejected { version, finding });
    }
    Ok((candidates, rejected))
}

struct Search<'a> {
    finder: &'a Finder<'a>,
    machines: &'a [&'a Machine],
    /// Constraints that keep frameworks to releases which run on every machine.
    usable: Vec<PipRequirement>,
}

impl Search<'_> {
    fn release(&self, line: &str) -> Result<Candidate> {
        let wanted = check_pip::read(&[line.to_owned()], &[], self.finder.root)?;
        let mut packages = self.finder.resolve(&wanted, &Environment::default())?;
        let mut pip = vec![line.to_owned()];
        // The release may take an older framework than the newest, which pip would choose.
        if !self.judge(&packages)?.runs_everywhere()
            && packages.frameworks(self.catalog()).next().is_some()
        {
            let environment =
                Environment { constraints: self.usable.clone(), ..Environment::default() };
            if let Some(held) =
                self.finder.resolve(&wanted, &environment).ok().filter(|it| it.findings.is_empty())
            {
                let moved =
                    held.frameworks(self.catalog()).filter(|it| !packages.artifacts.contains(it));
                pip.extend(moved.map(|it| {
                    format!("{}=={}", it.name, it.version.as_deref().unwrap_or_default())
                }));
                packages = held;
            }
        }
        // Nothing is downloaded for a release that the catalog already rules out on every host.
        if self.judge(&packages)?.findings.iter().any(|found| Verdict::of(found) != Verdict::Fail) {
            self.finder.measure(&mut packages)?;
        }
        let candidate = self.judge(&packages)?;
        let older = abis().values().filter_map(|abi| abi.older.as_ref());
        let mismatches = candidate.findings.iter().flatten().any(|it| it.code == Code::AbiMismatch);
        pip.extend(older.filter(|_| mismatches).map(ToString::to_string));
        Ok(Candidate { pip, ..candidate })
    }

    fn catalog(&self) -> &Catalog {
        self.finder.measurer.catalog
    }

    /// Judges the packages, with the CUDA and the libraries that they need and do not bring.
    fn judge(&self, packages: &Packages) -> Result<Candidate> {
        let query = |with: &[String]| {
            Ok::<_, anyhow::Error>(
                StackQuery::new(self.catalog(), with, None)?.with_packages(packages),
            )
        };
        let mut axes = Vec::from_iter(query(&[])?.answer(&Machine::asked(None, Vec::new())).wanted);
        let query =
            query(&Vec::from_iter(axes.iter().map(|(name, version)| format!("{name}={version}"))))?;
        let answers: Vec<_> = self.machines.iter().map(|machine| query.answer(machine)).collect();
        // Each host got the newest release that it can run, so all can run the oldest of those.
        let oldest = answers.iter().filter_map(|answer| answer.cuda.as_ref()).min();
        for (_, version) in axes.iter_mut().filter(|(name, _)| name == "cuda") {
            *version = oldest.unwrap_or(version).clone();
        }
        axes.push(("python".to_owned(), packages.python.clone()));

        let named = packages.titles(self.catalog());
        let named = named
            .iter()
            .filter_map(|title| title.split_once(' '))
            .map(|(name, it)| (name.to_owned(), it.to_owned()));
        let components: BTreeMap<_, _> =
            axes.iter().map(|(name, it)| (name.clone(), it.to_string())).chain(named).collect();
        Ok(Candidate::new(
            axes,
            components,
            answers.into_iter().map(|answer| answer.findings).collect(),
        ))
    }
}

/// `NAME!=VERSION.*` for each framework release of the default index that fails on some machine.
fn usable_frameworks(machines: &[&Machine], catalog: &Catalog) -> Vec<PipRequirement> {
    let builds = catalog.components.values().flat_map(|component| &component.builds);
    let mut limits = Vec::new();
    for build in builds
        .filter(|it| it.kind == ComponentKind::Program && it.index.is_none() && !it.pip.is_empty())
    {
        let Some(cuda) = build.provides.get("cuda") else { continue };
        let mut stack = StackBuilder::new(catalog);
        stack.cuda(cuda).build(build, None);
        for (name, version) in &build.provides {
            stack.bundled(name, version);
        }
        let stack = stack.finish();
        if machines
            .iter()
            .any(|machine| !Verdict::of(&judge(&stack, machine, &catalog.toolkits)).passes())
        {
            let limit = |name| format!("{name}!={}.*", build.version.major_minor()).parse().ok();
            limits
                .extend(build.packages.iter().filter(|name| !name.contains('*')).filter_map(limit));
        }
    }
    limits
}
