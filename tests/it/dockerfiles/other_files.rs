//! `import` for the files of projects that have no Dockerfile.

use serde_json::json;

use super::imported;
use crate::support::Project;

#[test]
fn a_cog_file_is_imported() {
    let project = Project::empty();
    project.write(
        "cog.yaml",
        "build:
  gpu: true
  cuda: '11.8'
  python_version: 3.10
  system_packages: [ffmpeg]
  python_packages: [torch==2.0.1, tqdm]
  run:
    - curl -o /usr/local/bin/get -L https://files.example/get && chmod +x /usr/local/bin/get
predict: predict.py:Predictor
",
    );
    let it = imported(&project, &["."]);
    assert_eq!(
        it.image["matrix"],
        json!({ "cuda": "11.8", "pytorch": "2.0.1", "python": "3.10", "flavor": "devel" })
    );
    assert_eq!(
        [&it.image["apt"], &it.image["pip"], &it.image["run"]],
        [&json!(["ffmpeg"]), &json!(["tqdm"]), &json!(["chmod +x /usr/local/bin/get"])]
    );
    it.notes(9, "dropped", "predict");
}

#[test]
fn python_files_are_named_where_they_lie() {
    let project = Project::empty();
    project.run(&["import", "."]).exits(2).says("holds no Dockerfile");
    project.write("app/requirements.txt", "tensorflow==2.10.1\ntqdm\n");
    project.write(
        "app/pyproject.toml",
        "[project]\nname = 'app'\nversion = '1'\nrequires-python = '<3.11'",
    );
    project.write("environment.yml", "dependencies: [python=3.9, numpy]");
    let it = imported(&project, &["app/requirements.txt"]);
    assert_eq!(
        (&it.image["requirements"], &it.image["matrix"]["tensorflow"]),
        (&json!(["app/requirements.txt"]), &json!("2.10.1"))
    );
    assert_eq!(imported(&project, &["app/pyproject.toml"]).image["project"], "app");
    let it = imported(&project, &["environment.yml"]);
    assert_eq!(
        [&it.image["conda-file"], &it.report["stack"]["python"]],
        ["environment.yml", "3.9"]
    );
    let it = imported(&project, &["app"]);
    assert_eq!(
        (&it.image["requirements"], &it.image["project"]),
        (&json!(["app/requirements.txt"]), &json!("app"))
    );
}

#[test]
fn init_offers_to_import_what_it_finds() {
    assert!(!Project::empty().run(&["init"]).exits(0).stdout.contains("import"));
    let project = super::with_dockerfile("FROM debian:12");
    project
        .run(&["init"])
        .exits(0)
        .says("your own Dockerfile")
        .says("imagegen import . > matrix.toml");
}

#[test]
fn a_locked_project_is_not_told_that_its_packages_are_todays() {
    let project = Project::empty();
    project.write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'");
    let warns = || project.run(&["import", "."]).exits(0).stdout.contains("are today's");
    assert!(warns());
    let lock = "version = 1\n[[package]]\nname = 'app'\nversion = '1'\nsource = { virtual = '.' }";
    project.write("uv.lock", lock);
    assert!(!warns());
    project.write("requirements.txt", "tqdm");
    assert!(warns());
}
