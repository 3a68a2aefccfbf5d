//! Asks a resolver until its answer is one that works, and picks one file of each release.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};

use super::Locking;
use super::index::{IndexFile, Indexes, without_login};
use super::legacy::Legacy;
use super::request::{Release, Request};
use super::uv::{self, Uv};
use crate::input::{Sha256, parsed};
use crate::lock::{PythonInputs, PythonPackage};
use crate::net::{Hashing, local_path};
use crate::python::IndexKind;
use crate::python::tags::{rank, version_of};

/// A package, and where its file is.
pub struct Found {
    pub package: PythonPackage,
    pub url: String,
}

pub struct Solver<'a> {
    locking: &'a Locking<'a>,
    inputs: &'a PythonInputs,
    indexes: &'a Indexes<'a>,
    legacy: Option<Legacy<'a>>,
}

impl<'a> Solver<'a> {
    pub fn new(
        locking: &'a Locking<'a>,
        inputs: &'a PythonInputs,
        indexes: &'a Indexes<'a>,
    ) -> Self {
        let legacy = (!PythonInputs::is_resolvable(&inputs.python))
            .then(|| Legacy::new(locking, inputs, indexes));
        Self { locking, inputs, indexes, legacy }
    }

    /// `request` keeps what was learnt on the way.
    pub fn solve(&mut self, request: &mut Request) -> Result<Vec<Found>> {
        let mut releases = self.ask(request)?;
        let mut tried = BTreeSet::new();
        while let Some(corrections) = self.corrections(&releases, request, &mut tried)? {
            for mut corrected in corrections {
                if let Ok(better) = self.ask(&mut corrected) {
                    (releases, *request) = (better, corrected);
                    break;
                }
            }
        }
        // conda has installed these very versions.
        let is_provided = |release: &Release| {
            self.inputs
                .provided
                .iter()
                .any(|it| **it == format!("{}=={}", release.name, release.version))
        };
        releases
            .iter()
            .filter(|release| !is_provided(release))
            .map(|release| self.choose_file(release, request))
            .collect()
    }

    /// uv runs a source distribution's `setup.py` to learn its needs. Where that fails, as it does
    /// for one that imports torch, they are read from the archive.
    fn ask(&mut self, request: &mut Request) -> Result<Vec<Release>> {
        if let Some(legacy) = &mut self.legacy {
            return legacy.resolve(request);
        }
        loop {
            let error =
                match (Uv { locking: self.locking, inputs: self.inputs, indexes: self.indexes })
                    .resolve(request)
                {
                    Ok(releases) => return Ok(releases),
                    Err(error) => error,
                };
            let release = uv::unbuildable(&error).filter(|it| !request.needs.contains_key(it));
            let Some((name, version)) = release else { return Err(error) };
            let mut files = self.files_of(&name, &version)?.into_iter();
            let Some(file) = files.find(|file| !file.name.ends_with(".whl")) else {
                return Err(error);
            };
            let metadata = self.locking.read_file(&file.url, &file.name, None)?.metadata;
            request.needs.insert((name.clone(), version), self.locking.needs_of(&name, &metadata));
        }
    }

    fn files_of(&self, name: &str, version: &str) -> Result<Vec<IndexFile>> {
        let number = |text: &str| text.parse::<pep440_rs::Version>().ok();
        let is_it = |file: &IndexFile| version_of(&file.name).and_then(number) == number(version);
        Ok(self.indexes.files(name)?.into_iter().filter(is_it).collect())
    }

    /// Requests that would mend the first flaw of this answer, best first. Each flaw is tried once.
    fn corrections(
        &self,
        releases: &[Release],
        request: &Request,
        tried: &mut BTreeSet<String>,
    ) -> Result<Option<Vec<Request>>> {
        let changed = |change: &dyn Fn(&mut Request)| {
            let mut request = request.clone();
            change(&mut request);
            request
        };
        let index_of = |name: &str| self.indexes.explicit(name).or(request.moved.get(name));
        let versions = releases.iter().map(|it| (it.name.as_str(), it.version.as_str()));
        for release @ Release { name, version, .. } in releases {
            let facts = self.locking.facts.get(name);
            let leader = facts.and_then(|facts| facts.index_of.as_deref());
            // A package that only another one asks for would come from the default index.
            if let Some(index) = index_of(name).or(leader.and_then(index_of))
                && !request.requirements.iter().any(|it| {
                    it.parse::<crate::input::PipRequirement>()
                        .is_ok_and(|it| it.name() == *name && index_of(name).is_some())
                })
                && tried.insert(format!("index {name}"))
                && !self.indexes.files_in(index, name)?.is_empty()
            {
                return Ok(Some(vec![changed(&|it| {
                    drop(it.moved.insert(name.clone(), index.clone()))
                })]));
            }
            if let Some(limit) =
                facts.and_then(|it| it.unmet(version, index_of(name).is_none(), versions.clone()))
                && tried.insert(format!("limit {name} {version}"))
            {
                let either = [limit.needs.to_string(), format!("{name}!={version}")];
                return Ok(Some(
                    either
                        .iter()
                        .map(|text| changed(&|it| it.constraints.push(text.clone())))
                        .collect(),
                ));
            }
            if self.best_file(release).is_some_and(|file| !file.name.ends_with(".whl"))
                && tried.insert(format!("wheel {name}"))
                && self.is_meant_as_wheel(release)?
            {
                return Ok(Some(vec![changed(&|it| it.wheels_only.extend([name.clone()]))]));
            }
        }
        Ok(None)
    }

    /// A release with wheels for other Linux systems is not meant to be compiled, so an older one
    /// with a wheel is better. One with no wheel at all is taken, as pip takes it.
    fn is_meant_as_wheel(&self, Release { name, version, .. }: &Release) -> Result<bool> {
        let has = |option: &str| self.inputs.options.iter().any(|it| it == option);
        if has("--no-binary=:all:") || has(&format!("--no-binary={name}")) {
            return Ok(false);
        }
        let is_for_linux =
            |file: &IndexFile| file.name.ends_with(".whl") && file.name.contains("linux");
        Ok(has("--prefer-binary") || self.files_of(name, version)?.iter().any(is_for_linux))
    }

    fn best_file<'r>(
        &self,
        Release { name, version, files }: &'r Release,
    ) -> Option<&'r IndexFile> {
        let interpreter = self.inputs.interpreter();
        let is_source_only = self
            .inputs
            .options
            .iter()
            .any(|it| *it == format!("--no-binary={name}") || it == "--no-binary=:all:");
        let ranked = files
            .iter()
            .filter(|file| !(is_source_only && file.name.ends_with(".whl")))
            .filter_map(|file| {
                let is_allowed =
                    file.sha256.as_ref().is_none_or(|hash| self.inputs.allows(name, version, hash));
                Some((
                    (is_allowed, rank(&file.name, &interpreter, &self.inputs.glibc)?, &file.name),
                    file,
                ))
            });
        ranked.max_by_key(|(rank, _)| *rank).map(|(_, file)| file)
    }

    fn choose_file(&self, release: &Release, request: &Request) -> Result<Found> {
        let Release { name, version, .. } = release;
        let file = self
            .best_file(release)
            .with_context(|| format!("{name} {version} has no file for this image"))?;
        let (sha256, size) = self.hash(file)?;
        if !self.inputs.allows(name, version, &sha256) {
            return Err(anyhow!(
                "the hash of {} is {sha256}, which is not among those written for {name}",
                file.name
            ));
        }
        let mut from = None;
        for links in self.indexes.own.iter().filter(|index| index.kind == IndexKind::Links) {
            if self.indexes.files_in(links, name)?.iter().any(|listed| listed.url == file.url) {
                from = Some(
                    links.url.as_ref().map_or(format!("{}/{}", links.name, file.name), |_| {
                        self.locking.mirrors.original(&without_login(&file.url))
                    }),
                );
            }
        }
        let package = PythonPackage {
            name: parsed(name)?,
            version: parsed(version)?,
            file: parsed(&file.name)?,
            index: self
                .indexes
                .explicit(name)
                .or(request.moved.get(name))
                .map(|index| index.name.clone()),
            subdirectory: None,
            cuda: false,
            sha256,
            size,
            from,
        };
        Ok(Found { package, url: file.url.clone() })
    }

    /// Some indexes list a file without its hash. Then it is downloaded.
    fn hash(&self, file: &IndexFile) -> Result<(Sha256, Option<u64>)> {
        let read = match (&file.sha256, local_path(&file.url)) {
            (Some(sha256), _) => return Ok((sha256.clone(), file.size)),
            (None, Some(path)) => Hashing::new(std::fs::File::open(path)?).finish()?,
            (None, None) => self.locking.client.hash(&file.url, self.locking.shows_bars)?,
        };
        Ok((parsed(&read.sha256)?, Some(read.size)))
    }
}
