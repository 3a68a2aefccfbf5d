//! Python and conda packages, locked against the real indexes.

use crate::recipes::stand_ins::made_by;
use crate::recipes::{on_the_lab, recipe_of};
use crate::support::Project;
use crate::support::lab::{Engine, Served};
use crate::support::server::sha256;

fn version_of(project: &Project, package: &str) -> String {
    let lock = project.read("matrix.lock");
    let (_, rest) = lock.split_once(&format!("{{ name = \"{package}\", version = \"")).unwrap();
    rest.split('"').next().unwrap().to_owned()
}

#[test]
#[ignore = "needs the lab"]
fn a_requirement_that_brings_cuda_13_fails_a_host_on_535() {
    let project = Project::with_matrix(
        "[hosts.a100]\ndriver = \"535.104.05\"\ngpus = [\"A100\"]\n\
         [images.a]\nruns-on = [\"a100\"]\nmatrix.cuda = \"12.6\"\npip = [\"six\"]",
    );
    project.run(&["check"]).exits(1).says("unpinned");
    project.run(&["lock"]).exits(0);
    project.run(&["check"]).exits(0);
    project.edit("matrix.toml", "\"six\"", "\"six\", \"torch==2.11.0\"");
    project.run(&["lock"]).exits(0);
    project.run(&["check"]).exits(1).says("driver-too-old").says("from the locked packages");
}

#[test]
#[ignore = "needs the lab"]
fn a_new_requirement_moves_no_other_pin() {
    let project = Project::with_matrix("[images.a]\npip = [\"idna\", \"six<1.16\"]");
    project.run(&["lock"]).exits(0);
    assert_eq!(version_of(&project, "six"), "1.15.0");
    project.edit("matrix.toml", "\"six<1.16\"", "\"six\", \"tqdm\"");
    project.run(&["lock"]).exits(0);
    assert_eq!(version_of(&project, "six"), "1.15.0");
    project.run(&["lock", "--update", "six"]).exits(0).says("pip six: 1.15.0 -> ");
    assert!(!project.read("matrix.lock").contains("://"));
}

#[test]
#[ignore = "needs the lab"]
fn old_builds_do_not_lock_to_packages_too_new_to_import() {
    let project = Project::with_matrix(
        "[images.a]\nmatrix = { tensorflow = \"1.14\", python = \"3.7\" }\n[images.b]\nmatrix.old = \"1\"\n\
         [components.old.versions.\"1\"]\npip = [\"six\"]\ncutoff = 2020-01-01\n\
         [components.tensorflow]\nconstraints = []\n",
    );
    project.run(&["lock"]).exits(0);
    assert!(version_of(&project, "protobuf").starts_with("3.19."));
    assert!(project.read("matrix.lock").contains("six-1.13.0-py2.py3-none-any.whl"));
}

#[test]
#[ignore = "needs the lab"]
fn a_named_index_is_reached_through_a_mirror_and_locked_by_name() {
    let wheel = made_by(
        "file mine-1.0+cu1.dist-info/METADATA 'Metadata-Version: 2.1\nName: mine\nVersion: 1.0+cu1'
        file mine-1.0+cu1.dist-info/WHEEL 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any'
        file mine-1.0+cu1.dist-info/RECORD ' '; : >mine-1.0+cu1.dist-info/RECORD; : >mine.py
        python3 -m zipfile -c out mine.py mine-*",
    );
    let (served, file) = (Served::new(), "mine-1.0%2Bcu1-py3-none-any.whl");
    served.put(&format!("mine/{}", file.replace("%2B", "+")), &wheel);
    served
        .put("mine/index.html", format!("<a href=\"{file}#sha256={}\">{file}</a>", sha256(&wheel)));
    let project = Project::with_matrix(&format!(
        "[images.a]\nmatrix = {{ mine = \"1.0\", os = \"debian12\" }}\n[components.mine.versions.\"1.0\".builds.cu1]\n\
         pip = [\"mine=={{version}}\"]\nindex = \"https://index.example/\"\nindex-packages = [\"mine\"]\n\
         proof = \"python -c 'import mine'\"\n{}\"https://index.example/\" = \"{}\"",
        on_the_lab(),
        served.url
    ));
    Engine::Docker.build(&recipe_of(&project), &[]);
    assert!(project.read("matrix.lock").contains("index = \"mine-cu1\""));
    project.run(&["lock", "--verify"]).exits(0);
    served.put("mine/index.html", "");
    project.run(&["lock", "--verify"]).exits(1).says("the index no longer has it");
}

#[test]
#[ignore = "needs the lab"]
fn conda_packages_keep_their_pins_and_verify() {
    let project = Project::with_matrix(&format!(
        "[images.a]\nconda = [\"six<1.17\"]\nmatrix = {{ os = \"debian12\", python = \"3.11\" }}{}",
        on_the_lab()
    ));
    project.run(&["lock"]).exits(0);
    project.edit("matrix.toml", "\"six<1.17\"", "\"six\", \"idna\"");
    project.run(&["lock"]).exits(0);
    assert_eq!(version_of(&project, "six"), "1.16.0");
    project.run(&["lock", "--verify"]).exits(0);
}
