//! Every fix that names versions or a driver can be followed.

use std::collections::BTreeSet;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rayon::prelude::*;
use regex::Regex;
use serde_json::Value;

use super::outcome;
use crate::support::Project;

const STACKS: [&str; 16] = [
    "cuda=10.1",
    "cuda=11.7",
    "cuda=13.0",
    "cuda=12.4 cudnn=9.11",
    "cuda=12.6 tensorrt=10.7",
    "cuda=10.2 pytorch=1.12",
    "cuda=11.3 pytorch=1.10",
    "cuda=12.1 pytorch=2.4",
    "cuda=12.8 pytorch=2.8",
    "cuda=13.0 pytorch=2.13",
    "cuda=11.2 tensorflow=2.8",
    "cuda=12.5 tensorflow=2.18",
    "cuda=12.6 jax=0.4.38",
    "cuda=13.0 onnxruntime=1.32",
    "cuda=12.4 cupy=13.6",
    "cuda=11.8 pytorch=2.0",
];
const MACHINES: [(&str, &[&str]); 8] = [
    ("K80", &["410.48", "470.82.01"]),
    ("GTX 1080", &["418.67", "535.104.05", "580.65.06"]),
    ("V100", &["410.73", "525.60.13", "570.86.15"]),
    ("T4", &["450.80.02", "550.54.15"]),
    ("A100", &["470.82.01", "570.86.15"]),
    ("RTX 4090", &["535.104.05", "580.65.06"]),
    ("H100", &["535.104.05", "570.86.15"]),
    ("RTX 5090", &["570.86.15", "580.65.06"]),
];

fn ask(with: &str, driver: &str, gpu: &str) -> Value {
    let args =
        ["check", "--driver", driver, "--gpu", gpu, "--with"].into_iter().chain(with.split(' '));
    Project::empty().json(&args.collect::<Vec<_>>())["results"][0].clone()
}

fn in_matrix(with: &str, driver: &str, gpu: &str) -> Value {
    let axes: String =
        with.split(' ').map(|pair| format!("{}'\n", pair.replace('=', " = '"))).collect();
    let host = format!("[hosts.h]\ndriver = '{driver}'\ngpus = ['{gpu}']\n");
    Project::with_matrix(&format!("{host}[images.a]\nruns-on = ['h']\n[images.a.matrix]\n{axes}"))
        .json(&["check"])["results"][0]
        .clone()
}

/// The stack after "use PyTorch 2.7.1 with CUDA 12.6", if the fix says such a thing.
fn followed(with: &str, fix: &str) -> Option<String> {
    let named = Regex::new(r"(?:use|with|and|,) (ONNX Runtime|\w+) (\d[\w.]*)").unwrap();
    let mut pairs: Vec<String> = with.split(' ').map(str::to_owned).collect();
    for (_, [title, version]) in
        named.captures_iter(&fix[fix.find("use ")?..]).map(|found| found.extract())
    {
        let name = title.to_lowercase().replace(' ', "") + "=";
        pairs.retain(|pair| !pair.starts_with(&name));
        pairs.push(name + version);
    }
    Some(pairs.join(" "))
}

#[test]
fn following_a_fix_passes() {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[15; 32]);
    let mut pick = |count: usize| random.random_range(0..count);
    let mut case = |number: usize| {
        let (gpu, drivers) = MACHINES[pick(MACHINES.len())];
        (
            STACKS[number % STACKS.len()],
            drivers[pick(drivers.len())],
            gpu,
            [ask, in_matrix][pick(2)],
        )
    };
    let cases: Vec<_> = (0..48).map(&mut case).collect();
    let upgrade = Regex::new(r"upgrade (?:it|the driver) to ([\d.]+)").unwrap();
    let counts = cases.par_iter().map(|&(with, driver, gpu, judge)| {
        let (mut upgrades, mut tried) = (0, BTreeSet::new());
        for finding in judge(with, driver, gpu)["findings"].as_array().unwrap() {
            let [code, fix, severity] =
                ["code", "fix", "severity"].map(|key| finding[key].as_str().unwrap());
            let case = format!("{with} on {driver}, {gpu}: {finding}");
            if severity == "unknown"
                || code == "driver-gpu-mismatch"
                || fix.contains("no release on record")
            {
                continue;
            }
            if let Some(newer) = upgrade.captures(fix) {
                upgrades += 1;
                let after = judge(with, &newer[1], gpu);
                let remains = |it: &Value| {
                    it["code"] == code
                        && it["message"]
                            .as_str()
                            .unwrap()
                            .contains(&format!("driver {}", &newer[1]))
                };
                assert!(
                    !after["findings"].as_array().unwrap().iter().any(remains),
                    "{case}\n{after}"
                );
            }
            if let Some(other) = followed(with, fix).filter(|other| tried.insert(other.clone())) {
                for judge in [judge, in_matrix] {
                    let after = outcome(&judge(&other, driver, gpu));
                    assert!(
                        after.starts_with("ok") || after.starts_with("warn"),
                        "{case}\n{other}: {after}"
                    );
                    assert!(
                        severity != "warn" || !after.contains(code),
                        "{case}\n{other}: {after}"
                    );
                }
            }
        }
        (upgrades, tried.len())
    });
    let (upgrades, stacks) = counts.reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    assert!(upgrades >= 5 && stacks >= 20, "{upgrades} drivers and {stacks} stacks were tried");
}

#[test]
fn a_framework_is_sent_only_to_a_build_that_it_has() {
    let result = ask("pytorch=2.13 cuda=13.0", "570.86.15", "A100");
    assert_eq!(result["findings"][0]["fix"], "upgrade it to 580 or later, or use CUDA 12.6");
}

#[test]
fn a_fix_names_the_framework_first_and_the_system_last() {
    let old = "os=ubuntu14.04 cuda=8.0 cudnn=5 python=2.7 tensorflow=0.12";
    assert_eq!(
        in_matrix(old, "535", "A100")["findings"][0]["fix"],
        "use TensorFlow 2.4.4 with CUDA 11.0, cuDNN 8.9.7.29 and Python 3.8 on ubuntu20.04"
    );
}

#[test]
fn what_compiles_at_run_time_has_to_know_the_gpu() {
    for (with, gpu, expected) in [
        ("tensorrt=10.7", "RTX 5070 Ti", "fail no-kernel-image"),
        ("tensorrt=10.9 cuda=12.8", "RTX 5070 Ti", "ok"),
        ("tensorrt=8.4 cuda=11.6", "RTX 4080", "fail no-kernel-image"),
        ("pytorch=1.10 cuda=11.3", "RTX 4090", "warn partial-kernels"),
        ("pytorch=1.10 cuda=11.3", "RTX 3090", "ok"),
        ("cuda=11.7", "L4", "warn partial-kernels"),
        ("cuda=11.7", "A10", "ok"),
        ("jax=0.4.38 cuda=12.6", "B200", "fail arch-unsupported ptx-jit"),
        ("jax=0.4.38 cuda=12.8", "B200", "warn ptx-jit"),
    ] {
        assert_eq!(outcome(&ask(with, "580.65.06", gpu)), expected, "{with} on {gpu}");
    }
}

#[test]
fn a_caveat_that_several_parts_share_is_given_once() {
    let result = ask("tensorflow=2.15 cuda=12.2 cudnn=8.9", "580.65.06", "B200");
    let [only] = &result["findings"].as_array().unwrap()[..] else { panic!("{result}") };
    assert!(only["message"].as_str().unwrap().contains("likewise"), "{only}");
}
