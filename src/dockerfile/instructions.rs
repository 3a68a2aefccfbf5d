//! Each instruction of a Dockerfile, in turn.

use std::rc::Rc;

use parse_dockerfile::{
    Command, Dockerfile, Flag, FromInstruction, HealthcheckArguments, HealthcheckInstruction,
    Instruction, JsonOrStringArray, RunInstruction, UnescapedString,
};

use super::places::Origin;
use super::reader::{Reader, State};
use super::script::Text;
use super::step::{Action, NoteKind};
use super::syntax::{HIDDEN, Masked};
use super::words::{Expander, Scope, UNKNOWN, Variables, is_known};
use crate::catalog::BaseImage;
use crate::matrix::Healthcheck;

/// What an engine sets when it builds for x86-64.
const PLATFORM_ARGS: [(&str, &str); 6] = [
    ("TARGETPLATFORM", "linux/amd64"),
    ("TARGETOS", "linux"),
    ("TARGETARCH", "amd64"),
    ("TARGETVARIANT", ""),
    ("BUILDPLATFORM", "linux/amd64"),
    ("BUILDARCH", "amd64"),
];

/// What holds for the whole file.
pub struct File<'a> {
    masked: &'a Masked,
    escape: char,
    build_args: &'a [(String, String)],
}

impl Reader<'_> {
    pub fn read_instructions(
        &mut self,
        parsed: &Dockerfile,
        masked: &Masked,
        build_args: &[(String, String)],
    ) {
        let escape = parsed.parser_directives.escape.as_ref().map_or('\\', |it| it.value.value);
        let file = File { masked, escape, build_args };
        PLATFORM_ARGS.iter().for_each(|(name, value)| self.set(name, value, Scope::Inherited));
        let mut counted = 0;
        for instruction in &parsed.instructions {
            if self.is_over_limit() {
                return;
            }
            let start = start_of(instruction).unwrap_or(counted);
            self.instruction += masked.text[counted..start].matches('\n').count();
            (self.line, counted) = (self.instruction, start);
            let before = self.steps.len();
            self.read_instruction(instruction, &file);
            if self.steps.len() == before {
                self.push(Action::Needless("it does nothing"));
            }
        }
    }

    pub fn expander<'a>(&'a self, file: &File) -> Expander<'a> {
        Expander::docker(&self.state.variables, file.escape)
    }

    fn read_instruction(&mut self, instruction: &Instruction, file: &File) {
        let word = |text: &UnescapedString| self.expander(file).word(&text.value);
        let words = |texts: &[UnescapedString]| {
            Vec::from_iter(
                texts
                    .iter()
                    .map(word)
                    .flat_map(|it| Vec::from_iter(it.split_whitespace().map(str::to_owned))),
            )
        };
        let action = match instruction {
            Instruction::From(from) => self.start_stage(from, file),
            Instruction::Arg(arg) => return self.declare(&arg.arguments.value, file),
            Instruction::Env(env) => {
                for (name, value) in self.pairs(&env.arguments.value, file) {
                    self.set(&name, &value, Scope::Env);
                    self.push(Action::Env { name, value });
                }
                return;
            }
            Instruction::Label(label) => {
                let pairs = self.pairs(&label.arguments.value, file).into_iter();
                return pairs.for_each(|(name, value)| self.push(Action::Label { name, value }));
            }
            Instruction::Maintainer(it) => Action::Label {
                name: "org.opencontainers.image.authors".to_owned(),
                value: it.name.value.to_string(),
            },
            Instruction::Run(run) => return self.read_run(run, file),
            Instruction::Copy(it) => {
                return self.read_copy(&it.options, &it.src, &word(&it.dest), false, file);
            }
            Instruction::Add(it) => {
                return self.read_copy(&it.options, &it.src, &word(&it.dest), true, file);
            }
            Instruction::Workdir(it) => {
                self.state.dir = self.absolute(&word(&it.arguments));
                let unknown =
                    Action::Needless("this folder depends on the base image; set `workdir`");
                self.state.dir.clone().map_or(unknown, Action::Workdir)
            }
            Instruction::User(it) => {
                let user = word(&it.arguments);
                let name = user.split(':').next().filter(|name| !["root", "0"].contains(name));
                self.state.user = name.map(str::to_owned);
                Action::User(user)
            }
            Instruction::Expose(it) => Action::Expose(words(&it.arguments)),
            Instruction::Volume(it) => Action::Volumes(match &it.arguments {
                JsonOrStringArray::Json(array) => array.value.iter().map(word).collect(),
                JsonOrStringArray::String(paths) => words(paths),
            }),
            Instruction::Entrypoint(it) => Action::Entrypoint(self.command(&it.arguments, file)),
            Instruction::Cmd(it) => Action::Cmd(self.command(&it.arguments, file)),
            Instruction::Healthcheck(it) => Action::Healthcheck(self.healthcheck(it, file)),
            Instruction::Shell(it) => {
                self.state.is_bash = it.arguments.iter().any(|word| word.value.ends_with("bash"));
                Action::Followed
            }
            _ => Action::Needless(
                "a matrix has no key for this instruction; a template's `extra` block can hold it",
            ),
        };
        self.push(action);
    }

    fn start_stage(&mut self, from: &FromInstruction, file: &File) -> Action {
        self.stages.push(std::mem::take(&mut self.state));
        let image =
            Expander::docker(&self.stages[0].variables, file.escape).word(&from.image.value);
        let (name, parent) = (
            from.as_.as_ref().map(|(_, name)| name.value.to_lowercase()),
            self.stage_named(&image),
        );
        if let Some(parent) = parent {
            self.state = State { name, parent: Some(parent), ..self.stages[parent].clone() };
            return Action::Followed;
        }
        self.state = State { name, dir: Some("/".to_owned()), ..State::default() };
        let facts =
            BaseImage::named(&image, &self.catalog.base_images).filter(|_| is_known(&image));
        if let Some(cuda) = facts.as_ref().and_then(|it| it.cuda.as_ref()) {
            self.set("CUDA_VERSION", cuda, Scope::Inherited);
        }
        if facts.as_ref().is_some_and(|it| it.conda) {
            self.state.places.add("/opt/conda".to_owned(), Origin::Environment);
        }
        if flag(&from.options, "platform").is_some_and(|it| it.contains("arm")) {
            self.remark(NoteKind::Dropped, "`--platform`: the matrix is for x86-64");
        }
        Action::From { image, facts: facts.map(Box::new) }
    }

    pub fn stage_named(&self, name: &str) -> Option<usize> {
        let numbered = name.parse::<usize>().ok().filter(|number| *number < self.stages.len() - 1);
        let name = Some(name.to_lowercase());
        self.stages
            .iter()
            .position(|stage| stage.name == name)
            .or(numbered.map(|number| number + 1))
    }

    fn declare(&mut self, arguments: &str, file: &File) {
        for word in self.expander(file).words(arguments) {
            let (name, default) =
                word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value)));
            let given = file
                .build_args
                .iter()
                .rev()
                .find(|(other, _)| other == name)
                .map(|(_, value)| value.as_str());
            let outer =
                self.stages.first().unwrap_or(&self.state).variables.get(name).map(|it| &*it.value);
            // A secret must not end up in a matrix or a message.
            let names_secret = |word: &str| {
                ["PASS", "PAT", "AUTH", "CREDENTIALS"].contains(&word)
                    || ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "KEY"]
                        .iter()
                        .any(|end| word.ends_with(end))
            };
            let is_secret = given.is_some() && name.to_uppercase().split('_').any(names_secret);
            let value = if is_secret {
                Some(UNKNOWN.to_string())
            } else {
                given.or(default).or(outer).map(str::to_owned)
            };
            // ENV wins over ARG.
            if self.state.variables.get(name).is_none_or(|it| it.scope != Scope::Env) {
                self.set(name, value.as_deref().unwrap_or_default(), Scope::Arg);
            }
            self.push(Action::Arg { name: name.to_owned(), value });
        }
    }

    /// `A=1 B=2`, or the older `A 1`.
    fn pairs(&self, arguments: &str, file: &File) -> Vec<(String, String)> {
        let expander = self.expander(file);
        match arguments
            .split_once(char::is_whitespace)
            .filter(|(name, _)| !name.contains(['=', '"', '\'']))
        {
            Some((name, value)) => vec![(expander.word(name), expander.word(value.trim()))],
            None => {
                let pair = |word: &String| {
                    word.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))
                };
                expander.words(arguments).iter().filter_map(pair).collect()
            }
        }
    }

    fn command(&self, command: &Command, file: &File) -> Vec<String> {
        match command {
            Command::Exec(words) if words.value.iter().all(|word| word.value.is_empty()) => {
                Vec::new()
            }
            Command::Exec(words) => words.value.iter().map(|word| word.value.to_string()).collect(),
            Command::Shell(text) => {
                let shell = if self.state.is_bash { "/bin/bash" } else { "/bin/sh" };
                vec![
                    shell.to_owned(),
                    "-c".to_owned(),
                    Text::joined(text.value, 0, file.escape).text,
                ]
            }
            _ => Vec::new(),
        }
    }

    fn healthcheck(&self, check: &HealthcheckInstruction, file: &File) -> Option<Healthcheck> {
        let HealthcheckArguments::Cmd { arguments, .. } = &check.arguments else { return None };
        let seconds = |name: &str| flag(&check.options, name)?.parse().ok();
        Some(Healthcheck {
            cmd: self.command(arguments, file),
            interval: seconds("interval"),
            timeout: seconds("timeout"),
            start_period: seconds("start-period"),
            retries: flag(&check.options, "retries").and_then(|it| it.parse().ok()),
        })
    }

    fn read_run(&mut self, run: &RunInstruction, file: &File) {
        let text = match &run.arguments {
            Command::Shell(text) => {
                let line = self.line
                    + file.masked.text[run.run.span.start..text.span.start].matches('\n').count();
                let text = Text::joined(&text.value.replace(HIDDEN, "<<"), line, file.escape);
                match file.masked.documents.get(&self.line) {
                    Some((line, documents)) => text.with_documents(*line, documents),
                    None => text,
                }
            }
            exec => {
                let words = self.command(exec, file);
                Text::lines(
                    &shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default(),
                    self.line,
                )
            }
        };
        let mounts = run
            .options
            .iter()
            .filter(|it| it.name.value == "mount")
            .filter_map(|it| it.value.as_ref());
        for mount in Vec::from_iter(mounts.map(|it| self.expander(file).word(&it.value))) {
            self.read_mount(&mount);
        }
        // Variables and `cd` last to the end of the instruction.
        let (variables, dir): (Rc<Variables>, _) =
            (self.state.variables.clone(), self.state.dir.clone());
        self.read_script(&text);
        (self.state.variables, self.state.dir) = (variables, dir);
    }
}

pub fn flag<'a>(options: &'a [Flag], name: &str) -> Option<&'a str> {
    options.iter().find(|it| it.name.value == name)?.value.as_ref().map(|it| &*it.value)
}

fn start_of(instruction: &Instruction) -> Option<usize> {
    let keyword = match instruction {
        Instruction::Add(it) => &it.add,
        Instruction::Arg(it) => &it.arg,
        Instruction::Cmd(it) => &it.cmd,
        Instruction::Copy(it) => &it.copy,
        Instruction::Entrypoint(it) => &it.entrypoint,
        Instruction::Env(it) => &it.env,
        Instruction::Expose(it) => &it.expose,
        Instruction::From(it) => &it.from,
        Instruction::Healthcheck(it) => &it.healthcheck,
        Instruction::Label(it) => &it.label,
        Instruction::Maintainer(it) => &it.maintainer,
        Instruction::Onbuild(it) => &it.onbuild,
        Instruction::Run(it) => &it.run,
        Instruction::Shell(it) => &it.shell,
        Instruction::Stopsignal(it) => &it.stopsignal,
        Instruction::User(it) => &it.user,
        Instruction::Volume(it) => &it.volume,
        Instruction::Workdir(it) => &it.workdir,
        _ => return None,
    };
    Some(keyword.span.start)
}
