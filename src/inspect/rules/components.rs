//! Whether each component is the GPU build that it should be, with all that it loads later.

use anyhow::Result;

use super::linking::absent;
use super::some_of;
use crate::catalog::libraries::{LibraryKind, NvidiaLibrary};
use crate::compat::{Code, Finding, Verdict};
use crate::input::{anywhere, globs};
use crate::inspect::expected::{ExpectedFiles, Presence};
use crate::inspect::graph::{LinkGraph, LinkedFile};
use crate::inspect::loader::Found;
use crate::inspect::tree::split;

const GPU_BUILD: &str = "install its GPU build; if it is compiled here, check that it found CUDA";

pub fn judge(graph: &LinkGraph) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (component, paths) in &graph.components {
        let files: Vec<&LinkedFile> = paths.iter().map(|path| &graph.files[path]).collect();
        if component.presence == Presence::Possible && files.is_empty() {
            continue;
        }
        if !component.binaries.is_empty() && !files.iter().any(|file| may_use_gpu(file)) {
            findings.push(match files.iter().find(|file| file.binary.is_opaque) {
                Some(file) => super::unknown_code(graph, file, super::OPAQUE),
                None => cpu_only(graph, component, &files),
            });
            continue;
        }
        findings.extend(compiled_without_gpu(graph, component));
        if graph.is_system() && graph.is_for_gpu() {
            for pattern in &component.opens {
                findings.extend(unopenable(graph, component, &files, pattern)?);
            }
        }
        for pattern in &component.kernels {
            let glob = anywhere([pattern])?;
            if !graph.input.tree.paths().any(|path| glob.is_match(path)) {
                findings.push(Finding::new(
                    Code::KernelsMissing,
                    format!("{} loads compiled kernels from {pattern}, and there are none", component.name),
                    "check in its build log that the kernels were compiled, and that they are installed",
                ));
            }
        }
    }
    if findings.is_empty() {
        findings.extend(no_gpu_support(graph));
    }
    Ok(findings)
}

/// What cannot be read is never taken for CPU-only.
fn may_use_gpu(file: &LinkedFile) -> bool {
    file.uses_gpu() || file.binary.unreadable.is_some()
}

/// Unless the matrix asks for its GPU build, a CPU build fails only in a GPU image that has no
/// other GPU program.
fn cpu_only(graph: &LinkGraph, component: &ExpectedFiles, files: &[&LinkedFile]) -> Finding {
    let names: Vec<&str> = files.iter().map(|file| graph.name(file)).collect();
    let reason = match names.is_empty() {
        true => format!("no file matches {}", component.binaries.join(" or ")),
        false => format!("{} has no device code and links no CUDA library", some_of(&names)),
    };
    let message = format!("{} has no GPU support: {reason}", component.name);
    let finding = Finding::new(Code::CpuOnlyBuild, message, GPU_BUILD);
    let has_other_use = graph.judged().any(|file| file.nvidia.is_none() && may_use_gpu(file));
    let is_fault =
        component.presence == Presence::Promised || (graph.is_for_gpu() && !has_other_use);
    if is_fault { finding } else { finding.with_severity(Verdict::Warn) }
}

/// A component that names no `binaries` is looked for where recipes install what they compile.
fn compiled_without_gpu(graph: &LinkGraph, component: &ExpectedFiles) -> Option<Finding> {
    let is_unnamed = component.compiled
        && component.presence == Presence::Promised
        && component.binaries.is_empty();
    let own = || graph.files.values().filter(|file| file.nvidia.is_none());
    if !is_unnamed
        || own().any(|file| may_use_gpu(file) && !file.path.starts_with("/usr/local/cuda"))
    {
        return None;
    }
    let is_installed = |path: &&str| {
        matches!(split(path).0, "/usr/local/bin" | "/usr/local/lib" | "/usr/local/lib64")
    };
    let installed: Vec<&str> = own().map(|file| file.path).filter(is_installed).collect();
    (!installed.is_empty()).then(|| {
        Finding::new(
            Code::CpuOnlyBuild,
            format!("{} is compiled for CUDA, but {} has no device code and links no CUDA library", component.name, some_of(&installed)),
            "check that its build found nvcc; if it has no GPU code of its own, give it `kernels = \"none\"`",
        )
    })
}

/// For someone who asks about a GPU, when nothing at all would use one.
fn no_gpu_support(graph: &LinkGraph) -> Option<Finding> {
    if !graph.expected.for_gpu || graph.files.values().any(may_use_gpu) {
        return None;
    }
    if let Some(file) = graph.files.values().find(|file| file.binary.is_opaque) {
        return Some(super::unknown_code(graph, file, super::OPAQUE));
    }
    let finding = Finding::new(
        Code::CpuOnlyBuild,
        "no file has device code or links a CUDA library",
        "use a GPU build, if it is meant to use one",
    );
    // A plain system runs anywhere, and may be given its GPU program later.
    Some(if graph.is_system() { finding.with_severity(Verdict::Warn) } else { finding })
}

fn unopenable(
    graph: &LinkGraph,
    component: &ExpectedFiles,
    files: &[&LinkedFile],
    pattern: &str,
) -> Result<Option<Finding>> {
    if NvidiaLibrary::of(pattern).is_some_and(|nvidia| nvidia.kind() == LibraryKind::Driver) {
        return Ok(None);
    }
    let glob = globs([pattern])?;
    let names = graph.input.tree.paths().map(|path| split(path).1);
    let sonames = graph.files.values().filter_map(|file| file.binary.linking.soname.as_deref());
    let mut outcomes = Vec::new();
    for name in names.chain(sonames).filter(|name| name.contains(".so") && glob.is_match(name)) {
        outcomes.push(graph.loader.find_common(name));
        for file in files {
            outcomes.push(graph.loader.find(name, file.path, file.binary));
            outcomes.extend(graph.in_site(file, |other| other == name).map(Found::At));
        }
    }
    if outcomes.iter().any(|found| found.path().is_some()) {
        return Ok(None);
    }
    let found =
        outcomes.into_iter().find(|found| *found != Found::Nowhere).unwrap_or(Found::Nowhere);
    Ok(Some(absent(graph, &format!("at run time {} opens", component.name), pattern, found)))
}
