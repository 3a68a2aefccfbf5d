//! `downloads`, `expose`, `volumes` and `healthcheck`.

use std::process::Command;

use super::{built, image};
use crate::recipes::stand_ins::made_by;
use crate::recipes::{in_the_lab, recipe_of};
use crate::support::lab::{self, Engine, Served, build};
use crate::support::{Project, Run};

#[test]
fn a_value_that_cannot_work_is_refused_at_its_line() {
    for (key, message) in [
        ("expose = [8000, 70000]", "`70000` is not a port"),
        ("expose = ['80:8080']", "is not a port"),
        ("volumes = ['data']", "not a path in the image"),
        ("healthcheck = { cmd = [] }", "has no command"),
        ("downloads = [{ url = 'https://f.example/a', to = 'a' }]", "not a path in the image"),
        (
            "downloads = [{ url = 'https://f.example/a', rev = 'v1', to = '/a' }]",
            "do not describe one download",
        ),
        ("downloads = [{ image = 'tools:1', to = '/a' }]", "do not describe one download"),
    ] {
        Project::with_matrix(&format!("[images.a]\n{key}"))
            .run(&["list"])
            .exits(2)
            .says(message)
            .says("matrix.toml:3");
    }
}

#[test]
fn a_template_that_would_drop_a_key_is_refused() {
    let project = Project::with_matrix("[images.a]\nexpose = [80]");
    project.write("templates/Dockerfile.j2", "FROM {{ system.image }} AS runtime\n");
    project.run(&["render"]).exits(2).says("leave `expose` out of a:latest");
}

#[test]
#[ignore = "needs the lab"]
fn downloads_are_pinned_and_the_container_is_described() {
    let served = Served::new();
    let (model, tool) =
        (served.put("model.pt", "weights\n"), served.put("tool-1.2", "#!/bin/sh\necho ran\n"));
    let archive = served.put("data.tar.gz", made_by("file top/word packed; tar -czf out top"));
    let repository = served.repository("nodes", "echo node >README");
    let project = in_the_lab(&image(&format!(
        "downloads = [
          {{ url = '{model}', to = '/models/' }},
          {{ url = '{tool}', executable = true, to = '/opt/bin/tool' }},
          {{ url = '{archive}', unpack = true, to = '/opt/data' }},
          {{ git = '{repository}', to = '/opt/nodes' }},
          {{ image = '{}', path = '/etc/debian_version', to = '/opt/version' }},
        ]
        env-prepend.PATH = '/opt/bin'\nuser = 'trainer'\nexpose = [8000, '53/udp']\nvolumes = ['/data']
        healthcheck = {{ cmd = ['tool'], interval = '90s', retries = 2 }}",
        lab::base()
    )));
    project.run(&["render"]).exits(1).says("model.pt").says("the commit of HEAD");
    recipe_of(&project);
    for engine in [Engine::Buildah, Engine::Docker] {
        let name = built(&project, engine);
        let script = "cat /models/model.pt /opt/data/word /opt/nodes/README; tool; cut -c-2 /opt/version; touch /data/new";
        assert_eq!(engine.run(&name, script).exits(0).stdout, "weights\npacked\nnode\nran\n12\n");
        let warns =
            build(&project, engine, &[]).exits(0).stderr.contains("leave the `healthcheck` out");
        assert_eq!(warns, engine == Engine::Buildah);
        if !warns {
            let config = Run::of(Command::new("docker").args([
                "inspect",
                "--format",
                "{{json .Config}}",
                &name,
            ]))
            .json();
            assert_eq!(config["ExposedPorts"], serde_json::json!({ "53/udp": {}, "8000/tcp": {} }));
            assert_eq!(
                config["Healthcheck"],
                serde_json::json!({ "Test": ["CMD", "tool"], "Interval": 90_000_000_000_u64, "Retries": 2 })
            );
        }
    }
}
