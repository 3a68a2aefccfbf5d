//! A Dockerfile's text, parsed.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use parse_dockerfile::Dockerfile;
use regex::Regex;

use crate::input::{Location, Problems, Source, conflict_marker, regex};

/// The file with its `RUN` instructions' here-documents blanked out, since the parser knows one only
/// right after the keyword.
pub struct Masked {
    pub text: String,
    /// Each `RUN`'s documents with their end marks, and the line at which they start. The key is
    /// the instruction's line.
    pub documents: BTreeMap<usize, (usize, String)>,
}

impl Masked {
    pub fn new(text: &str) -> Self {
        static START: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?:^|[^<])(<<)-?\s*["']?(\w+)"#));
        let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
        let (mut documents, mut first) = (BTreeMap::new(), 0);
        while first < lines.len() {
            let goes_on = |line: &String| {
                line.trim_end().ends_with('\\') && !line.trim_start().starts_with('#')
            };
            let last = first + lines[first..].iter().take_while(|line| goes_on(line)).count();
            let last = last.min(lines.len() - 1);
            let command = lines[first..=last].join(" ");
            let keyword = command.split_whitespace().next().unwrap_or_default().to_uppercase();
            // The parser refuses an empty list here. Docker reads this one alike.
            if keyword == "ENTRYPOINT"
                && command.split_whitespace().skip(1).collect::<String>() == "[]"
            {
                lines[first] = r#"ENTRYPOINT [""]"#.to_owned();
            }
            let mut end = last;
            for mark in START
                .captures_iter(&command)
                .filter(|_| ["RUN", "COPY", "ADD"].contains(&&*keyword))
            {
                let length = lines[end + 1..]
                    .iter()
                    .position(|line| line.trim_start_matches('\t') == &mark[2]);
                end += length.map_or(0, |length| length + 1);
            }
            if end > last && keyword == "RUN" {
                let body = lines[last + 1..=end].iter_mut().map(|line| std::mem::take(line) + "\n");
                documents.insert(first + 1, (last + 2, body.collect()));
                lines[first..=last].iter_mut().for_each(|line| *line = line.replace("<<", HIDDEN));
            }
            first = end + 1;
        }
        Self { text: lines.join("\n") + "\n", documents }
    }
}

/// Stands for `<<` in [`Masked::text`].
pub const HIDDEN: &str = "\u{E000}";

pub fn parse<'a>(source: &Arc<Source>, masked: &'a Masked) -> Result<Dockerfile<'a>, Problems> {
    let at = |span| Location { source: source.clone(), span };
    if let Some(span) = conflict_marker(&source.text) {
        return Err(at(span).problem("this file has an unresolved merge conflict").into());
    }
    parse_dockerfile::parse(&masked.text).map_err(|error| {
        let mut lines = source.text.split_inclusive('\n');
        let start = lines.by_ref().take(error.line().saturating_sub(1)).map(str::len).sum();
        let line = at(start..start + lines.next().unwrap_or_default().trim_end().len());
        let problem = line.problem(format!("this is not a Dockerfile: {error:#}"));
        let help = match source.text.trim_start().chars().next() {
            Some('<') => "this is a web page; save the raw file",
            _ if source.text.contains('\u{a0}') => {
                "the file has no-break spaces, as text from a web page does; make them plain spaces"
            }
            _ if source.text.contains('\u{1b}') => {
                "the file has a terminal's colour codes; remove them"
            }
            _ => "a Dockerfile starts with FROM, and a line that goes on ends with a backslash",
        };
        problem.help(help).into()
    })
}
