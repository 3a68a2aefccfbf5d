//! Every fault gets its file, line and way out, and changes nothing.

use super::ONE_IMAGE;
use crate::support::files::tree;
use crate::support::{Project, Run};

/// Renders a good matrix, then `matrix` over it.
#[track_caller]
fn refused(matrix: &str) -> Run {
    let project = Project::with_matrix(ONE_IMAGE);
    project.run(&["render"]).exits(0);
    project.write("matrix.toml", format!("schema = 1\n{matrix}"));
    let before = tree(project.root());
    let run = project.run(&["render"]).exits(2);
    assert_eq!(tree(project.root()), before);
    run
}

#[test]
fn a_misspelt_axis() {
    refused("[images.a.matrix]\ncuda = \"10.0\"\ncudn = \"7\"")
        .says("matrix.toml:4:1")
        .says("did you mean `cudnn`?");
}

#[test]
fn a_version_that_never_existed() {
    refused("[images.a.matrix]\ncuda = \"7.6\"")
        .says("matrix.toml:3:8")
        .says("use 7.0, 7.5, 8.0 or 9.0");
}

#[test]
fn a_value_that_is_in_no_tag() {
    refused("[images.a.matrix]\ncuda = \"7.5\"\ncudnn = \"9\"")
        .says("matrix.toml:4:9")
        .says("cuDNN 9 has no build for CUDA 7.5")
        .says("use cudnn 3.0, 4.0, 5.0, 5.1 or 6.0");
    refused("[images.a.matrix]\ncuda = [\"7.5\", \"8.0\"]\nexclude = [{ cuda = \"8\" }]")
        .says("`exclude` removes all");
}

#[test]
fn an_impossible_image_is_blamed_only_on_the_values_that_clash() {
    let axes = "cuda = \"10.0\"\ncudnn = \"7\"\nflavor = \"devel\"\nos = \"debian12\"";
    let run = refused(&format!("[images.a.matrix]\n{axes}")).says("matrix.toml:3");
    assert_eq!(run.stderr.matches("error:").count(), 1, "{}", run.stderr);
}

#[test]
fn all_errors_come_in_one_run() {
    let project = Project::with_matrix(
        r#"[budget]
        memory = "2"
        cpu = 1
        [hosts.h]
        driver = "410.73"
        gpus = ["V100"]
        runtime = "dokcer"
        [images.a]
        runs-on = ["g"]
        matrix = { cuda = "7.6", flavour = "devel" }
        env = { "A B" = "1", C = "two\nlines" }
        [images.b]
        runs-on = []
        matrix = { cuda = "none", cudnn = "9" }
        [images.c]
        [components.x]
        versions.1.0.build = "true""#,
    );
    let run = project.run(&["render", "--format", "json"]).exits(2);
    let lines: Vec<_> = run.json()["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["line"].as_u64().unwrap())
        .collect();
    assert_eq!(lines, [3, 4, 8, 10, 11, 11, 12, 12, 15, 15, 16, 18], "{}", run.stderr);
    run.says("did you mean `cpus`?")
        .says("did you mean `docker`?")
        .says("a version as a key needs quotes: \"1.0\"");
}

#[test]
fn toml_slips_say_what_to_type() {
    refused("[images.a]\nmatrix.cuda = 12.4.1").says("matrix.toml:3").says("in quotes");
    refused("[images.a]\nmatrix.cuda = “12.4”").says("straight quotes");
    refused("budget.cpus = \"2\"").says("without quotes");
    refused("```").says("Markdown");
    refused("[images.a]\napt = \"git\"").says("put the value in [ ]");
    refused("[images.a]\nmatrix.cuda = \"11.8, 12.4\"").says("each as an item of its own");
}

#[test]
fn a_billion_combinations_are_refused_before_any_is_made() {
    let axes: String =
        (0..9).map(|axis| format!("vars.v{axis} = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n")).collect();
    refused(&format!("[images.a.matrix]\n{axes}"))
        .says("1000000000 combinations")
        .says("limit is 100000");
}

#[test]
fn an_oversized_matrix_is_refused() {
    refused(&"# padding\n".repeat(500_000)).says("larger than the limit");
}

#[test]
fn a_newer_file_asks_for_a_newer_imagegen_and_nothing_else() {
    let project = Project::empty();
    for matrix in ["schema = 2\nfuture = 1", "schema = 1\nimagegen = \">=99\"\nfuture = 1"] {
        project.write("matrix.toml", matrix);
        assert!(
            !project.run(&["list"]).exits(2).says("a newer imagegen").stderr.contains("no key")
        );
    }
    project.write("matrix.toml", "schema = 1");
    project.write("matrix.lock", "schema = 3\n[future]");
    project.run(&["render"]).exits(2).says("a newer imagegen");
    project.write("matrix.lock", "schema = 1\n[images]\n<<<<<<< ours");
    project.run(&["render"]).exits(2).says("matrix.lock:3");
}

#[test]
fn no_name_leads_out_of_its_folder() {
    refused("[images.\"../up\"]").says("cannot name an image");
    refused("[images.a]\ntag = \"../up\"").says("cannot be a tag");
    refused("[images.a]\nmatrix.vars.x = \"a/../../b\"").says("cannot be a tag");
    refused("[images.a]\ntag = \"t\"\nmatrix.vars.x = \"a\\nEOF\"").says("one line");
    refused("[images.a]\nfiles = { \"../secret\" = \"/s\" }").says("not a path inside the project");
    refused("[components.\"../x\"]\nversions.\"1\" = {}").says("cannot name a component");
    refused("[systems.\"a|b\"]\nimage = \"a\"\nglibc = \"2\"\ngcc = \"1\"")
        .says("cannot name a system");
    refused("[images.a]\napt = [\"git; reboot\"]\npip = [\"six; reboot\"]")
        .says("not a package")
        .says("not a requirement");
}

#[test]
fn a_link_is_not_followed_out_of_the_project() {
    let (project, outside) =
        (Project::with_matrix("[images.a]\nfiles = { data = \"/data\" }"), Project::empty());
    outside.write("secret", "x");
    project.write("data/file", "x");
    std::os::unix::fs::symlink(outside.path("secret"), project.path("data/link")).unwrap();
    project.run(&["render"]).exits(2).says("leaves the project").says("matrix.toml:3");

    let project = Project::with_matrix(ONE_IMAGE);
    project.write("generated/notes", "");
    std::os::unix::fs::symlink(outside.root(), project.path("generated/cuda")).unwrap();
    project.run(&["render"]).exits(2).says("is a link");
    assert_eq!(tree(outside.root()).len(), 1);
}

#[test]
fn a_merge_conflict_in_the_lock_is_named() {
    let project = Project::with_matrix(ONE_IMAGE);
    project.run(&["render"]).exits(0);
    project.edit("matrix.lock", "[images]\n", "[images]\n<<<<<<< HEAD\n=======\n>>>>>>> update\n");
    project.run(&["render"]).exits(2).says("unresolved merge conflict").says("git checkout --ours");
}
