//! `lock --update`: removes pins, so that they are chosen again.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::{Broken, Locker, changed_hash};
use crate::catalog::{Catalog, Source};
use crate::input::{Url, did_you_mean, normalize_name};
use crate::lock::{Artifact, Choices, DebSet, Dependency, Lock, Pin, git_key};
use crate::plan::{Plan, Tag};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Update {
    Nothing,
    Everything,
    /// Components, images of the matrix, packages, `archs` or `snapshot`.
    Only(Vec<String>),
}

impl Update {
    pub(super) fn frees(&self, name: &str) -> bool {
        let plain = |name: &str| normalize_name(name).replace('_', "-");
        match self {
            Self::Nothing => false,
            Self::Everything => true,
            Self::Only(names) => names.iter().any(|it| plain(it) == plain(name)),
        }
    }

    /// Whether every system package is chosen again.
    pub(super) fn moves_system(&self) -> bool {
        self.frees("os") || self.frees("snapshot")
    }

    /// Whether all of an image is chosen again. A name that is also a component's means the component.
    fn frees_image(&self, image: &str, catalog: &Catalog) -> bool {
        *self == Self::Everything || (self.frees(image) && catalog.axes().all(|axis| axis != image))
    }

    /// Whether one of the names stands for `pin`, which is one of `tag`'s.
    fn names(&self, pin: &Pin, tag: &Tag, lock: &Lock) -> bool {
        match &pin.dependency {
            Dependency::Image { name, .. } => self.frees("os") || self.frees(name),
            Dependency::Snapshot(_) => self.moves_system(),
            Dependency::Debs { base, asked } => {
                let set = lock.deb.get(&base.key()).filter(|_| asked.is_empty());
                set.is_some_and(|set| self.moves_system() || set.names().any(|it| self.frees(it)))
            }
            Dependency::Git { url, .. } | Dependency::File { url, .. } => {
                is_freed_source(tag, url, self)
                    || tag.recipe.steps.packages_at(url).any(|name| self.frees(name))
            }
            Dependency::Python(_) | Dependency::Conda(_) => {
                pin.artifacts.iter().any(|package| self.frees(&package.name))
            }
            Dependency::Release { .. } => false,
        }
    }
}

impl Locker<'_> {
    pub(super) fn unpin(&mut self, update: &Update) -> Result<()> {
        if *update == Update::Nothing {
            return Ok(());
        }
        let before = self.project.plan()?;
        self.refuse_unknown(update, &before)?;
        for (image, requests) in &mut self.project.lock.choices {
            let whole = update.frees_image(image, &self.project.catalog);
            requests
                .values_mut()
                .for_each(|choices| if whole { choices.clear() } else { free(choices, update) });
        }
        // The choices decide which pins are in use, so those are looked at only now.
        let plan = self.project.plan()?;
        let mut freed: BTreeMap<&Dependency, &Pin> = BTreeMap::new();
        for tag in &plan.tags {
            let is_whole = update.frees_image(&tag.image, &self.project.catalog);
            for pin in tag
                .recipe
                .pins
                .iter()
                .filter(|pin| is_whole || update.names(pin, tag, &self.project.lock))
            {
                freed.insert(&pin.dependency, pin);
                self.afresh.extend(is_whole.then(|| pin.dependency.clone()));
            }
        }
        for pin in freed.into_values() {
            if let Err(error) = self.unpin_one(pin, &plan, update) {
                self.stuck.push(Broken {
                    pin: pin.dependency.to_string(),
                    message: format!("{error:#}"),
                });
            }
        }
        Ok(())
    }

    /// An image or a date is looked up at once, since without it the catalog's would be taken.
    fn unpin_one(&mut self, pin: &Pin, plan: &Plan, update: &Update) -> Result<()> {
        let lock = &mut self.project.lock;
        match &pin.dependency {
            Dependency::Image { has_own_digest: true, .. } | Dependency::Release { .. } => {}
            Dependency::Image { name, .. } => {
                (self.progress)(format!("Looking up {name}"));
                self.pin(&pin.dependency, plan, update)?;
            }
            Dependency::Snapshot(_) => self.pin(&pin.dependency, plan, update)?,
            Dependency::Git { url, rev } => drop(lock.git.remove(&git_key(url, rev))),
            Dependency::Python(inputs) => drop(lock.python.remove(&inputs.key())),
            Dependency::Conda(inputs) => drop(lock.conda.remove(&inputs.key())),
            Dependency::Debs { base, .. } => drop(lock.deb.remove(&base.key())),
            // A file never moves, so an update only confirms it.
            Dependency::File { url, declared } => {
                let now = match declared {
                    Some(hash) => hash.clone(),
                    None => {
                        (self.progress)(format!("Reading {url}"));
                        self.hash(url)?.sha256
                    }
                };
                if let Some(locked) = pin.artifacts.iter().find(|locked| *locked.hash != *now) {
                    return Err(changed_hash(url, &locked.hash, &now));
                }
            }
        }
        Ok(())
    }

    fn refuse_unknown(&self, update: &Update, plan: &Plan) -> Result<()> {
        let Update::Only(names) = update else { return Ok(()) };
        let lock = &self.old;
        let packages: Vec<Artifact> = lock.artifacts().filter(Artifact::is_package).collect();
        let of_tags =
            plan.tags.iter().flat_map(|tag| tag.recipe.components.keys().chain([&tag.image]));
        let known: BTreeSet<&str> = of_tags
            .chain(lock.images.keys())
            .map(String::as_str)
            .chain(packages.iter().map(|package| &*package.name))
            .chain(lock.python.values().flat_map(|set| &set.git).map(|package| &*package.name))
            .chain(lock.deb.values().flat_map(DebSet::names))
            .chain(["archs", "snapshot"])
            .collect();
        let is_known = |name: &&String| {
            known.iter().any(|known| Update::Only(vec![name.to_string()]).frees(known))
        };
        match names.iter().find(|name| !is_known(name)) {
            Some(name) => {
                bail!("the lock holds nothing called `{name}`; {}", did_you_mean(name, known))
            }
            None => Ok(()),
        }
    }
}

/// Removes the named choices. Other components keep their versions, but may need another build.
fn free(choices: &mut Choices, update: &Update) {
    if !choices.keys().any(|name| update.frees(name)) {
        return;
    }
    let moves_builds = choices.keys().any(|name| {
        update.frees(name) && !["archs", "os", "gcc", "python"].contains(&name.as_str())
    });
    choices.retain(|name, _| !update.frees(name));
    for (_, choice) in choices.iter_mut().filter(|(name, _)| moves_builds && *name != "archs") {
        choice.truncate(choice.find(' ').unwrap_or(choice.len()));
    }
}

fn is_freed_source(tag: &Tag, url: &Url, update: &Update) -> bool {
    let mut builds = tag.recipe.builds().iter().filter(|build| update.frees(&build.component));
    builds.any(|build| {
        let mut sources = build.source.iter().chain(build.extra_sources.values());
        build.downloads.iter().any(|download| download.url == *url)
            || sources.any(|source| match source {
                Source::Git { url: own, .. } => own == url,
                Source::Archive(download) => download.url == *url,
                Source::Path(_) => false,
            })
    })
}
