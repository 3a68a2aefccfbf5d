//! The real Kubernetes scheduler, a real Slurm, and Arm images built under emulation.

use std::process::Command;

use serde_json::{Value, json};

use super::{BOTH, HOSTS, column, jobs};
use crate::support::{Project, Run, lab, repository};

fn lab_script(name: &str) -> Command {
    Command::new(repository().join("tests/lab").join(name))
}

/// Each node has one GPU, and the Job one pod for each node, so it fills every node that it may.
#[test]
#[ignore = "needs the lab"]
fn the_kubernetes_scheduler_places_a_job_only_where_check_passes() {
    const SCRIPT: &str = r#"
        for node in node-*; do api POST /api/v1/nodes --data-binary "@$node" >/dev/null; done
        api POST '/apis/batch/v1/namespaces/default/jobs?fieldValidation=Strict' --data-binary @job.yaml >&2
        for _ in $(seq 600); do
            api GET /api/v1/pods >pods.json
            [ "$(grep -c '"type": "PodScheduled"' pods.json)" -lt "$1" ] || break
            sleep 0.5
        done
        sleep 3
        api GET /api/v1/pods"#;
    lab::install("clusters");
    let (project, nodes) = (jobs::cluster(), jobs::nodes());
    for (at, mut node) in nodes.iter().cloned().enumerate() {
        let room = json!({ "cpu": "8", "memory": "8Gi", "pods": "9", "nvidia.com/gpu": "1" });
        node["status"] = json!({ "capacity": room, "allocatable": room });
        project.write(&format!("node-{at}"), node.to_string());
    }
    for tag in jobs::TAGS {
        let (passing, job) = jobs::passing_and_job(&project, tag);
        project.write("job.yaml", format!("{job}  parallelism: {}\n", nodes.len()));
        let mut command = lab_script("kubernetes");
        command.args(["bash", "-ec", SCRIPT, "-", &nodes.len().to_string()]);
        let pods = Run::of(command.current_dir(project.root())).exits(0).json();
        let pods = pods["items"].as_array().unwrap();
        let mut placed =
            Vec::from_iter(pods.iter().filter_map(|it| it["spec"]["nodeName"].as_str()));
        placed.sort();
        assert_eq!((pods.len(), placed), (nodes.len(), passing.iter().map(|it| &**it).collect()));
    }
}

#[test]
#[ignore = "needs the lab"]
fn job_scripts_run_under_slurm() {
    // Stands in for Pyxis, which would take these options and start the command in Enroot.
    const SRUN: &str = r#"#!/bin/sh
        for word; do
            shift
            case $word in --container-*) echo "$word" ;; *) set -- "$@" "$word" ;; esac
        done
        exec "$LAB_CACHE/slurm/usr/bin/srun" "$@""#;
    lab::install("clusters");
    let project = jobs::enroot();
    project.write_program("bin/srun", SRUN);
    project.write_program("bin/docker", "#!/bin/sh\necho \"$@\"\n");
    project.edit(
        "matrix.toml",
        "runtime = 'enroot'",
        "scheduler = { kind = 'slurm', request = 'gpu:2', queue = 'gpu' }",
    );
    project
        .write("docker.sh", project.run(&["run-script", "app", "--host=cluster"]).exits(0).stdout);

    let script = "sbatch --wait -o enroot.out job.sh 'c  d'; sbatch --wait -o docker.out docker.sh
                  ! DRIVER=470.82.01 sbatch --wait -o old.out job.sh";
    let mut command = lab_script("slurm");
    command.args(["sh", "-ec", script]).current_dir(project.root());
    command.env("PATH", format!("{}:{}", project.path("bin").display(), lab::var("PATH")));
    command.env("DRIVER", "535.104.05").env("GPUS", ["A100:8.0:Default"; 2].join("\n"));
    Run::of(&mut command).exits(0);
    assert_eq!(
        project.read("enroot.out"),
        "--container-image=registry.example#team/app:x\na b c  d\n"
    );
    assert!(project.read("docker.out").contains("\"device=GPU-0abc,GPU-1abc\""));
    assert!(project.read("old.out").contains("driver-too-old"));
}

/// A project whose Debian 12 has both platforms.
fn on_both_platforms(head: &str, image: &str) -> Project {
    lab::install("arm64");
    let base = format!("{}/{}", lab::registry(), lab::unique("debian"));
    let script = format!(
        "docker import --platform linux/arm64 --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
           \"$LAB_CACHE/debian12-arm64/rootfs.tar\" {base}:arm64
         docker push {base}:arm64
         docker buildx imagetools create --tag {base}:12 \"$LAB_BASE\" {base}:arm64"
    );
    Run::of(Command::new("sh").args(["-ec", &script])).exits(0);
    let project = Project::with_matrix(&format!(
        "{head}\nsystems.debian12.image = '{base}:12'\n{HOSTS}[images.app]\ntag = 'x'\n{image}\n"
    ));
    project.settle(&[]);
    project
}

/// Runs `script` where Arm programs start. Buildah gets a store of its own there.
fn emulated(project: &Project, script: &str) -> Run {
    let store = project.path(".imagegen/store");
    let store = store.display();
    project.write(
        ".imagegen/storage.conf",
        format!(
            "[storage]\ndriver = 'overlay'\ngraphroot = '{store}/root'\nrunroot = '{store}/run'\n"
        ),
    );
    let mut command = lab_script("emulate");
    command.args(["sh", "-ec", script]).current_dir(project.root());
    command.env("CONTAINERS_STORAGE_CONF", project.path(".imagegen/storage.conf"));
    command.env("IMAGEGEN", env!("CARGO_BIN_EXE_imagegen"));
    Run::of(command.env(
        "FLAGS",
        format!("--engine=buildah --network=host --secret=ca={} --format=json", lab::var("LAB_CA")),
    ))
}

/// The recipe's proof has nvcc compile and link a kernel.
#[test]
#[ignore = "needs the lab"]
fn cuda_13_devel_for_arm_builds_the_same_twice_and_passes_a_gh200() {
    let project = on_both_platforms(
        "",
        "platforms = ['linux/arm64']\nruns-on = ['grace']\nprovider = 'wheels'\nlibraries = []\n\
         matrix = { os = 'debian12', cuda = '13.0', flavor = 'devel' }",
    );
    assert!(project.read("generated/app/x/Dockerfile").contains("nvcc kernel.cu -o kernel"));
    let built =
        emulated(&project, "$IMAGEGEN build $FLAGS --inspect --verify-reproducible --output out");
    assert_eq!(column(&built.exits(0).json()["images"], "status"), ["built"]);
    for command in ["check --image", "inspect"] {
        let on =
            |host| project.run(&Vec::from_iter(command.split(' ').chain(["out/app/x.tar", host])));
        on("--host=grace").exits(0);
        on("--host=h100").exits(1).says("processor-mismatch");
    }
}

#[test]
#[ignore = "needs the lab"]
fn each_platform_pulls_its_own_image_from_the_index() {
    let registry = format!("{}/{}", lab::registry(), lab::unique("team"));
    let project = on_both_platforms(
        &format!("registry = '{registry}'\nlock.system-packages = true"),
        &format!(
            "{BOTH}\nruns-on = ['h100', 'grace']\napt = ['zlib1g-dev']\nrun = 'uname -m >/machine'\nmatrix.os = 'debian12'"
        ),
    );
    project.run(&["bundle", "--output=.imagegen/bundle"]).exits(0);
    let published: Value =
        emulated(&project, "$IMAGEGEN publish $FLAGS --bundle .imagegen/bundle").exits(0).json();
    assert_eq!(column(&published["images"], "status"), ["published"; 2]);
    for (platform, machine) in [("linux/amd64", "x86_64"), ("linux/arm64", "aarch64")] {
        let script = format!(
            "id=$(docker create --platform {platform} {registry}/app:x true)
             docker cp $id:/machine - | tar -xO; docker rm $id >&2"
        );
        assert_eq!(
            Run::of(Command::new("sh").args(["-ec", &script])).exits(0).stdout.trim(),
            machine
        );
    }
}
