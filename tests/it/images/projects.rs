//! Locked and rendered projects on the lab's base image.

use serde_json::Value;

use crate::support::{Project, Run, lab};

/// `head` holds the keys that come before any table.
#[track_caller]
pub fn rendered(head: &str, tables: &str) -> Project {
    let project = unrendered(head, tables);
    project.settle(&[]);
    project
}

pub fn unrendered(head: &str, tables: &str) -> Project {
    Project::with_matrix(&format!(
        "{head}\n[systems.debian12]\nimage = \"{}\"\n{tables}",
        lab::base()
    ))
}

/// An image without CUDA, tagged `NAME:x`, that runs one shell step.
pub fn plain(name: &str, step: &str) -> String {
    format!(
        "[images.{name}]\nruns-on = []\ntag = 'x'\nmatrix = {{ os = 'debian12', cuda = 'none' }}\nrun = '''{step}'''\n"
    )
}

/// The `images` of a report that has this exit status.
#[track_caller]
pub fn images(run: Run, code: i32) -> Vec<Value> {
    run.exits(code).json()["images"].as_array().unwrap().clone()
}

pub fn statuses(images: &[Value]) -> Vec<&str> {
    images.iter().map(|image| image["status"].as_str().unwrap()).collect()
}
