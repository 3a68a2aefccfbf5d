//! `check` on a matrix.

use super::cell;
use crate::support::{Project, Run, repository};

const FLEET: &str = r#"
[hosts.ci]
driver = "410.73"
gpus = ["p3.2xlarge"]

[hosts.new]
driver = "418.40.04"
gpus = ["V100"]

[images.cuda]
runs-on = ["new", { host = "ci", when = { cuda = "<=10.0" } }]
matrix = { cuda = ["10.0", "10.1"], flavor = ["runtime", "devel"] }
"#;

fn broken_promise() -> Project {
    let project = Project::with_matrix(FLEET);
    project.edit("matrix.toml", "<=10.0", "<=10.1");
    project
}

#[test]
fn only_a_promise_can_fail_the_check() {
    let project = Project::with_matrix(FLEET);
    let report = project.json(&["check"]);
    assert_eq!(report["verdict"], "ok");
    assert_eq!(cell(&report, "cuda:10.1-devel", "ci"), "fail driver-too-old");
    let required =
        report["results"].as_array().unwrap().iter().filter(|result| result["required"] == true);
    assert_eq!(required.count(), 6);
    project.run(&["check"]).exits(0).says("(fail)");
}

#[test]
fn a_check_of_nothing_says_what_to_add() {
    let hosts = "[hosts.ci]\ndriver = '535'\ngpus = ['T4']\n";
    assert_eq!(
        Project::with_matrix(hosts).run(&["check"]).exits(0).stdout,
        "ok: 0 tags on 1 host; `imagegen suggest cuda` prints an image to check\n"
    );
    let unpromised = format!("{hosts}[images.a]\nruns-on = []\nmatrix.cuda = '12.2'");
    Project::with_matrix(&unpromised).run(&["check"]).exits(0).says("`runs-on` names a host");
}

#[test]
fn a_broken_promise_is_told_once_with_its_tags_and_fix() {
    let project = broken_promise();
    let run = project
        .run(&["check"])
        .exits(1)
        .says("upgrade it to 418.39 or later, or use CUDA 10.0")
        .says("cuda:10.1-runtime, cuda:10.1-devel");
    assert_eq!(
        run.stdout.matches("needs driver 418.39, ci has 410.73").count(),
        1,
        "{}",
        run.stdout
    );
    project.run(&["check", "cuda:10.0*"]).exits(0);
    project.run(&["check", "--host", "new"]).exits(0);
}

#[test]
fn a_waiver_stays_visible_and_is_reported_when_unused() {
    let project = broken_promise();
    let waiver = "allow = [{ code = \"driver-too-old\", host = \"ci\", reason = \"upgrade on Friday\" }]\nruns-on";
    project.edit("matrix.toml", "runs-on", waiver);
    project.run(&["check"]).exits(0).says("upgrade on Friday").says("418.39");
    assert_eq!(cell(&project.json(&["check"]), "cuda:10.1-devel", "ci"), "warn driver-too-old");
    assert!(!project.run(&["check", "cuda:10.0*"]).stdout.contains("no longer"));

    project.edit("matrix.toml", "418.40.04", "410.48");
    project.run(&["check"]).exits(1);
    project.edit("matrix.toml", "\"410.", "\"440.");
    project.run(&["check"]).exits(0).says("no longer used");
}

#[test]
fn under_github_actions_findings_are_annotations_on_the_image() {
    let project = broken_promise();
    let run = Run::of(
        project.command(&["check"]).env("GITHUB_ACTIONS", "true").env_remove("GITHUB_WORKSPACE"),
    )
    .exits(1);
    let annotations: Vec<_> = run.stdout.lines().filter(|line| line.starts_with("::")).collect();
    assert_eq!(annotations.len(), 1);
    assert!(
        annotations[0].starts_with("::error file=matrix.toml,line=11,title=driver-too-old::"),
        "{annotations:?}"
    );
    Run::of(project.command(&["check", "--format", "json"]).env("GITHUB_ACTIONS", "true")).json();
}

#[test]
fn a_machine_given_by_flags_is_asked_about_every_tag() {
    let project = Project::with_matrix(FLEET);
    project.run(&["check", "--driver", "440.33", "--gpu", "T4"]).exits(0);
    project.run(&["check", "--driver", "410.48"]).exits(1).says("cuda:10.1-devel");
}

#[test]
fn the_shipped_matrix_keeps_its_promises_from_kepler_to_hopper() {
    let report = Project::empty()
        .run(&["-C", repository().to_str().unwrap(), "check", "--format", "json"])
        .exits(0)
        .json();
    let promised = |host: &serde_json::Value| {
        report["results"]
            .as_array()
            .unwrap()
            .iter()
            .any(|result| result["host"] == host["name"] && result["required"] == true)
    };
    let hosts = report["hosts"].as_array().unwrap().iter().filter(|host| promised(host));
    let capabilities = hosts.map(|host| host["capabilities"].to_string()).collect::<String>();
    assert!(capabilities.contains("\"3.") && capabilities.contains("\"9.0\""), "{capabilities}");
}

#[test]
fn a_gpu_that_comes_with_an_arm_processor_runs_no_tag() {
    let project = Project::with_matrix("[images.a]\nmatrix.cuda = [\"none\", \"12.6\"]");
    for (gpu, expected) in [
        ("GH200", "fail processor-mismatch"),
        ("g5g.xlarge", "fail processor-mismatch"),
        ("sm_90", "ok"),
    ] {
        let report = project.json(&["check", "--driver", "580", "--gpu", gpu]);
        for tag in ["a:cpu", "a:cuda12.6"] {
            assert_eq!(cell(&report, tag, "the host"), expected, "{gpu}");
        }
    }
    project.run(&["check", "--with", "cuda=12.6", "--driver", "580", "--gpu", "GH200"]).exits(0);
}
