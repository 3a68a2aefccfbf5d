//! Real projects: requirements files, pyprojects and their locks, conda environments, source builds.

mod conda;
mod keys;
mod large;
mod locking;
mod old_pythons;
mod projects;
mod reading;
mod requirements;
mod sources;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::lab::{self, Engine, build};
use crate::support::{Project, Run};

/// The lock's Python packages by name, without those that only build.
fn locked(project: &Project) -> BTreeMap<String, Value> {
    let lock: Value = toml::from_str(&project.read("matrix.lock")).unwrap();
    let sets = lock["python"].as_object().unwrap().values();
    let packages =
        sets.flat_map(|set| ["packages", "git"].map(|key| set[key].as_array())).flatten().flatten();
    packages
        .map(|package| (package["name"].as_str().unwrap().to_owned(), package.clone()))
        .collect()
}

/// "a 1.0, b 2.0".
fn versions(project: &Project) -> String {
    let each = locked(project)
        .into_iter()
        .map(|(name, package)| format!("{name} {}", package["version"].as_str().unwrap_or("?")));
    each.collect::<Vec<_>>().join(", ")
}

/// Builds the project's one tag twice with no cache, compares the two, and inspects the image.
/// Returns what the engine calls it.
#[track_caller]
fn built_twice(project: &Project, engine: Engine) -> String {
    image_of(project, build(project, engine, &["--verify-reproducible", "--inspect"]))
}

/// The same, with one build that may use the cache.
#[track_caller]
fn built(project: &Project, engine: Engine) -> String {
    image_of(project, build(project, engine, &["--inspect"]))
}

#[track_caller]
fn image_of(project: &Project, run: Run) -> String {
    let log =
        run.json()["images"][0]["log"].as_str().map(|path| project.read(path)).unwrap_or_default();
    let end = Vec::from_iter(log.lines().rev().take(30)).into_iter().rev();
    assert_eq!(run.code, Some(0), "{}\n{}", run.stdout, Vec::from_iter(end).join("\n"));
    let report = run.json();
    let name = report["images"][0]["tag"].as_str().unwrap();
    let registry = project
        .read("matrix.toml")
        .lines()
        .find_map(|line| Some(format!("{}/", line.strip_prefix("registry = ")?.trim_matches('"'))));
    registry.unwrap_or_default() + name
}

/// The table of an image with a name that no other test has, on the lab's system.
fn image(keys: &str) -> String {
    format!("[images.{}]\nmatrix.os = 'debian12'\n{keys}\n", lab::unique("python"))
}
