//! uv and Poetry.

use super::Options;
use super::pip::{OWN_SETTINGS, WITH_VALUE};
use crate::dockerfile::places::file_name;
use crate::dockerfile::reader::Reader;
use crate::dockerfile::step::{Action, Kept, NoteKind, Pip};

impl Reader<'_> {
    pub(super) fn uv(&mut self, arguments: &[String]) -> Option<Action> {
        let options = Options::read(arguments, &WITH_VALUE);
        let python = options
            .value(&["-p", "--python"])
            .or(self.variable("UV_PYTHON"))
            .map(|it| file_name(it).trim_start_matches("python").to_owned());
        match options.operands[..] {
            ["pip", ..] => {
                let at = arguments.iter().position(|word| word == "pip")?;
                self.pip(&arguments[at + 1..], python.as_deref())
            }
            ["venv", ref path @ ..] => {
                Some(self.environment_at(path.first().unwrap_or(&".venv"), python.as_deref()))
            }
            ["python", "install" | "pin", version, ..] => {
                Some(Action::Python { version: Some(version.to_owned()) })
            }
            ["sync", ..] => {
                let environment =
                    self.variable("UV_PROJECT_ENVIRONMENT").unwrap_or(".venv").to_owned();
                self.environment_at(&environment, None);
                self.locked_project(
                    &options,
                    options.values(&["--extra"]),
                    options.values(&["--group"]),
                    python,
                )
            }
            ["cache", ..] => Some(OWN_SETTINGS),
            _ => None,
        }
    }

    pub(super) fn poetry(&mut self, arguments: &[String]) -> Option<Action> {
        let options =
            Options::read(arguments, &["-E", "--extras", "--with", "--without", "--only"]);
        let split = |names: &[&str]| {
            Vec::from_iter(options.values(names).into_iter().flat_map(|it| it.split([' ', ','])))
        };
        match *options.operands.first()? {
            "install" | "sync" => {
                self.locked_project(&options, split(&["-E", "--extras"]), split(&["--with"]), None)
            }
            "config" | "cache" | "lock" | "env" | "self" => Some(OWN_SETTINGS),
            _ => None,
        }
    }

    fn locked_project(
        &mut self,
        options: &Options,
        extras: Vec<&str>,
        groups: Vec<&str>,
        python: Option<String>,
    ) -> Option<Action> {
        let Some(path) = self.assembled_project(".") else {
            if self.is_missing(".") {
                return Some(Action::Pip(Pip {
                    missing: vec!["pyproject.toml".to_owned()],
                    ..Pip::default()
                }));
            }
            let unfollowed = Some(
                "its pyproject.toml is not among the project's files that are copied in".to_owned(),
            );
            return Some(Action::Kept(Kept { uses_network: true, unfollowed, ..Kept::default() }));
        };
        for option in ["--all-extras", "--all-groups"].into_iter().filter(|it| options.has(&[it])) {
            self.remark(
                NoteKind::Dropped,
                format!("`{option}`: name those that the image needs in `project`"),
            );
        }
        let [extras, groups] =
            [extras, groups].map(|names| names.into_iter().map(str::to_owned).collect());
        Some(Action::Pip(Pip { project: Some((path, extras, groups)), python, ..Pip::default() }))
    }
}
