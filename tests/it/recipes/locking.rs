//! `imagegen lock`, against servers that misbehave.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::components;
use crate::support::git::git;
use crate::support::lab::wait_until;
use crate::support::server::{Reply, Server, sha256};
use crate::support::{Project, Run};

const MANIFEST: &str =
    r#"{"schemaVersion":2,"mediaType":"application/vnd.oci.image.index.v1+json","manifests":[]}"#;

fn from_source(source: &str) -> Project {
    Project::with_matrix(&format!(
        "[images.tool]\nmatrix = {{ tool = \"1\" }}\n[components.tool]\nbuild = \"make\"\nversions.\"1\".source = {source}\n"
    ))
}

fn lock_command(project: &Project, args: &[&str]) -> Command {
    let mut command = project.command(&[&["lock"], args].concat());
    command.env("XDG_CACHE_HOME", project.path("cache"));
    command
}

fn lock(project: &Project, args: &[&str]) -> Run {
    Run::of(&mut lock_command(project, args))
}

/// A server of one file, which can be changed or taken away.
fn changeable(first: &str) -> (Server, Arc<Mutex<Option<String>>>) {
    let file = Arc::new(Mutex::new(Some(first.to_owned())));
    let served = file.clone();
    (
        Server::start(move |_| {
            served.lock().unwrap().clone().map_or(Reply::status(404), Reply::ok)
        }),
        file,
    )
}

#[test]
fn a_file_is_hashed_through_a_redirect_a_429_a_stall_and_a_short_body() {
    let body = "source ".repeat(5000);
    let served = body.clone();
    let server = Server::start(move |request| match (request.path.as_str(), request.attempt) {
        ("/tool.tar.gz", _) => Reply::redirect("/moved"),
        (_, 0) => Reply::rate_limited(0),
        (_, 1) => Reply::ok(served.clone()).cut_at(100),
        (_, 2) => Reply::ranged(request, served.as_bytes()).stall_at(100),
        _ => Reply::ranged(request, served.as_bytes()),
    });
    let project = from_source(&format!("{{ url = \"{}\" }}", server.url("/tool.tar.gz")));
    project.run(&["render"]).exits(1).says("unpinned");
    Run::of(lock_command(&project, &[]).env("IMAGEGEN_HTTP_TIMEOUT", "1")).exits(0);
    project.run(&["render"]).exits(0);
    assert!(project.read("generated/tool/1/Dockerfile").contains(&sha256(&body)));
    assert!(project.read("matrix.lock").contains("size = 35000"));

    let asked = server.requests().len();
    lock(&project, &[]).exits(0).says("no pin in matrix.lock has changed");
    assert_eq!(server.requests().len(), asked);
}

#[test]
fn a_tag_becomes_a_digest_and_moves_only_on_update() {
    let manifest = Arc::new(Mutex::new(MANIFEST.to_owned()));
    let served = manifest.clone();
    let server = Server::start(move |request| match request.path.as_str() {
        "/token" => Reply::json(&json!({ "token": "pass" })),
        _ if request.header("authorization") != "Bearer pass" => Reply::wants_token(request),
        _ if request.attempt == 1 => Reply::rate_limited(0),
        _ => Reply::ok(served.lock().unwrap().clone())
            .header("Content-Type", "application/vnd.oci.image.index.v1+json"),
    });
    let project = Project::with_matrix(&format!(
        "[images.a]\nmatrix.os = \"debian12\"\n[systems.debian12]\nimage = \"debian:12\"\n[mirrors]\n\"docker.io\" = \"{}\"",
        server.address
    ));
    lock(&project, &[]).exits(0);
    let first = format!("\"debian:12\" = \"{}\"", sha256(MANIFEST));
    assert!(project.read("matrix.lock").contains(&first));

    manifest.lock().unwrap().push('\n');
    lock(&project, &[]).exits(0);
    assert!(project.read("matrix.lock").contains(&first));
    lock(&project, &["--update"]).exits(0).says(&sha256(format!("{MANIFEST}\n")));
    lock(&project, &["--update", "debain12"]).exits(2).says("holds nothing called");
}

#[test]
fn a_changed_file_is_an_error_and_a_dead_link_is_found() {
    let (server, file) = changeable("one");
    let registry = Server::start(|_| {
        Reply::ok(MANIFEST).header("Content-Type", "application/vnd.oci.image.index.v1+json")
    });
    let project = from_source(&format!("{{ url = \"{}\" }}", server.url("/tool.tar.gz")));
    let systems = format!("[systems.debian12]\nimage = \"{}/debian:12\"", registry.address);
    project.write(
        "matrix.toml",
        project.read("matrix.toml").replace("{ tool", "{ os = \"debian12\", tool") + &systems,
    );
    lock(&project, &[]).exits(0);
    lock(&project, &["--verify"]).exits(0).says("2 pins checked");
    let locked = project.read("matrix.lock");

    *file.lock().unwrap() = Some("two".into());
    lock(&project, &["--update", "tool"]).exits(2).says("has changed").says(&sha256("two"));
    lock(&project, &["--verify"]).exits(1).says("its hash has changed");
    *file.lock().unwrap() = None;
    lock(&project, &["--verify", "--links-only"]).exits(1).says("404");
    assert_eq!(project.read("matrix.lock"), locked);

    // Written in the matrix, the new hash is the user's own decision.
    project.edit("matrix.toml", "gz\" }", &format!("gz\", sha256 = \"{}\" }}", sha256("two")));
    project.run(&["render"]).exits(0);
    assert!(project.read("matrix.lock").contains(&sha256("two")));
}

#[test]
fn a_failed_or_interrupted_run_leaves_the_old_lock() {
    let server = Server::start(|request| match request.path.as_str() {
        "/gone" => Reply::status(404),
        "/silent" => Reply::silence(),
        _ => Reply::ok("fine"),
    });
    let project = from_source(&format!("{{ url = \"{}\" }}", server.url("/first")));
    lock(&project, &[]).exits(0);
    let locked = project.read("matrix.lock");

    project.edit(
        "matrix.toml",
        "/first\" }",
        &format!("/a\" }}\ndownloads = [{{ url = \"{}\" }}]", server.url("/gone")),
    );
    lock(&project, &[]).exits(2).says("404").says("matrix.lock is as it was");
    project.edit("matrix.toml", "/gone", "/silent");
    let mut child = project
        .command(&["lock"])
        .env("XDG_CACHE_HOME", project.path("cache"))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("lock asks for the file", || {
        server.requests().iter().any(|request| request.path == "/silent")
    });
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(project.read("matrix.lock"), locked);
}

#[test]
fn git_tags_and_branches_become_commits() {
    let upstream = Project::empty();
    let git = |args: &str| git(upstream.root(), &Vec::from_iter(args.split(' '))).trim().to_owned();
    let commit = |message: &str| {
        git(&format!("commit --allow-empty -m {message}"));
        git("update-server-info");
        git("rev-parse HEAD")
    };
    git("init --initial-branch main");
    let first = commit("first");
    git("tag -a v1 -m one");
    let second = commit("second");
    let root = upstream.path(".git");
    let server = Server::start(move |request| {
        std::fs::read(root.join(&request.path[1..])).map_or(Reply::status(404), Reply::ok)
    });

    let project = from_source(&format!("{{ git = \"{}\", rev = \"v1\" }}", server.url("/")));
    lock(&project, &[]).exits(0);
    assert!(project.read("matrix.lock").contains(&format!("#v1\" = \"{first}\"")));
    project.edit("matrix.toml", "v1", "main");
    lock(&project, &[]).exits(0);
    let third = commit("third");
    lock(&project, &[]).exits(0);
    assert!(project.read("matrix.lock").contains(&second));
    lock(&project, &["--update", "tool"]).exits(0).says(&third);
    project.edit("matrix.toml", "main", &first[..9]);
    lock(&project, &[]).exits(0);
    assert!(project.read("matrix.lock").contains(&first));
    project.edit("matrix.toml", &first[..9], "nowhere");
    lock(&project, &[]).exits(2).says("no tag or branch `nowhere`");
}

#[test]
fn releases_newer_than_the_catalog_come_from_nvidias_manifests() {
    let archive =
        |path: &str| json!({ "relative_path": path, "sha256": sha256(path), "size": "10" });
    let cuda = json!({ "cuda_cudart": { "linux-x86_64": archive("cudart.tar.xz"), "linux-sbsa": archive("arm.tar.xz") } });
    let cudnn = json!({ "cudnn": { "version": "9.90.0.7", "linux-x86_64": { "cuda13": archive("cudnn.tar.xz") } } });
    let server = Server::start(move |request| match request.path.as_str() {
        "/cuda/redist/" => {
            Reply::ok("<a href='redistrib_13.5.0.json'> <a href='redistrib_13.5.9.json'>")
        }
        "/cudnn/redist/" => Reply::ok("<a href='redistrib_9.90.0.json'>"),
        "/cuda/redist/redistrib_13.5.9.json" | "/cuda/redist/redistrib_12.8.2.json" => {
            Reply::json(&cuda)
        }
        "/cudnn/redist/redistrib_9.90.0.json" => Reply::json(&cudnn),
        _ => Reply::status(404),
    });
    let project = Project::with_matrix(&format!(
        "[images.a]\nmatrix = {{ cuda = \"13.5\", cudnn = \"9.90\" }}\n\
         [mirrors]\n\"https://developer.download.nvidia.com/compute/\" = \"{}\"",
        server.url("/")
    ));
    project.run(&["render"]).exits(2).says("`imagegen lock` looks for releases");
    lock(&project, &[]).exits(0);
    assert_eq!(
        (&components(&project)["cuda"], &components(&project)["cudnn"]),
        (&json!("13.5.0"), &json!("9.90.0.7"))
    );
    lock(&project, &["--update", "cuda"]).exits(0).says("13.5.0 -> 13.5.9");
    project.run(&["render"]).exits(0);
    let pins =
        |name: &str| project.read(&format!("generated/a/cuda13.5-cudnn9.90/pins/{name}.txt"));
    let recipe = pins("cuda") + &pins("library-cudnn");
    assert!(recipe.contains(&sha256("cudart.tar.xz")) && recipe.contains(&sha256("cudnn.tar.xz")));
    assert!(!project.read("matrix.lock").contains("127.0.0.1"));

    // The catalog has the hash of this manifest, and the server's is another file.
    project.edit("matrix.toml", "\"13.5\", cudnn = \"9.90\"", "\"12.8.2\"");
    lock(&project, &[]).exits(2).says("has changed");
}

#[test]
fn a_missing_tool_comes_with_its_install_command() {
    for (packages, advice) in
        [("pip = [\"six\"]", "pip install uv"), ("conda = [\"six\"]", "micro.mamba.pm")]
    {
        let project = Project::with_matrix(&format!("[images.a]\n{packages}"));
        Run::of(project.command(&["lock"]).env("PATH", "")).exits(2).says(advice);
    }
}

#[test]
fn a_page_that_stands_in_for_a_file_is_not_pinned() {
    for (body, what) in [
        ("\n<!DOCTYPE html><title>Sign in</title>", "an HTML page"),
        ("<?xml version=\"1.0\"?><Error/>", "XML or JSON"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("", "empty"),
    ] {
        let server = Server::start(move |request| match request.path.as_str() {
            "/login.html" => Reply::ok(body),
            _ => Reply::redirect("/login.html"),
        });
        let project = from_source(&format!("{{ url = \"{}\" }}", server.url("/tool.tar.gz")));
        lock(&project, &[]).exits(2).says(what);
        assert!(!project.path("matrix.lock").exists());
    }
}

#[test]
fn a_pin_that_cannot_be_updated_holds_back_no_other() {
    let (files, file) = changeable("one");
    let (registry, manifest) = changeable(MANIFEST);
    let project = from_source(&format!("{{ url = \"{}\" }}", files.url("/tool.tar.gz")));
    let systems = format!("[systems.debian12]\nimage = \"{}/debian:12\"", registry.address);
    project.write(
        "matrix.toml",
        project.read("matrix.toml").replace("{ tool", "{ os = \"debian12\", tool") + &systems,
    );
    lock(&project, &[]).exits(0);

    *file.lock().unwrap() = None;
    *manifest.lock().unwrap() = Some(format!("{MANIFEST}\n"));
    let report = lock(&project, &["--update", "--format", "json"]).exits(2).says("404").json();
    assert_eq!(report["stuck"].as_array().unwrap().len(), 1);
    let locked = project.read("matrix.lock");
    assert!(locked.contains(&sha256("one")) && locked.contains(&sha256(format!("{MANIFEST}\n"))));
}
