//! One recipe and lock give one digest.

use std::process::Command;

use super::projects::{images, statuses, unrendered};
use crate::support::lab::{self, Engine, Served};
use crate::support::{Project, Run};

const ORIGIN: &str = "https://sources.example/";
/// nvcc would name its symbols after its own process id and this file's time.
const SOURCE: &str = "namespace { __global__ void twice(float *x) { x[0] *= 2; } }
template <class T> void run() { twice<<<1, 1>>>(0); }
template void run<PART>();
";

/// A project whose one source file and base image come through mirrors of its own.
fn mirrored(images: &str) -> (Project, Served) {
    let served = Served::new();
    served.put("twice.cu", SOURCE);
    let mirror = format!("{}/{}", lab::registry(), lab::unique("mirror"));
    for words in [
        ["tag", &lab::base(), &format!("{mirror}/debian:12")].as_slice(),
        &["push", &format!("{mirror}/debian:12")],
    ] {
        Run::of(Command::new("docker").args(words)).exits(0);
    }
    let tables = format!(
        r#"
        [mirrors]
        "{ORIGIN}" = "{url}"
        "{registry}" = "{mirror}"
        [components.twice]
        needs = {{ cuda = ">=12" }}
        build = '''
echo "$JOBS jobs"
printf '%%.o:\n\tnvcc $(NVCC_GENCODE) -Xcompiler -fPIC -DPART=$* -c twice.cu -o $@\n' >Makefile
make int.o long.o char.o
mkdir "$PREFIX/lib"
nvcc -shared ./*.o -o "$PREFIX/lib/libtwice.so"
'''
versions."1.0".source = {{ url = "{ORIGIN}twice.cu" }}
        {images}"#,
        url = served.url,
        registry = lab::registry(),
    );
    let project = unrendered("", &tables);
    project.settle(&[]);
    (project, served)
}

fn image(name: &str, axes: &str, more: &str) -> String {
    format!(
        "[images.{name}]\nprovider = 'wheels'\nlibraries = []\nmatrix = {{ os = 'debian12', cuda = '13.0', {axes} }}\n{more}\n"
    )
}

/// CUDA, a compiled library and Python packages are all in this one image.
fn across_mirrors_folders_and_jobs(engine: Engine, fast_export: bool) {
    let all = image("all", "twice = '1.0', python = '3.11'", "archs = '8.0'\npip = ['six']")
        + &format!("[build]\nfast-export = {fast_export}\n");
    let digests = ["JOBS=1", "JOBS=3"].map(|jobs| {
        let (project, _served) = mirrored(&all);
        let flags = [
            "--engine",
            engine.name(),
            "--no-cache",
            "--inspect",
            "--output",
            "out",
            "--build-arg",
            jobs,
        ];
        let built = images(project.run(&[&["build", "--format", "json"], &flags[..]].concat()), 0);
        assert!(
            project
                .read(built[0]["log"].as_str().unwrap())
                .contains(&format!("{} jobs", &jobs[5..]))
        );
        assert_eq!(built[0]["findings"], serde_json::json!([]));
        built[0]["digest"].as_str().unwrap().to_owned()
    });
    assert_eq!(digests[0], digests[1]);
}

#[test]
#[ignore = "needs the lab"]
fn docker_gives_one_digest() {
    across_mirrors_folders_and_jobs(Engine::Docker, true);
}

mod large {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn devel_source_and_python_images_are_each_reproducible() {
        let three = [
            image("devel", "flavor = 'devel'", ""),
            image("source", "twice = '1.0'", "archs = '8.0'"),
            image("packages", "python = '3.11'", "pip = ['numpy', 'six']"),
        ];
        let (project, _served) = mirrored(&three.concat());
        for engine in ["docker", "buildah"] {
            let run = project.run(&[
                "build",
                "--format",
                "json",
                "--verify-reproducible",
                "--output",
                "out",
                "--engine",
                engine,
            ]);
            assert_eq!(statuses(&images(run, 0)), ["built"; 3]);
        }
    }

    #[test]
    #[ignore = "needs the lab"]
    fn buildah_gives_one_digest() {
        across_mirrors_folders_and_jobs(Engine::Buildah, false);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn buildkits_own_export_gives_one_digest() {
        across_mirrors_folders_and_jobs(Engine::Docker, false);
    }
}
