//! What real registries and engines do that the lab's do not, acted out by stand-ins.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use serde_json::json;

use super::projects::{images, plain, statuses};
use super::stand_ins::{command, project, run};
use crate::support::server::{Reply, Request, Server, sha256};
use crate::support::{Project, Run};

/// An open registry, except where `quirk` answers. It is told whether the path is stored.
fn registry(quirk: impl Fn(&Request, bool) -> Option<Reply> + Send + Sync + 'static) -> Server {
    let stored: Mutex<BTreeMap<String, Vec<u8>>> = Mutex::default();
    Server::start(move |request| {
        let mut stored = stored.lock().unwrap();
        if let Some(reply) = quirk(request, stored.contains_key(&request.path)) {
            return reply;
        }
        match request.method.as_str() {
            "POST" => Reply::status(202).header("Location", "/upload"),
            "PUT" => {
                stored.insert(request.path.clone(), request.body.clone());
                Reply::status(201)
                    .header("Docker-Content-Digest", format!("sha256:{}", sha256(&request.body)))
            }
            _ => stored
                .get(&request.path)
                .map_or(Reply::status(404), |bytes| Reply::ok(bytes.clone())),
        }
    })
}

fn error(status: u16, message: &str) -> Reply {
    Reply::status(status).body(json!({ "errors": [{ "message": message }] }).to_string())
}

fn to_publish(server: &Server) -> Project {
    project(&format!("registry = '{}/team'", server.address), &plain("a", "true"))
}

fn reads_manifest(request: &Request) -> bool {
    request.path.contains("/manifests/") && request.method != "PUT"
}

#[test]
fn a_registry_that_hides_its_manifests_can_still_be_pushed_to() {
    let harbor = registry(|request, has| {
        (reads_manifest(request) && has).then(|| error(412, "not scanned"))
    });
    let strict =
        registry(|request, has| (reads_manifest(request) && !has).then(|| error(403, "Forbidden")));
    for server in [harbor, strict] {
        assert_eq!(statuses(&images(run(&to_publish(&server), "publish"), 0)), ["published"]);
        assert!(
            server
                .requests()
                .iter()
                .any(|it| it.method == "PUT" && it.path.ends_with("/manifests/x"))
        );
    }
}

#[test]
fn a_rate_limit_that_comes_as_403_is_waited_for() {
    let limited = |tries| {
        registry(move |request, _| {
            let is_limited = request.method == "PUT" && request.attempt < tries;
            is_limited.then(|| {
                error(403, "You have exceeded a secondary rate limit").header("Retry-After", 0)
            })
        })
    };
    run(&to_publish(&limited(2)), "publish").exits(0);
    run(&to_publish(&limited(99)), "publish").exits(2).says("wait for its rate limit");
}

#[test]
fn the_right_to_push_each_image_is_tried_before_any_is_built() {
    for (status, message) in [(403, "denied"), (404, "The repository does not exist")] {
        let server = registry(move |request, _| {
            (request.method == "POST" && request.path.contains("/team/b/"))
                .then(|| error(status, message))
        });
        let tables = plain("a", "true") + &plain("b", "true");
        let project = project(&format!("registry = '{}/team'", server.address), &tables);
        run(&project, "publish").exits(2).says("cannot push b, so nothing was built");
        assert!(!project.path("calls").exists());
        assert!(server.requests().iter().any(|request| request.method == "DELETE"));
    }
}

#[test]
fn podmans_logins_are_found_by_file_and_by_namespace() {
    let server = registry(|request, _| {
        let is_known = request.header("authorization") == "Basic bWU6cHc=";
        (!is_known).then(|| Reply::status(401).header("WWW-Authenticate", "Basic realm=\"r\""))
    });
    let address = server.address.to_string();
    for (file, key) in [
        ("run/containers/auth.json", format!("{address}/team")),
        ("home/.config/containers/auth.json", format!("{address}/team/a")),
    ] {
        let project = to_publish(&server);
        let auths = json!({ &address: { "auth": "bm86bm8=" }, key: { "auth": "bWU6cHc=" } });
        project.write(file, json!({ "auths": auths }).to_string());
        let mut publish = command(&project, "publish");
        publish.env("HOME", project.path("home")).env("XDG_RUNTIME_DIR", project.path("run"));
        Run::of(publish.env_remove("XDG_CONFIG_HOME")).exits(0);
    }
}

#[test]
fn oauth_gets_its_scopes_in_one_field() {
    let server = registry(|request, _| match request.path.as_str() {
        "/token" => Some(Reply::json(&json!({ "access_token": "t" }))),
        _ => request.header("authorization").is_empty().then(|| Reply::wants_token(request)),
    });
    let tables = plain("a", "true") + &plain("b", "true");
    let project = project(&format!("registry = '{}'", server.address), &tables);
    let auths = json!({ server.address.to_string(): { "identitytoken": "refresh" } });
    project.write("config.json", json!({ "auths": auths }).to_string());
    run(&project, "publish").exits(0);
    let both = "scope=repository%3Ab%3Apull%2Cpush+repository%3Aa%3Apull&";
    assert!(server.requests().iter().any(|request| request.body.starts_with(both.as_bytes())));
}

const TLS_SERVER: &str = "
import http.server, ssl
server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('own.cert', 'own.key')
tls.load_verify_locations('ca.crt')
tls.verify_mode = ssl.CERT_REQUIRED
def accept(plain=server.socket):
    connection, peer = plain.accept()
    if connection.recv(1, 2) == b'G':
        connection.recv(4096)
        connection.sendall(b'HTTP/1.0 400 Bad Request\\r\\n\\r\\n')
        connection.close()
        raise OSError
    return tls.wrap_socket(connection, server_side=True), peer
server.get_request = accept
print(server.server_port, flush=True)
server.serve_forever()
";

#[test]
#[ignore = "needs the lab"]
fn a_registrys_own_certificates_come_from_certs_d() {
    let project = Project::empty();
    let make = "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        $new -subj /CN=ca -keyout ca.pem -out ca.crt
        $new -subj /CN=own -keyout own.key -out own.cert -CA ca.crt -CAkey ca.pem \
          -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    project.shell(make).exits(0);
    let mut server = Command::new("/usr/bin/python3");
    server
        .args(["-c", TLS_SERVER])
        .current_dir(project.root())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut server = server.spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let ask = || {
        let mut inspect = project.command(&["inspect", &format!("127.0.0.1:{port}/a:1")]);
        Run::of(inspect.env("HOME", project.root()).env("IMAGEGEN_HTTP_RETRIES", "0"))
    };
    let without = ask();
    for name in ["ca.crt", "own.cert", "own.key"] {
        project.write(
            &format!(".config/containers/certs.d/127.0.0.1:{port}/{name}"),
            project.read(name),
        );
    }
    let with = ask();
    server.kill().and(server.wait().map(drop)).unwrap();
    without.exits(2).says("certificate");
    with.exits(2).says("has no such image");
}

#[test]
fn an_engine_that_cannot_read_a_recipe_is_refused_by_name() {
    let project = project("", &plain("a", "true"));
    let mut old_docker = command(&project, "build");
    Run::of(old_docker.env("DRIVER", "docker").env("SERVER", "20.10.24"))
        .exits(2)
        .says("Docker 23");
    project.write_program(
        "bin/buildah",
        "#!/bin/sh\necho 'buildah version 1.33.7 (image-spec 1.1.0)'",
    );
    project.write_program("bin/podman", "#!/bin/sh\necho 1.28.2");
    for (engine, found) in
        [("buildah", "this is Buildah 1.33.7"), ("podman", "includes Buildah 1.28.2")]
    {
        let mut build = project.command(&["build", "--engine", engine]);
        Run::of(build.env("PATH", project.path("bin")))
            .exits(2)
            .says("need Buildah 1.36")
            .says(found);
    }
}

#[test]
fn an_image_is_loaded_unless_that_is_turned_off() {
    let project = project("", &plain("a", "true"));
    run(&project, "build --no-load").exits(0);
    assert!(!project.read("calls").contains("\nload"));
    run(&project, "build").exits(0);
    assert!(project.read("calls").contains("\nload"));
}
