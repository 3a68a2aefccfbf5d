//! Signs that a report is of more GPUs than were read from it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::input::regex;

/// Says what shows that there are more than `read`. With none read, the GPU is unknown anyway.
pub(super) fn find(text: &str, read: usize) -> Option<String> {
    static LOST: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"Unable to determine the device handle for [Gg][Pp][Uu] ?[0-9A-Fa-f:. ]*[0-9]")
    });
    static STATED: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?:Attached GPUs\s*:\s*|<attached_gpus>)([0-9]+)|(?:Detected|found) ([0-9]+) CUDA (?:Capable )?device",
        )
    });
    // Each of these is printed once for a GPU, beside its name.
    static MARKS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"\(UUID: *(GPU-[0-9A-Za-z-]+)\)",
            r"(?m)^[ \t]*GPU[ \t]+([0-9]{1,3})[ \t]*:[ \t]*[^\s0-9]",
            r"\|[ \t]*([0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.[0-9])[ \t]+(?:On|Off|N/A)",
        ]
        .map(regex)
    });
    if read == 0 {
        return None;
    }
    if let Some(lost) = LOST.find(text) {
        return Some(format!("nvidia-smi says \"{}\"", lost.as_str()));
    }
    let stated =
        STATED.captures_iter(text).filter_map(|found| found.extract::<1>().1[0].parse().ok());
    let marked = MARKS.iter().map(|mark| {
        BTreeSet::from_iter(mark.captures_iter(text).map(|found| found.extract::<1>().1)).len()
    });
    let most = stated.chain(marked).max().filter(|most| *most > read)?;
    Some(format!("the report is of {most} GPUs but names only {read}"))
}
