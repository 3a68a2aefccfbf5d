//! Whether the loader would find the right libraries.

use std::collections::BTreeMap;

use super::some_of;
use crate::catalog::libraries::{LibraryKind, NvidiaLibrary};
use crate::compat::{Code, Finding, Verdict};
use crate::inspect::graph::{LinkGraph, LinkedFile, Role};
use crate::inspect::loader::Found;
use crate::inspect::tree::split;

pub fn missing_libraries(graph: &LinkGraph) -> Vec<Finding> {
    let mut wanted: BTreeMap<(&str, bool), (Found, Vec<&str>)> = BTreeMap::new();
    for file in graph.files.values().filter(|file| !is_foreign(file)) {
        for (name, nvidia, found) in file.cuda_links() {
            let matters = file.cannot_do_without(&nvidia);
            // One of NVIDIA's libraries that is off the loader's path is unused, so its needs do
            // not matter.
            let is_idle = file.nvidia.is_some() && !matters;
            if found.path().is_none() && nvidia.kind() != LibraryKind::Driver && !is_idle {
                wanted.entry((name, matters)).or_insert((found, Vec::new())).1.push(file.path);
            }
        }
    }
    let finding = |((name, matters), (found, users)): ((&str, bool), (Found, Vec<&str>))| {
        if matters {
            return absent(graph, &format!("{} needs", some_of(&users)), name, found);
        }
        let subject = format!("the optional {} needs", some_of(&users));
        absent(graph, &subject, name, found).with_severity(Verdict::Warn)
    };
    wanted.into_iter().map(finding).collect()
}

/// The finding for a library that `subject`, such as "x needs", does not get.
pub fn absent(graph: &LinkGraph, subject: &str, name: &str, found: Found) -> Finding {
    if let Found::WrongClass(path) = found {
        return Finding::new(
            Code::WrongElfClass,
            format!(
                "{subject} {name}, and the only one on the loader's path, {path}, is {}",
                class_of(graph, path)
            ),
            "install the build of that library for the image's processor, and put its folder on the loader's path",
        );
    }
    let stem = |name: &str| name.split(".so").next().unwrap_or_default().to_owned();
    let find = |fits: &dyn Fn(&str) -> bool| {
        let mut files = graph.files.values();
        files.find(|file| fits(file.soname()))
    };
    let (state, fix) = if let Some(file) = find(&|other| other == name) {
        (
            format!("which lies in {}, off the loader's path", split(file.path).0),
            "list that folder in /etc/ld.so.conf.d and run ldconfig, or add it to LD_LIBRARY_PATH",
        )
    } else if let Some(file) = find(&|other| stem(other) == stem(name)) {
        (
            format!("but the image has only {}", file.path),
            "use a build for the version that the image has, or install the version that it needs",
        )
    } else {
        (
            "which is not in the image".to_owned(),
            "add the component that holds it, or use a build that does not need it",
        )
    };
    let code = NvidiaLibrary::of(name)
        .and_then(|nvidia| nvidia.library.missing)
        .unwrap_or(Code::LibraryMissing);
    Finding::new(code, format!("{subject} {name}, {state}"), fix)
}

fn class_of(graph: &LinkGraph, path: &str) -> &'static str {
    match graph.input.tree.binary(path).and_then(|(_, binary)| binary.class) {
        Some(class) if !class.is_64_bit => "32-bit",
        _ => "for another processor",
    }
}

fn is_foreign(file: &LinkedFile) -> bool {
    file.binary.class.is_some_and(|class| !class.is_64_bit)
}

/// Old toolkits put 32-bit libraries beside the 64-bit ones, which does no harm.
pub fn wrong_class(graph: &LinkGraph) -> Vec<Finding> {
    let lacks_twin = |file: &&LinkedFile| {
        let name = file.soname();
        let mut others = graph.files.values().filter(|other| !is_foreign(other));
        match graph.is_system() && file.nvidia.is_some() {
            true => {
                graph.loader.searches_beside(file.path)
                    && graph.loader.find_common(name).path().is_none()
            }
            false => {
                file.role > Role::Plugin
                    && !others.any(|other| split(other.path).1 == split(file.path).1)
            }
        }
    };
    let is_alone = graph.files.len() == 1 && !graph.is_system();
    let foreign =
        graph.files.values().filter(|file| is_foreign(file) && (file.uses_gpu() || is_alone));
    let names: Vec<&str> = foreign.filter(lacks_twin).map(|file| graph.name(file)).collect();
    let message = format!("{} is 32-bit, so no 64-bit program can load it", some_of(&names));
    Vec::from_iter(
        (!names.is_empty())
            .then(|| Finding::new(Code::WrongElfClass, message, "use its 64-bit build")),
    )
}

/// A driver library in the image shadows the host's, which alone matches the host's kernel module.
pub fn driver_libraries(graph: &LinkGraph) -> Vec<Finding> {
    let is_driver = |nvidia: &NvidiaLibrary| nvidia.kind() == LibraryKind::Driver;
    let visible =
        graph.loader.common_folders().flat_map(|folder| graph.input.tree.children(folder));
    let visible = visible.filter_map(|path| Some(graph.input.tree.binary(path)?.0));
    let linked =
        graph.judged().flat_map(LinkedFile::cuda_links).filter_map(|(_, _, found)| found.path());
    let mut by_folder: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for file in visible.chain(linked).filter_map(|path| graph.files.get(path)) {
        let folder = split(file.path).0;
        // NVIDIA's forward-compatibility package is meant to be there, and is judged against the host.
        if file.nvidia.as_ref().is_some_and(is_driver)
            && !is_foreign(file)
            && !folder.contains("/compat")
        {
            let paths = by_folder.entry(folder).or_default();
            paths.extend((!paths.contains(&file.path)).then_some(file.path));
        }
    }
    let finding = |(folder, paths): (&str, Vec<&str>)| {
        let (what, fix) = match folder.ends_with("/stubs") {
            true => (
                "stub",
                "take the stubs off the loader's path; they belong on LIBRARY_PATH, for linking",
            ),
            false => (
                "library",
                "remove it, and any driver package: the container runtime mounts the host's",
            ),
        };
        let message = format!(
            "{} is a driver {what} on the loader's path, where it hides the host's driver",
            some_of(&paths)
        );
        Finding::new(Code::DriverInImage, message, fix)
    };
    by_folder.into_iter().map(finding).collect()
}

pub fn glibc(graph: &LinkGraph) -> Vec<Finding> {
    let system = graph.loader.find_common("libc.so.6").path();
    let provided =
        system.and_then(|path| graph.files.get(path)?.binary.linking.glibc_provided.as_ref());
    let Some(provided) = provided else { return Vec::new() };
    let mut too_new: BTreeMap<bool, Vec<_>> = BTreeMap::new();
    for file in graph.judged() {
        // A sysroot or a bundled runtime brings a glibc of its own.
        let uses_system = graph.loader.find("libc.so.6", file.path, file.binary).path() == system;
        let needed = file.binary.linking.glibc_needed.as_ref().filter(|needed| *needed > provided);
        if let Some(needed) = needed.filter(|_| uses_system && !file.path.contains("/sysroot/")) {
            let is_used =
                file.uses_gpu() || file.package.is_some() || file.path.starts_with("/usr/");
            too_new.entry(file.required && is_used).or_default().push((needed, file.path));
        }
    }
    let finding = |(matters, mut files): (bool, Vec<_>)| {
        files.sort_by(|a, b| Ord::cmp(b, a));
        let (versions, paths): (Vec<_>, Vec<_>) = files.into_iter().unzip();
        let finding = Finding::new(
            Code::GlibcTooOld,
            format!("{} needs glibc {}, the image has {provided}", some_of(&paths), versions[0]),
            "use a newer `os`, or a build made on an older one",
        );
        if matters { finding } else { finding.with_severity(Verdict::Warn) }
    };
    too_new.into_iter().map(finding).collect()
}
