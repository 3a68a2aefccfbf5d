//! Every command that judges an image gives one verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::outcome;
use crate::support::{Project, Run, repository};

const RANDOM_HOSTS: usize = 24;

const DRIVERS: [&str; 12] = [
    "352.39",
    "384.81",
    "410.48",
    "418.67",
    "450.80.02",
    "470.82.01",
    "510.47.03",
    "525.60.13",
    "535.104.05",
    "550.54.15",
    "570.86.15",
    "580.65.06",
];
const GPUS: [&str; 12] = [
    "K80", "GTX 980", "P100", "GTX 1080", "V100", "T4", "A100", "RTX 3090", "L4", "H100", "B200",
    "RTX 5090",
];
const UNUSUAL_HOSTS: &str = "
grace = { driver = '580.65.06', gpus = ['GH200'] }
arm-a100 = { driver = '535.104.05', gpus = ['A100'], processor = 'arm64' }
jetson = { cuda = '12.6', gpus = ['Jetson AGX Orin'] }
wsl = { driver = '560.94', cuda = '12.6', platform = 'windows', gpus = ['RTX 4090'] }
forward = { driver = '470.82.01', gpus = ['A100'], forward-compat = true }
mixed = { driver = '470.82.01', gpus = ['K80', 'T4'], compute-mode = 'exclusive' }
vague = { driver = '470.82.01', gpus = ['TITAN X'] }
t4 = { driver = '470.82.01', gpus = ['T4'] }
";
const ARM_HOSTS: [&str; 3] = ["grace", "arm-a100", "jetson"];

/// Stands in for uv and micromamba. No verdict here depends on what they answer.
const RESOLVER: &str = r#"#!/bin/sh
hash=0000000000000000000000000000000000000000000000000000000000000000
case $0 in
  *uv) echo "packages = [{ name = 'a', version = '1', wheels = [{ url = 'a-1-py3-none-any.whl', hashes.sha256 = '$hash' }] }]" ;;
  *) echo '{ "actions": { "LINK": [{ "name": "a", "version": "1", "build": "0", "sha256": "'$hash'" }] } }' ;;
esac
"#;

fn pick<'a, T>(random: &mut TestRng, items: &'a [T]) -> &'a T {
    &items[random.random_range(0..items.len())]
}

fn catalog(file: &str) -> toml::Table {
    fs::read_to_string(repository().join("catalog").join(file)).unwrap().parse().unwrap()
}

fn keys(table: &toml::Value) -> Vec<String> {
    table.as_table().unwrap().keys().cloned().collect()
}

/// Every version of every component, with every CUDA release that it can be installed with.
fn stacks() -> Vec<Value> {
    let toolkits = keys(&catalog("toolkits.toml")["toolkits"]);
    let mut axes = vec![("cuda".to_owned(), Vec::new())];
    for entry in fs::read_dir(repository().join("catalog/components")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let name = file.trim_end_matches(".toml");
        let component = &catalog(&format!("components/{file}"))["components"][name];
        if component.get("kind").is_none_or(|kind| kind.as_str() != Some("tool")) {
            axes.push((name.to_owned(), keys(&component["versions"])));
        }
    }
    axes.sort();
    let of_component = |(name, versions): &(String, Vec<String>)| {
        let list =
            |values: &[String]| values.iter().map(|it| format!("'{it}',\n")).collect::<String>();
        let own = if versions.is_empty() {
            String::new()
        } else {
            format!("{name} = [\n{}]\n", list(versions))
        };
        // Otherwise PyTorch could stand on a toolkit of another minor release, which `--with` cannot ask.
        let provider = if name == "pytorch" { "provider = 'wheels'" } else { "" };
        let project = Project::with_matrix(&format!(
            "[images.a]\n{provider}\n[images.a.matrix]\n{own}cuda = [\n{}]\n",
            list(&toolkits)
        ));
        // A value that ends up in no tag is an error, which names its line.
        let report = project.run(&["list", "--format", "json"]).json();
        let errors = report["errors"].as_array().into_iter().flatten();
        let unusable: BTreeSet<u64> = errors.map(|error| error["line"].as_u64().unwrap()).collect();
        let text = project.read("matrix.toml");
        let kept = (1..).zip(text.lines()).filter(|(number, _)| !unusable.contains(number));
        project.write("matrix.toml", kept.map(|(_, line)| format!("{line}\n")).collect::<String>());
        let Some(tags) =
            project.run(&["list", "--format", "json"]).json()["tags"].as_array().cloned()
        else {
            return Vec::new();
        };

        // Files without a hash, and the packages of old Pythons, could be locked only online.
        let rendered = project.json(&["render"]);
        let waiting = rendered["unpinned"].as_array().unwrap().iter();
        let online =
            waiting.filter(|it| !it["message"].as_str().unwrap().contains(" packages for "));
        let online: Vec<&Value> = online.flat_map(|it| it["tags"].as_array().unwrap()).collect();
        let is_offline = |tag: &&Value| {
            let python = tag["components"]["python"].as_str().unwrap_or_default();
            !online.contains(&&json!(format!("a:{}", tag["tag"].as_str().unwrap())))
                && !["2.7", "3.4", "3.5"].contains(&python)
        };
        let axes = |tag: &Value| {
            let cuda: Vec<&str> = tag["components"]["cuda"].as_str().unwrap().split('.').collect();
            let mut axes = json!({ "cuda": cuda[..2].join(".") });
            if name != "cuda" {
                axes[name] = tag["components"][name].clone();
            }
            axes
        };
        tags.iter().filter(is_offline).map(axes).collect()
    };
    axes.par_iter().flat_map(of_component).collect()
}

/// A locked and rendered project with one tag for each stack, in a repository without commits.
fn project(hosts: &str, promised: &str, stacks: &[Value]) -> Project {
    let tags = stacks.iter().map(|axes| toml::Value::try_from(axes).unwrap().to_string());
    let include = tags.collect::<Vec<_>>().join(",\n");
    let project = Project::with_matrix(&format!(
        "{hosts}[images.a]\nruns-on = [{promised}]\nmatrix.include = [{include}]\n"
    ));
    for program in ["bin/uv", "bin/micromamba"] {
        project.write_program(program, RESOLVER);
    }
    Run::of(project.command(&["lock"]).env("PATH", project.path("bin"))).exits(0);
    project.run(&["render"]).exits(0);
    crate::support::git::git(project.root(), &["init", "--quiet"]);
    project
}

/// The image that an engine would make of a recipe, without its layers.
pub fn image_of(dockerfile: &str) -> Vec<u8> {
    let (_, shipped) = dockerfile.split_once(" AS runtime\n").unwrap();
    let variable =
        regex::Regex::new(r#"\b(CUDA_VERSION|NVIDIA_REQUIRE_CUDA)=(?:"(.*)"|(\S+))"#).unwrap();
    let label = regex::Regex::new(r#"(?m)^(?:LABEL| +) "(.*?)"=["'](.*)["'](?: \\)?$"#).unwrap();
    let env = variable.captures_iter(shipped).map(|found| found.extract::<2>().1.join("="));
    let labels = label.captures_iter(shipped).map(|found| found.extract::<2>().1.into());
    let labels: BTreeMap<&str, &str> = labels.collect();
    let config = json!({ "Env": Vec::from_iter(env), "Labels": labels });
    crate::images::fixtures::Image::with_config(&[], config).layout().tar()
}

fn by_host(results: &[Value]) -> BTreeMap<&str, String> {
    results.iter().map(|result| (result["host"].as_str().unwrap(), outcome(result))).collect()
}

fn passes(outcome: &str) -> bool {
    outcome.starts_with("ok") || outcome.starts_with("warn")
}

#[test]
fn check_with_image_explain_diff_and_run_script_agree() {
    sweep(150, 15);
}

mod large {
    #[test]
    #[ignore = "takes minutes"]
    fn they_agree_on_every_stack() {
        super::sweep(usize::MAX, 200);
    }
}

/// Judges up to `most` stacks on every host, and `sampled` of them also by the commands that take
/// one tag and one host at a time.
fn sweep(most: usize, sampled: usize) {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[12; 32]);
    let mut hosts = format!("[hosts]{UNUSUAL_HOSTS}");
    for number in 0..RANDOM_HOSTS {
        let (driver, gpu) = (pick(&mut random, &DRIVERS), pick(&mut random, &GPUS));
        hosts += &format!("h{number} = {{ driver = '{driver}', gpus = ['{gpu}'] }}\n");
    }
    let mut stacks = stacks();
    assert!(stacks.len() > 500, "only {} stacks", stacks.len());

    while stacks.len() > most {
        stacks.swap_remove(random.random_range(0..stacks.len()));
    }

    // Every stack on every host: `check`, `check --image` and `diff`.
    let all = project(&hosts, "", &stacks);
    let (checked, diff) = (all.json(&["check"]), all.json(&["diff"]));
    let gains = diff["hosts"].as_array().unwrap().iter().flat_map(|change| {
        assert_eq!(change["change"], "gains");
        let tags = change["tags"].as_array().unwrap().iter();
        tags.map(|tag| (tag.as_str().unwrap(), change["host"].as_str().unwrap()))
    });
    let gains: BTreeSet<_> = gains.collect();
    let rows = Vec::from_iter(
        checked["results"].as_array().unwrap().chunk_by(|a, b| a["tag"] == b["tag"]),
    );
    assert_eq!(rows.len(), stacks.len(), "{}", all.run(&["list", "--skipped"]).stdout);
    let only_hosts = Project::with_matrix(&hosts);
    rows.par_iter().for_each(|row| {
        let tag = row[0]["tag"].as_str().unwrap();
        let recipe = all.read(&format!("generated/{}/Dockerfile", tag.replace(':', "/")));
        let archive = format!("{}.tar", tag.replace(':', "-"));
        only_hosts.write(&archive, image_of(&recipe));
        let of_image = only_hosts.json(&["check", "--image", &archive]);
        assert_eq!(by_host(of_image["results"].as_array().unwrap()), by_host(row), "{tag}");
        for (host, outcome) in by_host(row) {
            assert_eq!(gains.contains(&(tag, host)), passes(&outcome), "diff: {tag} on {host}");
        }
    });
    let outcomes: BTreeSet<String> = rows.iter().flat_map(|row| row.iter().map(outcome)).collect();
    for verdict in ["ok", "warn ", "unknown ", "fail "] {
        assert!(outcomes.iter().any(|outcome| outcome.starts_with(verdict)), "{outcomes:?}");
    }

    // A sample, each on a host where it passes and on any other: the rest of the commands.
    let mut cases = vec![(json!({ "cupy": "7.8.0", "cuda": "9.0" }), "t4")];
    for _ in 0..sampled {
        let at = random.random_range(0..stacks.len());
        let outcomes = by_host(rows[at]);
        let names = Vec::from_iter(outcomes.keys().copied());
        let passing = Vec::from_iter(names.iter().copied().filter(|host| passes(&outcomes[host])));
        let lists = [names, passing].into_iter().filter(|names| !names.is_empty());
        cases.extend(lists.map(|names| (stacks[at].clone(), *pick(&mut random, &names))));
    }
    cases.par_iter().for_each(|(stack, host)| on_one_host(&hosts, stack, host));
}

fn on_one_host(hosts: &str, stack: &Value, host: &str) {
    let project = project(hosts, &format!("'{host}'"), std::slice::from_ref(stack));
    let checked = project.json(&["check", "--host", host])["results"][0].clone();
    let (explained, case) = (project.json(&["explain", "a"]), format!("{stack} on {host}"));
    assert_eq!(outcome(&explained), outcome(&checked), "explain: {case}");
    let script = project.json(&["run-script", "a", "--host", host]);
    assert_eq!(outcome(&script), outcome(&checked), "run-script: {case}");
    assert_eq!(script["script"].is_string(), passes(&outcome(&checked)), "run-script: {case}");

    project.write(
        "image.tar",
        image_of(&project.read(&format!("{}/Dockerfile", explained["dir"].as_str().unwrap()))),
    );
    let of_image = project.json(&["check", "--image", "image.tar", "--host", host]);
    assert_eq!(outcome(&of_image["results"][0]), outcome(&checked), "--image: {case}");

    let mut asked = vec!["check".to_owned(), format!("--host={host}")];
    for choice in explained["choices"].as_array().unwrap() {
        let version = choice["version"].as_str().unwrap().split(" (").next().unwrap();
        match choice["component"].as_str().unwrap() {
            "flavor" => {}
            // `--archs` would also state the targets that the catalog lacks for a ready-made build.
            "archs" if checked["findings"].to_string().contains("are not on record") => {}
            "archs" => asked.push(format!("--archs={version}")),
            name => asked.push(format!("--with={name}={version}")),
        }
    }
    let answer = project.json(&Vec::from_iter(asked.iter().map(String::as_str)));
    // `--with` asks about no image, so no processor is ruled out.
    let findings = checked["findings"].as_array().unwrap();
    let on_any_processor = findings.iter().find(|finding| finding["code"] != "processor-mismatch");
    assert_eq!(
        outcome(&checked).contains("processor-mismatch"),
        ARM_HOSTS.contains(&host),
        "{case}"
    );
    let expected = on_any_processor.map_or("ok", |worst| worst["severity"].as_str().unwrap());
    assert_eq!(answer["verdict"], expected, "{asked:?}: {answer:#}\n{checked:#}");
}
