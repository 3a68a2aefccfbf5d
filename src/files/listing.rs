//! What a file or folder of the project holds, without what is ignored.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::ignore::IgnoreRules;
use super::{LOCK_FILE, STAGED_LOCK_FILE};
use crate::input::Size;

/// Version control, caches and imagegen's own scratch files, which are never copied.
const LEFT_OUT: [&str; 5] = [".git", "__pycache__", ".DS_Store", ".imagegen", STAGED_LOCK_FILE];
/// Copying what `render` writes would make each render differ from the last.
const RENDERED: [&str; 3] = ["generated", LOCK_FILE, ".github"];

#[derive(Debug, Default)]
pub struct Listing {
    /// In the order of their names.
    pub entries: Vec<Entry>,
    pub bytes: u64,
    /// What an ignore file keeps out, from the project's folder. A folder stands for all in it.
    pub ignored: Vec<PathBuf>,
    /// The named path is itself ignored. It is listed all the same.
    pub is_ignored: bool,
}

#[derive(Debug)]
pub struct Entry {
    /// `/a/b` for a path below the named folder. Empty for the named path itself.
    pub name: String,
    pub kind: EntryKind,
}

#[derive(Debug)]
pub enum EntryKind {
    File {
        /// From the project's folder, with links followed.
        source: PathBuf,
        executable: bool,
    },
    /// A link that stays inside the named folder, with its target.
    Link(String),
    EmptyFolder,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: Size,
    pub files: usize,
}

impl Limits {
    /// For a file or folder that is copied into a recipe.
    pub const COPY: Self = Self { bytes: Size(64 << 20), files: 20_000 };
    /// For a source folder that is read where it lies.
    pub const SOURCE: Self = Self { bytes: Size(4 << 30), files: 200_000 };
}

impl Listing {
    pub fn read(project: &Path, named: &str, limits: Limits) -> Result<Self> {
        let project = project.canonicalize()?;
        let real = project.join(named).canonicalize().context("cannot find it")?;
        let inside = real.strip_prefix(&project).ok().context("a link leaves the project")?;
        ensure!(!inside.starts_with(RENDERED[0]), "it is generated");
        let mut rules = IgnoreRules::new(&project, &real)?;
        let listing = Self { is_ignored: rules.ignores_named()?, ..Self::default() };
        let mut walk =
            Walk { project: &project, named: &real, rules, limits, listing, above: Vec::new() };
        walk.add(&real, String::new())?;
        Ok(walk.listing)
    }

    /// Whether any of these paths of the project, which need not exist, belongs in the listing of `named`.
    pub fn holds_any(project: &Path, named: &str, paths: &[String]) -> Result<bool> {
        let project = project.canonicalize()?;
        let real = project.join(named).canonicalize()?;
        let mut rules = IgnoreRules::new(&project, &real)?;
        for path in paths.iter().map(Path::new) {
            let is_left_out = RENDERED.iter().any(|own| path.starts_with(own))
                || path.iter().any(|part| LEFT_OUT.iter().any(|it| part == *it));
            if !is_left_out && !rules.ignores(&project.join(path))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Writes what is listed into the folder `to`.
    pub fn copy(&self, project: &Path, to: &Path) -> std::io::Result<()> {
        for Entry { name, kind } in &self.entries {
            let path = PathBuf::from(format!("{}{name}", to.display()));
            fs::create_dir_all(path.parent().unwrap_or(to))?;
            match kind {
                // Another listing may have brought it already.
                _ if path.symlink_metadata().is_ok() => {}
                EntryKind::File { source, .. } => drop(fs::copy(project.join(source), path)?),
                EntryKind::Link(target) => std::os::unix::fs::symlink(target, path)?,
                EntryKind::EmptyFolder => fs::create_dir(path)?,
            }
        }
        Ok(())
    }
}

struct Walk<'a> {
    project: &'a Path,
    named: &'a Path,
    rules: IgnoreRules<'a>,
    limits: Limits,
    listing: Listing,
    /// The folders being read, to notice a link back to one of them.
    above: Vec<PathBuf>,
}

impl Walk<'_> {
    /// `path` is no link, and is to be listed.
    fn add(&mut self, path: &Path, name: String) -> Result<()> {
        let (metadata, source) = (fs::metadata(path)?, path.strip_prefix(self.project)?);
        if metadata.is_dir() {
            let before = self.listing.entries.len();
            self.add_contents(path, &name)?;
            let is_empty = self.listing.entries.len() == before;
            return if is_empty { self.push(name, EntryKind::EmptyFolder) } else { Ok(()) };
        }
        ensure!(metadata.is_file(), "{} is not a plain file", source.display());
        self.listing.bytes += metadata.len();
        let executable = metadata.permissions().mode() & 0o100 != 0;
        self.push(name, EntryKind::File { source: source.to_owned(), executable })
    }

    fn push(&mut self, name: String, kind: EntryKind) -> Result<()> {
        let Limits { bytes, files } = self.limits;
        ensure!(
            self.listing.bytes <= bytes.0 && self.listing.entries.len() < files,
            "it is over the limit of {bytes} or {files} files; list what the image does not need \
             in .dockerignore, or download it"
        );
        self.listing.entries.push(Entry { name, kind });
        Ok(())
    }

    fn add_contents(&mut self, folder: &Path, name: &str) -> Result<()> {
        ensure!(
            !self.above.iter().any(|it| it == folder),
            "a link{name} leads back to its own folder"
        );
        let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
        let mut entries = entries.collect::<Result<Vec<_>>>()?;
        entries.sort();
        self.above.push(folder.to_owned());
        for entry in entries.iter().filter(|entry| !LEFT_OUT.iter().any(|it| entry == it)) {
            let path = folder.join(entry);
            let is_ignored = self.rules.ignores(&path)?;
            let text = entry.to_str().filter(|text| !text.contains(['\n', '\r']));
            let name = text.map(|text| format!("{name}/{text}"));
            match name {
                _ if self.is_rendered(&path) => {}
                _ if is_ignored => self.leave_out(&path, name)?,
                Some(name) if path.is_symlink() => self.add_link(&path, name)?,
                Some(name) => self.add(&path, name)?,
                None => anyhow::bail!("{} is not a usable file name", entry.display()),
            }
        }
        self.above.pop();
        Ok(())
    }

    fn is_rendered(&self, path: &Path) -> bool {
        let is_in = |own: PathBuf| path.starts_with(&own) && !self.named.starts_with(&own);
        RENDERED.iter().any(|own| is_in(self.project.join(own)))
    }

    fn leave_out(&mut self, path: &Path, name: Option<String>) -> Result<()> {
        let before = (self.listing.entries.len(), self.listing.ignored.len());
        let is_folder = path.is_dir() && !path.is_symlink();
        if let Some(name) = name.filter(|_| is_folder && self.rules.may_keep_inside(path)) {
            self.add_contents(path, &name)?;
        }
        if self.listing.entries.len() == before.0 {
            self.listing.ignored.truncate(before.1);
            self.listing.ignored.push(path.strip_prefix(self.project)?.to_owned());
        }
        Ok(())
    }

    /// A link to the rest of the project would dangle in the image, so its target is copied.
    fn add_link(&mut self, path: &Path, name: String) -> Result<()> {
        let target = fs::read_link(path)?;
        let depth = name.matches('/').count() - 1;
        if let Some(target) = target.to_str().filter(|_| stays_inside(&target, depth)) {
            return self.push(name, EntryKind::Link(target.to_owned()));
        }
        let real = path.canonicalize().with_context(|| format!("a link{name} leads nowhere"))?;
        ensure!(real.starts_with(self.project), "a link{name} leaves the project");
        match self.rules.ignores(&real)? {
            _ if self.is_rendered(&real) => Ok(()),
            true => self.leave_out(path, None),
            false => self.add(&real, name),
        }
    }
}

/// Whether a link that lies `depth` folders down never climbs above the top. After a name, `..`
/// could follow another link, and lead anywhere.
fn stays_inside(target: &Path, depth: usize) -> bool {
    let parts: Vec<Component> = target.components().filter(|it| *it != Component::CurDir).collect();
    let ups = parts.iter().take_while(|part| **part == Component::ParentDir).count();
    let rest = &parts[ups..];
    ups <= depth && !rest.is_empty() && rest.iter().all(|part| matches!(part, Component::Normal(_)))
}
