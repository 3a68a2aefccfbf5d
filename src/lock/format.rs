//! The lock as text: one pin a line, so that a diff shows what moved.

use std::fmt::Write;

use anyhow::Result;
use serde_json::{Map, Value};

use super::{FORMAT, Lock};
use crate::input::toml_key;

pub fn write(lock: &Lock) -> Result<String> {
    let mut text = format!(
        "# Written by imagegen. Commit it; `imagegen lock --update` moves it.\nschema = {FORMAT}\n"
    );
    // Each section, with how many levels of keys stand in its headers.
    let sections = [
        ("snapshots", 0),
        ("images", 0),
        ("files", 0),
        ("git", 0),
        ("releases", 2),
        ("choices", 1),
        ("python", 1),
        ("conda", 1),
    ];
    let all = serde_json::to_value(lock)?;
    for (name, depth) in sections {
        if let Value::Object(section) = &all[name] {
            write_table(&mut text, name, section, depth)?;
        }
    }
    Ok(text)
}

fn write_table(
    text: &mut String,
    header: &str,
    table: &Map<String, Value>,
    depth: usize,
) -> Result<()> {
    if depth == 0 && !table.is_empty() {
        writeln!(text, "\n[{header}]")?;
    }
    for (name, value) in table {
        match value {
            Value::Object(inner) if depth > 0 => {
                write_table(text, &format!("{header}.{}", toml_key(name)), inner, depth - 1)?;
            }
            Value::Array(items) if items.iter().any(Value::is_object) => {
                writeln!(text, "{} = [", toml_key(name))?;
                for item in items {
                    text.push_str("  ");
                    inline(text, item)?;
                    text.push_str(",\n");
                }
                text.push_str("]\n");
            }
            _ => {
                assign(text, name, value)?;
                text.push('\n');
            }
        }
    }
    Ok(())
}

fn assign(text: &mut String, name: &str, value: &Value) -> Result<()> {
    text.extend([&toml_key(name), " = "]);
    inline(text, value)
}

fn inline(text: &mut String, value: &Value) -> Result<()> {
    let comma = |index: usize| if index == 0 { "" } else { ", " };
    match value {
        Value::Object(table) => {
            let mut fields: Vec<_> = table.iter().collect();
            fields.sort_by_key(|(name, _)| (*name != "name", *name != "version"));
            text.push_str("{ ");
            for (index, (name, value)) in fields.into_iter().enumerate() {
                text.push_str(comma(index));
                assign(text, name, value)?;
            }
            text.push_str(" }");
        }
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                text.push_str(comma(index));
                inline(text, item)?;
            }
            text.push(']');
        }
        // JSON spells strings, numbers and booleans as TOML does.
        scalar => text.push_str(&serde_json::to_string(scalar)?),
    }
    Ok(())
}
