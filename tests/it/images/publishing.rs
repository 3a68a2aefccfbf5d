//! From `matrix.toml` to a real registry that asks for a password.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use super::fixtures::findings;
use super::projects::{images, plain, rendered, statuses, unrendered};
use crate::support::lab::{self, PrivateRegistry};
use crate::support::{Project, Run};

fn logged_in(mut command: Command, registry: &PrivateRegistry) -> Command {
    command.env("DOCKER_CONFIG", registry.docker_config(PrivateRegistry::PASSWORD));
    command
}

fn publish(project: &Project, registry: &PrivateRegistry, flags: &[&str]) -> Command {
    logged_in(project.command(&[&["publish", "--format", "json"], flags].concat()), registry)
}

fn head(registry: &PrivateRegistry) -> String {
    format!("registry = '{}/team'", registry.address)
}

/// Each tag of a repository, and its digest, from the registry's own files.
fn tags(registry: &PrivateRegistry, image: &str) -> Vec<(String, String)> {
    let folder = registry.storage().join(format!("repositories/team/{image}/_manifests/tags"));
    let read = |entry: fs::DirEntry| {
        (
            entry.file_name().into_string().unwrap(),
            fs::read_to_string(entry.path().join("current/link")).unwrap(),
        )
    };
    let mut tags: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(read).collect();
    tags.sort();
    tags
}

fn pull_and_read(registry: &PrivateRegistry, image: &str) -> String {
    let mut docker = logged_in(Command::new("docker"), registry);
    docker.args([
        "run",
        "--rm",
        "--pull=always",
        "--network=none",
        &format!("{}/team/{image}", registry.address),
    ]);
    Run::of(docker.args(["cat", "/version"])).exits(0).stdout
}

#[test]
#[ignore = "needs the lab"]
fn the_whole_path_and_then_nothing_more() {
    for engine in ["docker", "buildah"] {
        let mut registry = PrivateRegistry::start();
        let app = plain("app", "echo one >/version") + "aliases.latest = { cuda = 'none' }\n";
        let project = rendered(&head(&registry), &(app + &plain("other", "echo other >/version")));
        let flags = ["--engine", engine];

        let mut wrong = project.command(&["publish"]);
        let refused = Run::of(wrong.env("DOCKER_CONFIG", registry.docker_config("wrong-horse")))
            .exits(2)
            .says("docker login");
        assert!(
            !format!("{refused:?}").contains("horse") && !project.path(".imagegen/logs").exists()
        );
        let dry = images(Run::of(publish(&project, &registry, &flags).arg("--dry-run")), 0);
        assert_eq!((statuses(&dry), tags(&registry, "app")), (vec!["ready"; 2], vec![]));

        let run = Run::of(&mut publish(&project, &registry, &flags));
        assert!(
            !(format!("{run:?}") + &project.read(".imagegen/logs/app/x.log")).contains("horse")
        );
        let first = images(run, 0);
        assert_eq!(statuses(&first), ["published"; 2]);
        let digest = first[0]["digest"].as_str().unwrap();
        let names = ["latest".to_owned(), "x".to_owned(), format!("x-{}", &digest[7..19])];
        assert_eq!(tags(&registry, "app"), names.map(|name| (name, digest.to_owned())));
        assert_eq!(pull_and_read(&registry, "app:latest"), "one\n");
        let blobs = |index: usize| first[index]["uploaded"]["blobs"].as_u64().unwrap();
        assert!(blobs(1) < blobs(0), "the base layer is linked, not sent again");
        let inspect = project.command(&[
            "inspect",
            &format!("{}/team/app:x", registry.address),
            "--format",
            "json",
        ]);
        assert_eq!(Run::of(&mut logged_in(inspect, &registry)).exits(0).json()["digest"], digest);

        registry.restart();
        let second = images(Run::of(publish(&project, &registry, &flags).arg("--no-cache")), 0);
        assert_eq!(statuses(&second), ["unchanged"; 2]);
        let log = registry.log();
        assert!(
            log.contains("HEAD /v2/team/app/blobs")
                && !["PUT ", "PATCH "].iter().any(|verb| log.contains(verb)),
            "{log}"
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_registry_that_dies_in_mid_push_keeps_the_old_image() {
    let mut registry = PrivateRegistry::start();
    let project = rendered(&head(&registry), &plain("app", "echo one >/version"));
    Run::of(&mut publish(&project, &registry, &[])).exits(0);
    let before = tags(&registry, "app");

    project.edit("matrix.toml", "echo one", "head -c 150M /dev/urandom >/ballast; echo two");
    project.settle(&[]);
    let mut command = publish(&project, &registry, &["--quiet"]);
    let child = command.env("IMAGEGEN_HTTP_RETRIES", "1").stdout(Stdio::piped()).spawn().unwrap();
    let uploads = registry.storage().join("repositories/team/app/_uploads");
    let has_begun = |upload: fs::DirEntry| {
        upload.path().join("data").metadata().is_ok_and(|data| data.len() > 1 << 20)
    };
    lab::wait_until("the upload is under way", || {
        fs::read_dir(&uploads).into_iter().flatten().flatten().any(has_begun)
    });
    registry.kill();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stdout).contains("cannot upload blob"));

    registry.restart();
    assert_eq!(tags(&registry, "app"), before);
    assert_eq!(pull_and_read(&registry, "app:x"), "one\n");
    Run::of(&mut publish(&project, &registry, &[])).exits(0);
    assert_eq!(pull_and_read(&registry, "app:x"), "two\n");
    assert!(tags(&registry, "app").contains(&before[1]));
}

/// Links an empty library called `name`, which needs the others.
fn link(project: &Project, name: &str, needs: &[&str]) {
    let mut gcc = Command::new("gcc");
    gcc.args(["-shared", &format!("-Wl,-soname,{name},--no-as-needed"), "-o", name]).args(needs);
    Run::of(gcc.args(["-xc", "/dev/null"]).current_dir(project.root())).exits(0);
}

/// Pushes the lab's base with one CUDA runtime library in it.
fn cuda_base(runtime: &Path) -> String {
    let (recipe, name) = (Project::empty(), runtime.file_name().unwrap().to_str().unwrap());
    fs::copy(runtime, recipe.path(name)).unwrap();
    recipe.write(
        "Dockerfile",
        format!(
            "FROM {}@{}\nCOPY {name} /usr/local/cuda/lib64/\n",
            lab::base(),
            lab::base_digest()
        ),
    );
    let base = format!("{}/{}:1", lab::registry(), lab::unique("cuda"));
    Run::of(
        Command::new("docker")
            .args(["build", "--provenance=false", "--push", "--tag", &base])
            .arg(recipe.root()),
    )
    .exits(0);
    base
}

#[test]
#[ignore = "needs the lab"]
fn what_would_not_run_is_refused_with_its_code_until_it_is_waived() {
    let registry = PrivateRegistry::start();
    let project = unrendered(&head(&registry), "");
    for (name, needs) in [
        ("libcudart.so.10.0", &[][..]),
        ("libcudart.so.10.1", &[]),
        ("libnccl.so.2", &[]),
        ("libfor100.so", &["libcudart.so.10.0"]),
        ("libfor101.so", &["libcudart.so.10.1"]),
        ("libcomm.so", &["libcudart.so.10.0", "libnccl.so.2"]),
    ] {
        link(&project, name, needs);
    }
    project.write("k.cu", "__global__ void twice(float *x) { x[0] *= 2; }\nint main() {}");
    project.write("net/net.c", "int has_cuda(void) { return 0; }");
    let mut nvcc = lab::cuda12("nvcc");
    Run::of(
        nvcc.args(["-gencode", "arch=compute_80,code=sm_80", "k.cu", "-o", "ampere"])
            .current_dir(project.root()),
    )
    .exits(0);

    let old = cuda_base(&project.path("libcudart.so.10.0"));
    let new = cuda_base(&Path::new(&lab::var("LAB_CUDA12")).join("lib/libcudart.so.12"));
    let image = |name: &str, axes: &str, file: &str| {
        let (base, host) = if axes.contains("12.9") { (&new, "new") } else { (&old, "old") };
        format!(
            "[images.{name}]\nbase = '{base}'\ntag = 'x'\nruns-on = ['{host}']\nmatrix = {{ os = 'debian12', {axes} }}\n\
             files = {{ '{file}' = '/usr/local/lib/{file}' }}\n"
        )
    };
    let tables = [
        project.read("matrix.toml"),
        "[hosts]\nold = { driver = '410.73', gpus = ['V100'] }\nnew = { driver = '575.57.08', gpus = ['V100'] }\n".to_owned(),
        "[components.net]\nneeds.cuda = '>=10'\nversions.'1'.source.path = 'net'\n\
         kernels = 'none'\nbinaries = ['lib/libnet.so']\n\
         build = 'mkdir -p $PREFIX/lib && gcc -shared net.c -o $PREFIX/lib/libnet.so'\n".to_owned(),
        image("ampere", "cuda = '12.9'", "ampere"),
        image("cpu", "cuda = '12.9', net = '1'", "k.cu"),
        image("healthy", "cuda = '10.0'", "libfor100.so"),
        image("mixed", "cuda = '10.0'", "libfor101.so"),
        image("nccl", "cuda = '10.0'", "libcomm.so"),
    ];
    project.write("matrix.toml", tables.concat());
    project.settle(&[]);
    project.run(&["check"]).exits(0);

    let report = images(Run::of(&mut publish(&project, &registry, &[])), 1);
    assert_eq!(
        statuses(&report),
        ["refused", "refused", "published", "refused", "refused"],
        "{report:#?}"
    );
    let codes: Vec<String> = report.iter().map(|image| findings(image).join(", ")).collect();
    let mixed = "fail driver-too-old, fail library-missing, fail mixed-cuda";
    assert_eq!(
        codes,
        ["fail no-kernel-image", "fail cpu-only-build", "", mixed, "fail nccl-missing"]
    );
    let repositories = fs::read_dir(registry.storage().join("repositories/team")).unwrap();
    // Trying the right to push leaves an empty folder.
    let filled = repositories.flatten().filter(|entry| entry.path().join("_layers").exists());
    assert_eq!(Vec::from_iter(filled.map(|entry| entry.file_name())), ["healthy"]);

    project.edit(
        "matrix.toml",
        "[images.nccl]",
        "[images.nccl]\nallow = [{ code = 'nccl-missing', reason = 'mounted by the site' }]",
    );
    project.settle(&[]);
    let waived = images(Run::of(&mut publish(&project, &registry, &["nccl"])), 0);
    assert_eq!(waived[0]["findings"][0]["waived"], "mounted by the site");
    assert_eq!(tags(&registry, "nccl").len(), 2);
}

mod large {
    use super::*;

    /// The image passes for the host that it is promised to, and its own files fail it on another.
    fn fits(axes: &str, host: &str, misfit: [&str; 2], code: &str) {
        let tables = format!(
            "[mirrors]\n'https://github.com/' = '{}'\n[hosts]\nhere = {{ {host} }}\n\
             [images.train]\ntag = 'x'\nruns-on = ['here']\n{axes}",
            lab::github_mirror()
        );
        let project = rendered("build.fast-export = true", &tables);
        let built =
            images(project.run(&["build", "--inspect", "--output", "out", "--format", "json"]), 0);
        assert!(
            findings(&built[0]).iter().all(|finding| finding == "warn partial-kernels"),
            "{built:#?}"
        );
        let elsewhere = project.json(&["inspect", "out/train/x.tar", misfit[0], misfit[1]]);
        assert!(
            findings(&elsewhere).contains(&format!("fail {code}")),
            "{:#}",
            elsewhere["findings"]
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn the_real_pytorch_passes_where_it_fits() {
        let axes = "matrix = { os = 'debian12', python = '3.11', pytorch = '2.8', cuda = '12.8' }";
        fits(
            axes,
            "driver = '570.86.15', gpus = ['V100', 'H100']",
            ["--gpu", "P100"],
            "no-kernel-image",
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn the_real_tensorflow_passes_where_it_fits() {
        let axes = "provider = 'wheels'\nmatrix = { os = 'debian12', python = '3.11', tensorflow = '2.18' }";
        fits(
            axes,
            "driver = '555.42.06', gpus = ['V100', 'A100']",
            ["--driver", "470.82.01"],
            "driver-too-old",
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn the_tensorflow_of_2019_passes_on_driver_410() {
        let axes = "provider = 'conda'\nmatrix = { os = 'debian12', python = '3.6', tensorflow = '1.13', cuda = '10.0' }";
        fits(axes, "driver = '410.73', gpus = ['V100']", ["--driver", "396.26"], "driver-too-old");
    }
}
