use super::check::MachineArgs;
use super::{Context, Outcome};
use crate::catalog::Catalog;
use crate::commands::hosts;
use crate::commands::suggest::{self, Goal};

/// Find the newest stack that runs on every host, or else the fewest that cover them
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  imagegen suggest pytorch >> matrix.toml
  imagegen suggest pytorch --each
  imagegen suggest vllm
  imagegen suggest 'tensorflow<2' --driver 418.67 --gpu K80")]
pub struct Args {
    /// A component, `cuda` or any Python package, perhaps with a range, as in 'pytorch<2'
    component: String,
    #[command(flatten)]
    machines: MachineArgs,
    /// Give each host the newest stack that it can run, however many stacks that takes
    #[arg(long)]
    each: bool,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Outcome> {
    let (catalog, hosts, images, mirrors) = match hosts::optional_project(&context.dir)? {
        Some(project) => (
            project.catalog,
            project.hosts,
            project.matrix.images.into_keys().collect(),
            project.matrix.mirrors,
        ),
        None => (Catalog::builtin()?, Vec::new(), Default::default(), Default::default()),
    };
    let hosts =
        hosts::choose_hosts(&hosts, &args.machines.host, args.machines.asked(&catalog.gpus))?;
    let machines: Vec<_> = hosts.iter().map(|host| &host.machine).collect();
    let goal = if args.each { Goal::NewestForEach } else { Goal::Fewest };
    let suggestion = context.with_finder(&catalog, &mirrors, |finder| {
        suggest::suggest(&args.component, goal, &machines, finder, &images)
    })?;
    context.report(&suggestion, || suggestion.toml.clone())?;
    Ok(Outcome::clean_if(suggestion.uncovered.is_empty()))
}
