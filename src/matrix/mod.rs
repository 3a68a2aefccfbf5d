//! `matrix.toml`, parsed into checked types.

mod budget;
pub mod ci;
mod document;
mod image;
mod mirrors;
mod supply_chain;
mod validate;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use budget::Budget;
pub use document::Document;
pub use image::{
    Allow, AxisTable, Download, Healthcheck, Image, PythonProject, RunsOn, Scalar, is_port, is_user,
};
pub use mirrors::Mirrors;
pub use supply_chain::{Attachment, BuildSettings, LockSettings, PublishSettings, Signing};

use crate::catalog::gpus::GpuEntry;
use crate::catalog::signatures::Signature;
use crate::catalog::{
    ComponentEntry, CudaPart, PackageFacts, Partial, SECTIONS, System, Table, ToolkitEntry,
};
use crate::host::HostSpec;
use crate::input::{ImageRef, Problem, Problems, Source, Url, read_text};

pub const FILE: &str = "matrix.toml";

/// The format of the matrix that this release reads.
const FORMAT: u32 = 1;
const MOST_BYTES: u64 = 4 << 20;

/// The JSON Schema, which editors use and every matrix is checked against.
pub static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut schema = schemars::schema_for!(Matrix);
    schema.insert("title".to_owned(), FILE.into());
    schema.to_value()
});

/// The images to render, the machines they must run on, and any facts of your own.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", default)]
#[schemars(deny_unknown_fields, extend("required" = ["schema"]))]
pub struct Matrix {
    /// The version of this file's format.
    #[schemars(range(min = 1, max = FORMAT))]
    pub schema: u32,
    /// The releases of imagegen that may read it, such as ">=0.1".
    pub imagegen: Option<String>,
    /// Where images are published: REGISTRY/IMAGE:TAG.
    pub registry: Option<ImageRef>,
    /// The address of this repository, for the label that links each image to it.
    pub source: Option<Url>,
    /// What one build may use.
    pub budget: Budget,
    /// What `lock` pins beyond images, downloads and Python and conda packages.
    pub lock: LockSettings,
    /// How `build` and `publish` get an image out of the engine.
    pub build: BuildSettings,
    /// What `publish` puts beside each image.
    pub publish: PublishSettings,
    /// When present, workflows are rendered too.
    pub ci: Option<ci::Ci>,
    /// The machines that images have to run on.
    pub hosts: BTreeMap<String, HostSpec>,
    pub images: BTreeMap<String, Image>,
    /// URL prefixes and registries, each with the one to use in its place.
    pub mirrors: Mirrors,
    #[serde(flatten)]
    #[schemars(with = "CatalogSections")]
    facts: Table,
}

/// The schema of the catalog's sections, which [`crate::catalog`] reads once they are merged.
#[derive(JsonSchema)]
#[schemars(rename_all = "kebab-case")]
#[expect(dead_code, reason = "only its schema is used")]
struct CatalogSections {
    /// CUDA releases to add or override.
    toolkits: Option<BTreeMap<String, Partial<ToolkitEntry>>>,
    /// Pieces of the CUDA toolkit to add or override.
    cuda_parts: Option<BTreeMap<String, Partial<CudaPart>>>,
    /// GPUs to add or override.
    gpus: Option<BTreeMap<String, Partial<GpuEntry>>>,
    /// Base systems to add or override.
    systems: Option<BTreeMap<String, Partial<System>>>,
    /// Components to add or override.
    components: Option<BTreeMap<String, ComponentEntry>>,
    /// Facts about Python packages to add or override.
    packages: Option<BTreeMap<String, PackageFacts>>,
    /// What packages need of a GPU, beyond what `lock` can measure.
    gpu_needs: Option<BTreeMap<String, Vec<crate::catalog::GpuNeeds>>>,
    /// Log signatures to add or override.
    signatures: Option<BTreeMap<String, Partial<Signature>>>,
    /// What other base images hold, for `check --dockerfile`.
    base_images: Option<BTreeMap<String, crate::catalog::BaseRepository>>,
}

impl Matrix {
    /// Reads the matrix in `dir`. Invalid values are left out and reported in `problems`, so that
    /// the rest can still be checked in the same run.
    pub fn load(dir: &Path, problems: &mut Problems) -> Result<(Self, Document)> {
        let path = dir.join(FILE);
        if !path.exists() {
            bail!("there is no {FILE} here; run `imagegen init`, or name its folder with `-C DIR`");
        }
        Self::parse(read_text(&path, MOST_BYTES)?, problems)
    }

    pub fn parse(text: String, problems: &mut Problems) -> Result<(Self, Document)> {
        let source = Source { name: FILE.to_owned(), text };
        let mut document = Document::new(source);
        let source = document.source();
        let table = document.parse(&source.text)?;
        refuse_newer(&document, &table)?;
        let value = validate::against(&SCHEMA, &table, &mut document, problems);
        let matrix: Self = serde_json::from_value(value).or_else(|error| {
            problems.push(document.problem(&[], error.to_string()));
            std::mem::take(problems).or(Self::default())
        })?;
        for (key, error) in matrix.ci.iter().flat_map(ci::Ci::errors) {
            if !document.has_error(&["ci", key]) {
                problems.push(document.problem(&["ci", key], error));
            }
        }
        for (key, error) in matrix.mirrors.errors() {
            problems.push(document.problem(&["mirrors", key], error));
        }
        if let Some(registry) = matrix.registry.as_ref().filter(|registry| !is_registry(registry)) {
            let message = format!("`{registry}` is not a registry address");
            let help = "write HOST/PATH in lower case, with no tag, such as \"ghcr.io/acme\"";
            problems.push(document.problem(&["registry"], message).help(help));
        }
        Ok((matrix, document))
    }

    /// Its additions to the catalog, by section.
    pub fn facts(&self) -> &Table {
        debug_assert!(self.facts.keys().all(|section| SECTIONS.contains(&section.as_str())));
        &self.facts
    }
}

fn is_registry(name: &str) -> bool {
    let path = name.split_once('/').map_or("", |(_, path)| path);
    !name.contains('@') && !path.contains(':') && path == path.to_lowercase()
}

/// Refuses a file that needs a later release, before its new keys are reported as unknown.
fn refuse_newer(document: &Document, table: &toml::de::DeTable<'_>) -> Result<(), Problems> {
    let refuse = |span, message: String, help: &str| {
        Err(Problem::new(message).help(help).at(document.location(span)).into())
    };
    if let Some(schema) = table.get("schema")
        && let Some(format) = schema.get_ref().as_integer()
        && format.as_str().parse::<u64>().is_ok_and(|format| format > FORMAT.into())
    {
        let message =
            format!("this matrix has schema {format}, and this imagegen reads up to {FORMAT}");
        return refuse(schema.span(), message, "install a newer imagegen");
    }
    let Some(wanted) = table.get("imagegen") else { return Ok(()) };
    let Some(text) = wanted.get_ref().as_str() else { return Ok(()) };
    let this = env!("CARGO_PKG_VERSION");
    match semver::VersionReq::parse(text) {
        Ok(range) if this.parse().is_ok_and(|this| range.matches(&this)) => Ok(()),
        Ok(_) => {
            let message = format!("this matrix needs imagegen {text}, and this is {this}");
            refuse(wanted.span(), message, "install a newer imagegen, or one in that range")
        }
        Err(error) => {
            let message = format!("`{text}` is not a version requirement: {error}");
            refuse(wanted.span(), message, "write one such as \">=0.1\"")
        }
    }
}
