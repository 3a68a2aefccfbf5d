//! `lock` against apt itself, on seeded lists of Debian's real packages.

use std::collections::BTreeSet;
use std::process::Command;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{locking, set_of};
use crate::support::Run;
use crate::support::lab::{self, Engine};

/// Each list is one package of these, which real images install, and two of any kind.
const COMMON: [&str; 12] = [
    "build-essential",
    "cmake",
    "curl",
    "ffmpeg",
    "git",
    "libgl1",
    "libopenblas-dev",
    "libopenmpi-dev",
    "libssl-dev",
    "openssh-client",
    "python3-dev",
    "r-base-core",
];
/// With its cache, apt answers in a fraction of a second.
const APT: &str =
    "echo 'Dir::Cache::pkgcache \"pkgcache.bin\";' >/etc/apt/apt.conf.d/zz; apt-get -qq update";

fn agrees_with_apt(system: &str, image: &str, count: usize) {
    let names =
        Engine::Docker.run(image, &format!("{APT}; apt-cache pkgnames | sort")).exits(0).stdout;
    let names = Vec::from_iter(names.lines());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut pick = |from: &[&'static str], all: &[&str]| {
        let mut any = |length: usize| random.next_u32() as usize % length;
        BTreeSet::from(
            [from[any(from.len())], all[any(all.len())], all[any(all.len())]].map(str::to_owned),
        )
    };
    // A few lists cannot be installed at all.
    let lists =
        Vec::from_iter((0..count + count / 10).map(|_| Vec::from_iter(pick(&COMMON, &names))));
    let simulate = |list: &Vec<String>| {
        format!(
            "apt-get -s -o APT::Get::Upgrade-By-Source-Package=false --no-install-recommends install {} | \
             sed -n 's/^Inst \\([^ ]*\\) [^(]*(\\([^ ]*\\).*/\\1=\\2/p' | xargs",
            list.join(" ")
        )
    };
    let script = format!("{APT}\n{}", Vec::from_iter(lists.iter().map(simulate)).join("\n"));
    let answers = Engine::Docker.run(image, &script).exits(0).stdout;
    let cases =
        Vec::from_iter(lists.iter().zip(answers.lines()).filter(|it| !it.1.is_empty()).take(count));
    assert_eq!(cases.len(), count);

    let table = |(at, (list, _)): (usize, &(&Vec<String>, &str))| {
        format!("[images.i{at}]\nbase = '{image}'\nmatrix.os = '{system}'\napt = {list:?}\n")
    };
    let project = locking(&String::from_iter(cases.iter().enumerate().map(table)));
    project.run(&["lock"]).exits(0);
    let set = set_of(&project, image);
    let all = |key: &str| set[key].as_array().unwrap().iter();
    let mut differences = Vec::new();
    for (list, answer) in cases {
        let locked = all("lists").find(|it| it["asked"] == serde_json::json!(list)).unwrap();
        let with_version = |name: &serde_json::Value| {
            let package = all("packages").find(|it| it["name"] == *name).unwrap();
            format!("{}={}", name.as_str().unwrap(), package["version"].as_str().unwrap())
        };
        let ours =
            BTreeSet::from_iter(locked["takes"].as_array().unwrap().iter().map(with_version));
        let theirs = BTreeSet::from_iter(answer.split(' ').map(str::to_owned));
        if ours != theirs {
            let only = [ours.difference(&theirs), theirs.difference(&ours)].map(Vec::from_iter);
            differences.push(format!("{list:?}: only lock {:?}, only apt {:?}", only[0], only[1]));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
#[ignore = "needs the lab"]
fn lock_chooses_as_apt_does() {
    agrees_with_apt("debian12", &lab::base(), 20);
}

mod large {
    use super::*;

    fn base(system: &str) -> String {
        lab::install("debians");
        let image = format!("{}/{system}:1", lab::registry());
        let script = format!(
            "docker import --change 'ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin' \"$LAB_CACHE/{system}/rootfs.tar\" {image}
             docker push {image}"
        );
        Run::of(Command::new("sh").args(["-ec", &script])).exits(0);
        image
    }

    #[test]
    #[ignore = "needs the lab"]
    fn on_debian_12() {
        agrees_with_apt("debian12", &lab::base(), 100);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn on_debian_11_and_13_whose_images_then_build() {
        for system in ["debian11", "debian13"] {
            let image = base(system);
            agrees_with_apt(system, &image, 100);
            let project = locking(&format!(
                "[systems.{system}]\nimage = '{image}'\n[images.a]\napt = ['openssh-client']\n\
                 matrix = {{ os = '{system}', flavor = 'devel' }}\nproof = 'gcc --version && ssh -V'"
            ));
            project.settle(&["--update"]);
            lab::build(&project, Engine::Docker, &["--verify-reproducible", "--no-load"]).exits(0);
        }
    }
}
