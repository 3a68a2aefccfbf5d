//! Turns the catalog into JSON, which is several times faster to read at every start.

use std::error::Error;
use std::fs;
use std::path::Path;

use serde_json::{Map, Value};

fn main() -> Result<(), Box<dyn Error>> {
    // Both folders are embedded whole, so a new file must rebuild the binary too.
    println!("cargo::rerun-if-changed=catalog");
    println!("cargo::rerun-if-changed=templates");

    let out = Path::new(&std::env::var("OUT_DIR")?).join("catalog");
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    fs::create_dir_all(out.join("components"))?;
    for entry in fs::read_dir("catalog")?.chain(fs::read_dir("catalog/components")?) {
        let path = entry?.path();
        if path.extension().is_some_and(|ending| ending == "toml") {
            let name = path.strip_prefix("catalog")?.with_extension("");
            let facts =
                facts(&path, &name).map_err(|error| format!("{}: {error}", path.display()))?;
            fs::write(out.join(name), facts.to_string())?;
        }
    }
    Ok(())
}

/// A file is found by its name, so `components/jax.toml` holds `[components.jax]` and no more.
fn facts(path: &Path, name: &Path) -> Result<Value, Box<dyn Error>> {
    let mut facts: Value = toml::from_str(&fs::read_to_string(path)?)?;
    for key in name.iter().map(|key| key.to_string_lossy()) {
        let mut table: Map<String, Value> = serde_json::from_value(facts)?;
        let only = table.remove(&*key).filter(|_| table.is_empty());
        facts =
            only.ok_or_else(|| format!("it must hold the table `{key}`, and none beside it"))?;
    }
    Ok(facts)
}
