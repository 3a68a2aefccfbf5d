//! The manual is true: its examples work, it names every key, and its links lead somewhere.

use std::collections::BTreeSet;

use regex::Regex;

use crate::support::files::tree;
use crate::support::walkthrough::follow;
use crate::support::{Project, repository};

/// The README and the pages under `docs/`, by their paths in the repository.
fn pages() -> Vec<(String, String)> {
    let docs = tree(&repository().join("docs")).into_keys().map(|name| format!("docs/{name}"));
    let read = |name: String| {
        let text = std::fs::read_to_string(repository().join(&name)).unwrap();
        (name, text)
    };
    docs.chain(["README.md".to_owned()]).map(read).collect()
}

#[test]
fn every_toml_example_resolves() {
    let mut tried = 0;
    for (name, page) in pages() {
        for example in page.split("```toml\n").skip(1) {
            let example = example.split("```").next().unwrap().replace("schema = 1\n", "");
            let project = Project::with_matrix(&example);
            for report in ["hosts/ci.txt", "hosts/cluster.txt"] {
                project.write(report, "name, driver_version\nTesla V100-SXM2-16GB, 410.73\n");
            }
            project.write("requirements.txt", "tqdm\n");
            project
                .write("pyproject.toml", "[project]\nname = 'a'\noptional-dependencies.gpu = []");
            project.write("environment.yml", "dependencies: [numpy]");
            project.write("train.py", "");
            let run = project.run(&["list"]);
            assert_eq!((run.code, run.stderr.as_str()), (Some(0), ""), "{name}:\n{example}");
            tried += 1;
        }
    }
    assert!(tried >= 8, "only {tried} examples");
}

#[test]
fn the_docs_name_every_key_block_and_flag() {
    let docs: Vec<u8> = tree(&repository().join("docs")).into_values().flatten().collect();
    let docs = String::from_utf8(docs).unwrap();
    let schema: serde_json::Value = serde_json::from_slice(
        &std::fs::read(repository().join("generated/matrix.schema.json")).unwrap(),
    )
    .unwrap();
    let tables = schema["$defs"].as_object().unwrap().values().chain([&schema]);
    let keys = tables
        .filter_map(|table| table["properties"].as_object())
        .flat_map(|properties| properties.keys().cloned());

    let template = std::fs::read_to_string(repository().join("templates/Dockerfile.j2")).unwrap();
    let blocks =
        template.split("{% block ").skip(1).map(|rest| rest.split(' ').next().unwrap().to_owned());

    let project = Project::empty();
    let help = project.run(&["--help"]).stdout;
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands = commands
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    let commands = commands.filter(|name| *name != "help").map(|name| vec![name]);
    let steps = ["jobs", "comment", "propose"].map(|step| vec!["ci", step]);
    let help_of =
        |words: Vec<&str>| project.run(&[&words[..], &["--help"]].concat()).exits(0).stdout;
    let helps: String = commands.chain(steps).map(help_of).collect();
    let flag = Regex::new(r"(?m)^ {2,6}(?:-\w, )?(--[\w-]+)").unwrap();
    let flags = BTreeSet::from_iter(flag.captures_iter(&helps).map(|found| found[1].to_owned()));
    assert!(flags.len() >= 40, "only {flags:?}");

    // Only whole words in code count, since many keys are also common English.
    let code = Regex::new(r"(?s)```.*?```|`[^`]+`").unwrap();
    let words = code.find_iter(&docs).flat_map(|found| {
        found.as_str().split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter))
    });
    let named = BTreeSet::from_iter(words.chain(["--help"]));
    let missing: Vec<String> =
        keys.chain(blocks).chain(flags).filter(|name| !named.contains(name.as_str())).collect();
    assert_eq!(missing, Vec::<String>::new());
}

#[test]
fn the_readme_shows_real_output() {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    // Each example is a section of its own, and starts in an empty folder.
    let examples = readme.split("\n## ").map(|section| follow(section, "example", ""));
    assert_eq!(examples.filter(|commands| !commands.is_empty()).count(), 2);
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

/// A page without its code blocks, in which `#` and brackets mean something else.
fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#]*)#?([^)]*)\)").unwrap();
    let (mut broken, mut anchors) = (Vec::new(), 0);
    for (name, page) in pages() {
        let page_path = repository().join(&name);
        for (whole, [file, wanted]) in link.captures_iter(&prose(&page)).map(|it| it.extract()) {
            if file.starts_with("https://") {
                continue;
            }
            let path =
                if file.is_empty() { page_path.clone() } else { page_path.with_file_name(file) };
            let has_heading = || {
                let text = prose(&std::fs::read_to_string(&path).unwrap());
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                headings.any(|line| anchor(line.trim_start_matches('#')) == wanted)
            };
            anchors += usize::from(!wanted.is_empty());
            if !path.exists() || !(wanted.is_empty() || has_heading()) {
                broken.push(format!("{name}: {whole}"));
            }
        }
    }
    assert_eq!(broken, Vec::<String>::new());
    assert!(anchors >= 50, "only {anchors} links to headings");
}
