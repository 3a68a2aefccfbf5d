//! `[lock] system-packages = true`, against an archive that the tests change.

use super::archive::Archive;
use super::{LOCKED, locking, set_of, versions};
use crate::support::files::tree;
use crate::support::git::commit_all;
use crate::support::lab::{self, Engine, build};
use crate::support::{Project, Run};

fn stocked() -> Archive {
    let archive = Archive::new();
    archive.add("libtool1", "1.0", "Source: tool");
    archive.add("tool", "1.0", "Pre-Depends: libtool1 (= 1.0), core");
    archive.add("other", "1.0", "Depends: missing | tool");
    archive
}

#[test]
fn the_setting_waits_for_lock_and_a_bundle_waits_for_the_setting() {
    let image = "[images.a]\nmatrix.os = 'debian12'\napt = ['bc']\n";
    let project = Project::with_matrix(&format!("{LOCKED}{image}"));
    project
        .run(&["render"])
        .exits(1)
        .says("the lock lacks the system packages for debian:bookworm-slim");
    project.run(&["bundle", "--output", "out"]).exits(1).says("imagegen lock");
    project.run(&["sbom", "a"]).exits(1).says("imagegen lock");

    let project = Project::with_matrix(image);
    project.run(&["lock"]).exits(0).says("system-packages = true");
    project.run(&["bundle", "--output", "out"]).exits(2).says("system-packages = true");
    assert!(!project.path("out").exists());
}

#[test]
#[ignore = "needs the lab"]
fn packages_stay_until_they_are_updated() {
    let archive = stocked();
    let project = locking(&archive.image("a", "apt = ['other']\nmatrix.flavor = 'runtime'"));
    let locked = || versions(&project, &archive.base);
    project.settle(&[]);
    assert_eq!(locked(), "libtool1 1.0, other 1.0, tool 1.0");
    // Only the names of images hold an address.
    let debian =
        Engine::Docker.run(&lab::base(), "cut -d/ -f3 /etc/apt/sources.list").exits(0).stdout;
    let debian = format!("://{}", debian.trim());
    for (path, bytes) in tree(project.root()).into_iter().filter(|(path, _)| path != "matrix.toml")
    {
        let text = String::from_utf8(bytes).unwrap();
        assert!(!text.contains(&archive.served.url) && !text.contains(&debian), "{path}");
    }
    commit_all(project.root());

    archive.add("libtool1", "1.1", "Source: tool");
    archive.add("tool", "1.1", "Depends: libtool1 (= 1.1)");
    archive.add("other", "1.1", "Depends: tool");
    archive.add("core", "1.1", "");
    archive.add("plugin", "1.0", "Depends: libtool1 (>= 1.0)");
    project.edit("matrix.toml", "['other']", "['other', 'plugin']");
    project.run(&["render"]).exits(1);
    project.settle(&[]);
    assert_eq!(locked(), "libtool1 1.0, other 1.0, plugin 1.0, tool 1.0");

    project.settle(&["--update", "libtool1"]);
    assert_eq!(locked(), "libtool1 1.1, other 1.0, plugin 1.0, tool 1.1");
    project.run(&["diff"]).says("tool 1.0 to 1.1 in 1 tag").says("plugin 1.0 is new in 1 tag");
    project.run(&["lock", "--update", "plugn"]).exits(2).says("did you mean `plugin`");

    project.settle(&["--update"]);
    assert_eq!(locked(), "core 1.1, libtool1 1.1, other 1.1, plugin 1.0, tool 1.1");
    project.run(&["diff"]).says("core 1.0 to 1.1 in 1 tag");
    let before = project.read("matrix.lock");
    archive.shell("rm -r live/dists");
    project.settle(&[]);
    assert_eq!(project.read("matrix.lock"), before);

    build(&project, Engine::Docker, &[]).exits(0);
    let tag = project.json(&["list"])["tags"][0]["tag"].as_str().unwrap().to_owned();
    let run = Engine::Docker
        .run(&format!("a:{tag}"), "cat /usr/share/core /usr/share/tool; not ls /debs");
    assert_eq!(run.exits(0).stdout, "1.1\n1.1\n");
}

#[test]
#[ignore = "needs the lab"]
fn an_archive_that_is_not_what_was_signed_is_refused() {
    let archive = stocked();
    let project = locking(&archive.image("a", "apt = ['tool']"));
    let refused = |why: &str| {
        let mut lock = project.command(&["lock"]);
        Run::of(&mut lock).exits(2).says(why);
        assert!(!project.path("matrix.lock").exists());
    };
    archive.sign("other", "");
    refused("no good signature");
    archive.shell("rm live/dists/stable/InRelease");
    refused("no good signature");
    archive.shell("rm live/dists/stable/Release.gpg");
    refused("has no signature");
    archive.sign("own", "");
    archive.shell("sed -i s/stable/stabel/ live/dists/stable/InRelease");
    refused("no good signature");
    archive.sign("own", "Valid-Until: Sat, 01 Jan 2000 00:00:00 UTC");
    refused("expired");
    archive.sign("own", "");
    archive.shell("echo | xz >>live/dists/stable/main/binary-amd64/Packages.xz");
    refused("does not have the hash that was signed");

    // Ubuntu 14.04 has only the detached signature.
    archive.sign("own", "");
    archive.shell("rm live/dists/stable/InRelease");
    project.edit("matrix.toml", "['tool']", "['tol']");
    refused("did you mean `tool`");
    project.edit("matrix.toml", "['tol']", "['tool']");
    project.run(&["lock"]).exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn a_changed_file_is_refused_and_a_dropped_one_comes_from_the_snapshot() {
    let archive = stocked();
    let name = lab::unique("debs");
    let project = locking(&archive.image(&name, "apt = ['tool']"));
    project.settle(&[]);
    let verify = || project.run(&["lock", "--verify", "--quiet"]);

    archive.add("tool", "1.0", "Depends: core");
    project.run(&["lock", "--update", "tool"]).exits(2).says("tool_1.0_all.deb has changed");
    verify().exits(1).says("tool_1.0_all.deb").says("1 broken");
    build(&project, Engine::Buildah, &[]).exits(1);
    let log = tree(&project.path(".imagegen/logs")).into_values().next().unwrap();
    assert!(String::from_utf8_lossy(&log).contains("with the locked hash: pool/tool_1.0_all.deb"));

    archive.shell("rm live/pool/tool_1.0_all.deb");
    archive.remember(set_of(&project, &archive.base)["packages"][0]["date"].as_str().unwrap());
    verify().exits(0);
    let report = build(&project, Engine::Buildah, &[]).exits(0).json();
    let image = report["images"][0]["tag"].as_str().unwrap();
    Engine::Buildah.run(image, "dpkg --status tool").exits(0).says("Pre-Depends: libtool1");
}

#[test]
#[ignore = "needs the lab"]
fn what_a_template_installs_is_locked_too() {
    let archive = stocked();
    let project = locking(&archive.image("a", ""));
    let template = |step: &str| {
        project.write(
            "templates/Dockerfile.j2",
            format!("{{% block extra %}}\n{step}\n{{% endblock %}}\n"),
        );
    };
    template("RUN true");
    project.settle(&[]);
    template("{{ steps.apt(system, ['tool', 'libtool1']) }}");
    project.run(&["render"]).exits(2).says("libtool1, tool").says("imagegen lock");
    project.settle(&[]);
    assert_eq!(versions(&project, &archive.base), "libtool1 1.0, tool 1.0");
    build(&project, Engine::Docker, &["--no-load"]).exits(0);
    project.run(&["sbom", "a"]).exits(0).says("pkg:deb/debian/tool@1.0");

    template("RUN true");
    project.settle(&[]);
    assert_eq!(versions(&project, &archive.base), "");
}
