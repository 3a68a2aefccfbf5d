//! A stand-in for GitHub's API, and the `ci` steps against it.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::recipes::in_the_lab;
use crate::support::git::{commit, committed, git};
use crate::support::server::{Reply, Request, Server};
use crate::support::{Project, Run};

pub const TOKEN: &str = "token-of-the-job";

#[derive(Default)]
pub struct State {
    pub comments: Mutex<Vec<Value>>,
    pub pulls: Mutex<Vec<Value>>,
    /// As for a pull request from a fork.
    pub read_only: AtomicBool,
}

pub struct GitHub {
    server: Server,
    pub state: Arc<State>,
}

impl GitHub {
    pub fn start() -> Self {
        let state = Arc::new(State::default());
        let shared = state.clone();
        Self { server: Server::start(move |request| answer(&shared, request)), state }
    }

    /// The variables of a job for pull request 7, the token aside.
    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("GITHUB_API_URL", self.server.url("")).env("GITHUB_REPOSITORY", "acme/images");
        command.env("GITHUB_REF", "refs/pull/7/merge").env("GITHUB_REF_NAME", "main");
        command
            .env_remove("GITHUB_EVENT_PATH")
            .env_remove("GITHUB_OUTPUT")
            .env_remove("GITHUB_STEP_SUMMARY")
    }

    fn run(&self, project: &Project, args: &[&str]) -> Run {
        let mut command = project.command(args);
        Run::of(
            self.configure(&mut command)
                .env("GITHUB_TOKEN", TOKEN)
                .env("GITHUB_STEP_SUMMARY", project.path(".git/summary")),
        )
    }
}

fn answer(state: &State, request: &Request) -> Reply {
    if request.header("authorization") != format!("Bearer {TOKEN}") {
        return Reply::status(401);
    }
    if request.method != "GET" && state.read_only.load(Ordering::SeqCst) {
        return Reply::status(403).body(r#"{"message": "Resource not accessible by integration"}"#);
    }
    let path: Vec<&str> =
        request.path.strip_prefix("/repos/acme/images/").unwrap_or_default().split('/').collect();
    let (mut items, id) = match path[..] {
        ["issues", "7", "comments"] => (state.comments.lock().unwrap(), None),
        ["issues", "comments", id] => (state.comments.lock().unwrap(), id.parse::<usize>().ok()),
        ["pulls"] => (state.pulls.lock().unwrap(), None),
        ["pulls", id] => (state.pulls.lock().unwrap(), id.parse().ok()),
        _ => return Reply::status(404),
    };
    let id = match (request.method.as_str(), id) {
        ("PATCH", Some(id)) => id,
        ("POST", None) => {
            let id = items.len() + 1;
            items.push(
                json!({ "id": id, "number": id, "state": "open", "user": { "type": "Bot" } }),
            );
            id
        }
        _ => {
            let page = request
                .query
                .split('&')
                .find_map(|pair| pair.strip_prefix("page=")?.parse().ok())
                .unwrap_or(1_usize);
            return Reply::json(
                &items
                    .iter()
                    .filter(|item| item["state"] != "closed")
                    .skip((page - 1) * 100)
                    .take(100)
                    .cloned()
                    .collect(),
            );
        }
    };
    let fields: serde_json::Map<String, Value> = serde_json::from_slice(&request.body).unwrap();
    items[id - 1].as_object_mut().unwrap().extend(fields);
    Reply::json(&items[id - 1])
}

const MATRIX: &str = "[images.cuda.matrix]\ncuda = \"10.0\"\n";

#[test]
fn one_comment_is_updated_in_place_and_nobody_elses_is_touched() {
    let (project, github) = (committed(MATRIX), GitHub::start());
    let theirs = (1..=130).map(
        |id| json!({ "id": id, "body": "<!-- imagegen diff --> mine", "user": { "type": "User" } }),
    );
    github.state.comments.lock().unwrap().extend(theirs);
    let comment = || github.run(&project, &["ci", "comment", "--base", "HEAD"]).exits(0);
    comment().says("no comment");
    for (from, to, driver) in [("10.0", "10.1", "418.39"), ("10.1", "10.2", "440.33")] {
        project.edit("matrix.toml", from, to);
        comment();
        let comments = github.state.comments.lock().unwrap();
        assert_eq!(comments.len(), 131);
        assert!(comments[130]["body"].as_str().unwrap().contains(driver));
        assert_eq!(comments[0]["body"], "<!-- imagegen diff --> mine");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_change_to_the_projects_source_alone_gets_a_comment() {
    let project = in_the_lab("[images.a]\nmatrix.os = 'debian12'\nproject = 'app'\n");
    project.write(
        "app/pyproject.toml",
        "[project]\nname = 'app'\nversion = '1'\n[tool.uv]\npackage = false\n",
    );
    project.write("app/main.py", "print(1)");
    project.run(&["lock"]).exits(0);
    commit(&project);
    project.write("app/main.py", "print(2)");
    let github = GitHub::start();
    github.run(&project, &["ci", "comment", "--base", "HEAD"]).exits(0);
    assert!(
        github.state.comments.lock().unwrap()[0]["body"]
            .as_str()
            .unwrap()
            .contains("1 tag changed")
    );
}

#[test]
fn a_fork_gets_the_summary_and_no_failure() {
    let (project, github) = (committed(MATRIX), GitHub::start());
    github.state.read_only.store(true, Ordering::SeqCst);
    project.edit("matrix.toml", "10.0", "10.1");
    github.run(&project, &["ci", "comment", "--base", "HEAD"]).exits(0).says("job summary");
    assert!(project.read(".git/summary").contains("418.39"));
}

#[test]
fn one_pull_request_is_opened_updated_and_closed() {
    let (project, github, origin) = (committed(MATRIX), GitHub::start(), Project::empty());
    git(origin.root(), &["init", "--quiet", "--bare"]);
    git(project.root(), &["remote", "add", "origin", origin.root().to_str().unwrap()]);
    let propose = || github.run(&project, &["ci", "propose"]);
    propose().exits(0).says("up to date");
    github.run(&project, &["ci", "propose", "--branch", "main"]).exits(2).says("overwritten");

    project.write("unrelated", "stays out of the commit");
    for (from, to, said) in [("10.0", "10.1", "opened"), ("10.1", "10.2", "updated")] {
        project.edit("matrix.toml", from, to);
        propose().exits(2).says("imagegen render");
        project.run(&["render"]).exits(0);
        propose().exits(0).says(said);
        let files = git(origin.root(), &["ls-tree", "-r", "--name-only", "imagegen/update"]);
        assert!(
            files.contains(&format!("cuda/{to}/"))
                && !files.contains("cuda/10.0/")
                && !files.contains("unrelated"),
            "{files}"
        );
    }
    assert_eq!(git(project.root(), &["diff", "--cached", "--name-only"]), "");
    commit(&project);
    propose().exits(0);
    let pulls = github.state.pulls.lock().unwrap();
    assert_eq!(
        (pulls.len(), &pulls[0]["base"], &pulls[0]["state"]),
        (1, &json!("main"), &json!("closed"))
    );
    assert!(pulls[0]["body"].as_str().unwrap().contains("440.33"));
}

#[test]
fn jobs_stay_under_githubs_limits_and_hold_every_tag_once() {
    let values: Vec<String> = (0..300).map(|number| format!("\"v{number}\"")).collect();
    let project = Project::with_matrix(&format!(
        "budget.time = \"1h\"\n{MATRIX}vars.n = [{}]\n",
        values.join(", ")
    ));
    let report = project.json(&["ci", "jobs"]);
    let jobs = report["jobs"].as_array().unwrap();
    let mut tags = std::collections::BTreeSet::new();
    for job in jobs {
        let own = job["tags"].as_array().unwrap();
        assert_eq!(job["minutes"], own.len() * 60 + 15);
        assert!(own.iter().all(|tag| tags.insert(tag.to_string())));
    }
    assert!(jobs.len() <= 256 && tags.len() == 300);

    project.edit(
        "matrix.toml",
        "budget.time",
        "ci = { install = \"true\", shards = 2 }\nbudget.time",
    );
    Run::of(project.command(&["ci", "jobs"]).env_remove("RUNNER_ENVIRONMENT"))
        .exits(0)
        .says("2/2")
        .says("more than the 360 minutes");
}
