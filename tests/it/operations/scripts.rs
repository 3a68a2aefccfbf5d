//! `run-script`: the scripts, run on a made-up node.

use std::process::Command;

use crate::support::{Project, Run, lab};

const RUNTIMES: [&str; 4] = ["docker", "podman", "apptainer", "docker-legacy"];

/// Answers as a driver does, from `$DRIVER` and the `NAME:CAPABILITY:MODE` lines of `$GPUS`.
pub const NVIDIA_SMI: &str = r#"#!/bin/sh
field() { printf '%s\n' "$GPUS" | sed -n "$(($1 + 1))p" | cut -d : -f "$2"; }
case $* in
-L) printf '%s\n' "$GPUS" | awk -F : '{ print "GPU " NR - 1 ": " $1 " (UUID: GPU-" NR - 1 "abc)" }' ;;
*driver_version*) echo "$DRIVER" ;;
*compute_cap*) [ "${DRIVER%%.*}" -ge 510 ] && field "$2" 2 ;;
*compute_mode*) field "$2" 3 ;;
-q*) echo "    Minor Number : $((${3#GPU-} + 4))" ;;
esac
"#;

/// Prints its arguments and Apptainer's variables, each in brackets.
const ENGINE: &str = "#!/bin/sh\n[ \"$1\" = run ] || exit 0\nprintf '[%s]' \"$@\"\nenv | sed -n 's/^APPTAINERENV_.*/[&]/p'\n";

struct Node {
    project: Project,
}

impl Node {
    /// A project with a host for each runtime, and a driver tree in Red Hat's layout.
    fn new() -> Self {
        let host = |runtime| {
            format!(
                "[hosts.{runtime}]\ndriver = \"418.67\"\ngpus = [\"V100\"]\nruntime = \"{runtime}\"\n"
            )
        };
        let project = Project::with_matrix(&format!(
            "registry = \"registry.example/team\"\n{}[images.cuda]\nruns-on = []\nmatrix.cuda = [\"none\", \"10.1\", \"12.4\"]\n",
            RUNTIMES.map(host).concat()
        ));
        let node = Self { project };
        node.program("nvidia-smi", NVIDIA_SMI);
        let root = node.project.root().display();
        node.program(
            "ldconfig",
            &format!(
                "#!/bin/sh\necho '3 libs found in cache'\n\
                 printf '\\tlibcuda.so.1 (libc6) => {root}/usr/lib/libcuda.so.1\\n'\n\
                 printf '\\tlibcuda.so.1 (libc6,x86-64) => {root}/usr/lib64/libcuda.so.1\\n'\n"
            ),
        );
        node.project.write("usr/lib/libcuda.so.1", b"\x7fELF\x01");
        node.project.write("usr/lib64/libcuda.so.418.67", b"\x7fELF\x02");
        std::os::unix::fs::symlink(
            "libcuda.so.418.67",
            node.project.path("usr/lib64/libcuda.so.1"),
        )
        .unwrap();
        node
    }

    fn with_stand_in_engines() -> Self {
        let node = Self::new();
        for engine in ["docker", "podman", "apptainer"] {
            node.program(engine, ENGINE);
        }
        node
    }

    fn program(&self, name: &str, text: &str) {
        self.project.write_program(&format!("bin/{name}"), text);
    }

    fn write_script(&self, args: &[&str]) -> String {
        let script = self.project.run(&[&["run-script"], args].concat()).exits(0).stdout;
        self.project.write("run.sh", &script);
        script
    }

    fn run(&self, env: &[(&str, &str)], args: &[&str]) -> Run {
        let path =
            format!("{}:{}", self.project.path("bin").display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.arg("run.sh").args(args).current_dir(self.project.root()).env("PATH", path);
        for name in ["CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID", "PBS_JOBID", "PBS_GPUFILE"] {
            command.env_remove(name);
        }
        command
            .env("DRIVER", "418.67")
            .env("GPUS", ["Tesla V100-SXM2-16GB:7.0:Default"; 3].join("\n"));
        Run::of(
            command.env("IMAGEGEN_DEVICE_DIR", self.project.path("dev")).envs(env.iter().copied()),
        )
    }
}

#[test]
fn arguments_and_mounts_arrive_intact() {
    let node = Node::with_stand_in_engines();
    node.project.write("my data/x", "");
    let words = ["python", "-c", "print('a b')", "", "$HOME", "*", "two\nlines", "-v"];
    let passed = format!("team/cuda:10.1]{}", words.map(|word| format!("[{word}]")).concat());
    for runtime in RUNTIMES {
        node.write_script(&["cuda:10.1", "--host", runtime]);
        let options = ["-v", "my data:/data:ro", "-e", "A=b, c", "-o", "--quiet", "--"];
        node.run(&[], &[&options[..], &words].concat())
            .exits(0)
            .says(&passed)
            .says("/my data")
            .says("A=b, c]")
            .says("[--quiet]");

        node.write_script(
            &[&["cuda:10.1", "--host", runtime, "--mount", "my data:/data", "--"][..], &words]
                .concat(),
        );
        node.run(&[], &[]).exits(0).says(&passed).says("/my data");
        node.run(&[], &["ls"]).exits(0).says("cuda:10.1][ls]");
    }
}

#[test]
fn apptainer_runs_the_images_own_command_in_its_workdir() {
    let node = Node::with_stand_in_engines();
    node.project.edit("matrix.toml", "runs-on", "workdir = '/my app'\ncmd = ['./train']\nruns-on");
    let starts_there = |words: &[&str]| {
        node.write_script(&["cuda:10.1", "--host", "apptainer"]);
        node.run(&[], words).exits(0).stdout.contains("[--no-eval][--pwd][/my app]")
    };
    assert!(starts_there(&[]) && !starts_there(&["./mine"]));
    node.project.edit("matrix.toml", "cmd =", "entrypoint =");
    assert!(starts_there(&["--epochs=1"]));
}

#[test]
fn each_runtime_gets_only_the_granted_gpus() {
    let node = Node::with_stand_in_engines();
    for device in ["nvidiactl", "nvidia-uvm", "nvidia4", "nvidia5", "nvidia6"] {
        node.project.write(&format!("dev/{device}"), "");
    }
    let job =
        [("CUDA_VISIBLE_DEVICES", "0,2"), ("SLURM_JOB_ID", "7"), ("SLURM_MEM_PER_NODE", "16000")];
    for (runtime, all, granted) in [
        ("docker", "[--gpus][all]", "[--shm-size][8000m][--gpus][\"device=GPU-0abc,GPU-2abc\"]"),
        (
            "podman",
            "[nvidia.com/gpu=all]",
            "[--device][nvidia.com/gpu=GPU-0abc][--device][nvidia.com/gpu=GPU-2abc]",
        ),
        (
            "apptainer",
            "[--nv][docker://registry.example/",
            "[APPTAINERENV_CUDA_VISIBLE_DEVICES=0,2]",
        ),
        ("docker-legacy", ":/dev/nvidia5]", ":/dev/nvidia6]"),
    ] {
        node.write_script(&["cuda:10.1", "--host", runtime]);
        node.run(&[], &[]).exits(0).says(all);
        assert!(!node.run(&job, &[]).exits(0).says(granted).stdout.contains("nvidia5"));
        node.run(&[("CUDA_VISIBLE_DEVICES", "NoDevFiles")], &[]).exits(1).says("granted no GPU");
    }
    let name = Run::of(Command::new("uname").arg("-n")).stdout;
    node.project.write("gpufile", format!("other-gpu0\n{}-gpu1\n", name.trim()));
    node.write_script(&["cuda:10.1", "--host", "docker"]);
    node.run(&[("PBS_GPUFILE", "gpufile")], &[]).exits(0).says("\"device=1\"");
}

#[test]
fn apptainer_numbers_the_gpus_of_a_mixed_node_as_the_scheduler_does() {
    let node = Node::with_stand_in_engines();
    node.write_script(&["cuda:10.1", "--host", "apptainer"]);
    // Left to itself, CUDA would count the faster V100 as 0 and the K80 as 1.
    let job = [
        ("GPUS", "Tesla K80:3.7:Default\nTesla V100-SXM2-16GB:7.0:Default"),
        ("CUDA_VISIBLE_DEVICES", "1"),
    ];
    node.run(&job, &[])
        .exits(0)
        .says("[APPTAINERENV_CUDA_VISIBLE_DEVICES=1]")
        .says("[APPTAINERENV_CUDA_DEVICE_ORDER=PCI_BUS_ID]");
    let own = node.run(&job, &["-e", "CUDA_DEVICE_ORDER=FASTEST_FIRST"]).exits(0);
    own.says("[APPTAINERENV_CUDA_DEVICE_ORDER=FASTEST_FIRST]");
}

#[test]
fn the_wrong_node_is_refused_with_the_reason() {
    let node = Node::with_stand_in_engines();
    node.project.edit("matrix.toml", "418.67", "550.54.15");
    node.write_script(&["cuda:12.4", "--host", "docker"]);
    let on = |driver, gpus| node.run(&[("DRIVER", driver), ("GPUS", gpus)], &[]);
    on("525.60.11", "Tesla T4:7.5:Default")
        .exits(1)
        .says("needs driver 525.60.13, this node has 525.60.11");
    on("525.105.17", "Tesla T4:7.5:Exclusive_Process").exits(0).says("exclusive mode");
    on("535.54.03", "Tesla T4:7.5:Prohibited").exits(1).says("admits no process");
    on("570.86.15", "NVIDIA B200:10.0:Default").exits(0).says("slow start");
    let mixed = "Tesla T4:7.5:Default\nTesla K80:3.7:Default";
    assert_eq!(on("535.54.03", mixed).exits(1).says("gpu-too-old").says("Tesla K80").stdout, "");
    node.run(&[("DRIVER", "535.54.03"), ("GPUS", mixed), ("CUDA_VISIBLE_DEVICES", "0")], &[])
        .exits(0);
    node.run(&[("IMAGEGEN_SKIP_CHECK", "1")], &[]).exits(0);
}

#[test]
fn on_an_old_driver_the_name_tells_the_gpu() {
    let node = Node::with_stand_in_engines();
    node.project.edit("matrix.toml", "\"10.1\"", "\"9.0\"");
    node.write_script(&["cuda:9.0", "--host", "docker"]);
    let on = |gpus| node.run(&[("DRIVER", "390.157"), ("GPUS", gpus)], &[]);
    on("GeForce GTX 580:2.0:Default").exits(1).says("GeForce GTX 580");
    on("GeForce GTX 680:3.0:Default").exits(0);
    assert!(
        !node.project.read("run.sh").contains("ptx-too-new"),
        "the least driver compiles this PTX"
    );
}

#[test]
fn old_docker_mounts_the_64_bit_driver_or_stops() {
    let node = Node::with_stand_in_engines();
    node.write_script(&["cuda:10.1", "--host", "docker-legacy"]);
    let run = node
        .run(&[], &[])
        .exits(0)
        .says("usr/lib64/libcuda.so.418.67:/usr/local/nvidia/lib64/libcuda.so.1:ro]");
    assert!(
        !run.says("[LD_LIBRARY_PATH=/usr/local/nvidia/lib64]").stdout.contains("usr/lib/libcuda")
    );
    std::fs::remove_dir_all(node.project.path("usr/lib64")).unwrap();
    node.run(&[], &[]).exits(1).says("no 64-bit libcuda.so.1");
}

#[test]
fn a_job_asks_for_the_hosts_nodes_and_shared_mode() {
    let node = Node::with_stand_in_engines();
    let scheduler = "[hosts.apptainer]\nscheduler = { kind = \"pbs\", request = \"nodes=1:gpus=1:v100\", queue = \"gpu\", shared-mode = \"shared\" }";
    node.project.edit("matrix.toml", "[hosts.apptainer]", scheduler);
    let job = node.write_script(&["cuda:10.1", "--host", "apptainer", "--scheduler", "pbs"]);
    assert!(
        job.starts_with(
            "#!/bin/sh\n#PBS -N cuda-10.1\n#PBS -q gpu\n#PBS -l nodes=1:gpus=1:v100:shared\n"
        ),
        "{job}"
    );
    node.run(&[], &[]).exits(0);
    let job = node.write_script(&["cuda:10.1", "--host", "docker", "--scheduler", "slurm"]);
    assert!(
        job.starts_with("#!/bin/sh\n#SBATCH --job-name=cuda-10.1\n#SBATCH --gres=gpu:1\n"),
        "{job}"
    );
}

#[test]
fn a_tag_that_fails_there_gets_no_script_unless_that_is_waived() {
    let node = Node::with_stand_in_engines();
    let run = node
        .project
        .run(&["run-script", "cuda:12.4", "--host", "docker"])
        .exits(1)
        .says("driver-too-old")
        .says("cuda:10.1");
    assert_eq!(run.stdout, "");
    let waiver =
        "allow = [{ code = \"driver-too-old\", host = \"docker\", reason = \"a trial\" }]\nruns-on";
    node.project.edit("matrix.toml", "runs-on", waiver);
    node.project.run(&["run-script", "cuda:12.4", "--host", "docker"]).exits(0).says("a trial");
    node.write_script(&["cuda:12.4", "--host", "docker"]);
    node.run(&[], &[]).exits(0);
}

#[test]
fn a_cpu_image_asks_for_no_gpu() {
    let node = Node::with_stand_in_engines();
    assert!(!node.write_script(&["cuda:cpu", "--host", "docker"]).contains("nvidia"));
    node.run(&[], &["true"]).exits(0).says("cuda:cpu][true]");
}

#[test]
#[ignore = "needs the lab"]
fn every_script_passes_shellcheck() {
    let node = Node::new();
    node.project.edit(
        "matrix.toml",
        "driver = \"418.67\"",
        "driver = \"470.82.01\"\nforward-compat = true",
    );
    node.project.edit("matrix.toml", "runs-on", "workdir = '/$a'\nentrypoint = ['a']\nruns-on");
    for (runtime, scheduler) in RUNTIMES.into_iter().zip(["slurm", "pbs"].into_iter().cycle()) {
        for tag in ["cuda:cpu", "cuda:10.1", "cuda:12.4"] {
            node.write_script(&[
                tag,
                "--host",
                runtime,
                "--scheduler",
                scheduler,
                "--mount",
                "/a b:/c",
                "--",
                "echo",
                "$x's",
            ]);
            Run::of(Command::new("shellcheck").arg(node.project.path("run.sh"))).exits(0);
        }
    }
}

#[test]
#[ignore = "needs the lab"]
fn old_docker_starts_a_container_in_which_the_driver_loads() {
    for (wide, narrow) in
        [("usr/lib64", "usr/lib"), ("usr/lib/x86_64-linux-gnu", "usr/lib/i386-linux-gnu")]
    {
        let node = Node::new();
        // A library that says when it is loaded, in both word sizes, and a real ldconfig cache of them.
        node.project.write("wide.c", "#include <stdio.h>\n__attribute__((constructor)) void f(void) { puts(\"64-bit driver loaded\"); fflush(stdout); }\n");
        node.project.write("narrow.c", "int cuInit;\n");
        let build = format!(
            "rm -r usr && mkdir -p {wide} {narrow} dev
             gcc -shared -fPIC -Wl,-soname,libcuda.so.1 wide.c -o {wide}/libcuda.so.418.67
             gcc -m32 -nostdlib -shared -Wl,-soname,libcuda.so.1 narrow.c -o {narrow}/libcuda.so.418.67
             /sbin/ldconfig -n {narrow} {wide}
             /sbin/ldconfig -X -i -C cache -f /dev/null \"$PWD/{narrow}\" \"$PWD/{wide}\"
             for name in nvidiactl nvidia-uvm nvidia5; do mknod dev/$name c 1 3; done"
        );
        node.project.shell(&build).exits(0);
        node.program("ldconfig", "#!/bin/sh\nexec /sbin/ldconfig -C cache \"$@\"\n");
        node.write_script(&["cuda:10.1", "--host", "docker-legacy", "--image", &lab::base()]);
        let inside = "LD_PRELOAD=libcuda.so.1 ls /dev/nvidia* && df -m /dev/shm";
        let env = [("CUDA_VISIBLE_DEVICES", "1"), ("IMAGEGEN_SHM_SIZE", "321m")];
        node.run(&env, &["-o", "--network=host", "sh", "-c", inside])
            .exits(0)
            .says("64-bit driver loaded")
            .says("/dev/nvidia5")
            .says(" 321 ");
    }
}

#[test]
#[ignore = "needs the lab"]
fn apptainer_runs_an_image_from_the_registry() {
    let node = Node::new();
    node.project.write("a, b/file", "mounted\n");
    node.write_script(&["cuda:10.1", "--host", "apptainer", "--image", &lab::base()]);
    // Apptainer looks for its own helpers on the path.
    let folders = [
        node.project.path("bin").display().to_string(),
        lab::var("PATH"),
        lab::var("LAB_CACHE") + "/apptainer/bin",
    ];
    let path = folders.join(":");
    let cache = node.project.path("cache");
    let env = [
        ("CUDA_VISIBLE_DEVICES", "1"),
        ("APPTAINER_CACHEDIR", cache.to_str().unwrap()),
        ("PATH", &path),
    ];
    let options = ["-o", "--userns", "-o", "--no-https", "-v", "a, b:/mnt:ro", "-e", "A=$(b), c"];
    let command =
        ["sh", "-c", "cat /mnt/file; echo \"[$CUDA_VISIBLE_DEVICES][$A][$1]\"", "sh", "$HOME x"];
    node.run(&env, &[&options[..], &command].concat())
        .exits(0)
        .says("mounted")
        .says("[1][$(b), c][$HOME x]");
}
