//! Real wheels from the index: the lock, `inspect` and NVIDIA's cuobjdump agree.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use regex::Regex;
use serde_json::Value;

use crate::support::{Project, Run, lab};

/// Each with the CUDA release of the image that it goes into.
const WHEELS: [(&str, &str); 26] = [
    ("vllm==0.2.0", "11.8"),
    ("vllm==0.11.2", "12.8"),
    ("vllm==0.35.0", "13.2"),
    ("vllm-flash-attn==2.6.2", "12.1"),
    ("lmdeploy==0.9.2", "12.4"),
    ("xformers==0.0.23.post1", "12.1"),
    ("xformers==0.0.32.post2", "12.8"),
    ("ctranslate2==4.5.0", "12.2"),
    ("ctranslate2==4.9.4", "12.8"),
    ("bitsandbytes==0.43.1", "12.4"),
    ("bitsandbytes==0.50.2", "12.8"),
    ("torchvision==0.23.0", "12.8"),
    ("torchaudio==2.8.0", "12.8"),
    ("torchcodec==1.0.0", "13.2"),
    ("faiss-gpu==1.15.1", "12.6"),
    ("faiss-gpu-cu12==1.14.1.post1", "12.1"),
    ("xgboost==3.5.0", "13.2"),
    ("catboost==1.2.10", "11.8"),
    ("autoawq-kernels==0.0.9", "12.4"),
    ("auto-gptq==0.7.1", "12.1"),
    ("spconv-cu120==2.3.6", "12.0"),
    ("warp-lang==1.20.1", "13.2"),
    ("gpu4pyscf-cuda12x==1.9.4", "12.8"),
    ("fbgemm-gpu==1.9.0", "13.0"),
    ("sgl-kernel==0.3.21", "12.9"),
    ("libcudf-cu12==26.10.2", "12.9"),
];
const GPUS: [(&str, u32); 9] = [
    ("P100", 60),
    ("GTX 1080", 61),
    ("V100", 70),
    ("T4", 75),
    ("A100", 80),
    ("L4", 89),
    ("H100", 90),
    ("B200", 100),
    ("RTX 5090", 120),
];

#[test]
#[ignore = "needs the lab"]
fn check_on_the_lock_agrees_with_inspect_and_cuobjdump() {
    let mut failures = 0;
    for (requirement, cuda) in WHEELS {
        let project = Project::empty();
        let (system, python) = if requirement.starts_with("xgboost") {
            ("ubuntu24.04", "3.12")
        } else {
            ("debian12", "3.11")
        };
        let options = "-m pip download --quiet --no-deps --only-binary=:all: --dest=. --platform=manylinux1_x86_64 --platform=manylinux2014_x86_64";
        let platforms = (17..=36).map(|minor| format!("--platform=manylinux_2_{minor}_x86_64"));
        Run::of(
            Command::new("python3")
                .args(options.split(' '))
                .args(platforms)
                .arg(format!("--python-version={python}"))
                .arg(requirement)
                .current_dir(project.root()),
        )
        .exits(0);
        let file = std::fs::read_dir(project.root())
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .file_name()
            .into_string()
            .unwrap();
        let name = requirement.split("==").next().unwrap();
        let hosts: String = GPUS
            .iter()
            .map(|(gpu, number)| {
                format!("sm{number} = {{ driver = '580.65.06', gpus = ['{gpu}'] }}\n")
            })
            .collect();
        // Its dependencies are left out, since `inspect` sees this one file.
        let libraries = if name == "lmdeploy" {
            ", nccl = '2'"
        } else if requirement.ends_with("2==4.5.0") {
            ", cudnn = '9.1'"
        } else {
            ""
        };
        project.write("matrix.toml", format!(
            "schema = 1\n[hosts]\n{hosts}[packages.{name}]\nrequires = []\n[images.a]\nruns-on = []\npip = ['./{file}']\n\
             matrix = {{ os = '{system}', cuda = '{cuda}'{libraries} }}\n"
        ));
        Run::of(project.command(&["lock"]).env("IMAGEGEN_CACHE_DIR", project.path("cache")))
            .exits(0);
        let checked = project.json(&["check"]);
        let mut arguments = vec!["inspect".to_owned(), file.clone()];
        arguments.extend(GPUS.iter().map(|(_, number)| format!("--host=sm{number}")));
        let inspected = project.json(&arguments.iter().map(String::as_str).collect::<Vec<_>>());

        for (_, number) in GPUS {
            let host = format!("sm{number}");
            let result = checked["results"]
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["host"] == *host)
                .unwrap();
            let on_host = Regex::new(&format!(r"(^| ){host}\b")).unwrap();
            let findings = inspected["findings"].as_array().unwrap().iter();
            let failed: Vec<&Value> = findings
                .filter(|it| {
                    it["severity"] == "fail" && on_host.is_match(it["message"].as_str().unwrap())
                })
                .collect();
            // `inspect` knows no CUDA release for a bare wheel. Of a wheel with a library for
            // each release it accepts any one, where `check` takes the one for the image.
            let one_for_each_cuda = name == "bitsandbytes";
            let fails = result["verdict"] == "fail";
            assert_ne!(result["verdict"], "unknown", "{file} on {host}: {result:#}");
            assert!(
                fails != failed.is_empty() || (fails && one_for_each_cuda),
                "{file} on {host}: {result:#}\n{failed:#?}"
            );
            if fails && failed.is_empty() {
                let message = result["findings"][0]["message"].as_str().unwrap();
                let member = message.split(['(', ')']).nth(1).unwrap();
                assert!(member.ends_with(&format!("cuda{}.so", cuda.replace('.', ""))), "{member}");
                assert!(!cuobjdump(&project, &file, member).iter().any(|it| runs_on(it, number)));
            }
            for finding in failed.iter().filter(|it| it["code"] == "no-kernel-image") {
                let member = finding["message"].as_str().unwrap().split(' ').next().unwrap();
                let runs = cuobjdump(&project, &file, member)
                    .into_iter()
                    .find(|code| runs_on(code, number));
                assert_eq!(runs, None, "{member} of {file} on {host}");
                failures += 1;
            }
        }
    }
    eprintln!("cuobjdump confirmed {failures} failures");
    assert!(failures > 20);
}

/// The kinds of code in one file of a wheel: ("cubin", 90, "a").
fn cuobjdump(project: &Project, wheel: &str, member: &str) -> BTreeSet<(String, u32, String)> {
    let mut archive =
        zip::ZipArchive::new(std::fs::File::open(project.path(wheel)).unwrap()).unwrap();
    let path = project.path(Path::new(member).file_name().unwrap().to_str().unwrap());
    if !path.exists() {
        std::io::copy(
            &mut archive.by_name(member).unwrap(),
            &mut std::fs::File::create(&path).unwrap(),
        )
        .unwrap();
    }
    let listed = Run::of(lab::cuda12("cuobjdump").args(["--list-elf", "--list-ptx"]).arg(&path))
        .exits(0)
        .stdout;
    let entry = Regex::new(r"sm_(\d+)([af]?)\.(cubin|ptx)").unwrap();
    let codes: BTreeSet<_> = entry
        .captures_iter(&listed)
        .map(|it| (it[3].to_owned(), it[1].parse().unwrap(), it[2].to_owned()))
        .collect();
    assert!(!codes.is_empty(), "{listed}");
    codes
}

fn runs_on((kind, built, variant): &(String, u32, String), gpu: u32) -> bool {
    match (&**kind, &**variant) {
        (_, "a") => *built == gpu,
        ("ptx", "") => *built <= gpu,
        _ => built / 10 == gpu / 10 && *built <= gpu,
    }
}
