//! The project's own files, copied beside each Dockerfile so that a recipe stands alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{FileKind, OutputFile};
use crate::files::{EntryKind, Limits, Listing, line_endings};
use crate::input::{Problem, Problems, Size, some_of};
use crate::plan::{Copied, Plan, Tag};

/// Every tag has its own copy, and all of them are committed.
const ALL_TAGS: Limits = Limits { bytes: Size(1 << 30), files: 500_000 };

/// By the path that the matrix names.
pub struct Copies(BTreeMap<String, Contents>);

struct Contents {
    /// Named from that path.
    files: Vec<OutputFile>,
    listing: Listing,
}

impl Copies {
    pub fn read(project: &Path, plan: &Plan) -> Result<Self> {
        let (mut copies, mut problems) = (BTreeMap::new(), Problems::default());
        let (mut bytes, mut files) = (0, 0);
        for Copied { from, location, .. } in
            plan.tags.iter().flat_map(|tag| tag.recipe.steps.copies())
        {
            let refusal = |why: String| {
                Problem::new(format!("cannot copy `{from}`: {why}")).at(location.clone())
            };
            let contents = copies.entry(from.to_string()).or_insert_with(|| {
                Contents::read(project, from).unwrap_or_else(|error| {
                    let help = "the path starts at the matrix's folder";
                    problems.push(refusal(format!("{error:#}")).help(help));
                    Contents { files: Vec::new(), listing: Listing::default() }
                })
            });
            bytes += contents.listing.bytes;
            files += contents.files.len();
            if bytes > ALL_TAGS.bytes.0 || files > ALL_TAGS.files {
                let Limits { bytes, files } = ALL_TAGS;
                let why = format!(
                    "the copies of all tags are over the limit of {bytes} or {files} files"
                );
                problems.push(
                    refusal(why).help("each tag gets its own copy; use `project` or `downloads`"),
                );
                break;
            }
        }
        Ok(problems.or(Self(copies))?)
    }

    pub fn beside(&self, tag: &Tag) -> impl Iterator<Item = OutputFile> {
        tag.recipe.steps.copies().flat_map(move |copy| {
            let folder = format!("{}/{}", tag.dir(), copy.folder);
            self.0[&*copy.from].files.iter().map(move |file| {
                let below = match file.path.is_empty() {
                    true => &format!("/{}", copy.file_name),
                    false => &file.path,
                };
                OutputFile { path: format!("{folder}{below}"), ..file.clone() }
            })
        })
    }

    /// Where `copy` has empty folders in the image. git cannot hold those, so a step makes them.
    pub fn empty_folders(&self, copy: &Copied) -> Vec<String> {
        let entries = self.0[&*copy.from].listing.entries.iter();
        let empty = entries.filter(|entry| matches!(entry.kind, EntryKind::EmptyFolder));
        empty.map(|entry| format!("{}{}", copy.to.trim_end_matches('/'), entry.name)).collect()
    }

    /// The folders of `generated/` that hold something which the project ignores.
    pub fn private_folders(&self, plan: &Plan) -> Vec<String> {
        let copies =
            plan.tags.iter().flat_map(|tag| tag.recipe.steps.copies().map(move |it| (tag, it)));
        let ignored = copies.filter(|(_, copy)| self.0[&*copy.from].listing.is_ignored);
        ignored.map(|(tag, copy)| format!("{}/{}/", tag.dir(), copy.folder)).collect()
    }

    /// What was left out as ignored, and what was copied although it is ignored.
    pub fn warnings(&self) -> Vec<String> {
        let named = self.0.iter().filter(|(_, contents)| contents.listing.is_ignored).map(|(from, _)| {
            format!(
                "`{from}` is ignored by .gitignore or .dockerignore, but the matrix names it: it \
                 goes into the image, where anyone who can pull that can read it"
            )
        });
        let ignored: BTreeSet<_> = self.0.values().flat_map(|it| &it.listing.ignored).collect();
        let left_out = (!ignored.is_empty()).then(|| {
            let names = some_of(ignored.iter().map(|path| path.display()), 8);
            format!("not copied, since .gitignore or .dockerignore lists it: {names}")
        });
        named.chain(left_out).collect()
    }
}

impl Contents {
    fn read(project: &Path, from: &str) -> Result<Self> {
        let listing = Listing::read(project, from, Limits::COPY)?;
        let converted =
            std::cell::LazyCell::new(|| line_endings::converted_by_git(project, Path::new(".")));
        let mut files = Vec::new();
        for entry in &listing.entries {
            let (contents, kind) = match &entry.kind {
                EntryKind::File { source, executable } => {
                    let mut bytes = fs::read(project.join(source))?;
                    // The copy is of what is committed, so that every checkout renders alike.
                    if line_endings::has_crlf(&bytes) && converted.contains(source) {
                        bytes = line_endings::to_lf(&bytes);
                    }
                    (bytes, if *executable { FileKind::Executable } else { FileKind::Plain })
                }
                EntryKind::Link(target) => (target.clone().into_bytes(), FileKind::Link),
                EntryKind::EmptyFolder => continue,
            };
            files.push(OutputFile { path: entry.name.clone(), contents: contents.into(), kind });
        }
        ensure!(!files.is_empty() || listing.ignored.is_empty(), "all that it holds is ignored");
        ensure!(!files.is_empty(), "it is empty");
        Ok(Self { files, listing })
    }
}
