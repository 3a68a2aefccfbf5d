//! The indexes that this machine's pip is set to use. `lock` and builds both follow them.

use std::path::PathBuf;

use super::metadata::read_ini;
use crate::input::{read_text, variable};

const MOST_BYTES: u64 = 1 << 20;

/// Its addresses may hold passwords, so it does not implement `Debug`.
#[derive(Default)]
pub struct PipConfig {
    pub index: Option<String>,
    pub extra_indexes: Vec<String>,
    pub trusted_hosts: Vec<String>,
}

impl PipConfig {
    /// Later files win over earlier ones, and variables over files. uv's variables come first of all.
    pub fn of_this_machine() -> Self {
        let below =
            |name: &str, rest: &str| variable(name).map(|folder| PathBuf::from(folder).join(rest));
        let named = variable("PIP_CONFIG_FILE").map(PathBuf::from);
        let is_mac = cfg!(target_os = "macos");
        let personal = [
            below("HOME", ".pip/pip.conf"),
            below("XDG_CONFIG_HOME", "pip/pip.conf").or(below("HOME", ".config/pip/pip.conf")),
            below("HOME", "Library/Application Support/pip/pip.conf").filter(|_| is_mac),
        ];
        let personal =
            personal.into_iter().flatten().filter(|_| named.as_ref().is_none_or(|it| !it.exists()));
        let shared: &[&str] = match is_mac {
            true => &["/Library/Application Support/pip/pip.conf"],
            false => &["/etc/xdg/pip/pip.conf", "/etc/pip.conf"],
        };
        let paths = shared.iter().map(PathBuf::from).chain(personal);
        let paths = paths.chain(below("VIRTUAL_ENV", "pip.conf")).chain(named.clone());
        // This name turns every file off.
        let paths = paths.filter(|_| named.as_ref().is_none_or(|it| it != "/dev/null"));
        let files: Vec<_> = paths
            .filter_map(|path| read_text(&path, MOST_BYTES).ok())
            .map(|text| read_ini(&text))
            .collect();

        let setting = |key: &str| {
            let spellings = [key.to_owned(), key.replace('-', "_")];
            let in_section = |section| {
                files
                    .iter()
                    .rev()
                    .find_map(|file| spellings.iter().find_map(|key| file.get(section, key)))
            };
            variable(&format!("PIP_{}", spellings[1].to_uppercase()))
                .or_else(|| ["install", "global"].into_iter().find_map(in_section))
        };
        let words = |key: &str| {
            setting(key).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
        };
        Self {
            index: variable("UV_DEFAULT_INDEX")
                .or(variable("UV_INDEX_URL"))
                .or(setting("index-url"))
                .map(|it| it.trim().to_owned()),
            extra_indexes: words("extra-index-url"),
            trusted_hosts: words("trusted-host"),
        }
    }

    /// As a `pip.conf`; `None` if nothing is set.
    pub fn to_text(&self) -> Option<String> {
        let settings = [
            ("index-url", self.index.as_slice()),
            ("extra-index-url", &self.extra_indexes),
            ("trusted-host", &self.trusted_hosts),
        ];
        let set = settings.into_iter().filter(|(_, values)| !values.is_empty());
        let lines: String =
            set.map(|(key, values)| format!("{key} = {}\n", values.join(" "))).collect();
        (!lines.is_empty()).then(|| format!("[global]\n{lines}"))
    }
}
