//! The project's own files on their way into a recipe: what is left out, and what is kept.

use std::fs;
use std::os::unix::fs::symlink;

use super::{in_the_lab, recipe_of};
use crate::support::Project;
use crate::support::files::tree;
use crate::support::git::{commit, git};
use crate::support::lab::Engine;

fn copying(files: &str) -> Project {
    let project =
        Project::with_matrix(&format!("[images.a]\nmatrix.cuda = 'none'\nfiles = {files}\n"));
    project.write("app/main.py", "print()\n");
    git(project.root(), &["init", "-q"]);
    project
}

const COPY: &str = "generated/a/cpu/files/1";

fn copied(project: &Project) -> Vec<String> {
    tree(&project.path(COPY)).into_keys().filter(|name| !name.ends_with("ignore")).collect()
}

#[test]
fn what_git_or_docker_ignores_is_left_out_and_named() {
    let project = copying("{ app = '/app' }");
    project.write(".gitignore", "\u{feff}.env\r\n*.key\r\n!public.key\r\n.venv/\r\n*.so\r\n");
    project.write(".git/info/exclude", "notes.txt\n");
    project.write(".dockerignore", "main.py\n**/*.log\napp/docs\n!app/docs/keep.md\n");
    project.write("app/.dockerignore", "local.cfg\n");
    project.write("app/deep/.gitignore", "/token\n");
    let left_out =
        [".env", "a.key", "notes.txt", "deep/a.log", "docs/a.md", "local.cfg", "deep/token"];
    let kept = ["deep/local.cfg", "docs/keep.md", "forced.so", "main.py", "public.key", "token"];
    left_out.iter().chain(&kept).for_each(|name| project.write(&format!("app/{name}"), "x"));
    git(project.root(), &["add", "--force", "app/forced.so"]);
    project.write("app/.venv/bin/activate", "");
    symlink("/usr/bin/env", project.path("app/.venv/bin/python")).unwrap();
    project.write(".env", "x");
    symlink("../.env", project.path("app/settings")).unwrap();

    project.run(&["render"]).exits(0).says("not copied").says("app/.env, app/.venv, app/a.key");
    assert_eq!(copied(&project), kept);
}

#[test]
fn an_ignored_file_that_the_matrix_names_is_neither_committed_nor_shown() {
    let project = copying("{ 'deploy.pem' = '/etc/key', dist = '/app' }");
    project.write(".gitignore", "/deploy.pem\n/dist\n");
    project.write("deploy.pem", "made-up secret");
    project.write("dist/app.js", "made-up bundle");
    assert!(!project.run(&["diff"]).exits(0).stdout.contains("made-up"));
    project.run(&["render"]).exits(0).says("`deploy.pem` is ignored").says("`dist` is ignored");
    commit(&project);
    assert_eq!(project.read("generated/a/cpu/files/2/app.js"), "made-up bundle");
    assert_eq!(git(project.root(), &["ls-files", "generated/a/cpu/files"]), "");
}

#[test]
fn a_stray_file_that_a_build_would_use_is_drift_and_is_never_deleted() {
    for stray in ["files/1/main.py.orig", "files/1/new/.DS_Store", ".dockerignore", "Containerfile"]
    {
        let project = copying("{ app = '/app' }");
        project.run(&["render"]).exits(0);
        let path = format!("generated/a/cpu/{stray}");
        project.write(&path, "");
        assert_eq!(project.json(&["render", "--check"])["stray"][0], *path);
        project.run(&["render", "--check"]).exits(1);
        project.run(&["build"]).exits(1).says("would change the image");
        project.run(&["render"]).exits(0).says(&path);
        assert!(project.path(&path).exists());
    }
}

#[test]
fn a_link_and_a_folder_can_take_each_others_place() {
    let project = copying("{ app = '/app' }");
    project.write("app/real/a", "a");
    for is_link in [true, false, true] {
        let lib = project.path("app/lib");
        let _ = fs::remove_dir_all(&lib);
        match is_link {
            true => symlink("real", &lib).unwrap(),
            false => project.write("app/lib/a", "a"),
        }
        project.run(&["render"]).exits(0);
        project.run(&["render", "--check"]).exits(0);
        assert_eq!(project.path(COPY).join("lib").is_symlink(), is_link);
        assert_eq!(copied(&project), ["lib/a", "main.py", "real/a"]);
    }
}

#[test]
fn the_copies_of_all_tags_have_a_limit() {
    let project = copying("{ app = '/app' }");
    let values = Vec::from_iter(0..20);
    project.edit("matrix.toml", "files", &format!("matrix.vars.n = {values:?}\nfiles"));
    fs::File::create(project.path("app/data")).unwrap().set_len(60 << 20).unwrap();
    project.run(&["render"]).exits(2).says("over the limit of 1GiB");
    assert!(!project.path("generated").exists());
}

#[test]
fn a_checkout_with_crlf_renders_the_same() {
    let project = copying("{ app = '/app' }\ncmd = ['/app/run.sh']\n[ci]\ninstall = 'true'");
    project.write_program("app/run.sh", "#!/bin/sh\n");
    commit(&project);
    git(project.root(), &["clone", "-q", "-c", "core.autocrlf=true", ".", "windows"]);
    assert!(project.read("windows/app/run.sh").ends_with("\r\n"));
    project.run(&["-C", "windows", "render", "--check"]).exits(0);
    project.run(&["-C", "windows", "check"]).exits(0);
}

#[test]
fn passwords_are_never_printed() {
    let project = Project::with_matrix(
        "[images.a]\nrequirements = 'r.txt'\nbase = 'https://me:hunter2@a.example/b'",
    );
    project.write(
        "r.txt",
        "--extra-index-url https://me:hunter2@a.example/simple\na b @ https://a.example/a.git@v1\n",
    );
    for format in ["text", "json"] {
        let run = project.run(&["render", "--format", format]).exits(2).says("a.example/a.git@v1");
        assert!(!(run.stdout + &run.stderr).contains("hunter2"));
    }
}

#[test]
#[ignore = "needs the lab"]
fn copies_keep_their_names_links_and_empty_folders_on_both_engines() {
    let project = in_the_lab(
        "[images.a]\nmatrix.os = 'debian12'\n\
         files = { app = '/opt/été', 'données.txt' = '/opt/', 'a.txt' = '/opt', 'b[1].txt' = '/opt/ü/é.txt', '.c' = '/opt/d' }",
    );
    for name in ["app/libé.so.1", "données.txt", "a.txt", "b[1].txt", ".c"] {
        project.write(name, name);
    }
    fs::create_dir(project.path("app/cache")).unwrap();
    symlink("libé.so.1", project.path("app/lib.so")).unwrap();
    let recipe = recipe_of(&project);
    for engine in [Engine::Docker, Engine::Buildah] {
        let listing = engine
            .build(&recipe, &[])
            .run("find /opt -mindepth 1 -printf '%P %y\\n' | sort")
            .stdout;
        let expected = "a.txt f\nd f\ndonnées.txt f\nété d\nété/cache d\nété/lib.so l\nété/libé.so.1 f\nü d\nü/é.txt f\n";
        assert_eq!(listing, expected, "{}", engine.name());
    }
}
