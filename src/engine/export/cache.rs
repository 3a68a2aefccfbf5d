//! Compressed layers of earlier builds. The cache is a convenience, so its failures are ignored.
//!
//! Each entry is a hard link named `ENGINE-KEY-DIFF_ID-DIGEST-SIZE`. The key is the digest under which
//! that engine would write the layer. A build takes links of its own, so another may remove any entry.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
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
    /// Entries that are links to one file take its room only once.
    inode: u64,
    used: SystemTime,
}

impl LayerCache {
    /// `engine` names it and its release, since another may compress differently. Layers with another
    /// `epoch` have other dates.
    pub fn new(folder: PathBuf, engine: &str, epoch: u64) -> Result<Self> {
        let engine = ShortHash::of(&(engine, epoch, env!("CARGO_PKG_VERSION"))).to_string();
        Ok(Self { folder, engine, limit: Size::of_variable("IMAGEGEN_LAYER_CACHE_GB", 20)? })
    }

    /// This engine's layers, each with its key.
    pub fn layers(&self) -> impl Iterator<Item = (Digest, Layer)> {
        self.entries().filter(|it| it.engine == self.engine).map(|it| (it.key, it.layer))
    }

    /// Keeps `layer`, or marks it as used.
    pub fn save(&self, key: &Digest, layer: &Layer) {
        let size = layer.size.to_string();
        let parts = [&self.engine, key.hex(), layer.diff_id.hex(), layer.digest.hex(), &size];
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
        for Entry { layer, inode, used, .. } in entries {
            total += if counted.insert(inode) { layer.size } else { 0 };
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
        let (key, diff_id, digest) = (digest()?, digest()?, digest()?);
        let (size, facts) = (parts.next()?.parse().ok()?, file.metadata().ok()?);
        // A crash can cut a file short.
        if facts.len() != size {
            let _ = fs::remove_file(file);
            return None;
        }
        let layer = Layer { diff_id, digest, size, file: file.to_owned() };
        Some(Self { engine, key, layer, inode: facts.ino(), used: facts.modified().ok()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each name is a file of ten bytes with one digest, saved under two keys.
    fn cache_of(folder: &Path, names: &[&str], limit: u64) -> LayerCache {
        let cache =
            LayerCache { folder: folder.join("layers"), engine: "a".into(), limit: Size(limit) };
        for name in names {
            let (digest, file) = (Digest::of(b"0123456789"), folder.join(name));
            fs::write(&file, "0123456789").unwrap();
            let layer = Layer { diff_id: digest.clone(), digest, size: 10, file };
            for key in [name.to_string(), name.repeat(2)] {
                cache.save(&Digest::of(key.as_bytes()), &layer);
            }
        }
        cache
    }

    fn set_age(file: &Path, days: u32) {
        let time = SystemTime::now() - Duration::from_secs(24 * 3600) * days;
        File::open(file).unwrap().set_modified(time).unwrap();
    }

    #[test]
    fn each_file_counts_once_and_the_oldest_goes_first() {
        for (limit, days, left) in [(20, 1, 4), (19, 1, 2), (20, 31, 2)] {
            let folder = tempfile::tempdir().unwrap();
            let cache = cache_of(folder.path(), &["old", "new"], limit);
            set_age(&folder.path().join("old"), days);
            cache.trim();
            assert_eq!(cache.layers().count(), left);
            assert!(cache.layers().any(|(key, _)| key == Digest::of(b"new")));
        }
    }

    #[test]
    fn a_file_that_is_cut_short_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_of(folder.path(), &["whole", "short"], 100);
        fs::write(folder.path().join("short"), "01234").unwrap();
        assert_eq!(cache.layers().count(), 2);
    }
}
