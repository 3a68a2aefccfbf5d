//! The frameworks among an image's packages, and which of the catalog's builds each one is.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::packages::{Package, Via};
use crate::catalog::names::NAMES;
use crate::catalog::{Build, Catalog, Component, Need, Packaging};
use crate::compat::Version;
use crate::input::regex;

pub struct Framework {
    /// The catalog's name for it, if it is a component.
    pub name: String,
    /// Its place among the image's packages.
    pub package: usize,
    pub is_pinned: bool,
    /// That of the pinned release, or else of the one that pip takes today. `None` where the catalog
    /// lacks it, or the file does not tell.
    pub build: Option<Arc<Build>>,
    /// The CUDA release that it was built for, which may differ from the image's.
    pub cuda: Option<Version>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Variant {
    Cpu,
    Cuda(Version),
    /// For some CUDA release.
    Gpu,
}

impl Variant {
    /// From text such as `cu116`, `cuda11.cudnn805` or `.../whl/cpu`.
    pub fn named_in(text: &str) -> Option<Self> {
        static LABEL: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?:^|[^a-z])(?:cpu|cu(?:da)?-?(\d{2,3}|\d)(\.\d)?|(cuda$))"));
        let found = LABEL.captures(text)?;
        let Some(digits) = found.get(1).map(|it| it.as_str()) else {
            return Some(if found.get(3).is_some() { Self::Gpu } else { Self::Cpu });
        };
        let version = match (found.get(2), digits.split_at(digits.len() - 1)) {
            (Some(minor), _) => format!("{digits}{}", minor.as_str()),
            (None, ("" | "1", _)) => digits.to_owned(),
            (None, (major, minor)) => format!("{major}.{minor}"),
        };
        version.parse().ok().map(Self::Cuda)
    }

    fn is_of(&self, build: &Build) -> bool {
        match (self, build.provides.get("cuda"), build.needs.get("cuda")) {
            (Self::Cpu, ..) => build.is_cpu(),
            (Self::Gpu, ..) => !build.is_cpu(),
            (Self::Cuda(cuda), _, Some(Need::Range(range))) => range.admits_prefix(cuda),
            (Self::Cuda(cuda), own, _) => {
                own.is_some_and(|own| own.starts_with(&cuda.up_to_minor()))
            }
        }
    }
}

/// What decides a build besides the package itself.
pub struct Surroundings<'a> {
    pub catalog: &'a Catalog,
    pub python: Option<&'a Version>,
    /// What conda was told to solve for.
    pub conda: Option<&'a Variant>,
    pub base_cuda: Option<&'a Version>,
}

impl Surroundings<'_> {
    pub fn frameworks(&self, packages: &[Package]) -> Vec<Framework> {
        let mut found = Vec::new();
        for (name, patterns) in &NAMES.frameworks {
            let installed =
                || packages.iter().enumerate().rev().filter(|(_, it)| it.is_installed());
            let first = patterns
                .0
                .iter()
                .find_map(|pattern| installed().find(|(_, it)| pattern.matches(&it.name)));
            // `jax[cuda12]` and its plug-in name the build of `jaxlib` too.
            let is_related = |it: &&Package| {
                patterns.has(&it.name)
                    || self
                        .catalog
                        .component_of_package(&it.name)
                        .is_some_and(|it| it.name == *name)
            };
            let related = packages
                .iter()
                .rev()
                .filter(|it| it.is_installed() && it.name.contains(name.as_str()))
                .filter(is_related);
            let hints =
                Vec::from_iter(related.flat_map(|it| it.build_hints.iter().chain([&it.name])));
            found.extend(first.map(|(at, package)| self.framework(name, at, package, &hints)));
        }
        if let Some(cuda) = self.cuda_of_wheels(packages) {
            let takes_wheels = |it: &&mut Framework| {
                it.build
                    .as_ref()
                    .is_some_and(|it| !it.is_cpu() && !it.provides.contains_key("cuda"))
            };
            found
                .iter_mut()
                .filter(takes_wheels)
                .for_each(|framework| framework.cuda = Some(cuda.clone()));
        }
        found
    }

    /// The release of NVIDIA's wheels that a lock file pins.
    fn cuda_of_wheels(&self, packages: &[Package]) -> Option<&Version> {
        let pinned = || {
            packages.iter().filter(|it| {
                it.is_installed() && it.via != Via::Conda && it.name.starts_with("nvidia-")
            })
        };
        let needs = |packaging: &Packaging, package: &Package| {
            package.release().is_some_and(|release| {
                packaging
                    .packages
                    .iter()
                    .any(|(name, range)| name.matches(&package.name) && range.contains(&release))
            })
        };
        self.catalog
            .packaging
            .iter()
            .rev()
            .find(|(_, packaging)| pinned().any(|it| needs(packaging, it)))
            .map(|(minor, _)| minor)
    }

    fn framework(&self, name: &str, at: usize, package: &Package, hints: &[&String]) -> Framework {
        let named =
            package.build_hints.iter().chain([&package.name]).find_map(|it| Variant::named_in(it));
        let named = named.or_else(|| {
            hints.iter().filter_map(|it| Variant::named_in(it)).find(|it| *it != Variant::Cpu)
        });
        let variant = named.or_else(|| match package.via {
            Via::Conda => self.conda.cloned(),
            Via::Base => self.base_cuda.cloned().map(Variant::Cuda),
            _ => None,
        });
        let component = self.catalog.component(name).ok();
        let pinned = package.release();
        let newest = || self.newest(component?, package, variant.as_ref());
        let version = pinned.clone().or_else(newest);
        let build = component.zip(version.as_ref()).and_then(|(component, version)| {
            // `torch==1.10` is 1.10.0, and a label such as `.post2` changes no fact.
            let numbers = Version::from_parts(&[
                version.major(),
                version.minor(),
                version.parts().get(2).copied().unwrap_or(0),
            ]);
            let builds = Some(component.facts_for(version)).filter(|it| !it.is_empty());
            build_of(
                &builds.unwrap_or_else(|| component.facts_for(&numbers)),
                package,
                variant.as_ref(),
            )
        });
        let cuda = match variant {
            _ if package.via == Via::Base => component.and(self.base_cuda).cloned(),
            Some(Variant::Cuda(cuda)) if cuda.parts().len() > 1 => Some(cuda),
            _ => {
                build.as_ref().and_then(|it| it.provides.get("cuda").or(it.lowest_cuda())).cloned()
            }
        };
        let cuda = cuda.as_ref().map(Version::major_minor);
        Framework { name: name.to_owned(), package: at, is_pinned: pinned.is_some(), build, cuda }
    }

    /// The newest release on record that this Python can install.
    fn newest(
        &self,
        component: &Component,
        package: &Package,
        variant: Option<&Variant>,
    ) -> Option<Version> {
        let requirement = package.requirement()?;
        let fits = |build: &&Arc<Build>| {
            requirement.allows(build.version.as_str())
                && build
                    .needs
                    .get("python")
                    .zip(self.python)
                    .is_none_or(|(need, python)| need.is_met_by(Some(python)))
                && variant.map_or(installs(build, package), |it| it.is_of(build))
        };
        component.builds.iter().find(fits).map(|build| build.version.clone())
    }
}

/// Whether `build` is what this package's name means on the default index.
fn installs(build: &Build, package: &Package) -> bool {
    build.index.is_none() && build.pip.iter().any(|it| it.name() == package.name)
}

fn build_of(
    builds: &[Arc<Build>],
    package: &Package,
    variant: Option<&Variant>,
) -> Option<Arc<Build>> {
    let find = |is_it: &dyn Fn(&Build) -> bool| builds.iter().find(|build| is_it(build)).cloned();
    let has_address = |build: &Build| {
        build.downloads.iter().any(|it| package.written.contains(it.url.file_name()))
    };
    if let Some(variant) = variant {
        return find(&|build| variant.is_of(build));
    }
    let is_gpu_package = |build: &Build| {
        !build.is_cpu()
            && build.index.is_none()
            && build.build.is_none()
            && build.packages.iter().any(|it| it.matches(&package.name))
    };
    match package.via {
        Via::Url => find(&has_address)
            .or_else(|| find(&is_gpu_package).filter(|_| package.written.contains("gpu"))),
        Via::Index | Via::Project => {
            // A build with a label such as `+cu116` ranks above the plain one.
            let offered =
                Vec::from_iter(package.other_indexes.iter().map(|it| Variant::named_in(it)));
            if builds.iter().any(|it| it.index.is_some()) && package.version.is_some() {
                let labelled = find(&|build| offered.iter().flatten().any(|it| it.is_of(build)));
                if labelled.is_some()
                    || package
                        .other_indexes
                        .iter()
                        .any(|it| it.starts_with("--find-links") && it.contains(&package.name))
                {
                    return labelled;
                }
            }
            // Some programs are one package with and without a GPU.
            let is_cpu_package = |build: &Build| {
                build.is_cpu()
                    && installs(build, package)
                    && builds.iter().all(|it| it.is_cpu() || it.pip != build.pip)
            };
            find(&is_cpu_package)
                .or_else(|| find(&|it| installs(it, package)))
                .or_else(|| find(&is_gpu_package))
        }
        _ => None,
    }
}
