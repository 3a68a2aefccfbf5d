//! A review in words: plain text, or Markdown of a bounded size.

use std::collections::BTreeMap;

use anstyle::{AnsiColor, Style};

use super::Review;
use super::effects::{Direction, HostChange, MINIMUM_DRIVER, Move};
use super::hunks::Hunk;
use super::pulls::Pull;
use crate::input::{count, some_of};
use crate::net::bytes;

/// GitHub takes 65,536 characters in a comment; the rest is room for a caller's own words.
pub const COMMENT_BYTES: usize = 64_000;
/// GitHub takes 1 MiB in a step's summary.
pub const SUMMARY_BYTES: usize = 1_000_000;

/// This keeps a list in a comment to forty items.
const BYTES_PER_LIST_ITEM: usize = COMMENT_BYTES / 40;
const TAGS_IN_A_LINE: usize = 3;
const TAGS_OF_A_HUNK: usize = 40;
const LINES_OF_A_HUNK: usize = 150;
const LONGEST_LINE: usize = 600;

pub(super) fn summary(review: &Review, is_all_new: bool) -> String {
    let mut parts = Vec::new();
    if !review.suspicious.is_empty() {
        parts.push(format!(
            "The hash of {} changed under the same name.",
            count(review.suspicious.len(), "download")
        ));
    }
    let drivers = review.requirements.iter().filter(|change| change.what == MINIMUM_DRIVER);
    let drivers: Vec<String> = drivers
        .map(|Move { from, to, .. }| format!("from {} to {}", or_none(from), or_none(to)))
        .collect();
    if !drivers.is_empty() {
        parts.push(format!("The minimum driver goes {}.", some_of(drivers, 3)));
    }
    let causes = review.hosts.iter().filter_map(|change| {
        Some(format!(
            "{}: host {} loses {}.",
            change.cause.as_ref()?,
            change.host,
            some_of(&change.tags, 2)
        ))
    });
    parts.extend(causes.take(3));
    let mut losses: BTreeMap<String, usize> = BTreeMap::new();
    for change in review.hosts.iter().filter(|change| change.change == Direction::Loses) {
        *losses.entry(host(change)).or_default() += change.tags.len();
    }
    if !losses.is_empty() {
        parts.push(format!(
            "Host {}.",
            some_of(
                losses.iter().map(|(host, tags)| format!("{host} loses {}", count(*tags, "tag"))),
                3
            )
        ));
    }
    let replaced = review.replaced.len();
    let numbers = [
        (review.added.len() - replaced, "added"),
        (review.removed.len() - replaced, "removed"),
        (replaced, "replaced"),
        (review.changed.len(), "changed"),
    ];
    let tags: Vec<String> = numbers
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, how)| format!("{} {how}", count(*number, "tag")))
        .collect();
    parts.push(match tags.is_empty() {
        false if is_all_new => {
            format!("{} has no rendered matrix, so all is new: {}.", review.base, tags.join(", "))
        }
        false => format!("{}.", tags.join(", ")),
        true if review.is_empty() => format!("No change against {}.", review.base),
        true => "No recipe changes.".to_owned(),
    });
    let upgraded = review.moved.iter().filter(|it| it.from.is_some() && it.to.is_some());
    let upgraded = Vec::from_iter(upgraded.filter_map(system_package));
    if !upgraded.is_empty() {
        parts.push(format!("System packages move: {}.", some_of(upgraded, 3)));
    }
    if !review.unpinned.is_empty() {
        parts.push(format!(
            "No recipe yet for {}: run `imagegen lock`.",
            some_of(&review.unpinned, 3)
        ));
    }
    parts.join(" ")
}

/// "openssl 3.0.15 to 3.0.16 in 40 tags".
fn system_package(change: &Move) -> Option<String> {
    let (name, tags) = (change.system_package.as_ref()?, count(change.tags.len(), "tag"));
    Some(match (&change.from, &change.to) {
        (Some(from), Some(to)) => format!("{name} {from} to {to} in {tags}"),
        (Some(from), None) => format!("{name} {from} leaves {tags}"),
        (None, to) => format!("{name} {} is new in {tags}", or_none(to)),
    })
}

impl Review {
    pub fn is_empty(&self) -> bool {
        self.hunks.is_empty() && self.changed.is_empty() && self.sections().is_empty()
    }

    fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let tags = |tags: &[String]| some_of(tags, TAGS_IN_A_LINE);
        let suspicious = self.suspicious.iter().map(|found| {
            format!("{}: {} → {} ({})", found.name, found.from, found.to, tags(&found.tags))
        });
        let hosts = self.hosts.iter().map(|change| {
            let promise = if change.promised { "promised" } else { "not promised" };
            let what = format!("{} ({promise})", count(change.tags.len(), "tag"));
            let effect = match (change.change, &change.finding) {
                (Direction::Gains, _) => format!("gains {what}"),
                (Direction::Loses, None) => format!("loses {what}, removed"),
                (Direction::Loses, Some(finding)) => {
                    format!("loses {what} to {}, as {}", finding.code, finding.message)
                }
            };
            let cause =
                change.cause.as_ref().map(|cause| format!("{cause}: host ")).unwrap_or_default();
            format!("{cause}{} {effect}: {}", host(change), tags(&change.tags))
        });
        let moves = |moves: &[Move]| -> Vec<String> {
            let line = |change: &Move| {
                if let Some(words) = system_package(change) {
                    return words;
                }
                let of = if change.tags.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", tags(&change.tags))
                };
                format!(
                    "{}: {} → {}{of}",
                    change.what,
                    short(or_none(&change.from)),
                    short(or_none(&change.to))
                )
            };
            moves.iter().map(line).collect()
        };
        let (from, to): (std::collections::HashSet<_>, std::collections::HashSet<_>) =
            self.replaced.iter().map(|pair| (&pair.from, &pair.to)).unzip();
        let removed = self
            .removed
            .iter()
            .filter(|tag| !from.contains(tag))
            .map(|tag| format!("removed {tag}"));
        let replaced =
            self.replaced.iter().map(|pair| format!("removed {}, added {}", pair.from, pair.to));
        let added =
            self.added.iter().filter(|tag| !to.contains(tag)).map(|tag| format!("added {tag}"));
        let pull = |pull: &Pull| {
            let amount = match (pull.bytes, pull.is_complete) {
                (0, false) => "layers of unknown size".to_owned(),
                (size, false) => format!("about {}, and layers of unknown size", bytes(size)),
                (size, true) => format!("about {}", bytes(size)),
            };
            format!("{amount} ({})", tags(&pull.tags))
        };
        let sections = [
            (
                "Warning: other bytes under the same URL or file name. Find out why before merging",
                suspicious.collect(),
            ),
            ("Hosts", hosts.collect()),
            ("Drivers and GPUs", moves(&self.requirements)),
            ("Tags", removed.chain(replaced).chain(added).collect()),
            ("Versions, pins and settings", moves(&self.moved)),
            ("What a node pulls", self.pulls.iter().map(pull).collect()),
        ];
        sections.into_iter().filter(|(_, lines): &(_, Vec<String>)| !lines.is_empty()).collect()
    }

    /// With colours, which the output stream drops where they are not wanted.
    pub fn text(&self) -> String {
        let paint = |style: Style, text: &str| format!("{style}{}{style:#}\n", printable(text));
        let mut text = format!("{}\n", printable(&self.summary));
        for (title, lines) in self.sections() {
            text += &format!("\n{}", paint(Style::new().bold(), title));
            text.extend(lines.iter().map(|line| format!("  {}\n", printable(line))));
        }
        for hunk in &self.hunks {
            text += &format!("\n{}", paint(Style::new().bold(), &heading(hunk)));
            text.extend(hunk.diff.lines().map(|line| match line.as_bytes().first() {
                Some(b'+') => paint(AnsiColor::Green.on_default(), line),
                Some(b'-') => paint(AnsiColor::Red.on_default(), line),
                _ => paint(Style::new(), line),
            }));
        }
        text
    }

    /// At most `limit` bytes. No section can crowd out the later ones, and the end names what is cut.
    pub fn markdown(&self, limit: usize) -> String {
        const ROOM_FOR_THE_END: usize = 1000;
        let mut text = format!("### What this changes\n\n**{}**\n", escape(&self.summary));
        let mut left_out = Vec::new();
        for (title, lines) in self.sections() {
            text += &format!("\n#### {title}\n\n");
            let end = text.len() + limit / 8;
            let shown = add_while_it_fits(
                &mut text,
                end,
                lines
                    .iter()
                    .take(limit / BYTES_PER_LIST_ITEM)
                    .map(|line| format!("- {}\n", escape(line))),
            );

            left_out.extend(
                (shown < lines.len())
                    .then(|| format!("{} of \"{title}\"", count(lines.len() - shown, "line"))),
            );
        }
        if !self.hunks.is_empty() {
            text += "\n#### Recipes\n";
            let shown = add_while_it_fits(
                &mut text,
                limit - ROOM_FOR_THE_END,
                self.hunks.iter().map(|hunk| fenced(hunk, limit / 4)),
            );
            left_out.extend((shown < self.hunks.len()).then(|| {
                format!("{} of {}", self.hunks.len() - shown, count(self.hunks.len(), "hunk"))
            }));
        }
        if !left_out.is_empty() {
            text += &format!(
                "\nLeft out to fit: {}. `imagegen diff` prints everything.\n",
                left_out.join("; ")
            );
        }
        text
    }
}

fn add_while_it_fits(text: &mut String, end: usize, pieces: impl Iterator<Item = String>) -> usize {
    pieces
        .map_while(|piece| (text.len() + piece.len() <= end).then(|| text.push_str(&piece)))
        .count()
}

fn host(change: &HostChange) -> String {
    change
        .driver
        .as_ref()
        .map_or(change.host.clone(), |driver| format!("{} (driver {driver})", change.host))
}

fn or_none(value: &Option<String>) -> &str {
    value.as_deref().unwrap_or("none")
}

/// With each hash cut to its first twelve digits.
fn short(text: &str) -> String {
    let words = text.split_inclusive(|letter: char| !letter.is_ascii_hexdigit());
    let cut = |word: &str| match word.bytes().take_while(u8::is_ascii_hexdigit).count() {
        digits @ 40.. => format!("{}{}", &word[..12], &word[digits..]),
        _ => word.to_owned(),
    };
    words.map(cut).collect()
}

fn heading(hunk: &Hunk) -> String {
    let note = if hunk.varies {
        " (the same edit in lines that differ; the first tag's are shown)"
    } else {
        ""
    };
    match &hunk.tags[..] {
        [] => hunk.file.clone(),
        [tag] => format!("{} of {tag}{note}", hunk.file),
        tags => format!(
            "{} of {}{note}: {}",
            hunk.file,
            count(tags.len(), "tag"),
            some_of(tags, TAGS_OF_A_HUNK)
        ),
    }
}

fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\t', "\u{fffd}")
}

fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{} [the rest of this line is left out]", &text[..end]),
        None => text.to_owned(),
    }
}

/// Text that stays text: no markup, no HTML, no mention.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for letter in clipped(&printable(text), 3 * LONGEST_LINE).chars() {
        match letter {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            '@' => escaped += "@\u{200b}",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '>' => {
                escaped.extend(['\\', letter])
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}

fn fenced(hunk: &Hunk, most_bytes: usize) -> String {
    let mut body = String::new();
    let lines = hunk
        .diff
        .lines()
        .take(LINES_OF_A_HUNK)
        .map(|line| clipped(&printable(line), LONGEST_LINE) + "\n");
    let missing = hunk.diff.lines().count() - add_while_it_fits(&mut body, most_bytes, lines);
    let longest_run = body.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    let cut = if missing > 0 {
        format!("\n{} of this hunk left out.\n", count(missing, "line"))
    } else {
        String::new()
    };
    format!("\n{}\n\n{fence}diff\n{body}{fence}\n{cut}", escape(&heading(hunk)))
}
