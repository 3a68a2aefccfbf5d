//! A project's own lock file: `uv.lock`, `pylock.toml` or `poetry.lock`.

mod entry;
mod uv;

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

pub use entry::LockedPackage;

use super::pyproject::{parse_toml, read_source};
use super::selection::Selection;
use super::sources::Sources;
use crate::input::{PipRequirement, Problem, Source};
use crate::python::metadata::entries;
use crate::python::{Interpreter, Metadata, package_name};
use entry::locked;

const MOST_BYTES: u64 = 32 << 20;
/// Each file's name, its tool, and the key that lists its packages. The first that exists is used.
const KINDS: [(&str, Tool, &str); 3] = [
    ("uv.lock", Tool::Uv, "package"),
    ("pylock.toml", Tool::Pylock, "packages"),
    ("poetry.lock", Tool::Poetry, "package"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tool {
    Uv,
    Pylock,
    Poetry,
}

#[derive(Debug)]
pub struct ProjectLock {
    tool: Tool,
    source: Arc<Source>,
    packages: Vec<Value>,
    project: String,
    extras: Vec<String>,
    groups: Vec<String>,
    /// What the project asks of indexes, which the lock must meet.
    needs: Vec<PipRequirement>,
}

impl ProjectLock {
    pub fn exists_in(folder: &Path) -> bool {
        KINDS.iter().any(|(name, ..)| folder.join(name).exists())
    }

    pub(super) fn find(
        sources: &Sources,
        metadata: &Metadata,
        selection: &Selection,
        needs: Vec<PipRequirement>,
    ) -> Result<Option<Self>, Problem> {
        let mut candidates =
            sources.files.iter().flat_map(|file| KINDS.map(|kind| (&file.folder, kind)));
        let found =
            candidates.find(|(folder, (name, ..))| sources.root.join(folder).join(name).exists());
        let Some((folder, (name, tool, key))) = found else { return Ok(None) };
        let source = read_source(sources.root, folder, name, MOST_BYTES)?;
        let mut table = parse_toml(&source)?;
        let is_newer = match tool {
            Tool::Uv => table["version"].as_u64() > Some(1),
            Tool::Pylock => table["lock-version"].as_str().is_some_and(|it| !it.starts_with("1.")),
            Tool::Poetry => false,
        };
        if is_newer {
            return Err(source
                .find("version")
                .problem("this lock file is of a newer format")
                .help("install a newer imagegen"));
        }
        let lock = Self {
            packages: table[key].as_array_mut().map(std::mem::take).unwrap_or_default(),
            project: metadata.name.clone().unwrap_or_default(),
            extras: selection.extras.to_vec(),
            groups: selection.groups.to_vec(),
            tool,
            source,
            needs,
        };
        let is_named = |entry: &&Value| {
            self::name(entry).parse::<pep508_rs::PackageName>().is_ok()
                && !self::name(entry).is_empty()
        };
        if let Some(entry) = lock.packages.iter().find(|entry| !is_named(entry)) {
            let written = entry["name"].as_str().unwrap_or_default();
            let message = format!("a package has the name `{written}`, which no package can have");
            return Err(lock.source.find(written).problem(message).help(lock.remedy()));
        }
        if tool == Tool::Uv {
            lock.compare_with(metadata, sources)?;
        }
        Ok(Some(lock))
    }

    /// The others also list the packages of extras and groups that were not asked for.
    pub fn lists_only_what_is_needed(&self) -> bool {
        self.tool == Tool::Uv
    }

    pub fn file(&self) -> &str {
        &self.source.name
    }

    pub fn remedy(&self) -> &'static str {
        match self.tool {
            Tool::Uv => "run `uv lock`",
            Tool::Poetry => "run `poetry lock`",
            Tool::Pylock => "write it again, with the extras and groups that the image asks for",
        }
    }

    fn out_of_date(&self, why: String) -> Problem {
        let message = format!("{} is out of date with its project: {why}", self.source.name);
        self.source.find("").problem(message).help(self.remedy())
    }

    /// The packages that it pins for this interpreter.
    pub fn packages(&self, interpreter: &Interpreter) -> Result<Vec<LockedPackage>, Problem> {
        let applies = |entry: &&Value| {
            // Poetry may give a marker for each group.
            let marker = entry.get("marker").or(entry.get("markers")).unwrap_or(&Value::Null);
            let mut markers = entries(marker)
                .map(|(_, text)| text)
                .chain([marker])
                .filter_map(Value::as_str)
                .peekable();
            markers.peek().is_none()
                || markers.any(|text| interpreter.meets_text(Some(text), &self.extras))
        };
        let chosen = match self.tool {
            Tool::Uv => self.reachable(interpreter)?,
            Tool::Pylock | Tool::Poetry => self.packages.iter().filter(applies).collect(),
        };
        let mut packages = Vec::new();
        for entry in chosen {
            packages.extend(locked(entry).map_err(|error| {
                self.source.find(&format!("name = {}", entry["name"])).problem(error)
            })?);
        }
        for need in self
            .needs
            .iter()
            .filter(|need| need.parsed().is_some_and(|it| interpreter.meets(&it.marker, &[])))
        {
            let mut versions = packages.iter().filter(|package| package.name == need.name());
            if !versions.any(|package| package.direct.is_some() || need.allows(&package.version)) {
                return Err(self.out_of_date(format!(
                    "nothing in it meets `{need}` on Python {}",
                    interpreter.version
                )));
            }
        }
        Ok(packages)
    }
}

fn name(entry: &Value) -> String {
    package_name(entry["name"].as_str().unwrap_or_default())
}
