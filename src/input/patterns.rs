//! Globs for paths, and the regular expressions that are built in.

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet};
use regex::Regex;

/// `*` stays within one name, and `**` spans folders.
pub fn globs(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<GlobSet> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        let pattern = pattern.as_ref();
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        set.add(glob.with_context(|| format!("`{pattern}` is not a valid glob"))?);
    }
    Ok(set.build()?)
}

/// Globs for the end of a path.
pub fn anywhere(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<GlobSet> {
    globs(
        patterns
            .into_iter()
            .map(|pattern| format!("**/{}", pattern.as_ref().trim_start_matches('/'))),
    )
}

/// For a pattern in the source code, and never for one from a user.
pub fn regex(source: &str) -> Regex {
    Regex::new(source).expect("a built-in pattern is valid")
}
