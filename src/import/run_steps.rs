//! The commands that stay shell: one `run` step for each instruction, in order.

use std::collections::BTreeMap;

use toml_edit::Value;

use super::Importer;
use super::container::{is_for_installers, steers_builds};
use crate::dockerfile::{Action, NoteKind, Scope, Script, Step, UNKNOWN, is_known, quoted};

/// What only bash reads.
const BASH: [&str; 8] = ["source ", "[[", "$'", "<<<", "<(", "&>", "//", "shopt "];

#[derive(Default)]
pub struct RunSteps {
    blocks: Vec<Block>,
    pub network_lines: Vec<usize>,
    /// The paths that the steps so far remove, and those that downloads take.
    pub removed: Vec<String>,
    pub downloaded: Vec<String>,
    /// What a user other than root has made.
    pub owned: Vec<String>,
}

#[derive(Default)]
struct Block {
    /// The place of its first step.
    step: usize,
    instruction: usize,
    lines: Vec<String>,
    /// Where the lines so far leave the shell.
    dir: Option<String>,
    variables: BTreeMap<String, String>,
    needs_bash: bool,
    uses_network: bool,
}

impl Importer<'_> {
    pub(super) fn keep(&mut self, step: &Step) {
        if let Action::Kept(kept) = &step.action {
            self.run.removed.extend(kept.removes.iter().cloned());
        }
        step.script.iter().for_each(|script| self.keep_script(step, script));
    }

    pub(super) fn keep_script(&mut self, step: &Step, script: &Script) {
        let workdir = self
            .draft
            .entries
            .iter()
            .find(|it| it.key == "workdir")
            .and_then(|it| it.value.as_str());
        let mut block =
            self.run.blocks.pop_if(|block| block.instruction == step.instruction).unwrap_or_else(
                || Block {
                    step: self
                        .file
                        .steps
                        .iter()
                        .position(|other| std::ptr::eq(other, step))
                        .unwrap_or_default(),
                    instruction: step.instruction,
                    dir: Some(workdir.unwrap_or("/").to_owned()),
                    ..Block::default()
                },
            );
        for (name, value) in self.variables_for(script) {
            if block.variables.insert(name.clone(), value.clone()).as_ref() != Some(&value) {
                block.lines.push(format!("export {name}={value}"));
            }
        }
        let runs_anywhere = matches!(&step.action, Action::Kept(kept) if kept.runs_anywhere)
            || matches!(step.action, Action::AddUser { .. });
        if let Some(dir) =
            script.dir.as_ref().filter(|dir| !runs_anywhere && Some(*dir) != block.dir.as_ref())
        {
            // WORKDIR makes its folder.
            let is_made = self
                .file
                .steps
                .iter()
                .any(|it| matches!(&it.action, Action::Workdir(other) if other == dir));
            let is_there =
                dir == "/" || Some(dir.as_str()) == workdir || self.run.downloaded.contains(dir);
            block.lines.push(if is_made && !is_there {
                format!("mkdir -p {0} && cd {0}", quoted(dir))
            } else {
                format!("cd {}", quoted(dir))
            });
        }
        if !runs_anywhere {
            block.dir.clone_from(&script.dir);
        }
        let installs = step.actions().any(|it| matches!(it, Action::Apt(_)));
        if installs && !block.lines.iter().any(|line| line.contains(" update")) {
            block.lines.push("apt-get update".to_owned());
        }
        block.lines.push(script.text.trim().to_owned());
        block.needs_bash |=
            script.is_bash && BASH.iter().any(|it| script.text.replace("://", "").contains(it));
        self.run.owned.extend(
            script.variables.get("HOME").filter(|_| !script.is_root).map(|it| it.value.to_string()),
        );

        let uses_network = step.action.uses_network();
        block.uses_network |= uses_network;
        self.run.network_lines.extend(uses_network.then_some(step.line));
        self.run.blocks.push(block);
        let reason = match &step.action {
            Action::Kept(kept) => kept.unfollowed.as_deref().unwrap_or("no key stands for it"),
            Action::AddUser { .. } | Action::Copy { .. } => "no key stands for it",
            _ => "an earlier step uses the same path",
        };
        let caveat =
            if uses_network { "; it uses the network, so nothing pins what it gets" } else { "" };
        self.draft.note_command(step, NoteKind::KeptAsRun, &format!("{reason}{caveat}"));
    }

    /// The variables that a command had and the image lacks, each as shell.
    fn variables_for(&self, script: &Script) -> Vec<(String, String)> {
        let is_named = |name: &str| {
            script.text.contains(&format!("${name}")) || script.text.contains(&format!("${{{name}"))
        };
        let needed = script.variables.iter().filter(|(name, variable)| match variable.scope {
            Scope::Inherited => *name == "HOME" && !script.is_root,
            Scope::Shell => is_named(name) && is_known(&variable.value),
            Scope::Exported => {
                is_known(&variable.value)
                    && (is_named(name) || !is_for_installers(name) || script.text.contains("apt"))
            }
            Scope::Arg | Scope::Env if *name == "DEBIAN_FRONTEND" => {
                script.text.contains("apt") || script.text.contains("dpkg")
            }
            Scope::Arg => is_known(&variable.value) && (is_named(name) || steers_builds(name)),
            Scope::Env if name.ends_with("PATH") && !is_known(&variable.value) => {
                self.draft.get("env-prepend", name).is_none() && !variable.value.contains("conda")
            }
            Scope::Env => {
                is_known(&variable.value)
                    && self.draft.get("env", name) != Some(&variable.value)
                    && (is_named(name) || !is_for_installers(name) && !name.ends_with("PATH"))
            }
        });
        let shell = |name: &str, value: &str| {
            let parts = value
                .split(UNKNOWN)
                .map(|part| if part.is_empty() { String::new() } else { quoted(part) });
            Vec::from_iter(parts).join(&format!("\"${name}\""))
        };
        let is_name = |name: &str| name.parse::<crate::input::Identifier>().is_ok();
        needed
            .filter(|(name, _)| is_name(name))
            .map(|(name, variable)| (name.clone(), shell(name, &variable.value)))
            .collect()
    }

    pub(super) fn finish_run_steps(&mut self) {
        for block in std::mem::take(&mut self.run.blocks) {
            let mut text = block.lines.join("\n");
            if block.needs_bash {
                text = format!("bash -e /dev/fd/3 3<<'BASH'\n{text}\nBASH");
            }
            self.draft.add(&self.file.steps[block.step], "run", script_value(&text));
            if block.uses_network {
                self.draft.comment("it uses the network, so nothing pins what it gets");
            }
        }
        self.run.owned.sort();
        self.run.owned.dedup();
        let mut shipped = self.file.steps.iter().rev().filter(|step| step.is_shipped);
        let user = shipped.find_map(|step| match &step.action {
            Action::User(user) => Some((step, user)),
            _ => None,
        });
        if let Some((step, user)) =
            user.filter(|_| self.draft.has("user") && !self.run.owned.is_empty())
        {
            let name = self.created_user().map_or(user.as_str(), |(_, name, _)| name);
            let paths = Vec::from_iter(self.run.owned.iter().map(|it| quoted(it))).join(" ");
            self.draft.add(
                step,
                "run",
                format!(
                    "for path in {paths}; do [ ! -e \"$path\" ] || chown -R {} \"$path\"; done",
                    quoted(name)
                ),
            );
            self.draft.note(
                step,
                NoteKind::Substituted,
                format!("`run` steps are root's, so the last one hands what they made to {name}"),
            );
        }
    }
}

/// Shell reads best in TOML's literal strings.
fn script_value(text: &str) -> Value {
    let literal = format!("'''\n{text}\n'''")
        .parse::<Value>()
        .ok()
        .filter(|it| it.as_str() == Some(&format!("{text}\n")));
    literal.filter(|_| text.contains('\n')).unwrap_or_else(|| text.into())
}
