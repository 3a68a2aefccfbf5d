//! Bodies that survive a broken connection, and their hashes.

use std::io::{self, BufReader, Read, Write};

use flate2::Crc;
use reqwest::StatusCode;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{CONTENT_RANGE, ETAG, LAST_MODIFIED, RANGE};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::cache::Remembered;
use super::client::header;
use super::error::root_cause;
use super::{Client, Error, Progress, page};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileHash {
    /// Lower-case hex.
    pub sha256: String,
    pub size: u64,
}

impl Client {
    pub fn download<'a>(&'a self, url: &'a str) -> Result<Download<'a>, Error> {
        self.download_from(url, self.get(url, |request| request)?)
    }

    /// Streams `url` through SHA-256, keeping nothing but the answer. That is remembered, and
    /// reused for as long as the server says that the file has not changed.
    pub fn hash(&self, url: &str, show_progress: bool) -> Result<FileHash, Error> {
        self.hash_unless(url, Remembered::load(url), show_progress)
    }

    /// Like [`Self::hash`], but always downloads.
    pub fn hash_afresh(&self, url: &str) -> Result<FileHash, Error> {
        self.hash_unless(url, None, false)
    }

    fn hash_unless(
        &self,
        url: &str,
        known: Option<Remembered>,
        show_progress: bool,
    ) -> Result<FileHash, Error> {
        let response = self.get(url, |request| match &known {
            Some(known) => known.if_changed(request),
            None => request,
        })?;
        if let Some(known) = known.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(known.hash);
        }
        let validator = Remembered::validator(&response);
        let name = response.url().path().rsplit('/').next().unwrap_or_default();
        let progress = Progress::new(name, response.content_length(), show_progress);
        let mut body = Hashing::new(progress.reading(self.download_from(url, response)?));
        let broken = |error: io::Error| Error::unreachable(url, error.to_string());
        let mut start = Vec::new();
        body.by_ref().take(page::START).read_to_end(&mut start).map_err(broken)?;
        // The name that was asked for, since a sign-in page is reached by a redirect.
        if let Some(what) = page::impostor(url.split('?').next().unwrap_or(url), &start) {
            let advice =
                "use an address that serves the file itself, or write its sha256 in matrix.toml";
            return Err(Error::invalid(url, format!("the answer is {what}; {advice}")));
        }
        let hash = body.finish().map_err(broken)?;
        if let Some(validator) = validator {
            Remembered { validator, hash: hash.clone() }.save(url);
        }
        Ok(hash)
    }

    fn download_from<'a>(&'a self, url: &'a str, first: Response) -> Result<Download<'a>, Error> {
        if first.status() != StatusCode::OK {
            return Err(Error::status(url, &first));
        }
        Ok(Download::new(self, first, move |resume| Ok(self.get(url, resume)?)))
    }
}

/// Adds to a request the header that asks for the rest of a body.
type Resume<'a> = &'a dyn Fn(RequestBuilder) -> RequestBuilder;
type Reopen<'a> = Box<dyn Fn(Resume) -> anyhow::Result<Response> + Send + 'a>;

/// A response body that reconnects and carries on when it stalls or is cut short.
pub struct Download<'a> {
    response: Response,
    reopen: Reopen<'a>,
    retries: u32,
    /// What tells this version of the file from another.
    version: [Option<String>; 2],
    received: u64,
    checksum: Crc,
    failures: u32,
}

impl<'a> Download<'a> {
    pub fn new(
        client: &Client,
        response: Response,
        reopen: impl Fn(Resume) -> anyhow::Result<Response> + Send + 'a,
    ) -> Self {
        Self {
            version: version(&response),
            response,
            reopen: Box::new(reopen),
            retries: client.retries,
            received: 0,
            checksum: Crc::new(),
            failures: 0,
        }
    }

    /// The outer error is final; the inner one is worth another try.
    fn reconnect(&mut self) -> anyhow::Result<io::Result<()>> {
        let at = self.received;
        // Without a version, a part of the file could not be told from a part of its successor.
        let partial = self.version.iter().any(Option::is_some);
        let mut response = (self.reopen)(&|request| match partial {
            true => request.header(RANGE, format!("bytes={at}-")),
            false => request,
        })?;
        let unchanged = match response.status() {
            StatusCode::PARTIAL_CONTENT => {
                let range = header(&response, CONTENT_RANGE).unwrap_or_default();
                version(&response) == self.version && range.starts_with(&format!("bytes {at}-"))
            }
            StatusCode::OK => {
                let mut again = flate2::CrcReader::new((&mut response).take(at));
                match io::copy(&mut again, &mut io::sink()) {
                    Ok(size) => size == at && again.crc().sum() == self.checksum.sum(),
                    Err(error) => return Ok(Err(error)),
                }
            }
            status => anyhow::bail!("the server then answered {status}"),
        };
        anyhow::ensure!(unchanged, "the file changed meanwhile");
        self.response = response;
        Ok(Ok(()))
    }

    fn recover(&mut self, mut error: io::Error) -> anyhow::Result<()> {
        while self.failures < self.retries {
            std::thread::sleep(Client::pause(self.failures));
            self.failures += 1;
            match self.reconnect()? {
                Ok(()) => return Ok(()),
                Err(again) => error = again,
            }
        }
        anyhow::bail!("{}", root_cause(&error))
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The count of retries starts again after this many bytes, so a long download survives many
        // breaks.
        const EARNS_NEW_TRIES: u64 = 16 << 20;
        loop {
            match self.response.read(buffer) {
                Ok(size) => {
                    self.checksum.update(&buffer[..size]);
                    let before = self.received;
                    self.received += size as u64;
                    if before / EARNS_NEW_TRIES < self.received / EARNS_NEW_TRIES {
                        self.failures = 0;
                    }
                    return Ok(size);
                }
                Err(error) => self.recover(error).map_err(|error| {
                    let received = super::bytes(self.received);
                    io::Error::other(format!("the download broke off after {received}: {error:#}"))
                })?,
            }
        }
    }
}

fn version(response: &Response) -> [Option<String>; 2] {
    [ETAG, LAST_MODIFIED].map(|name| header(response, name).map(str::to_owned))
}

/// Hashes what is read or written through it.
pub struct Hashing<R> {
    inner: R,
    sha256: Sha256,
    size: u64,
}

impl<R> Hashing<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, sha256: Sha256::new(), size: 0 }
    }

    /// Reads what is left, and gives the hash of it all.
    pub fn finish(mut self) -> io::Result<FileHash>
    where
        R: Read,
    {
        io::copy(&mut BufReader::with_capacity(1 << 16, &mut self), &mut io::sink())?;
        Ok(self.so_far())
    }

    pub fn so_far(&self) -> FileHash {
        let sha256 = self.sha256.clone().finalize();
        FileHash {
            sha256: sha256.iter().map(|byte| format!("{byte:02x}")).collect(),
            size: self.size,
        }
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.inner.read(buffer)?;
        self.sha256.update(&buffer[..size]);
        self.size += size as u64;
        Ok(size)
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = self.inner.write(bytes)?;
        self.sha256.update(&bytes[..size]);
        self.size += size as u64;
        Ok(size)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl FileHash {
    pub fn of(bytes: &[u8]) -> Self {
        Hashing {
            inner: io::empty(),
            sha256: Sha256::new_with_prefix(bytes),
            size: bytes.len() as u64,
        }
        .so_far()
    }
}
