//! The Python and conda packages of an image, in the order in which they are installed.

use std::collections::BTreeMap;

use crate::compat::Version;
use crate::input::PipRequirement;

#[derive(Clone, Debug, Default)]
pub struct Package {
    /// Its name on the Python index. Where only its source would tell, that of its folder.
    pub name: String,
    /// As a line of a requirements file, or as a conda spec.
    pub written: String,
    /// Where it is pinned, without a label such as `+cu118`.
    pub version: Option<String>,
    pub via: Via,
    pub step: usize,
    /// The requirements or environment file that lists it.
    pub file: Option<String>,
    /// The text that names its build: a version's label, its address, or the one index it is from.
    pub build_hints: Vec<String>,
    /// The indexes that it may also come from.
    pub other_indexes: Vec<String>,
    pub has_cuda_sources: bool,
    /// The step that replaces or removes it.
    pub replaced_by: Option<usize>,
    /// It was there already, so this changes nothing.
    pub is_repeat: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Via {
    #[default]
    Index,
    Url,
    Git {
        is_commit: bool,
    },
    Folder,
    Conda,
    Base,
    /// A project, its lock file or another package asks for it.
    Project,
}

impl Package {
    pub fn is_installed(&self) -> bool {
        self.replaced_by.is_none() && !self.is_repeat
    }

    pub fn release(&self) -> Option<Version> {
        self.version.as_ref()?.parse().ok()
    }

    pub fn requirement(&self) -> Option<PipRequirement> {
        self.written.parse().ok().filter(|_| [Via::Index, Via::Project].contains(&self.via))
    }
}

#[derive(Default)]
pub struct Packages {
    pub all: Vec<Package>,
    /// By step, the options of its files, as lines of a requirements file.
    pub options: BTreeMap<usize, Vec<(String, String)>>,
    /// By step, the channels of its environment file.
    pub channels: BTreeMap<usize, Vec<String>>,
    /// The step, file and reason of whatever could not be read.
    pub unread: Vec<(usize, String, String)>,
    /// Each `requires-python`.
    pub requires_python: Vec<String>,
}
