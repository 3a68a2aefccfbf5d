//! Layers and wheels, streamed: each file is looked at as it goes by, and none is unpacked.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use anyhow::{Context, Result, ensure};
use tar::EntryType;

use super::binary::{Attempt, StreamReader};
use super::printable;
use super::tree::{Access, Content, Entry, Layer, Node, absolute};
use crate::files::decompress;
use crate::input::Size;
use crate::net::bytes;
use crate::registry::ReadLimit;

/// The memory that the names and settings of one archive may take.
const LARGEST_LISTING: usize = 512 << 20;
const LONGEST_PATH: usize = 4096;
/// Linux reads this much of a script to find its interpreter.
const LONGEST_SHEBANG: u64 = 256;

/// The most that one layer or archive may unpack to.
pub fn largest_archive() -> Result<u64> {
    Size::of_variable("IMAGEGEN_MAX_LAYER_GB", 64).map(|size| size.0)
}

pub fn check_size(size: u64, limit: u64) -> Result<()> {
    ensure!(
        size <= limit,
        "it unpacks to more than the limit of {}; IMAGEGEN_MAX_LAYER_GB raises that",
        bytes(limit)
    );
    Ok(())
}

/// Gives `visit` each entry of a tar stream, and then reads to its end, where checksums are checked.
pub fn walk_tar(
    input: impl Read,
    mut visit: impl FnMut(String, &mut tar::Entry<&mut dyn Read>) -> Result<()>,
) -> Result<()> {
    let limit = largest_archive()?;
    let read_limit = ReadLimit::default();
    let mut plain = decompress(input)?;
    let mut metered = read_limit.meter(&mut plain);
    let mut archive = tar::Archive::new(&mut metered as &mut dyn Read);
    let mut total: u64 = 0;
    for entry in archive.entries()? {
        // The crate's own message quotes the bytes that it took for a name.
        let mut entry = entry.map_err(|error| {
            let message = printable(error.to_string().as_bytes());
            let short = message.split(" when getting").next().unwrap_or_default();
            anyhow::anyhow!(
                "not a sound tar archive: {}",
                short.chars().take(200).collect::<String>()
            )
        })?;
        total = total.saturating_add(entry.size()).saturating_add(512);
        check_size(total, limit)?;
        read_limit.grant(entry.size());
        ensure!(
            entry.path_bytes().len() <= LONGEST_PATH,
            "it holds a path that Linux would refuse"
        );
        let path = absolute(&entry.path_bytes());
        visit(path.clone(), &mut entry).with_context(|| format!("cannot read {path}"))?;
    }
    let rest = io::copy(&mut plain.take(limit - total + 1), &mut io::sink())?;
    check_size(total + rest, limit)
}

/// Reads the tar stream that `open` gives: once, but for the rare binary that needs another look.
pub fn read_tar<R: Read>(open: impl Fn() -> Result<R>, reader: &mut StreamReader) -> Result<Layer> {
    let mut layer = Layer::new();
    let mut unfinished = BTreeMap::new();
    let mut listing = 0;
    walk_tar(open()?, |path, entry| {
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        let node = match entry.header().entry_type() {
            EntryType::Directory => Entry::Node(Node::Folder(access(entry.header()))),
            EntryType::Symlink => Entry::Node(Node::Link(printable(&target).into())),
            EntryType::Link => Entry::HardLink(absolute(&target)),
            _ => {
                let size = entry.size();
                let content = read_content(reader, entry, &path, size, Attempt::default())?;
                let content = content.unwrap_or_else(|attempt| {
                    unfinished.insert(layer.len(), attempt);
                    Content::Other
                });
                Entry::Node(Node::File(content, access(entry.header())))
            }
        };
        listing += 128 + path.len() + target.len() + weight(&node);
        ensure!(listing <= LARGEST_LISTING, "its list of files is over the limit of 512 MiB");
        layer.push((path, node));
        Ok(())
    })?;
    while !unfinished.is_empty() {
        let mut due = std::mem::take(&mut unfinished);
        let mut index = 0;
        walk_tar(open()?, |path, entry| {
            if let Some(attempt) = due.remove(&index) {
                let size = entry.size();
                match read_content(reader, entry, &path, size, attempt)? {
                    Ok(content) => {
                        layer[index].1 = Entry::Node(Node::File(content, access(entry.header())))
                    }
                    Err(attempt) => drop(unfinished.insert(index, attempt)),
                }
            }
            index += 1;
            Ok(())
        })?;
        ensure!(due.is_empty(), "it changed while it was read");
    }
    Ok(layer)
}

/// Some writers leave the owner's fields blank, which means root.
fn access(header: &tar::Header) -> Access {
    let id = |field: io::Result<u64>| field.ok().and_then(|id| id.try_into().ok()).unwrap_or(0);
    Access { mode: header.mode().unwrap_or(0), uid: id(header.uid()), gid: id(header.gid()) }
}

/// A `.conda` file is an uncompressed zip around `pkg-NAME.tar.zst`.
pub fn read_conda(file: &File) -> Result<Layer> {
    let mut archive = zip::ZipArchive::new(file).context("the zip archive is damaged")?;
    let position =
        archive.file_names().position(|name| name.is_ok_and(|name| name.starts_with("pkg-")));
    let member = archive.by_index_raw(position.context("it holds no conda package")?)?;
    let (start, size) =
        (member.data_start().context("the zip archive is damaged")?, member.compressed_size());
    let open = || {
        let mut file = file;
        file.seek(io::SeekFrom::Start(start))?;
        Ok(file.take(size))
    };
    read_tar(open, &mut StreamReader::new())
}

pub fn read_zip(file: File) -> Result<Layer> {
    let mut archive = zip::ZipArchive::new(BufReader::with_capacity(1 << 16, file))
        .context("the zip archive is damaged")?;
    let limit = largest_archive()?;
    let mut total: u64 = 0;
    for index in 0..archive.len() {
        total = total.saturating_add(archive.by_index_raw(index)?.size());
        check_size(total, limit)?;
    }
    let mut reader = StreamReader::new();
    let mut layer = Layer::new();
    for index in 0..archive.len() {
        let path = absolute(archive.by_index_raw(index)?.name_raw());
        let mut read = |attempt| -> Result<_> {
            let mut member = archive.by_index(index)?;
            if member.is_dir() {
                return Ok(Ok(Node::Folder(Access::default())));
            }
            let size = member.size();
            let content = read_content(&mut reader, &mut member, &path, size, attempt)?;
            if let Ok(Content::Binary(_)) = content {
                // Reaching the end is what checks the member's CRC.
                ensure!(member.read(&mut [0])? == 0, "it is longer than the archive says");
            }
            Ok(content.map(|content| Node::File(content, Access::default())))
        };
        let mut attempt = Attempt::default();
        let node = loop {
            match read(attempt)
                .with_context(|| format!("cannot read {}", path.trim_start_matches('/')))?
            {
                Ok(node) => break node,
                Err(again) => attempt = again,
            }
        };
        layer.push((path, Entry::Node(node)));
    }
    Ok(layer)
}

fn read_content(
    reader: &mut StreamReader,
    input: &mut dyn Read,
    path: &str,
    size: u64,
    attempt: Attempt,
) -> io::Result<Result<Content, Attempt>> {
    if Content::is_setting(path, size) {
        let mut text = Vec::new();
        input.take(size).read_to_end(&mut text)?;
        return Ok(Ok(Content::Text(text.into())));
    }
    let mut start = Vec::new();
    input.take(LONGEST_SHEBANG).read_to_end(&mut start)?;
    if let Some(line) =
        start.strip_prefix(b"#!").and_then(|rest| rest.split(|byte| *byte == b'\n').next())
    {
        return Ok(Ok(Content::Script(String::from_utf8_lossy(line).into())));
    }
    Ok(reader.read(&mut start.chain(input), size, attempt)?.map(Content::of))
}

fn weight(entry: &Entry) -> usize {
    match entry {
        Entry::Node(Node::File(Content::Text(text), _)) => text.len(),
        Entry::Node(Node::File(Content::Script(line), _)) => line.len(),
        Entry::Node(Node::File(Content::Binary(binary), _)) => {
            binary.linking.needs.iter().map(String::len).sum::<usize>()
                + 256 * binary.kernels.groups.len()
        }
        _ => 0,
    }
}
