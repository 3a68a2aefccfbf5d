//! Projects with a real PyTorch, and slow repeated builds. `tests/run --large` runs them.

use std::process::Command;

use super::{built_twice, image};
use crate::recipes::{in_the_lab, on_the_lab, recipe_of};
use crate::support::files::{copy_of, tree};
use crate::support::lab::{self, Engine, Served};
use crate::support::{Project, Run, repository};

/// Has Triton compile and load its C helper, as it does before its first kernel. The helper links
/// the driver, so a stand-in with the functions of `cuda.h` is made first.
const TRITON: &str = r#"cd; header=$(echo /usr/local/lib/python3*/site-packages/triton/backends/nvidia/include/cuda.h)
gcc -E -P -x c "$header" | grep -oE '\bcu[A-Z]\w*' | sort -u | sed 's/.*/int &(void) { return 34; }/' |
  gcc -shared -fPIC -x c - -o libcuda.so.1
LD_LIBRARY_PATH=$PWD python -c 'from triton.backends.nvidia.driver import CudaUtils; CudaUtils()'
find .triton -name '*.so'"#;

/// The targets of the cubins and the PTX in one file of an image, as cuobjdump lists them.
fn targets(image: &str, file: &str) -> Vec<String> {
    let scratch = Project::empty();
    let mut copy = Command::new("docker");
    copy.args([
        "run",
        "--rm",
        "--network=none",
        image,
        "sh",
        "-c",
        &format!("cat /usr/local/lib/python3*/site-packages/{file}"),
    ]);
    scratch.write("lib.so", copy.output().unwrap().stdout);
    let listed = Run::of(
        lab::cuda12("cuobjdump").args(["--list-elf", "--list-ptx"]).arg(scratch.path("lib.so")),
    )
    .exits(0);
    let names =
        listed.stdout.lines().filter_map(|line| Some(line.rsplit_once(".sm_")?.1.to_owned()));
    Vec::from_iter(std::collections::BTreeSet::from_iter(names))
}

#[test]
#[ignore = "needs the lab"]
fn the_train_example_runs_as_its_user_with_the_promised_targets() {
    let served = Served::new();
    for (path, bytes) in tree(&repository().join("examples/lab/scale")) {
        served.put(&format!("scale/{path}"), bytes);
    }
    let (written, url) = ("https://git.example/lab/scale.git", served.repository("scale", ""));
    let project = copy_of(&repository().join("examples/train"));
    project.write(
        "matrix.toml",
        format!("{}{}'{written}' = '{url}'\n", project.read("matrix.toml"), on_the_lab()),
    );
    let mut uv = Command::new("uv");
    uv.arg("lock").current_dir(project.root());
    Run::of(uv.envs([
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", &format!("url.{url}.insteadOf")),
        ("GIT_CONFIG_VALUE_0", written),
    ]))
    .exits(0);

    recipe_of(&project);
    project.run(&["check"]).exits(0);
    let name = built_twice(&project, Engine::Docker);
    let script = "id; train --steps 2; not command -v nvcc; not python -c 'import pytest'
        python -c 'import ssl; assert ssl.create_default_context().get_ca_certs()'";
    Engine::Docker.run(&name, script).exits(0).says("uid=1000(trainer)").says("step 1: loss");
    Engine::Docker.run(&name, TRITON).exits(0).says("cuda_utils");
    assert_eq!(targets(&name, "scale.*.so"), ["80.cubin", "90.cubin", "90.ptx"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_cuda_source_distribution_from_pypi_is_built_against_the_images_torch() {
    let image = image(
        "archs = ['8.6']\npip = ['torch==2.16.0', 'numpy', 'torch-linear-assignment==0.0.6']\n\
         proof = \"python -c 'import torch_linear_assignment._backend as it; assert it.has_cuda()'\"",
    );
    let project = in_the_lab(&format!("build.fast-export = true\n{image}"));
    recipe_of(&project);
    assert_eq!(
        targets(&built_twice(&project, Engine::Docker), "torch_linear_assignment/_backend*.so"),
        ["86.cubin"]
    );
}

#[test]
#[ignore = "needs the lab"]
fn buildah_builds_a_cuda_package_and_a_project_twice_alike() {
    let served = Served::new();
    let project = super::sources::with_kernels(&served);
    project.edit("matrix.toml", "env.DATA", "project = '.'\nuser = 'trainer'\nenv.DATA");
    project.write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'");
    project.write("src/app/__init__.py", "import kernels");
    recipe_of(&project);
    let name = built_twice(&project, Engine::Buildah);
    Engine::Buildah.run(&name, "python -c 'import app'; not command -v nvcc").exits(0);
}
