//! `cargo bench --bench build -- [medium|pytorch] [docker|buildah] [slow-export]` builds one image from a
//! recipe and from a short Dockerfile with uv, and then again after a small package has moved.
//! `-- unchanged` publishes a pinned matrix twice. Both need the lab: `source DIR/env` first.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

const MEDIUM: &str = "nvidia-cufft-cu12==11.3.3.83 nvidia-curand-cu12==10.3.9.90 \
                      nvidia-nvjitlink-cu12==12.8.93 scipy==1.16.2 numpy==2.3.3";
const PYTORCH: &str = "torch==2.8.0 numpy==2.3.3";
const SMALL: [&str; 2] = ["urllib3==2.4.0", "urllib3==2.5.0"];

fn main() {
    let words: Vec<String> = std::env::args().collect();
    let is_named = |name: &str| words.iter().any(|it| it == name);
    if is_named("unchanged") {
        return publish_twice();
    }
    let asked = |names: [&'static str; 2]| {
        let named = Vec::from_iter(names.into_iter().filter(|name| is_named(name)));
        if named.is_empty() { names.to_vec() } else { named }
    };
    for image in asked(["medium", "pytorch"]) {
        for engine in asked(["docker", "buildah"]) {
            println!("{image} on {engine}");
            compare(
                if image == "medium" { MEDIUM } else { PYTORCH },
                engine,
                !is_named("slow-export"),
            );
        }
    }
}

fn lab(variable: &str) -> String {
    std::env::var(variable).expect("the lab is not running")
}

fn imagegen() -> String {
    std::env::var("IMAGEGEN").unwrap_or(env!("CARGO_BIN_EXE_imagegen").to_owned())
}

/// Locks and renders a matrix on the lab's base image.
fn prepare(dir: &Path, keys: &str) {
    let matrix = format!("schema = 1\nsystems.debian12.image = '{}'\n{keys}", lab("LAB_BASE"));
    fs::write(dir.join("matrix.toml"), matrix).unwrap();
    timed(dir, &format!("{0} lock && {0} render", imagegen()));
}

fn publish_twice() {
    const TAGS: u32 = 10;
    let scratch = tempfile::tempdir().unwrap();
    let image = |number| {
        format!(
            "[images.n{number}]\ntag = 'x'\nruns-on = ['a']\nmatrix = {{ os = 'debian12', python = '3.11' }}\n\
             pip = ['six']\nenv.NUMBER = '{number}'\n"
        )
    };
    let head = format!(
        "registry = '{}/bench-{}'\nlock.system-packages = true\nbuild.fast-export = true\n\
         hosts.a = {{ driver = '550.54.15', gpus = ['A100'] }}\n",
        lab("LAB_REGISTRY"),
        std::process::id()
    );
    prepare(scratch.path(), &(head + &String::from_iter((0..TAGS).map(image))));
    let first = timed(scratch.path(), &format!("{} publish --secret ca=$LAB_CA", imagegen()));
    let again = timed(scratch.path(), &format!("PATH=/nowhere {} publish", imagegen()));
    println!("{TAGS} tags: {first:.0} s at first, and {again:.2} s unchanged, with no engine");
}

fn compare(packages: &str, engine: &str, fast_export: bool) {
    let scratch = tempfile::tempdir().unwrap();
    let (dir, base) = (scratch.path(), lab("LAB_BASE"));
    let use_small = |small: &str| {
        let pip = Vec::from_iter(packages.split_whitespace().chain([small]));
        let keys = format!(
            "build.fast-export = {fast_export}\n[images.bench]\ntag = 'x'\njit-compiler = false\n\
             matrix = {{ os = 'debian12', python = '3.11' }}\npip = {pip:?}\n"
        );
        prepare(dir, &keys);
    };
    // uv stays out of the image, and the bytecode is compiled as in a recipe.
    let dockerfile = format!(
        "FROM {base}\n\
         RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv \
           && rm -rf /var/lib/apt/lists/*\n\
         RUN --mount=type=secret,id=ca export SSL_CERT_FILE=/run/secrets/ca PIP_CERT=/run/secrets/ca \
           && python3 -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir --target /tmp/uv uv \
           && /tmp/uv/bin/uv pip install --python /opt/venv --no-cache --compile-bytecode {packages} {} \
           && rm -r /tmp/uv\n",
        SMALL[0]
    );
    fs::write(dir.join("Dockerfile"), dockerfile).unwrap();

    // Each build ends with an image that is compressed, ready to push, and in the engine.
    let flags = "--no-cache --network host --secret id=ca,src=$LAB_CA --tag by-hand .";
    let (by_hand, save) = match engine {
        "docker" => {
            (format!("docker build --provenance=false {flags}"), "docker save -o hand.tar by-hand")
        }
        _ => (
            format!(
                "buildah build --layers {flags} && env -u DOCKER_CONFIG buildah push by-hand oci-archive:hand.tar"
            ),
            "true",
        ),
    };
    timed(dir, "sync");
    let hand_seconds = timed(dir, &by_hand);
    timed(dir, &format!("{save} && {engine} rmi by-hand"));
    let hand_bytes: u64 = layers(dir, "hand.tar").values().sum();

    let ours = format!("{} build --engine {engine} --secret ca=$LAB_CA", imagegen());
    let build = |flags: &str| {
        // The disk should not still be busy with the last build.
        timed(dir, "sync");
        let seconds = timed(dir, &format!("{ours} {flags}"));
        timed(dir, &format!("{ours} --output out"));
        (seconds, layers(dir, "out/bench/x.tar"))
    };
    use_small(SMALL[0]);
    let (cold, before) = build("--no-cache");
    use_small(SMALL[1]);
    let (again, after) = build("");
    let total: u64 = before.values().sum();
    let new: u64 = after.iter().filter(|it| !before.contains_key(it.0)).map(|it| it.1).sum();
    println!("  by hand: {hand_seconds:.0} s, {} MB", hand_bytes / 1_000_000);
    println!("  recipe: {cold:.0} s, {} MB in {} layers", total / 1_000_000, before.len());
    println!(
        "  after a bump: {again:.0} s, {:.1}% of the bytes are new",
        100.0 * new as f64 / total as f64
    );
}

fn output(dir: &Path, script: &str) -> Vec<u8> {
    let output = Command::new("sh").args(["-ec", script]).current_dir(dir).output().unwrap();
    let said = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{script}\n{}", said.concat());
    output.stdout
}

fn timed(dir: &Path, script: &str) -> f64 {
    let start = Instant::now();
    output(dir, script);
    start.elapsed().as_secs_f64()
}

/// The size of each layer of an OCI archive, which is then deleted.
fn layers(dir: &Path, archive: &str) -> BTreeMap<String, u64> {
    let read = |path: &str| {
        serde_json::from_slice::<Value>(&output(dir, &format!("tar -xOf {archive} {path}")))
            .unwrap()
    };
    let digest = read("index.json")["manifests"][0]["digest"].as_str().unwrap().replace(':', "/");
    let manifest = read(&format!("blobs/{digest}"));
    fs::remove_file(dir.join(archive)).unwrap();
    let layers = manifest["layers"].as_array().unwrap().iter();
    layers.map(|it| (it["digest"].to_string(), it["size"].as_u64().unwrap())).collect()
}
