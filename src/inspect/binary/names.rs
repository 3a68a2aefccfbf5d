//! Catching the table of section names as a stream goes by.
//!
//! It can lie far from everything else, before megabytes of symbol names, and only the end of the
//! file says where. But it holds its own name.

use std::collections::VecDeque;
use std::ops::Range;

use memchr::memmem;

const OWN_NAME: &[u8] = b".shstrtab\0";
/// How much is kept on each side of that name.
const REACH: usize = 32 << 10;
/// Debugging information can hold the name too, and comes earlier.
const MOST_FOUND: usize = 16;

#[derive(Default)]
pub struct NameTables {
    /// The table is never loaded, while device code is and has thousands of its own.
    loaded: Vec<Range<u64>>,
    recent: Vec<u8>,
    /// Offsets, and the bytes from there on.
    found: VecDeque<(u64, Vec<u8>)>,
}

impl NameTables {
    pub fn outside(loaded: Vec<Range<u64>>) -> Self {
        Self { loaded, ..Self::default() }
    }

    /// Takes the file's next bytes. The last few times `REACH` of a file are not searched.
    pub fn offer(&mut self, offset: u64, bytes: &[u8]) {
        let start = offset - self.recent.len() as u64;
        self.recent.extend_from_slice(bytes);
        if self.recent.len() < 4 * REACH {
            return;
        }
        let searched = &self.recent[REACH..self.recent.len() - REACH + OWN_NAME.len() - 1];
        for from in memmem::find_iter(searched, OWN_NAME) {
            let at = start + (from + REACH) as u64;
            if !self.loaded.iter().any(|segment| segment.contains(&at)) {
                self.found.truncate(MOST_FOUND - 1);
                let around = self.recent[from..from + 2 * REACH].to_vec();
                self.found.push_front((start + from as u64, around));
            }
        }
        self.recent.drain(..self.recent.len() - 2 * REACH);
    }

    pub fn bytes(&self, wanted: &Range<u64>) -> Option<&[u8]> {
        self.found.iter().find_map(|(start, bytes)| {
            bytes.get(wanted.start.checked_sub(*start)? as usize..(wanted.end - start) as usize)
        })
    }
}
