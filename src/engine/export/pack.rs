//! Finishes a layer that the engine wrote raw: sets its dates, and compresses it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use flate2::write::GzEncoder;

use super::{Layer, timestamps};
use crate::engine::process::Deadline;
use crate::files::decompress;
use crate::net::Hashing;
use crate::registry::Digest;

const GZIP_LEVEL: u32 = 6;

pub(super) struct Packer<'a> {
    /// Finished layers. Some are listed under their diff ID.
    pub offered: &'a BTreeMap<Digest, Layer>,
    pub epoch: u64,
    pub deadline: Deadline,
}

impl Packer<'_> {
    pub(super) fn pack(&self, raw: &Path) -> Result<Layer> {
        // A step that ran again, or in another tag, often differs only in its dates.
        let mut tar = Hashing::new(io::sink());
        self.copy(raw, &mut tar)?;
        let diff_id = Digest::from(tar.so_far());
        if let Some(known) = self.offered.get(&diff_id) {
            return Ok(known.clone());
        }
        let file = raw.with_extension("gz");
        let mut gzip = GzEncoder::new(
            Hashing::new(File::create(&file)?),
            flate2::Compression::new(GZIP_LEVEL),
        );
        self.copy(raw, &mut gzip)?;
        let hash = gzip.finish()?.so_far();
        Ok(Layer { diff_id, size: hash.size, digest: hash.into(), file })
    }

    /// BuildKit gives a layer compressed if its own cache has it so.
    fn copy(&self, raw: &Path, to: &mut dyn Write) -> Result<()> {
        timestamps::clamp(decompress(File::open(raw)?)?, self.epoch, |piece| {
            self.deadline.check()?;
            Ok(to.write_all(piece)?)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// If an update of the compressor fails this test, it would change every user's digests.
    #[test]
    fn a_layer_has_one_digest_whatever_its_dates_and_its_compression() {
        let folder = tempfile::tempdir().unwrap();
        let text = String::from_iter((0..400_000_u64).map(|it| format!("{} ", it * it % 9973)));
        let packer = Packer { offered: &BTreeMap::new(), epoch: 1000, deadline: Deadline(None) };
        for (time, is_compressed) in [(2000, false), (3000, true)] {
            let mut header = tar::Header::new_ustar();
            header.set_mtime(time);
            header.set_size(text.len() as u64);
            let mut tar = tar::Builder::new(Vec::new());
            tar.append_data(&mut header, "file", text.as_bytes()).unwrap();
            let mut bytes = tar.into_inner().unwrap();
            if is_compressed {
                bytes = zstd::encode_all(bytes.as_slice(), 1).unwrap();
            }
            fs::write(folder.path().join("raw"), bytes).unwrap();

            let layer = packer.pack(&folder.path().join("raw")).unwrap();
            let written = fs::read(&layer.file).unwrap();
            let unpacked = Hashing::new(decompress(written.as_slice()).unwrap()).finish().unwrap();
            assert_eq!(
                (Digest::of(&written), unpacked.into()),
                (layer.digest.clone(), layer.diff_id)
            );
            assert_eq!(layer.digest.short(), "431b17470b98");
        }
    }
}
