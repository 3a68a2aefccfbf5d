//! What `render` writes, deletes and leaves alone.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::json;

use super::ONE_IMAGE;
use crate::support::files::tree;
use crate::support::{IMAGEGEN, Project, Run};

fn many_tags(count: usize, greeting: &str) -> String {
    let values: Vec<String> = (0..count).map(|number| number.to_string()).collect();
    format!(
        "schema = 1\n[images.a]\nenv.G = \"{greeting}\"\nmatrix = {{ cuda = \"12.6\", vars.n = {values:?} }}"
    )
}

#[test]
fn a_second_render_touches_nothing() {
    let project = Project::with_matrix(ONE_IMAGE);
    project.run(&["render"]).exits(0);
    let times = || {
        let modified = |path: String| project.path(&path).metadata().unwrap().modified().unwrap();
        tree(project.root()).into_keys().map(modified).collect::<Vec<_>>()
    };
    let before = times();
    project.run(&["render"]).exits(0).says("up to date");
    assert_eq!(times(), before);
}

#[test]
fn folder_locale_time_zone_and_threads_do_not_show() {
    let (first, second) = (Project::with_matrix(ONE_IMAGE), Project::with_matrix(ONE_IMAGE));
    first.run(&["render"]).exits(0);
    let mut command = second.command(&["-C", second.root().to_str().unwrap(), "render"]);
    command.current_dir("/").envs([
        ("LC_ALL", "tr_TR.UTF-8"),
        ("TZ", "Pacific/Kiritimati"),
        ("RAYON_NUM_THREADS", "7"),
    ]);
    Run::of(&mut command).exits(0);
    assert_eq!(tree(first.root()), tree(second.root()));
}

#[test]
fn check_names_changed_missing_and_stale_files() {
    let project = Project::with_matrix(ONE_IMAGE);
    project.run(&["render", "--check"]).exits(1).says("missing matrix.lock");
    assert_eq!(tree(project.root()).len(), 1);
    project.run(&["render"]).exits(0);
    let clean = tree(project.root());

    project.write("generated/cuda/old/Dockerfile", project.read("generated/cuda/8.0/Dockerfile"));
    project.write("generated/cuda/8.0/Dockerfile", "FROM scratch");
    fs::remove_dir_all(project.path("generated/cuda/10.0/pins")).unwrap();
    let drift = project.run(&["render", "--check", "--format", "json"]).exits(1).json();
    assert_eq!(drift["changed"], json!(["generated/cuda/8.0/Dockerfile"]));
    assert_eq!(drift["missing"], json!(["generated/cuda/10.0/pins/cuda.txt"]));
    assert_eq!(drift["stale"], json!(["generated/cuda/old/Dockerfile"]));
    project.run(&["render"]).exits(0);
    assert_eq!(tree(project.root()), clean);
    assert!(!project.path("generated/cuda/old").exists());
}

#[test]
fn only_files_that_imagegen_wrote_are_deleted_or_replaced() {
    let project = Project::with_matrix(ONE_IMAGE);
    project.write("generated/README.md", "mine");
    project.run(&["render"]).exits(2).says("did not write it");
    assert_eq!(project.read("generated/README.md"), "mine");

    fs::rename(project.path("generated/README.md"), project.path("keep")).unwrap();
    project.run(&["render"]).exits(0);
    project.write("generated/cuda/8.0/notes.txt", "mine");
    project
        .write("generated/.files", project.read("generated/.files") + "keep\ngenerated/../keep\n");
    project.edit("matrix.toml", "\"8.0\", ", "");
    project.run(&["render"]).exits(0);
    assert_eq!(
        Vec::from_iter(tree(&project.path("generated/cuda/8.0")).into_keys()),
        ["notes.txt"]
    );
    assert_eq!(project.read("keep"), "mine");
    assert!(!project.read("matrix.lock").contains("cuda_8.0"));
}

#[test]
fn the_readme_tables_each_tag() {
    let project = Project::with_matrix(ONE_IMAGE);
    project.run(&["render"]).exits(0);
    assert!(
        project
            .read("generated/README.md")
            .contains("| [`10.0`](cuda/10.0/Dockerfile) | 410.48 | 3.0 to 7.5 |")
    );
}

#[test]
fn copied_files_follow_their_source() {
    let project = Project::with_matrix(
        "[images.a]\nfiles = { app = \"/opt/app\", \"run.sh\" = \"/usr/bin/\" }",
    );
    project.write("app/lib/one.py", "1");
    project.write("app/.git/HEAD", "x");
    project.write("run.sh", "2");
    project.run(&["render"]).exits(0);
    let copied = || Vec::from_iter(tree(&project.path("generated/a/latest/files")).into_keys());
    assert_eq!(copied(), ["1/lib/one.py", "2/run.sh"]);
    assert!(
        project
            .read("generated/a/latest/Dockerfile")
            .contains("COPY [\"files/2/run.sh\", \"/usr/bin/\"]")
    );

    fs::remove_dir_all(project.path("app/lib")).unwrap();
    project.write("app/lib", "now a file");
    project.run(&["render", "--check"]).exits(1);
    project.run(&["render"]).exits(0);
    assert_eq!(copied(), ["1/lib", "2/run.sh"]);
}

#[test]
fn mirrors_stay_out_of_the_lock_and_the_shipped_stages() {
    let (plain, mirrored) = (Project::with_matrix(ONE_IMAGE), Project::with_matrix(ONE_IMAGE));
    let mirrors = "[mirrors]\n\"docker.io\" = \"hub.example\"\n\"https://developer.nvidia.com/\" = \"http://files.example/\"";
    mirrored.write("matrix.toml", plain.read("matrix.toml") + mirrors);
    let recipes = [&plain, &mirrored].map(|project| {
        project.run(&["render"]).exits(0);
        project.read("generated/cuda/8.0/Dockerfile")
    });
    assert_eq!(plain.read("matrix.lock"), mirrored.read("matrix.lock"));
    assert!(recipes[1].contains(" hub.example/library/ubuntu:16.04@sha256:"));
    assert!(
        recipes[1].contains("ARG MIRRORS=\"https://developer.nvidia.com/=http://files.example/\"")
    );
    assert_eq!(recipes[0].split(" AS runtime").last(), recipes[1].split(" AS runtime").last());
}

#[test]
fn a_render_that_cannot_write_changes_nothing() {
    let project = Project::with_matrix(ONE_IMAGE);
    project.run(&["render"]).exits(0);
    project.edit("matrix.toml", "8.0", "9.0");
    let before = tree(project.root());
    // A limit on file size fails a write half-way, as a full disk does.
    let mut command = Command::new("sh");
    command
        .args(["-c", "trap '' XFSZ; ulimit -f 2; exec \"$0\" render", IMAGEGEN])
        .current_dir(project.root());
    Run::of(&mut command).exits(2).says("cannot write");
    assert_eq!(tree(project.root()), before);
}

#[test]
fn a_killed_render_leaves_whole_files_and_the_next_mends_the_rest() {
    let (project, reference) = (Project::empty(), Project::empty());
    project.write("matrix.toml", many_tags(150, "old"));
    project.run(&["render"]).exits(0);
    let old = tree(project.root());
    reference.write("matrix.toml", many_tags(140, "new"));
    reference.run(&["render"]).exits(0);
    let new = tree(reference.root());

    project.write("matrix.toml", many_tags(140, "new"));
    // Once while it stages, and once while it moves files into place.
    for sign in ["generated/.staging/generated", "generated/.staging/after"] {
        let mut child = project.command(&["render"]).stdout(Stdio::null()).spawn().unwrap();
        while !project.path(sign).exists() && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        for (path, bytes) in
            tree(project.root()).iter().filter(|(path, _)| !path.contains(".staging"))
        {
            assert!(old.get(path) == Some(bytes) || new.get(path) == Some(bytes), "{path}");
        }
    }
    project.run(&["render"]).exits(0);
    assert_eq!(tree(project.root()), new);
}

#[test]
fn a_lock_left_half_staged_is_cleared_away_and_a_users_copy_is_not() {
    let project = Project::with_matrix(ONE_IMAGE);
    project.write("matrix.lock.new", "mine");
    project.run(&["render"]).exits(0);
    assert_eq!(project.read("matrix.lock.new"), "mine");
    let whole = tree(project.root());

    project.write(".matrix.lock.staging", "sche");
    project.run(&["render"]).exits(0);
    assert_eq!(tree(project.root()), whole);
}

#[test]
fn renders_that_race_take_turns() {
    let project = Project::empty();
    project.write("matrix.toml", many_tags(60, "hello"));
    let children: Vec<_> = (0..3)
        .map(|_| project.command(&["render", "-q"]).stdout(Stdio::null()).spawn().unwrap())
        .collect();
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
    project.run(&["render", "--check"]).exits(0);
}

#[test]
fn a_closed_pipe_and_no_color_are_respected() {
    let project = Project::with_matrix(ONE_IMAGE);
    for args in [&["list"][..], &["completions", "bash"], &["man"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Run::of(project.command(args).stdout(writer)).exits(0).stderr, "");
    }
    let coloured = |command: &mut Command| Run::of(command).stdout.contains('\u{1b}');
    assert!(coloured(
        project.command(&["render", "--check"]).env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR")
    ));
    assert!(!coloured(
        project.command(&["render", "--check"]).env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1")
    ));
}
