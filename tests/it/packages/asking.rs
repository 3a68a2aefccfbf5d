//! Questions about packages, with no image.

use super::{Site, kernels};
use crate::checker::outcome;
use crate::images::elf::Elf;
use crate::support::Project;

fn ask(site: &Site, question: &str) -> String {
    let args = ["--format", "json", "check"].into_iter().chain(question.split(' '));
    outcome(&site.run(&args.collect::<Vec<_>>()).json()["results"][0])
}

#[test]
#[ignore = "needs the lab"]
fn pip_judges_what_would_be_installed() {
    let site = Site::new();
    site.publish_kernels("fast", "1.0", "sm_75 sm_80");
    site.publish_kernels("fast", "2.0", "sm_80");
    site.index.add("front", "1.0", &["fast"]);
    site.project.write("wanted.txt", "front\nfast<2\n");
    for (question, expected) in [
        ("--pip front --gpu T4", "fail no-kernel-image"),
        ("--pip front fast<2 --gpu T4", "ok"),
        ("-r wanted.txt --host t4", "ok"),
        ("--pip fast --gpu A100 --driver 470", "fail driver-too-old"),
        ("--pip fast --gpu A100 --with cuda=11.8", "fail library-missing"),
        ("--pip fast --gpu A100 --with cuda=12.1", "ok"),
    ] {
        assert_eq!(ask(&site, question), expected, "{question}");
    }
    site.run(&["check", "--pip", "fast", "--gpu", "A100"])
        .exits(0)
        .says("the packages need cuda 12, and do not bring it");
    site.run(&["check", "--pip", "absent", "--gpu", "A100"]).exits(2).says("absent");
    site.run(&["check", "--pip", "fast=1"]).exits(2).says("the command line");
}

#[test]
#[ignore = "needs the lab"]
fn the_table_of_needs_and_the_given_framework_count() {
    let site = Site::new();
    site.publish("ctranslate2", "4.5.0", &[], &[]);
    let extension =
        Elf::default().needs("libtorch.so libcudart.so.12").kernels("sm_80", [12, 1]).bytes();
    for (version, torch) in [("1.0", "2.3.1"), ("2.0", "2.4.1")] {
        site.index.add("torch", torch, &[]);
        site.publish(
            "ops",
            version,
            &[&format!("torch=={torch}")],
            &[("ops/_C.so", extension.clone())],
        );
    }
    site.index.add("onnxruntime-gpu", "1.17.1", &[]);
    for (question, expected) in [
        ("--pip ctranslate2 --with cudnn=8.9", "fail cudnn-mismatch"),
        ("--pip ctranslate2 --with cudnn=9.1 cuda=12.4", "ok"),
        ("--pip ops --with pytorch=2.3.1 cuda=12.1 --gpu A100", "ok"),
        ("--pip ops==2.0 --with torch=2.3.1 cuda=12.1 --gpu A100", "fail abi-mismatch"),
        ("--pip onnxruntime-gpu --with cuda=12.4", "fail framework-mismatch"),
        ("--pip onnxruntime-gpu --with cuda=11.8 --gpu T4", "ok"),
        ("--pip cudf-cu12==24.2.* --gpu P100", "fail gpu-too-old fact-missing"),
        ("--pip cudf-cu12==24.2.* --gpu A100", "unknown fact-missing"),
    ] {
        assert_eq!(ask(&site, question), expected, "{question}");
    }
}

#[test]
fn an_unknown_name_in_with_points_to_pip() {
    Project::empty().run(&["check", "--with", "vllm=0.7.3"]).exits(2).says("`--pip vllm==0.7.3`");
}

#[test]
#[ignore = "needs the lab"]
fn suggest_finds_the_newest_release_for_every_host_and_its_matrix_passes() {
    let site = Site::new();
    site.publish_kernels("fast", "1.0", "sm_70 sm_75 sm_90");
    site.publish_kernels("fast", "2.0", "sm_70 sm_75 sm_90 sm_100");
    site.publish_kernels("fast", "3.0", "sm_75 sm_90 sm_100");
    site.publish("fast", "4.0", &[], &[("fast/_C.so", kernels("sm_75 sm_90 sm_100", [13, 0]))]);
    let run = site.run(&["suggest", "fast"]).exits(0).says("pip = [\"fast==2.0\"]");
    assert!(run.stdout.contains("# Not fast 3.0 to 4.0 (no-kernel-image)"), "{}", run.stdout);
    assert!(!run.stderr.contains("fast 1.0"));
    let (before, _) = run.stderr.split_once("Trying fast 2.0").unwrap();
    assert!(before.contains("Not fast 3.0: ") && before.contains("V100"), "{before}");
    site.project.write("matrix.toml", site.project.read("matrix.toml") + &run.stdout);
    site.run(&["lock"]).exits(0);
    site.run(&["check"]).exits(0);

    site.run(&["suggest", "fast", "--each"]).exits(0).says("[images.fast-2]").says("fast==4.0");
    site.run(&["suggest", "fast>=3", "--host", "v100"])
        .exits(1)
        .says("No release of fast>=3 passes on v100");
    site.run(&["suggest", "pytorh"]).exits(2).says("did you mean `pytorch`");
}

#[test]
#[ignore = "needs the lab"]
fn catalog_adds_new_releases_and_keeps_the_old() {
    let site = Site::new();
    site.run(&["catalog"]).exits(2).says("catalog/measured");
    std::fs::create_dir_all(site.project.path("catalog/measured")).unwrap();
    let first = site.publish_kernels("fast", "1.0", "sm_70");
    site.run(&["catalog", "fast"]).exits(0).says("1 measurement changed");
    site.run(&["catalog", "--again"]).exits(0).says("0 measurements changed");
    let second = site.publish_kernels("fast", "2.0", "sm_80");
    site.run(&["catalog"]).exits(0).says("fast-2.0");
    let rows: toml::Table = site.project.read("catalog/measured/fast.toml").parse().unwrap();
    for (hash, targets) in [(first, "7.0"), (second, "8.0")] {
        assert_eq!(rows[&hash]["binaries"][0]["modules"][targets].as_integer(), Some(1));
    }
}
