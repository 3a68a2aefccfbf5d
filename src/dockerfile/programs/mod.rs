//! What each command does. One that is not understood here is kept as shell.

mod builtins;
mod conda;
mod fetch;
mod git;
mod kept;
mod options;
mod pip;
mod project_tools;
mod system;

use super::places::{Origin, file_name};
use super::reader::Reader;
use super::step::{Action, NoteKind};
use super::words::{Scope, is_known};
use options::Options;

/// One command, with its variables filled in.
#[derive(Clone)]
pub struct Call {
    pub assignments: Vec<(String, String)>,
    pub words: Vec<String>,
    pub output: Option<String>,
}

impl Call {
    fn program(&self) -> &str {
        self.words.first().map_or("", |word| file_name(word))
    }

    fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// Takes off what only starts the real command, such as `sudo`.
    fn unwrap(&mut self) {
        for _ in 0..8 {
            let words = Vec::from_iter(self.words.iter().take(8).map(String::as_str));
            let skipped = match (self.program(), words.get(1..).unwrap_or_default()) {
                ("sudo" | "env" | "exec" | "time" | "nice", rest) => {
                    1 + rest.iter().take_while(|it| it.starts_with('-')).count()
                }
                (program, ["-m", ..]) if pip::python_version(program).is_some() => return,
                _ => match words.first().and_then(|word| word.split_once('=')) {
                    Some((name, value)) if !name.contains('/') => {
                        self.assignments.push((name.to_owned(), value.to_owned()));
                        1
                    }
                    _ => environment_runner(&self.words),
                },
            };
            self.words.drain(..skipped);
        }
    }
}

/// How many of these words only enter a Python environment, as `conda run -n NAME` does.
pub fn environment_runner(words: &[String]) -> usize {
    let runners = ["conda", "mamba", "micromamba", "uv", "poetry"];
    let [program, run, rest @ ..] = words else { return 0 };
    if run != "run" || !runners.contains(&file_name(program)) {
        return 0;
    }
    let mut count = 0;
    while let Some(option) = rest.get(count).filter(|word| word.starts_with('-')) {
        count += if ["-n", "--name", "-p", "--prefix", "--extra", "--python"].contains(&&**option) {
            2
        } else {
            1
        };
    }
    2 + count.min(rest.len())
}

pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map(Into::into).unwrap_or_default()
}

impl Reader<'_> {
    pub fn read_pipeline(&mut self, mut calls: Vec<Call>, text: &str) {
        let written = calls.clone();
        calls.iter_mut().for_each(Call::unwrap);
        // `yes | apt-get install`, and `pip install | tee log`.
        if calls.len() > 1 && calls[0].program() == "yes" {
            calls.remove(0);
        }
        if calls.len() == 2
            && calls[1].program() == "tee"
            && calls[0].words.iter().any(|it| it == "install")
        {
            calls.pop();
        }
        if let [call] = &calls[..] {
            if self.builtin(call, text) {
                return;
            }
            if let Some(limit) = call.output.as_ref().filter(|it| it.starts_with('=')) {
                let message = format!(
                    "`>{limit}` has no quotes, so the shell took it for a file to write to"
                );
                self.remark(NoteKind::Dropped, message);
            }
        }
        let before = self.state.variables.clone();
        for (name, value) in calls.iter().flat_map(|call| &call.assignments) {
            self.set(name, value, Scope::Exported);
        }
        let action = self.repository_setup(&calls, text).or_else(|| match &calls[..] {
            [call] => self.program(call),
            [echo, check] => self.checksum(echo, check),
            _ => None,
        });
        let action = action.or_else(|| self.piped_download(&calls));
        let script = self.script(text.to_owned());
        self.state.variables = before;
        match action {
            Some(Action::Fetch(fetch)) if calls.len() > 1 && fetch.installs.is_none() => {
                let rest = text.split_once('|').map_or("", |(_, rest)| rest.trim());
                let text = format!("cat {} | {rest}", quoted(&fetch.to));
                self.push_script(Action::Fetch(fetch), Some(script));
                self.keep(&calls[1..], &written[1..], &text, None);
            }
            Some(Action::Kept(kept)) => self.keep(&calls, &written, text, Some(kept)),
            Some(action) => self.push_script(action, Some(script)),
            None => self.keep(&calls, &written, text, None),
        }
    }

    fn program(&mut self, call: &Call) -> Option<Action> {
        let arguments = call.arguments();
        if let Some(action) = self.installer_use(call) {
            return Some(action);
        }
        match call.program() {
            "apt-get" | "apt" | "aptitude" | "apt-fast" => self.apt(arguments),
            "useradd" | "adduser" => system::add_user(arguments),
            "conda" | "mamba" | "micromamba" => self.conda(arguments),
            "uv" => self.uv(arguments),
            "poetry" => self.poetry(arguments),
            "git" => self.git(arguments),
            "curl" | "wget" => self.download(call),
            program if program.starts_with("pip") && program != "pipx" && program != "pipenv" => {
                self.pip(arguments, Some(&program[3..]))
            }
            program => match pip::python_version(program) {
                Some(version) => self.python(arguments, version),
                None => self.housekeeping(call),
            },
        }
    }

    /// A command whose every path is an installer's file, or lies in the environment that it made.
    fn installer_use(&mut self, call: &Call) -> Option<Action> {
        let is_installer = |word: &String| match self.origin(word) {
            Some(Origin::Fetched(step)) => {
                matches!(self.steps.get(step).map(|it| &it.action), Some(Action::Fetch(it)) if it.installs.is_some())
            }
            _ => false,
        };
        if call.program() == "rm" || !call.words.iter().any(is_installer) {
            return None;
        }
        let prefix = Options::read(call.arguments(), &["-p"])
            .value(&["-p"])
            .filter(|it| is_known(it))
            .map(str::to_owned);
        if let Some(prefix) =
            prefix.and_then(|it| self.absolute(&it)).filter(|it| it != "/usr/local")
        {
            self.state.places.add(prefix, Origin::Environment);
        }
        Some(Action::Needless("a recipe needs no installer"))
    }
}
