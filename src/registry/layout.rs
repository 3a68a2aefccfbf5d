//! Images on disk: an OCI layout, as a folder or a tar file, or what `docker save` writes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tar::EntryType;

use super::image::{read_document, several};
use super::{Descriptor, Digest, Image, Manifest, ReadLimit, Store};
use crate::compat::Platform;

pub struct Layout {
    files: Files,
    /// Where an old `docker save` archive keeps each blob.
    legacy_paths: BTreeMap<Digest, PathBuf>,
    pub image: Image,
}

enum Files {
    Folder(PathBuf),
    Archive { file: Arc<File>, members: BTreeMap<PathBuf, (u64, u64)> },
}

impl Layout {
    /// `None` when the folder or uncompressed tar file holds no image.
    pub fn at(path: &Path, wanted: Platform) -> Result<Option<Self>> {
        if path.is_dir() {
            return Self::open(Files::Folder(path.to_owned()), wanted);
        }
        ensure!(path.is_file(), "it is not a regular file; save it to one first");
        Self::in_archive(File::open(path)?, wanted)
    }

    pub fn in_archive(file: File, wanted: Platform) -> Result<Option<Self>> {
        let members = members(&file).context("the tar archive is damaged")?;
        Self::open(Files::Archive { file: Arc::new(file), members }, wanted)
    }

    fn open(files: Files, wanted: Platform) -> Result<Option<Self>> {
        let mut legacy_paths = BTreeMap::new();
        let image = if files.has("oci-layout") || (files.has("index.json") && files.has("blobs")) {
            let (index, _) = files.open(Path::new("index.json"))?;
            Image::select(&files, Manifest::read(index).context("cannot read index.json")?, wanted)?
        } else if let Some(saved) = files.saved_images() {
            legacy_image(&files, saved, &mut legacy_paths)?
        } else {
            return Ok(None);
        };
        Ok(Some(Self { files, legacy_paths, image }))
    }

    /// A blob's bytes, for a receiver that checks them itself.
    pub(super) fn unverified(&self, digest: &Digest) -> Result<Slice> {
        let path =
            self.legacy_paths.get(digest).cloned().unwrap_or_else(|| digest.blob_path().into());
        Ok(self.files.open(&path)?.0)
    }
}

impl Store for Layout {
    fn manifest(&self, digest: &Digest) -> Result<Manifest> {
        self.files.manifest(digest)
    }

    fn blob(&self, digest: &Digest) -> Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(digest.verifying(self.unverified(digest)?)))
    }
}

impl Store for Files {
    fn manifest(&self, digest: &Digest) -> Result<Manifest> {
        Manifest::read(self.blob(digest)?).with_context(|| format!("cannot read manifest {digest}"))
    }

    fn blob(&self, digest: &Digest) -> Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(digest.verifying(self.open(digest.blob_path().as_ref())?.0)))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: PathBuf,
    layers: Vec<PathBuf>,
    repo_tags: Option<Vec<String>>,
}

fn legacy_image(
    files: &Files,
    saved: Vec<Saved>,
    paths: &mut BTreeMap<Digest, PathBuf>,
) -> Result<Image> {
    #[derive(Deserialize)]
    struct Document {
        rootfs: Rootfs,
    }
    #[derive(Deserialize)]
    struct Rootfs {
        diff_ids: Vec<Digest>,
    }
    let [saved] = &saved[..] else {
        bail!(several(saved.into_iter().flat_map(|image| image.repo_tags.unwrap_or_default())));
    };
    let config = read_document(files.open(&saved.config)?.0)?;
    let document: Document = serde_json::from_slice(&config).context("its config is damaged")?;
    ensure!(
        document.rootfs.diff_ids.len() == saved.layers.len(),
        "its config and manifest.json disagree about the number of layers"
    );
    let mut describe = |digest: Digest, path: &PathBuf| {
        let size = files.open(path)?.1;
        paths.insert(digest.clone(), path.clone());
        Ok(Descriptor::new(digest, size))
    };
    let config = describe(Digest::of(&config), &saved.config)?;
    let layers = document.rootfs.diff_ids.into_iter().zip(&saved.layers);
    let layers = layers.map(|(unpacked, path)| {
        // Some tools keep layers compressed, and then name each file by its own digest.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let own = format!("sha256:{}", name.trim_end_matches(".tar.gz")).parse();
        describe(own.unwrap_or(unpacked), path)
    });
    Ok(Image { manifest: None, config, layers: layers.collect::<Result<_>>()? })
}

impl Files {
    fn has(&self, name: &str) -> bool {
        match self {
            Self::Folder(folder) => folder.join(name).exists(),
            Self::Archive { members, .. } => members.keys().any(|path| path.starts_with(name)),
        }
    }

    fn saved_images(&self) -> Option<Vec<Saved>> {
        let bytes = read_document(self.open(Path::new("manifest.json")).ok()?.0).ok()?;
        serde_json::from_slice(&bytes).ok().filter(|images: &Vec<_>| !images.is_empty())
    }

    /// A member and its size.
    fn open(&self, name: &Path) -> Result<(Slice, u64)> {
        let missing = || format!("the image lacks {}", name.display());
        let (file, start, size) = match self {
            Self::Folder(folder) => {
                let path = folder.join(inside(name));
                ensure!(path.is_file(), missing());
                let file = File::open(path).with_context(missing)?;
                let size = file.metadata()?.len();
                (Arc::new(file), 0, size)
            }
            Self::Archive { file, members } => {
                let (start, size) = members.get(&inside(name)).with_context(missing)?;
                (Arc::clone(file), *start, *size)
            }
        };
        Ok((Slice { file, at: start, end: start + size }, size))
    }
}

/// The offset and size of each file in a tar archive.
fn members(mut file: &File) -> Result<BTreeMap<PathBuf, (u64, u64)>> {
    let length = file.metadata()?.len();
    file.rewind()?;
    let read_limit = ReadLimit::default();
    let (mut members, mut links) = (BTreeMap::new(), Vec::new());
    for entry in tar::Archive::new(read_limit.meter(file)).entries_with_seek()? {
        let entry = entry?;
        read_limit.grant(0);
        let (path, start) = (inside(&entry.path()?), entry.raw_file_position());
        ensure!(start.saturating_add(entry.size()) <= length, "it ends inside {}", path.display());
        match (entry.header().entry_type(), entry.link_name()?) {
            (EntryType::Regular, _) => drop(members.insert(path, (start, entry.size()))),
            // A layer that occurs twice is saved once.
            (EntryType::Symlink, Some(to)) => {
                links.push((inside(&path.with_file_name(&*to)), path))
            }
            (EntryType::Link, Some(to)) => links.push((inside(&to), path)),
            _ => {}
        }
    }
    for (target, path) in links {
        members.extend(members.get(&target).copied().map(|place| (path, place)));
    }
    Ok(members)
}

/// `path` without `.`, `..` or a leading slash, so that it cannot leave the image.
fn inside(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => clean.push(name),
            Component::ParentDir => drop(clean.pop()),
            _ => {}
        }
    }
    clean
}

/// A part of a file that several threads may read at once.
#[derive(Clone)]
pub(super) struct Slice {
    file: Arc<File>,
    at: u64,
    end: u64,
}

impl Read for Slice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = (self.end - self.at).min(buffer.len() as u64) as usize;
        let size = self.file.read_at(&mut buffer[..most], self.at)?;
        self.at += size as u64;
        Ok(size)
    }
}
