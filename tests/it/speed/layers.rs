//! Each large package's layer depends on that package alone.

use std::collections::BTreeSet;

use crate::recipes::{in_the_lab, recipe_of};
use crate::support::Project;
use crate::support::git::commit_all;
use crate::support::lab::{self, Engine};

/// Builds an image, and gives the digests and sizes of its layers.
fn layers(project: &Project, engine: Engine, image: &str) -> BTreeSet<(String, u64)> {
    lab::build(project, engine, &[image, "--output", "out"]).exits(0);
    super::archived_layers(project, &format!("out/{image}/x.tar")).into_iter().collect()
}

#[test]
#[ignore = "needs the lab"]
fn images_share_a_big_wheel_and_a_small_bump_leaves_it_alone() {
    share_a_wheel(Engine::Docker, true);
}

fn share_a_wheel(engine: Engine, fast_export: bool) {
    // The second has other neighbours, and its proof tries the install.
    let project = in_the_lab(
        "[images.one]\ntag = 'x'\nmatrix = { os = 'debian12', python = '3.11' }\npip = ['numpy==2.3.3', 'idna==3.3']\n\
         [images.two]\ntag = 'x'\nmatrix = { os = 'debian12', python = '3.11' }\napt = ['bc']\n\
         pip = ['numpy==2.3.3', 'ruff==0.6.0', 'six']\nproof = '''\n\
         f2py -v; ruff --version; python -c 'import numpy; numpy.ones(2) @ numpy.ones(2)'\n\
         test -f $SITE_PACKAGES/numpy/__pycache__/__init__.cpython-311.pyc\n\
         pip show --files ruff | grep -F ../../../bin/ruff'''\n",
    );
    project.edit(
        "matrix.toml",
        "[images.one]",
        &format!("build.fast-export = {fast_export}\n[images.one]"),
    );
    project.settle(&[]);
    let (one, two) = (layers(&project, engine, "one"), layers(&project, engine, "two"));
    let large = |(_, size): &&(String, u64)| (15_000_000..19_000_000).contains(size);
    assert_eq!(one.intersection(&two).filter(large).count(), 1, "{engine:?}: {one:?} {two:?}");

    commit_all(project.root());
    project.edit("matrix.toml", "idna==3.3", "idna==3.5");
    project.settle(&[]);
    let estimate = project.json(&["diff"])["pulls"].clone();
    assert_eq!(estimate[0]["tags"], serde_json::json!(["one:x"]));
    let new: u64 = layers(&project, engine, "one").difference(&one).map(|it| it.1).sum();
    for bytes in [new, estimate[0]["bytes"].as_u64().unwrap()] {
        assert!((50_000..6_000_000).contains(&bytes), "{engine:?}: {bytes}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn templates_that_handle_wheels_keep_them_all_in_one_place() {
    let project = in_the_lab(
        "[images.a]\nmatrix = { os = 'debian12', python = '3.11' }\npip = ['numpy==2.3.3']\n",
    );
    let dockerfile = || project.read(&format!("{}/Dockerfile", recipe_of(&project).display()));
    assert!(
        dockerfile().contains("--mount=from=wheel-numpy") && dockerfile().contains("EXCEPT=numpy")
    );
    project.write(
        "templates/Dockerfile.j2",
        "{% block extra %}COPY --from=wheels /wheels /wheels\n{% endblock %}",
    );
    assert!(!dockerfile().contains("numpy"));
}

mod large {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn cuda_libraries_and_conda_packages_are_shared_too() {
        let image = |name: &str, libraries: &str, conda: &str| {
            format!(
                "[images.{name}]\ntag = 'x'\nprovider = 'wheels'\nlibraries = {libraries}\nconda = {conda}\n\
                 matrix = {{ os = 'debian12', cuda = '13.0', python = '3.12' }}\n"
            )
        };
        let project = in_the_lab(
            &(image("one", "['nvjitlink']", "[]")
                + &image("two", "['nvjitlink', 'nvtx']", "['jq']")),
        );
        project.settle(&[]);
        let [one, two] = ["one", "two"].map(|image| layers(&project, Engine::Docker, image));
        // The base, nvJitLink and Python.
        let shared = one.intersection(&two).filter(|(_, size)| *size > 20_000_000);
        assert!(shared.count() >= 3, "{one:?} {two:?}");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn buildah_shares_a_big_wheel_too() {
        share_a_wheel(Engine::Buildah, false);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn buildkits_own_export_shares_a_big_wheel_too() {
        share_a_wheel(Engine::Docker, false);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn buildahs_cache_tells_two_releases_of_a_wheel_apart() {
        let image = |name: &str, numpy: &str| {
            format!(
                "[images.{name}]\ntag = 'x'\nmatrix = {{ os = 'debian12', python = '3.11' }}\npip = ['numpy=={numpy}']\n"
            )
        };
        let project = in_the_lab(&(image("older", "2.3.2") + &image("newer", "2.3.3")));
        project.settle(&[]);
        let [older, newer, again] =
            ["older", "newer", "older"].map(|it| layers(&project, Engine::Buildah, it));
        assert!(older == again && older != newer);
    }
}
