//! Builds that download gigabytes, or install R. `tests/run --large` runs them.

mod frameworks;
mod real_toolkits;

use std::fs;

use super::stand_ins::{Mirror, made_by, old_cudnn};
use super::{in_the_lab, recipe_of};
use crate::support::files::tree;
use crate::support::lab::Engine;
use crate::support::{Project, repository};

#[test]
#[ignore = "needs the lab"]
fn cuda_13_from_wheels_has_every_library_by_default() {
    let project = in_the_lab(
        "[images.a]\nprovider = \"wheels\"\nmatrix = { os = \"debian12\", cuda = \"13.0\", cudnn = \"9\", flavor = \"devel\" }",
    );
    let script = "printf '#include <cublas_v2.h>\\n#include <cudnn.h>\\nint main() { return !cudnnGetVersion(); }' >k.cu
                  nvcc k.cu -lcublas -lcufft -lcusolver -lcusparse -lnppc -lnvrtc -lcudnn -o k; ./k";
    Engine::Docker.build(&recipe_of(&project), &[]).run(script).exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn current_pytorch_passes_its_proof_with_an_extension() {
    let project = in_the_lab(
        r#"
        [images.a]
        archs = ["9.0"]
        matrix = { os = "debian12", pytorch = "2.16", scale = "1" }
        [components.scale]
        needs.pytorch = "2"
        build = "pip install ."
        proof = "python -c 'import torch, scale'"
        versions."1".source.path = "scale"
        "#,
    );
    for (path, bytes) in tree(&repository().join("examples/lab/scale")) {
        project.write(&format!("scale/{path}"), bytes);
    }
    let built = Engine::Docker.build(&recipe_of(&project), &[]);
    built
        .run("python -c 'import torch; print(torch.version.cuda)'; not command -v nvcc")
        .exits(0)
        .says("13.2");
}

#[test]
#[ignore = "needs the lab"]
fn the_proof_catches_a_cpu_tensorflow() {
    let project = in_the_lab(
        "[images.a]\nmatrix = { os = \"debian12\", tensorflow = \"2.20\" }\n\
         [components.tensorflow.versions.\"2.20.0\".builds.cu125]\n\
         pip-with-cuda = [\"tensorflow-cpu==2.20.0\", \"cuda-toolkit[cublas,cudart]=={cuda}\"]",
    );
    let (_, run) = Engine::Docker.try_build(&recipe_of(&project), &[]);
    run.exits(1).says("AssertionError: this TensorFlow was built without CUDA");
}

#[test]
#[ignore = "needs the lab"]
fn tensorflow_1_14_through_the_conda_provider() {
    let project = in_the_lab(
        "[images.a]\nprovider = \"conda\"\n\
         matrix = { os = \"debian12\", cuda = \"10.0\", cudnn = \"7.6\", tensorflow = \"1.14\", python = \"3.6\" }",
    );
    let script = "python -c 'import ctypes, tensorflow; print(ctypes.CDLL(\"libcudnn.so.7\").cudnnGetVersion())'";
    Engine::Docker.build(&recipe_of(&project), &[]).run(script).exits(0).says("7605");
}

#[test]
#[ignore = "needs the lab"]
fn cuda_12_wheels_take_nvcc_from_the_conda_toolchain() {
    let project = in_the_lab(
        "[images.a]\nprovider = \"wheels\"\ntoolchain = \"conda\"\nlibraries = []\n\
         matrix = { os = \"debian12\", cuda = \"12.9\", flavor = \"devel\" }",
    );
    Engine::Docker.build(&recipe_of(&project), &[]).run("nvcc --version").says("release 12.9");
}

/// The table that names a served repository as a source.
fn repository_of(mirror: &Mirror, name: &str, script: &str) -> String {
    format!("{{ git = \"{}\", rev = \"main\" }}", mirror.served.repository(name, script))
}

/// An example's matrix, moved to the lab's system and otherwise as it is.
fn example(name: &str, mirror: &Mirror, axes: &str, more: &str) -> Project {
    let text =
        fs::read_to_string(repository().join("examples").join(name).join("matrix.toml")).unwrap();
    let text = text
        .replace("schema = 1", "")
        .replace("matrix = { ", &format!("matrix = {{ os = \"debian12\", {axes}"));
    mirror.project(&format!("{text}\n{more}"))
}

#[test]
#[ignore = "needs the lab"]
fn the_tensorflow_0_8_example_is_rehearsed() {
    let mut mirror = Mirror::new();
    mirror.toolkit("7.5.18", "7.5");
    mirror.replace(
        "components.cudnn.versions.\"4.0\".builds.\"cuda7.0\".downloads",
        "cudnn.tgz",
        &old_cudnn("4"),
    );
    for version in ["0.8.0", "0.9.0"] {
        let wheel = made_by(&format!(
            "info=tensorflow-{version}.dist-info
            file $info/METADATA 'Metadata-Version: 2.0\nName: tensorflow\nVersion: {version}\nRequires-Dist: protobuf (==3.0.0b2)'
            file $info/WHEEL 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: cp27-none-linux_x86_64'; : >$info/RECORD
            file tensorflow/python/_pywrap_tensorflow.so libcudart.so.7.5
            file tensorflow/__init__.py 'import ctypes, numpy; ctypes.CDLL(\"libcuda.so.1\"); ctypes.CDLL(\"libcudnn.so\")'
            python3 -m zipfile -c out tensorflow $info"
        ));
        mirror.served.put(&format!("storage.googleapis.com/tensorflow/linux/gpu/tensorflow-{version}-cp27-none-linux_x86_64.whl"), wheel);
    }
    Engine::Docker.build(&recipe_of(&example("tensorflow-0.8", &mirror, "", "")), &[]);
}

#[test]
#[ignore = "needs the lab"]
fn the_tensorrt_example_is_rehearsed() {
    let mut mirror = Mirror::new();
    mirror.toolkit("10.0.130", "10.0");
    mirror.replace(
        "components.cudnn.versions.\"7.5.0.56\".builds.\"cuda10.0\".downloads",
        "cudnn.tgz",
        &old_cudnn("7"),
    );
    for (package, contents) in [
        (
            "libnvinfer5",
            "for lib in 'libnvinfer 5' 'libnvonnxparser 0'; do library p/usr/lib/x86_64-linux-gnu $lib; done",
        ),
        ("libnvinfer-dev", "file p/usr/include/x86_64-linux-gnu/NvInfer.h '#define TRT 5'"),
    ] {
        let control = format!(
            "Package: {package}\nVersion: 5.1.2\nArchitecture: amd64\nMaintainer: none\nDescription: stand-in"
        );
        let deb = made_by(&format!(
            "{contents}; file p/DEBIAN/control '{control}'; dpkg-deb --build p out"
        ));
        let folder =
            "developer.download.nvidia.com/compute/machine-learning/repos/ubuntu1804/x86_64";
        mirror.served.put(&format!("{folder}/{package}_5.1.2-1+cuda10.0_amd64.deb"), deb);
    }
    let cmake = r#"project() { mkdir -p "$1"; echo 'int stand_in;' >"$1/a.cc"; printf 'cmake_minimum_required(VERSION 3.12)\nproject(p CXX)\n%s\n' "$2" >"$1/CMakeLists.txt"; }"#;
    let protobuf = repository_of(
        &mirror,
        "protobuf",
        &format!(
            "{cmake}\nproject cmake 'add_library(protobuf a.cc)\ninstall(TARGETS protobuf DESTINATION lib)'"
        ),
    );
    let mxnet = repository_of(
        &mirror,
        "mxnet",
        &format!(
            "{cmake}
            project 3rdparty/onnx-tensorrt/third_party/onnx 'add_library(onnx a.cc)\nadd_custom_command(OUTPUT onnx/onnx.proto COMMAND true)\nadd_custom_target(proto DEPENDS onnx/onnx.proto)'
            project 3rdparty/onnx-tensorrt 'add_library(nvonnxparser SHARED a.cc)\nset_target_properties(nvonnxparser PROPERTIES SOVERSION 0)'
            echo '#include <NvInfer.h>' >3rdparty/onnx-tensorrt/a.cc
            project . 'if(NOT USE_TENSORRT OR NOT CUDA_ARCH_BIN STREQUAL 70)\nmessage(FATAL_ERROR flags)\nendif()\nadd_library(mxnet SHARED a.cc)\ntarget_link_libraries(mxnet -Wl,--no-as-needed cuda cudart nvinfer nvonnxparser onnx protobuf)'
            mkdir -p python/mxnet
            echo 'import ctypes, numpy, requests, graphviz
ctypes.CDLL(__path__[0] + \"/libmxnet.so\")
class runtime:
    class Features:
        def is_enabled(self, name): return True' >python/mxnet/__init__.py"
        ),
    );
    let sources = format!(
        "[components.mxnet.versions.\"1.5.1\".builds.source]\nsource = {mxnet}\nextra-sources.protobuf = {protobuf}"
    );
    let project = example("mxnet-tensorrt", &mirror, "python = \"3.6\", ", &sources);
    let script = "test -f /usr/local/cuda/lib64/libnvonnxparser.so.0; ldd /usr/local/lib/python3*/site-packages/mxnet/libmxnet.so";
    Engine::Docker
        .build(&recipe_of(&project), &[])
        .run(script)
        .exits(0)
        .says("=> /usr/local/lib/libnvonnxparser.so.0");
}

#[test]
#[ignore = "needs the lab"]
fn the_r_example_is_rehearsed() {
    let mut mirror = Mirror::new();
    mirror.toolkit("8.0.61", "8.0");
    mirror.replace(
        "components.cudnn.versions.\"5.1\".builds.\"cuda8.0\".downloads",
        "cudnn.tgz",
        &old_cudnn("5"),
    );
    let package = |name: &str| {
        format!(
            "mkdir -p {name}/R; echo 'set_global_graph_attrs <- function() 0' >{name}/R/a.R
            echo 'export(set_global_graph_attrs)' >{name}/NAMESPACE
            printf 'Package: {name}\\nVersion: 1.0\\n' >{name}/DESCRIPTION"
        )
    };
    let catalog =
        fs::read_to_string(repository().join("catalog/components/mxnet-r-packages.toml")).unwrap();
    for address in catalog.split('"').filter_map(|text| text.strip_prefix("https://")) {
        let name = address.rsplit('/').next().unwrap().split('_').next().unwrap();
        mirror.served.put(address, made_by(&format!("{}; tar -czf out {name}", package(name))));
    }
    let makefile = "libmxnet.so:\n\ttest $(USE_CUDA)$(USE_CUDNN) = 11\n\techo \"int a;\" | cc -x c -shared - -Wl,--no-as-needed -lcudart -lcudnn -o $@\n\
                    rpkg:\n\tinstall -D libmxnet.so mxnet/inst/libs/libmxnet.so\n\tRscript -e \"library(roxygen2)\"\n\
                    \tRscript -e \"install_version()\"\n\ttar -czf mxnet_current_r.tar.gz mxnet";
    let source = repository_of(
        &mirror,
        "mxnet",
        &format!("{}\necho '{makefile}' >Makefile", package("mxnet")),
    );
    let cub = repository_of(&mirror, "cub", "mkdir cub; echo >cub/cub.cuh");
    let more = format!(
        "[components.mxnet.versions.\"0.10.0\".builds.r]\nsource = {source}\nextra-sources.cub = {cub}\nbuild-apt = [\"r-base-dev\"]"
    );
    Engine::Docker.build(&recipe_of(&example("mxnet-r", &mirror, "", &more)), &[]);
}
