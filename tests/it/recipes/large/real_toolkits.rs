//! The templates for NVIDIA's own downloads, with real files that are packed as NVIDIA packs them.

use crate::recipes::recipe_of;
use crate::recipes::stand_ins::{Mirror, installer, made_by};
use crate::support::lab::{self, Engine};

/// Moves the files of the conda packages that `$names` match to where NVIDIA's archive has them.
/// conda-forge changes two of them: `nvcc.profile`, and the root in the pkg-config files.
const UNDO_CONDA: &str = r#"
top=$PWD/top; file top/LICENSE; cd "$LAB_CUDA12/conda-meta"
python3 -c 'import json, sys; [print(file) for it in sys.argv[1:] for file in json.load(open(it))["files"]]' $names |
while read -r path; do
  case $path in
    lib/pkgconfig/*) to=pkg-config/${path##*/} ;;
    targets/*/include/* | targets/*/lib/*) to=${path#targets/*/} ;;
    bin/* | nvvm/*) to=$path ;;
    *) continue ;;
  esac
  install -d "$top/${to%/*}"; cp -P "../$path" "$top/$to"
done
cd "$top"
[ ! -d pkg-config ] || sed -i 's|^cudaroot=.*|cudaroot=/usr/local/cuda-12.9|' pkg-config/*
[ ! -f bin/nvcc.profile ] || grep -v SYSTEM_INCLUDES "$LAB_CUDA13/bin/nvcc.profile" >bin/nvcc.profile
cd ..; XZ_OPT=-0 tar -cJf out top
"#;

#[test]
#[ignore = "needs the lab"]
fn archives_of_cuda_12_compile_disassemble_and_answer_pkg_config() {
    let mut mirror = Mirror::new();
    for (archive, names) in [
        ("cuda_cudart", "cuda-cudart*"),
        ("cuda_nvcc", "cuda-nvcc* cuda-nvvm* cuda-crt*"),
        ("cuda_cccl", "cuda-cccl*"),
        ("cuda_cuobjdump", "cuda-cuobjdump*"),
        ("cuda_nvdisasm", "cuda-nvdisasm*"),
        ("cuda_profiler_api", ""),
        ("cuda_nvml_dev", ""),
    ] {
        mirror.replace(
            &format!("toolkits.\"12.9\".releases.\"12.9.1\".archives.{archive}"),
            &format!("{archive}.tar.xz"),
            &made_by(&format!("names='{names}'{UNDO_CONDA}")),
        );
    }
    let project = mirror.project(
        "[images.a]\nlibraries = []\napt = ['pkg-config']\nmatrix = { os = 'debian12', cuda = '12.9.1', flavor = 'devel' }",
    );
    let script = r#"printf '#include <cuda/std/bit>\n__global__ void add(float *x) { *x += 1; }\nint main() {}' >k.cu
        nvcc -arch=sm_80 k.cu -o k; cuobjdump -sass k
        printf '#include <cuda_runtime_api.h>\nint main() { return !cudaGetErrorName(0); }' >v.c
        env -u LIBRARY_PATH gcc v.c $(pkg-config --cflags --libs cudart-12.9) -o v; ./v
        test -x "$CUDA_HOME/bin/nvcc""#;
    Engine::Docker.build(&recipe_of(&project), &[]).run(script).exits(0).says("FADD");
}

#[test]
#[ignore = "needs the lab"]
fn mxnet_1_9_loads_on_a_runfile_of_cuda_11_2() {
    lab::install("cuda11");
    let cache = lab::var("LAB_CACHE");
    let toolkit = made_by(&format!(
        "usr={cache}/cuda11/usr; lib=root/targets/x86_64-linux/lib; mkdir -p $lib root/bin
         cp -PR $usr/lib/x86_64-linux-gnu/*.so.* $usr/lib/x86_64-linux-gnu/stubs $lib
         cp -R $usr/include $lib/..; cp $usr/lib/nvidia-cuda-toolkit/bin/nvcc root/bin
         ln -s targets/x86_64-linux/lib root/lib64; ln -s targets/x86_64-linux/include root/include
         tar -cf out -C root ."
    ));
    let mut mirror = Mirror::new();
    mirror.toolkit_from("11.2.2", &[installer("11.2").into_bytes(), toolkit].concat());
    for (name, version) in [("cudnn", "8.1.1.33"), ("nccl", "2.8.4-1")] {
        // The parts of cuDNN that it opens on a GPU would add a gigabyte.
        let packed = format!(
            "out=$PWD/out; cd {cache}/cuda11-libraries; tar -cf $out lib/lib{name}.so* include/{name}*.h"
        );
        mirror.replace(
            &format!("components.{name}.versions.\"{version}\".builds.\"cuda11.2\".downloads"),
            &format!("{name}.tar"),
            &made_by(&packed),
        );
    }
    let project = mirror.project(&format!(
        r#"
        [images.a]
        builds.nccl = "cuda11.2"
        matrix = {{ os = "debian12", mxnet = "1.9", cuda = "11.2", cudnn = "8.1", nccl = "2.8" }}
        env.RUN = "{}"
        proof = """with_driver_stub python -c 'import mxnet as mx; print("sum:", mx.nd.ones(3).sum().asscalar(), mx.runtime.Features().is_enabled("CUDNN"))'"""
        "#,
        lab::unique("run")
    ));
    super::frameworks::proven(&project).says("sum: 3.0 True");
}
