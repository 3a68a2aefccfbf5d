//! What a Dockerfile's template sees. These names are kept from release to release.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use minijinja::Value;
use minijinja::value::{Enumerator, Object, Serde};
use serde::Serialize;

use super::stages::Stages;
use super::targets::Targets;
use super::templates::Templates;
use crate::compat::Archs;
use crate::input::Problem;
use crate::plan::{Recipe, Tag};

/// Equal values are one object for all tags, which is how templates know what they can reuse.
#[derive(Default)]
pub struct Values<'a> {
    stages: Stages<'a>,
    targets: HashMap<Option<&'a Archs>, Value>,
    /// By name and serialised form. `==` would not do: it takes the version 12.4 for 12.4.0.
    known: HashMap<Vec<u8>, Value>,
    key: Vec<u8>,
}

impl<'a> Values<'a> {
    pub fn of(&mut self, tag: &'a Tag, templates: &Templates) -> Result<Value, Problem> {
        let Recipe { components, reach, resolution, steps, .. } = &*tag.recipe;
        let library_names = Vec::from_iter(steps.libraries.iter().map(|library| &library.name));
        let named = [
            ("image", tag.image.as_str().into()),
            ("tag", tag.tag.as_str().into()),
            self.shared("vars", &tag.vars),
            ("summary", summary(&tag.recipe).into()),
            ("components", Serde(components).into()),
            self.shared("flavor", &steps.flavor),
            self.shared("system", &steps.system),
            self.shared("cuda", &steps.cuda),
            self.shared("python", &steps.python),
            self.shared("gcc_apt", &steps.gcc_apt),
            ("gcc_suffix", Serde(&steps.gcc_suffix).into()),
            ("targets", self.targets(resolution.archs.as_ref())),
            ("min_driver", Serde(&reach.min_driver).into()),
            ("capabilities", Serde(&reach.capabilities).into()),
            ("shared", self.stages.of(tag, templates)?),
            self.shared("library_names", &library_names),
            self.shared("compiled", &steps.compiled),
            self.shared("apt", &steps.apt),
            self.shared("environment", &environment(&tag.recipe)),
            self.shared("files", &steps.files),
            self.shared("run", &steps.run),
            self.shared("proofs", &steps.proofs),
            ("labels", Serde(labels(tag)).into()),
            ("user", Serde(&steps.user).into()),
            ("workdir", Serde(&steps.workdir).into()),
            ("entrypoint", Serde(&steps.entrypoint).into()),
            ("cmd", Serde(&steps.cmd).into()),
        ];
        Ok(Value::from_object(Named(named.into_iter().collect())))
    }

    fn targets(&mut self, archs: Option<&'a Archs>) -> Value {
        self.targets.entry(archs).or_insert_with(|| Serde(archs.map(Targets::new)).into()).clone()
    }

    fn shared(&mut self, name: &'static str, input: &impl Serialize) -> (&'static str, Value) {
        let make = || Value::from(Serde(input));
        self.key.clear();
        if postcard::to_io(&(name, input), &mut self.key).is_err() {
            return (name, make());
        }
        if let Some(value) = self.known.get(&self.key) {
            return (name, value.clone());
        }
        (name, self.known.entry(self.key.clone()).or_insert_with(make).clone())
    }
}

/// A Dockerfile looks up hundreds of names, and `context!` searches its own one by one.
#[derive(Debug)]
struct Named(HashMap<&'static str, Value>);

impl Object for Named {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        self.0.get(key).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let names: BTreeSet<&str> = self.0.keys().copied().collect();
        Enumerator::Values(names.into_iter().map(Value::from).collect())
    }
}

fn summary(Recipe { resolution, .. }: &Recipe) -> String {
    let programs = resolution.builds.iter().rev().map(|build| build.label());
    let cuda =
        resolution.cuda_version().map_or("No CUDA".to_owned(), |cuda| format!("CUDA {cuda}"));
    let python = resolution.python.as_ref().map(|python| python.build.release());
    let parts: Vec<String> = programs.chain([cuda]).chain(python).collect();
    format!("{}, on {} ({})", parts.join(", "), resolution.system, resolution.flavor)
}

fn environment(Recipe { reach, steps, .. }: &Recipe) -> BTreeMap<&str, &str> {
    let requirement =
        reach.requirement.as_deref().map(|requirement| ("NVIDIA_REQUIRE_CUDA", requirement));
    let own = steps.env.iter().map(|(name, value)| (&**name, &**value));
    requirement.into_iter().chain(own).collect()
}

fn labels(tag: &Tag) -> BTreeMap<&str, &str> {
    let Recipe { components, reach, steps, .. } = &*tag.recipe;
    let standard = [
        ("org.opencontainers.image.title", Some(tag.image.as_str())),
        ("org.opencontainers.image.version", Some(tag.tag.as_str())),
        ("com.nvidia.volumes.needed", components.get("cuda").map(|_| "nvidia_driver")),
        ("com.nvidia.cuda.version", components.get("cuda").map(String::as_str)),
        ("com.nvidia.cudnn.version", components.get("cudnn").map(String::as_str)),
        ("imagegen.min-driver", reach.min_driver.as_ref().map(|driver| driver.as_str())),
        ("imagegen.capabilities", reach.capabilities.as_deref()),
    ];
    let standard = standard.into_iter().filter_map(|(name, value)| Some((name, value?)));
    standard.chain(steps.labels.iter().map(|(name, value)| (&**name, &**value))).collect()
}
