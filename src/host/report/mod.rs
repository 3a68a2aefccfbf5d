//! Reads a driver and its GPUs out of whatever was pasted: `nvidia-smi` in any of its forms,
//! `/proc/driver/nvidia`, `deviceQuery`, PyTorch's `collect_env` or Kubernetes node labels.
//!
//! Pastes are cut short, re-wrapped and joined, so no reader asks for a whole document.

mod csv;
mod devices;
pub mod fleet;
mod labels;
mod losses;
#[cfg(test)]
mod tests;
mod versions;

use std::sync::LazyLock;

use regex::Regex;

use crate::compat::machine::{ComputeMode, DriverPlatform};
use crate::compat::{Capability, OciPlatform, Platform, Version};
use crate::input::regex;

/// What a report says. Anything it does not print is absent.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct HostReport {
    pub driver: Option<Version>,
    /// The newest CUDA that the driver supports, never an installed toolkit.
    pub cuda: Option<Version>,
    pub platform: DriverPlatform,
    pub processor: Option<Platform>,
    pub devices: Vec<Device>,
    /// The sign that the machine has more GPUs than could be read.
    pub unread: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Device {
    /// As printed, which may be cut short with `...`.
    pub name: String,
    pub capability: Option<Capability>,
    pub compute_mode: Option<ComputeMode>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ReportError {
    #[error(
        "it names no NVIDIA driver and no GPU; save the output of `nvidia-smi` from the machine"
    )]
    Empty,
    #[error("it shows that nvidia-smi failed ({0}); `imagegen diagnose` reads such messages")]
    ToolFailed(String),
    #[error("it names two drivers, {0} and {1}; keep one machine in each report")]
    TwoDrivers(Version, Version),
}

impl HostReport {
    pub fn parse(text: &str) -> Result<Self, ReportError> {
        let text = clean(text);
        let mut devices = devices::read(&text);
        let mut drivers = versions::drivers(&text);
        for reading in [csv::with_header(&text), labels::read(&text)] {
            devices = devices::merge(devices, reading.devices);
            drivers.extend(reading.drivers);
        }
        let rows = csv::without_header(&text, devices.is_empty());
        devices = devices::merge(devices, rows.devices);
        drivers.extend(rows.drivers);
        devices = devices::with_pci(devices, &text);

        let driver = drivers.first().cloned();
        if let Some(first) = &driver
            && let Some(other) = drivers.iter().find(|other| *other != first)
        {
            return Err(ReportError::TwoDrivers(first.clone(), other.clone()));
        }
        let cuda = versions::cuda(&text);
        if driver.is_none() && cuda.is_none() && devices.is_empty() {
            return Err(tool_failure(&text).map_or(ReportError::Empty, ReportError::ToolFailed));
        }
        let (platform, unread) =
            (versions::platform(&text, driver.as_ref()), losses::find(&text, devices.len()));
        Ok(Self { platform, processor: processor(&text), driver, cuda, devices, unread })
    }
}

/// What one kind of listing yields when it carries the driver beside each device.
#[derive(Default)]
struct Reading {
    drivers: Vec<Version>,
    devices: Vec<Device>,
}

/// Undoes what terminals, browsers and Markdown do to a paste.
fn clean(text: &str) -> String {
    static DECORATION: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?m)\x1b\[[0-9;?]*[A-Za-z]|^(?:> ?)+|[`\x00\u{feff}\u{200b}]|\*\*")
    });
    // Chinese and Japanese keyboards type the full-width forms of ASCII, and some terminals draw boxes.
    let narrow = |letter: char| match letter {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(letter) - 0xfee0).unwrap_or(letter),
        '\u{3000}' => ' ',
        '\u{2502}' | '\u{2503}' => '|',
        _ => letter,
    };
    let text = String::from_iter(text.chars().map(narrow))
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace("&nbsp;", " ")
        .replace(['\u{a0}', '\u{202f}'], " ")
        .replace(['\u{201c}', '\u{201d}'], "\"")
        .replace(['\u{2010}', '\u{2011}', '\u{2013}'], "-")
        .replace('\u{2026}', "...");
    // Where newlines became spaces, a GPU's name would run on into what followed it.
    static LINE_START: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"(\S)[ \t]+(GPU [0-9]{1,3} ?: |Nvidia driver version|cuDNN version",
            r"|Product (?:Name|Brand) *:|IRQ:)",
        ))
    });
    let text = DECORATION.replace_all(&text, "");
    LINE_START.replace_all(&text, "$1\n$2").into_owned()
}

/// The kernel module's banner, `uname`, `collect_env` and node labels all name it.
fn processor(text: &str) -> Option<Platform> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(?:aarch64|arm64|x86_64|amd64)\b"));
    let mut named = NAME.find_iter(text).filter_map(|it| it.as_str().parse::<OciPlatform>().ok());
    named.next().filter(|first| named.all(|other| other == *first)).map(|it| it.0)
}

fn tool_failure(text: &str) -> Option<String> {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"NVIDIA-SMI has failed|Failed to initialize NVML[^\n]{0,60}|No devices were found")
    });
    FAILURE.find(text).map(|found| found.as_str().trim().to_owned())
}
