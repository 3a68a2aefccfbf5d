//! A layer is compressed once, and the image is the same with and without the cache of layers.

use std::process::Command;

use serde_json::Value;

use super::archived_layers;
use crate::images::projects::{images, plain, rendered};
use crate::support::lab::{self, Engine};
use crate::support::{Project, Run};

const FAST: &str = "build.fast-export = true";

/// An image with a file of the project, and a step.
fn project(head: &str, name: &str) -> Project {
    // A path of this length needs an extra header. The step's text keeps other tests' layers away.
    let step = format!("touch /{}; touch -d 1990-01-01 /old; echo {name} >/made", "x".repeat(200));
    rendered(head, &(plain(name, &step) + "files.'matrix.lock' = '/copied'\n"))
}

/// The image's digest, and how many of its layers were not in the cache.
fn build(project: &Project, engine: Engine, flags: &[&str]) -> (Value, Option<usize>) {
    let words = [&["build", "--engine", engine.name(), "--format", "json"], flags].concat();
    let image = &images(project.run(&words), 0)[0];
    let log = project.read(image["log"].as_str().unwrap());
    let count = |at: usize| -> Option<usize> {
        let line = log.lines().find(|line| line.ends_with("layers were compressed before"))?;
        line.split(' ').nth(at)?.parse().ok()
    };
    (image["digest"].clone(), count(2).zip(count(0)).map(|(all, cached)| all - cached))
}

#[test]
#[ignore = "needs the lab"]
fn a_rebuild_compresses_only_new_layers() {
    for engine in [Engine::Docker, Engine::Buildah, Engine::Podman] {
        let name = lab::unique("reuse");
        let project = project(FAST, &name);
        let (first, all) = build(&project, engine, &[]);
        assert_eq!(build(&project, engine, &[]), (first.clone(), Some(0)), "{engine:?}");

        project.edit("matrix.toml", ">/made", "again >/made");
        project.settle(&[]);
        let (second, new) = build(&project, engine, &[]);
        assert!(second != first && new == Some(1), "{engine:?}: {new:?}");
        engine.run(&format!("{name}:x"), "cat /made").exits(0).says("again");
        assert_eq!(build(&project, engine, &["--no-cache"]), (second, all), "{engine:?}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_fast_export_holds_the_same_files_on_the_same_base() {
    let name = lab::unique("fast");
    let (project, archive) = (project("", &name), format!("out/{name}/x.tar"));
    // The base's digest, and what the other layers hold.
    let contents = || {
        let layers = archived_layers(&project, &archive);
        let list = |digest: &str| {
            let script =
                format!("tar -xOf {archive} blobs/sha256/{} | tar -tvz --full-time", &digest[7..]);
            project.shell(&script).exits(0).stdout
        };
        (layers[0].0.clone(), Vec::from_iter(layers[1..].iter().map(|it| list(&it.0))))
    };
    build(&project, Engine::Docker, &["--output", "out"]);
    let by_buildkit = contents();
    assert!(by_buildkit.1[1].contains("1990-01-01") && by_buildkit.1[1].contains("2000-01-01"));

    // BuildKit's cache may now hold the layers compressed. That must make no difference.
    project.edit("matrix.toml", "[systems", &format!("{FAST}\n[systems"));
    project.settle(&[]);
    let (digest, _) = build(&project, Engine::Docker, &["--output", "out"]);
    assert_eq!(contents(), by_buildkit);
    assert_eq!(build(&project, Engine::Docker, &["--no-cache"]).0, digest);
    let id =
        Run::of(Command::new("docker").args(["inspect", "--format={{.Id}}", &format!("{name}:x")]));
    assert_eq!(id.exits(0).stdout.trim(), digest);
}

#[test]
#[ignore = "needs the lab"]
fn the_cache_of_layers_keeps_to_its_limit() {
    let project = project(FAST, &lab::unique("limit"));
    let build = |limit: &str| {
        let mut command = project.command(&["build", "--engine", "docker", "--no-load"]);
        Run::of(command.env("IMAGEGEN_LAYER_CACHE_GB", limit))
    };
    let kept = || std::fs::read_dir(project.path(".imagegen/layers")).unwrap().count();
    build("1").exits(0);
    assert_ne!(kept(), 0);
    build("0").exits(0);
    assert_eq!(kept(), 0);
    build("lots").exits(2).says("IMAGEGEN_LAYER_CACHE_GB is `lots`");
}

#[test]
#[ignore = "needs the lab"]
fn docker_podman_and_apptainer_read_the_archive() {
    let name = lab::unique("archive");
    let project = project(FAST, &name);
    build(&project, Engine::Docker, &["--output", "out"]);
    let script = format!(
        "docker load --input {0}; env -u DOCKER_CONFIG podman load --input {0}
         apptainer build --sandbox unpacked oci-archive:{0}",
        format_args!("out/{name}/x.tar")
    );
    project.shell(&script).exits(0);
    assert_eq!(project.read("unpacked/made").trim(), name);
}
