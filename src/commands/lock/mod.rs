//! `lock`: the one command that pins from the network.

mod changes;
mod contents;
mod deb_set;
mod debs;
mod measuring;
mod releases;
mod update;
mod verify;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, ensure};

pub use changes::Change;
pub use update::Update;
pub use verify::{Broken, Depth, Verified};

use super::addresses::Addresses;
use crate::input::{Sha256, Timestamp, Url, parsed};
use crate::lock::StagedLock;
use crate::lock::{self, Artifact, Dependency, FilePin, Lock, conda, git, git_key, python};
use crate::net::Client;
use crate::plan::{Plan, Project};
use crate::registry::{Reference, Repository};

pub struct Locker<'a> {
    project: Project,
    /// The lock as it is on disk.
    old: Lock,
    /// The package sets to lock with no regard to earlier versions.
    afresh: BTreeSet<Dependency>,
    /// What could not be updated, and why. It keeps its pin.
    pub stuck: Vec<Broken>,
    pub warnings: Vec<String>,
    /// A recipe installs system packages that are not locked.
    pub leaves_system_packages: bool,
    client: Client,
    progress: &'a (dyn Fn(String) + Sync),
    shows_bars: bool,
}

impl<'a> Locker<'a> {
    pub fn new(
        project: Project,
        progress: &'a (dyn Fn(String) + Sync),
        shows_bars: bool,
    ) -> Result<Self> {
        Ok(Self {
            old: project.lock.clone(),
            project,
            afresh: BTreeSet::new(),
            stuck: Vec::new(),
            warnings: Vec::new(),
            leaves_system_packages: false,
            client: Client::new()?,
            progress,
            shows_bars,
        })
    }

    /// Pins what is missing and moves what `update` names. The file is written once, at the end.
    pub fn lock(&mut self, update: &Update) -> Result<Vec<Change>> {
        self.project.is_locking = true;
        self.find_releases(update)?;
        self.forget_template_debs();
        self.unpin(update)?;
        // One pin can lead to more, as a manifest does, so this takes several rounds.
        let mut failures: BTreeMap<Dependency, String> = BTreeMap::new();
        let mut tried = BTreeSet::new();
        let plan = loop {
            let plan = self.project.plan()?;
            let missing: BTreeSet<&Dependency> =
                plan.tags.iter().flat_map(|tag| &tag.recipe.missing).collect();
            if missing.is_empty() {
                break plan;
            }
            let failed = missing
                .iter()
                .filter_map(|it| Some(format!("cannot pin {it}: {}", failures.get(*it)?)));
            let failed: Vec<String> = failed.collect();
            ensure!(failed.is_empty(), "{}\n\n{} is as it was", failed.join("\n\n"), lock::FILE);
            // A tag's other packages decide which system packages it needs, so those come last.
            let (last, first): (Vec<_>, Vec<_>) =
                missing.into_iter().partition(|it| matches!(it, Dependency::Debs { .. }));
            for missing in if first.is_empty() { last } else { first } {
                (self.progress)(format!("Pinning {missing}"));
                // Two images can share a set, and allow different files of it.
                if !tried.insert(missing.clone()) {
                    failures.insert(
                        missing.clone(),
                        "images with the same requirements have different `--hash` options"
                            .to_owned(),
                    );
                } else if let Err(error) = self.pin(missing, &plan, update) {
                    failures.insert(missing.clone(), format!("{error:#}"));
                }
            }
            self.fall_back(&plan, &failures);
        };
        let stuck =
            failures.into_iter().map(|(pin, message)| Broken { pin: pin.to_string(), message });
        self.stuck.extend(stuck);

        let plan = self.pin_template_debs(plan, update)?;
        self.read_contents(&plan)?;
        let measured = self.measure(&plan)?;
        self.project.lock.measured.extend(measured);
        self.leaves_system_packages = !self.project.matrix.lock.system_packages
            && plan.tags.iter().any(|tag| tag.recipe.steps.needs_fetch());
        let new = plan.lock(&self.project.lock);
        if new != self.old || !self.project.dir.join(lock::FILE).exists() {
            StagedLock::new(&self.project.dir, &new)?.commit()?;
        }
        Ok(changes::between(&self.old, &new))
    }

    /// Gives the tags that wait for a failed pin the choices and the pins that they had.
    fn fall_back(&mut self, plan: &Plan, failures: &BTreeMap<Dependency, String>) {
        let lock = &mut self.project.lock;
        for tag in plan
            .tags
            .iter()
            .filter(|tag| tag.recipe.missing.iter().any(|it| failures.contains_key(it)))
        {
            let request = &tag.recipe.request;
            if let Some(old) = self.old.choices.get(&tag.image).and_then(|image| image.get(request))
            {
                lock.choices
                    .entry(tag.image.clone())
                    .or_default()
                    .insert(request.clone(), old.clone());
                lock.fill_from(&self.old);
            }
        }
    }

    /// Looks `dependency` up, and puts the answer in the lock.
    fn pin(&mut self, dependency: &Dependency, plan: &Plan, update: &Update) -> Result<()> {
        let is_afresh = self.afresh.contains(dependency);
        let stays = |package: &str| !is_afresh && !update.frees(package);
        match dependency {
            Dependency::Image { name, .. } => {
                self.project.lock.images.insert(name.clone(), self.digest(name)?);
            }
            Dependency::File { url, .. } => {
                self.project.lock.files.insert(url.to_string(), self.hash(url)?);
            }
            Dependency::Git { url, rev } => {
                let commit = git::commit(&self.mirrored(url), rev)?;
                self.project.lock.git.insert(git_key(url, rev), commit);
            }
            Dependency::Snapshot(system) => {
                self.project.lock.snapshots.insert(system.clone(), today()?);
            }
            Dependency::Debs { base, .. } => self.pin_debs(base, plan, update, BTreeMap::new())?,
            Dependency::Release { version, .. } => {
                let manifest =
                    self.manifest_on_record(version).context("the catalog names no manifest")?;
                self.add_toolkit(version, &manifest.url.clone())?;
            }
            Dependency::Python(inputs) => {
                let sets =
                    self.old.python.values().filter(|set| set.inputs.python == inputs.python);
                let nearest =
                    most_alike(sets, |set| &set.inputs.requirements, &inputs.requirements);
                let earlier = nearest.into_iter().flat_map(lock::PythonSet::all);
                let earlier: Vec<_> = earlier.filter(|package| stays(&package.name)).collect();
                let set = self.python().lock(inputs, &earlier)?;
                refuse_changed_packages(&self.old, set.all().map(Artifact::pip))?;
                self.project.lock.python.insert(inputs.key(), set);
            }
            Dependency::Conda(inputs) => {
                let nearest =
                    most_alike(self.old.conda.values(), |set| &set.inputs.specs, &inputs.specs);
                let earlier = nearest.into_iter().flat_map(|set| &set.packages);
                let earlier: Vec<_> = earlier.filter(|package| stays(&package.name)).collect();
                let set = conda::lock(inputs, &earlier, &self.project.matrix.mirrors)?;
                refuse_changed_packages(&self.old, set.packages.iter().map(Artifact::conda))?;
                self.project.lock.conda.insert(inputs.key(), set);
            }
        }
        Ok(())
    }

    fn mirrored(&self, url: &str) -> String {
        self.project.matrix.mirrors.url(url)
    }

    fn python(&self) -> python::Locking<'_> {
        self.addresses().python()
    }

    fn addresses(&self) -> Addresses<'_> {
        Addresses::new(&self.project, &self.client, self.shows_bars)
    }

    /// `name` may carry a digest, which then has to exist.
    fn digest(&self, name: &str) -> Result<Sha256> {
        let reference: Reference = parsed(&self.project.matrix.mirrors.image(name))?;
        let digest = Repository::new(&self.client, &reference)?.resolve()?;
        parsed(digest.context("the registry has no such image")?.hex())
    }

    fn hash(&self, url: &Url) -> Result<FilePin> {
        let file = self.client.hash(&self.mirrored(url), self.shows_bars)?;
        Ok(FilePin { sha256: parsed(&file.sha256)?, size: Some(file.size) })
    }
}

fn today() -> Result<Timestamp> {
    parsed(&jiff::Timestamp::now().strftime("%Y-%m-%d").to_string())
}

/// The set of the old lock that is most like the wanted one, so that its versions can be kept.
fn most_alike<'s, S, T: PartialEq + 's>(
    sets: impl Iterator<Item = &'s S>,
    inputs: fn(&S) -> &Vec<T>,
    wanted: &[T],
) -> Option<&'s S> {
    let shared = |set: &S| inputs(set).iter().filter(|input| wanted.contains(input)).count();
    let related = sets.filter(|set| shared(set) > 0);
    related.max_by_key(|set| (shared(set), std::cmp::Reverse(inputs(set).len())))
}

fn changed_hash(name: &str, old: &str, new: &str) -> anyhow::Error {
    anyhow!(
        "{name} has changed: its hash was {old}, and is now {new}\n\
         If you trust the new file, write its sha256 in matrix.toml, or delete its line from {}",
        lock::FILE
    )
}

fn refuse_changed_packages(old: &Lock, mut new: impl Iterator<Item = Artifact>) -> Result<()> {
    // Two indexes may each have a file of one name.
    let key = |package: &Artifact| Some((package.immutable_name()?, package.origin.clone()));
    let packages = old.artifacts().filter(Artifact::is_package);
    let before: BTreeMap<_, _> = packages.filter_map(|it| Some((key(&it)?, it.hash))).collect();
    new.try_for_each(|now| match key(&now).and_then(|key| before.get_key_value(&key)) {
        Some(((file, _), was)) if *was != now.hash => Err(changed_hash(file, was, &now.hash)),
        _ => Ok(()),
    })
}
