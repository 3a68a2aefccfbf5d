//! What an image holds, reduced to the facts that decide where it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::{Archs, Capability, CodeUnit, Finding, Platform, Target, Version};

/// `StackBuilder` makes an image's. It is saved in `plan.json` and in an image's label, which later
/// releases read, so a field can be added but never renamed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Stack {
    /// `None` where no image is meant, so that any processor will do.
    #[serde(default = "first_platform")]
    pub platform: Option<Platform>,
    /// Its CUDA is the one for Arm servers, which a Jetson cannot load.
    #[serde(skip_serializing_if = "Not::not")]
    pub sbsa: bool,
    /// `None` for a CPU image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cuda: Option<Cuda>,
    /// With no part that has device code, any target of the toolkit is assumed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<GpuRequirement>,
    /// The device code that was measured in its packages.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub binaries: Vec<CodeUnit>,
    /// The image brings NVIDIA's forward-compatibility driver libraries.
    #[serde(skip_serializing_if = "Not::not")]
    pub forward_compat: bool,
    /// The `NVIDIA_REQUIRE_*` conditions, by variable, that do not follow from the rest.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub conditions: BTreeMap<String, String>,
    /// The variables that keep a GPU or its driver out of the container.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub obstacles: BTreeMap<String, String>,
    /// What holds on every host, such as a fact about the image that is missing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

impl Stack {
    pub fn uses_gpu(&self) -> bool {
        self.cuda.is_some()
            || !self.binaries.is_empty()
            || self.parts.iter().any(GpuRequirement::limits_gpus)
    }
}

/// Before stacks named their platform, every image was for this one.
fn first_platform() -> Option<Platform> {
    Some(Platform::Amd64)
}

/// One release of the CUDA runtime; see [`super::Toolkit::cuda`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cuda {
    pub version: Version,
    /// The driver that supports all of this release.
    pub driver: Version,
    /// The driver that minor-version compatibility allows, from CUDA 11 on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minor_compat_driver: Option<Version>,
    pub min_capability: Capability,
    pub max_capability: Capability,
}

/// A library, framework or binary in the stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct GpuRequirement {
    /// As messages name it: "cuDNN 9.11.1.4", "PyTorch 2.8.0 (cu128)", a path.
    pub name: String,
    /// It is one of NVIDIA's libraries: a GPU below its minimum is `gpu-too-old`.
    #[serde(skip_serializing_if = "Not::not")]
    pub library: bool,
    /// `None` when it has no compiled kernels that the rules should look at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<DeviceCode>,
    /// The Python package that it is, where the catalog has no component for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// The image compiles it, so `archs` decides its targets.
    #[serde(skip_serializing_if = "Not::not")]
    pub compiled_here: bool,
    /// The operations that it compiles at run time, where the rest are ready-made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiles_some: Option<String>,
    /// What fails beyond its capabilities, where that is not the whole image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_affects: Option<String>,
    /// It does not fall back on PTX for a GPU that it, or its CUDA, does not know.
    #[serde(skip_serializing_if = "Not::not")]
    pub refuses_newer_gpus: bool,
    /// It compiles kernels at run time, for whichever GPU the image's toolkit knows.
    #[serde(skip_serializing_if = "Not::not")]
    pub compiles_at_run_time: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_capability: Option<Capability>,
    /// For a library, the newest capability on record. Otherwise the newest that works, PTX or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_capability: Option<Capability>,
    /// A driver minimum of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<Version>,
    /// The CUDA release that compiled it, and so its PTX, where that is not the stack's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub built_with: Option<Version>,
    /// Why these facts are inferred, where they are. Findings that rest on them say so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inferred: Option<String>,
}

impl GpuRequirement {
    fn limits_gpus(&self) -> bool {
        self.code.is_some() || (self.package.is_some() && self.only_affects.is_none())
    }
}

/// Compiled kernels. `None` is "not on record"; an empty set is "has none".
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DeviceCode {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sass: Option<BTreeSet<Target>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ptx: Option<BTreeSet<Target>>,
}

impl From<Archs> for DeviceCode {
    fn from(archs: Archs) -> Self {
        Self { sass: Some(archs.sass), ptx: Some(archs.ptx) }
    }
}
