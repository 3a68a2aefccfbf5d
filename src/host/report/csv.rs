//! `nvidia-smi --query-gpu=... --format=csv`, with or without its header.

use std::sync::LazyLock;

use regex::Regex;

use super::devices::merge;
use super::versions::DRIVER;
use super::{Device, Reading};
use crate::compat::machine::ComputeMode;
use crate::input::regex;

const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];

static DRIVER_CELL: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^{DRIVER}$")));

pub(super) fn with_header(text: &str) -> Reading {
    let mut reading = Reading::default();
    let mut header: Option<(u8, Vec<String>)> = None;
    // The tables before this one: the same devices again under `--loop`, or another node's.
    let mut earlier = Vec::new();
    // Nothing but rows has followed the header so far.
    let mut is_unbroken = false;
    for line in text.lines() {
        if let Some(found) = as_header(line) {
            earlier = merge(earlier, std::mem::take(&mut reading.devices));
            (header, is_unbroken) = (Some(found), true);
            continue;
        }
        let Some((delimiter, columns)) = &header else { continue };
        let row = cells(line, *delimiter);
        // Warnings may stand between the rows, so no line ends the table.
        let is_whole = row.len() >= columns.len();
        is_unbroken &= is_whole && !row.iter().all(String::is_empty);
        let cell = |names: &[&str]| {
            let position = columns.iter().position(|column| names.contains(&column.as_str()))?;
            row.get(position).map(String::as_str)
        };
        let driver =
            cell(&["driver_version", "kmd_version"]).filter(|cell| DRIVER_CELL.is_match(cell));
        reading.drivers.extend(driver.and_then(|cell| cell.parse().ok()));
        let capability = cell(&["compute_cap"]).and_then(|cell| cell.parse().ok());
        // Text with commas that follows the table is no row of it.
        let name = cell(&["name", "gpu_name"]).filter(|name| {
            let is_row =
                driver.is_some() || capability.is_some() || (is_unbroken && columns.len() > 1);
            is_row || looks_like_gpu(name)
        });
        if let Some(name) = name.filter(|name| !name.is_empty()) {
            reading.devices.push(Device {
                name: name.to_owned(),
                capability,
                compute_mode: cell(&["compute_mode"]).and_then(ComputeMode::from_printed),
            });
        }
    }
    Reading { devices: merge(earlier, reading.devices), ..reading }
}

/// With no header, each cell is known by its shape alone. Unless this `is_only_listing`, a row also
/// needs a driver.
pub(super) fn without_header(text: &str, is_only_listing: bool) -> Reading {
    static CAPABILITY_CELL: LazyLock<Regex> = LazyLock::new(|| regex(r"^[1-9][0-9]?\.[0-9]$"));
    let mut reading = Reading::default();
    // What follows a header is read by it.
    for line in text.lines().take_while(|line| as_header(line).is_none()) {
        let delimiter = DELIMITERS.into_iter().find(|byte| line.as_bytes().contains(byte));
        let row = cells(line, delimiter.unwrap_or(b','));

        // A power limit without its unit (250.00) has a driver's shape.
        let drivers: Vec<_> = row
            .iter()
            .filter(|cell| {
                DRIVER_CELL.is_match(cell) && !cell.ends_with(".00") || is_three_part(cell)
            })
            .collect();
        let driver = drivers
            .iter()
            .find(|cell| is_three_part(cell))
            .or(drivers.first().filter(|_| drivers.len() == 1));
        // A row that is only a driver and one text names a GPU, however unusual the name.
        let is_text = |cell: &&String| cell.starts_with(|c: char| c.is_ascii_uppercase());
        let other = row.iter().find(is_text).filter(|_| driver.is_some() && row.len() == 2);
        let name = row.iter().find(|cell| looks_like_gpu(cell));
        let name = name.or(other.filter(|cell| !cell.to_lowercase().contains("version")));
        if (name.is_none() && row.len() > 1) || !(is_only_listing || name.and(driver).is_some()) {
            continue;
        }
        reading.drivers.extend(driver.and_then(|cell| cell.parse().ok()));
        reading.devices.extend(name.map(|name| {
            Device {
                name: name.clone(),
                capability: row
                    .iter()
                    .find(|cell| CAPABILITY_CELL.is_match(cell))
                    .and_then(|cell| cell.parse().ok()),
                compute_mode: row.iter().find_map(|cell| ComputeMode::from_printed(cell)),
            }
        }));
    }
    reading
}

fn is_three_part(cell: &str) -> bool {
    DRIVER_CELL.is_match(cell) && cell.matches('.').count() == 2
}

fn as_header(line: &str) -> Option<(u8, Vec<String>)> {
    const KNOWN: [&str; 4] = ["name", "gpu_name", "driver_version", "kmd_version"];
    // A spreadsheet may have turned the underscores into spaces.
    let lower = ["driver version", "compute cap", "compute mode", "gpu name"]
        .iter()
        .fold(line.to_lowercase(), |line, words| line.replace(words, &words.replace(' ', "_")));
    if lower.contains("--query") || !KNOWN.iter().any(|name| lower.contains(name)) {
        return None;
    }
    DELIMITERS.into_iter().find_map(|delimiter| {
        let mut columns = cells(&lower, delimiter);
        while columns.last().is_some_and(String::is_empty) {
            columns.pop();
        }
        columns
            .iter()
            .any(|column| KNOWN.contains(&column.as_str()))
            .then_some((delimiter, columns))
    })
}

/// nvidia-smi quotes nothing, but a spreadsheet that saved its output may.
fn cells(line: &str, delimiter: u8) -> Vec<String> {
    let mut quoted = false;
    let ends_a_cell = |letter: char| {
        quoted ^= letter == '"';
        letter == char::from(delimiter) && !quoted
    };
    let words = |cell: &str| cell.replace('"', "").split_whitespace().collect::<Vec<_>>().join(" ");
    line.split(ends_a_cell).map(words).collect()
}

fn looks_like_gpu(cell: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"^(?:(?:NVIDIA )?(?:GeForce|Tesla|Quadro|GRID|TITAN|NVS|RTX|CMP) [A-Z0-9]",
            r"|NVIDIA [A-Z]{1,2}[0-9]|(?:NVIDIA )?Graphics Device|[AHLPT][0-9]{3,4}\b|A[0-9]{2}\b)[A-Za-z0-9 ()/.-]{0,60}$",
        ))
    });
    NAME.is_match(cell)
}
