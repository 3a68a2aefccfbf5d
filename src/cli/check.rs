mod annotation;
mod dockerfile;
mod grid;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::json;

use super::context::paint;
use super::import::BuildArgs;
use super::{Context, Format, Outcome};
use crate::catalog::Catalog;
use crate::catalog::gpus::GpuIndex;
use crate::commands::hosts;
use crate::compat::machine::{DriverVersion, Machine};
use crate::compat::{Archs, Finding, Verdict};
use crate::input::list;
use crate::matrix;

use crate::commands::check::Grid;
use crate::commands::check_with::StackQuery;
use crate::commands::{check_dockerfile, check_image, check_pip};

/// Say which tags run on which hosts, or whether one stack runs on one machine
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  imagegen check 'cuda:10.*'
  imagegen check --with pytorch=2.8 --with cuda=12.8 --driver 550.163.01 --gpu 'GTX 1050'
  imagegen check --pip vllm --driver 550.163.01 --gpu V100
  imagegen check --dockerfile Dockerfile --driver 535 --gpu A100
  imagegen check --image nvidia/cuda:12.4.1-base-ubuntu22.04 --driver 470.82.01 --gpu T4")]
pub struct Args {
    /// Patterns such as 'cuda:8.0*'; all tags if there is none
    #[arg(conflicts_with_all = ["with", "archs", "image", "pip", "requirements"])]
    tags: Vec<String>,
    /// Judge a stack with this component, in place of the matrix's tags
    #[arg(long, value_name = "NAME=VERSION", num_args = 1.., value_delimiter = ',')]
    with: Vec<String>,
    /// Resolve and measure these Python packages, and judge them with any --with
    #[arg(long, value_name = "REQUIREMENT", num_args = 1..)]
    pip: Vec<String>,
    /// The same for a requirements file
    #[arg(short, long, value_name = "FILE")]
    requirements: Vec<String>,
    /// The stack's GPU targets, such as "8.0 9.0+PTX"
    #[arg(long, value_name = "LIST")]
    archs: Option<Archs>,
    /// Judge anyone's image, from its config alone
    #[arg(long, value_name = "REF", conflicts_with_all = ["with", "archs", "pip", "requirements"])]
    image: Option<String>,
    /// Judge anyone's Dockerfile, and say what in it will drift or break
    #[arg(long, value_name = "FILE", conflicts_with_all = ["tags", "with", "archs", "pip", "requirements", "image"])]
    dockerfile: Option<PathBuf>,
    #[command(flatten)]
    build: BuildArgs,
    #[command(flatten)]
    machines: MachineArgs,
    /// The image loads NVIDIA's forward-compatibility driver libraries
    #[arg(long)]
    forward_compat: bool,
    /// Also explain what is not promised, and shorten nothing
    #[arg(long)]
    all: bool,
}

impl Args {
    fn has_packages(&self) -> bool {
        !self.pip.is_empty() || !self.requirements.is_empty()
    }
}

/// The machines that a question is about.
#[derive(Debug, clap::Args)]
pub struct MachineArgs {
    /// A host of the matrix; may be repeated
    #[arg(long, value_name = "NAME")]
    pub host: Vec<String>,
    /// A machine's driver, or a branch for its newest release
    #[arg(long, value_name = "VERSION")]
    driver: Option<DriverVersion>,
    /// A machine's GPU: a name, a cloud instance type or sm_75; may be repeated
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    gpu: Vec<String>,
}

impl MachineArgs {
    /// The machine that `--driver` and `--gpu` describe.
    pub fn asked(&self, index: &GpuIndex) -> Option<Machine> {
        let gpus = self.gpu.iter().flat_map(|name| index.resolve_list(name)).collect();
        let driver = self.driver.as_ref().map(|driver| driver.0.clone());
        self.is_asked().then(|| Machine::asked(driver, gpus))
    }

    fn is_asked(&self) -> bool {
        self.driver.is_some() || !self.gpu.is_empty()
    }
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    if let Some(file) = &args.dockerfile {
        return audit(file, &args, context);
    }
    if !args.build.is_empty() {
        bail!("`--build-arg` and `--context` go with `--dockerfile`");
    }
    if let Some(reference) = &args.image {
        return image(reference, &args, context);
    }
    if !args.with.is_empty() || args.archs.is_some() || args.has_packages() {
        return one_stack(args, context);
    }
    if args.machines.is_asked() && !context.dir.join(matrix::FILE).exists() {
        bail!(
            "there is no {} here, so say what to judge: `--with cuda=12.4`, `--pip vllm` or `--image REF`",
            matrix::FILE
        );
    }
    let (project, plan) = context.plan()?;
    let mut hosts = hosts::choose_hosts(
        &plan.hosts,
        &args.machines.host,
        args.machines.asked(&project.catalog.gpus),
    )?;
    hosts.iter_mut().for_each(|host| host.machine.forward_compat |= args.forward_compat);
    let grid = Grid::new(&plan.select(&args.tags)?, &hosts, &project.catalog);
    let unused = if hosts == plan.hosts { grid.unused_waivers(&plan.tags) } else { Vec::new() };
    match context.format {
        Format::Json => grid::print_json(&grid, &unused, context)?,
        _ => context.print(grid::text(&grid, &unused, args.all))?,
    }
    if context.format == Format::Text && annotation::are_wanted() {
        context.print(grid::annotations(&grid, &unused))?;
    }
    Ok(grid.verdict().into())
}

/// The catalog, and the machines that the arguments or else the matrix name.
fn machines(args: &Args, context: &Context) -> Result<(Catalog, Vec<Machine>)> {
    let (catalog, hosts) = hosts::facts(&context.dir)?;
    let hosts =
        hosts::choose_hosts(&hosts, &args.machines.host, args.machines.asked(&catalog.gpus))?;
    let mut machines: Vec<Machine> = hosts.into_iter().map(|host| host.machine).collect();
    machines.iter_mut().for_each(|machine| machine.forward_compat |= args.forward_compat);
    Ok((catalog, machines))
}

fn audit(file: &Path, args: &Args, context: &Context) -> Result<Outcome> {
    let (catalog, mut machines) = machines(args, context)?;
    if machines.is_empty() {
        machines.push(Machine::asked(None, Vec::new()));
    }
    let report = check_dockerfile::run(&args.build.of(file), &machines, &catalog)?;
    context.report(&report, || dockerfile::text(&report, file, &machines))?;
    if context.format == Format::Text && annotation::are_wanted() {
        context.print(dockerfile::annotations(&report, file))?;
    }
    Ok(report.verdict.into())
}

fn image(reference: &str, args: &Args, context: &Context) -> Result<Outcome> {
    let (catalog, machines) = machines(args, context)?;
    if machines.is_empty() {
        bail!("there is no host to judge the image against; give `--driver` and `--gpu`");
    }
    let report = check_image::run(reference, &machines, &catalog)?;
    context.report(&report, || {
        let holds =
            if report.stack.is_empty() { reference.to_owned() } else { report.stack.join(", ") };
        let on_host = |result: &check_image::OnMachine| {
            let findings: String = result
                .findings
                .iter()
                .map(|finding| format!("\n{}", finding_text(finding, "")))
                .collect();
            format!(
                "{}: {holds} on {}\n{findings}",
                paint(result.verdict, result.verdict),
                result.host
            )
        };
        report.results.iter().map(on_host).collect::<Vec<_>>().join("\n")
    })?;
    Ok(report.verdict.into())
}

fn one_stack(args: Args, context: &Context) -> Result<Outcome> {
    let (catalog, hosts, mirrors) = match hosts::optional_project(&context.dir)? {
        Some(project) => (project.catalog, project.hosts, project.matrix.mirrors),
        None => (Catalog::builtin()?, Vec::new(), Default::default()),
    };
    let mut machine = match (&args.machines.host[..], args.machines.asked(&catalog.gpus)) {
        ([], asked) => asked.unwrap_or_else(|| Machine::asked(None, Vec::new())),
        ([name], None) => hosts::host_named(&hosts, name)?.machine.clone(),
        _ => bail!(
            "`--with` and `--pip` judge one machine: give one `--host`, or `--driver` and `--gpu`"
        ),
    };
    machine.forward_compat |= args.forward_compat;
    let query = StackQuery::new(&catalog, &args.with, args.archs.clone())?;
    let answer = if args.has_packages() {
        let wanted = check_pip::read(&args.pip, &args.requirements, &context.dir)?;
        let packages = context.with_finder(&catalog, &mirrors, |finder| {
            let mut packages = finder
                .resolve(&wanted, &query.environment(machine.processor().unwrap_or_default()))?;
            finder.measure(&mut packages).map(|()| packages)
        })?;
        query.with_packages(&packages).advised(&machine)
    } else {
        query.advised(&machine)
    };
    let (verdict, stack) = (Verdict::of(&answer.findings), answer.stack.join(", "));
    let result = json!({
        "tag": stack, "host": machine.name, "required": true, "verdict": verdict, "findings": answer.findings,
    });
    let report = json!({
        "verdict": verdict, "results": [result], "stack": answer.stack, "not_given": answer.not_given, "notes": answer.notes,
    });
    context.report(&report, || {
        let place = machine.describe().map(|place| format!(" on {place}")).unwrap_or_default();
        let mut text = format!(
            "{}: {}{place}\n",
            paint(verdict, verdict),
            if stack.is_empty() { "nothing for a GPU" } else { &stack }
        );
        text.extend(
            answer.findings.iter().map(|finding| format!("\n{}", finding_text(finding, ""))),
        );
        let not_given = (!answer.not_given.is_empty())
            .then(|| format!("not given, so not judged: {}", list(&answer.not_given, "and")));
        let notes: String =
            answer.notes.iter().chain(&not_given).map(|note| format!("note: {note}\n")).collect();
        if notes.is_empty() { text } else { format!("{text}\n{notes}") }
    })?;
    Ok(verdict.into())
}

/// A finding with its fix, and `details` between them.
pub fn finding_text(finding: &Finding, details: &str) -> String {
    let Finding { code, severity, message, fix, .. } = finding;
    format!("{} {code}: {message}\n{details}  fix: {fix}\n", paint(*severity, severity))
}
