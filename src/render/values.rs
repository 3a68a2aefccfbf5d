//! What a Dockerfile's template sees. These names are kept from release to release.

use std::collections::BTreeMap;

use minijinja::value::Serde;
use minijinja::{Value, context};

use super::copies::Copies;
use super::stages;
use super::targets::Targets;
use super::templates::Templates;
use crate::input::Problem;
use crate::plan::{Recipe, Tag};

pub fn of(tag: &Tag, templates: &Templates, copies: &Copies) -> Result<Value, Problem> {
    let Recipe { components, requirements, resolution, steps, .. } = &*tag.recipe;
    let library_names = Vec::from_iter(steps.libraries.iter().map(|library| &library.name));
    // By the path that is copied from.
    let empty_folders: BTreeMap<&str, Vec<String>> =
        steps.copies().map(|copy| (copy.context.as_str(), copies.empty_folders(copy))).collect();
    Ok(context! {
        image => tag.image.as_str(),
        tag => tag.tag.as_str(),
        dir => tag.dir(),
        vars => Serde(&tag.vars),
        summary => summary(&tag.recipe),
        components => Serde(components),
        flavor => Serde(steps.flavor),
        system => Serde(&steps.system),
        cuda => Serde(&steps.cuda),
        python => Serde(&steps.python),
        layers => Serde(Some(&steps.layers).filter(|_| templates.allow_package_layers())),
        gcc_apt => Serde(&steps.gcc_apt),
        gcc_suffix => Serde(&steps.gcc_suffix),
        targets => Serde(resolution.archs.as_ref().map(Targets::new)),
        min_driver => Serde(&requirements.min_driver),
        capabilities => Serde(&requirements.capabilities),
        needs_fetch => steps.needs_fetch() || templates.are_customized(),
        uses_apt => steps.installs_packages() || templates.may_use_apt(),
        fetch_debs => Serde(&steps.fetch.system.debs),
        shared => stages::render(tag, templates)?,
        library_names => Serde(library_names),
        compiled => Serde(&steps.compiled),
        apt => Serde(&steps.apt),
        environment => Serde(tag.recipe.environment()),
        env_prepend => Serde(&steps.env_prepend),
        build_env => Serde(&steps.build_env),
        downloads => Serde(&steps.downloads),
        files => Serde(&steps.files),
        empty_folders => Serde(empty_folders),
        run => Serde(&steps.run),
        proofs => Serde(&steps.proofs),
        labels => Serde(labels(tag)),
        user => Serde(&steps.user),
        new_user => Serde(&steps.new_user),
        workdir => Serde(&steps.workdir),
        entrypoint => Serde(&steps.entrypoint),
        cmd => Serde(&steps.cmd),
        expose => Serde(&steps.expose),
        volumes => Serde(&steps.volumes),
        healthcheck => Serde(&steps.healthcheck),
    })
}

fn summary(Recipe { resolution, .. }: &Recipe) -> String {
    let programs = resolution.all_builds().rev().map(|build| build.label());
    let cuda =
        resolution.cuda_version().map_or("No CUDA".to_owned(), |cuda| format!("CUDA {cuda}"));
    let python = resolution.python.as_ref().map(|python| python.build.release());
    let parts: Vec<String> = programs.chain([cuda]).chain(python).collect();
    format!("{}, on {} ({})", parts.join(", "), resolution.system, resolution.flavor)
}

fn labels(tag: &Tag) -> BTreeMap<&str, String> {
    let Recipe { components, stack, requirements, steps, .. } = &*tag.recipe;
    let standard = [
        ("org.opencontainers.image.title", Some(tag.image.clone())),
        ("org.opencontainers.image.version", Some(tag.tag.clone())),
        ("com.nvidia.volumes.needed", components.get("cuda").map(|_| "nvidia_driver".to_owned())),
        ("com.nvidia.cuda.version", components.get("cuda").cloned()),
        ("com.nvidia.cudnn.version", components.get("cudnn").cloned()),
    ];
    let mut labels: BTreeMap<_, _> =
        standard.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    for (name, value) in crate::stack::labels(stack, requirements) {
        labels.insert(name, value);
    }
    labels.extend(steps.labels.iter().map(|(name, value)| (&**name, value.to_string())));
    labels
}
