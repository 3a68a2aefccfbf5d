//! An HTTP client that retries.

use std::io::Read;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{HeaderName, RANGE, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Identity, Method, StatusCode, Url};

use super::error::{Error, root_cause};
use crate::input::number_variable;

const MOST_REDIRECTS: usize = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A server that asks for a longer pause has a quota that waiting will not refill.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// Cheap to clone; clones share connections.
#[derive(Clone)]
pub struct Client {
    proxied: Arc<OnceLock<reqwest::blocking::Client>>,
    direct: Arc<OnceLock<reqwest::blocking::Client>>,
    /// Beyond the system's own.
    certificates: Arc<Certificates>,
    /// How long a server may send nothing.
    pub patience: Duration,
    pub retries: u32,
}

/// What a private server needs for TLS.
#[derive(Default)]
pub struct Certificates {
    pub authorities: Vec<Certificate>,
    /// The client's own certificate, with its key.
    pub identity: Option<Identity>,
}

impl Client {
    /// Reads `IMAGEGEN_HTTP_TIMEOUT` and `IMAGEGEN_HTTP_RETRIES`, and touches no network yet.
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self {
            proxied: Arc::default(),
            direct: Arc::default(),
            certificates: Arc::default(),
            patience: Duration::from_secs(
                number_variable("IMAGEGEN_HTTP_TIMEOUT", 30)?.max(1).into(),
            ),
            retries: number_variable("IMAGEGEN_HTTP_RETRIES", 3)?,
        })
    }

    /// A client with the same settings, and connections of its own.
    pub fn trusting(&self, certificates: Certificates) -> Self {
        let (proxied, direct) = Default::default();
        Self { proxied, direct, certificates: certificates.into(), ..self.clone() }
    }

    /// Sends a request until it gets an answer that another try would not change. That answer may
    /// have any status. `prepare` adds headers and a body, afresh for each try.
    pub fn send(
        &self,
        method: Method,
        url: &str,
        prepare: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Error> {
        let address = Url::parse(url).map_err(|error| Error::invalid(url, error.to_string()))?;
        let http = self.transport(&address).map_err(|error| self.failure(url, &error))?;
        let mut failures = 0;
        loop {
            let result = prepare(http.request(method.clone(), address.clone())).send();
            let pause = match &result {
                Ok(response) if is_transient(response.status()) => {
                    Some(retry_after(response).unwrap_or(Self::pause(failures)))
                }
                Err(error) if !error.is_builder() && !error.is_redirect() => {
                    Some(Self::pause(failures))
                }
                _ => None,
            };
            match pause.filter(|pause| {
                failures < self.retries && !super::interrupted() && *pause <= LONGEST_PAUSE
            }) {
                Some(pause) => std::thread::sleep(pause),
                None => return result.map_err(|error| self.failure(url, &error)),
            }
            failures += 1;
        }
    }

    /// A GET that logs in with `~/.netrc`, unless the address has a login of its own.
    pub fn get(
        &self,
        url: &str,
        prepare: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Error> {
        let address = Url::parse(url).ok().filter(|url| url.username().is_empty());
        let login = address.and_then(|url| super::netrc::login(url.host_str()?));
        self.send(Method::GET, url, |request| match &login {
            Some((user, password)) => prepare(request.basic_auth(user, Some(password))),
            None => prepare(request),
        })
    }

    /// The body of a small UTF-8 file.
    pub fn get_text(&self, url: &str, limit: u64) -> Result<String, Error> {
        let mut text = String::new();
        let read = self.download(url)?.take(limit + 1).read_to_string(&mut text);
        read.map_err(|error| Error::unreachable(url, error.to_string()))?;
        if text.len() as u64 > limit {
            return Err(Error::invalid(url, format!("is larger than {}", super::bytes(limit))));
        }
        Ok(text)
    }

    /// Confirms that `url` can still be downloaded, and gives its size where the server tells it.
    pub fn probe(&self, url: &str) -> Result<Option<u64>, Error> {
        // Not HEAD: signed storage addresses often refuse it.
        let response = self.get(url, |request| request.header(RANGE, "bytes=0-0"))?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE => {
                let range = header(&response, reqwest::header::CONTENT_RANGE);
                Ok(range.and_then(|range| range.rsplit('/').next()?.parse().ok()))
            }
            status if status.is_success() => Ok(response.content_length()),
            _ => Err(Error::status(url, &response)),
        }
    }

    /// How long to wait after `failures` earlier failures.
    pub fn pause(failures: u32) -> Duration {
        FIRST_PAUSE * 2u32.pow(failures.min(6))
    }

    fn failure(&self, url: &str, error: &reqwest::Error) -> Error {
        if error.is_timeout() {
            return Error::unreachable(url, format!("no answer in {} s", self.patience.as_secs()));
        }
        Error::unreachable(url, root_cause(error))
    }

    fn transport(&self, url: &Url) -> reqwest::Result<&reqwest::blocking::Client> {
        let direct = url.host_str().is_some_and(is_loopback);
        let slot = if direct { &self.direct } else { &self.proxied };
        if let Some(http) = slot.get() {
            return Ok(http);
        }
        // An error only says that another thread installed it first.
        #[allow(
            deprecated,
            reason = "post-quantum key exchange needs AWS-LC, which is slow to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // The blocking client applies this timeout to each read, so long downloads are not cut off.
        let builder = reqwest::blocking::Client::builder()
            .user_agent(concat!("imagegen/", env!("CARGO_PKG_VERSION")))
            .timeout(self.patience)
            .referer(false)
            .redirect(redirects())
            .tls_certs_merge(self.certificates.authorities.clone());
        let builder = match self.certificates.identity.clone() {
            Some(identity) => builder.identity(identity),
            None => builder,
        };
        let http = if direct { builder.no_proxy() } else { builder }.build()?;
        Ok(slot.get_or_init(|| http))
    }
}

/// Whether `host`, without a port, is this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

/// reqwest itself drops `Authorization` when a redirect leaves the host.
fn redirects() -> Policy {
    Policy::custom(|attempt| {
        let was_secure = attempt.previous().iter().any(|url| url.scheme() == "https");
        if attempt.previous().len() > MOST_REDIRECTS {
            attempt.error("too many redirects")
        } else if was_secure && attempt.url().scheme() != "https" {
            attempt.error("it redirects from HTTPS to plain HTTP")
        } else {
            attempt.follow()
        }
    })
}

fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
}

pub fn retry_after(response: &Response) -> Option<Duration> {
    if let Ok(seconds) = header(response, RETRY_AFTER)?.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let wait = date(response, RETRY_AFTER)?.duration_since(Timestamp::now());
    Some(wait.try_into().unwrap_or_default())
}

pub(super) fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) fn date(response: &Response, name: HeaderName) -> Option<Timestamp> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header(response, name)?).ok()
}
