//! The stages that download and unpack. Each sees only its own values and not the tag's, so tags
//! that share one share it to the letter, and it is rendered once.

use std::sync::Arc;

use foldhash::HashMap;
use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

use super::templates::Templates;
use crate::compat::Version;
use crate::input::Problem;
use crate::plan::steps::{Base, Distribution, Fetch, Library};
use crate::plan::{Steps, Tag};

#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
enum Stage<'a> {
    Fetch {
        fetch: &'a Fetch,
        system: &'a Base,
    },
    Toolkit {
        stage: &'a str,
        toolkit: &'a Arc<Distribution>,
        minor: &'a Version,
        home: &'a str,
        system: &'a Base,
    },
    Library {
        library: &'a Library,
    },
}

impl Stage<'_> {
    /// Its templates, the first that exists being used.
    fn templates(&self) -> Vec<String> {
        match self {
            Self::Fetch { .. } => vec!["recipe/fetch.j2".to_owned()],
            Self::Toolkit { toolkit, .. } => vec![format!("recipe/cuda/{}.j2", toolkit.kind)],
            Self::Library { library } => {
                vec![format!("components/{}.j2", library.name), "recipe/library.j2".to_owned()]
            }
        }
    }
}

#[derive(Default)]
pub struct Stages<'a>(HashMap<Stage<'a>, Value>);

impl<'a> Stages<'a> {
    /// The text of the `fetch` stage, and lists of the `cuda` and `libraries` stages.
    pub fn of(&mut self, tag: &'a Tag, templates: &Templates) -> Result<Value, Problem> {
        let Steps { fetch, system, cuda, libraries, .. } = &tag.recipe.steps;
        let toolkits = cuda.iter().flat_map(|cuda| {
            let named = [("cuda", &cuda.runtime), ("cuda-compiler", &cuda.compiler)];
            named.into_iter().filter_map(move |(stage, toolkit)| {
                Some(Stage::Toolkit {
                    stage,
                    toolkit: toolkit.as_ref()?,
                    minor: &cuda.minor,
                    home: cuda.home,
                    system,
                })
            })
        });
        let libraries = libraries.iter().map(|library| Stage::Library { library });
        let mut text = |stage| self.text(stage, tag, templates);
        Ok(minijinja::context! {
            fetch => text(Stage::Fetch { fetch, system })?,
            cuda => toolkits.map(&mut text).collect::<Result<Vec<_>, _>>()?,
            libraries => libraries.map(&mut text).collect::<Result<Vec<_>, _>>()?,
        })
    }

    fn text(
        &mut self,
        stage: Stage<'a>,
        tag: &Tag,
        templates: &Templates,
    ) -> Result<Value, Problem> {
        if let Some(text) = self.0.get(&stage) {
            return Ok(text.clone());
        }
        let text = templates.stage(stage.templates(), Value::from(Serde(&stage)), tag)?;
        Ok(self.0.entry(stage).or_insert(String::from_utf8_lossy(&text).into()).clone())
    }
}
