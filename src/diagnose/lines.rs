//! A log of any size, as a run of windows of cleaned lines.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytes;
use regex::bytes::Regex;

use crate::input::hide_passwords;

/// How much is read at a time. A longer line is split.
const CHUNK: usize = 1 << 18;
/// How much of a window opens the next, so that no message is cut in two.
const OVERLAP: usize = 4096;
/// How much of a line is shown around a match.
const EVIDENCE: usize = 240;

/// Raw text, and the number of its first line.
pub struct Chunk {
    bytes: Vec<u8>,
    first_line: u64,
}

/// Yields overlapping chunks that end at a line's end where there is one.
pub struct Chunks<R> {
    reader: DecodeReaderBytes<R, Vec<u8>>,
    carried: Vec<u8>,
    first_line: u64,
    done: bool,
}

impl<R: Read> Chunks<R> {
    pub fn new(reader: R) -> Self {
        // A log with a byte-order mark is turned into UTF-8. Any other passes as it is.
        let reader = DecodeReaderBytes::new(reader);
        Self { reader, carried: Vec::new(), first_line: 1, done: false }
    }

    pub fn next_chunk(&mut self) -> io::Result<Option<Chunk>> {
        if self.done {
            return Ok(None);
        }
        let mut fresh = Vec::with_capacity(CHUNK);
        self.done = self.reader.by_ref().take(CHUNK as u64).read_to_end(&mut fresh)? < CHUNK;
        if self.carried.is_empty() && self.first_line == 1 {
            match fresh[..] {
                [0x1F, 0x8B, ..] => {
                    return Err(io::Error::other("it is compressed; pipe it through `zcat`"));
                }
                // Such a log would match nothing, and so pass for a clean one.
                [1..=0x7F, 0, 1..=0x7F, 0, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => {
                    return Err(io::Error::other(
                        "it is UTF-16 without a byte-order mark; save it as UTF-8",
                    ));
                }
                _ => {}
            }
        }
        // A lone CR is a progress bar's, unless the log has no other line ending.
        if self.first_line == 1 && !fresh.contains(&b'\n') && self.done {
            fresh.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        let mut bytes = std::mem::take(&mut self.carried);
        bytes.extend(fresh);
        let first_line = self.first_line;
        if !self.done {
            let line_start = |end: usize| {
                let from = end.saturating_sub(OVERLAP);
                memchr::memrchr(b'\n', &bytes[from..end]).map_or(end, |at| from + at + 1)
            };
            let end = line_start(bytes.len());
            let restart = line_start(end.saturating_sub(OVERLAP));
            self.first_line += memchr::memchr_iter(b'\n', &bytes[..restart]).count() as u64;
            self.carried = bytes[restart..].to_vec();
            bytes.truncate(end);
        }
        Ok(Some(Chunk { bytes, first_line }))
    }
}

/// One chunk without colours, timestamps and other line prefixes.
pub struct Window {
    /// Each line, ended by `\n`.
    pub lined: Vec<u8>,
    /// The same with nothing between lines, in which a word that wrapping cut is whole again.
    pub joined: Vec<u8>,
    /// For each line kept: its start in `lined`, and its number in the log.
    starts: Vec<(usize, u64)>,
}

static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    // Colours, raw or as pastes show them; newlines as syslog and JSON escape them; BOM, NBSP and box edges.
    let source = concat!(
        r"(?-u)(?:\x1b|\\u001b|\\x1b|\\033|\^\[|\xe2\x90\x9b)\[[0-9;?]*[A-Za-z]|\xef\xbb\xbf",
        r"|(#012(?:NVRM:)?|\\+n|\xc2\xa0|\xe2\x94\x82|\t)|(\\+\x22)|(\\+u003[ce]|&[lg]t;)",
    );
    Regex::new(source).expect("a built-in pattern is valid")
});

static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    let prefixes = [
        r"\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d[.,\d]*(?:Z|[+-]\d\d:?\d\d)?\]?:?(?: std(?:out|err) [FP])?",
        r"\[?\d\d:\d\d:\d\d[.,\d]*\]?:?",
        r"\[ *\d+\.\d+\]",
        r"[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d(?: \S+ [\w./-]+(?:\[\d+\])?:)?",
        r"#\d+ \d+\.\d+",
        r"\[[\w,-]*\d\](?:<std(?:out|err)>)?:",
        r"\([\w ]+ pid=\d+\)",
        r"(?:ERROR|WARNING|INFO) \d\d-\d\d \d\d:\d\d:\d\d \[?[\w./]+:\d+\]",
        r"[\w.-]+[-_]\d+ +\|",
        r"NVRM:|>+",
    ];
    Regex::new(&format!(r"(?-u)\A(?: *(?:{})(?: |\z))+", prefixes.join("|")))
        .expect("a built-in pattern is valid")
});

impl Window {
    pub fn new(chunk: &Chunk) -> Self {
        let text =
            NOISE.replace_all(&chunk.bytes, |found: &regex::bytes::Captures| match found[0] {
                _ if found.get(1).is_some() => " ",
                _ if found.get(2).is_some() => "\"",
                [.., b'c'] | [b'&', b'l', ..] if found.get(3).is_some() => "<",
                _ if found.get(3).is_some() => ">",
                _ => "",
            });
        let capacity = || Vec::with_capacity(text.len() + 1);
        let mut window = Self { lined: capacity(), joined: capacity(), starts: Vec::new() };
        let (mut number, mut start) = (chunk.first_line, 0);
        for end in memchr::memchr2_iter(b'\n', b'\r', &text).chain([text.len()]) {
            let line = &text[start..end];
            let line = &line[PREFIX.find(line).map_or(0, |prefix| prefix.end())..];
            if !line.trim_ascii().is_empty() {
                window.starts.push((window.lined.len(), number));
                window.lined.extend_from_slice(line.trim_ascii());
                window.lined.push(b'\n');
                window.joined.extend_from_slice(line.trim_ascii());
            }
            number += u64::from(text.get(end) == Some(&b'\n'));
            start = end + 1;
        }
        window
    }

    /// Where a span of `joined` lies in `lined`.
    pub fn unjoin(&self, span: Range<usize>) -> Range<usize> {
        let lined = |offset: usize| {
            let (mut low, mut high) = (0, self.starts.len());
            while high - low > 1 {
                let middle = (low + high) / 2;
                if self.starts[middle].0 - middle <= offset { low = middle } else { high = middle }
            }
            offset + low
        };
        lined(span.start)..lined(span.end.max(span.start + 1) - 1) + 1
    }

    /// The number of the line where `span` of `lined` starts, and the text around it.
    pub fn evidence(&self, span: Range<usize>) -> (u64, String) {
        let first =
            self.starts.partition_point(|(start, _)| *start <= span.start).saturating_sub(1);
        let (line_start, number) = self.starts.get(first).copied().unwrap_or_default();
        let last = span.end.saturating_sub(1).max(span.start).min(self.lined.len());
        let line_end =
            memchr::memchr(b'\n', &self.lined[last..]).map_or(self.lined.len(), |at| last + at);
        let start = line_start.max(span.start.saturating_sub(EVIDENCE / 2));
        let end = line_end.min(span.end + EVIDENCE / 2);
        // Passwords are hidden first, since a cut could leave one without its address.
        let line = &self.lined[line_start..line_end];
        let hidden = std::str::from_utf8(line).map(hide_passwords);
        let line = hidden.as_ref().map_or(line, |text| text.as_bytes());
        let show = |range: Range<usize>| {
            let part =
                String::from_utf8_lossy(&line[range.start - line_start..range.end - line_start]);
            hide_passwords(&part).replace(char::is_control, " ")
        };
        let text = match end - start > 2 * EVIDENCE {
            true => format!("{} ... {}", show(start..start + EVIDENCE), show(end - EVIDENCE..end)),
            false => show(start..end),
        };
        let mark = |cut: bool| if cut { "..." } else { "" };
        (number, format!("{}{text}{}", mark(start > line_start), mark(end < line_end)))
    }
}
