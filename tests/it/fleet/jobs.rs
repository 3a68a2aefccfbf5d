//! `run-script` for Kubernetes and Enroot. `large` gives the same to the real schedulers.

use std::process::Command;

use serde_json::{Value, json};
use yaml_rust2::{Yaml, YamlLoader};

use super::BOTH;
use super::hosts::node;
use crate::support::{Project, Run};

/// Tags with different limits: a driver inside a branch, a newest GPU, PTX, and two platforms.
pub const TAGS: [&str; 4] = ["cuda:10.1", "cuda:12.6", "torch:pytorch2.8", "own:12.4"];

pub fn nodes() -> Vec<Value> {
    let (v100, a100) = (("Tesla-V100-SXM2-16GB", "7.0"), ("NVIDIA-A100-SXM4-40GB", "8.0"));
    let h100 = ("NVIDIA-H100-PCIe", "9.0");
    let all = [
        (("Tesla-K80", "3.7"), "470.82.01", "amd64"),
        (("Tesla-P100-PCIE-16GB", "6.0"), "535.104.05", "amd64"),
        (v100, "410.73", "amd64"),
        (v100, "418.30", "amd64"),
        (v100, "418.40.04", "amd64"),
        (v100, "550.54.15", "amd64"),
        (a100, "470.82.01", "amd64"),
        (a100, "525.60.11", "amd64"),
        (a100, "525.60.13", "amd64"),
        (a100, "525.105.01", "amd64"),
        (a100, "570.86.10", "arm64"),
        (h100, "535.104.05", "amd64"),
        (h100, "580.65.06", "amd64"),
        (("NVIDIA-GH200-480GB", "9.0"), "580.65.06", "arm64"),
        (("NVIDIA-B200", "10.0"), "570.86.10", "amd64"),
    ];
    let named = all.into_iter().enumerate();
    named
        .map(|(at, (gpu, driver, arch))| node(&format!("n{at}"), gpu, driver, arch, at % 2 == 0))
        .collect()
}

/// A matrix whose hosts are `nodes`, as `host` reads them.
pub fn cluster() -> Project {
    let project = Project::empty();
    let table = |node: Value| {
        let name = node["metadata"]["name"].as_str().unwrap().to_owned();
        let list = json!({ "items": [node] }).to_string();
        project.run_with_input(&["host", "-", "--name", &name], list).exits(0).stdout
    };
    let hosts: String = nodes().into_iter().map(table).collect();
    project.write(
        "matrix.toml",
        format!(
            "schema = 1\nregistry = 'registry.example/team'\n{hosts}\n[images]\n\
             cuda = {{ runs-on = [], {BOTH}, matrix.cuda = ['none', '10.1', '12.6'] }}\n\
             torch = {{ runs-on = [], matrix.pytorch = '2.8' }}\n\
             own = {{ runs-on = [], tag = '12.4', archs = '8.0+PTX', matrix.cuda = '12.4' }}\n"
        ),
    );
    project
}

/// The nodes on which `check` passes the tag, and the Job for the first of them.
pub fn passing_and_job(project: &Project, tag: &str) -> (Vec<String>, String) {
    let results = project.json(&["check", tag])["results"].clone();
    let passes = |it: &&Value| it["verdict"] == "ok" || it["verdict"] == "warn";
    let passing = results.as_array().unwrap().iter().filter(passes);
    let mut names = Vec::from_iter(passing.map(|it| it["host"].as_str().unwrap().to_owned()));
    names.sort();
    assert!((2..nodes().len()).contains(&names.len()), "{tag}: {names:?}");
    let job = project.run(&["run-script", tag, "--host", &names[0]]).exits(0).stdout;
    (names, job)
}

fn pod(job: &str) -> Yaml {
    YamlLoader::load_from_str(job).unwrap()[0]["spec"]["template"]["spec"].clone()
}

fn is_met(expression: &Yaml, labels: &Value) -> bool {
    let Some(label) = labels[expression["key"].as_str().unwrap()].as_str() else { return false };
    let mut values = expression["values"].as_vec().unwrap().iter().map(|it| it.as_str().unwrap());
    let number = |text: &str| text.parse::<u32>().ok();
    match expression["operator"].as_str().unwrap() {
        "In" => values.any(|value| value == label),
        "Gt" => number(label).zip(number(values.next().unwrap())).is_some_and(|(a, b)| a > b),
        "Lt" => number(label).zip(number(values.next().unwrap())).is_some_and(|(a, b)| a < b),
        other => panic!("{other}"),
    }
}

#[test]
fn the_affinity_admits_the_nodes_that_check_passes() {
    let project = cluster();
    for tag in TAGS {
        let (passing, job) = passing_and_job(&project, tag);
        let pod = pod(&job);
        let required =
            &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        let admits = |node: &Value| {
            required["nodeSelectorTerms"].as_vec().unwrap().iter().any(|term| {
                let all = term["matchExpressions"].as_vec().unwrap();
                all.iter().all(|it| is_met(it, &node["metadata"]["labels"]))
            })
        };
        let admitted = nodes().into_iter().filter(admits);
        let mut names =
            Vec::from_iter(admitted.map(|it| it["metadata"]["name"].as_str().unwrap().to_owned()));
        names.sort();
        assert_eq!(names, passing, "{job}");
    }
}

#[test]
fn a_job_has_its_gpu_memory_mounts_and_words() {
    let project = cluster();
    let words = ["--mount=data:/data:ro", "--mount=/scratch", "--", "echo", "$(HOME): 'a'\n#b"];
    let job = |tag: &str, words: &[&str]| {
        project.run(&[&["run-script", tag, "--host=n12"], words].concat())
    };
    let pod = pod(&job("cuda:12.6", &words).exits(0).stdout);
    let (container, volumes) = (&pod["containers"][0], &pod["volumes"]);
    assert_eq!(container["image"].as_str(), Some("registry.example/team/cuda:12.6"));
    assert_eq!(container["args"][1].as_str(), Some("$$(HOME): 'a'\n#b"));
    assert_eq!(container["resources"]["limits"]["nvidia.com/gpu"].as_i64(), Some(1));
    assert_eq!(volumes[0]["emptyDir"]["medium"].as_str(), Some("Memory"));
    assert_eq!(volumes[1]["persistentVolumeClaim"]["claimName"].as_str(), Some("data"));
    assert_eq!(volumes[2]["hostPath"]["path"].as_str(), Some("/scratch"));

    assert!(!job("cuda:cpu", &[]).exits(0).stdout.contains("nvidia.com"));
    assert!(!job("cuda:12.6", &["--image=copy"]).exits(0).stdout.contains("arm64"));
    job("cuda:12.6", &["--mount=./data:/data"]).exits(2).says("absolute path");
    job("cuda:12.6", &["--scheduler=slurm"]).exits(2).says("no other scheduler");
}

/// An Enroot host, with a made-up driver in `bin`.
pub fn enroot() -> Project {
    let project = Project::with_matrix(
        "registry = 'registry.example/team'\n\
         hosts.cluster = { driver = '535.104.05', gpus = ['A100'], runtime = 'enroot' }\n\
         [images.app]\nruns-on = []\ntag = 'x'\nmatrix.cuda = '12.2'\nentrypoint = ['echo', 'a b']\ncmd = ['default']\n",
    );
    project.write_program("bin/nvidia-smi", crate::operations::scripts::NVIDIA_SMI);
    project.write("job.sh", project.run(&["run-script", "app", "--host=cluster"]).exits(0).stdout);
    project
}

#[test]
#[ignore = "needs the lab"]
fn the_enroot_script_passes_shellcheck() {
    let project = enroot();
    Run::of(Command::new("shellcheck").arg(project.path("job.sh"))).exits(0);
}

#[test]
fn enroot_is_started_through_pyxis() {
    let project = enroot();
    project.write_program("bin/srun", "#!/bin/sh\nprintf '[%s]' \"$@\" \"${A:-}\"\n");
    let run = |driver: &str, words: &[&str]| {
        let mut command = Command::new("sh");
        command.arg("job.sh").args(words).current_dir(project.root()).env_clear();
        command.env("PATH", format!("{}:/usr/bin:/bin", project.path("bin").display()));
        Run::of(command.env("DRIVER", driver).env("GPUS", "A100:8.0:Default"))
    };
    assert!(project.read("job.sh").contains("#SBATCH --gres=gpu:1"));
    let image = "[--container-image=registry.example#team/app:x]";
    assert_eq!(run("535.104.05", &[]).stdout, format!("{image}[echo][a b][default][]"));
    assert_eq!(
        run(
            "535.104.05",
            &["-v", "/usr:/u:ro", "-v", "/etc", "-e", "A=b c", "-o", "-n1", "$x", ""]
        )
        .stdout,
        format!(
            "[-n1]{image}[--container-mounts=/usr:/u:ro,/etc:/etc][--container-env=A][echo][a b][$x][][b c]"
        )
    );
    let own_names = ["-e", "image=cat.png", "-e", "PATH=/opt/bin", "-e", "left=0", "-e", "A=\"$('"];
    assert_eq!(
        run("535.104.05", &own_names).exits(0).stdout,
        format!("{image}[--container-env=image,PATH,left,A][echo][a b][default][\"$(']")
    );
    run("470.82.01", &[]).exits(1).says("driver-too-old");
    project
        .run(&["run-script", "app", "--host=cluster", "--scheduler=pbs"])
        .exits(2)
        .says("Slurm only");
}
