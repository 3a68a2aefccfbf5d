//! Packages that are built from source, for real.

use super::{built, image, locked};
use crate::recipes::{components, in_the_lab, recipe_of};
use crate::support::Project;
use crate::support::index::{Index, sdist, wheel};
use crate::support::lab::{Engine, Served};

/// It records what its build saw. It imports a locked package, as others import torch.
const SETUP: &str = r#"
import os, setuptools, six, socket, subprocess
subprocess.check_call('nvcc $NVCC_GENCODE -shared -Xcompiler -fPIC kernel.cu -lcuda -o kernels/lib.so', shell=True)
seen = [os.environ[name] for name in ['TORCH_CUDA_ARCH_LIST', 'MAX_JOBS', 'MODE', 'DATA', 'CUDA_VISIBLE_DEVICES']]
seen.append([name for _, name in socket.if_nameindex() if name.startswith(('e', 'docker'))])
open('kernels/__init__.py', 'w').write('seen = %r' % seen)
setuptools.setup(name='kernels', version='1.0', packages=['kernels'], package_data={'': ['*.so']}, install_requires=['six'])
"#;

const KERNEL: &str =
    "#include <cuda.h>\n__global__ void kernel() {}\nint start() { return cuInit(0); }";

/// An image for an H100, with a CUDA package that `served` holds in git.
pub fn with_kernels(served: &Served) -> Project {
    served.put("kernels/py/setup.py", SETUP);
    served.put("kernels/py/kernel.cu", KERNEL);
    served.put("kernels/py/kernels/__init__.py", "");
    let url = served.repository("kernels", "");
    in_the_lab(&format!(
        "[budget]\ncpus = 3\n[hosts.h100]\ndriver = '580.65.06'\ngpus = ['H100']\n{}",
        image(&format!(
            "runs-on = ['h100']\nenv.DATA = '/data'\nbuild-env.MODE = 'fast'\n\
             pip = ['nvidia-cuda-runtime==13.0.*', 'git+{url}@v1.0#subdirectory=py']"
        ))
    ))
}

#[test]
#[ignore = "needs the lab"]
fn packages_come_from_urls_indexes_files_and_folders() {
    let (index, links) = (Index::new(), Index::new());
    index.put(sdist("indexed", "1.0", ""), "2019-01-01");
    links.add("linked", "1.0", &[]);
    let (archive, wheel_url) = (
        links.put(sdist("archive", "1.0", ""), "2019-01-01"),
        links.put(wheel("built", "1.0+cu1", ""), "2019-01-01"),
    );
    let project = in_the_lab(&image("requirements = 'r.txt'"));
    for (name, bytes) in [wheel("kept", "1.0", ""), sdist("packed", "1.0", "")] {
        project.write(&format!("dist/{name}"), bytes);
    }
    project.write(".gitignore", "dist/\n");
    project.write("lib/setup.py", "import setuptools\nsetuptools.setup(name='lib', py_modules=['lib'], install_requires=['si' + 'x'], ext_modules=[setuptools.Extension('fast', ['fast.c'])])");
    project.write("lib/fast.c", "int fast(void) { return 1; }");
    project.write("lib/lib.py", "import six");
    project.write(
        "r.txt",
        format!("--extra-index-url {}\n-f {}\n-f dist\nindexed\nlinked\nkept\n{archive}\nbuilt @ {wheel_url}\ndist/packed-1.0.tar.gz\n-e ./lib\n", index.url(), links.links()),
    );
    recipe_of(&project);
    let script = "cd /; python -c 'import archive, built, indexed, kept, lib, linked, packed'
        # Debug information would differ from build to build.
        cd /usr/local/lib/python3*/site-packages; test -f fast.*.so; not grep -q debug_info fast.*.so";
    Engine::Docker.run(&built(&project, Engine::Docker), script).exits(0);
}

mod large {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_cuda_package_from_git_gets_nvcc_the_targets_and_the_variables() {
        let served = Served::new();
        let project = with_kernels(&served);
        recipe_of(&project);
        assert_eq!(components(&project)["cuda"], "13.0");
        assert_eq!(locked(&project)["kernels"]["commit"].as_str().unwrap().len(), 40);
        let script = "python -c 'import kernels; print(kernels.seen)'; not command -v nvcc; not command -v gcc; not printenv MODE";
        Engine::Docker
            .run(&built(&project, Engine::Docker), script)
            .exits(0)
            .says("['9.0+PTX', '3', 'fast', '/data', '', []]");

        let before = locked(&project)["kernels"]["commit"].clone();
        served.repository("kernels", "echo >README");
        project.run(&["lock"]).exits(0);
        assert_eq!(locked(&project)["kernels"]["commit"], before);
        project.run(&["lock", "--update", "kernels"]).exits(0);
        assert_ne!(locked(&project)["kernels"]["commit"], before);
    }
}
