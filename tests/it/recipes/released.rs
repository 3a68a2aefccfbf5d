//! A matrix, a lock and templates of each released format, which every later release has to take.

use std::collections::BTreeMap;

use parse_dockerfile::{Instruction, Source, parse};

use super::{on_the_lab, recipe_of};
use crate::support::files::{copy_of, tree};
use crate::support::lab::{Engine, Served};
use crate::support::{Project, Run, repository};

#[test]
fn format_1_opens_with_every_choice_and_pin() {
    assert_opens("format-1");
}

#[test]
fn format_2_opens_with_every_choice_and_pin() {
    assert_opens("format-2");
}

/// `render` and `check` use no network, and fail if the lock lacks a pin.
#[track_caller]
fn assert_opens(fixture: &str) {
    let project = copy_of(&repository().join("tests/fixtures").join(fixture));
    let lock = project.read("matrix.lock");
    project.run(&["render"]).exits(0);
    project.run(&["check"]).exits(0);
    assert_eq!(project.read("matrix.lock"), lock);

    let listed = project.json(&["list"]);
    let resolved = listed["tags"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tag| format!("{}:{} {}\n", tag["image"], tag["tag"], tag["components"]));
    assert_eq!(resolved.collect::<String>().replace('"', ""), project.read("resolved.txt"));
}

fn released(folder: &str) -> BTreeMap<String, Vec<u8>> {
    tree(&repository().join("tests/fixtures/templates-1").join(folder))
}

fn with_templates(project: Project, templates: &BTreeMap<String, Vec<u8>>) -> Project {
    templates.iter().for_each(|(path, text)| project.write(&format!("templates/{path}"), text));
    project
}

fn fixture() -> Project {
    copy_of(&repository().join("tests/fixtures/templates-1/project"))
}

/// Asserts that each step finds the stages, the files and the tools that it names.
#[track_caller]
fn assert_complete(project: &Project, dir: &str, case: &str) {
    let text = project.read(&format!("{dir}/Dockerfile"));
    let files = tree(&project.path(dir));
    let has = |path: &str| files.keys().any(|file| file.starts_with(path));
    let called = regex::Regex::new(r"/tools/([a-z-]+(?:\.sh)?)(?:\s|$)").unwrap();
    let calls = |script: &str| -> Vec<String> {
        called.captures_iter(script).map(|found| found[1].to_owned()).collect()
    };
    // For each stage, its tools with their text.
    let mut stages: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    let mut stage = String::new();
    let in_context =
        |name: &str| String::from_utf8_lossy(&files[&format!("tools/{name}")]).into_owned();
    for instruction in &parse(&text).unwrap().instructions {
        match instruction {
            Instruction::From(from) => {
                let inherited = stages.get(&*from.image.value).cloned().unwrap_or_default();
                stage = from.as_.as_ref().map_or("", |(_, name)| &name.value).to_owned();
                assert!(
                    stages.insert(stage.clone(), inherited).is_none(),
                    "{case}: two of {stage}"
                );
            }
            Instruction::Copy(copy) => {
                let from = copy.options.iter().find(|option| option.name.value == "from");
                if let Some(from) = from {
                    assert!(
                        stages.contains_key(&*from.value.as_ref().unwrap().value),
                        "{case}: {from:?}"
                    );
                    continue;
                }
                for source in &copy.src {
                    let tool = match source {
                        Source::Path(path) => {
                            assert!(has(&path.value), "{case}: {dir} lacks {}", path.value);
                            path.value.strip_prefix("tools/").map(|name| (name, in_context(name)))
                        }
                        Source::HereDoc(it) => copy
                            .dest
                            .value
                            .strip_prefix("/tools/")
                            .map(|name| (name, it.value.to_string())),
                        _ => None,
                    };
                    stages
                        .get_mut(&stage)
                        .unwrap()
                        .extend(tool.map(|(name, text)| (name.to_owned(), text)));
                }
            }
            Instruction::Run(run) => {
                let mut tools = stages[&stage].clone();
                for mount in run.options.iter().filter_map(|option| option.value.as_ref()) {
                    let from = mount.value.split(',').find_map(|field| field.strip_prefix("from="));
                    assert!(from.is_none_or(|from| stages.contains_key(from)), "{case}: {mount:?}");
                    if mount.value.ends_with("target=/tools") {
                        let names = files.keys().filter_map(|path| path.strip_prefix("tools/"));
                        let context =
                            || names.map(|name| (name.to_owned(), in_context(name))).collect();
                        tools = from.map_or_else(context, |from| stages[from].clone());
                    }
                }
                let mut wanted = calls(&super::shipped::script(instruction).unwrap());
                let mut seen = Vec::new();
                while let Some(name) = wanted.pop() {
                    let script = tools.get(&name);
                    let script = script.unwrap_or_else(|| {
                        panic!("{case}: the stage `{stage}` of {dir} lacks {name}")
                    });
                    if !seen.contains(&name) {
                        wanted.extend(calls(script));
                        seen.push(name);
                    }
                }
            }
            _ => {}
        }
    }
}

#[test]
fn a_copy_of_any_one_released_file_works_with_all_the_others_of_today() {
    let parts = released("parts");
    let one_by_one =
        parts.iter().map(|(path, text)| (path.as_str(), [(path.clone(), text.clone())].into()));
    let whole = [("no copy", [].into()), ("every copy", parts.clone())];
    for (case, templates) in one_by_one.chain(whole) {
        // The shipped matrix has every provider, and every kind of source.
        let project = Project::empty();
        for name in ["matrix.toml", "matrix.lock", "examples/saxpy/Makefile"] {
            project.write(name, std::fs::read(repository().join(name)).unwrap());
        }
        project.edit("matrix.toml", "ghcr.io/", "registry.example/");
        let project = with_templates(project, &templates);
        let run = project.run(&["render"]).exits(0);
        assert_eq!(run.stderr, "", "{case}");
        for dir in [
            "cuda/6.5-cudnn2-devel",
            "cuda/12.6-cudnn9-runtime",
            "cuda-wheels/cuda13.0-devel-debian12",
            "tensorflow-conda/tensorflow1.14-cuda10.0-cudnn7.6-python3.6",
            "synkhronos/1.0",
            "pytorch/2.8-cuda12.8",
            "saxpy/1.0-cuda12.6",
        ] {
            assert_complete(&project, &format!("generated/{dir}"), case);
        }
    }
}

#[test]
fn released_blocks_render() {
    let project = with_templates(fixture(), &released("blocks"));
    project.run(&["render"]).exits(0);
    assert_complete(&project, "generated/app/all", "blocks");
}

/// Builds the released matrix with these templates, and gives what `script` prints in the image.
fn built_with(templates: &BTreeMap<String, Vec<u8>>, engine: Engine, script: &str) -> Run {
    let served = Served::new();
    served.put("word.txt", "downloaded\n");
    let project = with_templates(fixture(), templates);
    let mirror = format!("\"https://files.example/\" = \"{}\"\n", served.url);
    project.write("matrix.toml", project.read("matrix.toml") + &on_the_lab() + &mirror);
    let image = engine.build(&recipe_of(&project), &[]);
    image.run(&format!("tool; python -c 'import docopt'; {script}")).exits(0)
}

const SEEN_BY_BLOCKS: &str = "downloaded\nhello\n13.0\nPython 3.11";

#[test]
#[ignore = "needs the lab"]
fn released_blocks_build() {
    built_with(&released("blocks"), Engine::Docker, "cat /seen/*").says(SEEN_BY_BLOCKS);
}

mod large {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn released_blocks_build_on_buildah_and_released_parts_on_both_engines() {
        built_with(&released("blocks"), Engine::Buildah, "cat /seen/*").says(SEEN_BY_BLOCKS);
        let mut parts = released("parts");
        for engine in [Engine::Docker, Engine::Buildah] {
            built_with(&parts, engine, "cat /site").says("east");
        }
        parts.retain(|path, _| path == "Dockerfile.j2");
        built_with(&parts, Engine::Docker, "cat /site").says("east");
    }
}
