//! Each way of installing imagegen gives a program that works.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::index::Index;
use crate::support::{IMAGEGEN, Project, Run, lab, repository};

const WITH_A_PACKAGE: &str =
    "\n[images.app]\nruns-on = []\nmatrix.os = 'debian12'\npip = ['made-up']\n";

/// Runs an installed imagegen with only `path` as its PATH, and a package index of its own.
struct User {
    program: PathBuf,
    path: PathBuf,
    index: Index,
}

impl User {
    fn new(program: PathBuf, path: PathBuf) -> Self {
        let index = Index::new();
        index.add("made-up", "1.0", &[]);
        Self { program, path, index }
    }

    fn run(&self, project: &Project, name: &str) -> Run {
        let mut command = Command::new(&self.program);
        command.arg(name).current_dir(project.root()).env_clear();
        command.env("PATH", &self.path).env("HOME", project.path("home"));
        Run::of(command.env("UV_DEFAULT_INDEX", self.index.url()))
    }
}

#[test]
fn the_uv_beside_imagegen_is_used_when_the_path_has_none_that_is_new_enough() {
    let machine = Project::empty();
    let put_uv = |folder: &str, version: &str| {
        let script = format!(
            "#!/bin/sh\n[ \"$1\" = --version ] && echo uv {version} && exit\necho I am in {folder} >&2\nexit 1\n"
        );
        machine.write_program(&format!("{folder}/uv"), script);
    };
    // As pipx installs it: a link on the PATH, and the program in an environment that is not.
    machine.write("path/.keep", "");
    machine.write("environment/.keep", "");
    let program = machine.path("environment/imagegen");
    // Another process copies it. A file that this one has open for writing may be too busy to run.
    Run::of(Command::new("cp").arg(IMAGEGEN).arg(&program)).exits(0);
    symlink(program, machine.path("path/imagegen")).unwrap();
    let user = User::new(machine.path("path/imagegen"), machine.path("path"));
    let project = Project::with_matrix(WITH_A_PACKAGE);

    user.run(&project, "lock").says("pip install uv");
    put_uv("environment", "0.12.0");
    user.run(&project, "lock").says("I am in environment");
    put_uv("path", "0.9.24");
    user.run(&project, "lock").says("I am in environment");
    put_uv("path", "0.9.25");
    user.run(&project, "lock").says("I am in path");
}

mod large {
    use super::*;
    use crate::support::git::git;

    /// Runs `init`, `render`, `check` and `lock` in an empty folder.
    #[track_caller]
    fn first_steps(user: &User) -> Project {
        let project = Project::empty();
        for command in ["init", "render", "check", "lock"] {
            user.run(&project, command).exits(0);
        }
        assert!(project.read("generated/cuda/12.6-cudnn9-runtime/Dockerfile").contains("FROM "));
        project.write("matrix.toml", project.read("matrix.toml") + WITH_A_PACKAGE);
        project
    }

    #[track_caller]
    fn assert_locks_python(user: &User) {
        let project = first_steps(user);
        user.run(&project, "lock").exits(0);
        assert!(project.read("matrix.lock").contains("made_up-1.0-py2.py3-none-any.whl"));
    }

    /// Cargo keeps the compiled dependencies between runs, and away from the binary under test.
    fn cargo(args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"));
        command.args(args).current_dir(repository());
        command
    }

    #[track_caller]
    fn assert_cargo_installs(args: &[&str]) {
        let root = Project::empty();
        Run::of(cargo(args).args(["--debug", "--root"]).arg(root.root())).exits(0);
        let user = User::new(root.path("bin/imagegen"), root.path("bin"));
        // Cargo brings no uv, so imagegen has to say how to get it.
        user.run(&first_steps(&user), "lock").says("pip install uv");
    }

    fn only_file(folder: &Path, ending: &str) -> PathBuf {
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let mut found = Vec::from_iter(paths.filter(|it| it.to_string_lossy().ends_with(ending)));
        assert_eq!(found.len(), 1, "{found:?}");
        found.remove(0)
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_wheel_brings_uv_along_with_pip_and_with_uvx() {
        let machine = Project::empty();
        let mut maturin = lab::release_tool("maturin");
        maturin.args(["build", "--release", "--out"]).arg(machine.root()).current_dir(repository());
        Run::of(&mut maturin).exits(0);
        let wheel = only_file(machine.root(), ".whl");

        Run::of(Command::new("python3").args(["-m", "venv"]).arg(machine.path("venv"))).exits(0);
        Run::of(Command::new(machine.path("venv/bin/pip")).arg("install").arg(&wheel)).exits(0);
        assert_locks_python(&User::new(machine.path("venv/bin/imagegen"), machine.path("nothing")));

        // `uvx` is short for `uv tool run`. Only its environment can supply the uv that locks.
        let mut uvx = Command::new("uv");
        uvx.args(["tool", "run", "--system-certs", "--from"]).arg(&wheel);
        uvx.args(["sh", "-c", "command -v imagegen"]).env("UV_CACHE_DIR", machine.path("cache"));
        let program = PathBuf::from(Run::of(&mut uvx).exits(0).stdout.trim());
        assert!(program.starts_with(machine.root()), "{program:?}");
        assert_locks_python(&User::new(program, machine.path("nothing")));
    }

    #[test]
    #[ignore = "needs the lab"]
    fn the_packaged_crate_installs() {
        let folder = Project::empty();
        let mut package = cargo(&["package", "--locked", "--allow-dirty", "--no-verify"]);
        Run::of(package.arg("--target-dir").arg(folder.root())).exits(0);
        let packed = fs::File::open(only_file(&folder.path("package"), ".crate")).unwrap();
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(packed));
        // With the crate's fixed dates, Cargo would take the last run's binary as up to date.
        archive.set_preserve_mtime(false);
        archive.unpack(folder.root()).unwrap();
        let source = folder.path(concat!("imagegen-", env!("CARGO_PKG_VERSION")));
        assert_cargo_installs(&["install", "--locked", "--path", source.to_str().unwrap()]);
    }

    /// It installs the last commit, not the working tree.
    #[test]
    #[ignore = "needs the lab"]
    fn a_git_url_installs_as_the_example_writes_it() {
        let bare = Project::empty();
        git(bare.root(), &["clone", "--quiet", "--bare", repository().to_str().unwrap(), "."]);
        let example = fs::read_to_string(repository().join("examples/lab/matrix.toml")).unwrap();
        let example: serde_json::Value = toml::from_str(&example).unwrap();
        let words = Vec::from_iter(example["ci"]["install"].as_str().unwrap().split(' '));
        let ["cargo", args @ .., _url] = &words[..] else { panic!("{words:?}") };
        assert_cargo_installs(&[args, &[&format!("file://{}", bare.root().display())]].concat());
    }
}
