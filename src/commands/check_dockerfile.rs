//! `check --dockerfile`: whether anyone's Dockerfile gives an image that runs on the hosts (`stack`),
//! and what in it breaks a build (`building`) or drifts (`drift`).

mod building;
mod drift;
mod stack;

use anyhow::Result;
use serde::Serialize;

use super::check_image::OnMachine;
use crate::catalog::Catalog;
use crate::compat::machine::Machine;
use crate::compat::{Code, Finding, Verdict};
use crate::dockerfile::{Contents, Dockerfile, Invocation, Step, Summary, UNKNOWN};
use crate::input::hide_passwords;

#[derive(Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub results: Vec<OnMachine<LineFinding>>,
    pub stack: Summary,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LineFinding {
    pub line: usize,
    #[serde(flatten)]
    pub finding: Finding,
}

struct Audit<'a> {
    file: &'a Dockerfile,
    contents: &'a Contents<'a>,
    catalog: &'a Catalog,
    findings: Vec<LineFinding>,
}

impl Audit<'_> {
    fn add(&mut self, step: &Step, mut finding: Finding) {
        finding.message =
            hide_passwords(&finding.message).replace(UNKNOWN, "...").replace(char::is_control, " ");
        self.findings.push(LineFinding { line: step.line, finding });
    }

    fn warn(
        &mut self,
        step: &Step,
        code: Code,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) {
        self.add(step, Finding::new(code, message, fix).with_severity(Verdict::Warn));
    }
}

pub fn run(invocation: &Invocation, machines: &[Machine], catalog: &Catalog) -> Result<Report> {
    let file = Dockerfile::read(invocation, catalog)?;
    let contents = Contents::of(&file, catalog);
    let mut everywhere = Audit { file: &file, contents: &contents, catalog, findings: Vec::new() };
    everywhere.building();
    everywhere.drift();
    let on_machine = |machine: &Machine| {
        let mut audit = Audit { findings: everywhere.findings.clone(), ..everywhere };
        audit.stack(machine);
        audit.findings.sort_by_key(|it| (it.line, std::cmp::Reverse(it.finding.severity)));
        audit.findings.dedup();
        OnMachine {
            tag: file.path.display().to_string(),
            host: machine.name.clone(),
            required: true,
            verdict: Verdict::of(audit.findings.iter().map(|it| &it.finding)),
            findings: audit.findings,
        }
    };
    let results = Vec::from_iter(machines.iter().map(on_machine));
    let verdict = results.iter().map(|it| it.verdict).max().unwrap_or(Verdict::Ok);
    Ok(Report { verdict, results, stack: contents.summary() })
}
