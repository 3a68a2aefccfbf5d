//! The grid of tags by hosts: as text, as JSON and as GitHub's annotations.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::annotation::{Annotation, MOST_ANNOTATIONS};
use super::finding_text;
use crate::cli::context::{Context, paint};
use crate::commands::check::{Grid, Group, Row, UnusedWaiver};
use crate::commands::gate::Judgement;
use crate::compat::Verdict;
use crate::input::{count, some_of};
use crate::plan::Tag;

/// Past this many, rows or columns that read the same are folded into one.
const MOST_ROWS: usize = 200;
const MOST_COLUMNS: usize = 12;
const MOST_FINDINGS: usize = 50;
const MOST_TAGS_NAMED: usize = 8;

pub fn text(grid: &Grid, unused: &[UnusedWaiver], all: bool) -> String {
    let mut text = if grid.hosts.is_empty() || grid.rows.is_empty() {
        String::new()
    } else {
        table(grid, all)
    };
    let groups = grid.groups(all);
    let shown = if all { groups.len() } else { MOST_FINDINGS };
    for group in groups.iter().take(shown) {
        let tags = names(&group.tags, if all { usize::MAX } else { MOST_TAGS_NAMED });
        let mut details =
            format!("  {}: {tags}\n", if group.required { "tags" } else { "not promised" });
        details.extend(group.judged.waived.iter().map(|reason| format!("  waived: {reason}\n")));
        text += &format!("\n{}", finding_text(&group.judged.finding, &details));
    }
    if groups.len() > shown {
        text += &format!("\nand {} more; `--all` shows them\n", groups.len() - shown);
    }
    for waiver in unused {
        text += &format!("\n{}: {}\n", paint(Verdict::Warn, "warning"), unused_text(waiver));
    }
    format!("{text}\n{}", summary(grid)).trim_start_matches('\n').to_owned()
}

fn names(tags: &[&Tag], most: usize) -> String {
    some_of(tags.iter().map(|tag| tag.name()), most)
}

fn unused_text(waiver: &UnusedWaiver) -> String {
    let UnusedWaiver { image, code, host, reason, .. } = waiver;
    let host = host.map(|host| format!(" on {host}")).unwrap_or_default();
    format!("the waiver of {code}{host} for `{image}` is no longer used; remove it ({reason})")
}

/// Groups positions with equal keys, unless `alone`. Returns each group's first position, and how
/// many more it has.
fn fold<K: std::hash::Hash + Eq>(
    length: usize,
    alone: bool,
    key: impl Fn(usize) -> K,
) -> Vec<(usize, usize)> {
    let (mut folded, mut seen): (Vec<(usize, usize)>, _) = (Vec::new(), HashMap::new());
    for at in 0..length {
        let position = if alone { at } else { *seen.entry(key(at)).or_insert(folded.len()) };
        match folded.get_mut(position) {
            Some((_, others)) => *others += 1,
            None => folded.push((at, 0)),
        }
    }
    folded
}

fn table(grid: &Grid, all: bool) -> String {
    let cell = |row: usize, host: usize| {
        (grid.rows[row].cells[host].verdict, grid.rows[row].required[host])
    };
    let hosts = grid.hosts.len();
    let rows = fold(grid.rows.len(), all || grid.rows.len() <= MOST_ROWS, |row| {
        (&grid.rows[row].tag.image, (0..hosts).map(|host| cell(row, host)).collect::<Vec<_>>())
    });
    let columns = fold(hosts, all || hosts <= MOST_COLUMNS, |host| {
        rows.iter().map(|(row, _)| cell(*row, host)).collect::<Vec<_>>()
    });
    let label = |name: &str, others: usize| {
        if others == 0 { name.to_owned() } else { format!("{name} +{others}") }
    };
    let labels: Vec<String> =
        rows.iter().map(|(row, others)| label(&grid.rows[*row].tag.name(), *others)).collect();
    let first = labels.iter().map(String::len).max().unwrap_or(0);

    let mut blocks = Vec::new();
    for columns in columns.chunks(MOST_COLUMNS) {
        let heads: Vec<String> =
            columns.iter().map(|(host, others)| label(grid.hosts[*host].name(), *others)).collect();
        let width = |head: &String| head.chars().count().max("(unknown)".len());
        let mut lines = vec![
            format!("{:first$}", "")
                + &heads.iter().map(|head| format!("  {head:0$}", width(head))).collect::<String>(),
        ];
        for ((row, _), name) in rows.iter().zip(&labels) {
            let cells = columns.iter().zip(&heads).map(|((host, _), head)| {
                let (verdict, required) = cell(*row, *host);
                let plain = if required { verdict.to_string() } else { format!("({verdict})") };
                let padding = " ".repeat(width(head) - plain.len());
                format!("  {}{padding}", if required { paint(verdict, plain) } else { plain })
            });
            lines.push(format!("{name:first$}{}", cells.collect::<String>()));
        }
        blocks.push(lines.iter().map(|line| format!("{}\n", line.trim_end())).collect::<String>());
    }
    let mut text = blocks.join("\n") + "\n";
    for (host, _) in &columns {
        let machine = &grid.hosts[*host].machine;
        text.extend(machine.describe().map(|facts| format!("{}: {facts}\n", machine.name)));
    }
    if !all && grid.rows.iter().any(|row| row.required.contains(&false)) {
        text += "Cells in brackets are not promised by `runs-on`; `--all` explains them.\n";
    }
    if rows.len() < grid.rows.len() || columns.len() < hosts {
        text += "+N stands for N more that read the same; `--all` lists them.\n";
    }
    text
}

fn summary(grid: &Grid) -> String {
    let mut counts: BTreeMap<Verdict, usize> = BTreeMap::new();
    grid.rows
        .iter()
        .flat_map(Row::counted)
        .for_each(|cell| *counts.entry(cell.verdict).or_default() += 1);
    let counts: Vec<String> =
        counts.iter().map(|(verdict, number)| format!("{number} {verdict}")).collect();
    let promises = match (counts.is_empty(), grid.hosts.is_empty()) {
        (true, true) => "`imagegen host` prints a host to check them against".to_owned(),
        (true, false) if grid.rows.is_empty() => {
            "`imagegen suggest cuda` prints an image to check".to_owned()
        }
        (true, false) => "nothing is promised until an image's `runs-on` names a host".to_owned(),
        (false, _) => counts.join(", "),
    };
    let (verdict, tags) = (grid.verdict(), count(grid.rows.len(), "tag"));
    let mut text = format!(
        "{}: {tags} on {}; {promises}\n",
        paint(verdict, verdict),
        count(grid.hosts.len(), "host")
    );
    let unpinned = grid.rows.iter().filter(|row| row.is_unpinned).count();
    if unpinned > 0 {
        text += &format!(
            "note: {} with something unpinned cannot be published yet; run `imagegen lock`\n",
            count(unpinned, "tag")
        );
    }
    text
}

#[derive(Serialize)]
struct GridReport<'a> {
    verdict: Verdict,
    hosts: Vec<Value>,
    unused_waivers: &'a [UnusedWaiver<'a>],
    unpinned: Vec<String>,
    #[serde(serialize_with = "results")]
    results: &'a Grid<'a>,
}

#[derive(Serialize)]
struct Cell<'a> {
    tag: String,
    host: Option<&'a str>,
    required: bool,
    #[serde(flatten)]
    judgement: &'a Judgement,
}

/// There may be a million results, so they are written as they are made.
fn results<S: Serializer>(grid: &Grid, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(grid.rows.iter().flat_map(|row| {
        let hosts = grid.hosts.iter().map(|host| Some(host.name())).zip(&row.required);
        let alone = row.alone.iter().map(|alone| ((None, &true), alone));
        hosts.zip(row.cells.iter()).chain(alone).map(|((host, required), judgement)| Cell {
            tag: row.tag.name(),
            host,
            required: *required,
            judgement,
        })
    }))
}

pub fn print_json(grid: &Grid, unused: &[UnusedWaiver], context: &Context) -> Result<()> {
    let hosts = grid.hosts.iter().map(|host| {
        let machine = &host.machine;
        json!({
            "name": machine.name,
            "driver": machine.driver,
            "gpus": machine.gpus.iter().map(|gpu| &gpu.name).collect::<Vec<_>>(),
            "capabilities": machine.chips().map(|chip| chip.capability).collect::<BTreeSet<_>>(),
        })
    });
    let unpinned = grid.rows.iter().filter(|row| row.is_unpinned).map(|row| row.tag.name());
    context.print_json_by_line(&GridReport {
        verdict: grid.verdict(),
        hosts: hosts.collect(),
        unused_waivers: unused,
        unpinned: unpinned.collect(),
        results: grid,
    })
}

pub fn annotations(grid: &Grid, unused: &[UnusedWaiver]) -> String {
    let annotation = |level: &str, tag: &Tag, title: &str, message: String| {
        let (file, line) = (Path::new(&tag.location.source.name), tag.location.line());
        Annotation { is_error: level == "error", file, line, title, message }.to_string()
    };
    let of_group = |level: &str, Group { judged, tags, .. }: &Group| {
        let waived =
            judged.waived.as_ref().map(|reason| format!("\nWaived: {reason}")).unwrap_or_default();
        let finding = &judged.finding;
        let message = format!(
            "{}: {}\nTags: {}{waived}",
            finding.message,
            finding.fix,
            names(tags, MOST_TAGS_NAMED)
        );
        annotation(level, tags[0], finding.code.name(), message)
    };
    let groups = grid.groups(false);
    let (warnings, errors): (Vec<_>, Vec<_>) =
        groups.iter().partition(|group| group.judged.finding.severity.passes());
    let unused = unused
        .iter()
        .map(|waiver| annotation("warning", waiver.tag, "unused waiver", unused_text(waiver)));
    let errors = errors.iter().map(|group| of_group("error", group)).take(MOST_ANNOTATIONS);
    errors
        .chain(
            unused
                .chain(warnings.iter().map(|group| of_group("warning", group)))
                .take(MOST_ANNOTATIONS),
        )
        .collect()
}
