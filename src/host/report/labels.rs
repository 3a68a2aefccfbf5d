//! The node labels of NVIDIA's GPU feature discovery, as `kubectl` prints them in any format.

use std::sync::LazyLock;

use regex::Regex;

use super::{Device, Reading};
use crate::input::regex;

/// More than any machine holds, even counting MIG slices.
const MAX_DEVICES: usize = 256;

pub(super) fn read(text: &str) -> Reading {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"nvidia\.com/([a-z0-9.-]+)"?[ \t]*[=:][ \t]*["']?([A-Za-z0-9._-]+)"#)
    });
    let labels: Vec<_> = LABEL.captures_iter(text).map(|found| found.extract::<2>().1).collect();
    // Several nodes repeat each label, in the same order.
    let nth = |name: &str, node: usize| {
        labels.iter().filter(|[key, _]| *key == name).nth(node).map(|[_, value]| *value)
    };

    let mut reading = Reading::default();
    for node in 0..MAX_DEVICES {
        let driver = nth("cuda.driver-version.full", node).map(str::to_owned).or_else(|| {
            let parts =
                ["major", "minor", "rev"].map(|part| nth(&format!("cuda.driver.{part}"), node));
            parts[0].map(|_| parts.into_iter().flatten().collect::<Vec<_>>().join("."))
        });
        let product = nth("gpu.product", node);
        if driver.is_none() && product.is_none() {
            break;
        }
        reading.drivers.extend(driver.and_then(|driver| driver.parse().ok()));
        let Some(name) = product else { continue };
        let capability = nth("gpu.compute.major", node)
            .zip(nth("gpu.compute.minor", node))
            .and_then(|(major, minor)| format!("{major}.{minor}").parse().ok());
        let count = nth("gpu.count", node).and_then(|count| count.parse().ok()).unwrap_or(1_usize);
        let device = Device { name: name.to_owned(), capability, compute_mode: None };
        reading.devices.extend(vec![device; count.clamp(1, MAX_DEVICES)]);
    }
    reading
}
