//! apt, users, and tidying up.

use std::sync::LazyLock;

use regex::Regex;

use super::{Call, Options};
use crate::catalog::names::NAMES;
use crate::dockerfile::places::{Origin, file_name, is_below};
use crate::dockerfile::reader::Reader;
use crate::dockerfile::step::{Action, Kept, NoteKind};
use crate::dockerfile::words::{UNKNOWN, is_known};
use crate::input::{AptPackage, regex};

const TIDY: Action =
    Action::Needless("a recipe updates its package lists, and cleans up, by itself");
const OWN_PYTHON: Action =
    Action::Needless("a recipe has one Python, which is on the path as `python` and `python3`");
const CACHES: [&str; 6] =
    ["/var/lib/apt", "/var/cache", "/var/tmp", "/var/log", "/root/.cache", "/usr/share/doc"];

static NVIDIA_REPOSITORY: LazyLock<Regex> = LazyLock::new(|| {
    let source = r"(?i)nvidia\.(com|cn)/compute/\S*repos|7fa2af80|3bf863cc|A4B469963BF863CC|cuda-keyring|sources\.list\.d/(cuda|nvidia|\*)";
    regex(source)
});

impl Reader<'_> {
    pub(super) fn apt(&mut self, arguments: &[String]) -> Option<Action> {
        let options = Options::read(arguments, &["-o", "-t", "-c", "--option", "--target-release"]);
        let (command, names) = options.operands.split_first()?;
        let needs_source = self.state.has_new_apt_source;
        match *command {
            "update" if needs_source => Some(online(Action::AptUpdate)),
            "update" => Some(Action::AptUpdate),
            "clean" | "autoclean" | "autoremove" if names.is_empty() => Some(TIDY),
            "upgrade" | "dist-upgrade" | "full-upgrade" => Some(Action::Needless(
                "with `[lock] system-packages`, `lock --update` takes the base's updates",
            )),
            "install" if !names.is_empty() => {
                // A key stands for CUDA's own packages, whichever release they name.
                let is_plain = |name: &&str| {
                    let is_nvidia = NAMES.apt.toolkit.has(name)
                        || NAMES.apt.libraries.values().any(|it| it.has(name));
                    is_nvidia
                        || (name.trim_end_matches('*').parse::<AptPackage>().is_ok()
                            && !name.ends_with(".deb")
                            && (name.contains('=') || !name.contains('*')))
                };
                let install =
                    Action::Apt(names.iter().map(|name| name.replace(UNKNOWN, "")).collect());
                self.state.has_new_apt_source = false;
                Some(if needs_source || !names.iter().all(is_plain) {
                    online(install)
                } else {
                    install
                })
            }
            _ => None,
        }
    }

    /// Adding apt repositories and their keys.
    pub(super) fn repository_setup(&mut self, calls: &[Call], text: &str) -> Option<Action> {
        let words = Vec::from_iter(
            calls.iter().flat_map(|call| call.words.iter().chain(&call.output)).cloned(),
        )
        .join(" ");
        let is_setup = [
            "apt-key",
            "add-apt-repository",
            "apt-add-repository",
            "sources.list",
            "keyring",
            "preferences.d",
        ];
        if !is_setup.iter().any(|it| words.contains(it))
            || calls.iter().any(|it| it.program().starts_with("pip"))
        {
            return None;
        }
        if NVIDIA_REPOSITORY.is_match(&words)
            && (!text.contains("/*") || calls[0].program() == "rm")
        {
            return Some(Action::NvidiaRepository);
        }
        if words.contains("ppa:deadsnakes") || words.contains("ppa:jonathonf/python") {
            return Some(Action::Needless("a Python that the system lacks comes from conda-forge"));
        }
        let is_addition = ["add-apt-repository", "apt-add-repository", "deb ", ".list "]
            .iter()
            .any(|it| format!("{words} ").contains(it));
        if calls[0].program() == "sed" || words.ends_with(" universe") {
            return Some(Action::Needless(
                "the base's own sources are used; `[mirrors]` can replace their address",
            ));
        }
        self.state.has_new_apt_source |= is_addition && calls[0].program() != "rm";
        None
    }

    /// Commands that prepare or tidy what a recipe sets up by itself.
    pub(super) fn housekeeping(&mut self, call: &Call) -> Option<Action> {
        let operands = Options::read(call.arguments(), &[]).operands;
        let is_python = |path: &&str| {
            let name =
                file_name(path).trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
            ["python", "pip", "conda"].contains(&name)
        };
        let is_environment = |path: &str| self.origin(path) == Some(Origin::Environment);
        let activates = |text: &str| {
            ["profile.d/conda.sh", "conda activate", "source activate", "bin/activate"]
                .iter()
                .any(|it| text.contains(it))
        };
        match (call.program(), &operands[..]) {
            ("rm", _) if operands.iter().all(|path| self.is_scratch(path)) => Some(TIDY),
            ("rm" | "unlink", _)
                if operands.iter().all(|path| path.starts_with("/usr/") && is_python(path)) =>
            {
                Some(OWN_PYTHON)
            }
            ("find", [path, ..]) if is_environment(path) => Some(TIDY),
            ("chown" | "chmod", [_, paths @ ..])
                if paths.iter().all(|path| is_environment(path)) =>
            {
                Some(OWN_PYTHON)
            }
            ("ln" | "update-alternatives", [.., last])
                if is_python(last) || call.program() != "ln" && operands.iter().any(is_python) =>
            {
                let chosen = operands
                    .iter()
                    .filter_map(|it| super::pip::python_version(file_name(it)))
                    .max_by_key(|it| it.len());
                let version = chosen.filter(|it| !it.is_empty()).map(str::to_owned);
                Some(
                    version.map_or(OWN_PYTHON, |version| Action::Python { version: Some(version) }),
                )
            }
            ("virtualenv", [.., path]) => Some(self.environment_at(path, None)),
            _ if activates(&call.words.join(" ")) => Some(OWN_PYTHON),
            ("source" | ".", [file]) if [".bashrc", ".profile"].contains(&file_name(file)) => {
                Some(Action::Needless("the image's variables are in `env`"))
            }
            ("apt-mark", ["hold", ..]) => {
                Some(Action::Needless("nothing upgrades an image's packages"))
            }
            ("yum" | "dnf" | "microdnf" | "apk" | "zypper", _) => {
                let message = format!(
                    "`{}`: a recipe is on Ubuntu or Debian; put that system's names for these packages in `apt`",
                    call.words.join(" ")
                );
                self.remark(NoteKind::Dropped, message);
                Some(Action::Followed)
            }
            _ => None,
        }
    }

    /// Whether removing `path` only frees space.
    fn is_scratch(&self, path: &str) -> bool {
        let is_installer = |step: usize| matches!(self.steps.get(step).map(|it| &it.action), Some(Action::Fetch(it)) if it.installs.is_some());
        match self.origin(path) {
            Some(Origin::Fetched(step)) => is_installer(step),
            Some(Origin::Environment) => true,
            _ => {
                path == "/tmp/*"
                    || path.contains("/.cache")
                    || CACHES.iter().any(|cache| is_below(path, cache))
            }
        }
    }

    pub(super) fn environment_at(&mut self, path: &str, version: Option<&str>) -> Action {
        if let Some(path) = self.absolute(path) {
            self.state.places.add(path, Origin::Environment);
        }
        Action::Python { version: version.filter(|it| !it.is_empty()).map(str::to_owned) }
    }
}

/// An action that stays a command, and uses the network.
pub fn online(inner: Action) -> Action {
    Action::Kept(Kept { uses_network: true, inner: vec![inner], ..Kept::default() })
}

pub fn add_user(arguments: &[String]) -> Option<Action> {
    let with_value = [
        "-u",
        "--uid",
        "-g",
        "--gid",
        "-G",
        "--groups",
        "-d",
        "--home",
        "--home-dir",
        "-s",
        "--shell",
        "-c",
        "--comment",
        "--gecos",
        "--ingroup",
        "-p",
    ];
    let options = Options::read(arguments, &with_value);
    let [name] = options.operands[..] else { return None };
    let uid = options.value(&["-u", "--uid"]).and_then(|it| it.parse().ok());
    is_known(name).then(|| Action::AddUser { name: name.to_owned(), uid })
}
