//! Resolves requirements with uv.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use reqwest::Url;
use serde_json::{Value, json};

use super::index::{IndexFile, Indexes};
use super::request::{Release, Request};
use super::{BUILD_TOOLS, Locking};
use crate::compat::Version;
use crate::input::{PipRequirement, regex};
use crate::lock::PythonInputs;
use crate::lock::tool::{Failed, Tool};
use crate::python::IndexKind;

const UV: Tool = Tool { program: "uv", purpose: "lock Python packages", install: "pip install uv" };
/// The first release that can exempt a package from a cut-off date. `pyproject.toml` repeats it.
const OLDEST: [u32; 3] = [0, 9, 25];

/// The uv that is used.
struct Installed {
    is_beside_imagegen: bool,
    version: Option<Version>,
}

/// The user's own uv, unless it is missing or too old and imagegen's wheel has brought one along.
static INSTALLED: LazyLock<Installed> = LazyLock::new(|| {
    let version = |mut command: Command| -> Option<Version> {
        UV.output(command.arg("--version")).ok()?.split_whitespace().nth(1)?.parse().ok()
    };
    let on_path = version(UV.command());
    let is_usable = on_path.as_ref().is_some_and(|it| *it >= Version::from_parts(&OLDEST));
    match UV.command_beside_imagegen().filter(|_| !is_usable).and_then(version) {
        Some(beside) => Installed { is_beside_imagegen: true, version: Some(beside) },
        None => Installed { is_beside_imagegen: false, version: on_path },
    }
});

fn uv() -> Command {
    let beside = INSTALLED.is_beside_imagegen.then(|| UV.command_beside_imagegen()).flatten();
    let mut command = beside.unwrap_or_else(|| UV.command());
    command
        .env("UV_SYSTEM_CERTS", "1")
        .env("UV_NO_PROGRESS", "1")
        .env("UV_PYTHON_DOWNLOADS", "never");
    // Before 0.11 the first of those had this name. Later releases warn of it.
    let is_older = INSTALLED.version.as_ref().is_some_and(|it| *it < Version::from_parts(&[0, 11]));
    command.envs(is_older.then_some(("UV_NATIVE_TLS", "1")));
    command
}

/// What uv prints when it is asked to name its default index.
pub fn default_index() -> Result<String> {
    let scratch = tempfile::tempdir()?;
    UV.output(uv().current_dir(&scratch).args([
        "pip",
        "compile",
        "--emit-index-url",
        "--no-header",
        "-",
    ]))
}

/// Has the build backend of `folder` pack it as a source distribution, which states its needs.
pub fn pack(folder: &Path) -> Result<File> {
    let output = tempfile::tempdir()?;
    UV.output(
        uv().args(["build", "--sdist", "--no-sources", "--out-dir"]).arg(output.path()).arg(folder),
    )?;
    let mut made = fs::read_dir(&output)?.flatten().map(|entry| entry.path());
    Ok(File::open(
        made.find(|path| path.extension().is_some_and(|it| it == "gz"))
            .context("uv packed nothing")?,
    )?)
}

/// The release whose `setup.py` uv could not run, if that is why it failed.
pub fn unbuildable(error: &anyhow::Error) -> Option<(String, String)> {
    static RELEASE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"Failed to (?:download and )?build\s+`([^`=\s]+)==([^`\s]+)`"));
    let (_, [name, version]) = RELEASE.captures(&error.downcast_ref::<Failed>()?.said)?.extract();
    Some((name.to_owned(), version.to_owned()))
}

pub struct Uv<'a> {
    pub locking: &'a Locking<'a>,
    pub inputs: &'a PythonInputs,
    pub indexes: &'a Indexes<'a>,
}

impl Uv<'_> {
    pub fn resolve(&self, request: &Request) -> Result<Vec<Release>> {
        let oldest = Version::from_parts(&OLDEST);
        if let Some(found) = &INSTALLED.version {
            ensure!(*found >= oldest, "this is uv {found}; upgrade to uv {oldest} or later");
        }
        let scratch = tempfile::tempdir()?;
        let dir = scratch.path();
        fs::write(dir.join("pyproject.toml"), self.pyproject(request, dir)?)?;
        let compile = |more: &[&str]| UV.output(self.command(request).current_dir(dir).args(more));
        let mut last = vec!["--format", "pylock.toml"];
        if !request.preferred.is_empty() {
            // uv keeps the pins that it finds in its output file, where they still fit.
            fs::write(dir.join("kept.txt"), request.preferred.join("\n"))?;
            let chosen = compile(&["--output-file", "kept.txt", "--no-annotate"])?;
            let pins: Vec<&str> = chosen.lines().filter(|line| !line.contains(" @ ")).collect();
            fs::write(dir.join("kept.txt"), pins.join("\n"))?;
            last.extend(["--constraint", "kept.txt"]);
        }
        let answer: Value = toml::from_str(&compile(&last)?).context("cannot read uv's answer")?;
        let releases = answer["packages"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|entry| self.release(entry, dir));
        Ok(releases.filter(|release| !request.given.contains_key(&release.name)).collect())
    }

    fn command(&self, request: &Request) -> Command {
        let PythonInputs { platform, python, glibc, cutoff, options, .. } = self.inputs;
        // uv knows only some glibc versions, so the system's is rounded down to one of them.
        let manylinux = match glibc.minor() {
            ..28 => 17,
            28..31 => 28,
            minor => minor.min(40),
        };
        let mut command = uv();
        command.args([
            "pip",
            "compile",
            "pyproject.toml",
            "--no-header",
            "--python-version",
            python.as_str(),
        ]);
        command.arg(format!("--python-platform={}-manylinux_2_{manylinux}", platform.machine()));
        command.args(request.wheels_only.iter().map(|name| format!("--only-binary={name}")));
        command.args(options.iter().filter(|option| *option != "--prefer-binary").map(|option| {
            match option.as_str() {
                "--pre" => "--prerelease=allow",
                option => option,
            }
        }));
        let (own, config) = (self.indexes.own, &self.indexes.config);
        if !config.extra_indexes.is_empty()
            || own.iter().any(|index| index.kind == IndexKind::Extra)
        {
            command.arg("--index-strategy=unsafe-best-match");
        }
        // In a variable, since an argument would show its password to everyone on this machine.
        let replaced = own.iter().find(|index| index.kind == IndexKind::Default);
        let default = replaced.map(|index| self.indexes.address(index)).or(config.index.clone());
        command.envs(default.map(|address| ("UV_DEFAULT_INDEX", address)));
        command
            .args(config.trusted_hosts.iter().map(|host| format!("--allow-insecure-host={host}")));
        if let Some(moment) = cutoff {
            command.arg(format!("--exclude-newer={}", moment.moment()));
            // Other indexes seldom give upload times, and build tools must run on today's Python.
            let elsewhere = own.iter().flat_map(|index| &index.packages).map(PipRequirement::name);
            let pinned = self
                .inputs
                .requirements
                .iter()
                .chain(&self.inputs.pins)
                .filter(|it| it.is_pinned())
                .map(PipRequirement::name);
            let exempt = elsewhere
                .chain(pinned)
                .chain(request.moved.keys().cloned())
                .chain(BUILD_TOOLS.map(str::to_owned));
            command.args(exempt.map(|name| format!("--exclude-newer-package={name}=false")));
        }
        command
    }

    fn pyproject(&self, request: &Request, dir: &Path) -> Result<String> {
        let (mut requirements, mut overrides) = (
            request.requirements.clone(),
            Vec::from_iter(self.inputs.overrides.iter().map(ToString::to_string)),
        );
        for (name, given) in &request.given {
            let wheel =
                empty_wheel(dir, name, given.version.as_deref().unwrap_or("0"), &given.needs)?;
            let requirement = format!("{name}[{}] @ {wheel}", given.extras.join(","));
            overrides.extend(given.version.is_none().then(|| requirement.clone()));
            requirements.push(requirement);
        }
        // uv takes a package from its own index only if it is asked for directly.
        requirements.extend(request.moved.keys().cloned());

        let own = self
            .indexes
            .own
            .iter()
            .enumerate()
            .map(|(number, index)| (format!("index-{number}"), index));
        let pinned = |(key, index): (String, &crate::python::Index)| {
            let moved =
                request.moved.iter().filter(|(_, its)| *its == index).map(|(name, _)| name.clone());
            Vec::from_iter(
                index
                    .packages
                    .iter()
                    .map(PipRequirement::name)
                    .chain(moved)
                    .map(|name| (name, json!({ "index": key }))),
            )
        };
        // Storage buckets, such as PyTorch's, answer 403 for a package that they lack.
        let entry = |key: String, url: String, explicit: bool| json!({ "name": key, "url": url, "explicit": explicit, "ignore-error-codes": [403] });
        let listed = own.clone().filter(|(_, index)| index.kind != IndexKind::Links);
        let listed = listed.map(|(key, index)| {
            entry(
                key,
                self.indexes.address(index),
                matches!(index.kind, IndexKind::Explicit | IndexKind::Default),
            )
        });
        let configured = self.indexes.config.extra_indexes.iter().enumerate();
        let configured =
            configured.map(|(number, url)| entry(format!("pip-{number}"), url.clone(), false));
        let links = self
            .indexes
            .own
            .iter()
            .filter(|index| index.kind == IndexKind::Links)
            .map(|index| self.indexes.address(index));
        let known = request.needs.iter().map(|((name, version), needs)| json!({ "name": name, "version": version, "requires-dist": needs }));
        Ok(toml::to_string(&json!({
            "project": { "name": "imagegen-lock", "version": "0", "dependencies": requirements },
            "tool": { "uv": {
                "constraint-dependencies": request.constraints,
                "override-dependencies": overrides,
                "dependency-metadata": Vec::from_iter(known),
                "index": Vec::from_iter(listed.chain(configured)),
                "find-links": Vec::from_iter(links),
                "sources": serde_json::Map::from_iter(own.flat_map(pinned)),
            } },
        }))?)
    }

    fn release(&self, entry: &Value, dir: &Path) -> Option<Release> {
        let file = |file: &Value| {
            let url = match file["url"].as_str() {
                Some(url) => {
                    Url::from_directory_path(dir).ok()?.join(&self.indexes.with_login(url)).ok()?
                }
                None => Url::parse(&self.locking.file_url(
                    &dir.join(file["path"].as_str()?).canonicalize().ok()?.to_string_lossy(),
                ))
                .ok()?,
            };
            let sha256 = file["hashes"]["sha256"].as_str().and_then(|hash| hash.parse().ok());
            Some(IndexFile { sha256, size: file["size"].as_u64(), ..IndexFile::at(url) })
        };
        let files = entry["wheels"].as_array().into_iter().flatten().chain([&entry["sdist"]]);
        Some(Release {
            name: entry["name"].as_str()?.to_owned(),
            version: entry["version"].as_str()?.to_owned(),
            files: files.filter_map(file).collect(),
        })
    }
}

/// Writes a wheel that holds only a package's needs, and returns its address. uv resolves around it
/// without building anything.
fn empty_wheel(dir: &Path, name: &str, version: &str, needs: &[String]) -> Result<Url> {
    let stem = format!("{}-{}", name.replace('-', "_"), version.parse::<pep440_rs::Version>()?);
    let path = dir.join(format!("{stem}-py3-none-any.whl"));
    let mut wheel = zip::ZipWriter::new(File::create(&path)?);
    for file in ["RECORD", "WHEEL", "METADATA"] {
        wheel.start_file(
            format!("{stem}.dist-info/{file}"),
            zip::write::SimpleFileOptions::default(),
        )?;
    }
    writeln!(wheel, "Metadata-Version: 2.1\nName: {name}\nVersion: {version}")?;
    needs.iter().try_for_each(|need| writeln!(wheel, "Requires-Dist: {need}"))?;
    wheel.finish()?;
    Url::from_file_path(&path).ok().context("the temporary folder has no usable path")
}
