//! Reads anyone's Dockerfile, for `import` and `check --dockerfile`. It runs nothing.
//!
//! 1. `context` finds the folder that `COPY` reads from, and `syntax` parses the file.
//! 2. `instructions` walks its stages, and `copy` follows each file into the image (`places`).
//! 3. `shell` parses each `RUN`, and `script` walks its commands as a shell would. `words` fills in
//!    the variables.
//! 4. `programs` knows what apt, pip, uv, conda, git, curl and wget do. Each instruction and command
//!    becomes a [`Step`].
//! 5. `contents` goes through the steps in order, to say what ends up in the image: its `python`, its
//!    `packages`, and the `frameworks` among those.
//!
//! `other_files` turns a `cog.yaml` and Python's own files into the same steps.

mod contents;
mod context;
mod copy;
mod frameworks;
mod instructions;
mod other_files;
mod package_reader;
mod packages;
mod places;
mod programs;
mod python;
mod reader;
mod script;
mod shell;
mod step;
mod syntax;
mod words;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};

pub use contents::{AptKind, Contents, Summary};
pub use frameworks::Framework;
pub use other_files::importable_in;
pub use packages::{Package, Via};
pub use places::{file_name, is_below};
pub use programs::{environment_runner, quoted};
pub use step::{Action, Fetch, Installer, NoteKind, Script, Step};
pub use words::{Scope, UNKNOWN, is_known};

use crate::catalog::Catalog;
use crate::input::{Source, read_text};
use context::BuildContext;
use reader::Reader;

const MOST_BYTES: u64 = 256 << 10;

/// What `docker build` would be given.
pub struct Invocation<'a> {
    pub path: &'a Path,
    pub build_args: &'a [(String, String)],
    /// Left out, it is worked out from what the file copies.
    pub context: Option<&'a Path>,
}

pub struct Dockerfile {
    /// The file that was read.
    pub path: PathBuf,
    /// It is a list of packages, such as a requirements file, and has no instructions.
    pub is_list: bool,
    /// The folder that the steps' paths start at, and that a matrix belongs in.
    pub root: PathBuf,
    pub steps: Vec<Step>,
    /// The folders of its conda installations and virtual environments.
    pub environments: Vec<String>,
}

impl Dockerfile {
    pub fn read(invocation: &Invocation, catalog: &Catalog) -> Result<Self> {
        let Invocation { path, build_args, context } = *invocation;
        let source = source(path)?;
        let masked = syntax::Masked::new(&source.text);
        let parsed = syntax::parse(&source, &masked)?;
        let context = BuildContext::find(path, context, &parsed)?;
        let mut reader = Reader::new(catalog, &context);
        reader.read_instructions(&parsed, &masked, build_args);
        reader.finish(path)
    }

    /// The same for any kind of file that `import` takes, or for a folder that holds some.
    pub fn read_any(invocation: &Invocation, catalog: &Catalog) -> Result<Self> {
        let path = invocation.path;
        ensure!(path.exists(), "there is no {}", path.display());
        let paths = if path.is_dir() { importable_in(path) } else { vec![path.to_owned()] };
        let first = paths.first().with_context(|| {
            format!(
                "{} holds no Dockerfile, cog.yaml, environment.yml, pyproject.toml or requirements.txt",
                path.display()
            )
        })?;
        let context = invocation.context.or(path.is_dir().then_some(path));
        match other_files::read(&paths, context, catalog)? {
            Some(read) => Ok(read),
            None => Self::read(&Invocation { path: first, context, ..*invocation }, catalog),
        }
    }
}

fn source(path: &Path) -> Result<std::sync::Arc<Source>> {
    Ok(Source { name: path.display().to_string(), text: read_text(path, MOST_BYTES)? }.into())
}
