//! Python 2.7 and 3.5, which imagegen resolves by itself.

use super::{built_twice, image, versions};
use crate::recipes::{in_the_lab, recipe_of};
use crate::support::Project;
use crate::support::index::{Index, sdist, wheel};
use crate::support::lab::Engine;

fn old(keys: &str) -> Project {
    Project::with_matrix(&format!(
        "[images.a]\nmatrix = {{ os = 'ubuntu18.04', python = '2.7' }}\n{keys}"
    ))
}

#[test]
fn dependencies_are_resolved_as_of_a_date() {
    let index = Index::new();
    index.add(
        "top",
        "1.0",
        &["base<2", "backport ; python_version < '3'", "modern ; python_version >= '3'"],
    );
    index.put(wheel("top", "2.0", "Requires-Dist: base"), "2019-12-01");
    index.put(wheel("top", "3.0", ""), "2022-01-01");
    for version in ["1.0", "1.5", "2.0", "2.1rc1"] {
        index.add("base", version, &[]);
    }
    index.put(
        sdist(
            "backport",
            "1.0",
            "file backport.egg-info/PKG-INFO; file backport.egg-info/requires.txt leaf",
        ),
        "2018-01-01",
    );
    ["leaf", "setuptools", "wheel"].iter().for_each(|name| drop(index.add(name, "1.0", &[])));

    let project = old("pip = ['base', 'top']");
    index.lock(&project, &[]).exits(0);
    assert_eq!(versions(&project), "base 2.0, top 2.0");
    let project = old("pip = ['base', 'top']\ncutoff = 2019-06-01");
    index.lock(&project, &[]).exits(0);
    assert_eq!(versions(&project), "backport 1.0, base 1.5, leaf 1.0, top 1.0");
}

#[test]
fn a_conflict_goes_back_a_release_or_is_explained() {
    let index = Index::new();
    index.add("top", "1.0", &["base==1.0"]);
    index.add("top", "2.0", &["base==2.0"]);
    index.add("base", "1.0", &[]);
    index.add("base", "2.0", &[]);
    let project = old("pip = ['top', 'base<2']");
    index.lock(&project, &[]).exits(0);
    assert_eq!(versions(&project), "base 1.0, top 1.0");
    index
        .lock(&old("pip = ['top==2.0', 'base<2']"), &[])
        .exits(2)
        .says("`base==2.0` (for top 2.0)");
}

mod large {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_python_2_image_is_built_from_loose_requirements() {
        let project = in_the_lab(&image(
            "matrix.python = '2.7'\npip = ['requests', 'mock', 'termcolor']\ncutoff = 2018-06-01",
        ));
        recipe_of(&project);
        let script = "python -c 'import mock, requests, termcolor; print requests.__version__'";
        Engine::Docker.run(&built_twice(&project, Engine::Docker), script).exits(0).says("2.18.4");
    }
}
