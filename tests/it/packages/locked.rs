//! What `lock` measures, and what the other commands make of it.

use super::{Site, kernels, outcomes};
use crate::images::elf::Elf;
use crate::images::fixtures::Layer;
use crate::support::Run;
use crate::support::git::git;
use crate::support::index::sdist;
use crate::support::server::{Reply, Server, sha256};

const ALL: &str = "sm_70 sm_75 sm_80 sm_90 sm_100";
const CUDA: &str = "cuda = '12.4'";
const FINE: &str = "b200 ok; h100 ok; t4 ok; v100 ok";

fn everywhere(outcome: &str) -> String {
    FINE.replace("ok", outcome)
}

#[test]
#[ignore = "needs the lab"]
fn a_wheel_is_read_once_and_judged_offline_by_every_command() {
    let site = Site::new();
    let hash = site.publish_kernels("fast", "1.0", "sm_80 sm_90 sm_100");
    site.index.add("plain", "1.0", &[]);
    site.image(CUDA, "pip = ['fast', 'plain']");
    site.run(&["lock"]).exits(0).says("Measuring fast-1.0");
    let lock = site.project.read("matrix.lock");
    assert!(lock.contains("schema = 2") && lock.contains(&format!("[measured.{hash}]")), "{lock}");
    assert_eq!(lock.matches("[measured.").count(), 1);

    // The cache serves a new lock, and the lock serves a machine without the cache.
    std::fs::remove_file(site.project.path("matrix.lock")).unwrap();
    assert!(!site.run(&["lock"]).exits(0).stderr.contains("Measuring"));
    std::fs::remove_dir_all(site.project.path("cache")).unwrap();
    assert!(!site.run(&["lock"]).exits(0).stderr.contains("Measuring"));
    assert_eq!(site.project.read("matrix.lock"), lock);

    let Site { project, index } = site;
    drop(index);
    let expected = "b200 ok; h100 ok; t4 fail no-kernel-image; v100 fail no-kernel-image";
    assert_eq!(outcomes(&project.json(&["check"])), expected);
    let text = project
        .run(&["check"])
        .exits(1)
        .says("fast 1.0 (fast/_C.so)")
        .says("`imagegen suggest fast`");
    assert!(!text.stdout.contains("archs"), "{}", text.stdout);
    project.run(&["render"]).exits(0);
    project.run(&["render", "--check"]).exits(0);
    project.run(&["list"]).says("8.0 9.0 10.0");
    project.run(&["run-script", "a", "--host", "t4"]).exits(1);
    project.run(&["run-script", "a", "--host", "h100"]).exits(0).says("no-kernel-image");
    project.write("image.tar", crate::checker::image_of(&project.read("generated/a/x/Dockerfile")));
    assert_eq!(outcomes(&project.json(&["check", "--image", "image.tar"])), expected);
}

#[test]
#[ignore = "needs the lab"]
fn diff_names_the_package_that_drops_a_gpu() {
    let site = Site::new();
    site.publish_kernels("fast", "1.0", ALL);
    assert_eq!(site.image(CUDA, "pip = ['fast']").locked(), FINE);
    site.run(&["render"]).exits(0);
    for command in ["init --quiet", "add --all", "commit --quiet --message one"] {
        git(site.project.root(), &command.split(' ').collect::<Vec<_>>());
    }
    site.publish_kernels("fast", "2.0", "sm_75 sm_80 sm_90 sm_100");
    site.run(&["lock", "--update", "fast"]).exits(0);
    site.run(&["diff"]).says("fast 2.0 drops sm_70: host v100 loses a:x.");
}

#[test]
#[ignore = "needs the lab"]
fn optional_kernels_warn_and_the_library_that_would_load_decides() {
    let site = Site::new();
    let attention = (0..6)
        .fold(Elf::default().needs("libcudart.so.12"), |elf, _| elf.kernels("sm_90a", [12, 4]));
    site.publish(
        "server",
        "1.0",
        &[],
        &[("server/_C.so", kernels(ALL, [12, 4])), ("server/attention.so", attention.bytes())],
    );
    let partial =
        "b200 warn partial-kernels; h100 ok; t4 warn partial-kernels; v100 warn partial-kernels";
    assert_eq!(site.image(CUDA, "pip = ['server']").locked(), partial);

    let builds = [
        ("bits/libbits_cuda118.so", kernels("sm_70 sm_75 sm_80 sm_90", [11, 8])),
        ("bits/libbits_cuda124.so", kernels("sm_70 sm_75 sm_80 sm_90", [12, 4])),
        ("bits/libbits_cuda128.so", kernels("sm_75 sm_80 sm_90 sm_100", [12, 8])),
    ];
    site.publish("bits", "1.0", &[], &builds);
    assert_eq!(
        site.image("cuda = '12.6'", "pip = ['bits']").locked(),
        "b200 fail no-kernel-image; h100 warn minor-version-compat; t4 ok; v100 ok"
    );
    assert_eq!(
        site.image("cuda = '12.9'", "pip = ['bits']").locked(),
        "b200 ok; h100 warn minor-version-compat; t4 ok; v100 fail no-kernel-image"
    );
    // Alone, the wheel may get any CUDA.
    for gpu in ["V100", "B200"] {
        site.run(&["inspect", "wheels/bits.whl", "--driver", "580", "--gpu", gpu]).exits(0);
    }
    site.run(&["inspect", "wheels/bits.whl", "--gpu", "P100"]).exits(1);
}

#[test]
#[ignore = "needs the lab"]
fn ptx_that_the_driver_cannot_compile_fails_even_in_a_lesser_library() {
    let site = Site::new();
    site.publish(
        "server",
        "1.0",
        &[],
        &[
            ("server/_C.so", kernels(ALL, [12, 8])),
            ("server/extra.so", kernels("sm_70 compute_70", [12, 8])),
        ],
    );
    assert_eq!(
        site.image("cuda = '12.8'", "pip = ['server']").locked(),
        FINE.replace("h100 ok", "h100 fail ptx-too-new minor-version-compat")
    );
}

#[test]
#[ignore = "needs the lab"]
fn libraries_must_be_there_in_the_right_major_release() {
    let site = Site::new();
    let library =
        Elf::default().needs("libcublas.so.12 libcufft.so.11 libcudnn.so.9").kernels(ALL, [12, 4]);
    site.publish("speech", "1.0", &[], &[("speech/core.so", library.bytes())]);
    let on_t4 = |axes: &str, keys: &str| {
        site.image(axes, keys).run(&["lock"]).exits(0);
        outcomes(&site.project.json(&["check", "--host", "t4"])).replace("t4 ", "")
    };
    let pip = "pip = ['speech']";
    assert_eq!(on_t4("cuda = '12.4', cudnn = '9'", pip), "ok");
    assert_eq!(on_t4("cuda = '12.4', cudnn = '8'", pip), "fail cudnn-mismatch");
    assert_eq!(on_t4("cuda = '12.4'", pip), "fail library-missing");
    site.run(&["check"]).says("add cudnn = \"9\" to the matrix");
    assert_eq!(on_t4("cuda = '13.0', cudnn = '9'", pip), "fail library-missing");
    assert_eq!(
        on_t4("cuda = '12.4', cudnn = '9'", "pip = ['speech']\nlibraries = ['cublas']"),
        "fail library-missing"
    );
    site.run(&["check"]).says("add cuFFT to `libraries`");
    assert_eq!(on_t4("", pip), "fail library-missing");
    assert_eq!(on_t4("cuda = 'none'", pip), "ok");

    // NVIDIA's wheels are known by name, and so are not downloaded.
    for (name, version) in [
        ("cuda-runtime", "12.4.127"),
        ("cublas", "12.4.5.8"),
        ("cufft", "11.2.1.3"),
        ("cudnn", "9.1.0.70"),
    ] {
        site.publish(&format!("nvidia-{name}-cu12"), version, &[], &[]);
    }
    let wheels = "pip = ['speech', 'nvidia-cuda-runtime-cu12', 'nvidia-cublas-cu12', 'nvidia-cufft-cu12', 'nvidia-cudnn-cu12']";
    assert_eq!(on_t4("", wheels), "ok");
    assert_eq!(site.project.read("matrix.lock").matches("[measured.").count(), 1);
}

#[test]
#[ignore = "needs the lab"]
fn an_extension_needs_the_numpy_torch_and_glibc_that_it_was_built_against() {
    let site = Site::new();
    let old = [
        Elf::default().bytes(),
        b"module compiled against ABI version 0x%x but this version of numpy is 0x%x".to_vec(),
    ]
    .concat();
    let new = [old.clone(), b"numpy._core._multiarray_umath".to_vec()].concat();
    site.publish("old", "1.0", &["numpy"], &[("old/a.so", old)]);
    site.publish("new", "1.0", &["numpy"], &[("new/a.so", new)]);
    site.publish(
        "ops",
        "1.0+cu12torch2.4",
        &[],
        &[("ops/a.so", Elf::default().needs("libc10.so").bytes())],
    );
    site.publish(
        "recent",
        "1.0",
        &[],
        &[("recent/a.so", Elf::default().needs_glibc("2.38").bytes())],
    );
    for (name, version) in
        [("numpy", "1.26.4"), ("numpy", "2.1.0"), ("torch", "2.4.1+cpu"), ("torch", "2.5.1+cpu")]
    {
        site.index.add(name, version, &[]);
    }
    for (pip, outcome) in [
        ("'old'", "fail abi-mismatch"),
        ("'old', 'numpy<2'", "ok"),
        ("'new', 'numpy>=2'", "ok"),
        ("'ops', 'torch==2.5.1'", "fail abi-mismatch"),
        ("'ops', 'torch==2.4.1'", "ok"),
        ("'recent'", "fail glibc-too-old"),
    ] {
        assert_eq!(
            site.image("", &format!("pip = [{pip}]")).locked(),
            everywhere(outcome),
            "{pip}"
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_source_build_is_judged_by_its_targets_and_by_what_the_catalog_knows() {
    let site = Site::new();
    for name in ["setuptools", "wheel", "ninja"] {
        site.index.add(name, "1.0", &[]);
    }
    site.index.put(sdist("rays", "1.0", "file kernel.cu ''"), "2024-01-01");
    let facts = "\n[packages.rays]\nrequires = []\n[[gpu-needs.rays]]\nmin-capability = '8.0'";
    assert_eq!(
        site.image("cuda = '12.8'", "pip = ['rays']").locked().matches("not-measured").count(),
        4
    );
    let written =
        site.image("cuda = '12.8'", "pip = ['rays']\narchs = ['7.5', '9.0', '10.0']").locked();
    assert_eq!(
        written,
        "b200 ok; h100 warn minor-version-compat; t4 ok; v100 fail no-kernel-image"
    );
    site.run(&["check"]).says("add 7.0 to `archs`");
    let known = site.image("cuda = '12.8'", &format!("pip = ['rays']{facts}")).locked();
    assert!(known.contains("b200 ok") && known.contains("t4 fail gpu-too-old"), "{known}");
}

#[test]
#[ignore = "needs the lab"]
fn a_lock_without_measurements_warns_until_it_is_locked_again() {
    let site = Site::new();
    site.publish_kernels("fast", "1.0", ALL);
    assert_eq!(site.image(CUDA, "pip = ['fast']").locked(), FINE);
    let lock = site.project.read("matrix.lock");
    site.project.write(
        "matrix.lock",
        lock.split("\n[measured.").next().unwrap().replace("schema = 2", "schema = 1"),
    );
    site.run(&["render"]).exits(0);
    assert!(site.project.read("matrix.lock").contains("schema = 1"));
    site.run(&["check", "--host", "t4"])
        .exits(0)
        .says("warn not-measured: the lock has no measurement of fast");
    site.run(&["lock"]).exits(0).says("1 pin added");
    assert_eq!(site.project.read("matrix.lock"), lock);
}

#[test]
#[ignore = "needs the lab"]
fn a_file_that_cannot_be_read_is_a_warning_and_other_bytes_are_an_error() {
    let site = Site::new();
    site.publish_kernels("fast", "1.0", ALL);
    let wheel = std::fs::read(site.project.path("wheels/fast.whl")).unwrap();
    // The resolver reads the file for its needs, so only imagegen's own download goes wrong.
    let serving = |reply: Reply| {
        let wheel = wheel.clone();
        Server::start(move |request| match &*request.path {
            "/simple/fast/" => Reply::ok(format!(
                "<a href='/fast-1.0-py2.py3-none-manylinux2014_x86_64.whl#sha256={}'>x</a>",
                sha256(&wheel)
            ))
            .header("Content-Type", "text/html"),
            _ if request.header("user-agent").starts_with("imagegen") => reply.clone(),
            _ => Reply::ok(wheel.clone()),
        })
    };
    let lock = |server: Server| {
        Run::of(site.command(&["lock"]).env("UV_DEFAULT_INDEX", server.url("/simple")))
    };
    site.image(CUDA, "pip = ['fast']");
    lock(serving(Reply::ok("other bytes"))).exits(2).says("has the hash");
    assert!(!site.project.path("matrix.lock").exists());
    lock(serving(Reply::status(404))).exits(0).says("warning: cannot measure fast");
    site.run(&["check", "--host", "t4"]).exits(0).says("not-measured");
}

#[test]
#[ignore = "needs the lab"]
fn a_framework_that_is_newer_than_the_catalog_is_measured() {
    let site = Site::new();
    site.publish("nvidia-cuda-runtime", "13.0.96", &[], &[]);
    site.index.add("numpy", "2.1.0", &[]);
    site.publish(
        "torch",
        "2.99.1",
        &["nvidia-cuda-runtime"],
        &[("torch/lib/libtorch_cuda.so", kernels("sm_80 sm_90 sm_100", [13, 0]))],
    );
    site.image("pytorch = '2.99'", "");
    site.run(&["check"]).exits(1).says("PyTorch 2.99 is newer than the catalog");
    let outcome = site.locked();
    assert!(
        outcome.starts_with("b200 ok; h100 fail driver-too-old; t4 fail no-kernel-image"),
        "{outcome}"
    );
    site.run(&["render"]).exits(0);
    let recipe = site.project.read("generated/a/x/Dockerfile");
    assert!(
        recipe.contains("torch.version.cuda")
            && recipe.contains("NVIDIA_REQUIRE_CUDA=\"cuda>=13.0\""),
        "{recipe}"
    );
}

#[test]
fn both_kinds_of_conda_package_can_be_inspected() {
    let files = Layer::default()
        .file("info/index.json", "{}")
        .file("lib/libsolver.so", kernels("sm_80", [12, 4]));
    let mut old = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    std::io::Write::write_all(&mut old, &files.tar()).unwrap();
    let site = Site::new();
    site.project.write("a.tar.bz2", old.finish().unwrap());
    site.project.write("a.conda", conda_package(&files.tar()));
    for file in ["a.tar.bz2", "a.conda"] {
        site.run(&["inspect", file, "--gpu", "A100"]).exits(0);
        site.run(&["inspect", file, "--gpu", "T4"])
            .exits(1)
            .says("lib/libsolver.so has cubins for 8.0");
    }
}

fn conda_package(files: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, tar) in [("info-a.tar.zst", &[][..]), ("pkg-a.tar.zst", files)] {
        let stored = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored);
        archive.start_file(name, stored).unwrap();
        zstd::stream::copy_encode(tar, &mut archive, 1).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
#[ignore = "needs the lab"]
fn a_conda_package_is_measured_too() {
    let package = conda_package(
        &Layer::default().file("lib/libsolver.so", kernels("sm_80 sm_90 sm_100", [12, 4])).tar(),
    );
    let entry = serde_json::json!({
        "name": "solver", "version": "1.0", "build": "0", "build_number": 0, "depends": [],
        "sha256": sha256(&package), "size": package.len(), "subdir": "linux-64",
    });
    let channel = Server::start(move |request| match &*request.path {
        "/own/linux-64/repodata.json" => Reply::json(
            &serde_json::json!({ "packages": {}, "packages.conda": { "solver-1.0-0.conda": entry } }),
        ),
        "/own/noarch/repodata.json" => Reply::json(&serde_json::json!({ "packages": {} })),
        "/own/linux-64/solver-1.0-0.conda" => Reply::ok(package.clone()),
        _ => Reply::status(404),
    });
    let site = Site::new();
    site.image(CUDA, &format!("conda = ['solver']\nconda-channels = ['{}']", channel.url("/own")));
    assert_eq!(
        site.locked(),
        "b200 ok; h100 ok; t4 fail no-kernel-image; v100 fail no-kernel-image"
    );
}

#[test]
#[ignore = "needs the lab"]
fn what_only_comes_along_with_a_gpu_package_cannot_fail_it() {
    let site = Site::new();
    site.publish("server", "1.0", &["helper"], &[("server/_C.so", kernels(ALL, [12, 4]))]);
    site.publish_kernels("helper", "2024a1", "sm_90 sm_100");
    site.index.add("front", "1.0", &["helper"]);
    let on_old_gpus = |outcome: &str| format!("b200 ok; h100 ok; t4 {outcome}; v100 {outcome}");
    assert_eq!(site.image(CUDA, "pip = ['front']").locked(), on_old_gpus("fail no-kernel-image"));
    assert_eq!(
        site.image(CUDA, "pip = ['server', 'helper']").locked(),
        on_old_gpus("fail no-kernel-image")
    );
    assert_eq!(site.image(CUDA, "pip = ['server']").locked(), on_old_gpus("warn partial-kernels"));

    // The gate on the built image agrees.
    let folder = "usr/local/lib/python3.11/site-packages";
    let image = Layer::system()
        .elf("usr/lib/libcudart.so.12", Elf::named("libcudart.so.12"))
        .file(&format!("{folder}/server/_C.so"), kernels(ALL, [12, 4]))
        .file(&format!("{folder}/helper/_C.so"), kernels("sm_90 sm_100", [12, 4]));
    site.project.write("image.tar", image.image().layout().tar());
    site.run(&["inspect", "image.tar", "--tag", "a"]).exits(0);
    site.run(&["inspect", "image.tar", "--host", "t4"]).exits(1);
}
