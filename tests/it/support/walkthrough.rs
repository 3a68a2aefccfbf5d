//! Follows a page of the manual as a reader would, in an empty folder.
//!
//! - A code block marked `file=NAME` is saved under that name, and one marked `append=NAME` is added to it.
//! - A `diff` block marked `edit=NAME` replaces its `-` lines in that file with its `+` lines.
//! - In a `console` block, each line after `$ ` is run. It must print what follows it, where `...` stands
//!   for any text. If nothing follows it, it only has to succeed.
//! - Other blocks, such as `sh`, are not run.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use regex::Regex;

use super::{IMAGEGEN, Project, Run};

/// Works in a new folder called `folder`, since `import` names an image after it. `more_matrix` is added
/// to a `matrix.toml` that the page writes. Returns what each command printed.
#[track_caller]
pub fn follow(page: &str, folder: &str, more_matrix: &str) -> Vec<String> {
    let project = Project::empty();
    let dir = project.path(folder);
    fs::create_dir(&dir).unwrap();
    let mut printed = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        let (info, text) = block.split_once('\n').unwrap();
        if info == "console" {
            for step in format!("\n{text}").split("\n$ ").skip(1) {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                printed.push(run(command, shown.trim(), &dir));
            }
        } else if let Some((_, mark)) = info.split_once(' ') {
            let (action, name) = mark.split_once('=').unwrap();
            let path = format!("{folder}/{name}");
            match action {
                "file" if name == "matrix.toml" => {
                    project.write(&path, format!("{text}{more_matrix}"))
                }
                "file" => project.write(&path, text),
                "append" => project.write(&path, format!("{}\n{text}", project.read(&path))),
                "edit" => project.edit(&path, &side(text, '-'), &side(text, '+')),
                _ => panic!("a block is marked {mark}"),
            }
        }
    }
    printed
}

/// A diff's text before the change (`-`) or after it (`+`).
fn side(diff: &str, sign: char) -> String {
    diff.split_inclusive('\n').filter_map(|line| line.strip_prefix([sign, ' '])).collect()
}

#[track_caller]
fn run(line: &str, shown: &str, dir: &Path) -> String {
    let programs = Path::new(IMAGEGEN).parent().unwrap().display();
    let mut shell = Command::new("bash");
    shell.args(["-eo", "pipefail", "-c", &format!("exec 2>&1; {line}")]);
    shell.current_dir(dir).stdin(Stdio::null());
    shell.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
    shell.env_remove("GITHUB_ACTIONS").env_remove("CLICOLOR_FORCE");
    shell.env("GIT_CONFIG_GLOBAL", "/dev/null");
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "test");
        shell.env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }
    let Run { code, stdout, .. } = Run::of(&mut shell);
    let shows_failure = shown.lines().any(|line| line.starts_with("fail:"));
    assert_eq!(code, Some(shows_failure.into()), "$ {line}\n{stdout}");
    assert!(
        shown.is_empty() || matches(shown, stdout.trim()),
        "$ {line}\n{stdout}\nThe page shows:\n{shown}"
    );
    stdout
}

/// A line that is only `...` stands for any number of lines. Within a line, it stands for part of that line.
fn matches(shown: &str, printed: &str) -> bool {
    let pattern = |line: &str| match line {
        "..." => "(?:.*\n)*".to_owned(),
        _ => Vec::from_iter(line.split("...").map(regex::escape)).join(".*") + "\n",
    };
    let pattern: String = shown.lines().map(pattern).collect();
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(&format!("{printed}\n"))
}

#[test]
fn only_dots_stand_for_other_text() {
    assert!(matches("a\n...\nd ...", "a\nb\nc\nd e") && matches("...\na", "a"));
    assert!(!matches("a", "a\nb") && !matches("b", "a\nb") && !matches("a ...", "a b\nc"));
    assert!(!matches("1.0", "1x0"));
}
