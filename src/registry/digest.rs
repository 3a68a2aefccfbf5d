//! Content addresses.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use crate::input::serde_as_string;
use crate::net::{FileHash, Hashing};

/// `sha256:` and 64 lower-case hex digits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(String);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(FileHash::of(bytes).sha256)
    }

    pub fn hex(&self) -> &str {
        &self.0
    }

    /// Where an OCI layout keeps the content.
    pub fn blob_path(&self) -> String {
        format!("blobs/sha256/{}", self.0)
    }

    /// The first 12 digits.
    pub fn short(&self) -> &str {
        &self.0[..12]
    }

    /// `reader`, but failing at its end unless it held the content of this digest.
    pub fn verifying<R: Read>(&self, reader: R) -> impl Read + use<R> {
        Verifying { content: Hashing::new(reader), expected: self.clone() }
    }
}

impl From<FileHash> for Digest {
    fn from(hash: FileHash) -> Self {
        Self(hash.sha256)
    }
}

struct Verifying<R> {
    content: Hashing<R>,
    expected: Digest,
}

impl<R: Read> Read for Verifying<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.content.read(buffer)?;
        if size == 0 && !buffer.is_empty() {
            let found = Digest(self.content.so_far().sha256);
            if found != self.expected {
                let message = format!("its content is corrupt: it hashes to {found}");
                return Err(io::Error::new(io::ErrorKind::InvalidData, message));
            }
        }
        Ok(size)
    }
}

impl FromStr for Digest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_hex = |hex: &&str| hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        match text.strip_prefix("sha256:").filter(|hex| hex.len() == 64).filter(is_hex) {
            Some(hex) => Ok(Self(hex.to_owned())),
            None => Err(format!("`{text}` is not a digest; write sha256: and 64 hex digits")),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

serde_as_string!(Digest, "digest");
