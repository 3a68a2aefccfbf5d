//! Reusing the text of an included template, for tags that give it the same values.
//!
//! Which values a template reads is watched and not declared, so reuse cannot change a recipe.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use minijinja::tests::is_sameas;
use minijinja::value::Object;
use minijinja::{Error, State, Value};

use super::STAGE;
use super::sources::{MAIN, builtin};

/// The built-in templates that run for every tag. What they include is reused.
const FRAMES: [&str; 2] = [MAIN, "recipe/proof.j2"];

/// The texts kept of each template. Tags that are alike come in a row, and a miss searches all.
const MOST_TEXTS: usize = 64;

/// The built-in template `name`, with a call to `reuse` for each include if it is a frame. Each call
/// is as long as the include, so that the places of errors stay right.
pub fn rewritten(name: &str) -> Option<String> {
    let text = builtin(name).filter(|_| FRAMES.contains(&name))?;
    let rewrite = |line: &str| {
        let included = line.strip_prefix("{% include ").and_then(|it| it.strip_suffix(" %}\n"));
        match included.filter(|it| !FRAMES.contains(&it.trim_matches('"'))) {
            Some(included) => format!("{{{{ reuse({included}) -}}}}\n"),
            None => line.to_owned(),
        }
    };
    Some(text.split_inclusive('\n').map(rewrite).collect())
}

#[derive(Default)]
pub struct Reuse(Mutex<HashMap<String, Known>>);

#[derive(Default)]
struct Known {
    /// Every name that the template has read so far.
    names: BTreeSet<String>,
    /// The one used last comes first.
    texts: VecDeque<Text>,
}

struct Text {
    /// One for each name.
    values: Vec<Value>,
    text: Value,
    fuel: u64,
}

impl Reuse {
    /// What including the built-in template `name` would give where `state` stands.
    pub fn text(&self, state: &State, name: &str) -> Result<Value, Error> {
        let (name, mut known) = locked(&self.0)
            .remove_entry(name)
            .unwrap_or_else(|| (name.to_owned(), Known::default()));
        let values = known.values(state);
        let is_it = |text: &Text| text.values.iter().zip(&values).all(|(a, b)| is_sameas(a, b));
        let found = known.texts.iter().position(is_it).and_then(|at| known.texts.remove(at));
        let found = found.map_or_else(|| known.render(state, &name), Ok)?;
        let (text, fuel) = (found.text.clone(), found.fuel);
        known.texts.truncate(MOST_TEXTS - 1);
        known.texts.push_front(found);
        locked(&self.0).insert(name, known);
        state.consume_fuel(fuel)?;
        Ok(text)
    }
}

impl Known {
    fn values(&self, state: &State) -> Vec<Value> {
        self.names.iter().map(|name| state.lookup(name).unwrap_or_default()).collect()
    }

    fn render(&mut self, state: &State, name: &str) -> Result<Text, Error> {
        let names = state.known_variables().into_iter();
        let values = names.filter_map(|name| Some((name.to_string(), state.lookup(&name)?)));
        let watched = Arc::new(Watched {
            template: format!("builtin/{name}").into(),
            values: values.collect(),
            read: Mutex::new(self.names.clone()),
        });
        let context = Value::from_dyn_object(watched.clone());
        let rendered = state.get_template(STAGE)?.render_captured(context)?;
        let read = std::mem::take(&mut *locked(&watched.read));
        if read != self.names {
            *self = Self { names: read, texts: VecDeque::new() };
        }
        let (fuel, _) = rendered.state().fuel_levels().unwrap_or_default();
        Ok(Text { values: self.values(state), text: rendered.output().into(), fuel })
    }
}

/// The values where a template is included, and the names that it asks for.
#[derive(Debug)]
struct Watched {
    template: Value,
    values: BTreeMap<String, Value>,
    read: Mutex<BTreeSet<String>>,
}

impl Object for Watched {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = key.as_str()?;
        if name == "templates" {
            return Some(self.template.clone());
        }
        locked(&self.read).insert(name.to_owned());
        self.values.get(name).cloned()
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
