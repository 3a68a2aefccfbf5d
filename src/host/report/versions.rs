//! The version numbers in a report. Most print several, and only one is the driver's.

use std::sync::LazyLock;

use regex::Regex;

use crate::compat::Version;
use crate::compat::machine::DriverPlatform;
use crate::input::regex;

/// Three digits first, which tells a driver from the CUDA level that `deviceQuery` calls one.
pub(super) const DRIVER: &str = r"[1-9][0-9]{2}\.[0-9]{1,3}(?:\.[0-9]{1,3})?";

pub(super) fn drivers(text: &str) -> Vec<Version> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            format!(
                r#"(?i)(?:driver|kmd|nvrm)[ _]+version(?:[ \t"]*[:=>][\s"]*|[ \t]+)({DRIVER})"#
            ),
            format!(r"(?i)Kernel Module(?: for [a-z0-9_]+)?\s+({DRIVER})"),
        ]
        .map(|source| regex(&source))
    });
    PATTERNS.iter().flat_map(|pattern| captured(pattern, text)).collect()
}

pub(super) fn cuda(text: &str) -> Option<Version> {
    // Letter case matters: "CUDA version" in a bug template is the installed toolkit.
    static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"(?:CUDA\s+(?:UMD\s+)?Version\s*:|<cuda(?:_umd)?_version>",
            r"|CUDA Driver Version(?: / Runtime Version|\s*[:=])",
            r#"|cuda\.runtime-version\.full"?\s*[:=])[\s"']*([0-9]{1,2}\.[0-9])"#,
        ))
    });
    captured(&LEVEL, text).next()
}

pub(super) fn platform(text: &str, driver: Option<&Version>) -> DriverPlatform {
    static WINDOWS: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"TCC/WDDM|Driver-Model|\sWDDM\s|OS\s*: Microsoft Windows|microsoft-standard")
    });
    static TOOL: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!(r"NVIDIA-SMI(?: version\s*:)?\s+({DRIVER})")));
    // Under WSL the Linux tool sits on a Windows driver, whose two-part number runs ahead of it.
    let wsl = driver.zip(captured(&TOOL, text).next()).is_some_and(|(driver, tool)| {
        driver.parts().len() == 2 && *driver > tool && driver.major() - tool.major() < 5
    });
    if wsl || WINDOWS.is_match(text) { DriverPlatform::Windows } else { DriverPlatform::Linux }
}

fn captured<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = Version> + 'a {
    pattern.captures_iter(text).filter_map(|found| found[1].parse().ok())
}
