//! Putting files on disk so that none is ever half-written.
//!
//! Everything is first written to a staging folder, where a full disk harms nothing, and then
//! renamed into place. The manifest lists old and new files until the last rename is done, so the
//! next run can finish one that was killed.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::drift::{Drift, MANIFEST};
use super::{FileKind, NOTICE, OutputFile, STAGING};
use crate::input::list;
use crate::lock::StagedLock;
use crate::plan::GENERATED;

/// Files on their way into the project. Dropped, it leaves nothing behind.
pub struct Staging<'a> {
    folders: Folders<'a>,
    path: PathBuf,
    had_generated: bool,
}

impl<'a> Staging<'a> {
    /// Clears away what a killed run has left.
    pub fn new(dir: &'a Path) -> Result<Self> {
        let mut folders = Folders { dir, exists: HashMap::new() };
        let (had_generated, path) = (folders.exists(GENERATED)?, dir.join(STAGING));
        if had_generated {
            remove_staging(&path)?;
        }
        StagedLock::remove(dir);
        folders.exists.insert(GENERATED.to_owned(), true);
        Ok(Self { folders, path, had_generated })
    }

    pub fn add(&self, file: &OutputFile) -> Result<()> {
        let path = self.path.join(&file.path);
        let mode = if file.kind == FileKind::Executable { 0o777 } else { 0o666 };
        let create = || {
            if file.kind == FileKind::Link {
                return symlink(OsStr::from_bytes(&file.contents), &path);
            }
            let mut options = OpenOptions::new();
            options.write(true).create_new(true).mode(mode).open(&path)?.write_all(&file.contents)
        };
        let write = || match create() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| create())
            }
            created => created,
        };
        write().with_context(|| format!("cannot write {}; nothing was changed", file.path))
    }

    /// Moves the added files into place and deletes the stale ones. `lock` is replaced first.
    pub fn commit(mut self, drift: &Drift, lock: Option<StagedLock<'_>>) -> Result<()> {
        if !drift.foreign.is_empty() {
            bail!(
                "{} would be replaced, and imagegen did not write it; move it away",
                list(&drift.foreign, "and")
            );
        }
        if drift.is_empty() {
            return lock.map_or(Ok(()), StagedLock::commit);
        }
        let (dir, staging) = (self.folders.dir, &self.path);
        // A copied link that is about to be deleted may give way to a folder.
        self.folders.exists.extend(drift.stale.iter().map(|path| (path.to_string(), false)));
        let added = drift.changed.iter().chain(&drift.missing).filter(|path| ***path != *MANIFEST);
        let moves =
            added.map(|path| self.folders.topmost_new(path)).collect::<Result<BTreeSet<_>>>()?;
        for path in &drift.stale {
            self.folders.topmost_new(path)?;
        }
        let unlisted = drift.stale.iter().filter(|path| !drift.owned_before.contains(*path));
        let both = drift.owned.union(&drift.owned_before).chain(unlisted);
        fs::create_dir_all(staging)
            .and_then(|()| fs::write(staging.join("during"), manifest(both)))
            .and_then(|()| fs::write(staging.join("after"), manifest(&drift.owned)))
            .with_context(|| format!("cannot write {MANIFEST}; nothing was changed"))?;
        lock.map_or(Ok(()), StagedLock::commit)?;

        fs::rename(staging.join("during"), dir.join(MANIFEST))?;
        for path in &drift.stale {
            fs::remove_file(dir.join(&**path)).with_context(|| format!("cannot delete {path}"))?;
            // Only empty folders go, and none that a file is about to be moved into.
            let needed = |folder: &&str| {
                moves.iter().any(|path| Path::new(path).parent() == Some(Path::new(folder)))
            };
            let above = path.rmatch_indices('/').map(|(at, _)| &path[..at]);
            above
                .take_while(|folder| !needed(folder) && fs::remove_dir(dir.join(folder)).is_ok())
                .for_each(drop);
        }
        for path in moves {
            fs::rename(staging.join(path), dir.join(path))
                .with_context(|| format!("cannot write {path}"))?;
        }
        fs::rename(staging.join("after"), dir.join(MANIFEST))?;
        remove_staging(staging)
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        // If this fails, the next run removes it.
        let _ = remove_staging(&self.path);
        if !self.had_generated {
            let _ = fs::remove_dir(self.folders.dir.join(GENERATED));
        }
    }
}

fn remove_staging(staging: &Path) -> Result<()> {
    match fs::remove_dir_all(staging) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot delete {STAGING}")),
    }
}

fn manifest<'a>(paths: impl IntoIterator<Item = &'a Arc<str>>) -> String {
    paths.into_iter().fold(format!("# {NOTICE}\n"), |text, path| text + path + "\n")
}

struct Folders<'a> {
    dir: &'a Path,
    exists: HashMap<String, bool>,
}

impl Folders<'_> {
    fn exists(&mut self, folder: &str) -> Result<bool> {
        if let Some(exists) = self.exists.get(folder) {
            return Ok(*exists);
        }
        let kind = self.dir.join(folder).symlink_metadata().map(|metadata| metadata.file_type());
        if kind.as_ref().is_ok_and(fs::FileType::is_symlink) {
            bail!(
                "{folder} is a link, and imagegen writes only inside the project; replace it with a folder"
            );
        }
        let exists = kind.is_ok_and(|kind| kind.is_dir());
        self.exists.insert(folder.to_owned(), exists);
        Ok(exists)
    }

    /// The topmost folder above `path` that does not exist yet, or else `path`. A new folder is
    /// renamed into place as a whole.
    fn topmost_new<'p>(&mut self, path: &'p str) -> Result<&'p str> {
        for (at, _) in path.match_indices('/') {
            if !self.exists(&path[..at])? {
                return Ok(&path[..at]);
            }
        }
        Ok(path)
    }
}
