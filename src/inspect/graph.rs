//! The inspected binaries, how they link to each other, and how much each one matters.

mod families;
mod roles;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::binary::Binary;
use super::command;
use super::expected::{ExpectedComponents, ExpectedFiles};
use super::input::{self, Input};
use super::loader::{Found, Loader};
use super::tree::split;
use crate::catalog::libraries::{IGNORED, LibraryKind, NvidiaLibrary};
use crate::compat::Version;
use crate::input::anywhere;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Loaded on request; the image works without it.
    Plugin,
    /// A lesser part of a package, or one of NVIDIA's libraries that nothing here uses.
    Secondary,
    /// What the image is for.
    Main,
}

pub struct LinkedFile<'a> {
    pub path: &'a str,
    pub binary: &'a Binary,
    /// Set for NVIDIA's own libraries.
    pub nvidia: Option<NvidiaLibrary>,
    pub role: Role,
    /// It is a main file, or a main file cannot load without it.
    pub required: bool,
    pub links: Vec<(&'a str, Found<'a>)>,
    /// The folder of Python packages that holds it, and its package there.
    pub package: Option<(&'a str, &'a str)>,
    /// Shared by the builds of one library, of which its package loads one.
    pub family: Option<String>,
}

impl<'a> LinkedFile<'a> {
    /// The name that others link it by.
    pub fn soname(&self) -> &'a str {
        self.binary.linking.soname.as_deref().unwrap_or(split(self.path).1)
    }

    /// NVIDIA's libraries among those that it links.
    pub fn cuda_links(&self) -> impl Iterator<Item = (&'a str, NvidiaLibrary, Found<'a>)> {
        self.links
            .iter()
            .filter_map(|(name, found)| Some((*name, NvidiaLibrary::of(name)?, *found)))
    }

    pub fn uses_gpu(&self) -> bool {
        self.nvidia.is_some()
            || !self.binary.kernels.is_empty()
            || self.cuda_links().next().is_some()
    }

    /// A missing toolkit library stops any file but a plug-in. A missing add-on library counts only
    /// for files that must load.
    pub fn cannot_do_without(&self, library: &NvidiaLibrary) -> bool {
        self.required || (self.role > Role::Plugin && library.kind() != LibraryKind::AddOn)
    }

    /// The CUDA release in the name of one of several builds: 12.8 for `libname_cuda128.so`.
    pub fn named_release(&self) -> Option<Version> {
        let linked = self
            .cuda_links()
            .find_map(|(_, nvidia, _)| nvidia.series())
            .filter(|_| self.family.is_some())?;
        let name = super::tree::split(self.path).1.replace("cuda", "cu");
        let (_, rest) = name.split_once(&format!("cu{}", linked.major()))?;
        let minor = rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        Some(Version::from_parts(&[linked.major(), minor]))
    }

    pub fn site(&self) -> Option<&'a str> {
        self.package.map(|(site, _)| site)
    }
}

pub struct LinkGraph<'a> {
    pub input: &'a Input,
    pub expected: &'a ExpectedComponents,
    pub loader: Loader<'a>,
    pub files: BTreeMap<&'a str, LinkedFile<'a>>,
    /// Each component with the paths of its `binaries`.
    pub components: Vec<(&'a ExpectedFiles, Vec<&'a str>)>,
    /// For each file, those that link it.
    users: BTreeMap<&'a str, Vec<&'a str>>,
}

impl<'a> LinkGraph<'a> {
    pub fn new(input: &'a Input, expected: &'a ExpectedComponents) -> Result<Self> {
        let components = &expected.components;
        let library_path = input.config.env().remove("LD_LIBRARY_PATH");
        let loader = Loader::new(
            &input.tree,
            input.config.platform.unwrap_or_default(),
            &library_path.unwrap_or_default(),
        );
        let mut files = BTreeMap::new();
        let mut users: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let is_alone = matches!(input.kind, input::InputKind::File(_));
        let started = command::named_binaries(input);
        let counts = |path: &str| is_alone || started.contains(path) || !IGNORED.is_match(path);
        for (path, binary) in input.tree.binaries().filter(|(path, _)| counts(path)) {
            let needs = binary.linking.needs.iter();
            let links: Vec<_> =
                needs.map(|name| (name.as_str(), loader.find(name, path, binary))).collect();
            for target in links.iter().filter_map(|(_, found)| found.path()) {
                users.entry(target).or_default().push(path);
            }
            let nvidia = binary
                .linking
                .soname
                .as_deref()
                .and_then(NvidiaLibrary::of)
                .or_else(|| NvidiaLibrary::of(path));
            let package = package_of(path, &input.kind);
            files.insert(
                path,
                LinkedFile {
                    path,
                    binary,
                    nvidia,
                    role: Role::Secondary,
                    required: false,
                    links,
                    package,
                    family: None,
                },
            );
        }
        let mut graph = Self { input, expected, loader, files, components: Vec::new(), users };
        for component in components {
            let binaries = anywhere(&component.binaries)?;
            let paths = graph.files.keys().copied().filter(|path| binaries.is_match(path));
            graph.components.push((component, paths.collect()));
        }
        graph.complete_links();
        let plugins =
            anywhere(components.iter().flat_map(|it| &it.plugins).chain(&expected.incidental))?;
        let spares = families::assign(&mut graph);
        let is_plugin =
            |file: &LinkedFile| spares.contains(file.path) || plugins.is_match(file.path);
        let roles = roles::assign(&graph, &is_plugin, &started);
        for (file, (role, required)) in graph.files.values_mut().zip(roles) {
            (file.role, file.required) = (role, required);
        }
        Ok(graph)
    }

    /// Whether it was asked about a GPU, or plainly is for one.
    pub fn is_for_gpu(&self) -> bool {
        self.expected.for_gpu
            || self.input.config.env().contains_key("CUDA_VERSION")
            || self.files.values().any(|file| file.nvidia.is_some())
    }

    pub fn is_system(&self) -> bool {
        self.input.kind == input::InputKind::System
    }

    pub fn name(&self, file: &LinkedFile<'a>) -> &'a str {
        self.input.shown(file.path)
    }

    /// The files that are judged at all.
    pub fn judged(&self) -> impl Iterator<Item = &LinkedFile<'a>> {
        self.files.values().filter(|file| file.role > Role::Plugin)
    }

    /// A library that a file cannot find itself may be in the process already, or on the `RPATH` of
    /// the file that loads it.
    fn complete_links(&mut self) {
        let mut supplied = Vec::new();
        for file in self.files.values() {
            for (index, (name, found)) in file.links.iter().enumerate() {
                if found.path().is_none() && NvidiaLibrary::of(name).is_some() {
                    supplied.extend(
                        self.loaded_elsewhere(name, file).map(|target| (file.path, index, target)),
                    );
                }
            }
        }
        for (path, index, target) in supplied {
            self.files.entry(path).and_modify(|file| file.links[index].1 = Found::At(target));
        }
    }

    fn loaded_elsewhere(&self, name: &str, file: &LinkedFile<'a>) -> Option<&'a str> {
        let loaded_by =
            |other: &LinkedFile<'a>| other.links.iter().find(|link| link.0 == name)?.1.path();
        let inherited = |other: &LinkedFile<'a>| {
            let passes_on =
                file.binary.linking.runpath.is_none() && other.binary.linking.runpath.is_none();
            self.loader.find(name, other.path, other.binary).path().filter(|_| passes_on)
        };
        let above =
            reachable([file.path], |path| self.users.get(path).cloned().unwrap_or_default());
        let mut above = above.into_iter().filter_map(|path| self.files.get(path));
        above
            .find_map(|other| loaded_by(other).or_else(|| inherited(other)))
            .or_else(|| self.in_site(file, |other| other == name))
    }

    /// Python packages load the libraries of NVIDIA's wheels by their full paths, ahead of their own.
    pub fn in_site(&self, file: &LinkedFile<'a>, fits: impl Fn(&str) -> bool) -> Option<&'a str> {
        let site = file.site()?;
        let mut near = self
            .files
            .values()
            .filter(|other| other.site() == Some(site) && other.binary.class == file.binary.class);
        let found = near.find(|other| fits(other.soname()));
        found.map(|other| other.path)
    }

    pub fn linked_by(&self, path: &str) -> Vec<&'a str> {
        let links = self.files.get(path).into_iter().flat_map(|file| &file.links);
        links.filter_map(|(_, found)| found.path()).collect()
    }
}

/// `start`, and all that `next` leads to from there.
pub fn reachable<'a>(
    start: impl IntoIterator<Item = &'a str>,
    next: impl Fn(&str) -> Vec<&'a str>,
) -> BTreeSet<&'a str> {
    let mut ahead: Vec<&str> = start.into_iter().collect();
    let mut seen = BTreeSet::new();
    while let Some(path) = ahead.pop() {
        if seen.insert(path) {
            ahead.extend(next(path));
        }
    }
    seen
}

fn package_of<'a>(path: &'a str, kind: &input::InputKind) -> Option<(&'a str, &'a str)> {
    if *kind == input::InputKind::Package {
        return Some(("", ""));
    }
    let markers = ["/site-packages/", "/dist-packages/"].iter();
    let marked = markers.filter_map(|marker| Some(path.rfind(marker)? + marker.len() - 1)).max();
    let (site, inside) = path.split_at(marked?);
    // `torchvision.libs` belongs to `torchvision`.
    Some((site, inside[1..].split(['/', '.']).next()?))
}
