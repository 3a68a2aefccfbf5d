//! Each tag's recipe: its Dockerfile, and the tools, pins and project files that it copies.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::copies::Copies;
use super::templates::{Sources, Templates};
use super::{NOTICE, OutputFile, installs, values};
use crate::input::{Problems, some_of};
use crate::plan::{Project, Tag};

pub struct Recipes<'a> {
    templates: Templates,
    copies: &'a Copies,
}

impl<'a> Recipes<'a> {
    pub fn new(project: &Project, copies: &'a Copies) -> Result<Self> {
        Ok(Self { templates: Templates::new(&Sources::load(project)?), copies })
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.copies.warnings().into_iter().chain(self.templates.warnings())
    }

    pub fn dockerfile(&self, tag: &Tag) -> Result<String> {
        let values = values::of(tag, &self.templates, self.copies).map_err(Problems::from)?;
        Ok(self.templates.dockerfile(&values, tag).map_err(Problems::from)?)
    }

    pub fn files(&self, tag: &Tag) -> Result<Vec<OutputFile>> {
        let dockerfile = self.dockerfile(tag)?;
        refuse_left_out(tag, &dockerfile)?;
        refuse_unlocked(tag, &dockerfile)?;
        let file =
            |path: &str, text: String| OutputFile::text(format!("{}/{path}", tag.dir()), text);

        let mut files = Vec::new();
        let pins = tag.recipe.steps.pin_files();
        for path in named_paths(&dockerfile) {
            if let Some(lines) = pins.get(path) {
                files.push(file(path, format!("# {NOTICE}\n{}\n", lines.join("\n"))));
            } else if let Some(tool) =
                path.strip_prefix("tools/").and_then(|name| self.templates.tool(name))
            {
                files.push(file(path, tool.to_owned()));
            }
        }
        files.push(file("Dockerfile", dockerfile));
        files.extend(self.copies.beside(tag));
        Ok(files)
    }
}

/// A project's copy of a whole template may be older than a key, and would drop it in silence.
fn refuse_left_out(tag: &Tag, dockerfile: &str) -> Result<()> {
    let steps = &tag.recipe.steps;
    let (python, debs) = (steps.python.as_ref(), steps.system.debs.as_ref());
    let has_direct_sources = python.is_some_and(|it| it.sources.len() > it.sdists.len());
    let marks = [
        (python.is_some_and(|it| it.project.is_some()), "`project`", "--from=project-proof"),
        (!steps.project_paths().is_empty(), "the project's files", "AS project-files"),
        (has_direct_sources, "the packages from git, a URL or a folder", "/opt/build-wheel /src/"),
        (has_direct_sources, "the packages that it builds", "target=/built-wheels"),
        (!steps.downloads.is_empty(), "`downloads`", "--from=download-1"),
        (!steps.expose.is_empty(), "`expose`", "EXPOSE "),
        (!steps.volumes.is_empty(), "`volumes`", "VOLUME "),
        (steps.healthcheck.is_some(), "`healthcheck`", "HEALTHCHECK "),
        (debs.is_some() && steps.needs_fetch(), "`system-packages`", "tools/fetch-debs "),
        (debs.is_some_and(|it| !it.installs.is_empty()), "`system-packages`", " AS debs\n"),
        (debs.is_some_and(|it| !it.updates.is_empty()), "the base's updates", "--mount=from=debs-"),
    ];
    match marks.iter().find(|(is_used, _, mark)| *is_used && !dockerfile.contains(mark)) {
        Some((_, what, _)) => bail!(
            "the files in templates/ leave {what} out of {}; override only the blocks that you change",
            tag.name()
        ),
        None => Ok(()),
    }
}

fn refuse_unlocked(tag: &Tag, dockerfile: &str) -> Result<()> {
    match tag.recipe.steps.system.debs.as_ref().and_then(|_| installs::unlocked(dockerfile).pop()) {
        Some(asked) => bail!(
            "the files in templates/ install {} in {}, which is not locked; install it with \
             `steps.apt`, and run `imagegen lock`",
            some_of(asked, 4),
            tag.name()
        ),
        None => Ok(()),
    }
}

/// A recipe holds only the tools and pins that its Dockerfile names. They are found in its text,
/// since a project's templates can add or remove any step.
fn named_paths(dockerfile: &str) -> BTreeSet<&str> {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let starts =
        ["tools/", "pins/"].into_iter().flat_map(|folder| dockerfile.match_indices(folder));
    let path = |(start, folder): (usize, &str)| {
        let name = dockerfile[start + folder.len()..].split(|letter| !is_in_name(letter)).next();
        &dockerfile[start..start + folder.len() + name.map_or(0, str::len)]
    };
    starts.map(path).collect()
}
