//! Locking requirements with uv, against made-up indexes and the real one.

use super::{image, locked, versions};
use crate::recipes::{components, in_the_lab};
use crate::support::index::{Index, sdist, wheel};
use crate::support::server::sha256;
use crate::support::{Project, Run};

fn asking(keys: &str) -> Project {
    Project::with_matrix(&format!("[images.a]\n{keys}\n"))
}

#[test]
#[ignore = "needs the lab"]
fn a_file_means_what_it_does_to_pip() {
    let (index, extra, links) = (Index::new(), Index::new(), Index::new());
    index.put(
        wheel("top", "1.0", "Provides-Extra: x\nRequires-Dist: base ; extra == 'x'"),
        "2019-01-01",
    );
    for (name, version) in [("base", "1.0"), ("base", "2.0"), ("both", "1.0"), ("windows", "1.0")] {
        index.add(name, version, &[]);
    }
    extra.add("both", "2.0", &[]);
    links.add("linked", "1.0", &[]);
    let url = links.put(wheel("direct", "1.0+cu1", "Requires-Dist: both"), "2019-01-01");
    let project = in_the_lab(&image("requirements = 'deps/main.txt'"));
    project.write(
        "deps/main.txt",
        format!(
            "--extra-index-url {}\n-f {}\n-r more.txt  # the rest\n-c limits.txt\nTop[x] \\\n  >=1\n\
             windows ; sys_platform == 'win32'\nlinked\n",
            extra.url(),
            links.links()
        ),
    );
    project.write("deps/more.txt", format!("direct @ {url}\n"));
    project.write("deps/limits.txt", "base<2\nunused==1\n");
    index.lock(&project, &[]).exits(0);
    assert_eq!(versions(&project), "base 1.0, both 2.0, direct 1.0+cu1, linked 1.0, top 1.0");
    assert_eq!(locked(&project)["direct"]["from"], url);
    index.lock(&project, &["--verify"]).exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn a_written_hash_is_honoured_before_and_after_locking() {
    let index = Index::new();
    let (right, wrong) = (index.add("top", "1.0", &[]), sha256("other"));
    let project = asking("requirements = 'r.txt'");
    project.write("r.txt", format!("top==1.0 --hash=sha256:{wrong} --hash=sha256:{right}"));
    index.lock(&project, &[]).exits(0);
    project.run(&["render"]).exits(0);

    project.write("r.txt", format!("top==1.0 --hash=sha256:{wrong}"));
    project.run(&["render"]).exits(1).says("unpinned");
    index.lock(&project, &[]).exits(2).says("not among those written for top");
}

#[test]
#[ignore = "needs the lab"]
fn an_index_of_the_matrix_comes_first_and_may_lack_hashes() {
    let (index, own) = (Index::new(), Index::without_hashes());
    index.add("top", "9.0", &[]);
    index.add("base", "1.0", &[]);
    let hash = own.add("top", "1.0", &["base"]);
    let project = asking(&format!("indexes = ['{}']\npip = ['top']", own.url()));
    index.lock(&project, &[]).exits(0);
    assert_eq!(versions(&project), "base 1.0, top 1.0");
    assert_eq!(locked(&project)["top"]["sha256"], hash);
}

#[test]
#[ignore = "needs the lab"]
fn the_machines_pip_settings_choose_the_index() {
    let index = Index::new();
    index.add("only-here", "1.0", &[]);
    let project = asking("pip = ['only-here']");
    project.write("home/.config/pip/pip.conf", format!("[global]\nindex-url = {}\n", index.url()));
    let mut command = project.command(&["lock"]);
    for variable in
        ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL", "PIP_CONFIG_FILE", "XDG_CONFIG_HOME"]
    {
        command.env_remove(variable);
    }
    Run::of(command.env("HOME", project.path("home"))).exits(0);
    assert!(!project.read("matrix.lock").contains("://"));
}

#[test]
#[ignore = "needs the lab"]
fn the_newest_release_wins_even_if_only_an_old_one_has_a_wheel() {
    let index = Index::new();
    index.add("top", "0.3", &[]);
    let imports_torch = "echo 'import torch' >setup.py; file top.egg-info/PKG-INFO; file top.egg-info/requires.txt base";
    index.put(sdist("top", "2.0", imports_torch), "2019-01-01");
    ["base", "setuptools", "wheel"].iter().for_each(|name| drop(index.add(name, "50.0", &[])));
    let project = asking("pip = ['top']");
    index.lock(&project, &[]).exits(0);
    assert_eq!(versions(&project), "base 50.0, top 2.0");
}

#[test]
#[ignore = "needs the lab"]
fn a_companion_comes_from_the_index_of_its_torch() {
    let (index, own) = (Index::new(), Index::without_hashes());
    index.add("top", "1.0", &["torchvision"]);
    index.add("numpy", "1.0", &[]);
    index.add("torchvision", "0.23.0", &["torch==2.8.0"]);
    own.add("torchvision", "0.23.0+cu126", &["torch==2.8.0"]);
    own.add("torch", "2.8.0+cu126", &[]);
    let project = asking(&format!(
        "pip = ['top']\nmatrix = {{ pytorch = '2.8', cuda = '12.6' }}\n[mirrors]\n'https://download.pytorch.org/whl/cu126' = '{}'",
        own.url()
    ));
    index.lock(&project, &[]).exits(0);
    assert_eq!(locked(&project)["torchvision"]["version"], "0.23.0+cu126");
}

#[test]
#[ignore = "needs the lab"]
fn real_packages_are_locked_as_pip_would_take_them() {
    let project = asking("pip = ['deepspeed', 'torch==2.10.0', 'torchaudio', 'torchvision']");
    project.run(&["lock"]).exits(0);
    let packages = locked(&project);
    assert!(
        packages["deepspeed"]["file"].as_str().unwrap().ends_with(".tar.gz"),
        "{}",
        packages["deepspeed"]
    );
    assert_eq!(packages["torchaudio"]["version"], "2.10.0");
    assert_eq!(packages["torchvision"]["version"], "0.25.0");
}

#[test]
#[ignore = "needs the lab"]
fn a_torch_line_makes_a_cuda_image() {
    for (torch, cuda) in [("2.8.0", "12.8"), ("1.12.1", "10.2")] {
        let project = asking(&format!("pip = ['torch=={torch}']"));
        project.run(&["lock"]).exits(0);
        project.run(&["render"]).exits(0);
        assert_eq!(
            (&components(&project)["cuda"], &components(&project)["pytorch"]),
            (&cuda.into(), &torch.into())
        );
        let recipe = project.read("generated/a/latest/Dockerfile");
        for part in [
            &format!("CUDA {cuda}, Python"),
            "NVIDIA_VISIBLE_DEVICES=all",
            "com.nvidia.cuda.version",
            "assert torch.version.cuda",
        ] {
            assert!(recipe.contains(part), "no {part} in {recipe}");
        }
        // The wheels hold all of CUDA, so there is no such folder.
        assert!(!recipe.contains("CUDA_HOME"), "{recipe}");
        // Triton, which comes with the later one, compiles C when it runs.
        assert_eq!(recipe.contains("gcc libc6-dev"), torch == "2.8.0");
        project.edit("matrix.toml", "pip =", "jit-compiler = false\npip =");
        project.run(&["render"]).exits(0);
        assert!(!project.read("generated/a/latest/Dockerfile").contains("libc6-dev"));
    }
}

#[test]
#[ignore = "needs the lab"]
fn sources_are_built_with_a_setuptools_that_suits_the_older_packages_beside_it() {
    let index = Index::new();
    index.put(sdist("extension", "1.0", "file extension.egg-info/PKG-INFO"), "2019-01-01");
    index.add("wheel", "1.0", &[]);
    ["69.5.1", "70.3.0", "82.0.0"].iter().for_each(|it| drop(index.add("setuptools", it, &[])));
    for (name, version, setuptools) in [
        ("torch", "2.1.2", "69.5.1"),
        ("torch", "2.2.0", "82.0.0"),
        ("packaging", "21.3", "70.3.0"),
        ("packaging", "22.0", "82.0.0"),
    ] {
        index.add(name, version, &[]);
        let project = asking(&format!("pip = ['extension', '{name}']"));
        index.lock(&project, &[]).exits(0);
        assert_eq!(versions(&project), format!("extension 1.0, {name} {version}"));
        let lock = project.read("matrix.lock");
        assert!(lock.contains(&format!("setuptools-{setuptools}-")), "{lock}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_login_of_the_machines_index_stays_out_of_the_lock() {
    let index = Index::new();
    index.add("linked", "1.0", &[]);
    let project = asking(&format!("pip = ['--find-links {}', 'linked']", index.links()));
    let mut command = project.command(&["lock"]);
    command.env("UV_DEFAULT_INDEX", index.url().replace("://", "://me:hunter2@"));
    Run::of(command.env("UV_NO_CACHE", "1")).exits(0);
    let from = locked(&project)["linked"]["from"].as_str().unwrap().to_owned();
    assert!(from.starts_with("http://127.") && !project.read("matrix.lock").contains("hunter2"));
}

#[test]
#[ignore = "needs the lab"]
fn a_source_in_bzip2_states_its_needs() {
    let index = Index::new();
    index.add("base", "1.0", &[]);
    let needs = "echo 'import setuptools; setuptools.setup(name=\"old\", install_requires=[\"base\"])' >setup.py";
    let (name, gzipped) = sdist("old", "1.0", needs);
    let mut packed = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    std::io::copy(&mut flate2::read::GzDecoder::new(gzipped.as_slice()), &mut packed).unwrap();
    let url = index.put((name.replace(".gz", ".bz2"), packed.finish().unwrap()), "2019-01-01");
    ["setuptools", "wheel"].iter().for_each(|tool| drop(index.add(tool, "1.0", &[])));
    let project = asking(&format!("pip = ['old @ {url}']"));
    index.lock(&project, &[]).exits(0);
    assert_eq!(versions(&project), "base 1.0, old 1.0");
}
