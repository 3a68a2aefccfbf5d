//! NVIDIA's libraries, recognised by file name.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use globset::GlobSet;
use serde::Deserialize;

use crate::compat::{Code, Version};
use crate::input::{Pattern, PipRequirement, globs};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Known {
    whole_toolkit: Vec<Pattern>,
    tools: Vec<Pattern>,
    downloaders: Vec<Pattern>,
    ignored: Vec<String>,
    plugins: Vec<String>,
    libraries: BTreeMap<String, LibraryFamily>,
    abis: BTreeMap<String, Abi>,
}

/// How to tell which release of a Python package an extension was compiled against.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub struct Abi {
    /// The package's own libraries, which such an extension links.
    pub links: Vec<Pattern>,
    /// A regular expression that finds its major and minor version in a wheel's version.
    pub label: Option<String>,
    /// An extension that holds the first text and not the second needs `older`.
    pub marks: Option<[String; 2]>,
    pub older: Option<PipRequirement>,
}

/// By the package's name.
pub fn abis() -> &'static BTreeMap<String, Abi> {
    &KNOWN.abis
}

/// Whether a Python or conda package is one of NVIDIA's libraries, or all of the toolkit's.
pub fn is_nvidia_package(package: &str) -> bool {
    KNOWN.libraries.values().any(|library| library.comes_in(package))
        || KNOWN.tools.iter().any(|name| name.matches(package))
        || is_whole_toolkit(package)
}

/// Whether a source distribution of this name may only fetch a wheel with GPU code.
pub fn may_download_gpu_code(package: &str) -> bool {
    KNOWN.downloaders.iter().any(|name| name.matches(package))
}

pub fn is_whole_toolkit(package: &str) -> bool {
    KNOWN.whole_toolkit.iter().any(|name| name.matches(package))
}

const CHECKED: &str = "the built-in list of libraries is read by every test of `inspect`";
static KNOWN: LazyLock<Known> = LazyLock::new(|| {
    toml::from_str(include_str!("../../catalog/inspect/libraries.toml")).expect(CHECKED)
});
pub static IGNORED: LazyLock<GlobSet> = LazyLock::new(|| globs(&KNOWN.ignored).expect(CHECKED));
pub static PLUGINS: LazyLock<GlobSet> = LazyLock::new(|| globs(&KNOWN.plugins).expect(CHECKED));

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct LibraryFamily {
    pub kind: LibraryKind,
    names: Vec<String>,
    #[serde(default)]
    follows_cuda: bool,
    #[serde(default)]
    pub essential: bool,
    #[serde(default)]
    pub hides_kernels: bool,
    pub missing: Option<Code>,
    /// The component that installs it, where that is not the toolkit.
    pub component: Option<String>,
    #[serde(default)]
    packages: Vec<Pattern>,
}

impl LibraryFamily {
    pub fn comes_in(&self, package: &str) -> bool {
        self.packages.iter().any(|name| name.matches(package))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LibraryKind {
    Driver,
    Runtime,
    Toolkit,
    AddOn,
}

/// One of NVIDIA's libraries, recognised by its file name.
#[derive(Clone, Debug)]
pub struct NvidiaLibrary {
    pub family: &'static str,
    pub library: &'static LibraryFamily,
    /// What follows `.so.`.
    pub version: Option<Version>,
    /// It has a hash in its name, and so serves only the package that holds it.
    pub is_private: bool,
}

impl NvidiaLibrary {
    pub fn of(path: &str) -> Option<Self> {
        let (stem, version) = path.rsplit('/').next()?.split_once(".so")?;
        // Wheels give the libraries that they bundle a hash: libcudart-80664282.so.10.2.
        let is_hash =
            |text: &str| text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let whole = stem;
        let stem = stem
            .rsplit_once(['-', '.'])
            .filter(|(_, end)| is_hash(end))
            .map_or(stem, |(stem, _)| stem);
        let fits = |name: &String| {
            name.strip_suffix('*').map_or(name == stem, |start| stem.starts_with(start))
        };
        let (family, library) =
            KNOWN.libraries.iter().find(|(_, library)| library.names.iter().any(fits))?;
        Some(Self {
            family,
            library,
            version: version.trim_start_matches('.').parse().ok(),
            is_private: stem != whole,
        })
    }

    pub fn kind(&self) -> LibraryKind {
        self.library.kind
    }

    /// The CUDA series that this name belongs to, where it tells.
    pub fn series(&self) -> Option<Version> {
        let version = self
            .version
            .as_ref()
            .filter(|_| matches!(self.kind(), LibraryKind::Runtime | LibraryKind::Toolkit))?;
        match version.parts() {
            // 10.1 began to name its libraries by major version alone.
            [10] if self.library.follows_cuda => Some(Version::from_parts(&[10, 1])),
            [_, _, ..] if self.kind() == LibraryKind::Runtime => Some(series(version)),
            [..=9, _, ..] | [10, 0, ..] => Some(series(version)),
            [major, ..] if *major >= 11 && self.library.follows_cuda => Some(series(version)),
            _ => None,
        }
    }

    /// Whether it belongs with a runtime of this series.
    pub fn suits(&self, runtime: &Version) -> bool {
        let is_shared_by_10_1_and_10_2 =
            self.version.as_ref().is_some_and(|version| version.parts() == [10]);
        self.series().is_none_or(|own| own == *runtime)
            || (is_shared_by_10_1_and_10_2 && runtime.parts() == [10, 2])
    }
}

/// The releases whose libraries can replace each other: one minor up to 10.2, then one major.
pub fn series(version: &Version) -> Version {
    if version.major() >= 11 {
        Version::from_parts(&[version.major()])
    } else {
        version.major_minor()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_its_cuda_series_only_where_nvidia_meant_it_to() {
        for (name, series) in [
            ("libcudart.so.10.1", Some("10.1")),
            ("libcudart-80664282.so.10.2", Some("10.2")),
            ("libcudart.so.11.0", Some("11")),
            ("libcudart.so.12.4.127", Some("12")),
            ("libcudart.so", None),
            ("libcublas.so.10.0", Some("10.0")),
            ("libcublas.so.10", Some("10.1")),
            ("libcurand.so.8.0", Some("8.0")),
            ("libcurand.so.10", None),
            ("libcufft.so.11", None),
            ("libnvrtc.so.11.2", Some("11")),
            ("libcudnn.so.7.6.5", None),
        ] {
            let found = NvidiaLibrary::of(name).unwrap().series().map(|series| series.to_string());
            assert_eq!(found.as_deref(), series, "{name}");
        }
        assert!(NvidiaLibrary::of("libcudata.so.1").is_none());
    }
}
