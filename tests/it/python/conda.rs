//! conda environment files.

use super::{built_twice, image, versions};
use crate::recipes::stand_ins::made_by;
use crate::recipes::{in_the_lab, recipe_of};
use crate::support::lab::{Engine, Served};
use crate::support::server::sha256;

/// A channel with one package, which installs the program `folder`.
fn channel(depends: &str) -> Served {
    let record = serde_json::json!({
        "name": "folder", "version": "1.0", "build": "0", "build_number": 0, "depends": [depends], "subdir": "noarch", "noarch": "generic",
    });
    let package = made_by(&format!(
        "file bin/folder '#!/bin/sh\necho folded'; chmod +x bin/folder; file info/files bin/folder
         file info/index.json '{record}'; tar -cjf out bin info"
    ));
    let (served, mut record) = (Served::new(), record);
    (record["sha256"], record["size"]) = (sha256(&package).into(), package.len().into());
    served.put("noarch/folder-1.0-0.tar.bz2", package);
    served.put(
        "noarch/repodata.json",
        serde_json::json!({ "packages": { "folder-1.0-0.tar.bz2": record } }).to_string(),
    );
    served.put("linux-64/repodata.json", "{}");
    served
}

#[test]
#[ignore = "needs the lab"]
fn a_package_that_needs_a_driver_says_how_to_name_cuda() {
    let served = channel("__cuda >=12");
    let keys = format!("conda-channels = ['{}']\nconda = ['folder']", served.url);
    let project = in_the_lab(&image(&keys));
    project.run(&["lock"]).exits(2).says("such as `cuda-version=12.9`");
    project.edit("matrix.toml", "['folder']", "['folder', 'cuda-version=12.9']");
    project.run(&["lock"]).exits(0);
}

mod large {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn an_environment_with_a_pip_part_and_a_second_channel_is_built() {
        let (served, address) = (channel("idna"), "https://conda.example/lab/");
        let project = in_the_lab(&image("conda-file = 'env/environment.yml'"));
        project.write(
            "matrix.toml",
            format!("{}'{address}' = '{}'\n", project.read("matrix.toml"), served.url),
        );
        project.write("env/more.txt", "requests\n");
        project.write(
            "env/environment.yml",
            format!(
                "name: fold\nchannels:\n  - {address}\n  - conda-forge\ndependencies:\n  - python=3.10\n  - folder\n  - idna=3.6\n\
                 \x20 - pip\n  - pip:\n    - -r more.txt\n    - six==1.16.0\nvariables:\n  FOLDS: 5\n"
            ),
        );
        recipe_of(&project);
        assert!(
            versions(&project).contains("requests") && !versions(&project).contains("idna"),
            "conda has installed idna"
        );
        let script = "folder; python -c 'import idna, requests, six, sys; print(idna.__version__, sys.version[:4])'; echo $FOLDS";
        assert_eq!(
            Engine::Docker.run(&built_twice(&project, Engine::Docker), script).exits(0).stdout,
            "folded\n3.6 3.10\n5\n"
        );
    }
}
