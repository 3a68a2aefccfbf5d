//! `[lock]`, `[build]` and `[publish]`: how much is pinned, who compresses an image, and what is
//! published beside it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::Line;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub struct LockSettings {
    /// Pin every .deb file by its version and SHA-256.
    pub system_packages: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub struct BuildSettings {
    /// Let imagegen compress Docker's layers, each only once. Digests then differ from those of bake.
    pub fast_export: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub struct PublishSettings {
    /// The documents to attach to each image.
    pub attach: Vec<Attachment>,
    /// Sign each image with cosign: "keyless", or a table with a `key`.
    pub sign: Option<Signing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Attachment {
    Sbom,
    Provenance,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Signing {
    Keyless(Keyless),
    #[serde(rename_all = "kebab-case")]
    Key {
        /// Where cosign finds the private key: a file, env://NAME, or a key service's address.
        key: Line,
        /// Also enter each signature in Sigstore's public log.
        #[serde(default)]
        transparency_log: bool,
    },
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Keyless {
    Keyless,
}

impl Attachment {
    pub fn title(self) -> &'static str {
        match self {
            Self::Sbom => "SBOM",
            Self::Provenance => "provenance",
        }
    }
}

impl Signing {
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Keyless(_) => None,
            Self::Key { key, .. } => Some(key),
        }
    }
}
