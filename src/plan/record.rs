//! `generated/plan.json`: a plan as it was rendered, since an old revision cannot be planned again.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::{to_string, to_writer};

use super::{Pin, Plan, Reach, Recipe};
use crate::compat::{Finding, Stack};
use crate::host::Host;
use crate::input::ShortHash;
use crate::lock::Lock;
use crate::matrix::{Allow, Budget};

const FORMAT: u32 = 1;

/// Tags refer to what they share by a hash of it, which keeps the file small and its diffs local.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Record {
    pub registry: Option<String>,
    pub hosts: Vec<Host>,
    pub tags: Vec<RecordedTag>,
    recipes: BTreeMap<String, RecordedRecipe>,
    pins: BTreeMap<Arc<str>, RecordedPin>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedTag {
    pub image: String,
    pub tag: String,
    pub dir: String,
    pub aliases: Vec<String>,
    pub runs_on: Arc<[String]>,
    pub waivers: Arc<[Allow]>,
    /// Equal for tags that resolve and pin alike.
    pub recipe: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct RecordedRecipe {
    pub components: BTreeMap<String, String>,
    #[serde(flatten)]
    pub reach: Reach,
    pub stack: Stack,
    pub findings: Vec<Finding>,
    pub budget: Budget,
    pins: Vec<Arc<str>>,
}

/// What is read back as a [`RecordedRecipe`], without the copying.
#[derive(Serialize)]
struct RecipeToRecord<'a> {
    components: &'a BTreeMap<String, String>,
    #[serde(flatten)]
    reach: &'a Reach,
    stack: &'a Stack,
    findings: &'a [Finding],
    budget: &'a Budget,
    pins: Vec<ShortHash>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecordedPin {
    /// `image`, `file`, `git`, `snapshot`, `pip` or `conda`.
    pub kind: String,
    /// An image, URL, system or package.
    pub name: String,
    /// A package's version, or a git source's `rev`.
    pub version: Option<String>,
    /// A package's file, or its conda build.
    pub file: Option<String>,
    /// A hash, digest, commit or date.
    pub value: String,
}

impl RecordedTag {
    pub fn name(&self) -> String {
        format!("{}:{}", self.image, self.tag)
    }
}

impl Record {
    pub const PATH: &str = "generated/plan.json";

    /// The record of `plan`, one entry a line.
    pub fn text(plan: &Plan, lock: &Lock) -> Result<String> {
        let (mut recipes, mut pins) = (BTreeMap::new(), BTreeMap::new());
        let mut pin_keys: HashMap<*const Pin, Vec<ShortHash>> = HashMap::default();
        let mut recipe_keys: HashMap<*const Recipe, ShortHash> = HashMap::default();
        let mut json = Vec::new();
        for (_, recipe) in plan.recipes() {
            let mut own = Vec::with_capacity(recipe.pins.len());
            for pin in &recipe.pins {
                let keep = |entry: RecordedPin| {
                    let key = ShortHash::of(&entry);
                    pins.insert(key, entry);
                    key
                };
                let keys = || recorded(pin, lock).into_iter().map(keep).collect();
                own.extend_from_slice(pin_keys.entry(Arc::as_ptr(pin)).or_insert_with(keys));
            }
            own.sort_unstable();
            own.dedup();
            let Recipe { components, reach, stack, findings, budget, .. } = recipe;
            let entry = RecipeToRecord { components, reach, stack, findings, budget, pins: own };
            let start = json.len();
            to_writer(&mut json, &entry)?;
            let key = ShortHash::of_bytes(&json[start..]);
            recipe_keys.insert(recipe, key);
            recipes.insert(key, start..json.len());
        }
        let tags = plan.tags.iter().map(|tag| RecordedTag {
            image: tag.image.clone(),
            tag: tag.tag.clone(),
            dir: tag.dir(),
            aliases: tag.aliases.clone(),
            runs_on: tag.runs_on.clone(),
            waivers: tag.waivers.clone(),
            recipe: recipe_keys[&Arc::as_ptr(&tag.recipe)].to_string(),
        });

        let mut text = Vec::with_capacity(json.len() * 5 / 4);
        let registry = to_string(&plan.registry)?;
        write!(text, "{{\n  \"schema\": {FORMAT},\n  \"registry\": {registry},\n")?;
        section(&mut text, ("\"hosts\": [", "],"), &plan.hosts, |text, host| {
            Ok(to_writer(text, host)?)
        })?;
        section(&mut text, ("\"tags\": [", "],"), tags, |text, tag| Ok(to_writer(text, &tag)?))?;
        section(&mut text, ("\"recipes\": {", "},"), recipes, |text, (key, place)| {
            write!(text, "\"{key}\": ")?;
            Ok(text.write_all(&json[place])?)
        })?;
        section(&mut text, ("\"pins\": {", "}"), pins, |text, (key, pin)| {
            Ok(write!(text, "\"{key}\": {}", to_string(&pin)?)?)
        })?;
        text.extend(b"}\n");
        Ok(String::from_utf8(text)?)
    }

    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            schema: u32,
        }
        let damaged = || format!("{} is damaged; `imagegen render` writes it again", Self::PATH);
        let Header { schema } = serde_json::from_str(text).with_context(damaged)?;
        ensure!(schema <= FORMAT, "{} has schema {schema}; install a newer imagegen", Self::PATH);
        let record: Self = serde_json::from_str(text).with_context(damaged)?;
        ensure!(record.tags.iter().all(|tag| record.recipes.contains_key(&tag.recipe)), damaged());
        Ok(record)
    }

    /// `tag` must be one of this record's.
    pub fn recipe(&self, tag: &RecordedTag) -> &RecordedRecipe {
        &self.recipes[&tag.recipe]
    }

    pub fn pins(&self, tag: &RecordedTag) -> impl Iterator<Item = &RecordedPin> {
        self.recipe(tag).pins.iter().filter_map(|key| self.pins.get(key))
    }
}

fn section<T>(
    text: &mut Vec<u8>,
    (open, close): (&str, &str),
    entries: impl IntoIterator<Item = T>,
    write_entry: impl Fn(&mut Vec<u8>, T) -> Result<()>,
) -> Result<()> {
    write!(text, "  {open}")?;
    for (index, entry) in entries.into_iter().enumerate() {
        text.extend(if index == 0 { "\n    " } else { ",\n    " }.bytes());
        write_entry(text, entry)?;
    }
    Ok(write!(text, "\n  {close}\n")?)
}

fn recorded(pin: &Pin, lock: &Lock) -> Vec<RecordedPin> {
    let entry = |kind: &str, name: &str, version: Option<&str>, file: Option<&str>, value: &str| {
        RecordedPin {
            kind: kind.to_owned(),
            name: name.to_owned(),
            version: version.map(str::to_owned),
            file: file.map(str::to_owned),
            value: value.to_owned(),
        }
    };
    match pin {
        Pin::Snapshot { system, date } => vec![entry("snapshot", system, None, None, date)],
        Pin::Image { name, digest, .. } => {
            vec![entry("image", name, None, None, &format!("sha256:{digest}"))]
        }
        Pin::File { url, pin, .. } => vec![entry("file", url, None, None, &pin.sha256)],
        Pin::Git { url, rev, commit } => vec![entry("git", url, Some(rev), None, commit)],
        Pin::Release { .. } => Vec::new(),
        Pin::Python(key) => {
            let packages = lock.python.get(key).into_iter().flat_map(crate::lock::PythonSet::all);
            packages
                .map(|it| entry("pip", &it.name, Some(&it.version), Some(&it.file), &it.sha256))
                .collect()
        }
        Pin::Conda(key) => {
            let packages = lock.conda.get(key).into_iter().flat_map(|set| &set.packages);
            packages
                .map(|it| entry("conda", &it.name, Some(&it.version), Some(&it.build), &it.sha256))
                .collect()
        }
    }
}
