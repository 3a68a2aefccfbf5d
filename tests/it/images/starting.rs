//! Images that an engine could not start, and the user that a recipe creates.

use serde_json::{Value, json};

use super::elf::{Elf, container};
use super::fixtures::{Image, Layer, Report, findings, inspect};
use super::projects::{images, statuses, unrendered};
use crate::support::Project;
use crate::support::lab::Engine;

fn system() -> Layer {
    Layer::system()
        .file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n")
        .file("etc/group", "root:x:0:\napp:x:1000:\nvideo:x:44:other,app\n")
        .link("bin", "usr/bin")
        .elf("usr/bin/sh", Elf::program())
        .elf("usr/bin/env", Elf::program())
        .elf("usr/bin/python3", Elf::program().needs("libc.so.6"))
        .folder("root")
        .owned(0o700, 0, 0)
        .file("root/run.sh", "#!/bin/sh\n")
        .link("opt/linked.sh", "/root/run.sh")
        .file("opt/run.sh", "#!/usr/bin/env -S python3 -u\n")
        .file("opt/video.sh", "#!/bin/sh\n")
        .owned(0o750, 0, 44)
        .file("opt/secret.sh", "#!/bin/sh\n")
        .owned(0o711, 0, 0)
        .file("opt/main.py", "print()\n")
        .owned(0o600, 0, 0)
        .file("opt/crlf.sh", "#!/bin/sh\r\n")
        .file("opt/marked.sh", "\u{feff}#!/bin/sh\n")
        .file("opt/ruby.sh", "#!/usr/bin/env ruby\n")
        .file("opt/loop.sh", "#!/opt/loop.sh\n")
        .elf("opt/app", Elf::program().needs("libgone.so.1 libcuda.so.1"))
}

fn started(config: Value) -> Report {
    Image::with_config(&[system().tar()], config).inspect("")
}

#[test]
fn what_keeps_an_image_from_starting_is_named() {
    for (config, cause) in [
        (json!({ "User": "nobody" }), "user `nobody` is not in"),
        (json!({ "User": "app:staff" }), "group `staff` is not in"),
        (json!({ "WorkingDir": "/opt/run.sh/x" }), "/opt/run.sh is a file"),
        (json!({ "Cmd": ["echo hi"] }), "an item of its own"),
        (json!({ "Cmd": ["python3"], "Env": ["PATH=/opt/bin:$PATH"] }), "not on the image's PATH"),
        (json!({ "Cmd": ["/bin/sh", "-c", "exec python main.py"] }), "`python` is not on"),
        (json!({ "Cmd": ["/root"] }), "is a folder"),
        (json!({ "Cmd": ["./main.py"], "WorkingDir": "/opt" }), "has no run bit"),
        (json!({ "Entrypoint": ["/opt/crlf.sh"] }), "CRLF"),
        (json!({ "Entrypoint": ["sh"], "Cmd": ["/opt/crlf.sh"] }), "CRLF"),
        (json!({ "Entrypoint": ["/opt/marked.sh"] }), "byte-order mark"),
        (json!({ "Entrypoint": ["/opt/ruby.sh"] }), "`ruby` is not on"),
        (json!({ "Cmd": ["/opt/app"] }), "needs libgone.so.1"),
        (json!({ "User": "app", "Cmd": ["/opt/linked.sh"] }), "may not enter /root"),
        (json!({ "User": "app", "Cmd": ["/opt/secret.sh"] }), "may not read"),
        (json!({ "User": "4242", "Cmd": ["/opt/video.sh"] }), "may not read"),
        (json!({ "User": "app", "Cmd": ["python3", "/opt/main.py"] }), "may not read /opt/main.py"),
    ] {
        started(config).finds("fail cannot-start").says(cause);
    }
    started(json!({ "Cmd": ["python3", "/gone.py"] })).finds("warn cannot-start");
    started(json!({ "User": "app", "WorkingDir": "/root" })).finds("warn cannot-start");
}

#[test]
fn what_an_engine_can_start_passes() {
    for config in [
        json!({ "User": "4242:4242", "WorkingDir": "/new", "Cmd": ["/opt/run.sh"] }),
        json!({ "User": "app", "Cmd": ["/opt/video.sh"] }),
        json!({ "Cmd": ["python3", "/opt/main.py"] }),
        json!({ "Entrypoint": ["/root/run.sh"], "Cmd": ["any words"] }),
        json!({ "Entrypoint": [""], "Cmd": ["nvidia-smi"] }),
        json!({ "Cmd": ["sh", "-c", "cd /x && ./mounted"] }),
        json!({ "Cmd": ["sh", "-c", "/opt/marked.sh"] }),
        json!({ "Cmd": ["/data/job"], "Volumes": { "/data": {} } }),
        json!({ "Cmd": ["/opt/loop.sh"], "User": null }),
    ] {
        started(config).finds("");
    }
}

#[test]
fn an_images_own_program_is_no_plug_in_wherever_it_lies() {
    let too_new = || Elf::program().kernels("sm_75", [10, 0]);
    let judge =
        |layer: Layer, config| Image::with_config(&[layer.tar()], config).inspect("--gpu V100");
    let alone = || Layer::cuda10().elf("home/test/app", too_new());
    judge(alone(), json!({})).finds("fail no-kernel-image");

    let beside_another = |path| {
        Layer::cuda10()
            .elf(path, too_new())
            .elf("opt/main", Elf::program().kernels("sm_70", [10, 0]))
    };
    judge(beside_another("opt/tests/app"), json!({})).finds("");
    for path in ["opt/tests/app", "opt/cuda/samples/app"] {
        judge(beside_another(path), json!({ "Cmd": [format!("/{path}")] }))
            .finds("fail no-kernel-image");
    }
    let package = Layer::cuda10()
        .elf("home/test/lib/site-packages/a/a.so", Elf::default().kernels("sm_75", [10, 0]));
    judge(package, json!({})).finds("fail no-kernel-image");
}

#[test]
fn kernels_compressed_with_zstd_need_driver_550() {
    let mut fatbin = container("sm_80", [12, 8], 64);
    fatbin[16 + 41] |= 0x80;
    let library = Elf::default().needs("libcudart.so.12").fatbin(&fatbin).bytes();
    inspect(&library, "--driver 535.104.05 --gpu A100").finds("fail driver-too-old").says("zstd");
    inspect(&library, "--driver 550.54.14 --gpu A100").finds("");
}

#[test]
fn the_matrix_alone_shows_some_images_that_cannot_start() {
    let verdict = |keys: &str| {
        let project = Project::with_matrix(&format!("[images.a]\nmatrix.cuda = 'none'\n{keys}"));
        project.write("app/plain.sh", "#!/bin/sh\n");
        project.write_program("crlf.sh", "#!/bin/sh\r\n");
        let report = project.json(&["check"]);
        report["results"].as_array().unwrap().iter().flat_map(findings).collect::<String>()
    };
    for keys in [
        "cmd = ['python main.py']",
        "files.app = '/app'\nworkdir = '/app'\ncmd = ['./plain.sh']",
        "files.'crlf.sh' = '/opt/'\nentrypoint = ['/opt/crlf.sh']",
    ] {
        assert_eq!(verdict(keys), "fail cannot-start", "{keys}");
    }
    for keys in [
        "entrypoint = ['sh', '-c']\ncmd = ['python main.py']",
        "files.app = '/app'\nrun = 'chmod +x /app/*'\ncmd = ['/app/plain.sh']",
    ] {
        assert_eq!(verdict(keys), "", "{keys}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_user_is_created_with_a_home_and_runs_the_proof() {
    let image = |name: &str, keys: &str| {
        format!(
            "[images.{name}]\ntag = 'x'\nmatrix = {{ os = 'debian12', cuda = 'none' }}\n{keys}\n"
        )
    };
    let project = unrendered("", &[
        image("named", "user = { name = 'trainer', uid = 1234 }\nworkdir = '/job'\nrun = 'mkdir /data && chown trainer /data'\nproof = 'test $(id -u) = 1234'"),
        image("numbered", "user = '4321'"),
        image("own", "user = 'app:video'\nrun = 'useradd -m -u 77 app'"),
        image("private", "user = 'nobody'\nrun = 'echo true >/root/x'\nproof = 'sh /root/x'"),
        image("text", "run = 'echo text >/lib.so'\nproof = 'loads /sbin/ldconfig /bin/sh; loads /lib.so'"),
    ].concat());
    project.settle(&[]);
    for engine in [Engine::Docker, Engine::Buildah] {
        let run = |name: &str, script: &str| {
            engine
                .build(&project.path(&format!("generated/{name}/x")), &[])
                .run(script)
                .exits(0)
                .stdout
        };
        assert_eq!(run("named", "touch ~/a /job/a /data/a; whoami; id -u"), "trainer\n1234\n");
        assert_eq!(run("numbered", "touch ~/a; id -u; id -g"), "4321\n0\n");
        assert_eq!(run("own", "id -u; id -gn"), "77\nvideo\n");
    }
    let build = |words: &[&str]| project.run(&[&["build", "--format", "json"], words].concat());
    assert_eq!(
        statuses(&images(build(&["named", "--inspect", "--verify-reproducible"]), 0)),
        ["built"]
    );
    assert_eq!(statuses(&images(build(&["private", "text"]), 1)), ["failed"; 2]);
    assert!(
        project
            .read(".imagegen/logs/text/x.log")
            .contains("proof failed: /lib.so cannot be loaded")
    );
}
