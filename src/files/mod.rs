//! The project's own files, as they go into an image.
//!
//! `listing` walks a file or folder that the matrix names, `ignore` says what to leave out of it,
//! and `line_endings` notices what a checkout on Windows has changed. `compression` reads
//! packed streams.

mod compression;
mod ignore;
pub mod line_endings;
mod listing;

pub use compression::{Compression, decompress};
pub use listing::{EntryKind, Limits, Listing};

pub const LOCK_FILE: &str = "matrix.lock";
/// Where a new lock is written before it replaces the old one.
pub const STAGED_LOCK_FILE: &str = ".matrix.lock.staging";
