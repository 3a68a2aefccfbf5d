//! Whether the registry already has what a build would give, and has it with the same verdict.
//!
//! After a push, a small manifest records a key over all that decided the image. It has no tag: its
//! digest follows from the key and the image, so asking for it is one request.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::naming::{names, spelt};
use crate::engine::EngineSettings;
use crate::files::{EntryKind, Limits, Listing};
use crate::input::parsed;
use crate::net::{Client, FileHash, Hashing};
use crate::plan::{Plan, Project, Tag};
use crate::registry::{Digest, Document, Image, Manifest, Named, Repository};
use crate::render::templates::Sources;

/// Recipes give the same image with any value of these.
const NEUTRAL_ARGUMENTS: [&str; 2] = ["JOBS=", "MIRRORS="];

pub struct Published {
    /// What the tag names: the image, or the index that holds it.
    pub named: Digest,
    pub image: Image,
}

pub struct Keys<'a> {
    project: &'a Project,
    plan: &'a Plan,
    /// The flags that may change an image.
    flags: Vec<&'a String>,
    templates_have_steps: bool,
}

impl<'a> Keys<'a> {
    pub fn new(project: &'a Project, plan: &'a Plan, settings: &'a EngineSettings) -> Result<Self> {
        let matters =
            |argument: &&String| !NEUTRAL_ARGUMENTS.iter().any(|it| argument.starts_with(it));
        let flags =
            settings.build_args.iter().filter(matters).chain(&settings.engine_args).collect();
        Ok(Self { project, plan, flags, templates_have_steps: Sources::load(project)?.add_steps() })
    }

    /// Why the same recipe may give another image next week. Such a tag is always built.
    pub fn drift(&self, tag: &Tag) -> Vec<String> {
        let steps = &tag.recipe.steps;
        let mut reasons = Vec::new();
        if steps.installs_live_packages() {
            reasons.push("its system packages are not locked".to_owned());
        }
        if !steps.run.is_empty() {
            reasons.push("it has `run` steps".to_owned());
        }
        reasons.extend(
            steps.online_builds().map(|title| format!("the build of {title} may download")),
        );
        if self.templates_have_steps {
            reasons.push("templates/ has RUN steps of its own".to_owned());
        }
        reasons
    }

    /// The recipe on disk must be up to date.
    pub fn key(&self, tag: &Tag) -> Result<Document> {
        let (recipe, root) = (&tag.recipe, &self.project.dir);
        let mut files = BTreeMap::new();
        hash_folder(&root.join(tag.dir()), &tag.dir(), &mut files)?;
        for path in recipe.steps.project_paths() {
            for entry in Listing::read(root, path, Limits::SOURCE)?.entries {
                let content = match entry.kind {
                    EntryKind::File { source, executable } => {
                        hash_file(&root.join(source), executable)?
                    }
                    EntryKind::Link(target) => format!("link {target}"),
                    EntryKind::EmptyFolder => String::new(),
                };
                files.insert(format!("{path}{}", entry.name), content);
            }
        }
        let hosts =
            self.plan.hosts.iter().filter(|host| tag.runs_on.iter().any(|it| it == host.name()));
        let everything = json!({
            "imagegen": env!("CARGO_PKG_VERSION"),
            "files": files,
            "flags": self.flags,
            "hosts": Vec::from_iter(hosts),
            "waivers": tag.waivers,
            "stack": recipe.stack,
            // Inspecting reads these facts, and the matrix may override them.
            "components": format!("{:?}", Vec::from_iter(recipe.resolution.all_builds())),
            "facts": (["toolkits", "gpu-needs"].map(|section| self.project.matrix.facts().get(section))),
            "fast-export": self.project.matrix.build.fast_export == Some(true),
            "publish": format!("{:?}", self.project.matrix.publish),
        });
        Ok(Document {
            media_type: "application/vnd.imagegen.key.v1",
            file_name: "key",
            annotations: json!({ "org.opencontainers.image.description": "The inputs that imagegen built this image from" }),
            content: FileHash::of(everything.to_string().as_bytes()).sha256.into_bytes(),
        })
    }

    /// The image in the registry, if it has `tag`'s key and all of its names.
    pub fn published(&self, tag: &Tag, client: &Client) -> Result<Option<Published>> {
        let repository = Repository::new(client, &parsed(&spelt(self.plan, tag, &tag.tag))?)?;
        let Named::Image(named) = repository.look_up(&tag.tag)? else { return Ok(None) };
        let image = repository.image(tag.platform())?;
        let is_as_planned = |it: &&Manifest| (it.digest() != named) == tag.has_index();
        let Some(manifest) = image.manifest.as_ref().filter(is_as_planned) else {
            return Ok(None);
        };
        for name in names(tag, &named).iter().filter(|name| **name != tag.tag) {
            if repository.look_up(name)? != Named::Image(named.clone()) {
                return Ok(None);
            }
        }
        Ok(repository.has(manifest, &self.key(tag)?)?.then_some(Published { named, image }))
    }

    /// The image that another job, or an earlier run, has passed with `tag`'s key.
    pub fn passed_elsewhere(&self, tag: &Tag, repository: &Repository) -> Result<Option<Manifest>> {
        if !tag.recipe.missing.is_empty() {
            return Ok(None);
        }
        for name in [&tag.platform_tag(), &tag.tag] {
            let Some(found) = repository.fetch_manifest(name)? else { continue };
            if let Some(manifest) = Image::select(repository, found, tag.platform())?.manifest
                && repository.has(&manifest, &self.key(tag)?)?
            {
                return Ok(Some(manifest));
            }
        }
        Ok(None)
    }
}

/// A recipe's folder may hold copies that git ignores, so no ignore file applies.
fn hash_folder(folder: &Path, name: &str, files: &mut BTreeMap<String, String>) -> Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), format!("{name}/{}", entry.file_name().display()));
        let metadata = entry.metadata()?;
        if metadata.is_dir() {
            hash_folder(&path, &name, files)?;
        } else if metadata.is_symlink() {
            files.insert(name, format!("link {}", path.read_link()?.display()));
        } else {
            files.insert(name, hash_file(&path, metadata.permissions().mode() & 0o100 != 0)?);
        }
    }
    Ok(())
}

fn hash_file(path: &Path, is_executable: bool) -> Result<String> {
    Ok(format!("{} {is_executable}", Hashing::new(File::open(path)?).finish()?.sha256))
}
