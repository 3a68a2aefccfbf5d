//! This repository's own recipes, and its examples.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use parse_dockerfile::{Command as Form, Instruction, parse};
use regex::Regex;

use super::{in_the_lab, recipe_of};
use crate::support::files::{copy_of, tree};
use crate::support::{Project, Run, repository};

fn recipes() -> Vec<(String, String)> {
    let files = tree(&repository().join("generated"))
        .into_iter()
        .filter(|(path, _)| path.ends_with("/Dockerfile"));
    let recipes: Vec<_> =
        files.map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())).collect();
    assert!(recipes.len() > 60);
    recipes
}

/// The script of a `RUN` step, with a first line that names its shell.
pub fn script(instruction: &Instruction<'_>) -> Option<String> {
    let Instruction::Run(run) = instruction else { return None };
    let text = match (run.here_docs.first(), &run.arguments) {
        (Some(document), _) => &*document.value,
        (None, Form::Shell(line)) => line.value,
        _ => return None,
    };
    Some(if text.starts_with("#!") { text.to_owned() } else { format!("#!/bin/sh\n{text}") })
}

fn scripts(recipe: &str) -> Vec<String> {
    parse(recipe).unwrap().instructions.iter().filter_map(script).collect()
}

/// The other files of the recipe whose Dockerfile is at `path`.
fn beside(path: &str) -> BTreeMap<String, String> {
    let files = tree(repository().join("generated").join(path).parent().unwrap()).into_iter();
    let others = files.filter(|(name, _)| name != "Dockerfile");
    others.map(|(name, bytes)| (name, String::from_utf8(bytes).unwrap())).collect()
}

#[test]
fn cuda_home_is_set_only_where_a_toolkit_is_copied_in() {
    let mut kinds = BTreeSet::new();
    for (path, recipe) in recipes() {
        let stage = recipe.split("\nFROM ").find(|stage| stage.contains(" AS runtime\n")).unwrap();
        let has_toolkit = stage.contains("from=cuda");
        assert_eq!(stage.contains("CUDA_HOME=/usr/local/cuda"), has_toolkit, "{path}");
        kinds.insert((stage.contains("CUDA_VERSION="), has_toolkit));
    }
    assert!(kinds.contains(&(true, true)) && kinds.contains(&(true, false)), "{kinds:?}");
}

#[test]
fn every_recipe_parses_and_nothing_in_it_is_unpinned() {
    let pattern = |text: &str| Regex::new(text).unwrap();
    let (digest, address) = (pattern("@sha256:[0-9a-f]{64}$"), pattern(r"https?://\S+"));
    let pinned =
        pattern(r"/tools/fetch \S+ \\\n +[0-9a-f]{64} |/tools/fetch-git \S+ [0-9a-f]{40} ");
    let pin = pattern(concat!(
        r"^(\S+==\S+ --hash=sha256:[0-9a-f]{64}( # \S+)?|\S+==\S+\[sha256=[0-9a-f]{64}\]",
        r"|[0-9a-f]{64} \S+ https?://\S+|deb \S+ https://\S+/\d{8}T\d{6}Z .*|--extra-index-url \S+)$",
    ));
    for (path, recipe) in recipes() {
        let mut stages = vec!["scratch".into()];
        for instruction in &parse(&recipe).unwrap().instructions {
            match instruction {
                Instruction::From(from) => {
                    if !stages.contains(&from.image.value) {
                        assert!(digest.is_match(&from.image.value), "{path}");
                        assert_eq!(
                            from.options[0].value.as_ref().unwrap().value,
                            if path.contains("-arm64/") { "linux/arm64" } else { "linux/amd64" },
                            "{path}"
                        );
                    }
                    stages.extend(from.as_.iter().map(|(_, name)| name.value.clone()));
                }
                Instruction::Add(_) => panic!("{path} uses ADD"),
                _ => {}
            }
        }
        for script in scripts(&recipe) {
            assert_eq!(
                address.find_iter(&script).count(),
                pinned.find_iter(&script).count(),
                "{path}: {script}"
            );
            assert!(!script.contains("$(nproc") && !script.contains("nvidia-smi"), "{path}");
        }
        for (name, text) in beside(&path).iter().filter(|(name, _)| name.starts_with("pins/")) {
            assert!(text.lines().skip(1).all(|line| pin.is_match(line)), "{path}: {name}");
        }
    }
}

#[test]
fn a_recipe_holds_only_what_it_uses_and_a_tool_is_the_same_everywhere() {
    let mut seen = BTreeMap::new();
    for (path, recipe) in recipes() {
        let mut tools = beside(&path);
        tools.retain(|name, _| name.starts_with("tools/"));
        let steps = scripts(&recipe).join("\n") + "\n";
        for (name, text) in &tools {
            let name = name.strip_prefix("tools").unwrap();
            let mut callers = tools.values().chain([&steps]);
            let call = Regex::new(&format!(r"/(tools|opt){name}\s")).unwrap();
            assert!(callers.any(|caller| call.is_match(caller)), "{path} never runs {name}");
            assert_eq!(seen.entry(name.to_owned()).or_insert(text.clone()), text, "{path}");
        }
        for line in recipe.lines().filter(|line| line.starts_with("FROM ")) {
            let Some((_, stage)) = line.split_once(" AS ") else { continue };
            let used = Regex::new(&format!(r"(FROM |from=){stage}[\s,]")).unwrap();
            assert!(used.is_match(&recipe), "{path} never uses the stage {stage}");
        }
    }
}

#[test]
#[ignore = "needs the lab"]
fn hadolint_parses_every_dockerfile() {
    let mut command = Command::new("hadolint");
    command.args(["--format=json", "--no-fail"]).current_dir(repository().join("generated"));
    let notes = Run::of(command.args(recipes().iter().map(|(path, _)| path))).exits(0).json();
    // DL1000 is its parse error. DL3029 objects to `FROM --platform`, so it shows that a file was read.
    let files_with = |code: &str| -> BTreeSet<&str> {
        let notes = notes.as_array().unwrap().iter().filter(|note| note["code"] == code);
        notes.map(|note| note["file"].as_str().unwrap()).collect()
    };
    assert_eq!(files_with("DL1000"), BTreeSet::new());
    assert_eq!(files_with("DL3029").len(), recipes().len());
}

#[test]
#[ignore = "needs the lab"]
fn pip_reads_the_pinned_requirements() {
    let project = in_the_lab("[images.a]\npip = ['six', 'idna']\nmatrix.os = 'debian12'");
    let requirements = recipe_of(&project).join("pins/requirements.txt");
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "download", "--require-hashes", "--dest", "wheels", "--requirement"]);
    Run::of(pip.arg(requirements).current_dir(project.root())).exits(0);
    let names = tree(&project.path("wheels"))
        .into_keys()
        .map(|file| file.split('-').next().unwrap().to_owned());
    assert_eq!(Vec::from_iter(names), ["idna", "pip", "six"]);
}

#[test]
#[ignore = "needs the lab"]
fn the_shell_of_every_recipe_passes_shellcheck() {
    let distinct: BTreeSet<String> =
        recipes().iter().flat_map(|(_, recipe)| scripts(recipe)).collect();
    let scratch = Project::empty();
    let mut command = Command::new("shellcheck");
    // A step sources files that exist only in the image, and reads its stage's ARG and ENV.
    command.args(["--exclude=SC1091,SC2154", "--format=gcc"]).current_dir(scratch.root());
    for (number, script) in distinct.iter().enumerate() {
        scratch.write(&number.to_string(), script);
        command.arg(number.to_string());
    }
    Run::of(&mut command).exits(0);
}

#[test]
fn each_example_passes_its_check_and_waits_only_for_lock() {
    for name in ["tensorflow-0.8", "mxnet-tensorrt", "mxnet-r"] {
        let project = copy_of(&repository().join("examples").join(name));
        project.run(&["check"]).exits(0);
        project.run(&["render"]).exits(1).says("the lock lacks the hash of https://");
    }
    let lab = copy_of(&repository().join("examples/lab"));
    lab.run(&["render"]).exits(1).says("the lock lacks the Python packages");
    lab.edit("matrix.toml", "requirements = \"requirements.txt\"", "");
    lab.run(&["check"]).exits(0);
}
