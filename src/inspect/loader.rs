//! Where glibc's dynamic loader would find a library.

use std::collections::BTreeMap;

use super::binary::{Binary, Class};
use super::tree::{Tree, split};
use crate::compat::Platform;
use crate::input::globs;

/// Built into the loaders of Debian's and Red Hat's families.
fn built_in_folders() -> impl Iterator<Item = String> {
    let multiarch = Platform::ALL.into_iter().map(multiarch_folder);
    let names = multiarch.chain(["lib64", "lib"].map(str::to_owned));
    names.flat_map(|name| [format!("/{name}"), format!("/usr/{name}")])
}

fn multiarch_folder(platform: Platform) -> String {
    format!("lib/{}-linux-gnu", platform.machine())
}

const MOST_CONFIG_FILES: usize = 256;
const MOST_FOLDERS: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found<'a> {
    At(&'a str),
    /// The only candidate is for another class of program, so the loader passes over it.
    WrongClass(&'a str),
    Nowhere,
}

impl<'a> Found<'a> {
    pub fn path(self) -> Option<&'a str> {
        if let Self::At(path) = self { Some(path) } else { None }
    }
}

pub struct Loader<'a> {
    tree: &'a Tree,
    platform: Platform,
    /// `LD_LIBRARY_PATH`.
    from_environment: Vec<String>,
    /// What `ld.so.conf` lists, and the built-in folders.
    configured: Vec<String>,
    /// What `ldconfig` has recorded, or will when NVIDIA's container runtime runs it at start.
    cached: BTreeMap<String, Vec<String>>,
}

impl<'a> Loader<'a> {
    pub fn new(tree: &'a Tree, platform: Platform, library_path: &str) -> Self {
        let mut configured = configured_folders(tree);
        configured.extend(built_in_folders().filter_map(|folder| tree.resolve(&folder)));
        let mut cached: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for path in configured.iter().flat_map(|folder| tree.children(folder)) {
            let soname = tree.binary(path).and_then(|(_, binary)| binary.linking.soname.clone());
            if let Some(soname) = soname.filter(|_| path.contains(".so")) {
                cached.entry(soname).or_default().push(path.to_owned());
            }
        }
        // Every format of the cache ends in a table of strings, among them the full paths.
        let strings = tree.text("/etc/ld.so.cache").unwrap_or_default().split(|byte| *byte == 0);
        for path in strings
            .filter_map(|bytes| std::str::from_utf8(bytes).ok())
            .filter(|text| text.starts_with('/'))
        {
            cached.entry(split(path).1.to_owned()).or_default().push(path.to_owned());
        }
        Self {
            tree,
            platform,
            from_environment: folders(tree, platform, library_path, ""),
            configured,
            cached,
        }
    }

    /// Whether any program would find a library that lies in the folder of `path`.
    pub fn searches_beside(&self, path: &str) -> bool {
        self.common_folders().any(|folder| folder == split(path).0)
    }

    pub fn common_folders(&self) -> impl Iterator<Item = &str> {
        self.from_environment.iter().chain(&self.configured).map(String::as_str)
    }

    /// The folders that a file names itself, which `$ORIGIN` makes relative to it.
    pub fn own_folders(&self, path: &str, binary: &Binary) -> Vec<String> {
        let list = binary.linking.runpath.as_ref().or(binary.linking.rpath.as_ref());
        folders(self.tree, self.platform, list.map_or("", String::as_str), split(path).0)
    }

    /// What the file at `path` gets when it asks for `name`.
    pub fn find(&self, name: &str, path: &str, binary: &Binary) -> Found<'a> {
        let class = binary.class.unwrap_or(Class::of(self.platform));
        if name.contains('/') {
            return self.first_fitting([expand(name, split(path).0)], class);
        }
        let own = self.own_folders(path, binary);
        // RPATH comes before the environment, and RUNPATH after it.
        let (early, late) = match binary.linking.runpath {
            None => (&own, &self.from_environment),
            Some(_) => (&self.from_environment, &own),
        };
        let inside = |folder: &String| format!("{folder}/{name}");
        let cached = self.cached.get(name).into_iter().flatten().cloned();
        let candidates = early.iter().chain(late).map(inside).chain(cached);
        self.first_fitting(candidates.chain(self.configured.iter().map(inside)), class)
    }

    /// What a plain 64-bit program gets.
    pub fn find_common(&self, name: &str) -> Found<'a> {
        self.find(name, "", &Binary::default())
    }

    fn first_fitting(
        &self,
        candidates: impl IntoIterator<Item = String>,
        class: Class,
    ) -> Found<'a> {
        let mut found = Found::Nowhere;
        for (path, binary) in candidates.into_iter().filter_map(|path| self.tree.binary(&path)) {
            if binary.class.is_none_or(|own| own == class) {
                return Found::At(path);
            }
            found = Found::WrongClass(path);
        }
        found
    }
}

fn expand(text: &str, origin: &str) -> String {
    text.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
}

/// Entries that depend on the working directory are dropped: nobody can rely on them.
fn folders(tree: &Tree, platform: Platform, list: &str, origin: &str) -> Vec<String> {
    let entries = list.split([':', ';']).filter(|entry| entry.starts_with(['/', '$']));
    let multiarch = multiarch_folder(platform);
    let with_lib = |entry: &str| {
        let spelt = |lib| expand(entry, origin).replace("${LIB}", lib).replace("$LIB", lib);
        let mut both = [&*multiarch, "lib64"].map(spelt).to_vec();
        both.dedup();
        both
    };
    entries
        .take(MOST_FOLDERS)
        .flat_map(with_lib)
        .filter_map(|folder| tree.resolve(&folder))
        .collect()
}

fn configured_folders(tree: &Tree) -> Vec<String> {
    let mut found = Vec::new();
    let mut reads = MOST_CONFIG_FILES;
    read_config(tree, "/etc/ld.so.conf", &mut reads, &mut found);
    found
}

fn read_config(tree: &Tree, path: &str, reads: &mut usize, found: &mut Vec<String>) {
    let Some(text) = tree.text(path).filter(|_| *reads > 0) else { return };
    *reads -= 1;
    for line in String::from_utf8_lossy(text).lines() {
        let line = line.split('#').next().unwrap_or_default().trim();
        let Some(patterns) =
            line.strip_prefix("include").filter(|rest| rest.starts_with([' ', '\t']))
        else {
            let new = tree
                .resolve(line)
                .filter(|folder| line.starts_with('/') && !found.contains(folder));
            found.extend(new);
            continue;
        };
        for pattern in patterns.split_whitespace() {
            let base = if pattern.starts_with('/') { "" } else { split(path).0 };
            let pattern = format!("{base}/{pattern}");
            let (folder, name) = split(&pattern);
            let (Some(folder), Ok(name)) = (tree.resolve(folder), globs([name])) else { continue };
            for file in tree.children(&folder).filter(|file| name.is_match(split(file).1)) {
                read_config(tree, file, reads, found);
            }
        }
    }
}
