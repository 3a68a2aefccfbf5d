use super::inspect::judged_text;
use super::{Context, Format, Outcome};
use crate::commands::run_script::{self, Options};
use crate::host::SchedulerKind;
use crate::plan::Project;

/// Write the shell script or job that runs a tag on a host
///
/// The script needs no imagegen on the node. It checks the node's driver and GPUs first. For a
/// Kubernetes host it is a Job, which only nodes that can run the image are given.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  imagegen run-script cuda:10.0 --host ci > run.sh
  imagegen run-script train --host cluster --scheduler slurm --mount data:/data -- python train.py")]
pub struct Args {
    /// The tag, as IMAGE:TAG
    tag: String,
    /// The host of the matrix to run it on
    #[arg(long, value_name = "NAME")]
    host: String,
    /// Write a job for this scheduler [default: the host's]
    #[arg(long, value_enum)]
    scheduler: Option<SchedulerKind>,
    /// Run this copy of the image [default: the tag in the matrix's registry]
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// A mount that the script always makes; may be repeated
    #[arg(long, value_name = "SOURCE:TARGET[:ro]")]
    mount: Vec<String>,
    /// What the script runs when it is given no command
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Outcome> {
    let options = Options {
        tag: &args.tag,
        host: &args.host,
        scheduler: args.scheduler,
        image: args.image.as_deref(),
        mounts: &args.mount,
        command: &args.command,
    };
    let answer = run_script::run(&Project::load(&context.dir)?, &options)?;
    context.report(&answer, || answer.script.clone().unwrap_or_default())?;
    if context.format == Format::Text {
        answer.notes.iter().for_each(|note| context.warn(note));
        let findings: String = answer.judgement.findings.iter().map(judged_text).collect();
        if answer.script.is_none() {
            let others = if answer.would_run.is_empty() {
                String::new()
            } else {
                format!("would run there: {}", answer.would_run.join(", "))
            };
            context.warn(
                format!(
                    "no script: {} does not pass on {}\n{findings}{others}",
                    answer.tag, answer.host
                )
                .trim_end(),
            );
        } else if !findings.is_empty() {
            context.progress(findings.trim_end());
        }
    }
    Ok(answer.judgement.verdict.into())
}
