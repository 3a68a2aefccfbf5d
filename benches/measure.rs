//! `cargo bench --bench measure` times what measuring adds to `lock`, beside downloading the same
//! wheels with curl. It needs uv, and the default Python index.

mod cost;

use std::fs;
use std::path::Path;
use std::process::Command;

use cost::{Cost, median};

/// Releases that the catalog has not measured, with no dependency on a framework.
const WHEELS: &str = "'ctranslate2==4.3.1', 'catboost==1.2.7', 'xgboost==2.1.1', 'faiss-gpu-cu12==1.9.0.post1', 'warp-lang==1.4.2'";
const PURE: &str = "'tqdm==4.67.1', 'rich==13.9.4', 'click==8.1.7'";

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    let program = std::env::var("IMAGEGEN").unwrap_or(env!("CARGO_BIN_EXE_imagegen").to_owned());
    let lock = |pip: &str, forgotten: &str| {
        let matrix = format!(
            "schema = 1\n[images.a]\nmatrix = {{ os = 'debian12', python = '3.11' }}\npip = [{pip}]\n"
        );
        fs::write(dir.join("matrix.toml"), matrix).unwrap();
        median(&mut shell(
            dir,
            &format!("rm -rf {forgotten} && IMAGEGEN_CACHE_DIR=cache exec {program} --quiet lock"),
        ))
    };
    show("lock, pure Python", &lock(PURE, "matrix.lock cache"));
    let cold = lock(WHEELS, "matrix.lock cache");
    let cached = lock(WHEELS, "matrix.lock");
    show("lock, nothing measured", &cold);
    show("lock, from the cache", &cached);

    let (urls, bytes) = measured_files(dir);
    let download = median(&mut shell(
        dir,
        &format!("exec curl --silent --fail --location --remote-name-all {}", urls.join(" ")),
    ));
    show(&format!("curl, {} files, {} MB", urls.len(), bytes / 1_000_000), &download);
    println!(
        "measuring adds {:.2} times the download",
        (cold.seconds - cached.seconds) / download.seconds
    );
}

fn shell(dir: &Path, script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(dir);
    command
}

fn show(name: &str, cost: &Cost) {
    println!("{name:<30}{:>8.2} s{:>6} MB", cost.seconds, cost.megabytes);
}

/// The addresses of the files that the lock has measured, as uv gives them, and their size.
fn measured_files(dir: &Path) -> (Vec<String>, u64) {
    let lock: toml::Table = fs::read_to_string(dir.join("matrix.lock")).unwrap().parse().unwrap();
    let packages = lock["python"]
        .as_table()
        .unwrap()
        .values()
        .flat_map(|set| set["packages"].as_array().unwrap());
    let pins: Vec<String> = packages
        .map(|it| format!("{}=={}", it["name"].as_str().unwrap(), it["version"].as_str().unwrap()))
        .collect();
    fs::write(dir.join("pins.txt"), pins.join("\n")).unwrap();
    let script = "UV_SYSTEM_CERTS=1 uv pip compile --quiet --no-deps --python-version=3.11 --python-platform=x86_64-manylinux_2_36 --format=pylock.toml pins.txt";
    let listed: toml::Table =
        String::from_utf8(shell(dir, script).output().unwrap().stdout).unwrap().parse().unwrap();
    let wheels = listed["packages"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["wheels"].as_array().unwrap());
    let measured: Vec<_> = wheels
        .filter(|it| lock["measured"].get(it["hashes"]["sha256"].as_str().unwrap()).is_some())
        .collect();
    let bytes = measured.iter().filter_map(|it| it.get("size")?.as_integer()).sum::<i64>();
    (
        measured.iter().map(|it| it["url"].as_str().unwrap().to_owned()).collect(),
        bytes.unsigned_abs(),
    )
}
