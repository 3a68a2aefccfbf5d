use anyhow::{Result, anyhow};
use serde::Serialize;

use super::context::{columns, paint};
use super::inspect::judged_text;
use super::list::Listed;
use super::{Context, Outcome};
use crate::commands::gate::{self, Judged, Judgement};
use crate::compat::meaning::{self, Meaning};
use crate::compat::{Code, Verdict};
use crate::compat::{OciPlatform, Platform};
use crate::input::list;
use crate::plan::{Choice, Project, Skipped, Tag};

/// Say why each version of a tag was chosen, or what a finding code means
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  imagegen explain cuda:8.0-cudnn5.1-devel\n  imagegen explain ptx-too-new"
)]
pub struct Args {
    /// IMAGE:TAG, or a finding code; without it, all the codes
    #[arg(value_name = "TAG|CODE")]
    subject: Option<String>,
}

#[derive(Serialize)]
struct Explained {
    code: Code,
    severity: Verdict,
    #[serde(flatten)]
    meaning: Meaning,
}

#[derive(Serialize)]
struct Chosen<'a> {
    #[serde(flatten)]
    tag: Listed<'a>,
    choices: Vec<Choice>,
    /// On the hosts that it is promised to, as `publish` judges it before building.
    #[serde(flatten)]
    judgement: Judgement,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let explained =
        |code: Code| Explained { code, severity: code.severity(), meaning: meaning::of(code) };
    let Some(subject) = args.subject else {
        let codes: Vec<Explained> = Code::ALL.iter().copied().map(explained).collect();
        let row = |it: &Explained| {
            vec![it.code.to_string(), it.severity.to_string(), it.meaning.summary.to_owned()]
        };
        context.report(&serde_json::json!({ "codes": codes }), || {
            columns(&["CODE", "SEVERITY", "MEANING"], codes.iter().map(row))
        })?;
        return Ok(Outcome::Clean);
    };
    let is_image =
        || Project::load(&context.dir).is_ok_and(|it| it.matrix.images.contains_key(&subject));
    match subject.parse::<Code>() {
        Ok(code) => {
            let it = explained(code);
            let Meaning { summary, detail, fix } = it.meaning;
            context.report(&it, || {
                format!(
                    "{} ({})\n\n{summary}\n{detail}\n\nFix: {fix}\n",
                    paint(it.severity, code),
                    it.severity
                )
            })?;
        }
        Err(error) if !subject.contains(':') && subject.contains('-') && !is_image() => {
            return Err(anyhow!(error));
        }
        Err(_) => {
            let (project, plan) = context.plan()?;
            if let [skipped] | [skipped, Skipped { platform: OciPlatform(Platform::Arm64), .. }] =
                plan.skipped_as(std::slice::from_ref(&subject))?[..]
                && plan.tag(&subject).is_err()
            {
                context.report(skipped, || {
                    format!(
                        "{subject} is skipped ({}): {}\nFix: {}\n",
                        skipped.code, skipped.message, skipped.fix
                    )
                })?;
                return Ok(Outcome::Clean);
            }
            let tag = plan.tag(&subject)?;
            let mut judgement = gate::gate(tag, &plan.hosts, &project.catalog, |_| Vec::new());
            // As in `check`, a missing pin is shown and leaves the verdict as it is.
            judgement
                .findings
                .extend(tag.recipe.unpinned().map(|finding| Judged { finding, waived: None }));
            let chosen = Chosen { tag: tag.into(), choices: tag.choices(&project), judgement };
            context.report(&chosen, || tag_text(tag, &chosen))?;
        }
    }
    Ok(Outcome::Clean)
}

fn tag_text(tag: &Tag, chosen: &Chosen<'_>) -> String {
    let recipe = &tag.recipe;
    let mut text = format!("{}, in {}\n\n", tag.name(), tag.dir());
    let row = |it: &Choice| vec![it.component.clone(), it.version(), it.why()];
    text += &columns(&["COMPONENT", "VERSION", "WHY"], chosen.choices.iter().map(row));
    text += "\n";
    if let Some((driver, capabilities)) =
        recipe.requirements.min_driver.as_ref().zip(recipe.requirements.capabilities.as_ref())
    {
        text += &format!("Needs driver {driver} or later. Compute capabilities: {capabilities}.\n");
    }
    for component in &recipe.steps.compiled {
        text += &format!("{} is compiled with JOBS={}.\n", component.title, component.jobs);
    }
    if recipe.disk.0 > 0 {
        text += &format!(
            "Its build takes about {} of disk, by the sizes on record.\n",
            recipe.disk.rounded()
        );
    }
    if !tag.runs_on.is_empty() {
        let verdict = chosen.judgement.verdict;
        text += &format!("On {}: {}.\n", list(&tag.runs_on[..], "and"), paint(verdict, verdict));
    }
    text.extend(
        chosen.judgement.findings.iter().map(|judged| format!("\n{}", judged_text(judged))),
    );
    text
}
