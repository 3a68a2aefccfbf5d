//! What is chosen where the matrix is silent, and how the lock holds it.

use serde_json::json;

use super::components;
use crate::support::Project;

const SAXPY: &str = r#"
[components.saxpy]
needs = { cuda = ">=10" }
memory-per-job = "512MiB"
build = "make install"
versions."1.0".source = { git = "https://example.com/saxpy.git", rev = "1111111111111111111111111111111111111111" }
"#;

fn on_host(driver: &str, gpus: &str, image: &str) -> Project {
    Project::with_matrix(&format!(
        "[hosts.h]\ndriver = \"{driver}\"\ngpus = {gpus}\n[images.i]\nruns-on = [\"h\"]\n{image}\n{SAXPY}"
    ))
}

fn choice(project: &Project, name: &str) -> String {
    let explained = project.json(&["explain", "i"]);
    let found = explained["choices"].as_array().unwrap().iter().find(|it| it["component"] == name);
    found.unwrap()["version"].as_str().unwrap().to_owned()
}

#[test]
fn a_version_is_a_prefix_and_brings_its_defaults() {
    let project = Project::with_matrix("[images.i]\nmatrix = { cuda = \"12.4\" }");
    assert_eq!(
        components(&project),
        json!({ "cuda": "12.4.1", "os": "ubuntu22.04", "flavor": "runtime" })
    );
}

#[test]
fn what_a_component_needs_is_filled_in() {
    let project = Project::with_matrix("[images.i]\nmatrix = { synkhronos = \"1.0\" }");
    let found = components(&project);
    let expected = [
        ("cuda", "8.0.61"),
        ("cudnn", "5.1"),
        ("nccl", "1.3.4-1"),
        ("theano", "0.9.0"),
        ("libgpuarray", "0.6.4"),
        ("flavor", "devel"),
    ];
    for (name, version) in expected {
        assert_eq!(found[name], version, "{name}");
    }
    project.run(&["explain", "i"]).exits(0).says("Theano 0.9.0 (cuda) compiles at run time");
}

#[test]
fn nccl_1_stops_before_cuda_9() {
    for nccl in ["1.3.0", "1.3.4"] {
        let project =
            Project::with_matrix(&format!("[images.i]\nmatrix = {{ nccl = \"{nccl}\" }}"));
        assert_eq!(components(&project)["cuda"], "8.0.61");
    }
}

#[test]
fn hosts_guide_what_is_left_out_and_never_what_is_written() {
    let volta = on_host("410.73", "[\"V100\"]", "matrix = { saxpy = \"1.0\" }");
    assert_eq!(
        (choice(&volta, "cuda"), choice(&volta, "archs")),
        ("10.0.130".into(), "7.0+PTX".into())
    );

    let pascal = on_host("580.65.06", "[\"P100\"]", "matrix = { pytorch = \"2.8\" }");
    assert_eq!(choice(&pascal, "pytorch"), "2.8.0 (cu126)");

    // cuDNN 9.11 dropped Volta: an omitted cuDNN stops before it, and a written 9 does not.
    let omitted = on_host("580.65.06", "[\"V100\"]", "matrix = { tensorflow = \"2.20\" }");
    assert_eq!(components(&omitted)["cudnn"], "9.10.2.21");
    let written = on_host("580.65.06", "[\"V100\"]", "matrix = { cuda = \"12.6\", cudnn = \"9\" }");
    written.run(&["render"]).exits(0);
    written.run(&["check"]).exits(1).says("gpu-too-old");
}

#[test]
fn archs_are_what_the_gpus_need() {
    let archs = |gpus: &str, cuda: &str| {
        choice(
            &on_host(
                "580.65.06",
                gpus,
                &format!("matrix = {{ saxpy = \"1.0\", cuda = \"{cuda}\" }}"),
            ),
            "archs",
        )
    };
    assert_eq!(archs("[\"T4\", \"A100\"]", "11.8"), "7.5 8.0+PTX");
    assert_eq!(archs("[\"GeForce RTX 3090\"]", "11.0"), "8.0+PTX");
    assert_eq!(archs("[\"V100\", \"H100\"]", "11.2"), "7.0 compute_86");
    let nobody = Project::with_matrix(&format!(
        "[images.i]\nmatrix = {{ saxpy = \"1.0\", cuda = \"11.8\" }}\n{SAXPY}"
    ));
    assert_eq!(choice(&nobody, "archs"), "3.5 5.0 6.0 7.0 8.0 9.0+PTX");
}

#[test]
fn editing_a_host_changes_verdicts_and_no_image() {
    let project = on_host("410.73", "[\"V100\"]", "matrix = { saxpy = \"1.0\" }");
    project.run(&["render"]).exits(0);
    let before = project.read("generated/i/saxpy1.0/Dockerfile");
    project.edit("matrix.toml", "V100", "K80");
    project.run(&["render"]).exits(0);
    assert_eq!(project.read("generated/i/saxpy1.0/Dockerfile"), before);
    project.run(&["check"]).exits(1).says("no-kernel-image");

    project.run(&["lock", "--update", "archs"]).exits(0).says("7.0+PTX -> 3.7+PTX");
    project.run(&["check"]).exits(0);
}

#[test]
fn a_compiler_that_nvcc_accepts_is_installed() {
    let project = Project::with_matrix(
        "[images.i]\nmatrix = { cuda = \"9.0\", os = \"ubuntu18.04\", flavor = \"devel\" }",
    );
    assert_eq!(components(&project)["gcc"], "6");
    project.run(&["render"]).exits(0);
    assert!(project.read("generated/i/cuda9.0-devel-ubuntu18.04/Dockerfile").contains("g++-6"));
}

#[test]
fn jobs_and_targets_reach_the_build() {
    let project = Project::with_matrix(&format!(
        "[budget]\nmemory = \"2GiB\"\ncpus = 50\n[images.i]\narchs = [\"8.0\", \"9.0+PTX\"]\n\
         matrix = {{ saxpy = \"1.0\", cuda = \"12.6\" }}\n{SAXPY}"
    ));
    project.run(&["render"]).exits(0);
    let recipe = project.read("generated/i/saxpy1.0-cuda12.6/Dockerfile");
    let gencode = "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90 -gencode=arch=compute_90,code=compute_90";
    for text in [
        "ARG JOBS=3\n",
        gencode,
        "TORCH_CUDA_ARCH_LIST=\"8.0;9.0+PTX\"",
        "CUDAARCHS=\"80-real;90\"",
    ] {
        assert!(recipe.contains(text), "{text}");
    }
    let (_, shipped) = recipe.rsplit_once("\nFROM runtime\n").unwrap();
    assert!(!shipped.contains("ARG ") && !shipped.contains("build-essential"));

    project.edit("matrix.toml", "12.6", "11.2");
    project.run(&["render"]).exits(2).says("nvcc 11.2 does not know sm_90");
}

#[test]
fn what_cannot_fit_the_budget_fails_the_check() {
    let memory = on_host(
        "580.65.06",
        "[\"A100\"]",
        "budget.memory = \"256MiB\"\nmatrix = { saxpy = \"1.0\" }",
    );
    memory.run(&["check"]).exits(1).says("budget-exceeded").says("takes 512MiB of memory");
    let disk =
        on_host("580.65.06", "[\"A100\"]", "budget.disk = \"2GB\"\nmatrix = { cuda = \"12.6\" }");
    disk.run(&["check"]).exits(1).says("budget-exceeded").says("of disk");
    disk.edit("matrix.toml", "matrix =", "libraries = [\"curand\"]\nmatrix =");
    disk.run(&["check"]).exits(0);
}

#[test]
fn the_base_provider_installs_no_cuda() {
    let base = format!("example.com/cuda:{{{{ cuda }}}}@sha256:{}", "cd".repeat(32));
    let project = Project::with_matrix(&format!(
        "[images.i]\nbase = \"{base}\"\nmatrix = {{ cuda = \"12.4\", cudnn = \"9.1\" }}"
    ));
    project.run(&["render"]).exits(0);
    let recipe = project.read("generated/i/cuda12.4-cudnn9.1/Dockerfile");
    assert!(
        recipe.contains(" example.com/cuda:12.4@sha256:cdcd") && recipe.contains("loads libcudnn")
    );
    assert!(!recipe.contains("nvidia.com"));
}

#[test]
fn an_image_with_a_dash_in_its_name_can_be_explained() {
    let project = Project::with_matrix("[images.my-app]\nmatrix.cuda = '12.4'\n");
    project.run(&["explain", "my-app"]).exits(0).says("12.4");
    project.run(&["explain", "driver-to-old"]).exits(2).says("driver-too-old");
}
