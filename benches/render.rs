//! Times `render` and `check` at scale, beside hpccm and `cp -r`.
//!
//! `cargo bench --bench render`. hpccm 26 is installed into a virtual environment under `target/`.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

const ROUNDS: usize = 5;

/// Ten toolkits, five cuDNN choices, ten NCCL releases and two flavors: no two tags resolve alike.
const CUDA: [&str; 10] =
    ["12.0", "12.1", "12.2", "12.3", "12.4", "12.5", "12.6", "12.8", "12.9", "11.8"];
const CUDNN: [&str; 5] = ["8.9", "9.1", "9.5", "9.8", "9.10"];
const NCCL: [&str; 10] =
    ["2.18", "2.19", "2.20", "2.21", "2.22", "2.23", "2.24", "2.25", "2.26", "2.27"];
/// One for each image, so that no two of ten thousand tags have the same recipe either.
const APT: [&str; 10] = ["git", "curl", "vim", "less", "wget", "make", "jq", "zip", "htop", "tmux"];

/// The same thousand images with hpccm's building blocks: its base image supplies CUDA.
const HPCCM: &str = r#"
import itertools, json, pathlib, sys
import hpccm
from hpccm.building_blocks import generic_build, gnu, nccl, packages
from hpccm.primitives import baseimage, environment, label, shell

for cuda, cudnn, release, flavor in itertools.product(*json.loads(sys.argv[1]), ["runtime", "devel"]):
    tag = f"{cuda}-cudnn{cudnn}-nccl{release}-{flavor}"
    build, final = hpccm.Stage(), hpccm.Stage()
    build += baseimage(image=f"nvidia/cuda:{cuda}.0-devel-ubuntu22.04", _as="build")
    build += gnu(fortran=False)
    build += generic_build(url=f"https://example.com/cudnn-{cudnn}.tar.xz", prefix="/usr/local/cudnn",
                           install=["cp -a include lib /usr/local/cudnn"])
    build += nccl(build=True, version=f"{release}.1-1")
    final += baseimage(image=f"nvidia/cuda:{cuda}.0-{flavor}-ubuntu22.04")
    final += build.runtime(_from="build")
    final += packages(ospackages=["git"])
    final += environment(variables={"NVIDIA_REQUIRE_CUDA": f"cuda>={cuda}"})
    final += shell(commands=["ldconfig", "ldconfig -p | grep libcudnn"])
    final += label(metadata={"org.opencontainers.image.version": tag})
    folder = pathlib.Path("generated", tag)
    folder.mkdir(parents=True)
    (folder / "Dockerfile").write_text(f"{build}\n\n{final}\n")
"#;

/// `images` images of a thousand tags each, all promised to `hosts` hosts.
fn matrix(images: usize, hosts: usize) -> String {
    let gpus = ["V100", "T4", "A100", "A10", "L4", "H100", "RTX 4090", "RTX 3090", "P100", "L40S"];
    let drivers = ["525", "535", "545", "550", "555", "560", "565", "570", "575", "580"];
    let mut text = "schema = 1\n".to_owned();
    for host in 0..hosts {
        let (driver, gpu) = (drivers[host / 10 % 10], gpus[host % 10]);
        text += &format!("[hosts.h{host}]\ndriver = \"{driver}.99\"\ngpus = [\"{gpu}\"]\n");
    }
    let names: Vec<String> = (0..hosts).map(|host| format!("h{host}")).collect();
    for (image, package) in APT.iter().enumerate().take(images) {
        text += &format!(
            "[images.i{image}]\nruns-on = {names:?}\napt = [{package:?}]\n\
             matrix = {{ cuda = {CUDA:?}, cudnn = {CUDNN:?}, nccl = {NCCL:?}, flavor = [\"runtime\", \"devel\"] }}\n"
        );
    }
    text
}

struct Case<'a> {
    name: &'a str,
    matrix: String,
    command: Vec<String>,
    /// Runs in a folder that has been rendered.
    after_render: bool,
    seconds: Vec<f64>,
    peak_kb: u64,
}

impl Case<'_> {
    fn run(&mut self, dir: &Path) -> Result<()> {
        fs::create_dir(dir)?;
        fs::write(dir.join("matrix.toml"), &self.matrix)?;
        if self.after_render {
            let mut render = Command::new(env!("CARGO_BIN_EXE_imagegen"));
            let rendered = render.arg("render").current_dir(dir).output()?;
            ensure!(rendered.status.success(), "the render before {} failed", self.name);
        }
        // What the last case wrote must not be flushed during this one.
        Command::new("sync").status()?;
        let mut timed = Command::new("time");
        timed
            .args(["--format=%M", "--output=peak"])
            .args(&self.command)
            .current_dir(dir)
            .stdout(Stdio::null());
        let started = Instant::now();
        let status = timed.status().context("GNU time is needed")?;
        self.seconds.push(started.elapsed().as_secs_f64());
        // Some hosts break their promise, which `check` reports with status 1.
        ensure!(
            status.success() || (self.name.starts_with("check") && status.code() == Some(1)),
            "{} failed",
            self.name
        );
        let peak = fs::read_to_string(dir.join("peak"))?;
        self.peak_kb = self.peak_kb.max(peak.lines().last().unwrap_or_default().parse()?);
        Ok(())
    }

    fn median(&self) -> f64 {
        let mut sorted = self.seconds.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[sorted.len() / 2]
    }
}

fn main() -> Result<()> {
    let venv = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hpccm");
    let python = venv.join("bin/python");
    ensure!(Command::new("python3").args(["-m", "venv"]).arg(&venv).status()?.success());
    ensure!(
        Command::new(&python)
            .args(["-m", "pip", "install", "--quiet", "hpccm==26.*"])
            .status()?
            .success()
    );

    let (imagegen, python) = (env!("CARGO_BIN_EXE_imagegen"), python.to_string_lossy());
    let case = |name, matrix, command: &[&str], after_render| {
        let command = command.iter().map(ToString::to_string).collect();
        Case { name, matrix, command, after_render, seconds: Vec::new(), peak_kb: 0 }
    };
    let axes = format!("[{CUDA:?}, {CUDNN:?}, {NCCL:?}]");
    let hpccm = [&*python, "-c", HPCCM, &axes];

    let mut cases = [
        case("render, 1,000 tags", matrix(1, 0), &[imagegen, "render"], false),
        case("hpccm, 1,000 recipes", String::new(), &hpccm, false),
        case("cp -r of the 1,000 tags", matrix(1, 0), &["cp", "-r", "generated", "copy"], true),
        case("render, 10,000 tags", matrix(10, 0), &[imagegen, "render"], false),
        case("render, 10,000 tags, 100 hosts", matrix(10, 100), &[imagegen, "render"], false),
        case("check, 10,000 tags, 100 hosts", matrix(10, 100), &[imagegen, "check"], true),
    ];
    // Deleting as it goes would make the file system search for free inodes in the next case.
    let scratch = tempfile::tempdir()?;
    for round in 0..ROUNDS {
        for (number, case) in cases.iter_mut().enumerate() {
            case.run(&scratch.path().join(format!("{round}-{number}")))?;
        }
    }
    for case in &cases {
        println!("{:32}{:7.3} s{:6} MB", case.name, case.median(), case.peak_kb / 1000);
    }
    let ratio = |a: usize, b: usize| cases[a].median() / cases[b].median();
    println!("hpccm / render: {:.1}; render / cp: {:.1}", ratio(1, 0), ratio(0, 2));
    println!("ten times the tags: {:.1}; check / render: {:.2}", ratio(3, 0), ratio(5, 3));
    Ok(())
}
