//! Bundles, and builds from them where there is no network.

use std::fs;
use std::process::Command;

use super::{digest, locking, sbom};
use crate::recipes::in_the_lab;
use crate::support::files::tree;
use crate::support::lab::{self, Engine, Served, build};
use crate::support::server::{Reply, Server, sha256};
use crate::support::{IMAGEGEN, Project, Run, repository};

fn offline(project: &Project, program: &str, args: &[&str]) -> Run {
    let mut command = Command::new(repository().join("tests/lab/offline"));
    Run::of(command.arg(program).args(args).current_dir(project.root()))
}

fn file_of(project: &Project, start: &str) -> String {
    let is_it = |path: &String| path.rsplit('/').next().unwrap().starts_with(start);
    tree(&project.path("bundle")).into_keys().find(is_it).unwrap()
}

#[test]
#[ignore = "needs the lab"]
fn the_manuals_command_builds_from_a_bundle_with_plain_docker() {
    let project = locking("[images.train]\ntag = 'latest'\nmatrix.os = 'debian12'\napt = ['bc']\n");
    project.settle(&[]);
    project.run(&["bundle", "--output", "bundle"]).exits(0);
    let manual = fs::read_to_string(repository().join("docs/supply-chain.md")).unwrap();
    let mut blocks = manual.split("```sh\n").map(|block| block.split("```").next().unwrap());
    let command = blocks.find(|block| block.contains("docker load")).unwrap();
    let script = format!(
        "{}\ndocker run --rm --network none train bc --version",
        command.replace("/archive/train", "$PWD/bundle")
    );
    offline(&project, "sh", &["-ec", &script]).exits(0).says("Free Software Foundation");
}

#[test]
#[ignore = "needs the lab"]
fn a_download_goes_on_where_it_was_cut_off() {
    let body = Vec::from_iter((0..100_000u32).map(|at| at as u8));
    let (hash, served) = (sha256(&body), body.clone());
    let server = Server::start(move |request| Reply::ranged(request, &served));
    let project = locking(&format!(
        "[images.a]\nmatrix.os = 'debian12'\ndownloads = [{{ url = '{}', sha256 = '{hash}', to = '/model' }}]\n",
        server.url("/model.bin")
    ));
    project.settle(&[]);
    project.run(&["bundle", "--output", "bundle"]).exits(0);
    let whole = project.path(&format!("bundle/files/{hash}/model.bin"));
    for (start, requests) in [(&body[..60_000], 1), (&[1; 60_000][..], 2)] {
        fs::remove_file(&whole).unwrap();
        project.write(&format!("bundle/partial/{hash}"), start);
        let before = server.requests().len();
        project.run(&["bundle", "--output", "bundle"]).exits(0);
        let new = server.requests().split_off(before);
        assert_eq!((new[0].header("range"), new.len()), ("bytes=60000-", requests));
        assert_eq!(fs::read(&whole).unwrap(), body);
    }
}

#[test]
#[ignore = "needs the lab"]
fn only_a_bundle_is_read_or_written_as_one() {
    let project = in_the_lab("[images.a]\nmatrix.os = 'debian12'\n");
    project.settle(&[]);
    project.write("mine/notes.txt", "mine");
    project.run(&["bundle", "--output", "mine"]).exits(2).says("holds other files");
    project.run(&["build", "--bundle", "mine"]).exits(2).says("is not a bundle");
    assert_eq!(tree(&project.path("mine")).len(), 1);
}

mod large {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_bundle_builds_the_same_image_with_no_network_and_the_sbom_lists_it() {
        let served = Served::new();
        let inner = served.repository("inner", "echo inner >file");
        let outer = served.repository(
        "outer",
        &format!(
            "git init -q; git submodule -q add {inner} 'sub folder'; echo true >run; chmod +x run"
        ),
    );
        let name = lab::unique("bundled");
        let project = locking(&format!(
            "[images.{name}]\nprovider = 'wheels'\nlibraries = []\napt = ['bc']\npip = ['six', 'setuptools']\n\
         matrix = {{ os = 'debian12', cuda = '13.0', python = '3.12' }}\n\
         downloads = [{{ git = '{outer}', rev = 'v1.0', to = '/opt/outer' }}, {{ url = '{}', to = '/opt/data' }}]\n\
         proof = 'test -x /opt/outer/run && grep inner \"/opt/outer/sub folder/file\"'\n",
            served.put("data.bin", "data"),
        ));
        project.settle(&[]);
        let bundle = || project.json(&["bundle", "--output", "bundle"])["added"].as_u64().unwrap();
        assert!(bundle() > 50);
        assert_eq!(bundle(), 0);

        let kinds = ["bc_", "six-", "python-3.12", "data.bin", "conda-", "git-"]
            .map(|it| file_of(&project, it));
        let layer =
            tree(&project.path("bundle")).into_iter().filter(|it| it.0.starts_with("images/"));
        let layer = layer.max_by_key(|(_, bytes)| bytes.len()).unwrap().0;
        let faults = Vec::from_iter(kinds.iter().chain([&layer]));
        for path in &faults {
            project.write(&format!("bundle/{path}"), "damaged");
        }
        fs::remove_file(project.path(&format!("bundle/{}", kinds[0]))).unwrap();
        let refused = project
            .run(&["build", "--bundle", "bundle"])
            .exits(2)
            .says(" is missing")
            .says(" is damaged");
        assert!(faults.iter().all(|path| refused.stderr.contains(*path)), "{}", refused.stderr);
        assert!(!project.path(".imagegen/logs").exists());
        assert_eq!(bundle(), faults.len() as u64);

        for (engine, is_fast) in
            [(Engine::Docker, false), (Engine::Docker, true), (Engine::Buildah, false)]
        {
            if is_fast {
                project.edit("matrix.toml", "[lock]", "build.fast-export = true\n[lock]");
            }
            let online = digest(build(&project, engine, &["--output", engine.name()]));
            let flags = [
                "build",
                "--format",
                "json",
                "--engine",
                engine.name(),
                "--bundle",
                "bundle",
                "--no-load",
            ];
            assert_eq!(digest(offline(&project, IMAGEGEN, &flags)), online, "{engine:?}");
        }
        let archive = tree(&project.path("docker")).into_keys().next().unwrap();
        sbom::holds_what_syft_finds(&project, &name, &format!("docker/{archive}"));
    }
}
