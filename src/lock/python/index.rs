//! Asks a Python index which files a package has (PEP 503 and 691).

use std::io::Read;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, bail};
use percent_encoding::percent_decode_str;
use regex::Regex;
use reqwest::header::ACCEPT;
use reqwest::{StatusCode, Url};
use serde_json::Value;

use super::{Locking, uv};
use crate::input::{Sha256, regex};
use crate::lock::PythonInputs;
use crate::lock::tool::{NotInstalled, Tool};
use crate::net::{self, local_path};
use crate::python::tags::version_of;
use crate::python::{Index, IndexKind, PipConfig, package_name};

const MOST_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, Default)]
pub struct IndexFile {
    pub name: String,
    pub url: String,
    pub sha256: Option<Sha256>,
    pub size: Option<u64>,
    pub uploaded: Option<jiff::Timestamp>,
    pub requires_python: Option<String>,
    pub is_yanked: bool,
}

/// The indexes of one set, and of this machine's pip.
pub struct Indexes<'a> {
    locking: &'a Locking<'a>,
    pub own: &'a [Index],
    pub config: PipConfig,
    has_default: bool,
    default: OnceLock<String>,
}

impl<'a> Indexes<'a> {
    pub fn new(locking: &'a Locking<'a>, inputs: &'a PythonInputs) -> Self {
        let has_default = !inputs.options.iter().any(|option| option == "--no-index");
        Self {
            locking,
            own: &inputs.indexes,
            config: PipConfig::of_this_machine(),
            has_default,
            default: OnceLock::new(),
        }
    }

    /// Where an index is asked: at its mirror, or as a folder of the project.
    pub fn address(&self, index: &Index) -> String {
        match &index.url {
            Some(url) => self.locking.mirrors.url(url),
            None => self.locking.file_url(&index.name),
        }
    }

    /// The index that a package must come from, if there is one.
    pub fn explicit(&self, name: &str) -> Option<&'a Index> {
        self.own.iter().find(|index| index.packages.iter().any(|package| package.name() == name))
    }

    /// A package's files, wherever the resolver would look for them.
    pub fn files(&self, name: &str) -> Result<Vec<IndexFile>> {
        if let Some(index) = self.explicit(name) {
            return self.files_in(index, name);
        }
        let of_kind = |kind| self.own.iter().filter(move |index| index.kind == kind);
        for index in of_kind(IndexKind::First) {
            let files = self.files_in(index, name)?;
            if !files.is_empty() {
                return Ok(files);
            }
        }
        let mut files = Vec::new();
        for index in
            [IndexKind::Links, IndexKind::Extra, IndexKind::Default].into_iter().flat_map(of_kind)
        {
            files.extend(self.files_in(index, name)?);
        }
        let is_replaced = of_kind(IndexKind::Default).next().is_some();
        let default = (self.has_default && !is_replaced).then(|| self.default()).transpose()?;
        for address in self.config.extra_indexes.iter().filter(|_| self.has_default).chain(default)
        {
            files.extend(self.page(&format!("{}/{name}/", address.trim_end_matches('/')))?);
        }
        Ok(files)
    }

    pub fn files_in(&self, index: &Index, name: &str) -> Result<Vec<IndexFile>> {
        let address = self.address(index);
        if index.kind != IndexKind::Links {
            return self.page(&format!("{}/{name}/", address.trim_end_matches('/')));
        }
        let is_its = |file: &IndexFile| {
            let start = version_of(&file.name)
                .and_then(|version| file.name.split(&format!("-{version}")).next());
            start.is_some_and(|start| package_name(start) == name)
        };
        Ok(self.page(&address)?.into_iter().filter(is_its).collect())
    }

    /// The clients know the default index's address, so one of them is asked.
    fn default(&self) -> Result<&String> {
        if let Some(address) = self.config.index.as_ref().or(self.default.get()) {
            return Ok(address);
        }
        let said = match uv::default_index() {
            Err(error) if error.is::<NotInstalled>() => pip_help().map_err(|_| error)?,
            said => said?,
        };
        let address = said
            .split("--index-url")
            .nth(1)
            .and_then(|rest| rest.split([' ', '\n', ')']).find(|word| word.contains("://")));
        let address = address.context("neither uv nor pip names its default index")?;
        Ok(self.default.get_or_init(|| address.to_owned()))
    }

    /// A package that is not there is a 404, or on storage buckets such as PyTorch's a 403.
    fn page(&self, address: &str) -> Result<Vec<IndexFile>> {
        let mut base = Url::parse(address).context("an index has no valid address")?;
        let mut text = String::new();
        match local_path(address) {
            Some(folder) if folder.is_dir() && !folder.join("index.html").exists() => {
                let files = std::fs::read_dir(folder)?
                    .flatten()
                    .filter_map(|entry| Url::from_file_path(entry.path()).ok());
                return Ok(files.map(IndexFile::at).collect());
            }
            Some(path) => {
                text = std::fs::read_to_string(path.join("index.html"))
                    .or_else(|_| std::fs::read_to_string(path))
                    .unwrap_or_default()
            }
            None => {
                let accept = "application/vnd.pypi.simple.v1+json, text/html;q=0.5";
                let response =
                    self.locking.client.get(address, |request| request.header(ACCEPT, accept))?;
                match response.status() {
                    StatusCode::NOT_FOUND | StatusCode::FORBIDDEN => return Ok(Vec::new()),
                    status if !status.is_success() => bail!(net::Error::status(address, &response)),
                    _ => base = response.url().clone(),
                }
                response.take(MOST_BYTES).read_to_string(&mut text)?;
            }
        }
        let files = match serde_json::from_str::<Value>(&text) {
            Ok(json) => json["files"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|file| IndexFile::of_json(file, &base))
                .collect(),
            Err(_) => of_html(&text, &base),
        };
        Ok(files
            .into_iter()
            .map(|file| IndexFile { url: self.with_login(&file.url), ..file })
            .collect())
    }

    /// A file gets the login of an index on the same server.
    pub fn with_login(&self, file: &str) -> String {
        let Ok(mut url) = Url::parse(file) else { return file.to_owned() };
        let mut indexes = self
            .config
            .index
            .iter()
            .chain(&self.config.extra_indexes)
            .filter_map(|it| Url::parse(it).ok());
        if let Some(index) = indexes.find(|index| index.origin() == url.origin()) {
            // These fail only for addresses that cannot have a user.
            let _ = url.set_username(index.username()).and(url.set_password(index.password()));
        }
        url.into()
    }
}

/// The address as a lock may hold it.
pub fn without_login(file: &str) -> String {
    let Ok(mut url) = Url::parse(file) else { return file.to_owned() };
    // These fail only for addresses that cannot have a user.
    let _ = url.set_username("").and(url.set_password(None));
    url.into()
}

fn pip_help() -> Result<String> {
    const PYTHON: Tool = Tool {
        program: "python3",
        purpose: "ask pip for its index",
        install: "apt-get install python3-pip",
    };
    // Isolated, so that no file in the project folder is imported in place of a module.
    PYTHON.output(
        PYTHON.command().args(["-I", "-m", "pip", "download", "--help"]).env("COLUMNS", "500"),
    )
}

impl IndexFile {
    pub fn at(mut url: Url) -> Self {
        let sha256 =
            url.fragment().and_then(|fragment| fragment.strip_prefix("sha256=")?.parse().ok());
        url.set_fragment(None);
        let name = percent_decode_str(url.path().rsplit('/').next().unwrap_or_default())
            .decode_utf8_lossy()
            .into_owned();
        Self { name, url: url.into(), sha256, ..Self::default() }
    }

    fn of_json(file: &Value, base: &Url) -> Option<Self> {
        Some(Self {
            sha256: file["hashes"]["sha256"].as_str().and_then(|hash| hash.parse().ok()),
            size: file["size"].as_u64(),
            uploaded: file["upload-time"].as_str().and_then(|time| time.parse().ok()),
            requires_python: file["requires-python"].as_str().map(str::to_owned),
            is_yanked: file["yanked"] == true || file["yanked"].is_string(),
            ..Self::at(base.join(file["url"].as_str()?).ok()?)
        })
    }
}

fn of_html(page: &str, base: &Url) -> Vec<IndexFile> {
    static PARTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r#"(?i)<a\s((?:[^>"']|"[^"]*"|'[^']*')*)>"#,
            r#"([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))"#,
        ]
        .map(regex)
    });
    let [anchor, attribute] = &*PARTS;
    let file = |found: regex::Captures| {
        let value = |name: &str| {
            let mut all = attribute.captures_iter(&found[1]).map(|pair| pair.extract().1);
            let [_, value] = all.find(|[key, _]| key.eq_ignore_ascii_case(name))?;
            Some(
                value
                    .replace("&lt;", "<")
                    .replace("&gt;", ">")
                    .replace("&#43;", "+")
                    .replace("&amp;", "&"),
            )
        };
        Some(IndexFile {
            requires_python: value("data-requires-python"),
            uploaded: value("data-upload-time").and_then(|time| time.parse().ok()),
            is_yanked: found[1].contains("data-yanked"),
            ..IndexFile::at(base.join(&value("href")?).ok()?)
        })
    };
    anchor.captures_iter(page).filter_map(file).collect()
}
