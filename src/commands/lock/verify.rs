//! `lock --verify`: does every pin still download?

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::Serialize;

use super::Locker;
use crate::commands::addresses::{AT_ONCE, Addresses};
use crate::input::parsed;
use crate::lock::{Artifact, Dependency, Pin, git};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Download each file, and compare its hash.
    Hashes,
    /// Only ask whether it is there, and of the same size.
    Links,
}

#[derive(Debug, Serialize)]
pub struct Verified {
    pub checked: usize,
    pub broken: Vec<Broken>,
}

#[derive(Debug, Serialize)]
pub struct Broken {
    pub pin: String,
    pub message: String,
}

impl Locker<'_> {
    pub fn verify(&self, depth: Depth) -> Result<Verified> {
        let plan = self.project.plan()?;
        let (mut checks, mut unpinned) = (BTreeMap::new(), BTreeMap::new());
        for recipe in plan.tags.iter().map(|tag| &tag.recipe) {
            unpinned.extend(recipe.missing.iter().map(|missing| {
                (missing.to_string(), "it is not pinned; run `imagegen lock`".to_owned())
            }));
            for pin in &recipe.pins {
                let Pin { dependency, artifacts } = pin;
                let named = |artifact| Some((name(dependency, artifact)?, (pin, artifact)));
                checks.extend(artifacts.iter().filter_map(named));
            }
        }
        let addresses = self.addresses();
        let run = |(name, (pin, artifact)): (&String, &(&Pin, &Artifact))| {
            (self.progress)(format!("Checking {name}"));
            Some((
                name.clone(),
                format!("{:#}", self.check(&pin.dependency, artifact, depth, &addresses).err()?),
            ))
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(AT_ONCE).build()?;
        let failed: Vec<_> = pool.install(|| checks.par_iter().filter_map(run).collect());
        let broken =
            unpinned.into_iter().chain(failed).map(|(pin, message)| Broken { pin, message });
        Ok(Verified { checked: checks.len(), broken: broken.collect() })
    }

    fn check(
        &self,
        dependency: &Dependency,
        artifact: &Artifact,
        depth: Depth,
        addresses: &Addresses,
    ) -> Result<()> {
        let hash = &*artifact.hash;
        match dependency {
            Dependency::Image { name, .. } => self.digest(&format!("{name}@{hash}")).map(drop),
            Dependency::Git { url, .. } => {
                git::commit(&self.mirrored(url), &parsed(hash)?).map(drop)
            }
            Dependency::Conda(inputs) => addresses.conda(&inputs.key(), hash).map(drop),
            Dependency::Python(inputs) => self.python().verify(artifact, inputs),
            Dependency::File { url, .. } => self.check_file(&self.mirrored(url), artifact, depth),
            Dependency::Debs { base, .. } => {
                let set = self.project.lock.deb.get(&base.key());
                let package =
                    set.and_then(|set| set.packages.iter().find(|it| *it.sha256 == *hash));
                let package = package.context("it is not locked")?;
                addresses.deb(base, package, |url| self.check_file(url, artifact, depth))
            }
            Dependency::Snapshot(_) | Dependency::Release { .. } => Ok(()),
        }
    }

    fn check_file(&self, url: &str, artifact: &Artifact, depth: Depth) -> Result<()> {
        if depth == Depth::Links {
            let sizes = self.client.probe(url)?.zip(artifact.size);
            ensure!(sizes.is_none_or(|(now, was)| now == was), "its size has changed");
        } else {
            let (was, now) = (&*artifact.hash, self.client.hash_afresh(url)?.sha256);
            ensure!(now == was, "its hash has changed from {was} to {now}");
        }
        Ok(())
    }
}

/// What the report calls an artifact; `None` if it is not checked. Each name is checked once, so a
/// conda set, which micromamba checks as a whole, has one name for all of its packages.
fn name(dependency: &Dependency, artifact: &Artifact) -> Option<String> {
    match dependency {
        Dependency::Image { name, .. } => Some(format!("{name}@{}", artifact.hash)),
        Dependency::Git { url, .. } => Some(format!("{url}#{}", artifact.hash)),
        Dependency::File { .. } | Dependency::Python(_) | Dependency::Debs { .. } => {
            artifact.immutable_name()
        }
        Dependency::Conda(inputs) => Some(format!("[conda.{}]", inputs.key())),
        Dependency::Snapshot(_) | Dependency::Release { .. } => None,
    }
}
