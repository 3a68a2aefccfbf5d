//! Packages that are judged by their own bytes: `lock`, `check --pip`, `suggest` and `catalog`.

mod asking;
mod large;
mod locked;

use std::io::{Cursor, Write};
use std::process::Command;

use serde_json::Value;

use crate::images::elf::Elf;
use crate::support::index::{Index, wheel};
use crate::support::server::sha256;
use crate::support::{Project, Run};

const HOSTS: &str = "[hosts]
v100 = { driver = '580.95.05', gpus = ['V100'] }
t4 = { driver = '580.95.05', gpus = ['T4'] }
h100 = { driver = '550.54.15', gpus = ['H100'] }
b200 = { driver = '580.95.05', gpus = ['B200'] }
";

/// A project, and an index of made-up packages that it takes for the default one.
struct Site {
    project: Project,
    index: Index,
}

impl Site {
    fn new() -> Self {
        Self { project: Project::with_matrix(HOSTS), index: Index::new() }
    }

    /// Serves a Linux wheel with these files, and gives its hash.
    fn publish(
        &self,
        name: &str,
        version: &str,
        needs: &[&str],
        files: &[(&str, Vec<u8>)],
    ) -> String {
        let headers: String = needs.iter().map(|need| format!("Requires-Dist: {need}\n")).collect();
        let (file, bytes) = wheel(name, version, &headers);
        let mut archive = zip::ZipWriter::new_append(Cursor::new(bytes)).unwrap();
        for (path, contents) in files {
            archive.start_file(*path, zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(contents).unwrap();
        }
        let bytes = archive.finish().unwrap().into_inner();
        let (file, hash) = (file.replace("-any.", "-manylinux2014_x86_64."), sha256(&bytes));
        self.project.write(&format!("wheels/{name}.whl"), &bytes);
        self.index.put((file, bytes), "2024-01-01");
        hash
    }

    /// Serves a package with one library for these targets, which links CUDA 12's runtime.
    fn publish_kernels(&self, name: &str, version: &str, targets: &str) -> String {
        self.publish(name, version, &[], &[(&format!("{name}/_C.so"), kernels(targets, [12, 4]))])
    }

    /// Makes the matrix one image, `a`, that is promised to every host.
    fn image(&self, axes: &str, keys: &str) -> &Self {
        let image = format!(
            "[images.a]\nruns-on = ['v100', 't4', 'h100', 'b200']\ntag = 'x'\nmatrix = {{ os = 'debian12', {axes} }}\n{keys}\n"
        );
        self.project
            .write("matrix.toml", format!("schema = 1\n{HOSTS}{image}").replace(",  }", " }"));
        self
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.project.command(args);
        command.env("UV_DEFAULT_INDEX", self.index.url()).env("UV_NO_CACHE", "1");
        command
            .env("IMAGEGEN_CACHE_DIR", self.project.path("cache"))
            .env("IMAGEGEN_HTTP_RETRIES", "0");
        command
    }

    fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// Locks, and gives each host's outcome: "v100 fail no-kernel-image; t4 ok; ...".
    #[track_caller]
    fn locked(&self) -> String {
        self.run(&["lock"]).exits(0);
        outcomes(&self.project.json(&["check"]))
    }
}

fn kernels(targets: &str, cuda: [u32; 2]) -> Vec<u8> {
    let runtime = if cuda[0] == 11 { "11.0".to_owned() } else { cuda[0].to_string() };
    Elf::default().needs(&format!("libcudart.so.{runtime}")).kernels(targets, cuda).bytes()
}

fn outcomes(report: &Value) -> String {
    let results = report["results"].as_array().unwrap().iter();
    let each = results
        .map(|it| format!("{} {}", it["host"].as_str().unwrap(), crate::checker::outcome(it)));
    each.collect::<Vec<_>>().join("; ")
}
