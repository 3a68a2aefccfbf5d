//! The text of the built-in templates, and of a project's own on top of them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};

use include_dir::{Dir, include_dir};
use regex::Regex;

use crate::input::{Location, Problem, Problems, Source, did_you_mean, jinja, read_text, regex};
use crate::plan::Project;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");

const FOLDER: &str = "templates";
pub const MAIN: &str = "Dockerfile.j2";
const MOST_TEMPLATE_BYTES: u64 = 1 << 20;

/// A file of the built-in `templates/` folder.
pub fn builtin(name: &str) -> Option<&'static str> {
    // `Dir` searches its files one by one, and every recipe asks for a dozen.
    static BY_NAME: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| {
        let (mut folders, mut files) = (vec![&BUILT_IN], BTreeMap::new());
        while let Some(folder) = folders.pop() {
            folders.extend(folder.dirs());
            files
                .extend(folder.files().filter_map(|it| it.path().to_str().zip(it.contents_utf8())));
        }
        files
    });
    BY_NAME.get(name).copied()
}

/// The project's own templates, by their path below its `templates/` folder.
#[derive(Clone)]
pub struct Sources(Arc<Own>);

type Own = BTreeMap<String, Arc<Source>>;

impl Sources {
    pub fn load(project: &Project) -> Result<Self> {
        let mut own = Own::new();
        if project.dir.join(FOLDER).is_dir() {
            read_folder(&project.dir, "", &mut own)?;
        }
        check_names(&own, project)?;
        Ok(Self(own.into()))
    }

    pub(super) fn own(&self, name: &str) -> Option<&Arc<Source>> {
        self.0.get(name)
    }

    pub(super) fn own_texts(&self) -> impl Iterator<Item = &str> {
        self.in_use().map(|(_, source)| source.text.as_str())
    }

    /// Whether the project's templates have `RUN` steps that the built-in ones lack.
    pub fn add_steps(&self) -> bool {
        self.in_use().any(|(name, source)| {
            let mut steps = source.text.lines().filter(|line| line.contains("RUN "));
            steps.any(|step| builtin(name).is_none_or(|own| own.lines().all(|line| line != step)))
        })
    }

    /// Whether the project has a whole Dockerfile of its own, and not only blocks.
    pub(super) fn replace_main(&self) -> bool {
        self.own(MAIN).is_some_and(|source| !extends_builtin(&source.text))
    }

    /// Names the project's copies of templates that cannot be replaced.
    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        let ignored = self.0.iter().filter(|(name, _)| is_fixed(name));
        ignored.map(|(_, source)| {
            format!("{} is ignored: only the templates of recipes can be replaced", source.name)
        })
    }

    fn in_use(&self) -> impl Iterator<Item = (&String, &Arc<Source>)> {
        self.0.iter().filter(|(name, _)| !is_fixed(name))
    }

    /// The file as it is written.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        match name.strip_prefix("builtin/") {
            Some(name) => builtin(name),
            None => self.own(name).map(|source| source.text.as_str()).or_else(|| builtin(name)),
        }
    }

    /// The file as Jinja is to read it.
    pub(super) fn template(&self, name: &str) -> Option<String> {
        let text = self.text(name)?;
        Some(match name == MAIN && holds_only_blocks(text) {
            // On the same line, so that the lines of errors stay right.
            true => format!("{{% extends \"builtin/{MAIN}\" %}}{text}"),
            false => text.to_owned(),
        })
    }
}

static STATEMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\{%[-+]?\s*(block|endblock|extends)\b\s*(\w*)"));

/// Whether a template has nothing outside its blocks. Such a template extends the built-in one.
fn holds_only_blocks(text: &str) -> bool {
    !text.contains("AS runtime") && !text.contains("extends") && {
        let start = text.trim_start();
        (start.starts_with("{%") || start.starts_with('#') || start.starts_with("{#"))
            && STATEMENT.find(text).is_some_and(|first| {
                !text[..first.start()].lines().any(|line| line.starts_with("FROM "))
            })
    }
}

fn extends_builtin(text: &str) -> bool {
    holds_only_blocks(text) || text.contains(&format!("builtin/{MAIN}"))
}

/// Run scripts, workflows and the starter matrix always come from the built-in files.
fn is_fixed(name: &str) -> bool {
    builtin(name).is_some() && name != MAIN && !name.starts_with("recipe/")
}

fn read_folder(project: &Path, below: &str, own: &mut Own) -> Result<()> {
    let folder = project.join(FOLDER).join(below);
    for entry in
        std::fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let entry = entry?;
        let name = format!("{below}{}", entry.file_name().to_string_lossy());
        let misnamed = below.is_empty()
            && name.to_lowercase().starts_with("dockerfile")
            && !name.ends_with('~');
        if entry.file_type()?.is_dir() {
            read_folder(project, &format!("{name}/"), own)?;
        } else if name.ends_with(".j2") || builtin(&name).is_some() || misnamed {
            let inside = entry.path().canonicalize()?.starts_with(project.canonicalize()?);
            ensure!(inside, "{FOLDER}/{name} is a link that leaves the project");
            let text = read_text(&entry.path(), MOST_TEMPLATE_BYTES)?;
            if builtin(&name) != Some(&text) {
                own.insert(
                    name.clone(),
                    Arc::new(Source { name: format!("{FOLDER}/{name}"), text }),
                );
            }
        }
    }
    Ok(())
}

/// Refuses blocks and files that nothing uses. Jinja would ignore them, which would hide a typo.
fn check_names(own: &Own, project: &Project) -> Result<(), Problems> {
    let mut problems = Problems::default();
    for (name, source) in own {
        let at = |span| Location { source: source.clone(), span };
        if let Some(span) = jinja::too_deep(&source.text).filter(|_| name.ends_with(".j2")) {
            let message =
                format!("this has more than the limit of {} operations", jinja::MOST_OPERATIONS);
            problems.push(Problem::new(message).help("split it, or use a loop").at(at(span)));
        }
        let component = name.strip_prefix("components/").and_then(|name| name.strip_suffix(".j2"));
        let is_included = own
            .values()
            .any(|other| other.name != source.name && other.text.contains(name.as_str()));
        if let Some(component) = component {
            problems.extend(
                project
                    .catalog
                    .component(component)
                    .err()
                    .map(|error| Problem::new(error).at(at(0..0))),
            );
        } else if builtin(name).is_none() && !is_included {
            let help = format!("put blocks in {FOLDER}/{MAIN}, or include this file from there");
            problems.push(
                Problem::new(format!("nothing uses {}", source.name)).help(help).at(at(0..0)),
            );
        } else if name == MAIN && extends_builtin(&source.text) {
            let known = STATEMENT
                .captures_iter(builtin(MAIN).unwrap_or_default())
                .filter(|found| &found[1] == "block");
            let known: Vec<&str> = known.filter_map(|found| Some(found.get(2)?.as_str())).collect();
            let mut depth = 0;
            for found in STATEMENT.captures_iter(&source.text) {
                let unknown = found.get(2).filter(|block| {
                    depth == 0 && &found[1] == "block" && !known.contains(&block.as_str())
                });
                problems.extend(unknown.map(|block| {
                    let problem =
                        Problem::new(format!("the Dockerfile has no block `{}`", block.as_str()));
                    problem
                        .help(did_you_mean(block.as_str(), known.iter().copied()))
                        .at(at(block.range()))
                }));
                depth += i32::from(&found[1] == "block") - i32::from(&found[1] == "endblock");
            }
        }
    }
    problems.or(())
}
