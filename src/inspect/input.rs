//! Reads the image, wheel, folder or file that the user names into a tree of files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail, ensure};

use super::archive;
use super::binary::{self, Binary, StreamReader};
use super::layer_cache;
use super::printable;
use super::tree::{Access, Content, Layer, Node, Tree};
use crate::compat::Platform;
use crate::files::{Compression, decompress};
use crate::net::Progress;
use crate::registry::{Config, Digest, Image, Layout, Store};

/// Layers read at once. Each reader may hold 64 MiB.
const READERS: usize = 2;

pub struct Input {
    pub(super) tree: Tree,
    pub(super) kind: InputKind,
    pub config: Config,
    pub digest: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum InputKind {
    /// A whole file system, in which the loader must find everything but the driver.
    System,
    /// Files that will be installed on some system.
    Loose,
    /// A wheel or a conda package.
    Package,
    /// One binary, and the name it was given by.
    File(String),
}

impl Input {
    pub fn open(path: &Path, platform: Platform, show_progress: bool) -> Result<Self> {
        let image = |layout: Layout| Self::of_image(&layout, &layout.image, show_progress);
        if path.is_dir() {
            return Layout::at(path, platform)?.map_or_else(|| Self::of_folder(path), image);
        }
        ensure!(fs::metadata(path)?.is_file(), "it is not a regular file; save it to one first");
        let mut file = File::open(path)?;
        let mut start = Vec::new();
        file.by_ref().take(512).read_to_end(&mut start)?;
        if start.starts_with(binary::MAGIC) {
            return Self::of_binary(path, &file);
        }
        if start.starts_with(b"PK") {
            let files = match path.extension().is_some_and(|ending| ending == "conda") {
                true => archive::read_conda(&file)?,
                false => archive::read_zip(file)?,
            };
            return Ok(Self::of_files(tree_of(&files), Some(InputKind::Package)));
        }
        let is_compressed = Compression::of(&start) != Compression::None;
        if !is_compressed && start.get(257..262) != Some(b"ustar") {
            bail!("it is not an ELF file, a wheel, or a tar archive (plain, gzip, bzip2 or zstd)");
        }
        if !is_compressed && let Some(layout) = Layout::in_archive(file, platform)? {
            return image(layout);
        }
        let files = archive::read_tar(|| Ok(File::open(path)?), &mut StreamReader::new())?;
        let marks_image = |path: &str| matches!(path, "/oci-layout" | "/manifest.json");
        if is_compressed
            && files.iter().any(|(path, _)| marks_image(path))
            && let Some(layout) = Layout::in_archive(decompressed(path)?, platform)?
        {
            return image(layout);
        }
        let is_conda = files.iter().any(|(path, _)| path == "/info/index.json");
        Ok(Self::of_files(tree_of(&files), is_conda.then_some(InputKind::Package)))
    }

    pub fn of_image(store: &dyn Store, image: &Image, show_progress: bool) -> Result<Self> {
        Self::of_layers(store, image, show_progress, false)
    }

    /// Of an image that an engine has just written. Layers that were read before are not read again.
    pub fn of_built(layout: &Layout, show_progress: bool) -> Result<Self> {
        Self::of_layers(layout, &layout.image, show_progress, true)
    }

    fn of_layers(
        store: &dyn Store,
        image: &Image,
        show_progress: bool,
        remembers: bool,
    ) -> Result<Self> {
        let config = image.read_config(store)?;
        let limit = archive::largest_archive()?;
        image.layers.iter().try_for_each(|layer| archive::check_size(layer.size, limit))?;
        let mut tree = Tree::default();
        for layer in read_layers(store, image, show_progress, remembers)? {
            tree.apply(&layer);
        }
        Ok(Self { tree, kind: InputKind::System, config, digest: image.digest() })
    }

    fn of_files(tree: Tree, kind: Option<InputKind>) -> Self {
        let is_system = ["/usr", "/opt"].iter().any(|top| tree.below(top).next().is_some())
            || tree.file("/etc/ld.so.conf").is_some();
        let kind = kind.unwrap_or(if is_system { InputKind::System } else { InputKind::Loose });
        Self { tree, kind, config: Config::default(), digest: None }
    }

    fn of_binary(path: &Path, file: &File) -> Result<Self> {
        let binary = binary::read_file(file)?
            .context("it is an ELF file, but no program or shared library")?;
        let real = fs::canonicalize(path)?;
        let name = printable(real.file_name().unwrap_or_default().as_bytes());
        let mut tree = Tree::default();
        tree.insert(&format!("/{name}"), Node::File(Content::of(Some(binary)), Access::default()));
        Ok(Self::of_files(tree, Some(InputKind::File(printable(path.as_os_str().as_bytes())))))
    }

    fn of_folder(root: &Path) -> Result<Self> {
        let mut tree = Tree::default();
        let mut folders = vec![(root.to_owned(), String::new())];
        while let Some((folder, inside)) = folders.pop() {
            let entries = fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
            for entry in entries.with_context(|| format!("cannot list {}", folder.display()))? {
                let path = format!("{inside}/{}", printable(entry.file_name().as_bytes()));
                let kind = entry.file_type()?;
                if kind.is_symlink() {
                    let target = printable(fs::read_link(entry.path())?.as_os_str().as_bytes());
                    tree.insert(&path, Node::Link(target.into()));
                } else if kind.is_file() {
                    let content = read_loose(&entry.path(), &path).unwrap_or_else(|error| {
                        Content::of(Some(Binary::unreadable(format!("cannot be opened ({error})"))))
                    });
                    tree.insert(&path, Node::File(content, Access::default()));
                } else if kind.is_dir() && !matches!(&*path, "/proc" | "/sys" | "/dev") {
                    tree.insert(&path, Node::Folder(Access::default()));
                    folders.push((entry.path(), path));
                }
            }
        }
        Ok(Self::of_files(tree, None))
    }

    /// A path of the tree, as the user would write it.
    pub(super) fn shown<'a>(&'a self, path: &'a str) -> &'a str {
        match &self.kind {
            InputKind::System => path,
            InputKind::Loose | InputKind::Package => path.trim_start_matches('/'),
            InputKind::File(name) => name,
        }
    }
}

fn read_loose(on_disk: &Path, path: &str) -> io::Result<Content> {
    let file = File::open(on_disk)?;
    if Content::is_setting(path, file.metadata()?.len()) {
        return Ok(Content::Text(fs::read(on_disk)?.into()));
    }
    binary::read_file(&file).map(Content::of)
}

fn tree_of(layer: &Layer) -> Tree {
    let mut tree = Tree::default();
    tree.apply(layer);
    tree
}

/// Decompresses to a temporary file. An image archive lists its layers last, so it cannot be
/// streamed.
fn decompressed(path: &Path) -> Result<File> {
    let mut file = tempfile::tempfile().context("cannot create a temporary file")?;
    io::copy(&mut decompress(File::open(path)?)?, &mut file)?;
    file.rewind()?;
    Ok(file)
}

fn read_layers(
    store: &dyn Store,
    image: &Image,
    show_progress: bool,
    remembers: bool,
) -> Result<Vec<Layer>> {
    let progress = Progress::new(
        "inspecting",
        Some(image.layers.iter().map(|layer| layer.size).sum()),
        show_progress,
    );
    let mut largest_first: Vec<_> = image.layers.iter().enumerate().collect();
    largest_first.sort_by_key(|(_, layer)| std::cmp::Reverse(layer.size));
    let next = AtomicUsize::new(0);
    let results = Mutex::new(BTreeMap::new());
    let work = || {
        let mut reader = StreamReader::new();
        while let Some((index, layer)) = largest_first.get(next.fetch_add(1, Ordering::Relaxed)) {
            let open = || Ok(progress.reading(store.blob(&layer.digest)?));
            let known = remembers.then(|| layer_cache::load(layer)).flatten();
            let result = known.map(Ok).unwrap_or_else(|| {
                let files = archive::read_tar(open, &mut reader)?;
                remembers.then(|| layer_cache::save(layer, &files));
                anyhow::Ok(files)
            });
            if result.is_err() {
                next.store(largest_first.len(), Ordering::Relaxed);
            }
            let result =
                result.with_context(|| format!("cannot read layer {}", layer.digest.short()));
            results.lock().expect("nothing panics under this lock").insert(index, result);
        }
    };
    std::thread::scope(|scope| (0..READERS).for_each(|_| drop(scope.spawn(work))));
    results.into_inner().expect("nothing panics under this lock").into_values().collect()
}
