//! GPU targets in each build tool's spelling.

use serde::Serialize;

use crate::compat::{Archs, Capability, Target};

#[derive(Debug, Serialize)]
pub struct Targets {
    nvcc: String,
    torch: String,
    cmake: String,
    /// Bare numbers, separated by commas.
    sass: String,
    ptx: String,
}

impl Targets {
    pub fn new(archs: &Archs) -> Self {
        fn joined(words: impl Iterator<Item = String>, separator: &str) -> String {
            words.collect::<Vec<_>>().join(separator)
        }
        // sm_21 is the one target with no virtual architecture of its own.
        let compute = |target: &Target| match target.capability {
            Capability { major: 2, .. } => "20".to_owned(),
            _ => target.nvcc_name(),
        };
        let real = archs
            .sass
            .iter()
            .map(|it| format!("-gencode=arch=compute_{},code=sm_{}", compute(it), it.nvcc_name()));
        let just_ptx = archs
            .ptx
            .iter()
            .map(|it| format!("-gencode=arch=compute_{0},code=compute_{0}", compute(it)));
        let cmake =
            archs.targets().map(|it| match (archs.sass.contains(&it), archs.ptx.contains(&it)) {
                (true, true) => it.nvcc_name(),
                (true, false) => it.nvcc_name() + "-real",
                (false, _) => it.nvcc_name() + "-virtual",
            });
        let torch = archs
            .targets()
            .map(|it| format!("{it}{}", if archs.ptx.contains(&it) { "+PTX" } else { "" }));
        Self {
            nvcc: joined(real.chain(just_ptx), " "),
            torch: joined(torch, ";"),
            cmake: joined(cmake, ";"),
            sass: joined(archs.sass.iter().map(|it| it.nvcc_name()), ","),
            ptx: joined(archs.ptx.iter().map(compute), ","),
        }
    }
}
