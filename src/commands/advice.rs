//! Makes fixes exact. A rule knows that other versions would help; this finds versions that resolve,
//! and that pass on the host.

use std::collections::BTreeMap;

use crate::catalog::{Catalog, ComponentKind, Flavor};
use crate::compat::machine::Machine;
use crate::compat::{Code, Finding, Remedy, Target, Verdict, Version, judge};
use crate::input::list;
use crate::lock::Choices;
use crate::plan::resolve::{ImageConstraints, Request, Resolution, Resolver};
use crate::plan::{Recipe, Tag};
use crate::stack::StackBuilder;

const CUDA: &str = "cuda";

/// How a question judges these versions, where that is not as a tag would be.
pub type SecondOpinion<'a> = &'a dyn Fn(&BTreeMap<String, Option<Version>>) -> Vec<Finding>;

pub struct Advisor<'a> {
    pub catalog: &'a Catalog,
    pub request: &'a Request,
    pub constraints: &'a ImageConstraints,
    /// The CUDA release that is in use.
    pub cuda: Option<&'a Version>,
    pub machine: &'a Machine,
    pub second_opinion: Option<SecondOpinion<'a>>,
}

/// A tag's findings on a machine, with exact fixes.
pub fn for_recipe(
    findings: Vec<Finding>,
    recipe: &Recipe,
    machine: &Machine,
    catalog: &Catalog,
) -> Vec<Finding> {
    if let Some(adopted) = &recipe.resolution.adopted {
        let mut own = recipe.stack.binaries.iter().filter(|unit| unit.is_decisive());
        let package = own.find_map(|unit| unit.package.as_deref());
        return for_packages(
            findings,
            package.or(adopted.first().map(|build| build.component.as_str())),
        );
    }
    // Whether the image's own packages would follow other versions is not known offline.
    if !recipe.stack.binaries.is_empty()
        || recipe
            .stack
            .parts
            .iter()
            .any(|part| part.package.is_some() && part.only_affects.is_none())
    {
        return findings;
    }
    let (request, constraints, cuda) =
        (&recipe.written, &recipe.constraints, recipe.resolution.cuda_version());
    Advisor { catalog, request, constraints, cuda, machine, second_opinion: None }.improve(findings)
}

/// Adding a processor to `platforms` is no help if it is listed already, and the tag was skipped there.
pub fn for_skipped_platform(
    mut findings: Vec<Finding>,
    tag: &Tag,
    machine: &Machine,
) -> Vec<Finding> {
    let skipped = tag.skipped_platforms.iter().find(|(it, _)| Some(*it) == machine.processor());
    let Some((_, Finding { message, fix, .. })) = skipped else { return findings };
    for finding in findings.iter_mut().filter(|it| it.code == Code::ProcessorMismatch) {
        finding.fix = format!(
            "this tag is skipped for that processor, as {message}; {fix}, or do not promise the tag to this host in `runs-on`"
        );
    }
    findings
}

/// Where packages decide CUDA, only the index knows which other releases go together.
pub fn for_packages(findings: Vec<Finding>, package: Option<&str>) -> Vec<Finding> {
    let Some(package) = package else { return findings };
    let advice =
        format!("use a release that runs there, which `imagegen suggest {package}` looks for");
    findings.into_iter().map(|finding| finding.advising(Some(advice.clone()))).collect()
}

impl Advisor<'_> {
    pub fn improve(&self, findings: Vec<Finding>) -> Vec<Finding> {
        let fails = !Verdict::of(&findings).passes();
        let mut found: BTreeMap<Option<Code>, Option<String>> = BTreeMap::new();
        let improve = |finding: Finding| {
            if finding.remedy == Remedy::AsStated {
                return finding;
            }
            // A warning's fix has to remove that warning. One stack answers all failures.
            let avoided = finding.severity.passes().then_some(finding.code);
            let advice = found.entry(avoided).or_insert_with(|| {
                let may_change_components = fails || avoided != Some(Code::MinorVersionCompat);
                self.search(avoided, may_change_components)
                    .or_else(|| self.with_more_targets(avoided))
            });
            finding.advising(advice.clone())
        };
        findings.into_iter().map(improve).collect()
    }

    /// Where `archs` is written, a newer CUDA helps only together with the machine's own targets.
    fn with_more_targets(&self, avoided: Option<Code>) -> Option<String> {
        let mut archs = self.constraints.archs.clone()?;
        let own = self.machine.chips().map(|chip| Target::from(chip.capability));
        let added: Vec<Target> = own.filter(|target| archs.sass.insert(*target)).collect();
        let constraints = &ImageConstraints { archs: Some(archs), ..self.constraints.clone() };
        let advisor = Advisor { constraints, second_opinion: None, ..*self };
        let versions = advisor.search(avoided, true).filter(|_| !added.is_empty())?;
        Some(format!("{versions}, and add {} to `archs`", list(added, "and")))
    }

    /// The smallest change that works: another CUDA, then another version of one component, and
    /// then the same with the libraries and tools left to follow.
    fn search(&self, avoided: Option<Code>, may_change_components: bool) -> Option<String> {
        let toolkits = self.toolkits();
        let mut programs = Request { os: None, ..self.request.clone() };
        programs.versions.retain(|name, _| self.is_program(name) || name == CUDA);
        // Only an image with a compiler has a gcc to name.
        programs.flavor =
            programs.flavor.or(self.request.versions.contains_key("gcc").then_some(Flavor::Devel));
        let is_wider =
            programs.versions.len() < self.request.versions.len() || self.request.os.is_some();
        let starts =
            Vec::from_iter([self.request].into_iter().chain(is_wider.then_some(&programs)));

        let with_any_cuda = |start: &Request| {
            toolkits.iter().find_map(|cuda| self.attempt(&with(start, CUDA, cuda), avoided))
        };
        let with_other_versions = |start: &&Request| {
            let mut written = start.versions.iter().filter(|(name, _)| *name != "python");
            written.find_map(|(name, version)| {
                let others = self.nearest_first(name, version.as_ref()?);
                others.iter().find_map(|other| with_any_cuda(&with(start, name, other)))
            })
        };
        (starts.iter().find_map(|start| with_any_cuda(start))).or_else(|| {
            starts.iter().filter(|_| may_change_components).find_map(with_other_versions)
        })
    }

    fn is_program(&self, name: &str) -> bool {
        let component = self.catalog.components.get(name);
        name != "python" && component.is_some_and(|it| it.kind() == ComponentKind::Program)
    }

    /// The minor releases that run on the machine: the present one, and then from the newest down,
    /// with those that the driver fully supports first.
    fn toolkits(&self) -> Vec<Version> {
        let verdict = |minor: &Version| {
            let stack = StackBuilder::new(self.catalog).cuda(minor).finish();
            Verdict::of(
                judge(&stack, self.machine, &self.catalog.toolkits)
                    .iter()
                    .filter(|it| it.code != Code::ExclusiveComputeMode),
            )
        };
        let judged = self.catalog.toolkits.keys().rev().map(|minor| (verdict(minor), minor));
        let mut passing: Vec<_> = judged.filter(|(verdict, _)| verdict.passes()).collect();
        passing.sort_by_key(|(verdict, minor)| {
            (*verdict, self.cuda.is_none_or(|own| !own.starts_with(minor)))
        });
        passing.into_iter().map(|(_, minor)| minor.clone()).collect()
    }

    fn nearest_first(&self, name: &str, version: &Version) -> Vec<Version> {
        let builds = self.catalog.components.get(name).into_iter().flat_map(|it| &it.builds);
        let mut versions: Vec<Version> =
            builds.filter(|it| it.has_origin()).map(|it| it.version.clone()).collect();
        versions.dedup();
        let place = versions.partition_point(|other| other.cmp_written(version).is_gt());
        let mut numbered: Vec<_> = versions.into_iter().enumerate().collect();
        numbered.sort_by_key(|(at, _)| at.abs_diff(place));
        numbered.into_iter().map(|(_, version)| version).collect()
    }

    fn attempt(&self, request: &Request, avoided: Option<Code>) -> Option<String> {
        let (catalog, constraints, held) = (self.catalog, self.constraints, &Choices::new());
        let resolver = Resolver {
            catalog,
            request,
            constraints,
            hosts: &[self.machine],
            held,
            steps: 0.into(),
        };
        let resolution = resolver.resolve().ok()?;
        let is_good = |findings: &[Finding]| {
            findings
                .iter()
                .all(|finding| finding.severity.passes() && Some(finding.code) != avoided)
        };
        if !is_good(&judge(&resolution.stack(catalog).finish(), self.machine, &catalog.toolkits)) {
            return None;
        }
        let changed = self.changes(request, &resolution)?;
        let mut versions = self.request.versions.clone();
        versions.extend(
            changed
                .iter()
                .map(|(name, value)| (name.clone(), value.parse().ok()))
                .filter(|(name, _)| name != "os"),
        );
        (!changed.is_empty() && self.second_opinion.is_none_or(|judge| is_good(&judge(&versions))))
            .then(|| self.describe(changed))
    }

    /// The values that have to be written, by axis. `None` if a component would be lost.
    fn changes(
        &self,
        request: &Request,
        resolution: &Resolution,
    ) -> Option<BTreeMap<String, String>> {
        let mut resolved = resolution.components();
        let mut changed = BTreeMap::new();
        for (name, old) in self.request.versions.iter().filter(|(name, _)| *name != CUDA) {
            let new = resolved.remove(name);
            if old.is_none() && new.is_none() {
                continue;
            }
            let new: Version = new?.parse().ok()?;
            if old.as_ref().is_none_or(|old| !new.starts_with(old)) {
                changed.insert(name.clone(), new.to_string());
            }
        }
        if self.request.os.as_ref().is_some_and(|os| *os != resolution.system) {
            changed.insert("os".to_owned(), resolution.system.clone());
        }
        let cuda = request.versions.get(CUDA).into_iter().flatten();
        changed.extend(cuda.map(|cuda| (CUDA.to_owned(), cuda.to_string())));
        Some(changed)
    }

    /// "use PyTorch 2.7.1 with CUDA 12.6 and Python 3.12 on ubuntu24.04". A framework comes first,
    /// since it is the change that costs the most.
    fn describe(&self, mut changed: BTreeMap<String, String>) -> String {
        let cuda = changed.remove(CUDA).map(|cuda| format!("CUDA {cuda}"));
        let system = changed.remove("os").map(|os| format!(" on {os}")).unwrap_or_default();
        let titled = |(name, version): (&String, &String)| {
            let title = self
                .catalog
                .components
                .get(name)
                .and_then(|it| it.builds.first()?.title.as_deref());
            format!("{} {version}", title.unwrap_or(name))
        };
        let (programs, others): (Vec<_>, Vec<_>) =
            changed.iter().partition(|(name, _)| self.is_program(name));
        let mut parts = [
            list(programs.into_iter().map(titled), "and"),
            list(cuda.into_iter().chain(others.into_iter().map(titled)), "and"),
        ]
        .to_vec();
        parts.retain(|part| !part.is_empty());
        format!("use {}{system}", parts.join(" with "))
    }
}

fn with(request: &Request, name: &str, version: &Version) -> Request {
    let mut request = request.clone();
    request.versions.insert(name.to_owned(), Some(version.clone()));
    request
}
