//! What each kind of instruction becomes.

use serde_json::json;

use super::{Imported, TENSORFLOW_OF_2016, imported, with_dockerfile};

#[track_caller]
fn import(text: &str) -> Imported {
    imported(&with_dockerfile(text), &["Dockerfile"])
}

#[test]
fn a_file_of_2016_gets_the_cudnn_that_its_tensorflow_needs() {
    let it = import(TENSORFLOW_OF_2016);
    let axes = json!({ "os": "ubuntu14.04", "cuda": "7.5", "cudnn": "4.0", "tensorflow": "0.8.0", "python": "2.7", "flavor": "devel" });
    assert_eq!(it.image["matrix"], axes);
    assert_eq!(
        (&it.image["apt"], &it.image["pip"], &it.image["run"]),
        (&json!(["git"]), &json!(null), &json!(null))
    );
    assert_eq!(it.report["stack"]["cudnn"], "3");
    it.notes(1, "substituted", "deleted").notes(
        1,
        "substituted",
        "becomes 4.0: TensorFlow 0.8.0 (cu75) needs cudnn 4",
    );
}

#[test]
fn a_later_install_replaces_the_framework_and_its_cuda_is_kept_apart() {
    let base = "FROM pytorch/pytorch:1.13.1-cuda11.6-cudnn8-runtime\n";
    for (command, version, cuda) in [
        ("true", "1.13.1", "11.6"),
        ("pip install torch 'torch>=1'", "1.13.1", "11.6"),
        ("pip install torch==1.12.1", "1.12.1", "10.2"),
        (
            "pip install torch==1.12.1 --extra-index-url https://download.pytorch.org/whl/cu113",
            "1.12.1",
            "11.3",
        ),
        ("conda install -y pytorch=2.0.1 pytorch-cuda=11.7 -c pytorch", "2.0.1", "11.7"),
    ] {
        let stack = &import(&format!("{base}RUN {command}")).report["stack"];
        assert_eq!(
            [&stack["cuda"], &stack["frameworks"]["pytorch"], &stack["framework_cuda"]],
            ["11.6", version, cuda],
            "{command}"
        );
    }
    let project = with_dockerfile(
        "FROM python:3.10\nCOPY r.txt .\nRUN pip install -r r.txt\nRUN pip install six==1.16.0",
    );
    project.write("r.txt", "six==1.10.0\ntqdm\n");
    let it = imported(&project, &["Dockerfile"]);
    assert_eq!(
        (&it.image["pip"], &it.image["requirements"]),
        (&json!(["tqdm", "six==1.16.0"]), &json!(null))
    );
    it.notes(3, "dropped", "`six==1.10.0`: line 4 replaces");
}

#[test]
fn conda_pytorch_becomes_a_wheel_and_the_installer_goes() {
    let it = import(
        "FROM nvidia/cuda:11.8.0-runtime-ubuntu22.04
         ENV PATH=/opt/tools:/opt/conda/bin:$PATH
         RUN curl -fsSLo m.sh https://files.example/Miniconda3-py39_4.12.0-Linux-$(uname -m).sh && sh m.sh -b -p /opt/conda && rm m.sh
         RUN conda install -y -c pytorch -c bioconda pytorch==2.0.1 torchvision=0.15.2 pytorch-cuda=11.8 hmmer && conda clean -ya
         ENTRYPOINT [\"conda\", \"run\", \"-n\", \"base\", \"/opt/conda/bin/python3.9\", \"main.py\"]",
    );
    assert_eq!([&it.image["matrix"]["pytorch"], &it.image["matrix"]["python"]], ["2.0.1", "3.9"]);
    for (key, value) in [
        ("pip", json!(["torchvision==0.15.2"])),
        ("conda", json!(["hmmer"])),
        ("conda-channels", json!(["bioconda"])),
        ("env-prepend", json!({ "PATH": "/opt/tools" })),
        ("entrypoint", json!(["python", "main.py"])),
        ("run", json!(null)),
    ] {
        assert_eq!(it.image[key], value, "{key}");
    }
    it.notes(4, "substituted", "becomes the wheel of PyTorch 2.0.1 (cu118)");
}

#[test]
fn clones_and_downloads_become_pinned_keys() {
    let hash = "ab".repeat(32);
    let it = import(&format!(
        "FROM debian:12
         WORKDIR /src
         RUN git clone --depth 1 git://git.example/tool.git && cd tool && git checkout v2 && git submodule update --init && pip install -e py
         RUN wget -qP /models https://files.example/a.pt && echo '{hash}  /models/a.pt' | sha256sum -c
         RUN curl -L https://files.example/b.tgz | tar xz -C /opt
         COPY --from=registry.example/tools:1 /bin/jq /usr/bin/
         RUN git clone https://git.example/other && sed -i s/a/b/ other/setup.py && pip install ./other"
    ));
    assert_eq!(it.image["pip"], json!(["git+https://git.example/tool.git@v2#subdirectory=py"]));
    let downloads = json!([
        { "git": "https://git.example/tool.git", "rev": "v2", "to": "/src/tool" },
        { "url": "https://files.example/a.pt", "sha256": hash, "to": "/models/a.pt" },
        { "url": "https://files.example/b.tgz", "to": "/tmp/line5-b.tgz" },
        { "image": "registry.example/tools:1", "path": "/bin/jq", "to": "/usr/bin/jq" },
        { "git": "https://git.example/other", "to": "/src/other" },
    ]);
    assert_eq!(it.image["downloads"], downloads);
    assert_eq!(
        it.image["run"],
        json!([
            "cat /tmp/line5-b.tgz | tar xz -C /opt",
            "sed -i s/a/b/ other/setup.py\npip install ./other\n"
        ])
    );
    assert_eq!(it.report["network_lines"], json!([7]));
}

#[test]
fn a_download_that_an_earlier_step_would_remove_stays_in_its_place() {
    let it = import(
        "FROM debian:12\nRUN rm -rf /data\nRUN wget -O /data/a https://files.example/a\nRUN wget -O /b https://files.example/1\nRUN wget -O /b https://files.example/2",
    );
    assert_eq!(it.image["downloads"], json!([{ "url": "https://files.example/1", "to": "/b" }]));
    assert_eq!(it.report["network_lines"], json!([3, 5]));
}

#[test]
fn the_shell_is_followed_where_its_words_are_known() {
    let project = with_dockerfile(
        r#"ARG BASE=debian:11
FROM $BASE
ARG TARGETARCH EXTRA=no TOKEN
RUN deps='jq zip' && apt-get update > /dev/null && apt-get install -y $deps | tee log \
    # a comment between lines
    && case $TARGETARCH in arm64) apt-get install arm ;; *) apt-get install x86 ;; esac
RUN if [ "$EXTRA" = yes ]; then pip install extra; else pip install plain; fi; for p in a b; do pip install $p; done
RUN <<EOF
pip install doc
EOF
RUN cat > /etc/motd <<'END'
pip install $nothing
END
RUN pip install numpy>=1.20 scipy || pip install fallback
RUN if grep -q x /etc/motd; then pip install maybe; fi
RUN curl -H "Authorization: $TOKEN" -o /key https://me:hunter2@files.example/key
"#,
    );
    let arguments = [
        "Dockerfile",
        "--build-arg=BASE=debian:12",
        "--build-arg=EXTRA=yes",
        "--build-arg=TOKEN=hunter2",
    ];
    let it = imported(&project, &arguments);
    assert_eq!(it.image["matrix"]["os"], "debian12");
    assert_eq!(it.image["apt"], json!(["jq", "zip", "x86"]));
    assert_eq!(it.image["pip"], json!(["extra", "a", "b", "doc", "numpy", "scipy"]));
    assert_eq!(it.image["run"][0], "cat > /etc/motd <<'END'\npip install $nothing\nEND\n");
    it.notes(14, "dropped", "`>=1.20` has no quotes").notes(14, "dropped", "fallback").notes(
        15,
        "kept-as-run",
        "whether it installs",
    );
    assert!(!it.report.to_string().contains("hunter2"));
}

#[test]
fn only_the_stages_that_the_image_uses_count() {
    let it = import(
        "FROM nvidia/cuda:12.4.1-devel-ubuntu22.04 AS build
         ENV ONLY_HERE=1
         RUN make -C /src
         FROM build AS test
         RUN pip install pytest
         FROM nvidia/cuda:12.4.1-runtime-ubuntu22.04
         COPY --from=build /src/app /usr/local/bin/",
    );
    assert_eq!(
        [&it.report["stack"]["flavor"], &it.image["matrix"]["flavor"]],
        ["runtime", "devel"]
    );
    assert_eq!((&it.image["pip"], &it.image["env"]), (&json!(null), &json!(null)));
    assert_eq!(it.image["run"][0], "export ONLY_HERE=1\nmake -C /src\n");
    it.notes(5, "dropped", "does not use this stage");
}

#[test]
fn the_context_is_the_folder_that_holds_what_is_copied() {
    let project = crate::support::Project::empty();
    project.write("docker/gpu.df", "FROM python:3.11-slim\nWORKDIR /app\nCOPY requirements.txt *.py gone.cfg ./\nRUN pip install -r requirements.txt");
    project.write("requirements.txt", "tqdm\n");
    project.write("main.py", "");
    let it = imported(&project, &["docker/gpu.df"]);
    assert_eq!(
        (&it.image["requirements"], &it.image["files"]),
        (&json!(["requirements.txt"]), &json!({ "main.py": "/app/main.py" }))
    );
    it.notes(3, "dropped", "gone.cfg");
    imported(&project, &["docker/gpu.df", "--context=docker"]).notes(
        4,
        "dropped",
        "the project lacks it",
    );
}

#[test]
fn the_cutoff_is_the_day_of_the_last_commit() {
    let project = with_dockerfile("FROM continuumio/miniconda3\nRUN pip install numpy");
    assert_eq!(
        imported(&project, &["Dockerfile"]).notes(1, "substituted", "--as-of").image["cutoff"],
        json!(null)
    );
    project
        .shell(
            "export GIT_CONFIG_GLOBAL=/dev/null GIT_COMMITTER_DATE=2018-05-04T12:00:00Z; git init -q; git add Dockerfile
             git -c user.name=test -c user.email=test@example.com commit -qm one",
        )
        .exits(0);
    project
        .run(&["import", "Dockerfile"])
        .exits(0)
        .says("cutoff = 2018-05-04")
        .says("python = \"3.6\"");
    project
        .run(&["import", "Dockerfile", "--as-of=2021-01-02"])
        .exits(0)
        .says("cutoff = 2021-01-02")
        .says("python = \"3.9\"");
}

#[test]
fn what_is_no_dockerfile_is_refused_with_its_line() {
    for (text, error) in [
        ("FROM debian:12\nRUN a &&\n  b".to_owned(), "Dockerfile:3"),
        ("<html>".to_owned(), "web page"),
        ("FROM\u{a0}debian:12\n".to_owned(), "no-break spaces"),
        ("\u{1b}[1mFROM debian:12\n".to_owned(), "colour codes"),
        ("FROM a\n<<<<<<< HEAD\n".to_owned(), "merge conflict"),
        (String::new(), "not a Dockerfile"),
        (format!("FROM a\n{}", "RUN b\n".repeat(4000)), "limit of 3000 commands"),
        (
            format!(
                "FROM a\nRUN {}b{}",
                "for i in 1 2 3 4 5 6 7 8 9; do ".repeat(7),
                "; done".repeat(7)
            ),
            "limit of 3000 commands",
        ),
        ("#".repeat(300_000), "limit of 256 KiB"),
    ] {
        let project = with_dockerfile(&text);
        project.run(&["import", "Dockerfile"]).exits(2).says(error);
        project.run(&["check", "--dockerfile", "Dockerfile"]).exits(2).says(error);
    }
}

#[test]
fn a_file_saved_on_windows_gives_the_same_matrix() {
    let project = with_dockerfile(TENSORFLOW_OF_2016);
    let clean = project.run(&["import", "Dockerfile"]).exits(0).stdout;
    project.write("Dockerfile", format!("\u{FEFF}{}", TENSORFLOW_OF_2016.replace('\n', " \r\n")));
    assert_eq!(project.run(&["import", "Dockerfile"]).stdout, clean);
}

#[test]
fn a_secret_argument_is_not_written_whatever_it_is_called() {
    for name in ["DB_PASSWD", "OPENAI_APIKEY", "GITHUB_PAT"] {
        let project =
            with_dockerfile(&format!("FROM debian:12\nARG {name}\nRUN login \"${name}\"\n"));
        let it = imported(&project, &["Dockerfile", &format!("--build-arg={name}=hunter2")]);
        assert!(!it.report.to_string().contains("hunter2"), "{name}");
    }
}

#[test]
fn uvs_own_options_may_come_before_pip() {
    let project = with_dockerfile("FROM python:3.11\nRUN uv --no-cache pip install --system six\n");
    assert_eq!(imported(&project, &["Dockerfile"]).image["pip"], json!(["six"]));
}

#[test]
fn the_user_of_a_stage_that_is_not_shipped_gets_no_files() {
    let project = with_dockerfile(
        "FROM debian:12 AS base\nUSER 1000\nFROM debian:12 AS other\nUSER 2000\n\
         FROM base\nCOPY --chown=1000 data /data\n",
    );
    project.write("data", "");
    let image = imported(&project, &["Dockerfile"]).image.to_string();
    assert!(image.contains("chown") && !image.contains("2000"), "{image}");
}

#[test]
fn too_many_yaml_aliases_are_refused_however_they_are_spaced() {
    let project = crate::support::Project::empty();
    project.write("cog.yaml", format!("a: &a [1]\nb: [{}]\n", ["*a"; 21].join(",")));
    project.run(&["import", "cog.yaml"]).exits(2).says("limit of 20 YAML aliases");
}
