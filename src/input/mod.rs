//! Reading what people write: text in any common encoding, and errors that point into it.

mod checked;
mod hash;
pub mod jinja;
mod json;
mod passwords;
mod patterns;
mod problem;
mod quantity;
mod serde_string;
pub mod snippet;
mod text;
mod variables;
mod wording;
pub mod yaml;

pub use checked::{
    AptPackage, CondaChannel, CondaSpec, GitRev, Identifier, ImageRef, Line, Pattern,
    PipRequirement, PoolPath, ProjectPath, Sha256, Timestamp, Url, check_format,
};
pub use hash::ShortHash;
pub use json::write_json_by_line;
pub use passwords::hide_passwords;
pub use patterns::{anywhere, globs, regex};
pub use problem::{Location, Problem, Problems, Source};
pub use quantity::{Seconds, Size};
pub(crate) use serde_string::serde_as_string;
pub use serde_string::{Keyed, parsed};
pub use text::{conflict_marker, decode, read_limited, read_text};
pub use variables::{number_variable, variable};
pub use wording::{count, did_you_mean, list, nearest, normalize_name, some_of};
