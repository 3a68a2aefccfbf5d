//! Whole folders of files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::Project;

/// Every file below `dir`, by its path from there.
pub fn tree(dir: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap() {
        let (path, name) =
            entry.map(|entry| (entry.path(), entry.file_name().into_string().unwrap())).unwrap();
        if path.is_dir() {
            files.extend(
                tree(&path).into_iter().map(|(below, bytes)| (format!("{name}/{below}"), bytes)),
            );
        } else {
            files.insert(name, fs::read(path).unwrap());
        }
    }
    files
}

/// A project that holds a copy of `dir`.
pub fn copy_of(dir: &Path) -> Project {
    let project = Project::empty();
    tree(dir).iter().for_each(|(path, bytes)| project.write(path, bytes));
    project
}
