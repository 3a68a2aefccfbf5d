//! The scripts that recipes hold in `tools/`, each run on its own.

use super::stand_ins::made_by;
use crate::support::lab::{self, Engine};
use crate::support::{Project, repository};

/// A folder that holds one tool, under the name that recipes give it.
fn with_tool(name: &str) -> Project {
    let project = Project::empty();
    let path = repository().join(format!("templates/recipe/tools/{name}.sh"));
    project.write_program(name, std::fs::read(path).unwrap());
    project
}

#[test]
fn an_archive_is_known_by_its_contents_only_where_one_is_expected() {
    let project = with_tool("unpack");
    project.write("v1", made_by("file top/word packed; tar -czf out top"));
    project.shell("IS_ARCHIVE=1 ./unpack v1 unpacked; ./unpack v1 copied").exits(0);
    assert_eq!(project.read("unpacked/word"), "packed\n");
    assert!(project.path("copied/v1").is_file());

    project.write("a.gz", made_by("echo text | gzip >out"));
    project.shell("IS_ARCHIVE=1 ./unpack a.gz a").exits(1).says("a.gz is not a tar or zip archive");
}

/// Runs a script on the lab's base, with one tool in `/tools`.
fn in_an_image(tool: &str, script: &str) -> String {
    let project = with_tool(tool);
    project.write("Dockerfile", format!("FROM {}\nCOPY {tool} /tools/\n", lab::base()));
    Engine::Docker.build(project.root(), &[]).run(script).exits(0).stdout
}

#[test]
#[ignore = "needs the lab"]
fn a_mirror_replaces_only_the_start_of_an_address() {
    let script = "MIRRORS=https://a.example/=http://m/ /tools/setup-fetch false || true
        printf '%s\\n' https://a.example/x 'deb https://a.example/ main' https://old.example/https://a.example/x |
          sed -f /tools/mirrors.sed";
    assert_eq!(
        in_an_image("setup-fetch", script),
        "http://m/x\ndeb http://m/ main\nhttps://old.example/https://a.example/x\n"
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_number_owns_its_folders_whether_or_not_the_system_has_that_user() {
    let script = "useradd --uid 1000 taken
        /tools/add-user 1000:100 /work /usr/local/
        /tools/add-user 1001:100 /etcd /etc/app
        stat -c %u:%g /work /usr/local /etcd; not test -e /etc/app";
    assert_eq!(in_an_image("add-user", script), "1000:100\n0:0\n1001:100\n");
}
