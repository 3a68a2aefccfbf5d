//! Git, without the settings of whoever runs the tests.

use std::path::Path;
use std::process::Command;

use super::{Project, Run};

#[track_caller]
pub fn git(dir: &Path, args: &[&str]) -> String {
    let mut command = Command::new("git");
    command.args([
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "init.defaultBranch=main",
    ]);
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").args(args).current_dir(dir);
    Run::of(&mut command).exits(0).stdout
}

/// Renders the project and commits all of it.
#[track_caller]
pub fn commit(project: &Project) {
    project.run(&["render"]).exits(0);
    commit_all(project.root());
}

/// Commits all in a folder, which becomes a repository if it is none.
#[track_caller]
pub fn commit_all(dir: &Path) {
    git(dir, &["init", "--quiet"]);
    git(dir, &["add", "--all"]);
    git(dir, &["commit", "--quiet", "--allow-empty", "--message", "A change"]);
}

pub fn committed(matrix: &str) -> Project {
    let project = Project::with_matrix(matrix);
    commit(&project);
    project
}
