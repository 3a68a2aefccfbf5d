use std::path::PathBuf;

use super::{Context, Outcome};
use crate::catalog::Catalog;
use crate::commands;

/// Describe a machine for matrix.toml, from a saved report or from this machine
///
/// Reads nvidia-smi (the table, -L, -q, XML, CSV or --version), /proc/driver/nvidia/version,
/// deviceQuery, PyTorch's collect_env and Kubernetes node labels. A whole fleet, from
/// `kubectl get nodes -o json`, pdsh or clush, gives one table for each kind of machine.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ssh gpu1 nvidia-smi | imagegen host - --name gpu1 >> matrix.toml
  kubectl get nodes -o json | imagegen host - --name cluster >> matrix.toml")]
pub struct Args {
    /// The report, or - for standard input; without one, this machine is asked
    file: Option<PathBuf>,
    /// The host's name in the table [default: the file's name, or "local"]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Outcome> {
    let stem =
        args.file.as_ref().and_then(|file| file.file_stem()?.to_str()).filter(|stem| *stem != "-");
    let from_file = |stem: &str| {
        stem.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-").to_lowercase()
    };
    let name = args.name.or(stem.map(from_file)).unwrap_or_else(|| "local".to_owned());
    // The matrix may be invalid because it still lacks this very host, so errors in it are ignored.
    let index = commands::hosts::facts(&context.dir)
        .map(|(catalog, _)| catalog)
        .or_else(|_| Catalog::builtin())?
        .gpus;
    let answer = commands::host::run(args.file.as_deref(), &name, &index)?;
    context.report(&answer, || answer.toml().to_owned())?;
    Ok(Outcome::Clean)
}
