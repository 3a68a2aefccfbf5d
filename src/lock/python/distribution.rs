//! Reads what a wheel, a source distribution, a repository or a folder says of itself.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{Locking, uv};
use crate::files::decompress;
use crate::files::{Limits, Listing};
use crate::input::{decode, read_text};
use crate::lock::git;
use crate::python::{Direct, Metadata, Place, is_cuda_source};

const MOST_BYTES: u64 = 4 << 20;
/// Of all the text that is kept of one archive.
const MOST_KEPT: usize = 64 << 20;

#[derive(Clone, Debug, Default)]
pub struct Distribution {
    pub metadata: Metadata,
    pub has_cuda: bool,
}

impl Locking<'_> {
    /// `name` is the file's, and tells its kind.
    pub(super) fn read_file(
        &self,
        url: &str,
        name: &str,
        subdirectory: Option<&str>,
    ) -> Result<Distribution> {
        let read = || match name.ends_with(".whl") {
            true => Ok(Distribution {
                metadata: wheel_metadata(self.client.open_in_parts(url)?)?,
                has_cuda: false,
            }),
            false => source_archive(self.client.save(url)?, subdirectory),
        };
        read().with_context(|| format!("cannot read {name}"))
    }

    pub(super) fn read_direct(&self, direct: &Direct) -> Result<Distribution> {
        let subdirectory = direct.subdirectory.as_deref();
        let scratch = tempfile::tempdir()?;
        let mut found = match &direct.place {
            Place::Url { url, .. } => {
                self.read_file(&self.mirrors.url(url), url.file_name(), subdirectory)?
            }
            Place::Path { path, .. } if self.root.join(path).is_file() => {
                self.read_file(&self.file_url(path), path, subdirectory)?
            }
            Place::Path { path, .. } => {
                // A copy, since asking a build backend leaves files behind.
                Listing::read(self.root, path, Limits::SOURCE)?.copy(self.root, scratch.path())?;
                self.read_folder(scratch.path(), direct)?
            }
            Place::Git { git: url, rev } => {
                let url = self.mirrors.url(url);
                git::check_out(&url, rev, scratch.path())?;
                let mut found = self
                    .read_folder(&scratch.path().join(subdirectory.unwrap_or_default()), direct)?;
                let tagged = || {
                    git::tag_of(&url, rev)?
                        .parse::<pep440_rs::Version>()
                        .ok()
                        .map(|it| it.to_string())
                };
                found.metadata.version = found.metadata.version.or_else(tagged);
                found
            }
        };
        found.metadata.name = found.metadata.name.or(direct.name.clone());
        Ok(found)
    }

    /// Only if the files do not state the package's name and needs is its build backend run.
    fn read_folder(&self, folder: &Path, direct: &Direct) -> Result<Distribution> {
        let files = |name: &str| read_text(&folder.join(name), MOST_BYTES).ok();
        if files("pyproject.toml").or(files("setup.py")).is_none() {
            bail!(
                "it has no pyproject.toml or setup.py; if it lies deeper, add #subdirectory=FOLDER"
            );
        }
        let mut metadata = Metadata::of_source(&files, None)?;
        let paths = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
        let has_cuda = paths.into_iter().any(|entry| {
            entry
                .path()
                .strip_prefix(folder)
                .is_ok_and(|path| is_cuda_source(&path.to_string_lossy()))
        });
        let name = metadata.name.as_ref().or(direct.name.as_ref());
        let is_on_record = name
            .and_then(|name| self.facts.get(name))
            .is_some_and(|facts| facts.requires.is_some());
        if name.is_some() && (metadata.requires.is_some() || is_on_record) {
            return Ok(Distribution { metadata, has_cuda });
        }
        match uv::pack(folder).and_then(|file| source_archive(file, None)) {
            Ok(packed) => {
                metadata = Metadata {
                    requires: packed.metadata.requires.clone().or(Some(Vec::new())),
                    ..packed.metadata
                }
            }
            // A setup.py that imports torch cannot run here. Most then read this file.
            Err(_)
                if name.is_some()
                    && files("setup.py").is_some_and(|it| it.contains("requirements.txt"))
                    && let Some(text) = files("requirements.txt") =>
            {
                metadata.requires = Some(Metadata::plain_lines(&text));
            }
            Err(error) => {
                let advice = match name {
                    Some(name) => format!(
                        "list what it needs in matrix.toml, as [packages.{name}] requires = [...]"
                    ),
                    None => "write its name before it, as NAME @ ADDRESS".to_owned(),
                };
                return Err(
                    error.context(format!("its setup.py does not run without the image; {advice}"))
                );
            }
        }
        Ok(Distribution { metadata, has_cuda })
    }
}

pub fn wheel_metadata(file: impl Read + Seek) -> Result<Metadata> {
    let mut archive = zip::ZipArchive::new(file)?;
    let is_metadata = |name: &str| {
        name.strip_suffix(".dist-info/METADATA").is_some_and(|folder| !folder.contains('/'))
    };
    let position = archive.file_names().position(|name| name.is_ok_and(|name| is_metadata(&name)));
    let text = text_of(archive.by_index(position.context("it has no METADATA")?)?)?;
    Ok(Metadata::of_distribution(&text))
}

/// Old packages have descriptions in any encoding, which must not hide their needs.
fn text_of(file: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    file.take(MOST_BYTES).read_to_end(&mut bytes)?;
    Ok(decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned()))
}

fn source_archive(mut file: File, subdirectory: Option<&str>) -> Result<Distribution> {
    let (mut texts, mut has_cuda, mut kept) = (BTreeMap::new(), false, 0);
    let inside =
        subdirectory.map(|folder| format!("{}/", folder.trim_end_matches('/'))).unwrap_or_default();
    let mut visit = |path: &str, contents: &mut dyn Read| {
        // All of it lies in one top folder.
        let path = path
            .trim_start_matches("./")
            .split_once('/')
            .and_then(|(_, path)| path.strip_prefix(&inside));
        let Some(path) = path else { return Ok(()) };
        has_cuda |= is_cuda_source(path);
        let is_wanted = [".txt", ".in", ".toml", "setup.py", "setup.cfg", "PKG-INFO"]
            .iter()
            .any(|end| path.ends_with(end));
        if is_wanted && path.matches('/').count() <= 2 && kept < MOST_KEPT {
            let text = text_of(contents)?;
            kept += text.len();
            texts.insert(path.to_owned(), text);
        }
        anyhow::Ok(())
    };
    let mut magic = [0; 2];
    file.read_exact(&mut magic).and_then(|()| file.rewind())?;
    match &magic {
        b"PK" => {
            let mut archive = zip::ZipArchive::new(file)?;
            for position in 0..archive.len() {
                let mut member = archive.by_index(position)?;
                let path = String::from_utf8_lossy(member.name_raw()).into_owned();
                visit(&path, &mut member)?;
            }
        }
        [0x1f, 0x8b] | b"BZ" => {
            for entry in tar::Archive::new(decompress(file)?).entries()? {
                let mut entry = entry?;
                let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                visit(&path, &mut entry)?;
            }
        }
        _ => bail!("it is neither a wheel nor a .tar.gz or .zip archive"),
    }
    let egg_info = texts
        .keys()
        .filter_map(|path| path.strip_suffix("/PKG-INFO"))
        .filter(|it| it.ends_with(".egg-info"))
        .min_by_key(|it| it.len());
    Ok(Distribution {
        metadata: Metadata::of_source(&|name| texts.get(name).cloned(), egg_info)?,
        has_cuda,
    })
}
