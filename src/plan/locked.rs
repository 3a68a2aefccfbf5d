//! What the locked packages add to a stack: a requirement can bring a CUDA or a framework with it.

use std::collections::BTreeMap;

use crate::catalog::{Catalog, Component, Kind};
use crate::compat::{Code, Finding, Part, Stack, Version};

/// A Python or conda package that is installed in the image.
#[derive(Clone, Copy, Debug)]
pub struct Shipped<'a> {
    pub name: &'a str,
    pub version: &'a str,
}

pub fn add(
    packages: &[Shipped<'_>],
    stack: &mut Stack,
    components: &mut BTreeMap<String, String>,
    catalog: &Catalog,
) -> Vec<Finding> {
    let packages: Vec<(&str, Version)> = packages
        .iter()
        .filter_map(|package| {
            Some((package.name, package.version.split('+').next()?.parse().ok()?))
        })
        .collect();
    let cuda = add_cuda(&packages, stack, catalog);
    let mut findings = Vec::new();
    for (name, version) in &packages {
        let is_it = |component: &&Component| {
            component
                .builds
                .first()
                .is_some_and(|build| build.packages.iter().any(|it| it.matches(name)))
        };
        let (Some(component), Some(cuda)) =
            (catalog.components.values().map(|it| &**it).find(is_it), &cuda)
        else {
            continue;
        };
        let planned =
            components.get(&component.name).and_then(|version| version.parse::<Version>().ok());
        if planned.is_some_and(|planned| {
            component.kind() != Kind::Library || planned.major_minor() == version.major_minor()
        }) {
            continue;
        }
        let facts = match component.kind() {
            Kind::Library => component.built_for(version, cuda),
            _ => component.facts_for(version).into_iter().find(|build| {
                let brought =
                    build.provides.get("cuda").is_some_and(|own| own.major() == cuda.major());
                build.index.is_none()
                    && (brought
                        || build.needs.get("cuda").is_some_and(|need| need.is_met_by(Some(cuda))))
            }),
        };
        match facts {
            Some(build) => {
                stack.parts.push(build.part(None));
                components.insert(component.name.clone(), version.to_string());
            }
            None => findings.push(Finding::new(
                Code::FactMissing,
                format!("the lock holds {name} {version}, of which the catalog has no build for CUDA {}", cuda.major_minor()),
                format!("make `{}` an axis of the image, or describe that version under [components]", component.name),
            )),
        }
    }
    findings
}

/// Adds the newest CUDA that any package needs, where that is another major release than the
/// stack's. Returns the release that the packages run on.
fn add_cuda(packages: &[(&str, Version)], stack: &mut Stack, catalog: &Catalog) -> Option<Version> {
    let newest = catalog.packaging.iter().rev().find_map(|(minor, packaging)| {
        let needs_it = |(name, version): &&(&str, Version)| {
            packaging
                .packages
                .iter()
                .any(|(pattern, range)| pattern.matches(name) && range.contains(version))
        };
        Some((minor, packages.iter().find(needs_it)?))
    });
    let own = stack.cuda.as_ref().map(|cuda| cuda.version.clone());
    let Some((minor, (name, version))) = newest else { return own };
    let cuda = catalog.toolkits.get(minor)?.cuda(minor);
    match own {
        Some(own) if own.major() >= minor.major() => return Some(own),
        Some(_) => stack.parts.push(Part {
            name: format!("{name} {version} (CUDA {minor}, from the locked packages)"),
            library: true,
            min_capability: Some(cuda.min_capability),
            driver: cuda.minor_compat_driver.or(Some(cuda.driver)),
            ..Part::default()
        }),
        None => stack.cuda = Some(cuda),
    }
    Some(minor.clone())
}
