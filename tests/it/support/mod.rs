//! A scratch project folder, and what a command printed in it.

pub mod files;
pub mod git;
pub mod index;
pub mod lab;
pub mod server;
pub mod walkthrough;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

pub const IMAGEGEN: &str = env!("CARGO_BIN_EXE_imagegen");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub struct Project {
    folder: TempDir,
}

impl Project {
    pub fn empty() -> Self {
        Self { folder: TempDir::new().unwrap() }
    }

    /// A project whose matrix is `schema = 1` and then `matrix`.
    pub fn with_matrix(matrix: &str) -> Self {
        let project = Self::empty();
        project.write("matrix.toml", format!("schema = 1\n{matrix}"));
        project
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root().join(relative)
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn write_program(&self, relative: &str, contents: impl AsRef<[u8]>) {
        self.write(relative, contents);
        fs::set_permissions(self.path(relative), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative))
            .unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    /// Replaces `from`, which must be there, in a file.
    #[track_caller]
    pub fn edit(&self, relative: &str, from: &str, to: &str) {
        let text = self.read(relative);
        assert!(text.contains(from), "{relative} has no {from}");
        self.write(relative, text.replace(from, to));
    }

    /// `imagegen ARGS` in this folder, ready for more settings.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(IMAGEGEN);
        command.args(args).current_dir(self.root()).stdin(Stdio::null());
        command.env_remove("GITHUB_ACTIONS").env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// Locks with these flags, and renders.
    #[track_caller]
    pub fn settle(&self, flags: &[&str]) {
        self.run(&[&["lock"], flags].concat()).exits(0);
        self.run(&["render"]).exits(0);
    }

    /// Runs a shell script in this folder, up to its first failure.
    pub fn shell(&self, script: &str) -> Run {
        Run::of(Command::new("sh").args(["-ec", script]).current_dir(self.root()))
    }

    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(input.as_ref()).unwrap();
        Run::of(self.command(args).stdin(file.reopen().unwrap()))
    }

    /// What `imagegen ARGS --format json` prints, whatever its verdict.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> serde_json::Value {
        let run = self.run(&[args, &["--format", "json"]].concat());
        assert_ne!(run.code, Some(2), "{}", run.stderr);
        run.json()
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(found, "no {text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}
