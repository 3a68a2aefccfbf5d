//! The settings and secrets of a build. None of them reaches the image.

use std::io::Write;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::input::variable;
use crate::python::PipConfig;

#[derive(Clone, Debug, Default)]
pub struct EngineSettings {
    pub builder: Option<String>,
    pub network: Option<String>,
    pub build_args: Vec<String>,
    pub secrets: Vec<Secret>,
    pub engine_args: Vec<String>,
}

/// A file that steps can read while they run.
#[derive(Clone, Debug)]
pub struct Secret {
    pub(super) id: String,
    pub(super) path: PathBuf,
    /// Keeps a file that imagegen wrote until the builds are over.
    _written: Option<Arc<NamedTempFile>>,
}

impl FromStr for Secret {
    type Err = String;

    /// `ca=FILE`, or as the engines spell it, `id=ca,src=FILE`.
    fn from_str(text: &str) -> Result<Self, String> {
        let long = text.strip_prefix("id=").and_then(|rest| rest.split_once(",src="));
        let is_name = |id: &str| {
            !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        match long.or(text.split_once('=')).filter(|(id, _)| is_name(id)) {
            Some((id, path)) => Ok(Self::new(id, path.into())),
            None => Err("write NAME=FILE, such as ca=proxy.pem".to_owned()),
        }
    }
}

impl Secret {
    fn new(id: &str, path: PathBuf) -> Self {
        Self { id: id.to_owned(), path, _written: None }
    }
}

impl EngineSettings {
    /// Checks the secrets, and adds those that this machine's own tools are set up with.
    pub fn with_local_secrets(mut self) -> Result<Self> {
        for Secret { id, path, .. } in &self.secrets {
            ensure!(path.is_file(), "the secret `{id}` names no file");
            ensure!(
                !path.to_string_lossy().contains(','),
                "engines cannot take the secret `{id}` from a path with a comma"
            );
        }
        let from_file = |id, variable| {
            let path = PathBuf::from(std::env::var_os(variable)?);
            path.is_file().then(|| Secret::new(id, path))
        };
        // A file that is named may hold more than indexes, so it is passed whole unless a variable wins.
        let overrides =
            ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"];
        let is_overridden = overrides.into_iter().any(|name| variable(name).is_some());
        let pip = match from_file("pip", "PIP_CONFIG_FILE").filter(|_| !is_overridden) {
            None => pip_indexes()?,
            named => named,
        };
        for found in [from_file("ca", "SSL_CERT_FILE"), pip, from_file("condarc", "CONDARC")]
            .into_iter()
            .flatten()
        {
            if self.secrets.iter().all(|given| given.id != found.id) {
                self.secrets.push(found);
            }
        }
        Ok(self)
    }
}

fn pip_indexes() -> Result<Option<Secret>> {
    let Some(text) = PipConfig::of_this_machine().to_text() else { return Ok(None) };
    // Only its owner can read a temporary file.
    let mut file = NamedTempFile::new().context("cannot create a temporary file")?;
    file.write_all(text.as_bytes())?;
    Ok(Some(Secret {
        id: "pip".to_owned(),
        path: file.path().to_owned(),
        _written: Some(file.into()),
    }))
}
