//! Which hosts each tag of an image is promised to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::axes::{Combination, Selector};

/// An image's `runs-on`. Few tags differ in their hosts, so each list is made once.
pub struct Promises<'a> {
    entries: &'a [(&'a str, Selector)],
    lists: HashMap<Vec<bool>, Arc<[String]>>,
}

impl<'a> Promises<'a> {
    pub fn new(entries: &'a [(&'a str, Selector)]) -> Self {
        Self { entries, lists: HashMap::default() }
    }

    /// The hosts' names, sorted. Without `resolved`, only written values can meet a `when`.
    pub fn hosts(
        &mut self,
        written: &Combination,
        resolved: Option<&BTreeMap<String, String>>,
    ) -> Arc<[String]> {
        let kept = self.entries.iter().map(|(_, when)| when.matches(written, resolved)).collect();
        let list = |kept: &Vec<bool>| {
            let hosts = self.entries.iter().zip(kept).filter(|(_, kept)| **kept);
            BTreeSet::from_iter(hosts.map(|((host, _), _)| *host))
                .into_iter()
                .map(str::to_owned)
                .collect()
        };
        self.lists.entry(kept).or_insert_with_key(list).clone()
    }
}
