//! Reading from registries that ask for tokens, limit rates and drop connections.

use serde_json::json;

use super::elf::Elf;
use super::fixtures::{Image, Layer, MANIFEST, Report};
use crate::support::server::{Reply, Request, Server};
use crate::support::{Project, Run};

/// `me:hunter2`.
const BASIC: &str = "bWU6aHVudGVyMg==";

fn image() -> Image {
    Layer::cuda10().elf("opt/k.so", Elf::default().kernels("sm_70", [10, 0])).image()
}

/// Serves `image` under any name, behind an index that also lists what must be passed over.
pub fn serve(image: &Image, request: &Request) -> Reply {
    let entry = |os, architecture, digest: &str| json!({ "digest": digest, "size": 1, "platform": { "os": os, "architecture": architecture } });
    let absent = format!("sha256:{}", "0".repeat(64));
    match request.path.rsplit('/').next().unwrap() {
        "" => Reply::ok("{}"),
        "1" if request.header("accept").contains(MANIFEST) => Reply::json(&json!({ "manifests": [
            entry("unknown", "unknown", &absent), entry("linux", "arm64", &absent), entry("linux", "amd64", image.digest()),
        ]})),
        digest => image
            .blobs
            .get(digest)
            .map_or(Reply::status(404), |bytes| Reply::ranged(request, bytes)),
    }
}

fn inspect(server: &Server, project: &Project) -> Run {
    let mut command = project.command(&[
        "inspect",
        &format!("{}/team/app:1", server.address),
        "--format",
        "json",
    ]);
    command.env("DOCKER_CONFIG", project.root()).env("IMAGEGEN_HTTP_TIMEOUT", "2");
    Run::of(command.env("PATH", project.root()))
}

#[track_caller]
fn assert_read(run: Run) {
    let report = Report::of(run).finds("");
    assert_eq!(report.0["digest"], image().digest());
    assert!(report.paths().contains(&"/opt/k.so"));
}

fn is_blob(request: &Request) -> bool {
    request.path.contains("/blobs/")
}

#[test]
fn a_token_is_renewed_when_it_expires_and_never_follows_a_redirect() {
    let storage = Server::start(|request| serve(&image(), request));
    let elsewhere = storage.url("");
    let server = Server::start(move |request| {
        match (request.path.as_str(), request.header("authorization")) {
            ("/token", login) if login == format!("Basic {BASIC}") => {
                Reply::json(&json!({ "access_token": format!("t{}", request.attempt) }))
            }
            (_, "Bearer t0") if !is_blob(request) => serve(&image(), request),
            (_, "Bearer t1") => Reply::redirect(&format!("{elsewhere}{}", request.path)),
            _ => Reply::wants_token(request),
        }
    });
    let project = Project::empty();
    project.write(
        "config.json",
        json!({ "auths": { server.address.to_string(): { "auth": BASIC } } }).to_string(),
    );
    assert_read(inspect(&server, &project));
    assert!(storage.requests().iter().all(|request| request.header("authorization").is_empty()));
    let asked = server.requests().into_iter().find(|request| request.path == "/token").unwrap();
    assert_eq!(asked.query, "scope=repository%3Ateam%2Fapp%3Apull&service=test");
}

#[test]
fn credentials_come_from_a_helper_and_are_never_printed() {
    let server =
        Server::start(|request| match request.header("authorization").strip_prefix("Basic ") {
            Some(BASIC) => serve(&image(), request),
            other => Reply::status(401)
                .header("WWW-Authenticate", "Basic realm=\"x\"")
                .body(format!("{other:?}")),
        });
    let project = Project::empty();
    inspect(&server, &project).exits(2).says("docker login");
    project.write(
        "config.json",
        json!({ "credHelpers": { server.address.to_string(): "t" } }).to_string(),
    );
    inspect(&server, &project).exits(2).says("does not work");
    let with_helper = |secret: &str, status: u8| {
        let answer = json!({ "Username": "me", "Secret": secret });
        project.write_program(
            "docker-credential-t",
            format!("#!/bin/sh\nread -r server\necho '{answer}'\nexit {status}\n"),
        );
        inspect(&server, &project)
    };
    assert_read(with_helper("hunter2", 0));
    for refused in [with_helper("hunter3", 0), with_helper("hunter2", 1)] {
        let printed = format!("{:?}", refused.exits(2));
        assert!(!printed.contains("hunter") && !printed.contains(&BASIC[..8]), "{printed}");
    }
}

#[test]
fn an_identity_token_is_exchanged() {
    let server = Server::start(|request| match request.header("authorization") {
        "Bearer t" => serve(&image(), request),
        _ if String::from_utf8_lossy(&request.body).contains("refresh_token=mine") => {
            Reply::json(&json!({ "token": "t" }))
        }
        _ => Reply::wants_token(request),
    });
    let project = Project::empty();
    project.write(
        "config.json",
        json!({ "auths": { server.address.to_string(): { "identitytoken": "mine" } } }).to_string(),
    );
    assert_read(inspect(&server, &project));
}

#[test]
fn rate_limits_silence_stalls_and_cuts_are_outlasted() {
    let server = Server::start(|request| match (is_blob(request), request.attempt) {
        (false, 0) if request.path.ends_with("/1") => Reply::rate_limited(1),
        (false, 1) if request.path.ends_with("/1") => Reply::silence(),
        (true, 0) => serve(&image(), request).cut_at(10),
        (true, 1) => serve(&image(), request).stall_at(5),
        _ => serve(&image(), request),
    });
    assert_read(inspect(&server, &Project::empty()));
    assert!(server.requests().iter().any(|request| request.header("range") == "bytes=15-"));
}

#[test]
fn a_server_without_ranges_is_read_again_from_the_start() {
    let server = Server::start(|request| {
        let reply = serve(
            &image(),
            &Request { headers: [("accept".into(), MANIFEST.into())].into(), ..request.clone() },
        );
        if is_blob(request) && request.attempt == 0 { reply.cut_at(10) } else { reply }
    });
    assert_read(inspect(&server, &Project::empty()));
}

#[test]
fn what_never_gets_better_is_an_error() {
    let failing =
        |reply: fn(&Request) -> Reply| {
            let server = Server::start(move |request| {
                if is_blob(request) { reply(request) } else { serve(&image(), request) }
            });
            inspect(&server, &Project::empty()).exits(2)
        };
    failing(|_| Reply::rate_limited(21_600)).says("429 Too Many Requests");
    failing(|_| Reply::ok("{}")).says("its content is corrupt");
    failing(|request| Reply::redirect(&request.path)).says("too many redirects");
    failing(|request| serve(&image(), request).cut_at(3)).says("the download broke off after");
    let empty = Server::start(|_| Reply::status(404));
    inspect(&empty, &Project::empty()).exits(2).says("has no such image");
}
