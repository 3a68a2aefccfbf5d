//! The stack that is closest to the file's, among those that can be built.

mod keys;

use std::collections::BTreeMap;

use super::Cutoff;
use crate::catalog::names::NAMES;
use crate::catalog::{Build, Catalog, ComponentKind, Flavor};
use crate::compat::{Finding, Version};
use crate::dockerfile::{Action, Contents, Dockerfile, Framework, Package, Via};
use crate::plan::resolve::{ImageConstraints, Request, Resolution, Resolver};
use crate::python::Interpreter;

const MOST_TRIES: usize = 200;

#[derive(Clone, Debug, PartialEq)]
enum Key {
    Axis(String),
    BuildOf(String),
    Archs,
}

/// Something that the file asks for.
struct Wish {
    key: Key,
    step: usize,
    /// What the file has, and then what could stand in for it.
    values: Vec<String>,
    /// How much is lost if it is left out. The least is given up first.
    weight: usize,
}

pub struct Axes {
    wishes: Vec<Wish>,
    /// A value for each wish, unless it was given up.
    chosen: Vec<Option<String>>,
    flavor: Option<Flavor>,
    resolution: Option<Resolution>,
}

impl Axes {
    pub fn closest(
        file: &Dockerfile,
        contents: &Contents,
        cutoff: Option<&Cutoff>,
        catalog: &Catalog,
    ) -> Self {
        let wishes = wishes(file, contents, cutoff, catalog);
        let has_cuda =
            contents.cuda.is_some() || contents.frameworks.iter().any(|it| it.cuda.is_some());
        let is_devel = !contents.nvcc.is_empty();
        let flavor = (is_devel || has_cuda).then_some(if is_devel {
            Flavor::Devel
        } else {
            Flavor::Runtime
        });
        let mut axes = Self { chosen: vec![None; wishes.len()], wishes, flavor, resolution: None };

        let mut candidates: Vec<(usize, Vec<Option<String>>)> = vec![(0, Vec::new())];
        for wish in &axes.wishes {
            let values =
                wish.values.iter().cloned().map(Some).enumerate().chain([(wish.weight, None)]);
            let extended = |(cost, chosen): &(usize, Vec<Option<String>>)| {
                Vec::from_iter(
                    values
                        .clone()
                        .map(|(more, value)| (cost + more, [&chosen[..], &[value]].concat())),
                )
            };
            candidates = candidates.iter().flat_map(extended).collect();
            candidates.sort_by_key(|(cost, _)| *cost);
            candidates.truncate(MOST_TRIES);
        }
        for (_, chosen) in candidates {
            if let Ok(resolution) = axes.resolve(&chosen, contents, catalog) {
                (axes.chosen, axes.resolution) = (chosen, Some(resolution));
                break;
            }
        }
        axes
    }

    fn resolve(
        &self,
        chosen: &[Option<String>],
        contents: &Contents,
        catalog: &Catalog,
    ) -> Result<Resolution, Option<Finding>> {
        // `runtime` is what a matrix gets anyway, unless a component needs more.
        let mut request =
            Request { flavor: self.flavor.filter(|it| *it == Flavor::Devel), ..Request::default() };
        let mut constraints = ImageConstraints {
            python: contents.packages.all.iter().any(Package::is_installed),
            requires_python: contents.packages.requires_python.clone(),
            ..ImageConstraints::default()
        };
        for (wish, value) in self.wishes.iter().zip(chosen) {
            match (&wish.key, value) {
                (_, None) => {}
                (Key::Axis(name), Some(os)) if name == "os" => request.os = Some(os.clone()),
                (Key::Axis(name), Some(version)) => drop(
                    request.versions.insert(name.clone(), Some(version.parse().map_err(|_| None)?)),
                ),
                (Key::BuildOf(name), Some(build)) => {
                    drop(constraints.builds.insert(name.clone(), build.clone()))
                }
                (Key::Archs, Some(archs)) => constraints.archs = archs.parse().ok(),
            }
        }
        let attempt = |is_lenient: bool| {
            let request = Request { is_lenient, ..request.clone() };
            Resolver {
                catalog,
                request: &request,
                constraints: &constraints,
                hosts: &[],
                held: &BTreeMap::new(),
                steps: 0.into(),
            }
            .resolve()
        };
        attempt(false).or_else(|_| attempt(true)).map_err(Some)
    }

    fn value(&self, key: &Key) -> Option<&str> {
        self.chosen[self.wishes.iter().position(|wish| wish.key == *key)?].as_deref()
    }

    pub fn has(&self, axis: &str) -> bool {
        self.value(&Key::Axis(axis.to_owned())).is_some()
    }

    pub fn has_archs(&self) -> bool {
        self.value(&Key::Archs).is_some()
    }

    /// The build that a framework's axis means.
    pub fn build(&self, component: &str) -> Option<&Build> {
        let builds = &self.resolution.as_ref().filter(|_| self.has(component))?.builds;
        builds.iter().find(|build| build.component == component).map(|build| &**build)
    }
}

/// A version, and then ever shorter beginnings of it, as far as `is_known` allows them.
fn prefixes(
    version: &Version,
    most: usize,
    least: usize,
    is_known: impl Fn(&Version) -> bool,
) -> Vec<String> {
    let lengths = (least.min(version.parts().len())..=most.min(version.parts().len())).rev();
    lengths
        .map(|length| Version::from_parts(&version.parts()[..length]))
        .filter(is_known)
        .map(|it| it.to_string())
        .collect()
}

fn wishes(
    file: &Dockerfile,
    contents: &Contents,
    cutoff: Option<&Cutoff>,
    catalog: &Catalog,
) -> Vec<Wish> {
    let mut wishes = Vec::new();
    let axis = |name: &str| Key::Axis(name.to_owned());
    let mut wish = |key: Key, step: usize, values: Vec<String>, weight: usize| {
        wishes.push(Wish { key, step, values, weight })
    };
    if let Some(os) = contents.base.and_then(|it| it.os.clone()) {
        wish(
            axis("os"),
            contents.from,
            Vec::from_iter(catalog.systems.contains_key(&os).then_some(os)),
            6,
        );
    }
    if let Some((cuda, step)) = &contents.cuda {
        wish(axis("cuda"), *step, prefixes(cuda, 3, 2, |it| catalog.toolkit(it).is_some()), 8);
    }
    for (name, (version, step)) in &contents.components {
        let is_installed = |step: &usize| {
            !matches!(file.steps[*step].action, Action::Clone { .. } | Action::Fetch(_))
        };
        if let Some(component) = catalog
            .component(name)
            .ok()
            .filter(|it| it.kind() == ComponentKind::Library && is_installed(step))
        {
            let values = version.iter().flat_map(|version| {
                prefixes(version, 2, 1, |it| component.listed(it).next().is_some())
            });
            wish(axis(name), *step, values.collect(), 3);
        }
    }
    for framework in &contents.frameworks {
        let step = contents.package(framework).step;
        if let Some(version) = axis_version(framework, contents, catalog) {
            wish(axis(&framework.name), step, vec![version.to_string()], 20);
            let build = framework.build.iter().filter(|build| build.name != Build::DEFAULT);
            wish(
                Key::BuildOf(framework.name.clone()),
                step,
                build.map(|build| build.name.clone()).collect(),
                4,
            );
        }
    }
    if contents.python.is_there {
        let uses_python = |step: &crate::dockerfile::Step| {
            step.actions().any(|it| {
                matches!(it, Action::Pip(_) | Action::Conda { .. } | Action::Python { .. })
            })
        };
        let step = file.steps.iter().position(uses_python).unwrap_or(contents.from);
        wish(axis("python"), step, pythons(contents, cutoff, catalog), 7);
    }
    if let Some((archs, step)) = &contents.archs {
        wish(Key::Archs, *step, vec![archs.to_string()], 4);
    }
    wishes.retain(|wish| !(wish.values.is_empty() && matches!(wish.key, Key::BuildOf(_))));
    wishes
}

/// The file's own Python, or the next one that there is. Where it names none, those of its day.
fn pythons(contents: &Contents, cutoff: Option<&Cutoff>, catalog: &Catalog) -> Vec<String> {
    let offered = catalog
        .component("python")
        .into_iter()
        .flat_map(|it| &it.builds)
        .map(|build| &build.version);
    let is_allowed = |version: &&Version| {
        let interpreter = Interpreter { platform: Default::default(), version: (*version).clone() };
        contents.packages.requires_python.iter().all(|range| interpreter.is_within(range))
    };
    let mut offered = Vec::from_iter(offered.filter(is_allowed));
    match (&contents.python.version, cutoff) {
        (Some(own), _) => offered = Vec::from_iter(offered.into_iter().rfind(|it| *it >= own)),
        (None, Some(cutoff)) => offered
            .retain(|it| NAMES.python_years.get(it).is_some_and(|year| *year < cutoff.date.year())),
        (None, None) => offered.clear(),
    }
    offered.iter().take(3).map(ToString::to_string).collect()
}

/// A pinned framework becomes an axis where the catalog has what the file installs.
fn axis_version(framework: &Framework, contents: &Contents, catalog: &Catalog) -> Option<Version> {
    let (package, component) =
        (contents.package(framework), catalog.component(&framework.name).ok()?);
    let release = package.release().filter(|_| component.kind() == ComponentKind::Program)?;
    let is_exact = package.via != Via::Conda && !package.written.contains('*');
    let listed = framework
        .build
        .as_ref()
        .filter(|it| it.facts_of.is_none() && is_exact && it.version == release)
        .map(|it| it.version.clone());
    let padded = [release.parts(), &[0, 0]].concat();
    let version = listed.unwrap_or(Version::from_parts(if is_exact {
        &padded[..3]
    } else {
        release.parts()
    }));
    let is_usable = match package.via {
        Via::Conda | Via::Base => true,
        // A file that names the build too is left to do so.
        Via::Index if package.file.is_some() => {
            framework.build.is_some()
                && !package.written.contains('+')
                && package.other_indexes.is_empty()
        }
        Via::Index | Via::Url => framework.build.is_some(),
        _ => false,
    };
    let is_for_cpu = framework.build.as_ref().is_some_and(|build| build.is_cpu());
    let can_install =
        component.installable(&version).iter().any(|build| build.has_origin() && !build.is_cpu());
    (is_usable && can_install && !is_for_cpu).then_some(version)
}
