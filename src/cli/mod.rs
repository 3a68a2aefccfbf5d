//! The command line: parses arguments, calls a command, and prints its report.

mod build;
mod bundle;
mod catalog;
mod check;
mod ci;
mod context;
mod diagnose;
mod diff;
mod explain;
mod folder_lock;
mod host;
mod import;
mod init;
mod inspect;
mod list;
mod lock;
mod manual;
mod publish;
mod render;
mod run_script;
mod sbom;
mod suggest;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ColorChoice, Parser, Subcommand};

use context::{Context, Format, Outcome};

/// Render pinned CUDA Dockerfiles from one matrix, and check which image runs on which machine.
#[derive(Debug, Parser)]
#[command(version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    /// Run as if started in DIR, the folder that holds matrix.toml
    #[arg(short = 'C', global = true, value_name = "DIR", help_heading = GLOBAL)]
    dir: Option<PathBuf>,
    /// How results are printed
    #[arg(long, global = true, value_enum, default_value = "text", help_heading = GLOBAL)]
    format: Format,
    /// Print no progress
    #[arg(short, long, global = true, help_heading = GLOBAL)]
    quiet: bool,
    /// When to use colour; `auto` honours NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", help_heading = GLOBAL)]
    color: ColorChoice,
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  imagegen init                  write a matrix.toml to start from
  imagegen import Dockerfile     print one for a Dockerfile that you have
  imagegen render                write a Dockerfile for each tag to generated/
  imagegen check                 say which tag runs on which host
  imagegen check --with pytorch=2.8 --driver 535 --gpu A100

Exit status: 0 clean; 1 a failed or unknown verdict, drift or a missing pin; 2 bad input, or it
could not run.";

const GLOBAL: &str = "Global options";

/// Each command's help text stands on its `Args`.
#[derive(Debug, Subcommand)]
enum Command {
    Init(init::Args),
    Import(import::Args),
    Render(render::Args),
    List(list::Args),
    Explain(explain::Args),
    Lock(lock::Args),
    Check(check::Args),
    Suggest(suggest::Args),
    Host(host::Args),
    Build(build::Args),
    Inspect(inspect::Args),
    Publish(publish::Args),
    Bundle(bundle::Args),
    Sbom(sbom::Args),
    Diff(diff::Args),
    RunScript(run_script::Args),
    Diagnose(diagnose::Args),
    Ci(ci::Args),
    Catalog(catalog::Args),
    Completions(manual::Completions),
    Man(manual::Page),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    match cli.color {
        ColorChoice::Auto => {}
        ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
    let format = cli.format;
    match run(cli) {
        Ok(Outcome::Clean) => ExitCode::SUCCESS,
        Ok(Outcome::Findings) => ExitCode::from(1),
        Ok(Outcome::Unfinished) => ExitCode::from(2),
        Err(error) => {
            context::report_error(&error, format);
            ExitCode::from(2)
        }
    }
}

fn run(cli: Cli) -> anyhow::Result<Outcome> {
    if cli.format == Format::Markdown && !matches!(cli.command, Command::Diff(_)) {
        anyhow::bail!("only `diff` prints Markdown; use `--format text` or `--format json`");
    }
    if matches!(cli.format, Format::Spdx | Format::Cyclonedx)
        && !matches!(cli.command, Command::Sbom(_))
    {
        anyhow::bail!(
            "only `sbom` prints a bill of materials; use `--format text` or `--format json`"
        );
    }
    // Templates are compiled, and components resolved, by recursion.
    rayon::ThreadPoolBuilder::new().stack_size(64 << 20).build_global()?;
    let context = Context::enter(cli.dir.as_deref(), cli.format, cli.quiet)?;
    match cli.command {
        Command::Init(args) => init::run(args, &context),
        Command::Import(args) => import::run(args, &context),
        Command::Render(args) => render::run(args, &context),
        Command::List(args) => list::run(args, &context),
        Command::Explain(args) => explain::run(args, &context),
        Command::Lock(args) => lock::run(args, &context),
        Command::Check(args) => check::run(args, &context),
        Command::Suggest(args) => suggest::run(args, &context),
        Command::Host(args) => host::run(args, &context),
        Command::Build(args) => build::run(args, &context),
        Command::Inspect(args) => inspect::run(args, &context),
        Command::Publish(args) => publish::run(args, &context),
        Command::Bundle(args) => bundle::run(args, &context),
        Command::Sbom(args) => sbom::run(args, &context),
        Command::Diff(args) => diff::run(args, &context),
        Command::RunScript(args) => run_script::run(args, &context),
        Command::Diagnose(args) => diagnose::run(args, &context),
        Command::Completions(args) => manual::completions(args, &context),
        Command::Man(args) => manual::page(args, &context),
        Command::Catalog(args) => catalog::run(args, &context),
        Command::Ci(args) => ci::run(args, &context),
    }
}
