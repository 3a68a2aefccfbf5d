//! A project's own `templates/`.

use super::ONE_IMAGE;
use crate::support::files::tree;
use crate::support::{Project, Run};

const RECIPE: &str = "generated/cuda/8.0/Dockerfile";

fn rendered() -> Project {
    let project = Project::with_matrix(ONE_IMAGE);
    project.run(&["render"]).exits(0);
    project
}

#[track_caller]
fn refused(name: &str, template: &str) -> Run {
    let project = rendered();
    project.write(&format!("templates/{name}"), template);
    let before = tree(project.root());
    let run = project.run(&["render"]).exits(2);
    assert_eq!(tree(project.root()), before);
    run
}

#[test]
fn one_block_is_overridden_and_the_rest_stays() {
    let block = "{% block extra %}\nRUN echo {{ cuda.minor }} {{ tag }}\n{% endblock %}\n";
    for start in ["", "{% extends \"builtin/Dockerfile.j2\" %}\n"] {
        let project = rendered();
        let before = project.read(RECIPE);
        project.write("templates/Dockerfile.j2", format!("{start}{block}"));
        project.run(&["render"]).exits(0);
        let after = project.read(RECIPE);
        assert_ne!(after, before);
        assert_eq!(after.replace("RUN echo 8.0 8.0\n", ""), before);
    }
}

#[test]
fn a_block_can_extend_the_built_in_one_and_use_its_macros() {
    let project = rendered();
    project.write(
        "templates/Dockerfile.j2",
        "{% block packages %}{{ super() }}{{ steps.apt(system, [\"vim\"]) }}\n{% endblock %}",
    );
    project.run(&["render"]).exits(0);
    assert!(project.read(RECIPE).contains("/tools/apt-install \\\n      vim\n"));
}

#[test]
fn a_component_can_have_a_template_of_its_own() {
    let project = Project::with_matrix("[images.a]\nmatrix = { cuda = \"8.0\", cudnn = \"5.1\" }");
    project.write(
        "templates/components/cudnn.j2",
        "{% include \"recipe/library.j2\" %}\nRUN echo {{ library.name }}\n",
    );
    project.run(&["render"]).exits(0);
    assert!(project.read("generated/a/cuda8.0-cudnn5.1/Dockerfile").contains("RUN echo cudnn\n"));
}

#[test]
fn a_typo_gets_its_file_line_and_the_nearest_name() {
    let in_block = |line: &str| {
        refused("Dockerfile.j2", &format!("{{% block extra %}}\n{line}\n{{% endblock %}}"))
    };
    in_block("RUN echo {{ cuda.verison }}")
        .says("templates/Dockerfile.j2:2")
        .says("did you mean `version`?");
    in_block("RUN echo {{ python }}").says("templates/Dockerfile.j2:2").says("absent for this tag");
    in_block("RUN echo {{ tag").says("templates/Dockerfile.j2:").says("does not parse");
    refused("Dockerfile.j2", "\n{% block extar %}{% endblock %}")
        .says("Dockerfile.j2:2")
        .says("did you mean `extra`?");
    refused("Dockerfile.jinja", "{% block extra %}{% endblock %}")
        .says("nothing uses templates/Dockerfile.jinja");
    refused("components/cudn.j2", "").says("did you mean `cudnn`?");
}

#[test]
fn a_template_that_never_ends_is_stopped() {
    let looping = "{% block extra %}{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}{% endblock %}";
    refused("Dockerfile.j2", looping).says("takes more than");
    refused(
        "Dockerfile.j2",
        "{% block extra %}{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}{% endblock %}",
    )
    .says("recursion");
}

#[test]
fn a_template_is_stopped_as_soon_as_its_output_passes_the_limit() {
    // Run to its end, this would write 50 GB before it reached the typo.
    let flood = "{% block extra %}{% set text = 'x' * 1000000 %}\
                 {% for a in range(50000) %}{{ text }}{% endfor %}{{ typo }}{% endblock %}";
    refused("Dockerfile.j2", flood).says("larger than the limit of 4 MiB");
}

/// Tags that differ in one value, or only in how it is spelt.
const ALIKE: &str = r#"
[images.alike]
runs-on = []
proof = "true"
matrix = { cuda = "12.6", nccl = "2.27", vars.n = ["1", "01", "1.0"], flavor = ["runtime", "devel"] }
[images.spelt]
runs-on = []
provider = "base"
base = "example.com/a@sha256:0000000000000000000000000000000000000000000000000000000000000000"
matrix = { cuda = ["12.4", "12.4.0"] }
"#;

#[test]
fn versions_that_are_equal_keep_their_own_spelling() {
    let project = Project::with_matrix(ALIKE);
    Run::of(project.command(&["render"]).env("RAYON_NUM_THREADS", "1")).exits(0);
    for version in ["12.4", "12.4.0"] {
        let recipe = project.read(&format!("generated/spelt/cuda{version}/Dockerfile"));
        assert!(recipe.contains(&format!("ENV CUDA_VERSION={version} \\")), "{recipe}");
    }
}

#[test]
fn a_built_in_part_sees_the_values_where_it_is_included() {
    let including = |values: &str| {
        format!(
            "{{% block extra %}}\n{{% for gcc_apt in {values} %}}\n\
             {{% include \"recipe/devel.j2\" %}}\n{{% endfor %}}\n{{% endblock %}}"
        )
    };
    let project = rendered();
    project.write("templates/Dockerfile.j2", including("[[\"one\"], [\"two\"]]"));
    project.run(&["render"]).exits(0);
    let recipe = project.read(RECIPE);
    assert!(recipe.contains("      one\n") && recipe.contains("      two\n"), "{recipe}");

    refused("Dockerfile.j2", &including("[[\"one\"], 2]")).says("templates/Dockerfile.j2:3");
    refused("Dockerfile.j2", &including("[[\"one\"]] * 20000")).says("takes more than");
}

#[test]
fn of_many_faults_the_first_is_reported_and_nothing_is_left() {
    let values = Vec::from_iter((0..200).map(|number| number.to_string()));
    let project = Project::with_matrix(&format!("[images.a.matrix]\nvars.n = {values:?}"));
    project.write(
        "templates/Dockerfile.j2",
        "{% block extra %}{% if vars.n | int >= 95 %}{{ typo }}{% endif %}{% endblock %}",
    );
    Run::of(project.command(&["render"]).env("RAYON_NUM_THREADS", "7")).exits(2).says("for a:95\n");
    assert!(!project.path("generated").exists() && !project.path("matrix.lock").exists());
}

#[test]
fn a_copy_of_a_workflow_or_run_script_is_named_as_ignored_and_changes_no_recipe() {
    let project = Project::with_matrix("[images.a]\ntag = 'x'\nmatrix.cuda = '12.6'");
    project.run(&["render"]).exits(0);
    let before = tree(&project.path("generated"));
    for name in ["templates/workflows/publish.yml.j2", "templates/run/script.sh.j2"] {
        project.write(name, "RUN /tools/wheels\n");
        project.run(&["render"]).exits(0).says(&format!("{name} is ignored"));
    }
    assert_eq!(tree(&project.path("generated")), before);
}

#[test]
fn no_download_starts_from_the_snapshot_unless_own_templates_expect_it_there() {
    let project = Project::with_matrix("[images.a]\ntag = 'x'\nmatrix.cuda = '12.6'\napt = ['bc']");
    let stage_with_the_list = || {
        project.run(&["render"]).exits(0);
        let recipe = project.read("generated/a/x/Dockerfile");
        let (before, _) = recipe.split_once("COPY pins/system.list").unwrap();
        let stage = before.rsplit_once(" AS ").unwrap().1.lines().next().unwrap().to_owned();
        assert!(recipe.contains(&format!("--mount=from={stage},source=/tools")), "{recipe}");
        (recipe.contains(&format!("FROM {stage} ")), stage)
    };
    assert_eq!(stage_with_the_list(), (false, "apt-snapshot".to_owned()));
    project.write("templates/Dockerfile.j2", "{% block extra %}# /tools\n{% endblock %}");
    assert_eq!(stage_with_the_list(), (true, "fetch".to_owned()));
}
