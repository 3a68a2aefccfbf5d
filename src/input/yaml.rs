//! YAML files.

use std::sync::Arc;

use yaml_rust2::{Yaml, YamlLoader};

use super::{Location, Problem, Source, conflict_marker};

pub fn load(source: &Arc<Source>) -> Result<Yaml, Problem> {
    let at = |span| Location { source: source.clone(), span };
    if let Some(span) = conflict_marker(&source.text) {
        return Err(at(span).problem("this file has an unresolved merge conflict"));
    }
    // Each alias is a full copy, so a few lines of them could fill the memory.
    let stars = source.text.match_indices('*').map(|(start, _)| start);
    let mut aliases = stars
        .filter(|start| source.text[..*start].ends_with([' ', '\t', '\n', '[', '{', ',', ':']));
    if let Some(start) = aliases.nth(20) {
        return Err(
            at(start..start + 1).problem("this file has more than the limit of 20 YAML aliases")
        );
    }
    let mut documents = YamlLoader::load_from_str(&source.text).map_err(|error| {
        let start = source
            .text
            .split_inclusive('\n')
            .take(error.marker().line().saturating_sub(1))
            .map(str::len)
            .sum();
        at(start..start).problem(format!("this is not YAML: {}", error.info()))
    })?;
    documents.retain(|document| !document.is_null() && !document.is_badvalue());
    match documents.len() {
        0 | 1 => Ok(documents.pop().unwrap_or(Yaml::Null)),
        _ => Err(source.find("---").problem("this file holds more than one YAML document")),
    }
}

/// A value as text, for a name or a message.
pub fn text(value: &Yaml) -> String {
    match value {
        Yaml::String(text) | Yaml::Real(text) => text.clone(),
        Yaml::Integer(number) => number.to_string(),
        Yaml::Boolean(flag) => flag.to_string(),
        Yaml::Hash(table) => table.keys().map(|key| format!("{}: (a table)", text(key))).collect(),
        _ => String::new(),
    }
}
