//! Compressed layers of earlier builds. The cache is a convenience, so its failures are ignored.
//!
//! Each entry is a hard link named `ENGINE-KEY-DIFF_ID-DIGEST`. The key is the digest under which that
//! engine would write the layer. A build takes links of its own, so another may remove any entry.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::Layer;
use crate::input::{ShortHash, Size};
use crate::registry::Digest;

const LONGEST_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct LayerCache {
    folder: PathBuf,
    engine: String,
    limit: Size,
}

struct Entry {
    engine: String,
    key: Digest,
    layer: Layer,
    used: SystemTime,
}

impl LayerCache {
    /// `engine` names it and its release, since another may compress differently.
    pub fn new(folder: PathBuf, engine: &str) -> Result<Self> {
        let engine = ShortHash::of(&(engine, env!("CARGO_PKG_VERSION"))).to_string();
        Ok(Self { folder, engine, limit: Size::of_variable("IMAGEGEN_LAYER_CACHE_GB", 20)? })
    }

    /// This engine's layers, each with its key.
    pub fn layers(&self) -> impl Iterator<Item = (Digest, Layer)> {
        self.entries().filter(|it| it.engine == self.engine).map(|it| (it.key, it.layer))
    }

    /// Keeps `layer`, or marks it as used.
    pub fn save(&self, key: &Digest, layer: &Layer) {
        let parts = [&self.engine, key.hex(), layer.diff_id.hex(), layer.digest.hex()];
        let entry = self.folder.join(parts.join("-"));
        // So `--no-cache` also replaces a damaged entry.
        let _ = fs::remove_file(&entry);
        let _ = fs::create_dir_all(&self.folder)
            .and_then(|()| fs::hard_link(&layer.file, &entry))
            .and_then(|()| File::open(&entry)?.set_modified(SystemTime::now()));
    }

    /// Removes what has long been unused, and then the least recently used until the rest fits.
    pub fn trim(&self) {
        let mut entries = Vec::from_iter(self.entries());
        entries.sort_by_key(|it| Reverse(it.used));
        let (mut counted, mut total) = (BTreeSet::new(), 0);
        for Entry { layer, used, .. } in entries {
            total += if counted.insert(layer.digest) { layer.size } else { 0 };
            if total > self.limit.0 || used.elapsed().is_ok_and(|age| age > LONGEST_UNUSED) {
                let _ = fs::remove_file(layer.file);
            }
        }
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        files.filter_map(|file| Entry::at(&file.path()))
    }
}

impl Entry {
    fn at(file: &Path) -> Option<Self> {
        let mut parts = file.file_name()?.to_str()?.split('-');
        let engine = parts.next()?.to_owned();
        let mut digest = || format!("sha256:{}", parts.next()?).parse().ok();
        let (key, diff_id, digest, facts) =
            (digest()?, digest()?, digest()?, file.metadata().ok()?);
        let layer = Layer { diff_id, digest, size: facts.len(), file: file.to_owned() };
        Some(Self { engine, key, layer, used: facts.modified().ok()? })
    }
}
