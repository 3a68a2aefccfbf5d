//! Environment variables. One that is empty counts as not set.

use anyhow::{Context, Result};

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn number_variable(name: &str, default: u32) -> Result<u32> {
    let Some(text) = variable(name) else { return Ok(default) };
    text.trim().parse().with_context(|| format!("{name} is `{text}`, and should be a whole number"))
}
