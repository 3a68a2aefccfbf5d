//! What the built-in catalog offers: systems, patch releases and old frameworks.

use serde_json::{Value, json};

use crate::checker::outcome;
use crate::recipes::stand_ins::{Mirror, made_by, old_cudnn};
use crate::recipes::{components, recipe_of};
use crate::support::Project;
use crate::support::files::tree;
use crate::support::lab::Engine;

fn image(axes: &str) -> Project {
    Project::with_matrix(&format!("[images.a]\nmatrix = {{ {axes} }}\n"))
}

/// The Dockerfile and pins of a tag that needs no `lock`, as one text.
#[track_caller]
fn rendered(axes: &str) -> String {
    let project = image(axes);
    project.run(&["render"]).exits(0);
    let dir = project.path(project.json(&["list"])["tags"][0]["dir"].as_str().unwrap());
    tree(&dir).into_values().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
}

/// The named values of what `axes` resolve to.
#[track_caller]
fn chosen(axes: &str, names: &[&str]) -> Value {
    let all = components(&image(axes));
    names.iter().map(|name| all[name].clone()).collect()
}

#[test]
fn each_debian_has_its_own_compiler_and_python() {
    for (os, base, gcc, python) in [
        ("debian11", "debian:bullseye-slim@sha256:", "10.2.1", "3.9"),
        ("debian13", "debian:trixie-slim@sha256:", "14.2.0", "3.13"),
    ] {
        let axes = format!("os = '{os}', flavor = 'devel', python = '{python}'");
        assert_eq!(chosen(&axes, &["gcc"]), json!([gcc]));
        let recipe = rendered(&axes);
        assert!(recipe.contains(base) && !recipe.contains("micromamba"), "{recipe}");
    }
    assert_eq!(chosen("os = 'debian11', cuda = '11.0', flavor = 'devel'", &["gcc"]), json!(["9"]));
}

#[test]
fn the_patch_releases_of_nvidias_tags_render_without_a_lock() {
    for (release, file, newest) in [
        ("11.4.3", "cuda_11.4.3_470.82.01_linux.run", "11.4.4"),
        ("11.6.1", "cuda_11.6.1_510.47.03_linux.run", "11.6.2"),
        ("12.0.0", "cuda_nvcc-linux-x86_64-12.0.76-archive", "12.0.1"),
        ("12.1.0", "cuda_nvcc-linux-x86_64-12.1.66-archive", "12.1.1"),
        ("12.3.0", "cuda_nvcc-linux-x86_64-12.3.52-archive", "12.3.2"),
    ] {
        assert!(
            rendered(&format!("cuda = '{release}', flavor = 'devel'")).contains(file),
            "{file}"
        );
        let minor = release.rsplit_once('.').unwrap().0;
        assert_eq!(chosen(&format!("cuda = '{minor}'"), &["cuda"]), json!([newest]));
    }
}

#[test]
fn tensorrt_8_comes_with_cudnn_8_and_in_the_build_for_its_cuda() {
    for (axes, file) in [
        ("tensorrt = '8', cuda = '12.1'", "TensorRT-8.6.1.6.Linux.x86_64-gnu.cuda-12.0.tar.gz"),
        ("tensorrt = '8', cuda = '11.8'", "TensorRT-8.6.1.6.Linux.x86_64-gnu.cuda-11.8.tar.gz"),
        ("tensorrt = '8.5'", "TensorRT-8.5.3.1.Linux.x86_64-gnu.cuda-11.8.cudnn8.6.tar.gz"),
        ("tensorrt = '8.4'", "tensorrt-8.4.3.1.linux.x86_64-gnu.cuda-11.6.cudnn8.4.tar.gz"),
    ] {
        let recipe = rendered(axes);
        assert!(recipe.contains(file) && recipe.contains("cudnn-linux-x86_64-8."), "{axes}");
    }
    // No hash of its packages is on record.
    let run = image("tensorrt = '8.2'").run(&["render"]);
    assert_ne!(run.says("imagegen lock").code, Some(0));
}

#[test]
fn tensorrt_8_is_judged_by_the_gpus_of_its_time() {
    let on = |release: &str, gpu: &str| {
        let with = format!("tensorrt={release}");
        outcome(&Project::empty().json(&["check", "--with", &with, "--gpu", gpu])["results"][0])
    };
    assert_eq!(on("8.5.3", "GTX 980"), "ok");
    assert_eq!(on("8.6.1", "GTX 980"), "fail gpu-too-old");
    assert_eq!(on("8.6.1", "GTX 1080"), "ok");
    assert_ne!(on("8.6.1", "RTX 5090"), "ok");
}

#[test]
fn caffe_takes_the_system_and_python_of_its_cuda() {
    let names = ["os", "python", "cuda"];
    assert_eq!(chosen("caffe = '1.0'", &names), json!(["ubuntu18.04", "3.6", "10.2.89"]));
    assert_eq!(
        chosen("caffe = '1.0', cuda = '8.0', cudnn = '6'", &names),
        json!(["ubuntu16.04", "2.7", "8.0.61"])
    );
}

#[test]
fn torch7_renders_for_its_targets_and_with_the_one_cudnn_that_it_binds() {
    let recipe = rendered("torch7 = '7', cuda = '8.0', cudnn = '5'");
    assert!(recipe.contains("ubuntu:16.04") && recipe.contains("TORCH_CUDA_ARCH_LIST="));
    assert!(recipe.contains("torch/distro.git 0219027e6c4644a0ba5c5bf137c989a0a8c9e01b"));
    let run = image("torch7 = '7', cuda = '9.0', cudnn = '7'").run(&["render"]);
    assert_ne!(run.says("needs cudnn 5").code, Some(0));
}

#[test]
#[ignore = "needs the lab"]
fn tensorrt_8_is_rehearsed() {
    let mut mirror = Mirror::new();
    mirror.toolkit("11.6.1", "11.0");
    mirror.replace(
        "components.cudnn.versions.\"8.9.7.29\".builds.cuda11.downloads",
        "cudnn.tgz",
        &old_cudnn("8"),
    );
    mirror.replace(
        "components.tensorrt.versions.\"8.6.1.6\".builds.\"cuda11.8\".downloads",
        "tensorrt.tar.gz",
        &made_by(
            "top=TensorRT-8.6.1.6; lib=targets/x86_64-linux-gnu/lib
            library $top/$lib libnvinfer 8; library $top/$lib libnvinfer_plugin 8
            file $top/$lib/stubs/libnvinfer.so; file $top/include/NvInfer.h; ln -s $lib $top/lib
            tar -czf out $top",
        ),
    );
    let project = mirror.project(
        "[images.a]\nmatrix = { os = 'debian12', cuda = '11.6.1', cudnn = '8.9.7', tensorrt = '8.6' }",
    );
    let built = Engine::Docker.build(&recipe_of(&project), &[]);
    built.run("ldconfig -p").exits(0).says("libnvinfer.so.8").says("libnvinfer_plugin.so.8");
}

#[test]
#[ignore = "needs the lab"]
fn pytorch_0_4_locks_from_its_own_index() {
    let mirror = Mirror::new();
    let mut page = String::new();
    for (version, python) in [
        ("0.4.0", "cp36-cp36m"),
        ("0.4.1", "cp27-cp27mu"),
        ("0.4.1", "cp37-cp37m"),
        ("0.4.1.post2", "cp37-cp37m"),
    ] {
        let name = format!("torch-{version}-{python}-linux_x86_64.whl");
        let wheel = made_by(&format!(
            "info=torch-{version}.dist-info; file $info/RECORD $info/RECORD,,; file $info/WHEEL 'Wheel-Version: 1.0'
            file $info/METADATA 'Metadata-Version: 2.1\nName: torch\nVersion: {version}'
            python3 -m zipfile -c out $info"
        ));
        page += &format!("<a href=\"../{name}\">{name}</a>\n");
        mirror.served.put(&format!("whl/cu90/{name}"), wheel);
    }
    mirror.served.put("whl/cu90/torch/index.html", page);
    for (pytorch, python, pin) in [
        ("0.4.0", "3.6", "torch==0.4.0 "),
        ("0.4", "2.7", "torch==0.4.1 "),
        ("0.4", "3.7", "torch==0.4.1.post2 "),
    ] {
        let project = Project::with_matrix(&format!(
            "[images.a]\nmatrix = {{ pytorch = '{pytorch}', cuda = '9.0', python = '{python}' }}\n\
             [mirrors]\n\"https://download.pytorch.org/\" = \"{}\"\n",
            mirror.served.url
        ));
        let pins = tree(&recipe_of(&project).join("pins"));
        let pins: String = pins.values().map(|bytes| String::from_utf8_lossy(bytes)).collect();
        assert!(pins.contains(pin), "{pins}");
    }
}
