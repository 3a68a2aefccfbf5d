//! NVIDIA's containers of device code, read from their headers alone.
//!
//! This file, `cubin.rs` and `bytes.rs` import nothing else of imagegen, so that `.fuzz/` can compile them.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;

use super::bytes::number;
use super::cubin::{self, Packing};

/// A container's magic number and version.
const MAGIC: &[u8] = b"\x50\xED\x55\xBA\x01\x00";
const CONTAINER_HEADER: usize = 16;
/// The part of an entry's header that every release writes.
const ENTRY_HEADER: usize = 48;
const PTX: u64 = 1;
const CUBIN: u64 = 2;
/// The kind of an entry that `nvcc --concat` writes: several codes, compressed as one.
const CONCATENATED: u64 = 0x100;
/// Such an entry has its count here, and the headers of its members 8 bytes later.
const MEMBER_COUNT: usize = 64;
const LARGEST_HEADER: u64 = 1 << 18;
const MOST_CONTAINERS: usize = 100_000;
const MOST_TARGETS: usize = 256;
/// Compiler versions are read from this many cubins of a file, as that means decompressing them.
const SAMPLED_CUBINS: usize = 4;
const SEARCH_STEP: usize = 1 << 16;
/// Linkers align containers, and leave nothing else between them.
const LARGEST_GAP: u64 = 4096;

/// Bytes that are visited in ascending order, so that a stream will do.
pub trait SequentialAccess {
    /// The `length` bytes at `offset`, or as many as there are. `offset` never decreases.
    fn peek(&mut self, offset: u64, length: usize) -> io::Result<&[u8]>;
}

/// What one entry was compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Code {
    pub is_ptx: bool,
    /// 75 for `sm_75`.
    pub architecture: u16,
    /// `a` or `f`.
    pub suffix: Option<char>,
}

/// The kernels of one source file, for each of its targets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Container {
    pub place: Range<u64>,
    pub codes: BTreeSet<Code>,
    /// The newest PTX version in it.
    pub ptx_version: Option<[u32; 2]>,
    /// The CUDA release that compiled it, where it was sampled.
    pub compiler: Option<[u32; 2]>,
    /// Some of its code is compressed with zstd.
    pub has_zstd: bool,
}

/// Every well-formed container in `range`, wherever it lies. Of a file with too many, the first.
pub fn scan(bytes: &mut impl SequentialAccess, range: Range<u64>) -> io::Result<Vec<Container>> {
    let finder = memchr::memmem::Finder::new(MAGIC);
    let mut walk = Walk { bytes, at: range.start, end: range.end, samples: SAMPLED_CUBINS };
    let mut containers = Vec::new();
    // Containers mostly follow each other, so a short look comes before a long one.
    let mut step = CONTAINER_HEADER * 4;
    while walk.at < walk.end && containers.len() < MOST_CONTAINERS {
        let window = walk.peek(step)?;
        if let Some(offset) = finder.find(window) {
            walk.at += offset as u64;
            containers.extend(walk.container()?);
            step = CONTAINER_HEADER * 4;
        } else if window.len() < step {
            break;
        } else {
            walk.at += (step - MAGIC.len()) as u64;
            step = SEARCH_STEP;
        }
    }
    Ok(containers)
}

/// The containers of a section, or the offset at which it stops making sense.
pub fn within<'a>(all: &'a [Container], section: &Range<u64>) -> Result<&'a [Container], u64> {
    let from = all.partition_point(|container| container.place.start < section.start);
    let count = all[from..].partition_point(|container| container.place.end <= section.end);
    let inside = &all[from..from + count];
    let mut at = section.start;
    for place in
        inside.iter().map(|container| &container.place).chain([&(section.end..section.end)])
    {
        let gap = place.start.saturating_sub(at);
        // Padding is shorter than the alignment that it brings about.
        let is_padding =
            gap < LARGEST_GAP && (gap < 64 || gap.ilog2() < place.start.trailing_zeros());
        if !is_padding {
            return Err(at);
        }
        at = place.end;
    }
    if inside.is_empty() && !section.is_empty() { Err(at) } else { Ok(inside) }
}

struct Walk<'a, B> {
    bytes: &'a mut B,
    at: u64,
    end: u64,
    samples: usize,
}

impl<B: SequentialAccess> Walk<'_, B> {
    fn peek(&mut self, length: usize) -> io::Result<&[u8]> {
        let left = self.end.saturating_sub(self.at);
        self.bytes.peek(self.at, left.min(length as u64) as usize)
    }

    /// `None` for bytes that only look like a container. Either way the walk moves on.
    fn container(&mut self) -> io::Result<Option<Container>> {
        let start = self.at;
        let header = self.peek(CONTAINER_HEADER)?;
        let sizes = (header.len() == CONTAINER_HEADER)
            .then(|| (number(header, 6, 2), number(header, 8, 8)));
        self.at += MAGIC.len() as u64;
        let Some((header_size, size)) = sizes else { return Ok(None) };
        let end = start.saturating_add(header_size).saturating_add(size);
        if !(CONTAINER_HEADER as u64..=256).contains(&header_size) || end > self.end {
            return Ok(None);
        }
        self.at = start + header_size;
        let mut container = Container { place: start..end, ..Container::default() };
        while self.at < end {
            if !self.entry(&mut container)? {
                return Ok(None);
            }
        }
        Ok(Some(container))
    }

    /// Adds the next entry to `container`, unless it is malformed.
    fn entry(&mut self, container: &mut Container) -> io::Result<bool> {
        let Ok(header) = <[u8; ENTRY_HEADER]>::try_from(self.peek(ENTRY_HEADER)?) else {
            return Ok(false);
        };
        let field = |offset, width| number(&header, offset, width);
        let (kind, header_size, size) = (field(0, 2), field(4, 4), field(8, 8));
        let next = self.at.saturating_add(header_size).saturating_add(size);
        if header_size < ENTRY_HEADER as u64 || next > container.place.end {
            return Ok(false);
        }
        // Other kinds, such as code for link-time optimisation, are nothing a driver can run.
        let first_kind = match kind {
            CONCATENATED => {
                container.add_members(self.peek(header_size.min(LARGEST_HEADER) as usize)?)
            }
            _ if is_code(kind) => container.add(&header),
            _ => Some(kind),
        };
        let Some(first_kind) = first_kind else { return Ok(false) };
        let packing = Packing::from_flags(field(40, 8));
        container.has_zstd |= is_code(first_kind) && matches!(packing, Packing::Zstd);
        if first_kind == CUBIN && container.compiler.is_none() && self.samples > 0 {
            self.samples -= 1;
            self.at += header_size;
            let payload = self.peek(size.min(cubin::SAMPLE as u64) as usize)?;
            container.compiler = cubin::compiler(payload, packing);
        }
        self.at = next;
        Ok(true)
    }
}

fn is_code(kind: u64) -> bool {
    matches!(kind, PTX | CUBIN | 4)
}

impl Container {
    /// Adds the code that an entry's header describes, and returns its kind. `None` if it is
    /// malformed.
    fn add(&mut self, header: &[u8]) -> Option<u64> {
        let field = |offset, width| number(header, offset, width);
        let (kind, architecture, flags) = (field(0, 2), field(28, 4), field(40, 8));
        if !(10..1000).contains(&architecture) || self.codes.len() >= MOST_TARGETS {
            return None;
        }
        let suffixes = [(0x10_0000, 'a'), (0x20_0000, 'f')];
        let suffix = suffixes.iter().find(|(flag, _)| flags & flag != 0).map(|(_, letter)| *letter);
        // CUDA 8 to 10 gave the `a` flag another meaning; such targets start with 9.0.
        let suffix = suffix.filter(|_| architecture >= 90);
        self.codes.insert(Code { is_ptx: kind == PTX, architecture: architecture as u16, suffix });
        if kind == PTX {
            self.ptx_version =
                self.ptx_version.max(Some([field(26, 2) as u32, field(24, 2) as u32]));
        }
        Some(kind)
    }

    /// Adds the members that the header of a concatenated entry lists, and returns the first one's
    /// kind. A member's header is 64 bytes, and may be followed by options of a length that it does
    /// not state. So each is found by the version number that follows its kind.
    fn add_members(&mut self, header: &[u8]) -> Option<u64> {
        let count = number(header.get(MEMBER_COUNT..MEMBER_COUNT + 4)?, 0, 4);
        let (mut at, mut first_kind) = (MEMBER_COUNT + 8, None);
        for _ in 0..count {
            while header.get(at + 2..at + 4)? != [1, 1] {
                at += 8;
            }
            let member = header.get(at..at + ENTRY_HEADER)?;
            let kind = number(member, 0, 2);
            first_kind = first_kind.or(Some(if is_code(kind) { self.add(member)? } else { kind }));
            at += 64;
        }
        first_kind
    }
}
