//! SLSA provenance 1: which source, lock and builder an image came from.
//!
//! It holds no time and no run number, so building the same revision again gives the same document.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::VERSION;
use crate::git::Git;
use crate::input::variable;
use crate::net::FileHash;
use crate::plan::steps::Origin;
use crate::plan::{Project, Tag};
use crate::registry::Digest;
use crate::{lock, matrix};

pub const PREDICATE: &str = "https://slsa.dev/provenance/v1";
/// docs/supply-chain.md describes the parameters of this kind of build.
const BUILD_TYPE: &str = "urn:imagegen:build:v1";

/// What all images of one run share.
pub struct Provenance {
    builder: Value,
    /// The repository, the matrix and the lock.
    sources: Vec<Value>,
}

impl Provenance {
    pub fn new(project: &Project, engine: &str) -> Result<Self> {
        let on_github =
            |name: &str| Some(format!("{}/{}", variable("GITHUB_SERVER_URL")?, variable(name)?));
        let id = variable("IMAGEGEN_BUILDER_ID").or_else(|| on_github("GITHUB_WORKFLOW_REF"));
        let address = project.matrix.source.as_ref().map(ToString::to_string);
        let revision = revision(&project.dir, address.or_else(|| on_github("GITHUB_REPOSITORY")));
        let files = [matrix::FILE, lock::FILE].map(|name| file(&project.dir, name));
        Ok(Self {
            builder: json!({
                "id": id.as_deref().unwrap_or("urn:imagegen:builder:local"),
                "version": { "imagegen": VERSION, "engine": engine },
            }),
            sources: revision.map(Ok).into_iter().chain(files).collect::<Result<_>>()?,
        })
    }

    /// `repository` is where the image is published.
    pub fn statement(
        &self,
        project: &Project,
        tag: &Tag,
        repository: &str,
        digest: &Digest,
    ) -> Result<Value> {
        let mut dependencies = self.sources.clone();
        dependencies.push(file(&project.dir, &format!("{}/Dockerfile", tag.dir()))?);
        for input in tag.recipe.steps.inputs() {
            let digest = json!({ "sha256": input.sha256() });
            let entry = match input.origin {
                Origin::Image(reference) => {
                    let (name, hash) = reference.split_once("@sha256:").unwrap_or_default();
                    json!({ "name": name, "digest": { "sha256": hash } })
                }
                Origin::Git { url, commit, .. } => {
                    json!({ "uri": format!("git+{url}"), "digest": { "gitCommit": commit } })
                }
                Origin::File(file) => json!({ "uri": file.url, "digest": digest }),
                Origin::Indexed { file, .. } => json!({ "name": file, "digest": digest }),
                Origin::Conda(_, it) => {
                    json!({ "name": it.stem(), "digest": digest })
                }
                Origin::Deb(_, package) => json!({ "name": package.file_name(), "digest": digest }),
            };
            if !dependencies.contains(&entry) {
                dependencies.push(entry);
            }
        }
        Ok(json!({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{ "name": repository, "digest": { "sha256": digest.hex() } }],
            "predicateType": PREDICATE,
            "predicate": {
                "buildDefinition": {
                    "buildType": BUILD_TYPE,
                    "externalParameters": { "tag": tag.name(), "platform": tag.recipe.resolution.platform.oci() },
                    "resolvedDependencies": dependencies,
                },
                "runDetails": { "builder": self.builder },
            },
        }))
    }
}

/// `None` outside a git repository.
fn revision(dir: &Path, address: Option<String>) -> Option<Value> {
    let git = Git::new(dir);
    let commit = git.commit("HEAD").ok()??;
    let is_modified = !git.line(&["status", "--porcelain", "--", "."]).ok()?.is_empty();
    let mut entry = json!({
        "name": "source",
        "digest": { "gitCommit": commit },
        "annotations": { "modified": is_modified },
    });
    if let Some(address) = address {
        entry["uri"] = format!("git+{address}").into();
    }
    Some(entry)
}

fn file(dir: &Path, name: &str) -> Result<Value> {
    let bytes = std::fs::read(dir.join(name)).with_context(|| format!("cannot read {name}"))?;
    Ok(json!({ "name": name, "digest": { "sha256": FileHash::of(&bytes).sha256 } }))
}
