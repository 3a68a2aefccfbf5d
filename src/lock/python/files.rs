//! Where the files of locked packages are, and which files a package has.

use anyhow::{Context, Result, bail, ensure};

use super::Locking;
use super::index::{IndexFile, Indexes};
use crate::lock::{Artifact, PythonInputs};

impl Locking<'_> {
    /// The address of a package's file. It fails unless the index still lists it, with its hash.
    pub fn address(&self, package: &Artifact, inputs: &PythonInputs) -> Result<String> {
        let indexes = Indexes::new(self, inputs);
        let origin = package.origin.as_deref();
        let mut files = match origin
            .map(|origin| (origin, inputs.indexes.iter().find(|it| it.name == origin)))
        {
            None => indexes.files(&package.name)?,
            Some((_, Some(index))) => indexes.files_in(index, &package.name)?,
            Some((url, None)) if url.contains("://") => {
                return Ok(indexes.with_login(&self.mirrors.url(url)));
            }
            Some((path, None)) => {
                self.root.join(path).metadata().context("the project no longer has it")?;
                return Ok(self.file_url(path));
            }
        };
        files.retain(|file| package.file.as_deref() == Some(&file.name));
        ensure!(!files.is_empty(), "the index no longer has it");
        match files
            .iter()
            .find(|file| file.sha256.as_ref().is_none_or(|hash| **hash == *package.hash))
        {
            Some(file) => Ok(file.url.clone()),
            None => {
                let now = files.iter().find_map(|file| file.sha256.as_deref()).unwrap_or_default();
                bail!("its hash has changed from {} to {now}", package.hash)
            }
        }
    }

    pub fn verify(&self, package: &Artifact, inputs: &PythonInputs) -> Result<()> {
        let address = self.address(package, inputs)?;
        // No index vouches for a package at an address of its own.
        let is_own =
            |it: &str| it.contains("://") && inputs.indexes.iter().all(|index| index.name != it);
        if package.origin.as_deref().is_some_and(is_own) {
            self.client.probe(&address)?;
        }
        Ok(())
    }

    /// The files of a package that are not withdrawn.
    pub fn listed(&self, name: &str, inputs: &PythonInputs) -> Result<Vec<IndexFile>> {
        let mut files = Indexes::new(self, inputs).files(name)?;
        files.retain(|file| !file.is_yanked);
        Ok(files)
    }
}
