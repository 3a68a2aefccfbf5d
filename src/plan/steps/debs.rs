//! The locked system packages of each stage that installs some.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Base, PINS, Steps, StepsBuilder};
use crate::catalog::Flavor;
use crate::input::{AptPackage, Url};
use crate::lock::{DebBase, DebPackage, InstalledDeb};

/// What `setup-fetch` installs.
const FETCH_TOOLS: [&str; 6] = ["bzip2", "ca-certificates", "curl", "unzip", "xz-utils", "zstd"];

const UPDATES: &str = "updates";

/// The system packages of one base image.
#[derive(Debug, Serialize)]
pub struct Debs {
    pub installs: Vec<Install>,
    /// The base's own packages that are upgraded.
    pub updates: BTreeSet<AptPackage>,
    #[serde(skip)]
    pub base: DebBase,
    #[serde(skip)]
    pub distribution: String,
    #[serde(skip)]
    pub installed: Vec<InstalledDeb>,
    /// The catalog's snapshot services, and its archive that keeps files by name.
    #[serde(skip)]
    pub snapshots: Vec<Url>,
    #[serde(skip)]
    pub by_name: Option<Url>,
}

/// One `apt-get install`. Its files are enough on the bare base, so any stage can use them.
#[derive(Debug, Serialize)]
pub struct Install {
    /// The stage that downloads its files.
    pub stage: String,
    /// The file of `pins/` that lists them.
    pub path: String,
    pub asked: BTreeSet<AptPackage>,
    #[serde(skip)]
    pub files: Vec<DebPackage>,
    /// The image holds its packages, and not only a stage that builds.
    #[serde(skip)]
    pub is_shipped: bool,
}

/// A stage's name, the packages that it asks for, and whether it is shipped.
type Request = (String, BTreeSet<AptPackage>, bool);

fn request<'a>(name: &str, asked: impl IntoIterator<Item = &'a str>, is_shipped: bool) -> Request {
    (name.to_owned(), asked.into_iter().filter_map(|it| it.parse().ok()).collect(), is_shipped)
}

fn names<'a>(list: impl IntoIterator<Item = &'a AptPackage>) -> impl Iterator<Item = &'a str> {
    list.into_iter().map(|name| &**name)
}

impl Steps {
    /// Each base's locked packages: the image's own first, then those of the stage that downloads.
    pub fn debs(&self) -> impl Iterator<Item = &Debs> {
        self.system.debs.iter().chain(&self.fetch.system.debs)
    }

    /// Whether the image is built with system packages that are pinned neither by hash nor by date.
    pub fn installs_live_packages(&self) -> bool {
        let is_pinned = self.system.debs.is_some() || !self.system.snapshot.is_empty();
        !is_pinned && self.installs_packages()
    }

    pub fn installs_packages(&self) -> bool {
        self.own_requests().iter().any(|(_, asked, _)| !asked.is_empty())
    }

    /// What the built-in templates install on the image's own base.
    fn own_requests(&self) -> Vec<Request> {
        let (python, is_devel) = (self.python.as_ref(), self.flavor == Flavor::Devel);
        let project = python.and_then(|python| python.project.as_ref());
        let has_sources = python.is_some_and(|python| !python.sources.is_empty());
        let builds =
            !self.compiled.is_empty() || has_sources || project.is_some_and(|it| it.compiles);
        let packages = |has_headers: bool| {
            let headers = python.filter(|_| has_headers).into_iter().flat_map(|it| &it.build_apt);
            names(self.apt.iter().chain(python.into_iter().flat_map(|it| &it.apt)).chain(headers))
        };
        let mut requests = vec![request("image", packages(is_devel), true)];
        if is_devel || builds || self.cuda.as_ref().is_some_and(|it| !it.extra_files.is_empty()) {
            requests.push(request("devel", self.gcc_apt.iter().map(String::as_str), is_devel));
        }
        if builds {
            requests.push(request("builder", packages(true), false));
            let of_sources = python.filter(|_| has_sources || project.is_some());
            requests.extend(of_sources.map(|it| request("sources", names(&it.sdist_apt), false)));
        }
        requests.extend(self.compiled.iter().map(|component| {
            request(&format!("build-{}", component.name), names(&component.build_apt), false)
        }));
        let toolkits = self.cuda.iter().flat_map(|cuda| [&cuda.runtime, &cuda.compiler]);
        for (toolkit, stage) in toolkits.zip(["cuda", "cuda-compiler"]) {
            let runfile = toolkit.as_ref().filter(|toolkit| toolkit.kind == "runfile");
            requests.extend(runfile.map(|it| request(stage, names(&it.installer_apt), false)));
        }
        requests
    }

    fn fetch_requests(&self) -> Vec<Request> {
        let tools = [
            (self.fetch.uses_pip, "pip", "python3-pip"),
            (self.fetch.uses_git, "git", "git"),
            (!self.project_paths().is_empty(), "project-files", "python3-pathspec"),
        ];
        let used = tools.into_iter().filter(|(is_used, ..)| *is_used);
        let used = used.map(|(_, stage, package)| request(stage, [package], false));
        [request("fetch", FETCH_TOOLS, false)].into_iter().chain(used).collect()
    }
}

impl StepsBuilder<'_> {
    pub(super) fn lock_debs(&mut self, steps: &mut Steps) {
        steps.system.debs = self.debs(&steps.system, steps.own_requests(), true);
        // A project's own templates may use the `fetch` stage where the built-in ones do not.
        if steps.needs_fetch() || self.pinner.project.dir.join("templates").is_dir() {
            steps.fetch.system.debs = self.debs(&steps.fetch.system, steps.fetch_requests(), false);
        }
    }

    /// `None` until the base itself is pinned.
    fn debs(&mut self, on: &Base, mut requests: Vec<Request>, is_own: bool) -> Option<Debs> {
        let (project, (image, digest)) = (self.pinner.project, on.pinned.clone()?);
        let system = &self.catalog.systems[&on.name];
        let is_dated = project.writes(&["systems", &on.name, "snapshot-date"]);
        let base = DebBase {
            image,
            digest,
            system: on.name.clone(),
            platform: self.resolution.platform,
            snapshot: system
                .snapshot_date
                .clone()
                .filter(|_| is_dated && system.snapshot.is_some()),
        };
        let set = self.pinner.deb_base(&base, is_own);
        let updates = set.filter(|_| is_own).map(|set| set.updates.clone()).unwrap_or_default();
        requests.push((UPDATES.to_owned(), updates.clone(), true));
        let lists = set.filter(|_| is_own).into_iter().flat_map(|set| &set.lists);
        // Only the templates know which stage these are for, so they count as shipped.
        for (at, list) in
            lists.filter(|it| it.in_templates_of.contains(self.settings.name)).enumerate()
        {
            requests.push((format!("templates-{}", at + 1), list.asked.clone(), true));
        }
        let mut installs: Vec<Install> = Vec::new();
        for (name, asked, is_shipped) in requests.into_iter().filter(|it| !it.1.is_empty()) {
            if let Some(same) = installs.iter_mut().find(|it| it.asked == asked) {
                same.is_shipped |= is_shipped;
                continue;
            }
            let files = set.map(|set| self.pinner.debs(set, &asked)).unwrap_or_default();
            let (stage, path) = (format!("debs-{name}"), format!("{PINS}/debs-{name}.txt"));
            installs.push(Install { stage, path, asked, files, is_shipped });
        }
        Some(Debs {
            installs,
            updates,
            base,
            distribution: set.map(|set| set.distribution.clone()).unwrap_or_default(),
            installed: set.map(|set| set.installed.clone()).unwrap_or_default(),
            snapshots: system.snapshot.iter().chain(&system.security_snapshot).cloned().collect(),
            by_name: system.package_files.clone(),
        })
    }
}

impl Install {
    /// It is there only to upgrade the base's own packages.
    pub fn is_of_updates(&self) -> bool {
        self.stage.strip_prefix("debs-") == Some(UPDATES)
    }
}

impl Debs {
    /// The lines of an install's file in `pins/`.
    pub(super) fn lines(&self, install: &Install) -> Vec<String> {
        let line = |it: &DebPackage| format!("{} {} {}", it.sha256, it.date, it.file);
        (self.snapshots.iter().map(|url| format!("# snapshot {}", url.trim_end_matches('/'))))
            .chain(
                self.by_name.iter().map(|url| format!("# by-name {}", url.trim_end_matches('/'))),
            )
            .chain(install.files.iter().map(line))
            .chain(install.files.is_empty().then(|| "# The base image has it all.".to_owned()))
            .collect()
    }
}
