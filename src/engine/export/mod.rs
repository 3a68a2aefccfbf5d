//! Gets a built image out of an engine, without compressing any layer a second time.
//!
//! 1. Each layer of the `cache` is linked into an empty OCI layout, under the digest that the engine
//!    knows it by. Engines write only the blobs that a layout lacks.
//! 2. The engine writes the image there.
//! 3. New layers are finished. Buildah's come ready. BuildKit's are dated and compressed by
//!    `pack`, because BuildKit would do that to every layer in every build.
//! 4. The manifest and the config get the finished layers, and all goes into an `archive`.

mod archive;
mod cache;
mod pack;
mod timestamps;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::iter::{ParallelBridge, ParallelIterator};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Request;
use super::process::{Deadline, ProcessRunner};
use crate::registry::{Descriptor, Digest, Layout, Manifest, Store};
use cache::LayerCache;
use pack::Packer;

const GZIP_LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

#[derive(Clone)]
struct Layer {
    /// The digest of its tar stream.
    diff_id: Digest,
    digest: Digest,
    size: u64,
    file: PathBuf,
}

/// What the engine does to the layers that it writes.
pub enum Written {
    /// It has set their dates, and compressed them with gzip.
    Finished,
    /// It does neither. The base image's layers, with these diff IDs, must stay as they are.
    Raw { base: Vec<Digest> },
}

pub struct Export<'a> {
    request: &'a Request<'a>,
    cache: LayerCache,
    folder: TempDir,
    /// The finished layers that the cache has put into the layout, by their names there.
    offered: BTreeMap<Digest, Layer>,
}

/// The image that the engine wrote.
struct Exported {
    manifest: Value,
    config: Value,
    layers: Vec<Layer>,
}

impl<'a> Export<'a> {
    /// Makes the layout, with the layers of base images. Those are cached as they are.
    pub fn new(request: &'a Request, engine: &str) -> Result<Self> {
        let cache =
            LayerCache::new(request.work_folder.join("layers"), engine, request.source_date_epoch)?;
        let folder = TempDir::with_prefix_in(".build-", request.work_folder)?;
        fs::create_dir_all(folder.path().join("blobs/sha256"))?;
        let export = Self { request, cache, folder, offered: BTreeMap::new() };
        export.link_cached(|key, layer| *key == layer.digest);
        Ok(export)
    }

    /// Where the engine must write an OCI layout.
    pub fn layout(&self) -> &Path {
        self.folder.path()
    }

    /// The diff IDs of the image that is in the layout. Its blobs stay there for the next one.
    pub fn take_diff_ids(&self) -> Result<Vec<Digest>> {
        let Exported { layers, .. } = self.read()?;
        fs::remove_file(self.layout().join("index.json"))?;
        Ok(layers.into_iter().map(|layer| layer.diff_id).collect())
    }

    /// Has `write` put the image into the layout, and makes the request's archive from it.
    pub fn run(
        mut self,
        written: &Written,
        runner: &ProcessRunner,
        write: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        self.offered = self.link_cached(|key, layer| *key != layer.digest);
        write(self.layout())?;
        let Exported { mut manifest, mut config, layers: exported } = self.read()?;
        let (base, own) = exported.split_at(match written {
            Written::Finished => 0,
            Written::Raw { base } => {
                exported.iter().zip(base).take_while(|(layer, id)| layer.diff_id == **id).count()
            }
        });
        base.iter().for_each(|layer| self.cache.save(&layer.digest, layer));
        let reused = own.iter().filter(|layer| self.offered.contains_key(&layer.digest)).count();
        writeln!({ runner.log }, "{reused} of {} layers were compressed before", own.len())?;

        let finished = self.finish(own, base, written, runner.deadline)?;
        let layers = Vec::from_iter(base.iter().chain(own.iter().map(|it| &finished[&it.digest])));
        for (at, layer) in layers.iter().enumerate().skip(base.len()) {
            manifest["layers"][at] =
                json!({ "mediaType": GZIP_LAYER, "digest": layer.digest, "size": layer.size });
            config["rootfs"]["diff_ids"][at] = json!(layer.diff_id);
        }
        let config = config.to_string().into_bytes();
        manifest["config"]["digest"] = json!(Digest::of(&config));
        manifest["config"]["size"] = json!(config.len());
        self.cache.trim();
        archive::write(self.request, &Manifest::of(&manifest)?, &config, &layers)
            .with_context(|| format!("cannot write {}", self.request.archive.display()))
    }

    fn link_cached(&self, is_wanted: fn(&Digest, &Layer) -> bool) -> BTreeMap<Digest, Layer> {
        let link = |(key, layer): (Digest, Layer)| {
            let file = self.blob(&key);
            let is_linked = is_wanted(&key, &layer) && fs::hard_link(&layer.file, &file).is_ok();
            is_linked.then_some((key, Layer { file, ..layer }))
        };
        self.cache.layers().filter(|_| self.request.use_cache).filter_map(link).collect()
    }

    fn blob(&self, digest: &Digest) -> PathBuf {
        self.layout().join(digest.blob_path())
    }

    fn read(&self) -> Result<Exported> {
        let layout = Layout::at(self.layout(), self.request.platform)?;
        let layout = layout.context("the engine wrote no image")?;
        let manifest = layout.image.manifest.as_ref().context("the engine wrote no manifest")?;
        let mut config = Vec::new();
        layout.blob(&layout.image.config.digest)?.read_to_end(&mut config)?;
        let config: Value = serde_json::from_slice(&config)?;
        let diff_ids: Option<Vec<Digest>> =
            serde_json::from_value(config["rootfs"]["diff_ids"].clone())?;
        let (blobs, diff_ids) = (layout.image.layers.clone(), diff_ids.unwrap_or_default());
        ensure!(
            blobs.len() == diff_ids.len(),
            "the engine's manifest and config list different layers"
        );
        let layer = |(Descriptor { digest, size, .. }, diff_id)| Layer {
            diff_id,
            size,
            file: self.blob(&digest),
            digest,
        };
        let layers = blobs.into_iter().zip(diff_ids).map(layer).collect();
        Ok(Exported { manifest: serde_json::from_slice(&manifest.bytes)?, config, layers })
    }

    /// Each of the recipe's `own` layers as the image gets it, by the digest that the engine gave it.
    fn finish(
        &self,
        own: &[Layer],
        base: &[Layer],
        written: &Written,
        deadline: Deadline,
    ) -> Result<BTreeMap<Digest, Layer>> {
        let packer =
            Packer { offered: &self.offered, epoch: self.request.source_date_epoch, deadline };
        let finish_one = |layer: &Layer| -> Result<Layer> {
            if let Some(known) = packer.offered.get(&layer.digest) {
                return Ok(known.clone());
            }
            if matches!(written, Written::Finished) {
                return Ok(layer.clone());
            }
            let packed = packer.pack(&layer.file)?;
            // It frees the disk early. An empty layer may be the base's too.
            if base.iter().all(|other| other.digest != layer.digest) {
                fs::remove_file(&layer.file)?;
            }
            Ok(packed)
        };
        // With the largest first, no core is left alone with it at the end.
        let queue = BTreeMap::from_iter(own.iter().map(|it| ((Reverse(it.size), &it.digest), it)));
        let threads = self.request.limits.cpus.unwrap_or_default() as usize;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        let finished: BTreeMap<Digest, Layer> = pool.install(|| {
            let layers = queue.into_values().par_bridge();
            layers.map(|it| Ok((it.digest.clone(), finish_one(it)?))).collect::<Result<_>>()
        })?;
        for (key, layer) in &finished {
            self.cache.save(&layer.diff_id, layer);
            if matches!(written, Written::Raw { .. }) {
                self.cache.save(key, layer);
            }
        }
        Ok(finished)
    }
}
