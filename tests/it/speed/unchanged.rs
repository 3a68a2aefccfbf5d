//! `publish` and `ci jobs` leave out what the registry already has.

use std::process::Command;

use serde_json::{Value, json};

use crate::recipes::in_the_lab;
use crate::support::{Project, Run, lab};

fn project(team: &str, head: &str, keys: &str) -> Project {
    let project = in_the_lab(&format!(
        "registry = '{}/{team}'\n{head}\n[hosts.a]\ndriver = '550.54.15'\ngpus = ['A100']\n\
         [hosts.b]\ndriver = '535.104.05'\ngpus = ['T4']\n\
         [images.app]\ntag = 'x'\nruns-on = ['a']\nmatrix.os = 'debian12'\n{keys}\n",
        lab::registry()
    ));
    project.write("data.txt", "one");
    project.settle(&[]);
    project
}

fn publish(project: &Project, flags: &[&str]) -> Value {
    let ca = format!("ca={}", lab::var("LAB_CA"));
    project
        .run(&[&["publish", "--format", "json", "--secret", &ca], flags].concat())
        .exits(0)
        .json()["images"][0]
        .clone()
}

/// Whether `publish` gets by with no engine, and `ci jobs` has no job.
#[track_caller]
fn is_skipped(project: &Project) -> bool {
    let run = Run::of(project.command(&["publish"]).env("PATH", "/nowhere"));
    let is_skipped = run.code == Some(0);
    run.says(if is_skipped { "unchanged" } else { "no engine" });
    assert_eq!(project.json(&["ci", "jobs"])["jobs"] == json!([]), is_skipped);
    is_skipped
}

#[test]
#[ignore = "needs the lab"]
fn only_what_decides_the_image_or_its_verdict_brings_a_build() {
    let project = project(&lab::unique("skip"), "", "files = { 'data.txt' = '/data' }");
    assert!(!is_skipped(&project));
    let first = publish(&project, &[]);
    assert_eq!(first["pull_bytes"], first["bytes"]);
    let again = publish(&project, &[]);
    assert_eq!(
        [&again["digest"], &again["references"], &again["log"]],
        [&first["digest"], &first["references"], &Value::Null]
    );
    assert!(publish(&project, &["--rebuild"])["log"].is_string());
    assert!(publish(&project, &["--build-arg", "A=1"])["log"].is_string());

    // The second host is not promised.
    project.edit("matrix.toml", "535.104.05", "535.183.01");
    project.settle(&[]);
    assert!(is_skipped(&project));
    for (file, from, to) in [
        ("matrix.toml", "550.54.15", "550.90.07"),
        ("matrix.toml", "tag = 'x'", "tag = 'x'\naliases.latest = { os = 'debian12' }"),
        (
            "matrix.toml",
            "tag = 'x'",
            "tag = 'x'\nallow = [{ code = 'driver-too-old', reason = 'a test' }]",
        ),
        ("matrix.toml", "[hosts.a]", "[publish]\nattach = ['sbom']\n[hosts.a]"),
        ("data.txt", "one", "two"),
    ] {
        project.edit(file, from, to);
        project.settle(&[]);
        assert!(!is_skipped(&project), "{to}");
        let pulled = publish(&project, &[])["pull_bytes"].as_u64().unwrap();
        assert!(pulled < 1000 && (pulled > 0) == (file == "data.txt"), "{to}: {pulled}");
        assert!(is_skipped(&project), "{to}");
    }

    // The tag now points at the newer image, whatever keys the older one has.
    project.write("data.txt", "one");
    project.settle(&[]);
    assert_eq!(publish(&project, &[])["digest"], first["digest"]);

    // It changes the digest, though not the recipe.
    project.edit("matrix.toml", "[hosts.a]", "[build]\nfast-export = true\n[hosts.a]");
    assert!(!is_skipped(&project));
    publish(&project, &[]);
    assert!(is_skipped(&project));
}

#[test]
#[ignore = "needs the lab"]
fn a_tag_that_can_drift_is_always_built_and_says_why() {
    let project = project(&lab::unique("drift"), "", "apt = ['bc']\nrun = 'true'");
    let reasons = json!(["its system packages are not locked", "it has `run` steps"]);
    assert_eq!(publish(&project, &[])["can_drift"], reasons);
    assert!(!is_skipped(&project));
}

#[test]
#[ignore = "needs the lab"]
fn a_locked_project_is_skipped_until_its_source_changes_and_keeps_a_cache() {
    let team = lab::unique("cached");
    let project = project(&team, "lock.system-packages = true\nbuild.fast-export = true", "");
    project.write(
        "app/pyproject.toml",
        "[project]\nname = 'app'\nversion = '1'\n[tool.uv]\npackage = false\n",
    );
    project.write("app/main.py", "print(1)");
    project.edit("matrix.toml", "tag = 'x'", "tag = 'x'\nproject = 'app'");
    project.settle(&[]);
    let digest = publish(&project, &["--registry-cache"])["digest"].clone();
    let cache = format!("http://{}/v2/{team}/app-cache/tags/list", lab::registry());
    assert_eq!(
        Run::of(Command::new("curl").args(["-fsS", &cache])).exits(0).json()["tags"],
        json!(["x"])
    );
    assert_eq!(publish(&project, &["--rebuild"])["digest"], digest);
    assert!(is_skipped(&project));
    project.write("app/main.py", "print(2)");
    assert!(!is_skipped(&project));
}
