//! The little of GitHub's API that the workflows use, set up from the variables of a job.

use std::io::Write;

use anyhow::{Context, Result, bail};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::input::variable;
use crate::net::Client;

const PAGE: usize = 100;
const MOST_PAGES: usize = 50;

/// The token may read but not do this, as for a pull request from a fork.
#[derive(Debug, thiserror::Error)]
#[error("GitHub refused: {0}")]
pub struct Forbidden(String);

pub struct GitHub {
    client: Client,
    /// The API's address of the repository.
    base: String,
    owner: String,
    pub token: String,
}

/// Appends to the file that a variable such as `GITHUB_OUTPUT` names, if it is set.
pub fn append(name: &str, text: &str) -> Result<()> {
    let Some(path) = variable(name) else { return Ok(()) };
    let file = std::fs::OpenOptions::new().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write to {path}"))
}

/// The number of the pull request that started this job.
pub fn pull_request_of_event() -> Option<u64> {
    let from_event = || {
        let event: Value =
            serde_json::from_slice(&std::fs::read(variable("GITHUB_EVENT_PATH")?).ok()?).ok()?;
        event["pull_request"]["number"].as_u64()
    };
    from_event().or_else(|| {
        variable("GITHUB_REF")?.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok()
    })
}

impl GitHub {
    pub fn from_environment() -> Result<Self> {
        let needed = |name: &str| {
            variable(name).with_context(|| format!("{name} is not set; GitHub Actions provides it"))
        };
        let repository = needed("GITHUB_REPOSITORY")?;
        let api = variable("GITHUB_API_URL").unwrap_or_else(|| "https://api.github.com".to_owned());
        Ok(Self {
            client: Client::new()?,
            base: format!("{}/repos/{repository}", api.trim_end_matches('/')),
            owner: repository.split('/').next().unwrap_or_default().to_owned(),
            token: needed("GITHUB_TOKEN")?,
        })
    }

    fn call(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: Option<&Value>,
    ) -> Result<Value> {
        let mut client = self.client.clone();
        if method == Method::POST {
            // A second try could post twice.
            client.retries = 0;
        }
        let response = client.send(method.clone(), &format!("{}{path}", self.base), |request| {
            let request = request
                .bearer_auth(&self.token)
                .header("Accept", "application/vnd.github+json")
                .query(query);
            match body {
                Some(body) => request.json(body),
                None => request,
            }
        })?;
        let status = response.status();
        let answer: Option<Value> = response.json().ok();
        let reason = answer
            .as_ref()
            .and_then(|answer| answer["message"].as_str())
            .unwrap_or("no reason given");
        match status {
            StatusCode::FORBIDDEN => Err(Forbidden(reason.to_owned()).into()),
            _ if !status.is_success() => {
                bail!("GitHub answered {status} to {method} {path}: {reason}")
            }
            _ => answer.with_context(|| format!("GitHub's answer to {method} {path} is not JSON")),
        }
    }

    /// The comment that starts with `marker`. One that a person wrote is never taken for it.
    pub fn find_comment(&self, pull_request: u64, marker: &str) -> Result<Option<u64>> {
        let path = format!("/issues/{pull_request}/comments");
        for page in 1..=MOST_PAGES {
            let query = [("per_page", &*PAGE.to_string()), ("page", &*page.to_string())];
            let answer = self.call(Method::GET, &path, &query, None)?;
            let comments = answer.as_array().map_or(&[][..], Vec::as_slice);
            let ours = comments.iter().find(|comment| {
                comment["user"]["type"] != "User"
                    && comment["body"].as_str().is_some_and(|body| body.starts_with(marker))
            });
            if ours.is_some() || comments.len() < PAGE {
                return Ok(ours.and_then(|comment| comment["id"].as_u64()));
            }
        }
        Ok(None)
    }

    pub fn write_comment(
        &self,
        pull_request: u64,
        existing: Option<u64>,
        body: &str,
    ) -> Result<()> {
        let (method, path) = match existing {
            Some(id) => (Method::PATCH, format!("/issues/comments/{id}")),
            None => (Method::POST, format!("/issues/{pull_request}/comments")),
        };
        self.call(method, &path, &[], Some(&json!({ "body": body }))).map(drop)
    }

    pub fn open_pull_request(&self, branch: &str) -> Result<Option<u64>> {
        let query = [("state", "open"), ("head", &*format!("{}:{branch}", self.owner))];
        Ok(self.call(Method::GET, "/pulls", &query, None)?[0]["number"].as_u64())
    }

    /// Opens a pull request or changes one, and gives its number.
    pub fn write_pull_request(&self, existing: Option<u64>, fields: &Value) -> Result<Option<u64>> {
        let (method, path) = match existing {
            Some(number) => (Method::PATCH, format!("/pulls/{number}")),
            None => (Method::POST, "/pulls".to_owned()),
        };
        Ok(self.call(method, &path, &[], Some(fields))?["number"].as_u64().or(existing))
    }
}
