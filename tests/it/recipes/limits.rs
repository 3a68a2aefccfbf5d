//! Matrices and templates that are large or deep. Each would take hours, or crash, if done naively.

use super::{ONE_IMAGE, components};
use crate::support::Project;

/// An image that needs 30 components of three versions. `needs` gives each version's own needs.
fn thirty(needs: impl Fn(usize, usize) -> String) -> Project {
    let mut text = "[hosts.old]\ndriver = '352.39'\ngpus = ['K80']\n[images.a]\nruns-on = ['old']\nmatrix.top = '1'\n\
        [components.top.versions.'1']\napt = ['top']\n".to_owned();
    text.extend((0..30).map(|number| format!("needs.c{number:02} = '*'\n")));
    for (number, version) in
        (0..30).flat_map(|number| (1..=3).map(move |version| (number, version)))
    {
        text += &format!(
            "[components.c{number:02}.versions.'{version}']\napt = ['c']\n{}\n",
            needs(number, version)
        );
    }
    Project::with_matrix(&text)
}

#[test]
fn a_conflict_among_many_components_is_found_or_worked_round() {
    let cuda = |range: &str| format!("needs.cuda = '{range}'");
    let impossible = thirty(|number, version| match number {
        29 => cuda("9.0"),
        _ => cuda(&format!(">=12.{version}")),
    });
    impossible.run(&["list"]).exits(2).says("c29");

    let only_the_oldest_fits = thirty(|number, version| match (number, version) {
        (29, _) => "needs.c00 = '1'".to_owned(),
        (28, _) => cuda("11.8"),
        (1, 2 | 3) => cuda("12"),
        _ => String::new(),
    });
    let chosen = components(&only_the_oldest_fits);
    assert_eq!([&chosen["c00"], &chosen["c01"], &chosen["c02"]], ["1", "1", "3"]);

    // No choice suits the host, so a search for the best would never end early.
    assert_eq!(components(&thirty(|_, _| cuda("12")))["c29"], "3");
}

#[test]
fn components_may_build_on_each_other_in_a_long_lattice() {
    let mut text = "[images.a]\nmatrix = { c0 = '1', cuda = 'none' }\n".to_owned();
    for number in 0..150 {
        text += &format!("[components.c{number}.versions.'1']\nbuild = 'make'\n");
        text.extend((number + 1..150).take(2).map(|next| format!("needs.c{next} = '1'\n")));
    }
    let project = Project::with_matrix(&text);
    project.run(&["render"]).exits(0);
}

#[test]
fn a_template_that_is_too_deep_is_refused() {
    let repeated = |start: &str, middle: &str, end: &str, times| {
        format!("{start}{}{end}", middle.repeat(times))
    };
    for (start, middle, end) in [
        ("{{ 1", "+1", " }}"),
        ("{{ 'a'", "|lower", " }}"),
        ("{{ true", " and true", " }}"),
        ("{% if false %}", "{% elif false %}", "{% endif %}"),
    ] {
        let project = Project::with_matrix(ONE_IMAGE);
        for (times, code) in [(50_000, 2), (900, 0)] {
            let block = format!(
                "{{% block extra %}}# {}\n{{% endblock %}}",
                repeated(start, middle, end, times)
            );
            project.write("templates/Dockerfile.j2", block);
            project.run(&["render"]).exits(code);
        }
    }
    let tag = format!("[images.a]\ntag = '{}'", repeated("{{ 1", "+1", " }}", 500_000));
    Project::with_matrix(&tag).run(&["list"]).exits(2).says("limit of 1000 operations");
}
