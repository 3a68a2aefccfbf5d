//! What the lab's engines cannot show, with a script in the place of `docker`.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Mutex;

use serde_json::json;

use super::fixtures::{Layer, findings};
use super::projects::{images, plain, statuses};
use crate::support::git::commit_all;
use crate::support::server::{Reply, Server, sha256};
use crate::support::{Project, Run};

const DOCKER: &str = r#"#!/bin/sh
case "$1 $2" in
  "buildx version") echo "github.com/docker/buildx ${BUILDX:-v0.20.1} 0000000" ;;
  "buildx inspect") printf 'Driver: %s\nBuildKit version: v0.31.2\n' "${DRIVER:-kubernetes}" ;;
  "info --format") echo '{"ServerVersion": "'"${SERVER:-26.1.5}"'", "DriverStatus": [["Backing Filesystem", "extfs"]]}' ;;
  "load --input") echo load >>calls ;;
  "save --output") cp image.tar "$3" ;;
  "buildx build")
    echo "$*" >>calls
    [ -z "$FAILS_WITH" ] || { echo "$FAILS_WITH" && exit 1; }
    mkdir -p running && touch "running/$$" && sleep 0.3 && ls running | wc -l >>together && rm "running/$$"
    for word; do
      case $word in
        *dest=*) path=${word#*dest=} && cp image.tar "${path%?}" ;;
        --secret=id=pip*) cat "${word#*src=}" >pip.conf ;;
      esac
    done ;;
esac
"#;

pub fn project(head: &str, tables: &str) -> Project {
    let base =
        format!("[systems.debian12]\nimage = 'base.example/debian:12@sha256:{}'", sha256("base"));
    let project = Project::with_matrix(&format!("{head}\n{base}\n{tables}"));
    project.write_program("bin/docker", DOCKER);
    project.write("image.tar", Layer::system().image().layout().tar());
    project.run(&["render"]).exits(0);
    project
}

pub fn command(project: &Project, words: &str) -> Command {
    let mut command = project.command(&Vec::from_iter(
        words.split(' ').chain(["--engine", "docker", "--format", "json"]),
    ));
    command.env("PATH", format!("{}:/usr/bin:/bin", project.path("bin").display()));
    command.env("DOCKER_CONFIG", project.root());
    command
}

pub fn run(project: &Project, words: &str) -> Run {
    Run::of(&mut command(project, words))
}

fn five() -> String {
    ["a", "b", "c", "d", "e"].map(|name| plain(name, "true")).concat()
}

#[test]
fn limits_go_to_a_builder_that_takes_them_and_otherwise_there_is_a_warning() {
    let project = project("budget = { memory = '2GiB', cpus = 3 }", &plain("a", "true"));
    run(&project, "build --builder cluster").exits(0).says("memory and CPUs are not enforced");
    assert!(
        project.read("calls").contains("--builder=cluster")
            && !project.read("calls").contains("--resource")
    );
    let new =
        Run::of(command(&project, "build --quiet").env("BUILDX", "v0.35.0-desktop.1")).exits(0);
    assert_eq!(new.stderr, "");
    assert!(
        ["--resource=memory=2147483648", "--resource=cpu-quota=300000"]
            .iter()
            .all(|flag| project.read("calls").contains(flag))
    );
}

#[test]
fn the_classic_image_store_builds_but_does_not_publish() {
    let project = project("", &plain("a", "true"));
    Run::of(command(&project, "build").env("DRIVER", "docker"))
        .exits(0)
        .says("classic image store");
    for words in ["publish --dry-run", "build --verify-reproducible"] {
        Run::of(command(&project, words).env("DRIVER", "docker"))
            .exits(2)
            .says("--builder imagegen");
    }
}

#[test]
fn without_an_engine_each_reason_is_given() {
    let project = project("", &plain("a", "true"));
    let run = Run::of(project.command(&["build"]).env("PATH", project.root()));
    run.exits(2).says("docker is not installed").says("podman is not installed");
}

#[test]
fn a_long_error_of_the_engine_keeps_its_cause_and_loses_its_password() {
    let project = project("", &plain("a", "true"));
    let mut build = project.command(&["build", "--engine", "docker"]);
    build.env("PATH", format!("{}:/usr/bin:/bin", project.path("bin").display()));
    build.env(
        "FAILS_WITH",
        format!(
            "ERROR: {}https://me:hunter2@a.example: no such host",
            "failed to solve: ".repeat(30)
        ),
    );
    Run::of(&mut build)
        .exits(1)
        .says("| ERROR: failed")
        .says("https://me:*******@a.example: no such host");
}

#[test]
fn no_more_builds_run_at_once_than_were_allowed() {
    let project = project("", &five());
    assert_eq!(statuses(&images(run(&project, "build --parallel 2"), 0)), ["built"; 5]);
    assert!(project.read("together").lines().all(|count| ["1", "2"].contains(&count.trim())));
}

#[test]
fn shards_cover_every_tag_once() {
    let project = project("", &five());
    let tags = |shard| {
        images(run(&project, &format!("build --shard {shard}")), 0)
            .into_iter()
            .map(|image| image["tag"].clone())
    };
    assert_eq!(
        Vec::from_iter(["1/3", "2/3", "3/3", "6/6"].into_iter().flat_map(tags)),
        ["a:x", "b:x", "c:x", "d:x", "e:x"]
    );
    run(&project, "build --shard 0/3").exits(2).says("from 1 to N");
}

#[test]
fn only_what_changed_since_a_revision_is_built() {
    let project = project("", &(plain("a", "echo 1") + &plain("b", "true")));
    commit_all(project.root());
    project.edit("matrix.toml", "echo 1", "echo 2");
    let stale = images(run(&project, "build"), 1);
    assert_eq!(statuses(&stale), ["stale", "built"]);
    assert!(stale[0]["error"].as_str().unwrap().contains("imagegen render"));
    project.run(&["render"]).exits(0);
    let changed = images(run(&project, "build --changed-since HEAD"), 0);
    assert_eq!((changed.len(), &changed[0]["tag"]), (1, &json!("a:x")));
}

#[test]
fn an_index_password_travels_as_a_secret() {
    let project = project("", &plain("a", "true"));
    let run = Run::of(
        command(&project, "build").env("PIP_INDEX_URL", "https://me:hunter2@index.example/simple"),
    )
    .exits(0);
    assert!(project.read("pip.conf").contains("index-url = https://me:hunter2@"));
    assert!(
        !format!("{run:?}{}{}", project.read("calls"), project.read(".imagegen/logs/a/x.log"))
            .contains("hunter2")
    );

    // `lock` follows uv's variable too, so the build must.
    project.write("own.conf", "[global]\nindex-url = https://file.example/simple\n");
    let mut build = command(&project, "build");
    build
        .env("PIP_CONFIG_FILE", project.path("own.conf"))
        .env("UV_DEFAULT_INDEX", "https://uv.example/simple");
    Run::of(build.env_remove("PIP_INDEX_URL")).exits(0);
    assert!(project.read("pip.conf").contains("uv.example"));
}

#[test]
fn a_broken_promise_is_refused_before_anything_is_built() {
    let tables = "[hosts]\nold = { driver = '410.73', gpus = ['V100'] }\nvague = { driver = '580.65.06', gpus = ['X9'] }\n";
    let image = |name| {
        format!(
            "[images.{name}]\nruns-on = ['{name}']\nbase = 'base.example/c:1@sha256:{}'\nmatrix = {{ os = 'debian12', cuda = '12.4' }}\n",
            sha256("c")
        )
    };
    let project = project("", &format!("{tables}{}{}", image("old"), image("vague")));
    let report = images(run(&project, "publish --dry-run"), 1);
    assert_eq!(
        [findings(&report[0]), findings(&report[1])],
        [["fail driver-too-old"], ["unknown fact-missing"]]
    );
    assert!(!project.path("calls").exists());
}

/// A registry behind a token service, whose first upload fails.
fn registry(known: BTreeMap<String, Vec<u8>>) -> Server {
    let stored = Mutex::new(known);
    Server::start(move |request| {
        let name = request.path.rsplit('/').next().unwrap();
        let mut stored = stored.lock().unwrap();
        match (request.method.as_str(), name) {
            (_, "token") if request.query.contains("pull%2Cpush") => {
                Reply::json(&json!({ "token": "t" }))
            }
            _ if request.header("authorization") != "Bearer t" => Reply::wants_token(request),
            ("POST", _) => Reply::status(202).header("Location", "../../upload?state=1"),
            ("PUT", "upload") if request.attempt == 0 => Reply::status(503),
            ("PUT", _) => {
                let digest = format!("sha256:{}", sha256(&request.body));
                stored.extend([
                    (digest, request.body.clone()),
                    (name.to_owned(), request.body.clone()),
                ]);
                Reply::status(201)
            }
            _ => stored.get(name).map_or(Reply::status(404), |bytes| Reply::ok(bytes.clone())),
        }
    })
}

#[test]
fn names_are_set_last_and_the_fixed_one_never_moves() {
    let digest = Layer::system().image().digest().to_owned();
    let fixed = format!("x-{}", &digest[7..19]);
    let publish = |server: &Server| {
        run(&project(&format!("registry = '{}'", server.address), &plain("a", "true")), "publish")
    };
    let written = |server: &Server| {
        let puts = server.requests().into_iter().filter(|request| request.method == "PUT");
        Vec::from_iter(puts.map(|request| request.path.rsplit('/').next().unwrap().to_owned()))
    };
    let empty = registry(BTreeMap::new());
    assert_eq!(images(publish(&empty), 0)[0]["digest"], digest);
    assert_eq!(written(&empty), ["upload", "upload", "upload", &digest, &fixed, "x"]);

    let taken = registry([(fixed, b"{}".to_vec())].into());
    publish(&taken).exits(2).says("must never move");
    assert_eq!(written(&taken), [""; 0]);
}
