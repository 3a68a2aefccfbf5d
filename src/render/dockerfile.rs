//! Each tag's recipe: its Dockerfile, and the project's files that it copies.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use rayon::prelude::*;

use super::copies::Copies;
use super::templates::{Sources, Templates};
use super::values::Values;
use super::{File, Take};
use crate::input::{Problem, Problems};
use crate::plan::{Plan, Project, Tag};

/// Taking each step for this many tags in a row keeps its code in the processor's cache.
const BATCH: usize = 16;

pub fn recipes<T: Send>(project: &Project, plan: &Plan, take: Take<'_, T>) -> Result<Vec<T>> {
    let sources = Sources::load(project)?;
    let copies = Copies::read(&project.dir, plan)?;
    let tags: Vec<&Tag> = plan.tags.iter().filter(|tag| tag.recipe.missing.is_empty()).collect();
    let mut taken = dockerfiles(&tags, &sources, take)?;
    let copied = tags.par_iter().flat_map_iter(|tag| copies.beside(tag)).map(take);
    taken.extend(copied.collect::<Result<Vec<_>>>()?);
    Ok(taken)
}

/// Batches start in order, and none after a fault. So a runaway template does not run once for each
/// tag, and the fault that is reported is always the first.
fn dockerfiles<T: Send>(tags: &[&Tag], sources: &Sources, take: Take<'_, T>) -> Result<Vec<T>> {
    let failed = AtomicBool::new(false);
    let queue = tags.chunks(BATCH).enumerate().take_while(|_| !failed.load(Ordering::Relaxed));
    let for_thread = || (Templates::new(sources), Values::default());
    let batches = queue.par_bridge().map_init(for_thread, |(templates, values), (number, tags)| {
        let files = batch(tags, templates, values).map_err(|fault| Problems::from(fault).into());
        let taken: Result<Vec<T>> = files.and_then(|files| files.into_iter().map(take).collect());
        (number, taken.inspect_err(|_| failed.store(true, Ordering::Relaxed)))
    });
    let batches: BTreeMap<_, _> = batches.collect();
    Ok(batches.into_values().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn batch<'a>(
    tags: &[&'a Tag],
    templates: &Templates,
    values: &mut Values<'a>,
) -> Result<Vec<File>, Problem> {
    let contexts = tags.iter().map(|tag| values.of(tag, templates));
    let contexts = contexts.collect::<Result<Vec<_>, _>>()?;
    let render = |(tag, context): (&&Tag, _)| {
        Ok(File::text(format!("{}/Dockerfile", tag.dir()), templates.dockerfile(context, tag)?))
    };
    tags.iter().zip(&contexts).map(render).collect()
}
