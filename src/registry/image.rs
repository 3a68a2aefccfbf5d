//! Manifests, indexes and configs.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::Digest;
use crate::compat::Platform;
use crate::input::list;

/// The largest manifest, index or config that is read.
const LARGEST_DOCUMENT: u64 = 8 << 20;
const DEEPEST_INDEX: usize = 4;
pub(super) const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub(super) const OCI_INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// Somewhere that holds content by digest. What it returns has been checked against that digest.
pub trait Store: Sync {
    fn manifest(&self, digest: &Digest) -> Result<Manifest>;
    fn blob(&self, digest: &Digest) -> Result<Box<dyn Read + Send + '_>>;
}

#[derive(Clone, Debug, Deserialize)]
pub struct Descriptor {
    pub digest: Digest,
    pub size: u64,
    platform: Option<ListedPlatform>,
    #[serde(default, deserialize_with = "or_default")]
    annotations: BTreeMap<String, String>,
}

impl Descriptor {
    pub(super) fn new(digest: Digest, size: u64) -> Self {
        Self { digest, size, platform: None, annotations: [].into() }
    }

    fn name(&self) -> Option<String> {
        let keys = ["io.containerd.image.name", "org.opencontainers.image.ref.name"];
        keys.iter().find_map(|key| self.annotations.get(*key).cloned())
    }
}

#[derive(Clone, Debug, Deserialize)]
struct ListedPlatform {
    os: String,
    architecture: String,
}

/// An image manifest or an index, with the bytes that its digest is of.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    #[serde(skip)]
    pub bytes: Vec<u8>,
    pub media_type: Option<String>,
    config: Option<Descriptor>,
    #[serde(default, deserialize_with = "or_default")]
    layers: Vec<Descriptor>,
    manifests: Option<Vec<Descriptor>>,
}

impl Manifest {
    pub fn read(reader: impl Read) -> Result<Self> {
        let bytes = read_document(reader)?;
        let parsed: Self = serde_json::from_slice(&bytes).context("not an image manifest")?;
        Ok(Self { bytes, ..parsed })
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    pub fn of(document: &Value) -> Result<Self> {
        Self::read(document.to_string().as_bytes())
    }

    /// The index of these images.
    pub fn index(images: &[(Platform, &Self)]) -> Result<Self> {
        let manifests =
            Vec::from_iter(images.iter().map(|(platform, it)| it.descriptor_for(*platform)));
        Self::of(&json!({ "schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": manifests }))
    }

    /// Its entry in an index.
    pub fn descriptor_for(&self, platform: Platform) -> Value {
        let mut entry = self.descriptor();
        entry["platform"] = json!({ "os": "linux", "architecture": platform.architecture() });
        entry
    }

    /// How another manifest refers to it.
    pub fn descriptor(&self) -> Value {
        let media_type = self.media_type.as_deref().unwrap_or(OCI_MANIFEST);
        json!({ "mediaType": media_type, "digest": self.digest(), "size": self.bytes.len() })
    }
}

/// One image for one platform.
#[derive(Clone, Debug)]
pub struct Image {
    /// Old `docker save` archives have none.
    pub manifest: Option<Manifest>,
    pub config: Descriptor,
    pub layers: Vec<Descriptor>,
}

impl Image {
    /// The image that `manifest` is. Of an index, the image for `wanted`, or else one for another
    /// platform that imagegen knows.
    pub fn select(store: &dyn Store, mut manifest: Manifest, wanted: Platform) -> Result<Self> {
        for _ in 0..=DEEPEST_INDEX {
            if let Some(listed) = &manifest.manifests {
                manifest = store.manifest(&choose(listed, wanted)?.digest)?;
                continue;
            }
            let config = manifest.config.clone().context(
                "the manifest has no config: it is not an image, or has the retired schema 1",
            )?;
            return Ok(Self { config, layers: manifest.layers.clone(), manifest: Some(manifest) });
        }
        bail!("its indexes nest more than {DEEPEST_INDEX} deep")
    }

    pub fn digest(&self) -> Option<Digest> {
        self.manifest.as_ref().map(Manifest::digest)
    }

    pub fn read_config(&self, store: &dyn Store) -> Result<Config> {
        #[derive(Deserialize)]
        struct Document {
            architecture: Option<String>,
            #[serde(default, deserialize_with = "or_default")]
            config: Config,
        }
        let read = || -> Result<Document> {
            Ok(serde_json::from_slice(&read_document(store.blob(&self.config.digest)?)?)?)
        };
        let Document { architecture, config } = read().context("cannot read the image's config")?;
        Ok(Config {
            platform: architecture.as_deref().and_then(Platform::from_architecture),
            ..config
        })
    }
}

fn choose(listed: &[Descriptor], wanted: Platform) -> Result<&Descriptor> {
    let platform = |entry: &Descriptor| {
        entry.platform.as_ref().map(|platform| format!("{}/{}", platform.os, platform.architecture))
    };
    // `unknown/unknown` marks an attestation.
    let is_image =
        |entry: &&Descriptor| platform(entry).is_none_or(|name| name != "unknown/unknown");
    let images: Vec<_> = listed.iter().filter(is_image).collect();
    let is_for =
        |entry: &Descriptor, it: Platform| platform(entry).is_none_or(|name| name == it.oci());
    let mut offered = [wanted].into_iter().chain(Platform::ALL);
    let chosen = offered.find(|it| images.iter().any(|entry| is_for(entry, *it))).unwrap_or(wanted);
    let mut fitting = images.clone();
    fitting.retain(|entry| is_for(entry, chosen));
    fitting.dedup_by(|a, b| a.digest == b.digest);
    match fitting[..] {
        [only] => Ok(only),
        [] if images.is_empty() => bail!("its index lists no image"),
        [] => {
            let others = list(images.into_iter().filter_map(platform), "and");
            bail!("it has no image for {}, only for {others}", wanted.oci())
        }
        // Variants of one image, such as gzip and zstd: engines take the first.
        [first, ..]
            if fitting.iter().all(|entry| entry.platform.is_some() && entry.name().is_none()) =>
        {
            Ok(first)
        }
        _ => bail!(several(
            fitting.iter().map(|entry| entry.name().unwrap_or(entry.digest.to_string()))
        )),
    }
}

pub(super) fn several(names: impl IntoIterator<Item = String>) -> String {
    format!("it holds several images ({}); save just one", list(names, "and"))
}

/// The parts of an image's config that decide whether it starts, and where it runs.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Config {
    /// `None` where the image names no processor, or one that imagegen does not know.
    #[serde(skip)]
    pub platform: Option<Platform>,
    #[serde(default, deserialize_with = "or_default")]
    env: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub labels: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "or_default")]
    pub user: String,
    #[serde(default, deserialize_with = "or_default")]
    pub working_dir: String,
    #[serde(default, deserialize_with = "or_default")]
    entrypoint: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    cmd: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub volumes: BTreeMap<String, Value>,
}

impl Config {
    /// What a container runs unless it is told otherwise.
    pub fn command(&self) -> Vec<&str> {
        // An entrypoint of one empty word is how an image clears that of its base.
        let entrypoint = if self.entrypoint == [""] { &[][..] } else { &self.entrypoint };
        entrypoint.iter().chain(&self.cmd).map(String::as_str).collect()
    }
    /// Of two settings of one variable, the last counts.
    pub fn env(&self) -> BTreeMap<String, String> {
        let pairs = self.env.iter().filter_map(|setting| setting.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

pub(super) fn read_document(reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(LARGEST_DOCUMENT + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= LARGEST_DOCUMENT,
        "a manifest or config is over the limit of {} MiB",
        LARGEST_DOCUMENT >> 20
    );
    Ok(bytes)
}

/// Go writes an empty list or map as `null`.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}
