//! Turns each image's combinations into tags: excludes some, resolves or skips the rest, names
//! them, and lists the hosts that they are promised to.

mod validate;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::axes::{Axis, Combination, Product, Reader, Selector};
use super::naming::{NameTemplate, TAG_RULE, default_tag, is_image_name, is_tag};

use super::recipe::{Recipe, Rejection};
use super::resolve::Request;
use super::settings::ImageSettings;
use super::tag::platform_for;
use super::{Plan, Project, Skipped, Tag, promises};
use crate::compat::{Finding, OciPlatform, Platform};
use crate::input::{ImageRef, Problem, Problems};
use crate::matrix::{Allow, Image};

const MOST_COMBINATIONS: u64 = 100_000;

pub fn plan(project: &Project) -> Result<Plan, Problems> {
    refuse_too_many(project)?;
    let mut plan = Plan {
        registry: project
            .matrix
            .registry
            .as_ref()
            .map(|name| name.trim_end_matches('/').to_owned()),
        hosts: project.hosts.clone(),
        ..Plan::default()
    };
    let mut problems = Problems::default();
    for (name, image) in &project.matrix.images {
        let has_errors = project.document.has_error(&["images", name]);
        let mut reader = Reader { project, problems: &mut problems, has_errors };
        let expansion = Expansion::read(name, image, &mut reader);
        if !reader.has_errors {
            expansion.add_to(&mut plan, &mut reader);
        }
    }
    problems.or(plan)
}

fn refuse_too_many(project: &Project) -> Result<(), Problems> {
    let mut total: u64 = 0;
    for (name, image) in &project.matrix.images {
        let tables = [&image.matrix.values].into_iter().chain(&image.matrix.include);
        total = tables.fold(total, |total, table| total.saturating_add(table.combinations()));
        if total > MOST_COMBINATIONS {
            let message = format!(
                "the matrix has {total} combinations or more, and the limit is {MOST_COMBINATIONS}"
            );
            let problem = project.document.key_problem(&["images", name, "matrix"], message);
            return Err(problem
                .help("shorten an axis, or list the combinations you want under `include`")
                .into());
        }
    }
    Ok(())
}

/// A combination with the names that it has before anything is resolved.
#[derive(Clone)]
struct Candidate {
    combination: Combination,
    platform: Platform,
    tag: String,
    base: Option<ImageRef>,
    request: String,
}

impl Candidate {
    /// Its place in [`Recipes`].
    fn key(&self) -> (&str, Option<&ImageRef>) {
        (&self.request, self.base.as_ref())
    }

    /// The lock holds each platform's choices under a request of its own.
    fn on(&self, platform: Platform) -> Self {
        let mut candidate = Self { platform, ..self.clone() };
        if !platform.is_default() {
            let request = format!("{} platform={}", self.request, platform.architecture());
            request.trim().clone_into(&mut candidate.request);
        }
        candidate
    }
}

/// By request and base image.
type Recipes<'a> = HashMap<(&'a str, Option<&'a ImageRef>), Result<Arc<Recipe>, Rejection>>;

struct Expansion<'a> {
    settings: ImageSettings<'a>,
    /// The image's own axes, unless it has only `include`.
    product: Option<Product>,
    excludes: Vec<Selector>,
    includes: Vec<Product>,
    aliases: Vec<(&'a str, Selector)>,
    tag: Option<NameTemplate>,
    base: Option<NameTemplate>,
}

impl<'a> Expansion<'a> {
    fn read(name: &'a str, image: &'a Image, reader: &mut Reader<'_>) -> Self {
        let document = &reader.project.document;
        let settings = ImageSettings::read(name, image, reader);
        if !is_image_name(name) {
            let problem =
                document.key_problem(&settings.path(&[]), format!("`{name}` cannot name an image"));
            reader.refuse(problem.help("use lower-case letters and digits, joined by `-` or `_`"));
        }
        let axes = &image.matrix;
        let product = (!axes.values.is_empty() || axes.include.is_empty())
            .then(|| reader.product(&axes.values, &settings.path(&["matrix"])));
        let mut excludes = Vec::new();
        for (index, table) in axes.exclude.iter().enumerate() {
            let index = index.to_string();
            let path = settings.path(&["matrix", "exclude", &index]);
            let selector = reader.selector(table, &path);
            let written: Vec<&Axis> = product
                .iter()
                .flat_map(|product| &product.0)
                .flatten()
                .map(|value| &value.axis)
                .collect();
            if let Some(axis) =
                selector.axes().find(|axis| !reader.has_errors && !written.contains(axis))
            {
                let message = format!(
                    "`exclude` names `{}`, which is not an axis of this image",
                    axis.name()
                );
                reader.refuse(
                    document.problem(&path, message).help("add that axis, or take it out here"),
                );
            }
            excludes.push(selector);
        }
        let includes = axes.include.iter().enumerate().map(|(index, table)| {
            reader.product(table, &settings.path(&["matrix", "include", &index.to_string()]))
        });
        let includes = includes.collect();
        let aliases = image.aliases.iter().map(|(alias, table)| {
            (alias.as_str(), reader.selector(table, &settings.path(&["aliases", alias])))
        });
        let aliases = aliases.collect();
        let mut template = |key: &str, source: &Option<String>| {
            let template = NameTemplate::new(source.as_ref()?);
            template
                .map_err(|error| reader.refuse(document.problem(&settings.path(&[key]), error)))
                .ok()
        };
        let (tag, base) = (template("tag", &image.tag), template("base", &image.base));
        Self { settings, product, excludes, includes, aliases, tag, base }
    }

    fn add_to(&self, plan: &mut Plan, reader: &mut Reader<'_>) {
        let project = reader.project;
        let candidates: Result<Vec<_>, _> = self
            .combinations(project, plan)
            .into_iter()
            .map(|values| self.name(values, project))
            .collect();
        let candidates = match candidates {
            Ok(candidates) => candidates,
            Err(problem) => return reader.refuse(problem),
        };
        let platforms = self.settings.image.platforms();
        let candidates =
            Vec::from_iter(candidates.iter().flat_map(|it| platforms.iter().map(|on| it.on(*on))));
        let recipes = self.resolve(&candidates, project);
        let (name, location) =
            (self.settings.name, project.document.locate(&self.settings.path(&[])));
        let waivers: Arc<[Allow]> = self.settings.image.allow.as_slice().into();

        let unmatched: Arc<[Finding]> = self.unmatched_promises(&candidates, &recipes).into();
        let warning = |finding: &Finding| format!("{name}: {}", finding.message);
        plan.warnings.extend(unmatched.iter().map(warning));
        plan.warnings.extend(self.settings.warnings.iter().cloned());
        let of_recipes = recipes.values().flatten().flat_map(|recipe| &recipe.warnings);
        plan.warnings
            .extend(BTreeSet::from_iter(of_recipes.map(|warning| format!("{name}: {warning}"))));
        // Many tags are promised to the same hosts, so they share one list.
        let mut host_lists: HashMap<BTreeSet<&str>, Arc<[String]>> = HashMap::new();
        let (mut kept, mut skipped) = (Vec::new(), Vec::new());
        for siblings in candidates.chunks(platforms.len()) {
            let existing = siblings.iter().filter(|it| recipes[&it.key()].is_ok());
            let platforms = Vec::from_iter(existing.map(|it| it.platform));
            let skipped_platforms =
                Vec::from_iter(siblings.iter().filter_map(|it| match &recipes[&it.key()] {
                    Err(Rejection::Impossible(reason)) => Some((it.platform, reason.clone())),
                    _ => None,
                }));
            for candidate in siblings {
                let recipe = match &recipes[&candidate.key()] {
                    Ok(recipe) => recipe,
                    Err(Rejection::Impossible(finding)) => {
                        skipped.push((candidate, finding));
                        continue;
                    }
                    Err(Rejection::BadInput(problem)) => {
                        reader.refuse(problem.clone());
                        continue;
                    }
                };
                let hosts = self.hosts_of(candidate, Some(recipe), &platforms, project);
                let runs_on = host_lists
                    .entry(hosts)
                    .or_insert_with_key(|hosts| hosts.iter().map(ToString::to_string).collect())
                    .clone();
                let tag = Tag {
                    image: name.to_owned(),
                    tag: candidate.tag.clone(),
                    platforms: platforms.clone(),
                    skipped_platforms: skipped_platforms.clone(),
                    aliases: Vec::new(),
                    vars: candidate.combination.vars(),
                    runs_on,
                    waivers: waivers.clone(),
                    unmatched: unmatched.clone(),
                    location: location.clone(),
                    recipe: recipe.clone(),
                };
                kept.push((&candidate.combination, tag));
            }
        }
        if reader.has_errors {
            return;
        }
        self.refuse_unused_values(&kept, &skipped, reader);
        self.refuse_equal_tags(&kept, reader);
        if !reader.has_errors {
            self.give_aliases(&mut kept, reader);
        }
        plan.tags.extend(kept.into_iter().map(|(_, tag)| tag));
        plan.skipped.extend(skipped.into_iter().map(|(candidate, finding)| {
            let Finding { code, message, fix, .. } = finding.clone();
            let (tag, platform) = (candidate.tag.clone(), OciPlatform(candidate.platform));
            Skipped { image: name.to_owned(), tag, platform, code, message, fix }
        }));
    }

    /// The promised hosts that would pull this candidate from a tag with `platforms`.
    fn hosts_of(
        &self,
        candidate: &Candidate,
        recipe: Option<&Arc<Recipe>>,
        platforms: &[Platform],
        project: &Project,
    ) -> BTreeSet<&'a str> {
        let resolved = recipe.map(|recipe| &recipe.components);
        let mut names = self.settings.hosts_for(&candidate.combination, resolved);
        for host in project.hosts.iter().filter(|_| platforms.len() > 1) {
            if platform_for(&host.machine, platforms) != candidate.platform {
                names.remove(host.name());
            }
        }
        names
    }

    fn unmatched_promises(&self, candidates: &[Candidate], recipes: &Recipes) -> Vec<Finding> {
        let values =
            candidates.iter().filter_map(|Candidate { combination, request, base, .. }| {
                let recipe = recipes[&(request.as_str(), base.as_ref())].as_ref().ok()?;
                Some((combination, &recipe.components))
            });
        let tags: Vec<_> = values.collect();
        let all = self.settings.promises.iter();
        all.filter_map(|(host, when)| promises::unmatched(host, when, &tags)).collect()
    }

    fn combinations(&self, project: &Project, plan: &mut Plan) -> Vec<Combination> {
        let mut all = self.product.as_ref().map(Product::combinations).unwrap_or_default();
        for (index, exclude) in self.excludes.iter().enumerate() {
            if !all.iter().any(|combination| exclude.matches(combination, None)) {
                let index = index.to_string();
                let at =
                    project.document.locate(&self.settings.path(&["matrix", "exclude", &index]));
                plan.warnings.push(format!(
                    "{}:{}: this `exclude` matches nothing",
                    at.source.name,
                    at.line()
                ));
            }
        }
        all.retain(|combination| {
            !self.excludes.iter().any(|exclude| exclude.matches(combination, None))
        });
        if !self.includes.is_empty() {
            all.extend(self.includes.iter().flat_map(Product::combinations));
            let mut seen = HashSet::new();
            all.retain(|combination| seen.insert((combination.request_text(), combination.vars())));
        }
        all
    }

    fn name(&self, combination: Combination, project: &Project) -> Result<Candidate, Problem> {
        let at =
            |key: &str, error: String| project.document.problem(&self.settings.path(&[key]), error);
        let tag = match &self.tag {
            Some(template) => template.render(&combination).map_err(|error| at("tag", error))?,
            None => default_tag(self.settings.name, &combination),
        };
        if !is_tag(&tag) {
            let mut problem = at("tag", format!("`{}` cannot be a tag", tag.escape_debug()));
            if let Some(value) =
                combination.0.iter().find(|value| !value.text.is_empty() && !is_tag(&value.text))
            {
                problem = problem.at(value.location.clone());
            }
            return Err(problem
                .help(format!("{TAG_RULE}; the image's `tag` template can spell it otherwise")));
        }
        let base = self.base.as_ref().map(|template| template.render(&combination)?.parse());
        let base = base.transpose().map_err(|error| at("base", error))?;
        let request =
            (combination.request_text() + &self.settings.request_suffix()).trim().to_owned();
        Ok(Candidate { combination, platform: Platform::default(), tag, base, request })
    }

    /// Resolves each distinct request once, guided by every host that one of its tags is promised to.
    fn resolve<'c>(&self, candidates: &'c [Candidate], project: &Project) -> Recipes<'c> {
        let mut guides: HashMap<&str, BTreeSet<&str>> = HashMap::new();
        let (mut distinct, platforms) = (HashMap::new(), self.settings.image.platforms());
        for candidate in candidates {
            let hosts = self.hosts_of(candidate, None, &platforms, project);
            guides.entry(&candidate.request).or_default().extend(hosts);
            distinct.entry(candidate.key()).or_insert(candidate);
        }
        let build = |candidate: &Candidate, is_lenient: bool| {
            let Candidate { combination, platform, base, request, .. } = candidate;
            let hosts =
                project.hosts.iter().filter(|host| guides[request.as_str()].contains(host.name()));
            let machines: Vec<_> = hosts.map(|host| &host.machine).collect();
            let written = Request { is_lenient, platform: *platform, ..combination.request() };
            Recipe::new(project, &self.settings, request, &written, base.as_ref(), &machines)
                .map(Arc::new)
        };
        let mut recipes: Recipes =
            distinct.par_iter().map(|(key, candidate)| (*key, build(candidate, false))).collect();

        // A value that would end up in no tag must be meant, so its combinations get more freedom.
        let works = |key| recipes.get(key).is_some_and(Result::is_ok);
        let used = distinct
            .iter()
            .filter(|(key, _)| works(*key))
            .flat_map(|(_, it)| it.combination.values());
        let used: HashSet<_> = used.collect();
        let wanted = distinct
            .par_iter()
            .filter(|(_, it)| it.combination.values().any(|value| !used.contains(&value)));
        let wanted = wanted.filter(|(_, it)| {
            it.combination.values().any(|(axis, _)| ["cuda", "python"].contains(&axis.name()))
        });
        let again: Vec<_> =
            wanted.filter_map(|(key, it)| Some((*key, Ok(build(it, true).ok()?)))).collect();
        recipes.extend(again);
        recipes
    }
}
