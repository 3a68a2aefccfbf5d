//! Replaces the lock file so that it is never half-written.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::{FILE, Lock, STAGED_FILE};

/// A new lock, safe on disk beside the old one. Dropped, it is deleted.
pub struct StagedLock<'a>(&'a Path);

impl<'a> StagedLock<'a> {
    pub fn new(dir: &'a Path, lock: &Lock) -> Result<Self> {
        let (staged, path, text) = (Self(dir), dir.join(STAGED_FILE), lock.to_text()?);
        let write = || {
            Self::remove(dir);
            let mut file = OpenOptions::new().write(true).create_new(true).open(&path)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()
        };
        write().with_context(|| format!("cannot write {FILE}"))?;
        Ok(staged)
    }

    pub fn commit(self) -> Result<()> {
        fs::rename(self.0.join(STAGED_FILE), self.0.join(FILE))
            .with_context(|| format!("cannot write {FILE}"))
    }

    pub fn remove(dir: &Path) {
        let _ = fs::remove_file(dir.join(STAGED_FILE));
    }
}

impl Drop for StagedLock<'_> {
    fn drop(&mut self) {
        Self::remove(self.0);
    }
}
