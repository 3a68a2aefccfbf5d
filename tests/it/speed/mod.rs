//! Short waits: layers by package, and a `publish` that builds only what has changed.

mod export;
mod layers;
mod unchanged;

use std::process::Command;

use serde_json::Value;

use crate::support::{Project, Run};

/// The digest and size of each layer of an OCI archive, from the bottom up.
fn archived_layers(project: &Project, archive: &str) -> Vec<(String, u64)> {
    let read = |path: &str| -> Value {
        Run::of(Command::new("tar").arg("-xOf").arg(project.path(archive)).arg(path))
            .exits(0)
            .json()
    };
    let digest = read("index.json")["manifests"][0]["digest"].as_str().unwrap().replace(':', "/");
    let manifest = read(&format!("blobs/{digest}"));
    let layers = manifest["layers"].as_array().unwrap().iter();
    layers
        .map(|it| (it["digest"].as_str().unwrap().to_owned(), it["size"].as_u64().unwrap()))
        .collect()
}
