use std::collections::BTreeSet;
use std::path::PathBuf;

use super::check::{MachineArgs, finding_text};
use super::context::{columns, paint};
use super::{Context, Outcome};
use crate::commands::hosts;

use crate::compat::Target;
use crate::compat::machine::Machine;

use crate::commands::gate::Judged;
use crate::commands::inspect::{self, InspectReport};
use crate::input::{count, list};
use crate::inspect::FileReport;
use crate::plan::Tag;

/// Read what the binaries of an image, wheel or file need, and which GPUs they have code for
///
/// Needs no GPU and no CUDA. Layers are streamed, not unpacked.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  imagegen inspect libtorch_cuda.so
  imagegen inspect ghcr.io/acme/train:pytorch2.8 --driver 535.104.05 --gpu V100")]
pub struct Args {
    /// An ELF file, wheel, folder, OCI layout or archive, `docker save` archive, or image reference
    #[arg(value_name = "PATH|REF")]
    target: PathBuf,
    #[command(flatten)]
    machines: MachineArgs,
    /// Hold the image against this tag of the matrix and its promised hosts, as `publish` does
    #[arg(long, conflicts_with_all = ["host", "driver", "gpu"])]
    tag: Option<String>,
    /// List every binary, not only those that use a GPU
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Outcome> {
    let open = |platform| inspect::open(&args.target, platform, !context.quiet);
    let (report, judged) = if let Some(name) = &args.tag {
        let (project, plan) = context.plan()?;
        let tag = plan.tag(name)?;
        let input = open(tag.platform())?;
        let is_its_platform = |it: &&Tag| input.config.platform == Some(it.platform());
        let tag = plan
            .select(std::slice::from_ref(name))?
            .into_iter()
            .find(is_its_platform)
            .unwrap_or(tag);
        (inspect::as_tag(&input, tag, &plan.hosts, &project.catalog)?, true)
    } else {
        let (catalog, hosts) = hosts::facts(&context.dir)?;
        let named = args
            .machines
            .host
            .iter()
            .map(|name| Ok(hosts::host_named(&hosts, name)?.machine.clone()));
        let machines = named
            .chain(args.machines.asked(&catalog.gpus).map(Ok))
            .collect::<anyhow::Result<Vec<_>>>()?;
        let platform = machines.iter().find_map(Machine::processor).unwrap_or_default();
        (inspect::on_machines(&open(platform)?, &machines, &catalog)?, !machines.is_empty())
    };
    context.report(&report, || text(&report, args.all, judged))?;
    Ok(report.judgement.verdict.into())
}

pub fn judged_text(judged: &Judged) -> String {
    let waiver = judged.waived.as_ref().map(|reason| format!("  waived: {reason}\n"));
    finding_text(&judged.finding, &waiver.unwrap_or_default())
}

fn text(report: &InspectReport, all: bool, judged: bool) -> String {
    let is_alone = report.files.len() == 1;
    let shown = report
        .files
        .iter()
        .filter(|file| all || is_alone || file.uses_gpu || file.unreadable.is_some());
    let targets = |file: &FileReport, targets: &BTreeSet<Target>| match &file.unreadable {
        Some(_) => "unknown".to_owned(),
        None if targets.is_empty() => "-".to_owned(),
        None => targets.iter().map(Target::to_string).collect::<Vec<_>>().join(" "),
    };
    let row = |file: &FileReport| {
        vec![file.path.clone(), targets(file, &file.sass), targets(file, &file.ptx)]
    };
    let rows: Vec<_> = shown.map(row).collect();
    let mut text = if rows.is_empty() {
        String::new()
    } else {
        columns(&["FILE", "CUBINS", "PTX"], rows) + "\n"
    };
    if let [file] = &report.files[..]
        && !file.needs.is_empty()
    {
        text += &format!("It links {}.\n\n", list(&file.needs, "and"));
    }
    text.extend(report.judgement.findings.iter().map(|judged| judged_text(judged) + "\n"));
    let on_gpu = report.files.iter().filter(|file| file.uses_gpu).count();
    text += &format!(
        "{}: {}, {on_gpu} for a GPU",
        paint(report.judgement.verdict, report.judgement.verdict),
        count(report.files.len(), "ELF file")
    );
    if !report.cuda.is_empty() {
        text += &format!(", on CUDA {}", list(&report.cuda, "and"));
    }
    text + if judged { "\n" } else { "; --driver and --gpu judge it against a machine\n" }
}
