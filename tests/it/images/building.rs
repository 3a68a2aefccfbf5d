//! `build` on real engines.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::fixtures::findings;
use super::projects::{images, plain, rendered, statuses, unrendered};
use crate::support::lab::{self, Engine};
use crate::support::{Project, Run};

const ENGINES: [Engine; 3] = [Engine::Docker, Engine::Buildah, Engine::Podman];

fn build(project: &Project, engine: Engine, flags: &[&str]) -> Command {
    project.command(&[&["build", "--engine", engine.name(), "--format", "json"], flags].concat())
}

#[test]
#[ignore = "needs the lab"]
fn one_failure_is_explained_and_does_not_stop_the_rest() {
    let registry = format!("localhost/{}", lab::unique("built"));
    let broken =
        plain("a", "echo 'g++: fatal error: Killed signal terminated program cc1plus'; exit 1");
    let project =
        rendered(&format!("registry = '{registry}'"), &(broken + &plain("b", "echo made >/proof")));
    for engine in ENGINES {
        let built = images(Run::of(&mut build(&project, engine, &[])), 1);
        assert_eq!(statuses(&built), ["failed", "built"], "{engine:?}");
        assert_eq!(findings(&built[0]), ["fail build-out-of-memory"]);
        assert!(built[0]["digest"].is_null() && built[1]["digest"].is_string());
        assert!(project.read(".imagegen/logs/a/x.log").contains("cc1plus"));
        engine.run(&format!("{registry}/b:x"), "cat /proof").exits(0).says("made");
    }
    let text = project.run(&["build", "a"]).exits(1).says("the log, .imagegen/logs/a/x.log, ends:");
    assert!(text.stdout.trim_end().lines().last().unwrap().contains("fix: "), "{}", text.stdout);
}

#[test]
#[ignore = "needs the lab"]
fn a_step_gets_the_budgets_memory_and_no_more() {
    let eat = |name, memory| {
        plain(name, "head -c 200M /dev/zero | tail >/dev/null")
            + &format!("budget.memory = '{memory}'\n")
    };
    let project = rendered("", &(eat("enough", "1GiB") + &eat("short", "100MiB")));
    for engine in ENGINES {
        let run = Run::of(&mut build(&project, engine, &["--no-cache"]));
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
        let built = images(run, 1);
        assert_eq!(statuses(&built), ["built", "failed"], "{engine:?}");
        assert_eq!(findings(&built[1]), ["fail build-out-of-memory"], "{engine:?}");
    }
}

/// A `sleep` that no other test runs.
fn sleep() -> String {
    format!("sleep 900.{}", lab::unique("").replace('-', "0"))
}

/// The `/proc` folder of the process with this command line.
fn process(command: &str) -> Option<std::path::PathBuf> {
    let line = command.replace(' ', "\0") + "\0";
    let folders = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    folders
        .into_iter()
        .find(|folder| fs::read(folder.join("cmdline")).is_ok_and(|own| own == line.as_bytes()))
}

/// The CPU quotas of a process's control group and those above it.
fn quotas(process: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for line in fs::read_to_string(process.join("cgroup")).unwrap().lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let folder = Path::new("/sys/fs/cgroup").join(controllers).join(&group[1..]);
        let files = folder
            .ancestors()
            .flat_map(|folder| ["cpu.cfs_quota_us", "cpu.max"].map(|name| folder.join(name)));
        found.extend(files.filter_map(|file| {
            Some(fs::read_to_string(file).ok()?.split_whitespace().next()?.to_owned())
        }));
    }
    found
}

#[test]
#[ignore = "needs the lab"]
fn a_step_runs_under_the_cpu_budget_and_ctrl_c_leaves_nothing_behind() {
    let sleep = sleep();
    let project =
        rendered("budget.cpus = 1", &(plain("a", &format!("{sleep}; true")) + &plain("b", "true")));
    for engine in ENGINES {
        let mut command = build(&project, engine, &["--quiet"]);
        let child = command.stdout(Stdio::piped()).spawn().unwrap();
        lab::wait_until("the step runs", || process(&sleep).is_some());
        let quotas = quotas(&process(&sleep).unwrap());
        let group = format!("imagegen-{}-", child.id());
        kill_process(Pid::from_child(&child), Signal::INT).unwrap();
        let output = child.wait_with_output().unwrap();

        assert!(quotas.contains(&"100000".to_owned()), "{engine:?}: {quotas:?}");
        assert_eq!(output.status.code(), Some(2));
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(statuses(report["images"].as_array().unwrap()), ["interrupted", "interrupted"]);
        assert_eq!(process(&sleep), None, "{engine:?}");
        let left = |folder: &Path, start: &str| {
            let mut names =
                fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().file_name());
            names.any(|name| name.to_string_lossy().starts_with(start))
        };
        assert!(!left(&project.path(".imagegen"), ".build-"));
        assert!(
            !["/sys/fs/cgroup", "/sys/fs/cgroup/cpu"]
                .iter()
                .any(|root| left(Path::new(root), &group))
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_build_is_stopped_when_its_time_is_up() {
    let sleep = sleep();
    let project = rendered("budget.time = '5s'", &plain("a", &format!("{sleep}; true")));
    for engine in ENGINES {
        let built = images(Run::of(&mut build(&project, engine, &[])), 1);
        let log = project.read(".imagegen/logs/a/x.log");
        assert_eq!(findings(&built[0]), ["fail budget-exceeded"], "{engine:?}: {log}");
        lab::wait_until("the step is gone", || process(&sleep).is_none());
    }
}

#[test]
#[ignore = "needs the lab"]
fn two_builds_are_compared_file_by_file() {
    let project = rendered(
        "",
        &(plain("a", "echo same >/same; date +%N >/stamp") + &plain("b", "echo same >/same")),
    );
    for engine in ENGINES {
        let built = images(Run::of(&mut build(&project, engine, &["--verify-reproducible"])), 1);
        assert_eq!(statuses(&built), ["not-reproducible", "built"], "{engine:?}");
        assert_eq!(
            built[0]["differences"],
            serde_json::json!([{ "path": "/stamp", "what": "content" }])
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn build_bake_and_docker_save_give_the_same_image() {
    let registry = format!("localhost/{}", lab::unique("baked"));
    // It has no step, because the lab's bake cannot give one the host's network.
    let image = "[images.a]\ntag = 'x'\nmatrix = { os = 'debian12', cuda = 'none' }\nfiles.'matrix.toml' = '/proof'";
    let project = rendered(&format!("registry = '{registry}'"), image);
    let built = images(Run::of(&mut build(&project, Engine::Docker, &["--builder", "default"])), 0);
    let docker = |words: &[&str]| {
        Run::of(Command::new("docker").args(words).current_dir(project.path("generated"))).exits(0)
    };
    let output = "a--x.output=type=oci,dest=../baked.tar,rewrite-timestamp=true";
    docker(&["buildx", "bake", "--no-cache", "--set", output, "a"]);
    docker(&["save", "--output", "../saved.tar", &format!("{registry}/a:x")]);
    for archive in ["baked.tar", "saved.tar"] {
        let report = project.json(&["inspect", archive]);
        assert_eq!(
            (&report["digest"], &report["verdict"]),
            (&built[0]["digest"], &"ok".into()),
            "{archive}"
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn two_images_with_one_tag_never_get_each_others_files() {
    let names = ["a", "b"].map(lab::unique);
    let project = unrendered(
        "",
        &names
            .each_ref()
            .map(|name| plain(name, "true") + &format!("files.{name} = '/own'\n"))
            .concat(),
    );
    names.iter().for_each(|name| project.write(name, &name[..1]));
    project.settle(&[]);
    for name in &names {
        let copy = fs::File::open(project.path(&format!("generated/{name}/x/files/1"))).unwrap();
        copy.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    Run::of(&mut build(&project, Engine::Docker, &[])).exits(0);
    for name in &names {
        assert_eq!(Engine::Docker.run(&format!("{name}:x"), "cat /own").exits(0).stdout, name[..1]);
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_image_is_for_its_platform_whatever_the_engines_default() {
    let project = rendered("", &plain("a", "uname -m >/machine"));
    let mut build = project.command(&["build", "--engine", "docker", "--output", "out"]);
    Run::of(build.env("DOCKER_DEFAULT_PLATFORM", "linux/arm64")).exits(0);
    project
        .run(&["check", "--image", "out/a/x.tar", "--gpu", "GH200"])
        .exits(1)
        .says("the image is for x86-64");
}
