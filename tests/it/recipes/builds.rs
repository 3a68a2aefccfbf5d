//! Generated recipes, built for real from NVIDIA's wheels, PyPI and conda-forge.

use super::{in_the_lab, recipe_of};
use crate::support::lab::{self, Engine, Served};

const KERNEL: &str =
    "__global__ void add(float *x) { x[threadIdx.x] += 1; } int main() { add<<<1, 1>>>(0); }";

#[test]
#[ignore = "needs the lab"]
fn cuda_13_devel_from_wheels_compiles_and_links() {
    compile_and_link(Engine::Docker);
}

fn compile_and_link(engine: Engine) {
    let project = in_the_lab(
        "[images.cuda]\nprovider = \"wheels\"\nlibraries = [\"curand\"]\n\
         matrix = { os = \"debian12\", cuda = \"13.0\", flavor = \"devel\" }",
    );
    let script = format!(
        "echo '{KERNEL}' >k.cu; nvcc -arch=sm_80 -cudart shared k.cu -lcurand -o k; ./k; ldd k"
    );
    let image = engine.build(&recipe_of(&project), &[]);
    image.run(&script).exits(0).says("/usr/local/cuda/lib64/libcudart.so.13");
}

#[test]
#[ignore = "needs the lab"]
fn jobs_reach_every_tool_and_sources_come_from_anywhere() {
    let served = Served::new();
    let archive = served
        .put("extra.tar.gz", super::stand_ins::made_by("file top/word packed; tar -czf out top"));
    let project = in_the_lab(&format!(
        r#"
        [budget]
        cpus = 7
        [images.a]
        pip = ["docopt==0.6.2"]
        matrix = {{ os = "debian12", tool = "1" }}
        [components.tool]
        needs.python = "3"
        build-apt = ["ninja-build"]
        build = '''
        printf 'all:\n\t@echo "make $(filter -j%%,$(MAKEFLAGS))"\n' >Makefile
        printf 'rule r\n  command = true\nbuild out: r\n' >build.ninja
        {{ make; echo "$(nproc) $MAX_JOBS $CMAKE_BUILD_PARALLEL_LEVEL $NVCC_THREADS"; tail -n 1 "$(command -v ninja)"; cat "$SOURCES/extra/word"; }} >"$PREFIX/seen"
        ninja
        pip install .
        '''
        proof = "python -c 'import docopt, tool'"
        versions."1".source.path = "tool"
        versions."1".extra-sources.extra.url = "{archive}"
        "#
    ));
    project.write(
        "tool/setup.py",
        "import setuptools\nsetuptools.setup(name='tool', py_modules=['tool'], ext_modules=[setuptools.Extension('fast', ['fast.c'])])\n",
    );
    project.write("tool/fast.c", "int fast(void) { return 1; }");
    project.write("tool/tool.py", "");
    let built = Engine::Docker.build(&recipe_of(&project), &[]);
    built.run("cat /usr/local/seen").says("make -j7\n7 7 7 1\n").says("ninja -j7").says("packed");
    built.run("not python -c 'import setuptools'; not command -v ninja").exits(0);
    // Debug information would differ from build to build.
    built.run("cd /usr/local/lib/python3*/site-packages; test -f fast.*.so; not grep -q debug_info fast.*.so").exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn users_text_stays_text_on_both_engines() {
    let project = in_the_lab(
        r#"
        [images.a]
        tag = "text"
        matrix = { os = "debian12", vars.word = "it's $HOME `id`" }
        env.ODD = "a \"b\" $PATH \\ '${c}' <<EOF \\"
        labels."a b" = "$HOME"
        files."we ird $x.txt" = "/opt/it's $here/"
        workdir = "/w $HOME"
        run = ["cat <<EOF >/said\n$word\nEOF"]
        user = "65534"
        "#,
    );
    project.write("we ird $x.txt", "copied");
    let recipe = recipe_of(&project);
    for engine in [Engine::Docker, Engine::Buildah] {
        let run = engine
            .build(&recipe, &[])
            .run("printenv ODD; pwd; cat /said; id -u; find /opt -type f")
            .exits(0);
        let expected = "a \"b\" $PATH \\ '${c}' <<EOF \\\n/w $HOME\nit's $HOME `id`\n65534\n/opt/it's $here/we ird $x.txt\n";
        assert_eq!(run.stdout, expected, "{}", engine.name());
    }
}

#[test]
#[ignore = "needs the lab"]
fn python_2_comes_from_conda_forge_with_exact_pins() {
    let project = in_the_lab(
        "[images.a]\npip = [\"six==1.16.0\", \"termcolor==1.1.0\"]\nmatrix = { os = \"debian12\", python = \"2.7\" }",
    );
    let built = Engine::Docker.build(&recipe_of(&project), &[]);
    built
        .run("python -c 'import six, termcolor; print six.__version__'; not command -v gcc")
        .exits(0)
        .says("1.16.0");
}

#[test]
#[ignore = "needs the lab"]
fn a_base_image_without_the_promised_cuda_fails_its_proof() {
    let project = in_the_lab(&format!(
        "[images.a]\nbase = \"{}\"\nmatrix = {{ os = \"debian12\", cuda = \"12.4\" }}",
        lab::base()
    ));
    // The engine also quotes the step, but there the message does not end a line.
    let (_, run) = Engine::Docker.try_build(&recipe_of(&project), &[]);
    run.exits(1).says("proof failed: the CUDA runtime is missing\n");
}

mod large {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn cuda_13_devel_from_wheels_compiles_and_links_on_buildah() {
        compile_and_link(Engine::Buildah);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn computed_jobs_fit_a_memory_limit_that_unbounded_jobs_do_not() {
        let project = in_the_lab(
            r#"
        [budget]
        memory = "512MiB"
        cpus = 64
        [images.sorts]
        provider = "wheels"
        libraries = []
        archs = ["8.0"]
        matrix = { os = "debian12", cuda = "13.0", sorts = "1" }
        [components.sorts]
        needs.cuda = "13"
        memory-per-job = "400MiB"
        build = "make install"
        proof = "test -f /usr/local/lib/libsorts.so"
        versions."1".source.path = "sorts"
        "#,
        );
        for number in 0..5 {
            let source = format!(
                "#include <thrust/device_ptr.h>\n#include <thrust/fill.h>\n__global__ void kernel{number}() {{}}\n"
            );
            project.write(&format!("sorts/part{number}.cu"), source);
        }
        project.write(
            "sorts/Makefile",
            "install: $(patsubst %.cu,%.o,$(wildcard *.cu))\n\tmkdir $(PREFIX)/lib\n\tnvcc -shared $^ -o $(PREFIX)/lib/libsorts.so\n\
             %.o: %.cu\n\tnvcc $(NVCC_GENCODE) -Xcompiler -fPIC -c $< -o $@\n",
        );
        let recipe = recipe_of(&project);
        let limit = ["--memory", "512m", "--memory-swap", "512m"];
        let (_, unbounded) =
            Engine::Buildah.try_build(&recipe, &[&limit[..], &["--build-arg", "JOBS=50"]].concat());
        assert_ne!(unbounded.code, Some(0));
        assert!(
            unbounded.stderr.contains("Killed") || unbounded.stderr.contains("signal 9"),
            "{}",
            unbounded.stderr
        );
        Engine::Buildah
            .build(&recipe, &limit)
            .run("not command -v nvcc; not command -v gcc")
            .exits(0);
    }
}
