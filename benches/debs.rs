//! `cargo bench --bench debs` times `lock` on the system packages of 100 tags, beside `apt-get -s`
//! for one of them. It needs the lab: `source DIR/env` first.

mod cost;

use std::fs;
use std::process::Command;

use cost::median;

const PACKAGES: [&str; 20] = [
    "build-essential",
    "cmake",
    "curl",
    "ffmpeg",
    "gfortran",
    "git",
    "graphviz",
    "libgl1",
    "libhdf5-dev",
    "libopenblas-dev",
    "libopenmpi-dev",
    "libsndfile1",
    "libssl-dev",
    "ninja-build",
    "openssh-client",
    "python3-dev",
    "r-base-core",
    "rsync",
    "tmux",
    "vim",
];

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let base = std::env::var("LAB_BASE").expect("the lab is not running");
    let pairs = (0..20).flat_map(|first| (1..=5).map(move |step| [first, (first + step) % 20]));
    let lists = Vec::from_iter(pairs.map(|pair| pair.map(|at| PACKAGES[at])));
    let mut matrix =
        format!("schema = 1\nlock.system-packages = true\nsystems.debian12.image = '{base}'\n");
    for (at, list) in lists.iter().enumerate() {
        matrix += &format!("[images.i{at}]\nmatrix.os = 'debian12'\napt = {list:?}\n");
    }
    fs::write(scratch.path().join("matrix.toml"), matrix).unwrap();
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(scratch.path());
        command
    };

    // apt gets the base's own sources and packages, and keeps its lists and its cache of them.
    let setup = "tar -xf \"$LAB_CACHE/debian12/rootfs.tar\" ./etc/apt ./var/lib/dpkg ./var/lib/apt ./var/cache/apt";
    let apt = "apt-get -o Dir=$PWD -o Dir::State::Status=$PWD/var/lib/dpkg/status -o Dir::Cache::pkgcache=pkgcache.bin";
    let program = std::env::var("IMAGEGEN").unwrap_or(env!("CARGO_BIN_EXE_imagegen").to_owned());
    let lock = format!("rm -f matrix.lock; exec {program} --quiet lock");
    let simulate = format!("exec {apt} -s --no-install-recommends install {}", lists[0].join(" "));
    for script in [setup, &format!("{apt} -qq update"), &lock] {
        assert!(shell(script).output().unwrap().status.success(), "{script}");
    }
    let (ours, theirs) = (median(&mut shell(&lock)), median(&mut shell(&simulate)));
    println!("lock, 100 tags: {:.2} s, {} MB", ours.seconds, ours.megabytes);
    println!("apt-get -s, one: {:.2} s, {} MB", theirs.seconds, theirs.megabytes);
    println!("lock takes {:.1} times as long", ours.seconds / theirs.seconds);
}
