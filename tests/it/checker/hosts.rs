//! `host`, and the `[hosts]` tables.

use serde_json::json;

use super::cell;
use crate::support::{Project, Run};

const MIXED: &str = "\
| NVIDIA-SMI 352.93     Driver Version: 352.93         |
|   0  Tesla K20m          Off  | 0000:05:00.0     Off |                    0 |
| N/A   31C    P0    47W / 225W |     12MiB /  4799MiB |      0%   E. Process |
|   1  Tesla K20m          Off  | 0000:06:00.0     Off |                    0 |
|   2  GeForce GTX TIT...  Off  | 0000:07:00.0     Off |                  N/A |
";

#[test]
fn json_lists_each_device_as_printed() {
    let host =
        Project::empty().run_with_input(&["host", "-", "--format", "json"], MIXED).exits(0).json();
    assert_eq!(host["driver"], "352.93");
    assert_eq!(
        host["gpus"][1],
        json!({ "name": "Tesla K20m", "capability": "3.5", "candidates": ["3.5"] })
    );
    assert_eq!(
        host["gpus"][2],
        json!({ "name": "GeForce GTX TIT...", "capability": null, "candidates": ["3.5", "5.2"] })
    );
}

#[test]
fn the_printed_table_means_what_the_report_does() {
    let reports = [
        (MIXED, "7.5", "warn exclusive-compute-mode"),
        (
            "Device 0: \"GeForce GT 730\"\nCUDA Driver Version / Runtime Version 9.1 / 9.0\nCUDA Capability Major/Minor version number: 2.1",
            "9.0",
            "fail gpu-too-old",
        ),
        ("name, compute_cap, driver_version\nGraphics Device, 8.9, 535.104.05\n", "12.2", "ok"),
        (
            "NVIDIA-SMI 535.104.07 Driver Version: 537.34 CUDA Version: 12.2\nGPU 0: NVIDIA GeForce RTX 3060",
            "12.2",
            "ok",
        ),
        ("GPU 0: Tesla T4 (UUID: GPU-1)", "12.2", "unknown fact-missing"),
    ];
    for (report, cuda, expected) in reports {
        let project = Project::empty();
        project.write("Pasted Here.txt", report);
        let table = project.run(&["host", "Pasted Here.txt"]).exits(0).stdout;
        let rest = format!(
            "[hosts.saved]\nreport = \"Pasted Here.txt\"\n[images.cuda]\nruns-on = []\nmatrix.cuda = \"{cuda}\"\n"
        );
        project.write("matrix.toml", format!("schema = 1\n{table}{rest}"));
        let checked = project.json(&["check"]);
        for host in ["pasted-here", "saved"] {
            assert_eq!(cell(&checked, &format!("cuda:{cuda}"), host), expected, "{table}");
        }
    }
}

#[test]
fn with_no_file_it_asks_this_machine() {
    let project = Project::empty();
    project.write("table", MIXED);
    project.write_program(
        "bin/nvidia-smi",
        "#!/bin/sh\ncase $1 in\n'') /bin/cat table ;;\n\
         -L) printf 'GPU 0: Tesla K20m\\nGPU 1: Tesla K20m\\nGPU 2: GeForce GTX TITAN X\\n' ;;\n*) exit 2 ;;\nesac\n",
    );
    Run::of(project.command(&["host"]).env("PATH", project.path("bin")))
        .exits(0)
        .says("\"GeForce GTX TITAN X\"")
        .says("exclusive");
}

#[test]
fn faults_in_hosts_come_with_their_lines_in_one_run() {
    let project = Project::with_matrix(
        "[hosts.a]\ndriver = \"12.2\"\ngpus = [\"Telsa K80\"]\n[hosts.b]\nreport = \"notes.txt\"\n[images.cuda]\nruns-on = []\nmatrix.cuda = \"10.0\"\n",
    );
    project.write("notes.txt", "buy more GPUs\n");
    let run = project.run(&["check"]).exits(2);
    run.says("matrix.toml:3")
        .says("looks like a CUDA version")
        .says("matrix.toml:4")
        .says("`Tesla K80`")
        .says("names no NVIDIA driver");
}

#[test]
fn the_logs_of_programs_name_gpus_too() {
    let ollama = |message: &str, id: u8| {
        format!(
            "level=INFO msg=\"{message}\" id=GPU-{id}a-0 library=cuda compute=8.6 driver=12.4 name=\"NVIDIA A10\"\n"
        )
    };
    for (report, count) in [
        (ollama("overhead", 1) + &ollama("inference compute", 1) + &ollama("inference compute", 2), 2),
        ("id=GPU-1a library=CUDA compute=8.6 name=CUDA0 description=\"NVIDIA A10\" type=discrete".into(), 1),
        ("-> device: 0, name: NVIDIA A10, pci bus id: 0000:07:00.0, compute capability: 8.6".into(), 1),
        ("Device: cuda:0 NVIDIA A10 : cudaMallocAsync".into(), 1),
        ("[0] NVIDIA A10 | 31°C,   0 % | 4 / 23028 MB |\n[1] NVIDIA A10 | 30°C,   0 % |".into(), 2),
    ] {
        let host = Project::empty().run_with_input(&["host", "-", "--format", "json"], &report);
        let gpu = json!({ "name": "NVIDIA A10", "capability": "8.6", "candidates": ["8.6"] });
        assert_eq!(host.json()["gpus"], json!(vec![gpu; count]), "{report}");
    }
}
