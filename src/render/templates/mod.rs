//! Running the templates of a Dockerfile.

mod errors;

mod sources;

use std::io::{self, Write};

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value, context};

pub use sources::{Sources, builtin};

use super::filters;
use crate::input::Problem;
use crate::plan::{SOURCE_DATE_EPOCH, Tag};

const MOST_OUTPUT_BYTES: usize = 4 << 20;
/// Instructions for one Dockerfile. The built-in templates take under ten thousand.
const FUEL: u64 = 500_000;
/// Renders the first of `templates` that exists, with the macros at hand.
const STAGE: &str = "recipe/stage.j2";

pub struct Templates {
    environment: Environment<'static>,
    sources: Sources,
}

impl Templates {
    pub fn new(sources: &Sources) -> Self {
        let mut environment = Environment::new();
        let mut syntax = SyntaxConfig::builder();
        syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
        environment.set_syntax(syntax.build().expect("the delimiters are Jinja's own"));
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(FUEL));
        environment.set_recursion_limit(120);
        // Errors carry their place without it, and with it every missing optional template is slow.
        environment.set_debug(false);
        environment.set_formatter(|output, state, value| match value.as_str() {
            Some(text) => Ok(output.write_str(text)?),
            None if value.is_none() => Err(Error::new(
                ErrorKind::UndefinedError,
                "this is absent for this tag; test it with `if` first",
            )),
            None => minijinja::escape_formatter(output, state, value),
        });
        environment.add_global("notice", super::NOTICE);
        environment.add_global("epoch", SOURCE_DATE_EPOCH);
        // A project's templates may call any tool that the first release's `fetch` stage had.
        let templates_use_tools = sources.own_texts().any(|text| text.contains("/tools"));
        environment.add_global("templates_use_tools", templates_use_tools);
        // Such templates, and a whole Dockerfile, may also expect the snapshot's list there.
        let is_in_fetch = templates_use_tools || sources.replace_main();
        environment
            .add_global("snapshot_stage", if is_in_fetch { "fetch" } else { "apt-snapshot" });
        filters::add_to(&mut environment);

        let all = sources.clone();
        environment.set_loader(move |name| Ok(all.template(name)));
        let all = sources.clone();
        environment.add_filter("template", move |component: &str| {
            let own = format!("components/{component}.j2");
            if all.own(&own).is_some() { own } else { "recipe/component.j2".to_owned() }
        });
        let all = sources.clone();
        environment.add_function("script", move |name: &str| {
            let script = all.text(&format!("recipe/tools/{name}")).ok_or_else(|| {
                Error::new(ErrorKind::TemplateNotFound, format!("there is no tool `{name}`"))
            })?;
            Ok(Value::from(script.trim_start_matches("# shellcheck shell=sh\n").trim_end()))
        });
        Self { environment, sources: sources.clone() }
    }

    /// The script that recipes hold as `tools/NAME`.
    pub fn tool(&self, name: &str) -> Option<&str> {
        let mut endings = ["", ".sh", ".py"].into_iter();
        endings.find_map(|ending| self.sources.text(&format!("recipe/tools/{name}{ending}")))
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.sources.warnings()
    }

    /// Whether the project has templates of its own.
    pub fn are_customized(&self) -> bool {
        self.sources.own_texts().next().is_some()
    }

    /// Whether the project's own templates could install system packages, themselves or by an include.
    pub fn may_use_apt(&self) -> bool {
        self.sources.own_texts().any(|text| text.contains("apt") || text.contains("include"))
    }

    /// A project's own templates may expect all wheels in one folder, and all of conda in another.
    pub fn allow_package_layers(&self) -> bool {
        !self.sources.own_texts().any(|text| text.contains("wheels") || text.contains("conda"))
    }

    pub fn dockerfile(&self, context: &Value, tag: &Tag) -> Result<String, Problem> {
        self.render(sources::MAIN, context, tag)
    }

    /// The first of `templates` that exists. `tag` is one that has this stage.
    pub fn stage(
        &self,
        templates: Vec<String>,
        context: Value,
        tag: &Tag,
    ) -> Result<String, Problem> {
        self.render(STAGE, &context! { templates, ..context }, tag)
    }

    fn render(&self, name: &str, context: &Value, tag: &Tag) -> Result<String, Problem> {
        let mut output = Output(Vec::new());
        let template = self.environment.get_template(name);
        match template.and_then(|it| it.render_captured_to(context.clone(), &mut output)) {
            Ok(_) => String::from_utf8(output.0).map_err(|error| Problem::new(error.to_string())),
            Err(error) if error.kind() == ErrorKind::WriteFailure => Err(Problem::new(format!(
                "the Dockerfile of {} is larger than the limit of 4 MiB",
                tag.name()
            ))),
            Err(error) => Err(self.problem(&error, context, &tag.name())),
        }
    }
}

/// Stops a template as soon as it passes the limit.
struct Output(Vec<u8>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MOST_OUTPUT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
