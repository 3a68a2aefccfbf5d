//! A tag, on one of its platforms.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{GENERATED, Recipe};
use crate::compat::machine::Machine;
use crate::compat::{Finding, Platform};
use crate::input::Location;
use crate::matrix::Allow;

/// A tag with two platforms is two of these, side by side in the plan. They share `image` and
/// `tag`, and are published as one index.
#[derive(Clone, Debug)]
pub struct Tag {
    pub image: String,
    pub tag: String,
    /// All the platforms of the tag, this one among them.
    pub platforms: Vec<Platform>,
    /// The platforms that its image lists and it cannot exist on, each with the reason.
    pub skipped_platforms: Vec<(Platform, Finding)>,
    pub aliases: Vec<String>,
    pub vars: BTreeMap<String, String>,
    /// The names of the hosts that it is promised to, and that pull this platform's image.
    pub runs_on: Arc<[String]>,
    pub waivers: Arc<[Allow]>,
    /// The promises of its image that match no tag. They stop `check` and `publish`, and change no
    /// verdict on a host.
    pub unmatched: Arc<[Finding]>,
    /// Where its image stands in the matrix.
    pub location: Location,
    /// Tags that differ only in their `vars` share one.
    pub recipe: Arc<Recipe>,
}

impl Tag {
    pub fn platform(&self) -> Platform {
        self.recipe.resolution.platform
    }

    pub fn has_index(&self) -> bool {
        self.platforms.len() > 1
    }

    /// Whether the two are platforms of one tag.
    pub fn is_sibling(&self, other: &Self) -> bool {
        self.tag == other.tag && self.image == other.image
    }

    /// Whether this is the image that `machine` gets when it pulls the tag.
    pub fn serves(&self, machine: &Machine) -> bool {
        platform_for(machine, &self.platforms) == self.platform()
    }

    /// Tells it from all else in its image: `TAG`, or `TAG-arm64` for a second platform.
    pub fn id(&self) -> String {
        match self.platforms.first() == Some(&self.platform()) {
            true => self.tag.clone(),
            false => self.platform_tag(),
        }
    }

    /// `TAG-amd64` or `TAG-arm64`.
    pub fn platform_tag(&self) -> String {
        format!("{}-{}", self.tag, self.platform().architecture())
    }

    /// `IMAGE:ID`.
    pub fn name(&self) -> String {
        format!("{}:{}", self.image, self.id())
    }

    /// `IMAGE:TAG`, which all its platforms share.
    pub fn shared_name(&self) -> String {
        format!("{}:{}", self.image, self.tag)
    }

    /// Its recipe's folder, from the project folder.
    pub fn dir(&self) -> String {
        format!("{GENERATED}/{}/{}", self.image, self.id())
    }

    /// Every name that selects it.
    pub(super) fn names(&self) -> impl Iterator<Item = String> {
        let shared = [&self.tag].into_iter().chain(&self.aliases).cloned();
        let all = shared.chain(self.has_index().then(|| self.platform_tag()));
        all.map(|tag| format!("{}:{tag}", self.image))
    }
}

/// The one of `platforms` that `machine` is judged against: its own, or else the first.
pub(super) fn platform_for(machine: &Machine, platforms: &[Platform]) -> Platform {
    let own = machine.processor().filter(|own| platforms.contains(own));
    own.or(platforms.first().copied()).unwrap_or_default()
}
