//! Gives a layer's files the dates of a reproducible image, and changes no other byte.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, ensure};
use tar::{EntryType, Header, PaxExtensions};

const BLOCK: u64 = 512;
const CHUNK: u64 = 1 << 20;

/// Gives `write` the tar stream with no date later than `epoch`. The sizes of the pieces follow from
/// the content alone, because a compressor's output depends on them.
pub fn clamp(
    mut tar: impl BufRead,
    epoch: u64,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let (mut piece, mut long_size) = (Vec::new(), None);
    while !tar.fill_buf()?.is_empty() {
        let mut header = Header::new_old();
        tar.read_exact(header.as_mut_bytes()).context("the layer ends inside a header")?;
        if header.as_bytes().iter().all(|byte| *byte == 0) {
            write(header.as_bytes())?;
            continue;
        }
        header.set_mtime(header.mtime().map_or(epoch, |time| time.min(epoch)));
        header.set_cksum();
        write(header.as_bytes())?;

        let size = long_size.take().map_or_else(|| header.entry_size(), Ok)?;
        let mut left = size.checked_next_multiple_of(BLOCK).context("a file's size is damaged")?;
        while left > 0 {
            let length = left.min(CHUNK);
            piece.clear();
            (&mut tar).take(length).read_to_end(&mut piece)?;
            ensure!(piece.len() as u64 == length, "the layer ends inside a file");
            write(&piece)?;
            left -= length;
        }
        if header.entry_type() == EntryType::XHeader {
            long_size = piece.get(..size as usize).and_then(size_in_extension);
        }
    }
    Ok(())
}

/// A file of 8 GiB or more has its size in the entry before it.
fn size_in_extension(records: &[u8]) -> Option<u64> {
    let size = PaxExtensions::new(records).flatten().find(|it| it.key() == Ok("size"))?;
    size.value().ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One file, whose content would be changed if it were taken for a header.
    fn layer(time: u64, has_size_in_extension: bool) -> Vec<u8> {
        let mut inner = Header::new_ustar();
        inner.set_mtime(5000);
        let mut header = Header::new_ustar();
        header.set_mtime(time);
        header.set_size(if has_size_in_extension { 0 } else { BLOCK });
        let mut tar = tar::Builder::new(Vec::new());
        if has_size_in_extension {
            tar.append_pax_extensions([("size", b"512".as_slice())]).unwrap();
        }
        tar.append_data(&mut header, "file", inner.as_bytes().as_slice()).unwrap();
        tar.into_inner().unwrap()
    }

    fn clamped(layer: &[u8]) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        clamp(layer, 1000, |piece| Ok(std::io::Write::write_all(&mut all, piece)?))?;
        Ok(all)
    }

    #[test]
    fn only_later_dates_change() {
        assert_eq!(clamped(&layer(2000, false)).unwrap(), layer(1000, false));
        assert_eq!(clamped(&layer(999, false)).unwrap(), layer(999, false));
    }

    #[test]
    fn a_size_in_an_extension_counts() {
        // The extension's own header comes first.
        assert_eq!(clamped(&layer(2000, true)).unwrap()[512..], layer(1000, true)[512..]);
    }

    #[test]
    fn a_layer_that_is_cut_short_is_refused() {
        for (length, place) in [(100, "header"), (600, "file")] {
            let error = clamped(&layer(0, false)[..length]).unwrap_err();
            assert_eq!(error.to_string(), format!("the layer ends inside a {place}"));
        }
    }
}
