//! Keeps other runs of `render` and `lock` out of a project.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

pub struct FolderLock(#[expect(dead_code, reason = "closing it releases the lock")] fs::File);

impl FolderLock {
    pub fn wait(dir: &Path, waiting: impl FnOnce()) -> Result<Self> {
        let folder =
            fs::File::open(dir).with_context(|| format!("cannot open {}", dir.display()))?;
        // A file system without locks gives another error, and then there is nothing to wait for.
        if let Err(fs::TryLockError::WouldBlock) = folder.try_lock() {
            waiting();
            folder.lock()?;
        }
        Ok(Self(folder))
    }
}
