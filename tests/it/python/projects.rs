//! An image's `project`: its needs, its own lock file, and its source.

use std::process::Command;

use super::{built, image, versions};
use crate::recipes::{in_the_lab, recipe_of};
use crate::support::files::tree;
use crate::support::git::git;
use crate::support::index::Index;
use crate::support::lab::{Engine, build};
use crate::support::server::sha256;
use crate::support::{Project, Run};

const PYPROJECT: &str = r#"
[project]
name = "app"
version = "1.0"
requires-python = ">=3.11"
dependencies = ["top"]
optional-dependencies = { gpu = ["fast"], all = ["app[gpu]"], unused = ["absent ; os_name == 'nt'"] }
[dependency-groups]
test = ["checker"]
dev = [{ include-group = "test" }]
"#;

/// Each package in version 1.0, with its hash.
fn index() -> (Index, Vec<(&'static str, String)>) {
    let index = Index::new();
    let names = ["top", "base", "fast", "checker", "absent"];
    let hashes = names
        .map(|name| (name, index.add(name, "1.0", if name == "top" { &["base"] } else { &[] })));
    (index, hashes.into())
}

fn project(keys: &str) -> Project {
    let project =
        Project::with_matrix(&format!("[images.a]\nproject = {{ path = '.', {keys} }}\n"));
    project.write("pyproject.toml", PYPROJECT);
    project
}

fn uv(project: &Project, index: &Index, words: &str) {
    let mut command = Command::new("uv");
    command.args(words.split(' ')).current_dir(project.root());
    Run::of(command.env("UV_DEFAULT_INDEX", index.url()).env("UV_NO_CACHE", "1")).exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn each_kind_of_lock_decides_the_versions_until_it_is_out_of_date() {
    for kind in ["uv.lock", "pylock.toml", "poetry.lock"] {
        let ((index, hashes), project) = (index(), project("extras = ['all'], groups = ['dev']"));
        let entry = |(name, hash): &(&str, String)| {
            format!(
                "[[package]]\nname = '{name}'\nversion = '1.0'\nfiles = [{{ file = 'x', hash = 'sha256:{hash}' }}]\n"
            )
        };
        match kind {
            "uv.lock" => uv(&project, &index, "lock"),
            "pylock.toml" => uv(
                &project,
                &index,
                "pip compile pyproject.toml --extra gpu --group dev -o pylock.toml",
            ),
            _ => project.write(kind, hashes.iter().map(entry).collect::<String>()),
        }
        index.add("base", "2.0", &[]);
        index.add("top", "2.0", &["base"]);
        index.lock(&project, &[]).exits(0);
        assert_eq!(versions(&project), "base 1.0, checker 1.0, fast 1.0, top 1.0", "{kind}");
        assert!(!project.read("matrix.lock").contains("://"), "{kind}");

        project.edit(kind, &hashes[1].1, &sha256("other"));
        index.lock(&project, &[]).exits(2).says("not among those written for base");
        project.edit("pyproject.toml", "[\"top\"]", "[\"top>=2\"]");
        project.run(&["render"]).exits(2).says(&format!("{kind} is out of date"));
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_poetry_project_and_a_setup_py_are_read_too() {
    let (index, _) = index();
    index.add("base", "2.0", &[]);
    ["setuptools", "wheel"].iter().for_each(|name| drop(index.add(name, "80.0", &[])));
    for (file, text) in [
        (
            "pyproject.toml",
            "[tool.poetry]\nname = 'app'\ndependencies = { python = '^3.10', base = '^1.0', fast = { version = '*', optional = true } }\nextras.gpu = ['fast']",
        ),
        (
            "setup.py",
            "import torch\nsetup(name='app', install_requires=['base<2'], extras_require={'gpu': ['fast']})",
        ),
    ] {
        let project =
            Project::with_matrix("[images.a]\nproject = { path = 'app', extras = ['gpu'] }\n");
        project.write(&format!("app/{file}"), text);
        index.lock(&project, &[]).exits(0);
        assert_eq!(versions(&project), "base 1.0, fast 1.0", "{file}");
    }
}

/// A package with a command, beside files that must stay out of any image.
fn small_package(keys: &str, more: &str) -> Project {
    let project = in_the_lab(&image(&format!("project = '.'\nuser = 'trainer'\n{keys}")));
    project.write(
        "pyproject.toml",
        format!("[project]\nname = 'app'\nversion = '1'\ndependencies = ['six']\n{more}"),
    );
    project.write(".gitignore", "*.key\n!public.key\n");
    project.write(".dockerignore", "src/tool/data\n!src/tool/data/kept.txt\n");
    for file in ["secret.key", "public.key", "data/large.txt", "data/kept.txt"] {
        project.write(&format!("src/tool/{file}"), "x");
    }
    project.write("src/tool/__init__.py", "import six\ndef main(): print('first')\n");
    project
}

#[test]
#[ignore = "needs the lab"]
fn a_change_of_source_needs_no_render_and_changes_only_the_last_layer() {
    let project = small_package(
        // No other test installs this version, so no other build can show up in this one's log.
        "proof = 'tool'\npip = ['idna==3.2']",
        "scripts.tool = 'tool:main'\n[build-system]\nrequires = ['setuptools']\n[tool.setuptools.package-data]\ntool = ['**']",
    );
    recipe_of(&project);
    assert!(tree(&project.path("generated")).keys().all(|path| !path.contains("__init__")));
    git(project.root(), &["init", "--quiet"]);
    for engine in [Engine::Docker, Engine::Buildah] {
        project.write("src/tool/__init__.py", "import six\ndef main(): print('first')\n");
        git(project.root(), &["add", "."]);
        git(project.root(), &["commit", "--quiet", "--allow-empty", "-m", "all"]);
        let name = built(&project, engine);
        let layers = || {
            let mut command =
                Command::new(if engine == Engine::Docker { "docker" } else { "podman" });
            let said =
                Run::of(command.args(["inspect", "--format", "{{json .RootFS.Layers}}", &name]))
                    .exits(0);
            // Buildah ends an image with an empty layer.
            let empty = format!("sha256:{}", sha256([0; 1024]));
            let mut layers = said.json().as_array().unwrap().clone();
            layers.retain(|layer| *layer != empty);
            layers
        };
        let (before, script) = (
            layers(),
            "tool; id -un; cd /usr/local/lib/python3*/site-packages/tool; ls *.key data/*",
        );
        assert_eq!(
            engine.run(&name, script).exits(0).stdout,
            "first\ntrainer\ndata/kept.txt\npublic.key\n"
        );

        let changed = || {
            build(&project, engine, &["--changed-since", "HEAD"]).exits(0).json()["images"].clone()
        };
        project.write("src/tool/data/large.txt", format!("{engine:?}"));
        assert_eq!(changed(), serde_json::json!([]));
        project.edit("src/tool/__init__.py", "first", "second");
        project.run(&["render", "--check"]).exits(0);
        assert_eq!(project.json(&["diff"])["changed"].as_array().unwrap().len(), 1);
        let log = project.read(changed()[0]["log"].as_str().unwrap());
        assert!(!log.contains("Successfully installed idna"), "{log}");
        let after = layers();
        assert_eq!(before[..before.len() - 1], after[..after.len() - 1]);
        engine.run(&name, "tool").says("second");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_needed_package_that_the_projects_lock_lacks_is_named() {
    let ((index, _), project) = (index(), project("extras = []"));
    project.write("pylock.toml", "[[packages]]\nname = 'top'\nversion = '1.0'\n");
    index.lock(&project, &[]).exits(0);
    project.run(&["render"]).exits(0).says("pylock.toml lacks base,");
    let complete = project.read("pylock.toml") + "[[packages]]\nname = 'base'\nversion = '1.0'\n";
    project.write("pylock.toml", complete);
    index.lock(&project, &[]).exits(0);
    assert!(!project.run(&["render"]).exits(0).stderr.contains("lacks"));
}

mod large {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_plain_build_of_an_application_leaves_ignored_files_out_too() {
        let project = small_package("", "");
        let recipe = recipe_of(&project);
        assert!(
            project
                .read(&format!("{}/Dockerfile", recipe.display()))
                .contains("docker build --build-context project=. generated/")
        );
        for engine in [Engine::Docker, Engine::Buildah] {
            let built = engine.build(
                &recipe,
                &["--build-context", &format!("project={}", project.root().display())],
            );
            let listed = built
                .run("touch src/new; pwd; find src -type f | sort; not test -e generated")
                .exits(0)
                .stdout;
            assert_eq!(
                listed,
                "/app\nsrc/new\nsrc/tool/__init__.py\nsrc/tool/data/kept.txt\nsrc/tool/public.key\n"
            );
            let (_, forgotten) = engine.try_build(&recipe, &[]);
            forgotten.says("add --build-context project=FOLDER");
        }
    }
}
