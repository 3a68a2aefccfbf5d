//! Sums up one package's file, for the lock.

use std::collections::BTreeSet;

use anyhow::Result;
use regex::Regex;

use super::graph::LinkGraph;
use super::runtimes::Runtimes;
use super::{ExpectedComponents, Input, units};
use crate::catalog::Catalog;
use crate::catalog::libraries::{self, Abi, LibraryKind, NvidiaLibrary};
use crate::compat::CodeUnit;
use crate::input::PipRequirement;
use crate::lock::Measurement;
use crate::python::is_cuda_source;

/// What a package's metadata says.
pub struct Described<'a> {
    pub file: &'a str,
    pub version: &'a str,
    pub requires: &'a [PipRequirement],
}

/// Of a wheel or a conda package.
pub fn binaries(input: &Input, package: &Described, catalog: &Catalog) -> Result<Measurement> {
    let expected = ExpectedComponents::recognised(input, catalog, false)?;
    let graph = LinkGraph::new(input, &expected)?;
    let required = || graph.files.values().filter(|file| file.required);
    let held = graph.files.values().filter_map(|file| {
        let name = file.soname();
        let nvidia = NvidiaLibrary::of(name).filter(|nvidia| !nvidia.is_private)?;
        (nvidia.kind() != LibraryKind::Driver).then(|| name.to_owned())
    });
    let mut built_against = BTreeSet::new();
    for (name, abi) in libraries::abis() {
        built_against.extend(linked_release(&graph, name, abi, package)?);
        built_against.extend(abi.older.clone().filter(|_| is_marked(&graph, abi)));
    }
    let mut unreadable = graph.judged().filter_map(|file| {
        Some(format!("{} {}", graph.name(file), file.binary.unreadable.as_ref()?))
    });
    Ok(Measurement {
        file: package.file.to_owned(),
        glibc: required().filter_map(|file| file.binary.linking.glibc_needed.clone()).max(),
        binaries: without_repeats(units::of(&graph, &Runtimes::new(&graph, &catalog.toolkits))),
        libraries: held.collect(),
        built_against,
        unreadable: unreadable.next(),
        cuda_sources: false,
    })
}

/// Of a source distribution.
pub fn sources(input: &Input, file: &str) -> Measurement {
    let cuda_sources = input.tree.paths().any(is_cuda_source);
    Measurement { file: file.to_owned(), cuda_sources, ..Measurement::default() }
}

/// The minor release of `name` that the wheel's extensions link, where the wheel says which.
fn linked_release(
    graph: &LinkGraph,
    name: &str,
    abi: &Abi,
    package: &Described,
) -> Result<Option<PipRequirement>> {
    let is_its = |library: &str| abi.links.iter().any(|pattern| pattern.matches(library));
    let mut links = graph.judged().flat_map(|file| &file.links);
    if !links.any(|(library, found)| is_its(library) && found.path().is_none()) {
        return Ok(None);
    }
    let label = abi.label.as_deref().map(Regex::new).transpose()?;
    let labelled =
        label.and_then(|label| Some(label.captures(package.version)?.extract::<2>().1.join(".")));
    let pinned = package.requires.iter().filter(|it| it.name() == name).find_map(|it| {
        let exact = it.exact_version()?;
        let [major, minor, ..] = exact.version().release() else { return None };
        Some(format!("{major}.{minor}"))
    });
    Ok(labelled.or(pinned).and_then(|minor| format!("{name}=={minor}.*").parse().ok()))
}

fn is_marked(graph: &LinkGraph, abi: &Abi) -> bool {
    let Some([old, new]) = &abi.marks else { return false };
    graph.judged().any(|file| {
        file.binary.marks.contains(old.as_str()) && !file.binary.marks.contains(new.as_str())
    })
}

/// Of the units that would get the same verdict everywhere, the weightiest stands for all.
fn without_repeats(mut units: Vec<CodeUnit>) -> Vec<CodeUnit> {
    units.sort_by_key(|unit| (unit.optional, unit.modules.is_empty()));
    let mut kept: Vec<CodeUnit> = Vec::new();
    for unit in units {
        let covers = |other: &&mut CodeUnit| {
            let has_same_code = other.modules.keys().eq(unit.modules.keys())
                && (&other.ptx_from, other.zstd, other.dispatches)
                    == (&unit.ptx_from, unit.zstd, unit.dispatches);
            (&other.cuda, &other.one_of) == (&unit.cuda, &unit.one_of)
                && (has_same_code || unit.modules.is_empty())
        };
        match kept.iter_mut().find(covers) {
            Some(other) => other.needs.extend(unit.needs),
            None => kept.push(unit),
        }
    }
    kept
}
