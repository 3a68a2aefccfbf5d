//! The rendered workflows: what they say, and their `run:` steps run.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

use super::github::{GitHub, TOKEN};
use crate::support::git::{commit, committed, git};
use crate::support::lab::{self, Engine, PrivateRegistry};
use crate::support::{IMAGEGEN, Project, Run, repository};

const NAMES: [&str; 3] = ["review", "publish", "update"];
const MATRIX: &str = "registry = \"ghcr.io/acme\"\n[ci]\ninstall = \"true\"\n[images.cuda.matrix]\ncuda = \"12.4\"\n";

fn path(name: &str) -> String {
    format!(".github/workflows/imagegen-{name}.yml")
}

fn workflow(project: &Project, name: &str) -> Yaml {
    YamlLoader::load_from_str(&project.read(&path(name))).unwrap().remove(0)
}

fn entries(table: &Yaml) -> impl Iterator<Item = (&str, &Yaml)> {
    table.as_hash().into_iter().flatten().map(|(key, value)| (key.as_str().unwrap(), value))
}

fn steps(job: &Yaml) -> &[Yaml] {
    job["steps"].as_vec().unwrap()
}

#[test]
fn they_come_and_go_with_the_ci_table_and_drift_is_noticed() {
    let project = committed(MATRIX);
    project.write(".github/workflows/own.yml", "# Not imagegen's.\n");
    project.edit(&path("publish"), "fail-fast: false", "fail-fast: true");
    project.run(&["render", "--check"]).exits(1).says("imagegen-publish.yml");
    project.edit("matrix.toml", "[ci]\ninstall = \"true\"\n", "");
    project.run(&["render"]).exits(0);
    assert_eq!(std::fs::read_dir(project.path(".github/workflows")).unwrap().count(), 1);
}

#[test]
fn actions_are_pinned_permissions_are_least_and_no_expression_reaches_a_shell() {
    let project = committed(MATRIX);
    let mut writes = Vec::new();
    for name in NAMES {
        let workflow = workflow(&project, name);
        assert_eq!(workflow["permissions"].as_hash().map(|table| table.len()), Some(0));
        assert!(!project.read(&path(name)).contains("pull_request_target:\n"));
        for (job_name, job) in entries(&workflow["jobs"]) {
            let granted =
                entries(&job["permissions"]).filter(|(_, level)| level.as_str() == Some("write"));
            writes.extend(granted.map(|(scope, _)| format!("{job_name} {scope}")));
            for step in steps(job) {
                assert!(step["run"].as_str().is_none_or(|script| !script.contains("${{")));
                assert!(
                    step["uses"].as_str().is_none_or(|action| action
                        .split_once('@')
                        .unwrap()
                        .1
                        .len()
                        == 40)
                );
            }
        }
    }
    assert_eq!(
        writes,
        ["review pull-requests", "publish packages", "update contents", "update pull-requests"]
    );
}

#[test]
fn the_install_command_stays_one_shell_step() {
    let project = committed(
        &MATRIX.replace("\"true\"", "'''echo \"a: b\" # c\n- run: ${{ github.head_ref }}'''"),
    );
    let workflow = workflow(&project, "review");
    let install = steps(&workflow["jobs"]["review"])[1]["run"].as_str().unwrap();
    assert_eq!(install, "echo \"a: b\" # c\n- run: ${{ '${{' }} github.head_ref }}");
}

#[test]
fn a_schedule_that_github_would_refuse_is_an_error() {
    for (schedule, advice) in [("@weekly", "five cron fields"), ("17 24 * * 1", "hour")] {
        let project = Project::with_matrix(
            &MATRIX.replace("[ci]", &format!("[ci]\nschedule = \"{schedule}\"")),
        );
        project.run(&["render"]).exits(2).says("matrix.toml:4").says(advice);
    }
}

/// Has `check` read this repository's workflows, and those of matrices that render different ones.
fn check_all(check: impl Fn(&Path)) {
    let both = "[images.cuda]\nplatforms = ['linux/amd64', 'linux/arm64']\n[images.cuda.matrix]";
    for matrix in [
        MATRIX.to_owned(),
        MATRIX.replace("ghcr.io/acme", "registry.example:5000/acme"),
        MATRIX.replace("[images.cuda.matrix]", both) + "[publish]\nsign = 'keyless'\n",
    ] {
        check(committed(&matrix).root());
    }
    check(repository());
}

#[test]
#[ignore = "needs the lab"]
fn they_pass_actionlint_and_so_do_this_repositorys() {
    check_all(|root| drop(Run::of(Command::new("actionlint").current_dir(root)).exits(0)));
}

mod large {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn they_pass_zizmor_and_so_do_this_repositorys() {
        check_all(|root| {
            let mut zizmor = lab::release_tool("zizmor");
            zizmor.args(["--offline", "--strict-collection", ".github/workflows"]);
            Run::of(zizmor.current_dir(root)).exits(0);
        });
    }
}

#[test]
fn the_build_jobs_install_imagegen_only_if_the_first_jobs_copy_does_not_work() {
    let github = GitHub::start();
    // It calls a file of its own job, which no later job has.
    let wrapper = format!(
        r#"ln -s {IMAGEGEN} real; printf '#!/bin/sh\nexec %s/real "$@"' "$PWD" >imagegen; chmod +x imagegen"#
    );
    for (install, times) in [(format!("ln -s {IMAGEGEN} ."), 1), (wrapper, 3)] {
        let origin = committed(&format!(
            "ci.install = '''cd \"$RUNNER_TEMP\"; {install}; echo INSTALLED'''\n\
             images.cuda.matrix.cuda = ['12.4', '12.6']\nimages.cuda.env.A = 'old'\n"
        ));
        origin.edit("matrix.toml", "old", "new");
        commit(&origin);
        // No engine is needed to see which imagegen the build jobs get.
        origin.edit(
            &path("review"),
            "run: imagegen build",
            "run: imagegen --version && echo BUILT",
        );
        let runner = Runner { origin: &origin, github: &github, docker_config: origin.root() };
        let log = runner.run("review");
        assert_eq!((log.matches("INSTALLED").count(), log.matches("BUILT").count()), (times, 2));
    }
}

#[test]
fn the_arm_jobs_take_the_binary_that_the_arm_runner_installed() {
    let project = committed(&MATRIX.replace("[ci]", "[ci]\narm-runner = 'grace'").replace(
        "[images.cuda.matrix]",
        "[images.cuda]\nplatforms = ['linux/arm64']\n[images.cuda.matrix]",
    ));
    let artifact = |job: &Yaml| {
        steps(job).iter().find_map(|step| step["with"]["name"].as_str()).unwrap().to_owned()
    };
    for (name, first, builds) in [("review", "review", "build"), ("publish", "plan", "publish")] {
        let jobs = &workflow(&project, name)["jobs"];
        let (arm, own) = (artifact(&jobs["install-arm"]), artifact(&jobs[first]));
        assert_ne!(arm, own);
        assert_eq!(jobs["install-arm"]["runs-on"].as_str(), Some("grace"));
        assert_eq!(jobs[builds]["needs"][1].as_str(), Some("install-arm"));
        assert!(artifact(&jobs[builds]).contains(&format!("'linux/arm64' && '{arm}' || '{own}'")));
    }
}

/// What a job's steps have put into one of the runner's files.
fn written(temp: &Project, name: &str) -> String {
    std::fs::read_to_string(temp.path(name)).unwrap_or_default()
}

/// Runs a workflow's `run:` steps as a runner would, each job in a fresh shallow clone.
struct Runner<'a> {
    origin: &'a Project,
    github: &'a GitHub,
    docker_config: &'a Path,
}

impl Runner<'_> {
    /// What every step printed, and every job's summary.
    fn run(&self, name: &str) -> String {
        let (mut log, mut shared_out) = (String::new(), Value::Null);
        let artifacts = Project::empty();
        for (_, job) in entries(&workflow(self.origin, name)["jobs"]) {
            let shards = match job["strategy"].is_badvalue() {
                true => vec![Value::Null],
                false => shared_out.as_array().unwrap().clone(),
            };
            for shard in shards {
                let temp = Project::empty();
                log +=
                    &self.job(job, shard["shard"].as_str().unwrap_or_default(), &temp, &artifacts);
                log += &written(&temp, "summary");
                if let Some(jobs) = written(&temp, "output").strip_prefix("jobs=") {
                    shared_out = serde_json::from_str(jobs).unwrap();
                }
            }
        }
        log
    }

    fn job(&self, job: &Yaml, shard: &str, temp: &Project, artifacts: &Project) -> String {
        let context = BTreeMap::from([
            ("${{ github.token }}", TOKEN),
            ("${{ matrix.shard }}", shard),
            // This runner stops at a step that fails.
            ("${{ steps.update.outcome }}", "success"),
            ("${{ secrets.REGISTRY_USERNAME }}", "lab"),
            ("${{ secrets.REGISTRY_PASSWORD }}", PrivateRegistry::PASSWORD),
        ]);
        let (checkout, mut log) = (Project::empty(), String::new());
        for step in steps(job) {
            let is_skipped = match step["if"].as_str() {
                None | Some("${{ !cancelled() }}") => false,
                Some("failure()") => true,
                Some("steps.jobs.outputs.jobs != '[]'") => written(temp, "output") == "jobs=[]\n",
                Some("steps.copy.outputs.works != 'true'") => {
                    written(temp, "output") == "works=true\n"
                }
                Some(other) => panic!("the runner does not know the condition {other}"),
            };
            if is_skipped {
                continue;
            }
            let uses =
                |action: &str| step["uses"].as_str().is_some_and(|it| it.starts_with(action));
            let with =
                |key: &str| step["with"][key].as_str().unwrap().replace("${{ runner.temp }}/", "");
            // An artifact keeps a file's name and bytes, and not its mode.
            if uses("actions/upload-artifact@") {
                let file = temp.path(&with("path"));
                let name = format!("{}/{}", with("name"), file.file_name().unwrap().display());
                artifacts.write(&name, std::fs::read(file).unwrap());
            }
            if uses("actions/download-artifact@") {
                let mut copy = Command::new("cp");
                copy.arg("-R").arg(artifacts.path(&with("name"))).arg(temp.path(&with("path")));
                Run::of(&mut copy).exits(0);
            }
            if uses("actions/checkout@") {
                let depth =
                    format!("--depth={}", step["with"]["fetch-depth"].as_i64().unwrap_or(1));
                git(
                    checkout.root(),
                    &[
                        "clone",
                        "--quiet",
                        &depth,
                        &format!("file://{}", self.origin.root().display()),
                        ".",
                    ],
                );
            }
            let Some(script) = step["run"].as_str() else { continue };
            let mut command = Command::new("bash");
            self.github.configure(command.args(["-e", "-c", script]).current_dir(checkout.root()));
            for (name, value) in entries(&job["env"]).chain(entries(&step["env"])) {
                let value = value.as_str().unwrap();
                command.env(name, if value.contains("${{") { context[value] } else { value });
            }
            let added = written(temp, "path").replace('\n', ":");
            command.env("PATH", format!("{added}{}:{}", temp.root().display(), lab::var("PATH")));
            command
                .env("RUNNER_TEMP", temp.root())
                .env("RUNNER_ENVIRONMENT", "self-hosted")
                .env("GITHUB_ACTIONS", "true");
            command.env("GITHUB_PATH", temp.path("path"));
            command
                .env("GITHUB_OUTPUT", temp.path("output"))
                .env("GITHUB_STEP_SUMMARY", temp.path("summary"));
            let run = Run::of(command.env("DOCKER_CONFIG", self.docker_config)).exits(0);
            log += &(run.stdout + &run.stderr);
        }
        log
    }
}

#[test]
#[ignore = "needs the lab"]
fn their_steps_review_publish_and_update_for_real() {
    let (registry, github) = (PrivateRegistry::start(), GitHub::start());
    let base = format!("{}/{}:latest", lab::registry(), lab::unique("base"));
    let move_base = |version: &str| {
        let recipe = Project::empty();
        recipe.write("Dockerfile", format!("FROM {}\nLABEL version={version}\n", lab::base()));
        let _image = Engine::Docker.build(recipe.root(), &["--provenance=false", "--tag", &base]);
        Run::of(Command::new("docker").args(["push", &base])).exits(0);
    };
    move_base("1");
    let image = |name: &str| {
        format!(
            "[images.{name}]\nmatrix = {{ os = \"debian12\", cuda = \"none\" }}\nenv.NAME = \"{name} 1\"\n"
        )
    };
    let origin = Project::with_matrix(&format!(
        "registry = \"{}/team\"\nbudget.time = \"10m\"\nci.install = 'ln -s {IMAGEGEN} \"$RUNNER_TEMP\"'\n\
         systems.debian12.image = \"{base}\"\n{}{}",
        registry.address,
        image("kept"),
        image("edited"),
    ));
    origin.run(&["lock"]).exits(0);
    commit(&origin);
    origin.edit("matrix.toml", "edited 1", "edited 2");
    commit(&origin);
    // Logged in with a wrong password, so the workflow's own login has to work.
    let runner = Runner {
        origin: &origin,
        github: &github,
        docker_config: &registry.docker_config("wrong"),
    };
    let published = || {
        std::fs::read_dir(registry.storage().join("repositories/team"))
            .into_iter()
            .flatten()
            .count()
    };

    let log = runner.run("review");
    assert!(log.contains("edited:") && log.contains("### What this changes"), "{log}");
    assert!(!log.contains("kept:") && published() == 0, "{log}");
    assert!(
        github.state.comments.lock().unwrap()[0]["body"].as_str().unwrap().contains("edited 2")
    );

    runner.run("publish");
    assert_eq!(published(), 2);

    assert!(runner.run("update").contains("every pin is up to date"));
    move_base("2");
    runner.run("update");
    assert!(
        github.state.pulls.lock().unwrap()[0]["body"].as_str().unwrap().contains("2 tags changed")
    );
    assert!(
        git(origin.root(), &["diff", "--name-only", "main", "imagegen/update"])
            .contains("matrix.lock")
    );
}

#[test]
fn an_update_that_fails_and_moves_no_pin_leaves_the_pull_request_alone() {
    let project =
        Project::with_matrix("[images.a]\nmatrix.cuda = 'none'\n[ci]\ninstall = 'true'\n");
    commit(&project);
    project.write_program("bin/imagegen", "#!/bin/sh\necho \"$*\"\n");
    let update = workflow(&project, "update");
    let step = update["jobs"]["update"]["steps"].as_vec().unwrap().last().unwrap();
    let run = |outcome: &str| {
        let script = step["run"].as_str().unwrap();
        project.shell(&format!("PATH=$PWD/bin:$PATH UPDATE={outcome}\n{script}")).exits(0).stdout
    };
    assert_eq!([run("success"), run("failure")], ["ci propose\n", ""]);
    project.write("matrix.lock", "# one pin has moved");
    assert_eq!(run("failure"), "ci propose\n");
}

#[test]
fn ghcr_gets_its_label_and_other_registries_a_login_step() {
    let image = "[images.a]\nmatrix.cuda = 'none'\n[ci]\ninstall = 'true'\n";
    let unlinked = Project::with_matrix(&format!("registry = 'ghcr.io/acme'\n{image}"));
    unlinked.run(&["render"]).exits(0).says("set source =");
    let linked = Project::with_matrix(&format!(
        "registry = 'ghcr.io/acme'\nsource = 'https://github.com/acme/a'\n{image}"
    ));
    assert_eq!(linked.run(&["render"]).exits(0).stderr, "");
    assert!(
        linked
            .read("generated/a/cpu/Dockerfile")
            .contains(r#""org.opencontainers.image.source"="https://github.com/acme/a""#)
    );

    let keys = "login = 'get-token | docker login'\nlogin-secrets = ['CLOUD_KEY']\nid-token = true";
    let project = Project::with_matrix(&format!("registry = 'cloud.example'\n{image}{keys}"));
    project.run(&["render"]).exits(0);
    let text = project.read(".github/workflows/imagegen-publish.yml");
    let job = &yaml_rust2::YamlLoader::load_from_str(&text).unwrap()[0]["jobs"]["publish"];
    let mut steps = job["steps"].as_vec().unwrap().iter();
    let login =
        steps.find(|step| step["run"].as_str() == Some("get-token | docker login")).unwrap();
    assert_eq!(login["env"]["CLOUD_KEY"].as_str(), Some("${{ secrets.CLOUD_KEY }}"));
    assert_eq!(job["permissions"]["id-token"].as_str(), Some("write"));
    assert!(!text.contains("REGISTRY_PASSWORD"));
}

#[test]
fn a_matrix_below_the_top_of_its_repository_gets_no_workflows() {
    let project = Project::empty();
    git(project.root(), &["init", "-q"]);
    project.write("images/matrix.toml", "schema = 1\n[images.a]\n[ci]\ninstall = 'true'");
    project.run(&["-C", "images", "render"]).exits(0).says("`[ci]` has no effect");
    assert!(!project.path("images/.github").exists());
}
