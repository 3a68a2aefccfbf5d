//! `platforms`: planning, rendering and judging, with nothing built.

use serde_json::json;

use super::{BOTH, HOSTS, column};
use crate::images::fixtures::{Image, Layer};
use crate::support::Project;
use crate::support::git::commit_all;

fn project(image: &str) -> Project {
    Project::with_matrix(&format!("{HOSTS}[images.cuda]\nruns-on = ['h100', 'grace']\n{image}\n"))
}

#[test]
fn each_platform_gets_a_recipe_with_its_own_files() {
    let project = project(&format!(
        "{BOTH}\ntag = 'x'\naliases.latest = {{ cuda = '13.0' }}\nmatrix = {{ cuda = '13.0', cudnn = '9', nccl = '2.28.3' }}"
    ));
    project.run(&["render"]).exits(0);
    let listed = project.json(&["list", "cuda:latest"])["tags"].clone();
    assert_eq!(column(&listed, "platforms"), [r#"["linux/amd64","linux/arm64"]"#]);
    assert_eq!(listed[0]["runs_on"], json!(["h100", "grace"]));
    assert_eq!(listed[0]["other_platforms"][0]["dir"], "generated/cuda/x-arm64");
    for (dir, platform, own, other) in
        [("x", "linux/amd64", "x86_64", "sbsa"), ("x-arm64", "linux/arm64", "sbsa", "x86_64")]
    {
        let read = |file: &str| project.read(&format!("generated/cuda/{dir}/{file}"));
        let dockerfile = read("Dockerfile");
        let bases = Vec::from_iter(dockerfile.lines().filter(|it| it.contains("@sha256:")));
        assert!(!bases.is_empty() && bases.iter().all(|it| it.contains(platform)), "{bases:?}");
        for pins in ["pins/cuda.txt", "pins/library-cudnn.txt"].map(read) {
            assert!(pins.contains(own) && !pins.contains(other), "{pins}");
        }
        project.run(&["sbom", "cuda:x", "--platform", platform]).exits(0).says(own);
    }
    assert!(project.read("generated/cuda/x-arm64/pins/library-nccl.txt").contains("aarch64"));
}

#[test]
fn a_runfile_serves_where_no_archives_are_on_record() {
    let project = Project::with_matrix(
        "[images.cuda]\nplatforms = 'linux/arm64'\nmatrix = { cuda = '11.2', cudnn = '8.1' }",
    );
    project.run(&["render"]).exits(0);
    let pins = project.read("generated/cuda/11.2-cudnn8.1/pins/cuda.txt");
    assert!(pins.contains("linux_sbsa.run"), "{pins}");
}

#[test]
fn each_host_is_judged_against_the_image_that_it_pulls() {
    let project = project(&format!("{BOTH}\nmatrix.cuda = ['10.0', '13.0']"));
    let results = project.json(&["check", "cuda:13.0"])["results"].clone();
    assert_eq!(column(&results, "tag"), ["cuda:13.0"; 2]);
    assert_eq!(column(&results, "verdict"), ["ok"; 2]);
    assert_eq!(column(&results, "required"), ["true"; 2]);
    project.run(&["check", "cuda:13.0", "--driver=580", "--gpu=GH200"]).exits(0);
    project.run(&["run-script", "cuda:13.0", "--host=grace"]).exits(0).says("cuda:13.0-arm64");

    // NVIDIA made no CUDA 10.0 for Arm, so the promise to that host is broken.
    project.run(&["list", "--skipped"]).says("no CUDA 10.0 for linux/arm64");
    project.run(&["check", "cuda:10.0", "--host=grace"]).exits(1).says("processor-mismatch");
    project.run(&["check", "cuda:10.0", "--driver=580", "--gpu=GH200"]).exits(1);
    project.run(&["run-script", "cuda:10.0", "--host=grace"]).exits(1).says("there: cuda:13.0");
}

#[test]
fn a_processor_that_is_listed_already_is_not_advised() {
    // The two images have the same x86-64 recipe, and only one of them lists Arm.
    let project = project(&format!(
        "{BOTH}\nmatrix.cuda = ['10.0', '13.0']\n[images.plain]\nruns-on = ['h100', 'grace']\nmatrix.cuda = '10.0'"
    ));
    let results = project.json(&["check", "*10.0", "--host=grace"])["results"].clone();
    let fix = |at: usize| results[at]["findings"][0]["fix"].as_str().unwrap();
    assert_eq!(column(&results, "tag"), ["cuda:10.0", "plain:cuda10.0"]);
    assert!(fix(0).contains("no CUDA 10.0 for linux/arm64") && !fix(0).contains("`platforms`"));
    assert!(fix(1).starts_with("add that processor to the image's `platforms`"));
}

#[test]
fn a_jetson_fails_the_image_for_arm_servers_and_so_do_its_labels() {
    let project = project(&format!("{BOTH}\nmatrix.cuda = '12.6'"));
    let orin = ["--gpu", "Jetson AGX Orin"];
    project.run(&[&["check"], &orin[..]].concat()).exits(1).says("is a Jetson");

    let stack = r#"{"platform":"arm64","sbsa":true}"#;
    project.run(&["render"]).exits(0);
    assert!(project.read("generated/cuda/12.6-arm64/Dockerfile").contains("sbsa"));
    let config = json!({ "Labels": { "imagegen.stack": stack } });
    project.write(
        "arm.tar",
        Image::for_processor("arm64", &[Layer::system().tar()], config).layout().tar(),
    );
    project.run(&["check", "--image=arm.tar", "--host=grace"]).exits(0);
    project.run(&[&["check", "--image=arm.tar"], &orin[..]].concat()).exits(1).says("is a Jetson");
}

#[test]
fn the_targets_of_an_x86_wheel_are_not_taken_for_the_arm_one() {
    let project = project(&format!("{BOTH}\nmatrix.pytorch = ['2.8', '2.16']"));
    project.run(&["list", "--skipped"]).says("no PyTorch 2.8 for linux/arm64");
    let results = project.json(&["check", "cuda:pytorch2.16"])["results"].clone();
    let of = |host: &str| results.as_array().unwrap().iter().find(|it| it["host"] == host).unwrap();
    assert_eq!([&of("h100")["verdict"], &of("grace")["verdict"]], ["warn", "unknown"]);
}

#[test]
fn adding_a_platform_is_a_gain_for_its_hosts_and_changes_no_other_recipe() {
    let project = project("matrix.cuda = '13.0'");
    project.run(&["render"]).exits(0);
    commit_all(project.root());
    project.edit("matrix.toml", "matrix.cuda", &format!("{BOTH}\nmatrix.cuda"));
    let review = project.json(&["diff"]);
    assert_eq!((&review["added"], &review["changed"]), (&json!(["cuda:13.0-arm64"]), &json!([])));
    assert_eq!(column(&review["hosts"], "host"), ["grace"]);
    assert_eq!(column(&review["hosts"], "change"), ["gains"]);
}

#[test]
fn each_platform_is_built_on_its_own_runner() {
    let project = project(&format!(
        "{BOTH}\nmatrix.cuda = ['11.8', '12.6', '13.0']\n[ci]\ninstall = 'true'\nshards = 4\narm-runner = 'grace'"
    ));
    project.run(&["render"]).exits(0);
    let workflow = project.read(".github/workflows/imagegen-review.yml");
    assert!(workflow.contains("matrix.platform == 'linux/arm64' && 'grace' || 'ubuntu-24.04'"));
    assert!(workflow.contains(r#"--platform "$PLATFORM" --shard"#));
    let jobs = project.json(&["ci", "jobs"])["jobs"].clone();
    assert_eq!(column(&jobs, "shard"), ["1/2", "2/2", "1/2", "2/2"]);
    assert_eq!(
        column(&jobs, "platform"),
        ["linux/amd64", "linux/amd64", "linux/arm64", "linux/arm64"]
    );
    assert_eq!(jobs[3]["tags"], json!(["cuda:13.0-arm64"]));
}

#[test]
fn bad_platforms_and_clashing_names_are_refused() {
    for (image, message) in [
        ("platforms = ['linux/ppc64le']\nmatrix.cuda = '13.0'", "write linux/amd64 or linux/arm64"),
        ("platforms = []\nmatrix.cuda = '13.0'", "`platforms` is empty"),
        ("platforms = ['linux/arm64']\nmatrix.cuda = '9.0'", "no CUDA 9.0 for linux/arm64"),
        (
            &format!("{BOTH}\ntag = 'a{{{{ vars.v }}}}'\nmatrix.vars.v = ['x', 'x-arm64']"),
            "both cuda:ax-arm64",
        ),
    ] {
        project(image).run(&["list"]).exits(2).says(message);
    }
    let plain = project("matrix.cuda = '13.0'");
    plain.run(&["build", "--platform=linux/arm64"]).exits(2).says("none of these tags");
}
