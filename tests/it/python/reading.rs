//! What is read from a project's files, and what is refused, before anything is locked.

use crate::recipes::components;
use crate::support::{Project, Run, repository};

fn with(keys: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::with_matrix(&format!("[images.a]\n{keys}\n"));
    files.iter().for_each(|(path, text)| project.write(path, text));
    project
}

#[track_caller]
fn refused(keys: &str, files: &[(&str, &str)]) -> Run {
    with(keys, files).run(&["list"]).exits(2)
}

#[test]
fn each_bad_line_gets_its_file_and_line() {
    let files = [
        ("r.txt", "# tools\r\ntqdm>=4 \\\r\n  --hash=sha256:00\r\n-r more/r.txt\r\n"),
        (
            "more/r.txt",
            "six=1.16\n\n-e ../../mine\n--frobnicate\n-r gone.txt\n-r ../r.txt\ngit+ssh://git@g.example/a.git\n",
        ),
    ];
    let mut run = refused("requirements = 'r.txt'", &files);
    for place in
        ["r.txt:2", "more/r.txt:1", "more/r.txt:3", "more/r.txt:4", "more/r.txt:5", "more/r.txt:7"]
    {
        run = run.says(&format!("--> {place}:"));
    }
    assert!(!run.stderr.contains("more/r.txt:6"), "a loop is no error: {}", run.stderr);
}

#[test]
fn a_file_of_the_wrong_kind_is_named_as_what_it_is() {
    let conda = "name: a\ndependencies:\n  - six\n";
    refused("requirements = 'f'", &[("f", conda)]).says("name it in `conda-file`");
    refused("requirements = 'f'", &[("f", "[project]\nname = 'a'\n")])
        .says("name its folder in `project`");
    refused("conda-file = 'f'", &[("f", "six\ntqdm\n")]).says("goes in `requirements`");
    refused("project = 'p'", &[("p/requirements.txt", "six")]).says("is not a Python project");
    refused("project = '.'", &[("pyproject.toml", "[project\n")]).says("pyproject.toml:1");
    refused("conda-file = 'f'", &[("f", "dependencies:\n  - pip:\n    - six=1\n")]).says("--> f:3");
}

#[test]
fn an_unknown_extra_or_group_gets_the_nearest_name() {
    let files = [(
        "pyproject.toml",
        "[project]\nname = 'a'\noptional-dependencies.gpu = []\n[dependency-groups]\ntests = []\n",
    )];
    refused("project = { path = '.', extras = ['gpus'] }", &files)
        .says("no extra `gpus`")
        .says("`gpu`");
    refused("project = { path = '.', groups = ['test'] }", &files)
        .says("no group `test`")
        .says("`tests`");
}

#[test]
fn python_follows_the_project_the_environment_and_a_pinned_framework() {
    let python =
        |keys: &str, files: &[(&str, &str)]| components(&with(keys, files))["python"].clone();
    let pyproject =
        [("pyproject.toml", "[project]\nname = 'a'\nrequires-python = '>=3.9,<3.11'\n")];
    assert_eq!(python("project = '.'", &pyproject), "3.10");
    assert_eq!(
        python("conda-file = 'e.yml'", &[("e.yml", "dependencies:\n- python=3.8.5=h1_0\n")]),
        "3.8"
    );
    assert_eq!(python("pip = ['torch==1.12.1']", &[]), "3.10");
    refused("project = '.'\nmatrix.python = '3.12'", &pyproject).says("need Python >=3.9,<3.11");
}

#[test]
fn anacondas_channel_is_used_only_when_the_matrix_names_it() {
    let files = [("e.yml", "channels: [defaults]\ndependencies: [six]\n")];
    with("conda-file = 'e.yml'", &files)
        .run(&["list"])
        .says("conda-forge stands in for the channel `defaults`");
    assert_eq!(
        with("conda-file = 'e.yml'\nconda-channels = ['defaults']", &files)
            .run(&["list"])
            .exits(0)
            .stderr,
        ""
    );
}

#[test]
fn a_framework_stands_on_another_minor_release_only_where_that_must_be_meant() {
    let mixed = with(
        "base = 'registry.example/cuda:12.4'\nmatrix = { pytorch = '2.8', cuda = '12.4', os = 'ubuntu22.04' }",
        &[],
    );
    let tag = &mixed.json(&["list"])["tags"][0];
    assert_eq!(
        (&tag["components"]["cuda"], &tag["components"]["pytorch"]),
        (&"12.4".into(), &"2.8.0".into())
    );
    mixed.run(&["explain", "a"]).says("2.8.0 (cu128)");

    let crossed =
        with("matrix = { pytorch = ['2.5', '2.8'], cuda = ['12.4', '12.8'] }", &[]).json(&["list"]);
    assert_eq!(crossed["tags"].as_array().unwrap().len(), 2);
    refused("matrix = { pytorch = '2.8', cuda = '11.8' }", &[]).says("no build for CUDA 11.8");
    refused("provider = 'wheels'\nmatrix = { pytorch = '2.8', cuda = '12.4' }", &[])
        .says("no build for CUDA 12.4");
}

#[test]
fn a_mixed_image_is_judged_by_the_newer_cuda() {
    let project = with(
        "runs-on = ['old']\nmatrix = { pytorch = '2.8', cuda = '12.2' }\nbuilds.pytorch = 'cu128'\n\
         [hosts.old]\ndriver = '535.104.05'\ngpus = ['A100']",
        &[],
    );
    project.run(&["check"]).says("minor-version");
}

#[test]
fn a_key_that_would_read_as_no_needs_is_refused_at_its_line() {
    for (text, message) in [
        ("dependencies = 'six'", "`dependencies` must be a list"),
        ("dependencies = [{ six = '1' }]", "`dependencies` must be a list"),
        ("dependancies = ['six']", "did you mean `dependencies`?"),
        ("optional_dependencies.gpu = ['six']", "did you mean `optional-dependencies`?"),
        ("optional-dependencies = ['six']", "must be a table of lists"),
        ("optional-dependencies.gpu = 'six'", "`gpu` must be a list"),
        ("requires-python = 3.10", "`requires-python` must be text"),
    ] {
        refused(
            "project = '.'",
            &[("pyproject.toml", &format!("[project]\nname = 'a'\n{text}\n"))],
        )
        .says(message)
        .says("pyproject.toml:3");
    }
    let groups = "[project]\nname = 'a'\n[dependency-groups]\ndev = [{ include-group = 'gone' }]";
    refused("project = '.'", &[("pyproject.toml", groups)]).says("`gone`, which is not defined");
    refused("conda-file = 'f'", &[("f", "dependencies: [six]\nvariables:\n  - A=1\n")])
        .says("--> f:2");
}

#[test]
fn a_damaged_lock_file_is_refused() {
    let pyproject = ("pyproject.toml", "[project]\nname = 'a'\ndependencies = ['top']");
    let top = "name = 'top'\nversion = '1'";
    for (file, key) in [("poetry.lock", "package"), ("pylock.toml", "packages")] {
        for name in ["", "name = ''", "name = 'two words'"] {
            let text = format!("[[{key}]]\n{top}\n[[{key}]]\n{name}\nversion = '1'");
            refused("project = '.'", &[pyproject, (file, &text)]).says("which no package can have");
        }
    }
    let text = format!(
        "[[package]]\nname = 'a'\nsource.virtual = '.'\ndependencies = [{{ name = 'top' }}]\n\
         [[package]]\n{top}\ndependencies = [{{ name = 'base' }}]"
    );
    refused("project = '.'", &[pyproject, ("uv.lock", &text)]).says("it lacks `base`");
}

#[test]
fn every_package_of_the_catalog_says_where_its_facts_come_from() {
    let text = std::fs::read_to_string(repository().join("catalog/packages.toml")).unwrap();
    let catalog: toml::Table = text.parse().unwrap();
    let packages = catalog["packages"].as_table().unwrap();
    assert!(packages.contains_key("flash-attn"));
    for (name, facts) in packages {
        let references = facts.get("references").and_then(toml::Value::as_array);
        assert!(references.is_some_and(|list| !list.is_empty()), "{name} has no references");
    }
}

#[test]
#[ignore = "needs the lab"]
fn an_extension_inside_the_project_keeps_its_cuda_sources() {
    let project = Project::with_matrix("[images.a]\nproject = '.'\npip = ['./knn']\n");
    project.write(
        "pyproject.toml",
        "[project]\nname = 'app'\nversion = '1'\n[tool.uv]\npackage = false\n",
    );
    project.write("knn/pyproject.toml", "[project]\nname = 'knn'\nversion = '1'\n");
    project.write("knn/kernel.cu", "");
    project.run(&["lock"]).exits(0);
    // Only CUDA sources are given ninja unasked.
    assert!(project.read("matrix.lock").contains("ninja"));
}
