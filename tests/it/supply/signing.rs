//! `[publish]`: attached documents and signatures, in a real registry and with the real cosign.

use std::process::Command;

use serde_json::Value;

use super::digest;
use crate::recipes::in_the_lab;
use crate::support::git::{commit_all, git};
use crate::support::server::{Reply, Server, sha256};
use crate::support::{Project, Run, lab};

const SETTINGS: &str =
    "[publish]\nattach = ['sbom', 'provenance']\nsign = { key = 'env://COSIGN_KEY' }\n";
const ACCEPT: &str =
    "Accept: application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json";

fn get(repository: &str, path: &str) -> Option<Value> {
    let url = format!("http://{}/v2/{repository}/{path}", lab::registry());
    serde_json::from_str(&Run::of(Command::new("curl").args(["-fsS", "-H", ACCEPT, &url])).stdout)
        .ok()
}

fn shell(project: &Project, script: &str) -> Run {
    project.shell(&format!("export COSIGN_PASSWORD=secret\n{script}"))
}

fn project(registry: &str, settings: &str) -> Project {
    let project = in_the_lab(&format!(
        "registry = '{registry}'\n{settings}[images.app]\ntag = 'one'\nmatrix.os = 'debian12'\nruns-on = []\n"
    ));
    project.settle(&[]);
    project
}

#[test]
#[ignore = "needs the lab"]
fn documents_and_signatures_are_there_before_any_tag_moves() {
    let team = lab::unique("signed");
    let (project, repository) =
        (project(&format!("{}/{team}", lab::registry()), SETTINGS), format!("{team}/app"));
    shell(
        &project,
        "for name in own other; do cosign generate-key-pair --output-key-prefix $name; done",
    )
    .exits(0);
    commit_all(project.root());
    let commit = git(project.root(), &["rev-parse", "HEAD"]);
    let publish = |password: &str, path: &str| {
        let mut command = project.command(&["publish", "--format", "json"]);
        command.env("COSIGN_KEY", project.read("own.key")).env("COSIGN_PASSWORD", password);
        Run::of(command.env("PATH", format!("{path}:{}", lab::var("PATH"))))
    };
    publish("wrong", "/nowhere").exits(2).says("cannot open the key");
    assert!(!project.path(".imagegen/logs").exists());

    let failing = Project::empty();
    failing.write_program(
        "cosign",
        "#!/bin/sh\n[ $1 != sign ] || exit 1\nPATH=${PATH#*:} exec cosign \"$@\"\n",
    );
    publish("secret", failing.root().to_str().unwrap()).exits(2).says("no tag has moved");
    let tags = || get(&repository, "tags/list").unwrap()["tags"].as_array().unwrap().clone();
    assert!(tags().iter().all(|tag| tag.as_str().unwrap().starts_with("sha256-")));

    let run = publish("secret", "/nowhere");
    let (report, image) = (run.json()["images"][0].clone(), digest(run));
    assert_eq!(image, digest(project.run(&["build", "--format", "json", "--no-load"])));
    let referrers = || {
        get(&repository, &format!("manifests/{}", image.replace(':', "-"))).unwrap()["manifests"]
            .clone()
    };
    let attached = |kind: &str| {
        let entry = referrers()
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["artifactType"] == kind)
            .unwrap()
            .clone();
        let manifest =
            get(&repository, &format!("manifests/{}", entry["digest"].as_str().unwrap())).unwrap();
        assert_eq!(manifest["subject"]["digest"], image);
        get(&repository, &format!("blobs/{}", manifest["layers"][0]["digest"].as_str().unwrap()))
            .unwrap()
    };
    assert_eq!(
        attached("application/spdx+json")["packages"][0]["checksums"][0]["checksumValue"],
        image[7..]
    );
    let statement = attached("application/vnd.in-toto+json");
    let inputs = &statement["predicate"]["buildDefinition"]["resolvedDependencies"];
    assert_eq!(statement["subject"][0]["digest"]["sha256"], image[7..]);
    assert_eq!(inputs[0]["digest"]["gitCommit"], commit.trim());
    assert_eq!(inputs[0]["annotations"]["modified"], false);
    assert_eq!(inputs[2]["digest"]["sha256"], sha256(project.read("matrix.lock")));

    let verify = |key: &str, version: &str| {
        let name = format!("{}/{repository}{version}", lab::registry());
        shell(
            &project,
            &format!(
                "cosign verify --key {key}.pub --insecure-ignore-tlog --allow-http-registry {name}"
            ),
        )
    };
    verify("own", ":one").exits(0);
    verify("own", &format!("@{}", report["attached"][0]["digest"].as_str().unwrap())).exits(0);
    assert_ne!(verify("other", ":one").code, Some(0));

    let before = referrers();
    assert_eq!(publish("secret", "/nowhere").exits(0).json()["images"][0]["status"], "unchanged");
    assert_eq!(referrers(), before);
}

#[test]
#[ignore = "needs the lab"]
fn a_registry_with_the_referrers_api_gets_no_extra_tag() {
    let stored = std::sync::Mutex::new(std::collections::BTreeMap::<String, Vec<u8>>::new());
    let registry = Server::start(move |request| {
        let (mut stored, path) = (stored.lock().unwrap(), request.path.as_str());
        match request.method.as_str() {
            _ if path.contains("/referrers/") => {
                Reply::json(&serde_json::json!({ "manifests": [] }))
            }
            "POST" => Reply::status(202).header("Location", "/upload"),
            "PUT" => {
                stored.insert(path.to_owned(), request.body.clone());
                Reply::status(201)
            }
            _ if path.contains("/manifests/") => {
                stored.get(path).map_or(Reply::status(404), |it| Reply::ok(it.clone()))
            }
            _ => Reply::status(200),
        }
    });
    project(&format!("{}/team", registry.address), "[publish]\nattach = ['sbom']\n")
        .run(&["publish"])
        .exits(0)
        .says("with its SBOM");
    let puts = Vec::from_iter(registry.requests().into_iter().filter(|it| it.method == "PUT"));
    assert!(String::from_utf8_lossy(&puts[1].body).contains("\"subject\""));
    let names = puts.iter().filter_map(|it| Some(it.path.split_once("/manifests/")?.1));
    let tags = Vec::from_iter(names.filter(|name| !name.starts_with("sha256:")));
    assert!(matches!(tags[..], [fixed, "one"] if fixed.starts_with("one-")), "{tags:?}");
}

#[test]
fn the_workflow_gets_only_what_its_way_of_signing_needs() {
    let workflow = |sign: &str| {
        let project = Project::with_matrix(&format!(
            "registry = 'registry.example/team'\n[ci]\nschedule = '0 4 * * 1'\ninstall = 'true'\n\
             [publish]\nattach = ['sbom']\n{sign}\n[images.a]\nmatrix.cuda = '12.6'\n"
        ));
        project.run(&["render"]).exits(0);
        let text = project.read(".github/workflows/imagegen-publish.yml");
        ["cosign-installer@", "id-token: write", "KEY: ${{ secrets.KEY }}"]
            .map(|part| text.contains(part))
    };
    assert_eq!(workflow(""), [false, false, false]);
    assert_eq!(workflow("sign = 'keyless'"), [true, true, false]);
    assert_eq!(workflow("sign.key = 'env://KEY'"), [true, false, true]);
    Project::with_matrix("[publish]\nsign = 'keyles'\n").run(&["list"]).exits(2).says("keyless");
}
