//! `diff`.

use serde_json::json;

use crate::support::Project;
use crate::support::git::{commit, committed, git};

const FLEET: &str = r#"
[hosts.ci]
driver = "410.73"
gpus = ["V100"]

[hosts.new]
driver = "418.40.04"
gpus = ["V100"]

[images.cuda]
runs-on = ["ci", "new"]
matrix = { cuda = "10.0", flavor = ["runtime", "devel"] }
"#;

fn many_tags(tags: usize) -> Project {
    let values: Vec<String> = (0..tags / 4).map(|number| format!("\"v{number}\"")).collect();
    let axes = "cuda = [\"10.0\", \"11.8\"]\nflavor = [\"runtime\", \"devel\"]";
    committed(&format!("[images.cuda.matrix]\n{axes}\nvars.n = [{}]\n", values.join(", ")))
}

#[test]
fn a_newer_cuda_opens_with_the_driver_and_the_host_that_loses_it() {
    let project = committed(FLEET);
    project.run(&["diff"]).exits(0).says("No change against HEAD.");
    project.edit("matrix.toml", "10.0", "10.1");
    for format in ["text", "markdown"] {
        let review = project.run(&["diff", "--format", format]).exits(0).stdout;
        let opening: String = review.lines().take(3).collect();
        assert!(opening.contains("minimum driver goes from 410.48 to 418.39"), "{review}");
        assert!(opening.contains("ci (driver 410.73) loses 2 tags"), "{review}");
    }
    let review = project.json(&["diff"]);
    assert_eq!(review["hosts"].as_array().unwrap().len(), 1);
    assert_eq!(review["hosts"][0]["finding"]["code"], "driver-too-old");
    assert_eq!(
        review["replaced"][1],
        json!({ "from": "cuda:10.0-devel", "to": "cuda:10.1-devel" })
    );
}

#[test]
fn editing_a_host_changes_verdicts_and_no_recipe() {
    let project = committed(&FLEET.replace("10.0", "10.1"));
    project.edit("matrix.toml", "410.73", "440.33");
    project
        .run(&["diff"])
        .exits(0)
        .says("ci (driver 440.33) gains 2 tags (promised): cuda:10.1-runtime")
        .says("No recipe changes");
    assert_eq!(project.json(&["ci", "jobs", "--changed-since", "HEAD"])["jobs"], json!([]));
}

#[test]
fn one_template_line_across_a_thousand_tags_is_one_hunk() {
    let project = many_tags(1000);
    let with = |line: &str| {
        project.write(
            "templates/Dockerfile.j2",
            format!("{{% block extra %}}{{{{ super() }}}}\n{line}\n{{% endblock %}}\n"),
        )
    };
    with("RUN echo one {{ tag }}");
    let is_one_hunk = || {
        let hunks = project.json(&["diff"])["hunks"].clone();
        assert_eq!(hunks.as_array().unwrap().len(), 1, "{:.2000}", hunks.to_string());
        assert_eq!(hunks[0]["tags"].as_array().unwrap().len(), 1000);
    };
    is_one_hunk();
    commit(&project);
    with("RUN echo two {{ tag }}");
    is_one_hunk();
}

#[test]
fn the_base_is_what_was_committed_and_not_todays_rendering_of_it() {
    let project = committed(FLEET);
    // As an older imagegen, with another template and catalog, would have written them.
    project.edit("generated/cuda/10.0-devel/Dockerfile", "NVIDIA_VISIBLE_DEVICES", "OLD_NAME");
    project.edit("generated/plan.json", "410.48", "410.39");
    git(project.root(), &["commit", "--quiet", "--all", "--message", "An older imagegen"]);
    project.run(&["diff"]).exits(0).says("OLD_NAME").says("from 410.39 to 410.48");
}

#[test]
fn other_bytes_under_the_same_url_are_flagged() {
    let source = format!(
        "source = {{ url = \"https://example.com/tool.tgz\", sha256 = \"{}\" }}",
        "a".repeat(64)
    );
    let project = committed(&format!(
        "[images.tool.matrix]\ncuda = \"12.4\"\ntool = \"1\"\n[components.tool.versions.1]\nbuild = \"make\"\n{source}\n"
    ));
    project.edit("matrix.toml", "aaaa", "bbbb");
    assert_eq!(project.json(&["diff"])["suspicious"][0]["name"], "https://example.com/tool.tgz");
    assert!(project.run(&["diff"]).stdout.starts_with("The hash of 1 download changed"));
    project.edit("matrix.toml", "tool.tgz", "tool-2.tgz");
    assert_eq!(project.json(&["diff"])["suspicious"], json!([]));
}

#[test]
fn markdown_fits_a_comment_says_what_is_left_out_and_keeps_text_as_text() {
    let project = many_tags(8);
    let images = (0..300).map(|number| {
        format!(
            "[images.i{number}]\nruns-on = []\nmatrix.cuda = \"12.4\"\nenv.N = \"{number} ````\"\n"
        )
    });
    let host = "[hosts.\"<b>@team|*x*\"]\ndriver = \"550\"\ngpus = [\"T4\"]\n[images.cuda]\nruns-on = []\nenv.N = \"````\"\n[images.cuda.matrix]";
    project.write(
        "matrix.toml",
        project.read("matrix.toml").replace("[images.cuda.matrix]", host)
            + &images.collect::<String>(),
    );
    let markdown = project
        .run(&["diff", "--format", "markdown"])
        .exits(0)
        .says("Left out to fit")
        .says("`````diff")
        .stdout;
    assert!(markdown.len() <= 65_536 && !markdown.contains("<b>") && !markdown.contains("@team"));
    assert!(markdown.lines().filter(|line| line.starts_with("```")).count().is_multiple_of(2));
}

#[test]
fn it_touches_neither_the_working_tree_nor_the_index() {
    let project = committed(FLEET);
    project.edit("matrix.toml", "10.0", "10.1");
    let index = std::fs::read(project.path(".git/index")).unwrap();
    project.run(&["diff"]).exits(0).says("418.39");
    assert_eq!(std::fs::read(project.path(".git/index")).unwrap(), index);
    assert_eq!(git(project.root(), &["status", "--short", "--ignored"]), " M matrix.toml\n");
}

#[test]
fn a_base_with_no_matrix_is_all_new_also_in_a_subfolder() {
    let project = Project::empty();
    project.write("images/matrix.toml", format!("schema = 1\n{FLEET}"));
    let diff = || project.run(&["-C", "images", "diff"]);
    diff().exits(2).says("needs a git repository");
    git(project.root(), &["init", "--quiet"]);
    diff().exits(0).says("all is new: 2 tags added");
    git(project.root(), &["commit", "--quiet", "--allow-empty", "--message", "Nothing"]);
    diff().exits(0).says("all is new");
    project.run(&["-C", "images", "render"]).exits(0);
    git(project.root(), &["add", "--all"]);
    git(project.root(), &["commit", "--quiet", "--message", "Images"]);
    diff().exits(0).says("No change");
}

#[test]
fn a_missing_revision_gets_its_fix() {
    let project = committed(FLEET);
    commit(&project);
    project.run(&["diff", "--base", "mian"]).exits(2).says("`mian` is not a commit");
    project.run(&["diff", "--base=--output=x"]).exits(2).says("is not a commit");
    let clone = Project::empty();
    git(
        clone.root(),
        &["clone", "--quiet", "--depth=1", &format!("file://{}", project.root().display()), "."],
    );
    clone.run(&["diff", "--base", "HEAD^1"]).exits(2).says("shallow").says("fetch-depth");
}
