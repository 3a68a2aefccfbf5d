//! The same image in ten years: hashed system packages, bundles, bills of materials and signatures.

mod archive;
mod bundles;
mod debs;
mod oracle;
mod sbom;
mod signing;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::recipes::in_the_lab;
use crate::support::{Project, Run};

const LOCKED: &str = "[lock]\nsystem-packages = true\n";

fn locking(matrix: &str) -> Project {
    in_the_lab(&format!("{LOCKED}{matrix}"))
}

/// The lock's set for a base image.
fn set_of(project: &Project, image: &str) -> Value {
    let lock: Value = toml::from_str(&project.read("matrix.lock")).unwrap();
    lock["deb"]
        .as_object()
        .unwrap()
        .values()
        .find(|set| set["base"]["image"] == image)
        .unwrap()
        .clone()
}

/// "a 1.0, b 2.0".
fn versions(project: &Project, image: &str) -> String {
    let set = set_of(project, image);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let all = set["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (text(&it["name"]), text(&it["version"])));
    let all =
        BTreeMap::from_iter(all).into_iter().map(|(name, version)| format!("{name} {version}"));
    Vec::from_iter(all).join(", ")
}

#[track_caller]
fn digest(run: Run) -> String {
    run.exits(0).json()["images"][0]["digest"].as_str().unwrap().to_owned()
}
