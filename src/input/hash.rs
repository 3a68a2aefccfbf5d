//! Short names for values, the same in every release.

use std::fmt;

use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};

/// The first six bytes of a SHA-256, spelt as twelve hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShortHash(u64);

impl ShortHash {
    /// The hash of `value` as JSON.
    pub fn of(value: &impl Serialize) -> Self {
        // Only a map with keys that are not strings can fail to serialise, and none is hashed.
        Self::of_bytes(&serde_json::to_vec(value).unwrap_or_default())
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        let digest = Sha256::digest(bytes);
        Self(digest.iter().take(6).fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }
}

impl fmt::Display for ShortHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |at: usize| b"0123456789abcdef"[(self.0 >> (44 - 4 * at)) as usize & 15];
        let digits: [u8; 12] = std::array::from_fn(digit);
        f.write_str(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for ShortHash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
