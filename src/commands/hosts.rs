//! The project's catalog and hosts, for commands that also work without a matrix.

use std::path::Path;

use anyhow::{Result, anyhow};

use crate::catalog::Catalog;
use crate::compat::machine::Machine;
use crate::host::Host;
use crate::input::did_you_mean;
use crate::matrix;
use crate::plan::Project;

/// The project in `dir`, for a command that also works without one.
pub fn optional_project(dir: &Path) -> Result<Option<Project>> {
    dir.join(matrix::FILE).exists().then(|| Project::load(dir)).transpose()
}

/// The project's catalog and hosts, or the built-in catalog and none.
pub fn facts(dir: &Path) -> Result<(Catalog, Vec<Host>)> {
    Ok(match optional_project(dir)? {
        Some(project) => (project.catalog, project.hosts),
        None => (Catalog::builtin()?, Vec::new()),
    })
}

pub fn host_named<'a>(hosts: &'a [Host], name: &str) -> Result<&'a Host> {
    hosts.iter().find(|host| host.name() == name).ok_or_else(|| match hosts {
        [] => anyhow!(
            "there is no host `{name}`; `imagegen host` prints a [hosts.NAME] table for matrix.toml"
        ),
        _ => anyhow!("unknown host `{name}`; {}", did_you_mean(name, hosts.iter().map(Host::name))),
    })
}

/// The hosts that `names` and `asked` choose; with neither, all.
pub fn choose_hosts(hosts: &[Host], names: &[String], asked: Option<Machine>) -> Result<Vec<Host>> {
    if names.is_empty() && asked.is_none() {
        return Ok(hosts.to_vec());
    }
    let named = names.iter().map(|name| host_named(hosts, name).cloned());
    named.chain(asked.map(|machine| Ok(machine.into()))).collect()
}
