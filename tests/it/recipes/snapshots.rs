//! Whole recipes and error messages, as people read them. `INSTA_UPDATE=always cargo test` renews them.

use insta::assert_snapshot;

use crate::support::files::{copy_of, tree};
use crate::support::{Project, repository};

/// Every file of a recipe, but of its tools only the names.
fn recipe(project: &Project, dir: &str) -> String {
    project.run(&["render"]).exits(0);
    let show = |(path, bytes): (String, Vec<u8>)| match path.starts_with("tools/") {
        true => format!("=== {path}\n"),
        false => format!("=== {path}\n{}", String::from_utf8(bytes).unwrap()),
    };
    tree(&project.path(&format!("generated/{dir}"))).into_iter().map(show).collect()
}

#[test]
fn recipes() {
    let locked = copy_of(&repository().join("tests/fixtures/format-1"));
    assert_snapshot!("runfile", recipe(&locked, "cuda/10.0-cudnn7-runtime"));
    assert_snapshot!("archives", recipe(&locked, "cuda/12.6-cudnn9-devel"));
    assert_snapshot!("wheels_conda_and_git", recipe(&locked, "tool/2.0-east"));
    locked
        .write("matrix.toml", "schema = 1\n[images.plain]\nmatrix.os = 'debian12'\ncmd = ['true']");
    assert_snapshot!("nothing_to_download", recipe(&locked, "plain/debian12"));
}

#[test]
fn errors() {
    let host = "[hosts.ci]\ndriver = '535'\ngpus = ['T4']\n";
    let cases = [
        ("not_toml", "[images.a]\nmatrix.cuda = 12.4.1".to_owned()),
        ("unknown_key", "[images.a]\npipp = ['numpy']".to_owned()),
        ("wrong_type", "[images.a]\napt = 'git'".to_owned()),
        ("unknown_axis", "[images.a]\nmatrix.torch = '2.8'".to_owned()),
        ("unknown_version", "[images.a]\nmatrix.cuda = '10.7'".to_owned()),
        ("conflict", "[images.a.matrix]\ncuda = '8.0'\ncudnn = '9'\nflavor = 'devel'".to_owned()),
        ("unknown_gpu", host.replace("T4", "Telsa T4")),
        ("no_promise", format!("{host}[images.a]\nmatrix.cuda = '12.2'")),
        ("unknown_host", format!("{host}[images.a]\nruns-on = ['cj']")),
    ];
    for (name, matrix) in cases {
        assert_snapshot!(name, Project::with_matrix(&matrix).run(&["render"]).exits(2).stderr);
    }
    assert_snapshot!("no_matrix", Project::empty().run(&["render"]).exits(2).stderr);
    let unlocked = Project::with_matrix("[images.a]\npip = ['numpy']");
    assert_snapshot!("not_locked", unlocked.run(&["render"]).exits(1).stdout);
}
