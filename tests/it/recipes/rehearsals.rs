//! The templates for NVIDIA's own downloads, run by a real engine against stand-ins.

use std::fs;

use super::recipe_of;
use super::stand_ins::{Mirror, made_by, old_cudnn};
use crate::support::lab::Engine;

const IS_RUNTIME: &str = "cd /usr/local/cuda; test ! -e bin; test ! -e include; test ! -e lib64/stubs; \
                          test ! -e lib64/libcudart_static.a; not command -v gcc; ls licenses/* lib64/libcudart.so";
const IS_DEVEL: &str = "cd /usr/local/cuda; nvcc --version; g++ --version; test ! -e samples; \
                        ls lib64/stubs/libcuda.so lib64/libcudart_static.a include/cuda.h";
const HAS_NO_DRIVER: &str = "! ldconfig -p | grep 'libcuda\\.so'";

fn image(axes: &str) -> String {
    format!("[images.cuda]\nmatrix = {{ os = \"debian12\", {axes} }}")
}

#[test]
#[ignore = "needs the lab"]
fn each_generation_of_runfile_installs() {
    let generations = [
        ("6.5.19", "6.5"),
        ("8.0.61", "8.0"),
        ("10.0.130", "10.0"),
        ("10.1.243", "10.1"),
        ("11.2.2", "11.0"),
    ];
    let mut mirror = Mirror::new();
    for (release, cudart) in generations {
        mirror.toolkit(release, cudart);
    }
    for (release, cudart) in generations {
        let project = mirror.project(&image(&format!("cuda = \"{release}\"")));
        let built = Engine::Docker.build(&recipe_of(&project), &[]);
        built.run(IS_RUNTIME).exits(0);
        built.run("ldconfig -p").says(&format!("libcublas.so.{cudart}")).says("libcupti");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_runfile_and_a_flat_cudnn_make_a_devel_image_on_the_runtime_one() {
    let mut mirror = Mirror::new();
    mirror.toolkit("6.5.19", "6.5");
    let flat = made_by(
        "library v2 libcudnn 6.5; file v2/cudnn.h; file v2/CUDNN_License.pdf; tar -czf out v2",
    );
    mirror.replace(
        "components.cudnn.versions.\"2\".builds.\"cuda6.5\".downloads",
        "cudnn.tgz",
        &flat,
    );
    let layers = ["cudnn = \"none\"", "cudnn = \"2\", flavor = \"devel\""].map(|axes| {
        let project = mirror.project(&image(&format!("cuda = \"6.5\", {axes}")));
        let built = Engine::Docker.build(&recipe_of(&project), &[]);
        if axes.contains("devel") {
            built.run(IS_DEVEL).exits(0);
            built.run(HAS_NO_DRIVER).exits(0);
            built
                .run("ls /usr/local/cuda/include/cudnn.h /usr/local/cuda/licenses/cudnn/*")
                .exits(0);
        }
        let mut inspect = std::process::Command::new("docker");
        inspect.args(["inspect", "--format", "{{json .RootFS.Layers}}", &built.name]);
        crate::support::Run::of(&mut inspect).json().as_array().unwrap().clone()
    });
    assert_eq!(layers[0][..3], layers[1][..3]);
}

fn archives() -> Mirror {
    let mut mirror = Mirror::new();
    let packed = |contents: &str| {
        made_by(&format!("mkdir top; cd top; file LICENSE; {contents}; cd ..; tar -cJf out top"))
    };
    let cudart = "library lib libcudart 13; library lib/stubs libcuda 1; file lib/libcudart_static.a; file include/cuda.h";
    let parts = [
        ("cuda_cudart", cudart),
        ("cuda_nvcc", "nvcc . 13.9; library nvvm/lib64 libnvvm 4"),
        ("libcublas", "library lib libcublas 13"),
    ];
    for (name, contents) in parts {
        let key = format!("toolkits.\"13.9\".releases.\"13.9.0\".archives.{name}");
        mirror.replace(&key, &format!("{name}.tar.xz"), &packed(contents));
    }
    let cudnn = packed("library lib libcudnn 9; file include/cudnn.h");
    mirror.replace(
        "components.cudnn.versions.\"9.14.0.64\".builds.cuda13.downloads",
        "cudnn.tar.xz",
        &cudnn,
    );
    let nccl = packed(
        "library lib libnccl 2; echo ncclGetUniqueId >>lib/libnccl.so.2.1; file include/nccl.h",
    );
    mirror.replace(
        "components.nccl.versions.\"2.28.3-1\".builds.\"cuda13.0\".downloads",
        "nccl.txz",
        &nccl,
    );
    mirror
}

const NEW_TOOLKIT: &str = "\n[toolkits.\"13.9\"]\ndriver = \"700\"\ntargets = [\"9.0\"]\ngcc = \"*\"\ncudart = \"libcudart.so.13\"";

#[test]
#[ignore = "needs the lab"]
fn an_images_own_proof_runs_against_the_driver_stub_in_a_runtime_image() {
    let proof = "\nproof = 'with_driver_stub touch ran; test -f ran'";
    let mirror = archives();
    let project = mirror.project(&(image("cuda = '13.9'") + proof + NEW_TOOLKIT));
    Engine::Docker.build(&recipe_of(&project), &[]);
}

#[test]
#[ignore = "needs the lab"]
fn archives_install_with_cudnn_and_nccl() {
    let mirror = archives();
    for (flavor, holds) in [("runtime", IS_RUNTIME), ("devel", IS_DEVEL)] {
        let axes =
            format!("cuda = \"13.9\", cudnn = \"9.14\", nccl = \"2.28.3\", flavor = \"{flavor}\"");
        let project = mirror.project(&(image(&axes) + NEW_TOOLKIT));
        let built = Engine::Docker.build(&recipe_of(&project), &[]);
        built.run(holds).exits(0);
        built.run(HAS_NO_DRIVER).exits(0);
        built
            .run("ldconfig -p; ls /usr/local/cuda/licenses")
            .says("libcudnn.so.9")
            .says("libnccl.so.2")
            .says("cuda_cudart");
    }
}

#[test]
#[ignore = "needs the lab"]
fn one_changed_byte_stops_the_build_before_the_file_is_used() {
    let mut old = Mirror::new();
    old.toolkit("8.0.61", "8.0");
    old.replace(
        "components.cudnn.versions.\"5.1\".builds.\"cuda8.0\".downloads",
        "cudnn.tgz",
        &old_cudnn("5"),
    );
    let cases = [
        (
            old,
            image("cuda = \"8.0\", cudnn = \"5.1\""),
            "cuda-8.0.61.run",
            "the installer is running",
        ),
        (
            archives(),
            image("cuda = \"13.9\"") + NEW_TOOLKIT,
            "libcublas.tar.xz",
            "] RUN --mount=from=cuda-download",
        ),
    ];
    for (mirror, matrix, name, sign_of_use) in cases {
        let project = mirror.project(&matrix);
        let recipe = recipe_of(&project);
        let served = mirror.served.root().join("stand-ins.example").join(name);
        let mut bytes = fs::read(&served).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(served, bytes).unwrap();
        let run = Engine::Docker
            .try_build(&recipe, &[])
            .1
            .exits(1)
            .says(&format!("/downloads/{name}: FAILED"));
        assert!(!run.stderr.contains(sign_of_use), "{}", run.stderr);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_snapshot_is_installed_from_by_its_date() {
    let mirror = Mirror::new();
    let project = mirror.project("[images.a]\nmatrix.os = \"dated\"\napt = [\"hello\"]");
    let system = format!(
        "[systems.dated]\nimage = \"{}\"\nglibc = \"2.36\"\ngcc = \"12\"\nsnapshot = \"https://stand-ins.example/archive\"\n\
         snapshot-date = 2026-01-31\nsuites = [\"stable\"]\nareas = [\"main\"]\n",
        crate::support::lab::base()
    );
    project.write("matrix.toml", project.read("matrix.toml") + &system);
    mirror
        .served
        .put("stand-ins.example/archive/20260131T000000Z/dists/stable/Release", "Suite: stable\n");
    // It is asked, through the mirror, and being unsigned it is refused.
    let run = Engine::Docker.try_build(&recipe_of(&project), &[]).1.exits(1);
    run.says(&format!(
        "{}stand-ins.example/archive/20260131T000000Z stable Release' is not signed",
        mirror.served.url
    ));
}

#[test]
#[ignore = "needs the lab"]
fn a_busy_snapshot_service_is_waited_for_and_a_paid_archive_is_not_asked() {
    let base = crate::support::lab::base();
    let project = crate::support::Project::empty();
    project.write_program("apt-get", "#!/bin/sh\necho >>/tries; cat /tmp/tmp.*/*; [ $(wc -l </tries) -gt 7 ] || { echo 'E: 503  Busy' >&2; exit 100; }");
    project.write_program("sleep", "#!/bin/sh\necho waited $1");
    for tool in ["apt-install", "online"] {
        let path = crate::support::repository().join(format!("templates/recipe/tools/{tool}.sh"));
        project.write_program(tool, std::fs::read(path).unwrap());
    }
    project.write("mirrors.sed", "");
    project.write("Dockerfile", format!(
        "FROM {base}\nCOPY . /tools/\nRUN echo 'deb https://paid.example trusty main' >/etc/apt/sources.list.d/ubuntu-esm-infra-trusty.list\n"
    ));
    let run = Engine::Docker
        .build(project.root(), &[])
        .run("PATH=/tools:$PATH apt-install hello")
        .exits(0);
    assert!(!run.says("waited 15").says("waited 60").stdout.contains("paid.example"));
}
