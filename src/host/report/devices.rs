//! Listings that give each device a section: a line with its name, then its details.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Device;
use crate::compat::Capability;
use crate::compat::machine::ComputeMode;
use crate::input::regex;

/// How each listing opens a device. An `id` tells a device from the same one listed again.
static OPENINGS: LazyLock<[Regex; 14]> = LazyLock::new(|| {
    [
        // The table. Only a GPU's row has a bus address, or on Jetson N/A in its place.
        concat!(
            r"(?m)(?:^|\|)[ \t]*(?<id>[0-9]{1,3})\.?[ \t]+(?<name>[A-Za-z][^|\n]*?)",
            // The paste may end inside the address.
            r"(?:[ \t]+(?:On|Off|WDDM|TCC)[ \t]*\|[ \t]*[0-9A-Fa-f:.]*[ \t]*$",
            r"|(?:[ \t]+(?:On|Off|N/A|WDDM|TCC|MCDM|ERR!))?[ \t]*",
            r"(?:\|?\s*[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.[0-9]|\|[ \t]*N/A[ \t]+N/A[ \t]*\|))",
        ),
        // A row of the table that was cut off after its first cell.
        r"(?m)^\|[ \t]*(?<id>[0-9]{1,3})[ \t]+(?<name>[A-Za-z][^|\n]*?)[ \t]+(?:On|Off)[ \t]*\|?[ \t]*$",
        // `nvidia-smi -L` and collect_env.
        r"(?m)\bGPU (?<id>[0-9]{1,3})[ \t]*:[ \t]*(?<name>[A-Za-z][^\n]*?)[ \t]*(?:\((?:UUID|S/N)|$)",
        // collect_env, where it finds one GPU and no number for it.
        r"GPU models and configuration[ \t]*:[ \t]*(?<name>(?:NVIDIA|GeForce|Tesla|Quadro|GRID|TITAN)[^\n]*)",
        // The collect_env of Detectron2 and MMCV, which gives equal GPUs one line.
        concat!(
            r"(?m)^[ \t]*GPU (?<ids>[0-9]{1,3}(?:,[0-9]{1,3}){0,63}):?[ \t]+",
            r"(?<name>(?:NVIDIA|GeForce|Tesla|Quadro|GRID|TITAN|A100)[^\n:]*?)",
            r"[ \t]*(?:\(arch=[0-9.]+\))?[ \t]*$",
        ),
        // llama.cpp and nvbandwidth.
        concat!(
            r"\bDevice (?<id>[0-9]{1,3}): ?(?<name>[A-Za-z][^,\n]*?)",
            r"(?:, compute capability| \([0-9A-Fa-f]{8}:)",
        ),
        // Ollama's log.
        concat!(
            r"\bid=(?<id>GPU-[\w-]+) [^\n]*?\blibrary=(?i:cuda) [^\n]*?",
            r#"\bcompute=(?<capability>[0-9]{1,2}\.[0-9]) [^\n]*?\b(?:name|description)="(?<name>[^"\n]+)""#,
        ),
        // TensorFlow's log.
        concat!(
            r"\bdevice: (?<id>[0-9]{1,3}), name: (?<name>[A-Za-z][^,\n]*), pci bus id: [0-9A-Fa-f:.]+",
            r"(?:, compute capability: (?<capability>[0-9]{1,2}\.[0-9]))?",
        ),
        // ComfyUI's log.
        r"\b(?:Device|Name): cuda:(?<id>[0-9]{1,3}) (?<name>[A-Za-z][^:\n]*?) : ",
        // gpustat.
        r"(?m)^\[(?<id>[0-9]{1,3})\] (?<name>[A-Za-z][^|\n]*?)[ \t]*\|[ \t]*[0-9]+(?:°|')C",
        // `nvidia-smi -q`.
        r"(?m)^[ \t]*Product Name[ \t]*:[ \t]*(?<name>\S[^\n]*)",
        // `nvidia-smi -q -x`.
        r"<product_name>\s*(?<name>[^<]+)<",
        // deviceQuery.
        r#"\bDevice (?<id>[0-9]{1,3}): ?"(?<name>[^"\n]+)""#,
        // /proc/driver/nvidia/gpus/*/information.
        r"(?m)^Model:[ \t]*(?<name>(?:NVIDIA|GeForce|Tesla|Quadro|GRID|TITAN)[^\n]*)",
        ]
    .map(regex)
});

pub(super) fn read(text: &str) -> Vec<Device> {
    OPENINGS.iter().map(|opening| sections(opening, text)).fold(Vec::new(), merge)
}

/// Adds what lspci lists, where it lists more. Its names are not the driver's, and it may have none.
pub(super) fn with_pci(devices: Vec<Device>, text: &str) -> Vec<Device> {
    static CONTROLLER: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"(?:VGA compatible|3D|Display) controller[^\n]*NVIDIA Corporation ",
            r"(?:\w+ \[([^\]\n:]+)\]|([^\n(]*[^\s(]))",
        ))
    });
    let device = |found: regex::Captures| Device {
        name: found.extract::<1>().1[0].to_owned(),
        ..Device::default()
    };
    let listed: Vec<Device> = CONTROLLER.captures_iter(text).map(device).collect();
    if listed.len() > devices.len() { merge(devices, listed) } else { devices }
}

/// Joins two listings, which may be of one machine or of two. A GPU that both list counts once, and
/// each fills the other's gaps. One that only either lists is kept.
pub(super) fn merge(first: Vec<Device>, mut others: Vec<Device>) -> Vec<Device> {
    // deviceQuery and nvidia-smi number devices differently, so pair them by name.
    let pair = |device: Device| {
        let Some(position) = others.iter().position(|other| is_same(&device.name, &other.name))
        else {
            return device;
        };
        let other = others.remove(position);
        Device {
            name: if device.name.ends_with("...") { other.name } else { device.name },
            capability: device.capability.or(other.capability),
            compute_mode: device.compute_mode.or(other.compute_mode),
        }
    };
    let paired: Vec<Device> = first.into_iter().map(pair).collect();
    [paired, others].concat()
}

/// Tools differ in punctuation and in whether they name the maker, and nvidia-smi cuts names short.
fn is_same(a: &str, b: &str) -> bool {
    let plain = |name: &str| {
        name.to_lowercase().replace("nvidia", "").replace(|c: char| !c.is_alphanumeric(), "")
    };
    let starts =
        |cut: &str, whole: &str| cut.ends_with("...") && plain(whole).starts_with(&plain(cut));
    plain(a) == plain(b) || starts(a, b) || starts(b, a)
}

fn sections(opening: &Regex, text: &str) -> Vec<Device> {
    let openings: Vec<_> = opening.captures_iter(text).collect();
    let mut seen = BTreeSet::new();
    let mut devices = Vec::new();
    for (position, found) in openings.iter().enumerate() {
        let name = found["name"].split_whitespace().collect::<Vec<_>>().join(" ");
        let id = found.name("id").or(found.name("ids"));
        let repeated = id.is_some_and(|id| !seen.insert((id.as_str(), name.clone())));
        if repeated || is_licence(&name) {
            continue;
        }
        let next = openings[position + 1..].iter().find(|next| !is_licence(&next["name"]));
        let end = next.map_or(text.len(), |next| next.get_match().start());
        let details = &text[found.get_match().end()..end];
        // A one-line listing has no details: what follows it belongs to something else.
        let listed_only = found[0].starts_with("GPU ");
        let details = if listed_only { "" } else { details };
        let own = found.name("capability").and_then(|text| text.as_str().parse().ok());
        let capability = own.or_else(|| capability(details));
        let device = Device { name, capability, compute_mode: compute_mode(details) };
        let count = found.name("ids").map_or(1, |ids| ids.as_str().split(',').count());
        devices.extend(vec![device; count]);
    }
    devices
}

/// In a vGPU guest, `nvidia-smi -q` gives the licence a "Product Name" too.
fn is_licence(name: &str) -> bool {
    ["Virtual", "Gaming", "GRID vGPU"].iter().any(|word| name.contains(word))
}

fn capability(details: &str) -> Option<Capability> {
    static CAPABILITY: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"CUDA Capability Major[^:\n]*:\s*([0-9]{1,2})(?:\.|\s+CUDA Capability Minor[^:\n]*:\s*)([0-9])\b",
        )
    });
    let found = CAPABILITY.captures(details)?;
    format!("{}.{}", &found[1], &found[2]).parse().ok()
}

fn compute_mode(details: &str) -> Option<ComputeMode> {
    static MODE: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"(?m)(?:Compute Mode\s*:\s*(?:< )?|<compute_mode>\s*)([A-Za-z_ ]+)",
            r"|(?:%|N/A|ERR!|Supported|\|)[ \t]+(Default|Prohibited|E\. ?Thread|E\. ?Process)[ \t]*(?:\||$)",
        ))
    });
    let found = MODE.captures(details)?;
    ComputeMode::from_printed(found.get(1).or(found.get(2))?.as_str())
}
