//! The last choices: flavor, system, compiler and Python.

use std::sync::Arc;

use super::{Attempt, CudaChoice, PartialResolution, Python, Resolution, Resolver, first};
use crate::catalog::{Build, ComponentKind, Flavor, Kernels, Provider, System};
use crate::compat::build::{compiler, conflict, glibc};
use crate::compat::{Code, Finding, Verdict, Version};
use crate::input::list;
use crate::lock::PythonInputs;
use crate::python::Interpreter;

impl Resolver<'_> {
    pub(super) fn choose_system(&self, partial: &PartialResolution, provider: Provider) -> Attempt {
        self.check_components(partial)?;
        let flavor = self.flavor(partial)?;
        let cuda = partial
            .cuda
            .as_ref()
            .map(|cuda| self.origins(partial, cuda, provider, flavor))
            .transpose()?;
        let compiles = partial.builds.iter().any(|build| build.kernel_source() == Kernels::Archs);
        let archs = match &partial.cuda {
            Some(cuda) if compiles || self.constraints.archs.is_some() => {
                Some(self.archs(partial, cuda)?)
            }
            _ => None,
        };
        let attempts = self.systems(partial).into_iter().map(|(name, system)| {
            for build in &partial.builds {
                let too_old = build.glibc.as_ref().and_then(|wanted| {
                    glibc(build.owner(&build.label()), wanted, name, &system.glibc)
                });
                too_old.map_or(Ok(()), Err)?;
            }
            Ok(Resolution {
                platform: self.request.platform,
                system: name.clone(),
                flavor,
                provider,
                cuda: cuda.clone(),
                archs: archs.clone(),
                gcc: self.gcc(partial, cuda.as_ref(), flavor, name, system)?,
                python: self.python(partial, system)?,
                builds: in_build_order(partial),
                adopted: None,
            })
        });
        first(attempts).unwrap_or_else(|| {
            Err(Finding::new(
                Code::FactMissing,
                "the catalog has no system that supports these versions",
                "write an `os`",
            ))
        })
    }

    /// Checks every build's needs against the others, now that all are chosen.
    fn check_components(&self, partial: &PartialResolution) -> Result<(), Finding> {
        let is_settled = |name: &&String| {
            self.catalog.components.get(*name).is_some_and(|it| it.kind() != ComponentKind::Tool)
        };
        for build in &partial.builds {
            let names = build.needs.keys().chain(build.accepts.keys());
            for name in names.filter(is_settled) {
                match partial.version(name) {
                    None if partial.is_trial => {}
                    version => partial.build_allows(build, name, version)?,
                }
            }
        }
        for (name, written) in self.request.versions.iter().filter(|(name, _)| is_settled(name)) {
            if let Some((owner, own)) = partial.provided(name)
                && !written
                    .as_ref()
                    .is_some_and(|written| own.starts_with(written) || written.starts_with(own))
            {
                let written = written.as_ref().map_or("none", Version::as_str);
                let message = format!("{} comes with {name} {own}, not {written}", owner.label());
                let fix = format!("leave `{name}` out");
                return Err(conflict(&owner.component, name, message, fix));
            }
        }
        Ok(())
    }

    fn flavor(&self, partial: &PartialResolution) -> Result<Flavor, Finding> {
        let demanding = partial.builds.iter().find(|build| build.least_flavor() == Flavor::Devel);
        match (self.request.flavor, demanding) {
            (Some(Flavor::Runtime), Some(build)) => Err(Finding::new(
                Code::FrameworkMismatch,
                format!("{} compiles at run time, and `runtime` has no compiler", build.label()),
                "use flavor = \"devel\"",
            )
            .about_axes(&[&build.component, "flavor"])),
            (Some(flavor), _) => Ok(flavor),
            (None, Some(_)) => Ok(Flavor::Devel),
            (None, None) => Ok(Flavor::Runtime),
        }
    }

    /// The systems to try: the lock's, those that a component is meant for, then NVIDIA's newest.
    fn systems(&self, partial: &PartialResolution) -> Vec<(&String, &System)> {
        let systems = &self.catalog.systems;
        if let Some(written) = &self.request.os {
            return systems.get_key_value(written).into_iter().collect();
        }
        let packaging =
            partial.cuda.as_ref().and_then(|cuda| self.catalog.packaging.get(&cuda.major_minor()));
        let supported: Vec<&String> = match packaging {
            Some(packaging) if !packaging.systems.is_empty() => packaging.systems.iter().collect(),
            _ => systems.keys().filter(|name| name.starts_with("ubuntu")).collect(),
        };
        let meant = partial.builds.iter().flat_map(|build| build.systems.keys().rev());
        let names = self.held.get("os").into_iter().chain(meant).chain(supported.into_iter().rev());
        names.filter_map(|name| systems.get_key_value(name)).collect()
    }

    /// The system's default compiler if it fits, and otherwise the newest of its other compilers
    /// that does.
    pub(super) fn gcc(
        &self,
        partial: &PartialResolution,
        cuda: Option<&CudaChoice>,
        flavor: Flavor,
        name: &str,
        system: &System,
    ) -> Result<Option<Version>, Finding> {
        let compiles = flavor == Flavor::Devel
            || partial.has_cuda_sources
            || partial.builds.iter().any(|build| build.build.is_some());
        let written = match self.request.versions.get("gcc") {
            Some(None) if compiles => {
                let message = "the image compiles something, but gcc is \"none\"";
                return Err(Finding::new(Code::CompilerUnsupported, message, "leave `gcc` out")
                    .about_axes(&["gcc"]));
            }
            None | Some(None) if !compiles && !partial.needs("gcc") => return Ok(None),
            written => written.and_then(Option::as_ref),
        };
        let nvcc = cuda
            .filter(|cuda| flavor == Flavor::Devel || cuda.compiler.is_some() || written.is_some());
        let fits = |gcc: &Version| {
            partial.allows("gcc", Some(gcc))?;
            let refusal =
                nvcc.and_then(|cuda| compiler(gcc, &cuda.version, &self.catalog.toolkits));
            // Where the range is not on record, the image's own proof decides.
            refusal.filter(|finding| finding.severity == Verdict::Fail).map_or(Ok(()), Err)
        };
        let all = || [&system.gcc].into_iter().chain(system.other_gcc.iter().rev());
        let mut offered: Vec<&Version> =
            all().filter(|gcc| written.is_none_or(|prefix| gcc.starts_with(prefix))).collect();
        let held = self.held("gcc").map(|(version, _)| version);
        offered.sort_by_key(|gcc| Some(*gcc) != held.as_ref());
        if let Some(gcc) = offered.iter().find(|gcc| fits(gcc).is_ok()) {
            return Ok(Some((*gcc).clone()));
        }
        let has = format!("{name} has gcc {}", list(all(), "and"));
        match offered.first().copied().or(written).map(fits) {
            Some(Err(finding)) => {
                Err(Finding { fix: format!("{}; {has}", finding.fix), ..finding })
            }
            _ => {
                let message = format!("{has}, and not {}", written.unwrap_or(&system.gcc));
                Err(Finding::new(
                    Code::CompilerUnsupported,
                    message,
                    "use one of those, or another `os`",
                )
                .about_axes(&["gcc", "os"]))
            }
        }
    }

    /// The system's own interpreter if it fits, and otherwise the newest one that does.
    fn python(
        &self,
        partial: &PartialResolution,
        system: &System,
    ) -> Result<Option<Python>, Finding> {
        let programs =
            || partial.builds.iter().filter(|build| build.kind == ComponentKind::Program);
        let conda = self.constraints.conda || programs().any(|build| !build.conda.is_empty());
        let wanted = conda
            || self.constraints.python
            || partial.needs("python")
            || programs().any(|build| build.has_python_packages());
        let written = match self.request.versions.get("python") {
            None | Some(None) if !wanted => return Ok(None),
            Some(None) => {
                partial.allows("python", None)?;
                let message = "Python packages need Python, and python is \"none\"";
                return Err(Finding::new(Code::FrameworkMismatch, message, "leave `python` out")
                    .about_axes(&["python"]));
            }
            written => written.and_then(Option::as_ref),
        };
        let component = self.catalog.components.get("python");
        let mut offered = component.map_or(Vec::new(), |component| match written {
            Some(version) => component.facts_for(version),
            None => component.builds.clone(),
        });
        let is_own = |python: &Build| {
            !conda
                && python.version.parts().len() == 2
                && system.python.contains_key(&python.version)
        };
        let held = self.held("python").map(|(version, _)| version);
        offered.sort_by_key(|python| {
            let preferred =
                written.is_none() && is_own(python) && PythonInputs::is_resolvable(&python.version);
            let is_likely = self
                .constraints
                .likely_python
                .iter()
                .all(|need| need.is_met_by(Some(&python.version)));
            (Some(&python.version) != held.as_ref(), !is_likely, !preferred)
        });
        let fits = |python: &Arc<Build>| {
            partial.allows("python", Some(&python.version))?;
            let minor = python.version.major_minor();
            let interpreter =
                Interpreter { platform: self.request.platform, version: minor.clone() };
            if let Some(range) =
                self.constraints.requires_python.iter().find(|range| !interpreter.is_within(range))
            {
                let message = format!("the image's packages need Python {range}, and not {minor}");
                return Err(Finding::new(
                    Code::FrameworkMismatch,
                    message,
                    "use a Python that both they and the frameworks allow",
                )
                .about_axes(&["python"]));
            }
            let open = programs()
                .find(|build| build.has_python_packages() && !build.closure.contains_key(&minor));
            let is_allowed = PythonInputs::is_resolvable(&minor)
                || (self.request.is_lenient && written.is_some());
            match open.filter(|_| !is_allowed) {
                Some(build) => {
                    let label = build.label();
                    let message = format!(
                        "{label} is not known to work on Python {minor}, as it lists no exact pins for it"
                    );
                    let fix = format!(
                        "use Python 3.6 or later, or give it exact pins as closure.\"{minor}\" = [...]"
                    );
                    Err(Finding::new(Code::FactMissing, message, fix)
                        .about_axes(&[&build.component, "python"]))
                }
                None => Ok(()),
            }
        };
        match offered.iter().find(|python| fits(python).is_ok()) {
            Some(python) => Ok(Some(Python { build: python.clone(), from_conda: !is_own(python) })),
            None => offered.first().map_or(Ok(()), fits).map(|()| None),
        }
    }
}

/// Libraries first, and each build after those that it needs.
fn in_build_order(partial: &PartialResolution) -> Vec<Arc<Build>> {
    fn visit<'a>(
        build: &'a Arc<Build>,
        partial: &'a PartialResolution,
        seen: &mut Vec<&'a str>,
        order: &mut Vec<Arc<Build>>,
    ) {
        if !seen.contains(&build.component.as_str()) {
            seen.push(&build.component);
            for other in build
                .needs
                .keys()
                .chain(build.accepts.keys())
                .filter_map(|name| partial.build(name))
            {
                visit(other, partial, seen, order);
            }
            order.push(build.clone());
        }
    }
    let mut builds: Vec<&Arc<Build>> = partial.builds.iter().collect();
    builds.sort_by_key(|build| (build.kind != ComponentKind::Library, &build.component));
    let (mut seen, mut order) = (Vec::new(), Vec::new());
    builds.into_iter().for_each(|build| visit(build, partial, &mut seen, &mut order));
    order
}
