//! pip and `setup.py`.

use super::Options;
use crate::dockerfile::places::{Origin, file_name, join};
use crate::dockerfile::reader::Reader;
use crate::dockerfile::step::{Action, Kept, NoteKind, Pip};
use crate::dockerfile::words::is_known;
use crate::python::Requirement;

#[rustfmt::skip]
pub const WITH_VALUE: [&str; 44] = [
    "-r", "--requirement", "-c", "--constraint", "-e", "--editable", "-i", "--index-url", "--extra-index-url", "-f",
    "--find-links", "-t", "--target", "--prefix", "--root", "--trusted-host", "--default-timeout", "--timeout",
    "--retries", "--cache-dir", "--no-binary", "--only-binary", "--upgrade-strategy", "--progress-bar",
    "--global-option", "--install-option", "--build-option", "-C", "--config-settings", "-p", "--python",
    "--torch-backend", "--index-strategy", "--proxy", "--src", "--root-user-action", "--index", "--default-index",
    "--link-mode", "--use-feature", "--use-deprecated", "--extra", "--group", "--exists-action",
];

pub const OWN_SETTINGS: Action = Action::Needless("it sets up a tool that a recipe does not use");

/// `3.9` of `python3.9`, and nothing of `python`.
pub fn python_version(program: &str) -> Option<&str> {
    program
        .strip_prefix("python")
        .filter(|rest| rest.bytes().all(|it| it.is_ascii_digit() || it == b'.'))
}

impl Reader<'_> {
    pub(super) fn python(&mut self, arguments: &[String], version: &str) -> Option<Action> {
        match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
            ["-m", "pip", ..] => self.pip(&arguments[2..], Some(version)),
            ["-m", "uv", ..] => self.uv(&arguments[2..]),
            ["-m", "poetry", ..] => self.poetry(&arguments[2..]),
            ["-m", "ensurepip", ..] => Some(OWN_SETTINGS),
            ["-m", "venv" | "virtualenv", ..] => {
                let options = Options::read(&arguments[2..], &["-p", "--python"]);
                Some(self.environment_at(options.operands.first()?, Some(version)))
            }
            [script, ref rest @ ..]
                if file_name(script) == "setup.py"
                    && rest.iter().any(|it| ["install", "develop"].contains(it)) =>
            {
                let flags = Vec::from_iter(
                    rest.iter().copied().filter(|it| it.starts_with("--") && *it != "--user"),
                );
                if !flags.is_empty() {
                    self.drop_build_options(&flags.join(" "));
                }
                let folder = join(&self.absolute(script)?, "..");
                self.pip(&["install".to_owned(), folder], Some(version))
            }
            _ => None,
        }
    }

    pub(super) fn pip(&mut self, arguments: &[String], version: Option<&str>) -> Option<Action> {
        let options = Options::read(arguments, &WITH_VALUE);
        let (command, operands) = options.operands.split_first()?;
        match (*command, operands) {
            ("install" | "sync", _) => {}
            ("uninstall", _) => {
                return Some(Action::Uninstall(
                    operands.iter().map(|it| crate::python::package_name(it)).collect(),
                ));
            }
            ("config", [.., key, url]) if key.ends_with("index-url") => {
                return Some(self.mirror(url));
            }
            ("cache" | "config" | "list" | "freeze" | "check" | "show", _) => {
                return Some(OWN_SETTINGS);
            }
            _ => return None,
        }
        let python = options
            .value(&["-p", "--python"])
            .or(version)
            .map(|it| file_name(it).trim_start_matches("python"));
        let mut pip = Pip {
            upgrades: options.has(&[
                "-U",
                "--upgrade",
                "--force-reinstall",
                "-I",
                "--ignore-installed",
                "--reinstall",
            ]),
            python: python.filter(|it| it.starts_with(['2', '3'])).map(str::to_owned),
            lines: self.pip_options(&options),
            ..Pip::default()
        };
        let (packages, mut files) = (Vec::from(operands), options.values(&["-r", "--requirement"]));
        let packages = if *command == "sync" {
            files.extend(packages);
            Vec::new()
        } else {
            packages
        };
        let mut unfollowed = None;
        for file in files {
            match self.project_file(file) {
                Ok(path) if path.ends_with("pyproject.toml") => {
                    pip.lines.push(format!("./{}", path.trim_end_matches("pyproject.toml")))
                }
                Ok(path) => pip.files.push(path),
                Err(_) if self.is_missing(file) => pip.missing.push(file.to_owned()),
                Err(reason) => unfollowed = Some(reason),
            }
        }
        for file in options.values(&["-c", "--constraint"]) {
            match self.project_file(file) {
                Ok(path) => pip.lines.push(format!("-c {}", super::quoted(&path))),
                Err(reason) => self.remark(NoteKind::Dropped, format!("the constraints: {reason}")),
            }
        }
        let editable = options.values(&["-e", "--editable"]);
        for (package, is_editable) in
            packages.iter().map(|it| (it, false)).chain(editable.iter().map(|it| (it, true)))
        {
            match self.requirement(package, is_editable) {
                Ok(line) => pip.lines.push(line),
                Err(_) if self.is_missing(package) => pip.missing.push(package.to_string()),
                Err(reason) => unfollowed = Some(reason),
            }
        }
        if unfollowed.is_some() || options.has(&["-t", "--target"]) {
            return Some(Action::Kept(Kept {
                uses_network: true,
                unfollowed,
                inner: vec![Action::Pip(pip)],
                ..Kept::default()
            }));
        }
        if !editable.is_empty() {
            self.remark(
                NoteKind::Substituted,
                "`-e`: the package is built and installed, and is not editable",
            );
        }
        if options.has(&["--no-deps", "--no-dependencies"]) {
            self.remark(
                NoteKind::Dropped,
                "`--no-deps`: `lock` takes a package's dependencies too",
            );
        }
        let passed = options.values(&[
            "--global-option",
            "--install-option",
            "--build-option",
            "-C",
            "--config-settings",
        ]);
        if !passed.is_empty() {
            self.drop_build_options(&passed.join(" "));
        }
        Some(Action::Pip(pip))
    }

    /// Whether a path could only be one of the project's, which lacks it.
    pub(super) fn is_missing(&self, written: &str) -> bool {
        let path = written.split('[').next().unwrap_or(written);
        let may_be_made = self.steps.iter().any(|step| {
            matches!(step.action, Action::Kept(_))
                && step.script.as_ref().is_some_and(|it| it.text.contains(file_name(path)))
        });
        let is_copied = |path: &str| matches!(self.origin(path), Some(Origin::Project(_)));
        !may_be_made
            && !path.contains(['*', ':'])
            && [path, &format!("{path}/setup.py"), &format!("{path}/pyproject.toml")]
                .into_iter()
                .any(is_copied)
    }

    fn drop_build_options(&mut self, options: &str) {
        self.remark(
            NoteKind::Dropped,
            format!("the build options `{options}`: set the package's variables in `build-env`"),
        );
    }

    fn mirror(&mut self, url: &str) -> Action {
        self.remark(NoteKind::Dropped, format!("the index {url}: `lock` and `build` follow this machine's pip settings; to record it, use `indexes`"));
        Action::Followed
    }

    /// The options that a requirements file has too.
    fn pip_options(&mut self, options: &Options) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, others, variable) in [
            ("--index-url", &["-i", "--default-index"][..], "PIP_INDEX_URL"),
            ("--extra-index-url", &["--index"], "PIP_EXTRA_INDEX_URL"),
            ("--find-links", &["-f"], "PIP_FIND_LINKS"),
        ] {
            let given = options.values(&[others, &[name]].concat());
            let set = self.variable(variable).filter(|_| name != "--index-url").map(str::to_owned);
            for value in given.into_iter().chain(set.iter().flat_map(|it| it.split_whitespace())) {
                match value
                    .parse::<crate::input::Url>()
                    .map(|it| it.to_string())
                    .or_else(|_| self.project_file(value))
                {
                    Ok(place) => lines.push(format!("{name} {place}")),
                    Err(_) => self.remark(
                        NoteKind::Dropped,
                        format!(
                            "`{name} {value}`: it is no plain address, and no folder of the project"
                        ),
                    ),
                }
            }
        }
        for name in ["--no-binary", "--only-binary"] {
            lines.extend(options.values(&[name]).iter().map(|value| format!("{name} {value}")));
        }
        lines.extend(options.has(&["--pre"]).then(|| "--pre".to_owned()));
        if let Some(backend) = options.value(&["--torch-backend"]) {
            self.remark(
                NoteKind::Dropped,
                format!("`--torch-backend={backend}`: the `cuda` axis chooses a framework's build"),
            );
        }
        lines
    }

    /// The project's copy of a file in the image, or why there is none.
    pub(super) fn project_file(&mut self, written: &str) -> Result<String, String> {
        let missing = || format!("{written} is not among the project's files that are copied in");
        let below = match self
            .origin(written)
            .filter(|_| !written.contains("://"))
            .ok_or_else(missing)?
        {
            Origin::Project(path) => {
                return self.context.root.join(&path).exists().then_some(path).ok_or_else(missing);
            }
            Origin::Clone(_, below) => self.context.path(&below),
            _ => return Err(format!("{written} is downloaded, so it cannot be read here")),
        };
        // A Dockerfile that copies nothing of its project often clones it.
        let is_taken =
            self.steps.iter().flat_map(|step| step.actions()).any(|action| match action {
                Action::Copy { from, .. } => {
                    from == "." || crate::dockerfile::is_below(&below, from)
                }
                Action::Pip(pip) => pip.files.contains(&below),
                _ => false,
            });
        if is_taken || !self.context.root.join(&below).is_file() {
            return Err(format!(
                "{written} lies in a repository that is cloned, so it cannot be read here"
            ));
        }
        let message = format!(
            "the project's own {below} stands in for the one in the cloned repository; check that they are the same"
        );
        self.remark(NoteKind::Substituted, message);
        Ok(below)
    }

    /// A line of a requirements file for what is named on the command line.
    fn requirement(&self, written: &str, is_editable: bool) -> Result<String, String> {
        if !is_known(written) {
            return Err("only running it would tell which packages it installs".to_owned());
        }
        let (path, extras) = written.find('[').map_or((written, ""), |at| written.split_at(at));
        let is_path = !written.contains("://")
            && !written.starts_with("git+")
            && (is_editable
                || path.contains('/')
                || path.starts_with('.')
                || [".whl", ".tar.gz", ".zip"].iter().any(|it| path.ends_with(it)));
        if !is_path {
            return Requirement::parse(written).map(|_| written.to_owned());
        }
        let action = |step: usize| self.steps.get(step).map(|it| &it.action);
        let unknown =
            || format!("{path} is made during the build, or is not among the project's files");
        // The project's files may have been copied one by one.
        match self
            .assembled_project(path)
            .map(Origin::Project)
            .or(self.origin(path))
            .ok_or_else(unknown)?
        {
            Origin::Project(own)
                if !self.context.root.join(&own).is_file()
                    && self.assembled_project(path).is_none() =>
            {
                Err(unknown())
            }
            Origin::Project(path) => {
                Ok(format!("{}{extras}", if path == "." { path } else { format!("./{path}") }))
            }
            Origin::Clone(step, _) if self.changed_clones.contains(&step) => Err(format!(
                "earlier commands change {path}, so it is not what the repository holds"
            )),
            Origin::Clone(step, below) => {
                let Some(Action::Clone { url, rev, .. }) = action(step) else {
                    return Err(unknown());
                };
                let rev = rev.as_ref().map(|rev| format!("@{rev}")).unwrap_or_default();
                let folder =
                    if below.is_empty() { below } else { format!("#subdirectory={below}") };
                Ok(format!("git+{url}{rev}{folder}{extras}"))
            }
            Origin::Fetched(step) => match action(step) {
                Some(Action::Fetch(fetch)) => Ok(format!("{}{extras}", fetch.url)),
                _ => Err(unknown()),
            },
            Origin::Environment => Err(unknown()),
        }
    }

    /// The project's folder whose `pyproject.toml` or `setup.py` was copied into `dir`.
    pub(super) fn assembled_project(&self, dir: &str) -> Option<String> {
        let dir = self.absolute(dir)?;
        ["pyproject.toml", "setup.py"].iter().find_map(|file| {
            match self.origin(&join(&dir, file))? {
                Origin::Project(path) if self.context.root.join(&path).is_file() => {
                    Some(path.rsplit_once('/').map_or(".", |(folder, _)| folder).to_owned())
                }
                _ => None,
            }
        })
    }
}
