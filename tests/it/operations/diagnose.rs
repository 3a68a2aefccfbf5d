//! From a log to its cause.

use serde_json::Value;

use crate::support::Project;

fn diagnose(log: impl AsRef<[u8]>) -> Value {
    Project::empty().run_with_input(&["diagnose", "-", "--format", "json"], log).json()
}

fn codes(diagnosis: &Value) -> Vec<&str> {
    diagnosis["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| found["code"].as_str().unwrap())
        .collect()
}

const INCIDENTS: [(&str, &str); 9] = [
    (
        "driver-too-old",
        "[TensorRT] ERROR: Cuda initialization failure with error 35. Please check cuda installation",
    ),
    ("wrong-elf-class", "ImportError: libcuda.so.1: wrong ELF class: ELFCLASS32"),
    (
        "gpu-too-old",
        "Ignoring gpu device (device: 0, name: GeForce GTX 680, pci bus id: 0000:03:00.0) with Cuda compute capability 3.0. The minimum required Cuda capability is 3.5.",
    ),
    (
        "exclusive-compute-mode",
        "F cuda_driver.cc:383] Check failed: CUDA_SUCCESS == dynload::cuCtxSetCurrent(context) (0 vs. 216)",
    ),
    ("kernels-missing", "pycuda._driver.RuntimeError: cuModuleLoad failed: file not found"),
    (
        "build-out-of-memory",
        "nvcc -arch sm_50 -cubin -o kernels/cubin/sgemm_nn.cubin kernels/cu/sgemm_nn.cu Killed",
    ),
    (
        "cpu-only-build",
        "Error in mx.nd.internal.empty.array: [10:15:22] storage.cc:78: Compile with USE_CUDA=1 to enable GPU usage",
    ),
    (
        "cudnn-mismatch",
        "src/operator/./cudnn_convolution-inl.h(286): error: too few arguments in function call",
    ),
    (
        "nccl-missing",
        "  File \"pygpu/collectives.pyx\", line 257, in pygpu.collectives.comm_generate_id\npygpu.gpuarray.GpuArrayException: b'Error loading library'",
    ),
];

#[test]
fn each_incident_gets_its_cause_first() {
    for (code, log) in INCIDENTS {
        let diagnosis = diagnose(format!("starting\n{log}\ndone\n"));
        assert_eq!(codes(&diagnosis).first(), Some(&code), "{log}");
        assert_eq!(diagnosis["findings"][0]["line"], 2, "{log}");
        assert_ne!(diagnosis["findings"][0]["fix"].as_str().unwrap(), "");
    }
}

#[test]
fn timestamps_colours_wrapping_and_encodings_change_nothing() {
    let prefixes = [
        "2024-05-01T10:00:00.1234567Z ",
        "#14 73.21 ",
        "[rank3]: ",
        "\x1b[31m",
        "(Worker_TP0 pid=4) ERROR 07-02 07:04:46 [core.py:500] ",
    ];
    for ((code, log), prefix) in INCIDENTS.into_iter().zip(prefixes.into_iter().cycle()) {
        let pieces = log.lines().flat_map(|line| line.as_bytes().chunks(37));
        let cut: String = pieces
            .map(|piece| format!("{prefix}{}\x1b[0m\r\n", str::from_utf8(piece).unwrap()))
            .collect();
        let wide: Vec<u8> =
            format!("\u{feff}{cut}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(codes(&diagnose(wide)).first(), Some(&code), "{cut}");
    }
}

#[test]
fn every_code_that_a_log_can_show_is_found() {
    let logs = [
        (
            "requirement-unmet",
            "nvidia-container-cli: requirement error: unsatisfied condition: brand = tesla",
        ),
        ("no-kernel-image", "CUDA error: no kernel image is available for execution on the device"),
        (
            "ptx-too-new",
            "numba.cuda.cudadrv.driver.LinkerError: [222] CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
        ),
        (
            "forward-compat-unsupported",
            "Unexpected error from cudaGetDeviceCount(). Error 804: forward compatibility was attempted on non supported HW",
        ),
        (
            "driver-gpu-mismatch",
            "NVRM: The NVIDIA GPU 0000:00:1e.0 (PCI ID: 10de:2237)\nNVRM: installed in this system is not supported by the\nNVRM: NVIDIA 450.51.06 driver release.",
        ),
        ("arch-unsupported", "ValueError: Unknown CUDA arch (8.9) or GPU not supported"),
        (
            "compiler-unsupported",
            "floatn-common.h(214): error: identifier \"_Float32\" is undefined",
        ),
        (
            "framework-mismatch",
            "RuntimeError: The detected CUDA version (12.1) mismatches the version that was used to compile",
        ),
        (
            "budget-exceeded",
            "ERROR: failed to solve: write /var/lib/docker/tmp/x: no space left on device",
        ),
        ("glibc-too-old", "libstdc++.so.6: version `GLIBCXX_3.4.29' not found"),
        ("minor-version-compat", "WARNING: CUDA Minor Version Compatibility mode ENABLED."),
        ("forward-compat", "NOTE: CUDA Forward Compatibility mode ENABLED."),
        (
            "ptx-jit",
            "CUDA kernels will be jit-compiled from PTX, which could take 30 minutes or longer.",
        ),
        (
            "library-missing",
            "RuntimeError: Library libcublas.so.12 is not found or cannot be loaded",
        ),
        (
            "mixed-cuda",
            "libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version libnvJitLink.so.12",
        ),
        (
            "driver-in-image",
            "nvidia-container-cli: mount error: file creation failed: /merged/usr/lib/libnvidia-ml.so.1: file exists",
        ),
        (
            "unpinned",
            "ERROR: In --require-hashes mode, all requirements must have their versions pinned with ==.",
        ),
        (
            "libcuda-missing",
            "OSError: libcuda.so.1: cannot open shared object file: No such file or directory",
        ),
        ("driver-library-mismatch", "kernel version 535.54.3 does not match DSO version 535.86.10"),
        ("no-gpu-visible", "RuntimeError: No CUDA GPUs are available"),
        (
            "runtime-hook-missing",
            "Error: setting up CDI devices: unresolvable CDI devices nvidia.com/gpu=all",
        ),
        (
            "shm-too-small",
            "RuntimeError: unable to write to file </torch_18_2>: No space left on device",
        ),
        (
            "repo-key-rotated",
            "W: GPG error: https://developer.download.nvidia.com/compute/cuda/repos/ubuntu2004/x86_64 InRelease",
        ),
    ];
    let diagnosis = diagnose(logs.map(|(_, log)| log).join("\n"));
    for (code, log) in logs {
        let found =
            diagnosis["findings"].as_array().unwrap().iter().find(|found| found["code"] == code);
        let evidence = found.unwrap_or_else(|| panic!("no {code}"))["evidence"].as_str().unwrap();
        assert!(
            evidence.contains(log.lines().nth(1).unwrap_or(log).trim_start_matches("NVRM: ")),
            "{code}: {evidence}"
        );
    }
}

/// Each line is `CODE MESSAGE`, with `|` for a line break and `-` for no finding.
#[track_caller]
fn expect_first(cases: &str) {
    for (code, log) in cases.lines().filter_map(|line| line.trim().split_once(' ')) {
        let diagnosis = diagnose(log.replace('|', "\n"));
        assert_eq!(*codes(&diagnosis).first().unwrap_or(&"-"), code, "{log}");
    }
}

#[test]
fn other_tools_word_the_same_faults_differently() {
    expect_first(
        r#"no-gpu-visible cudaGetDeviceCount err: 100
        driver-not-running nvidia-container-cli: initialization error: driver error: timed out
        no-kernel-image [W] linked against cuBLAS 11.2.0 but loaded cuBLAS 11.1.0|[E] Unsupported SM: 0x900
        runtime-hook-missing exec: "nvidia-smi": executable file not found in $PATH
        libcuda-missing failed call to cuInit: UNKNOWN ERROR (-1)
        library-missing jax: Unable to load cuFFT.
        library-missing Could not load dynamic library 'cublas64_11.dll'
        library-missing [W] Failed to create TensorrtExecutionProvider.
        compiler-unsupported /usr/include/c++/13/tuple(88): error: expected a ">"
        gpu-too-old ptxas k.ptx, line 4; error : Feature 'x' requires .target sm_80 or higher
        nccl-missing ops.so: undefined symbol: ncclAllReduce
        mixed-cuda ops.so: undefined symbol: ncclCommRegister
        cpu-only-build ImportError: libtorch_cuda.so: cannot open shared object file
        exclusive-compute-mode Error initializing Context: CUDA_ERROR_INVALID_DEVICE (101)"#,
    );
}

#[test]
fn a_programs_own_words_are_read_by_subject_and_complaint() {
    expect_first(
        "gpu-too-old sim: card 0 (compute capability 5.2) is no longer supported
        driver-too-old sim: please upgrade your NVIDIA driver
        libcuda-missing sim: CUDA driver not loaded
        no-gpu-visible ValueError: sim requires a GPU.
        no-gpu-visible sim: could not detect any NVIDIA GPU.
        cudnn-mismatch sim: cuDNN 7.1 is too old
        library-missing sim: could not find cuBLAS
        nccl-missing sim was built without NCCL
        kernels-missing sim: the CUDA kernels were not compiled
        framework-mismatch sim: CUDA version mismatch
        - sim: using GPU 0, compute capability 8.6, cuDNN 9.1, NCCL 2.21
        - ValueError: could not find GPU memory statistics in report.json",
    );
}

#[test]
fn frameworks_engines_and_linkers_have_wordings_of_their_own() {
    expect_first(
        r#"driver-too-old libnvidia-ml.so.1: undefined symbol: nvmlDeviceGetMemoryInfo_v2
        libcuda-missing [nvenc] Cannot load libnvidia-encode.so.1|The minimum required Nvidia driver for nvenc is 520
        runtime-hook-missing pyxis: [ERROR] Command not found: nvidia-container-cli
        no-gpu-visible 0/2 nodes are available: 2 Insufficient nvidia.com/gpu.
        no-kernel-image This program was not compiled for SM 52|: invalid device ordinal
        no-kernel-image Mismatched GPU Architecture: compiled for 80|RuntimeError: Unsupported GPU architecture
        cpu-only-build xFormers can't load C++/CUDA extensions.|PyTorch 2.3.0+cu118 (you have 2.3.0+cpu)
        kernels-missing ImportError: cannot import name '_C' from 'ops'
        abi-mismatch ops.so: undefined symbol: _ZN2at4_ops5zeros4callEv
        library-missing The third-party dynamic library (cublas64_11.dll) is not configured correctly.
        driver-in-image mount error: file creation failed: /r/usr/bin/nvidia-smi: too many levels of symbolic links
        glibc-too-old libops.so: undefined reference to `powf@GLIBC_2.27'
        compiler-unsupported /cuda/include/crt/math_functions.h(90): error: expected a ";"
        framework-mismatch src/copy.h(28): error: class "__half" has no member "x"
        framework-mismatch ptxas error : Instruction 'shfl' without '.sync' is not supported on .target sm_70
        framework-mismatch nms.cu:5:10: fatal error: THC/THC.h: No such file or directory
        processor-mismatch exec /usr/bin/python3: exec format error
        processor-mismatch docker: no matching manifest for linux/arm64/v8 in the manifest list entries
        build-out-of-memory Out of memory: Kill process 71 (cicc) score 900
        - ops.so: undefined symbol: _ZN2cv3MatC1Ev|ModuleNotFoundError: No module named 'cv2'
        - 503: the server is busy or unavailable|MPI was not built with CUDA-aware support
        - Installed CUDA version 12.2 does not match the version torch was compiled with 12.1 but since the APIs are compatible
        - Your GPU may run slowly with dtype policy mixed_float16 because it does not have compute capability of at least 7.0"#,
    );
}

#[test]
fn a_subject_and_its_complaint_may_be_some_words_apart_in_one_clause() {
    expect_first(
        "gpu-too-old sim: this solver needs a card of 6.0 capability
        driver-too-old sim: the NVIDIA driver on node 4 is older than 450
        cudnn-mismatch sim: cuDNN header (8100) and library (8005) versions differ
        kernels-missing sim: CUDA extension for the solver not found
        shm-too-small sim: /dev/shm on this node is too small
        - sim: using the NVIDIA driver|weights.pt not found
        - sim: CUDA kernels loaded, config not found. CUDA version: 12.1; shapes do not match
        - sim: CUDA kernels ran fine for the first ten steps until the data was not found
        - Unable to find a valid cuDNN algorithm to run convolution",
    );
}

#[test]
fn a_symptom_yields_to_what_is_more_definite() {
    expect_first(
        "- note: could not find cuDNN, using plain kernels|mat1 and mat2 shapes cannot be multiplied
        minor-version-compat The driver's CUDA version is 12.2 which is older than the ptxas CUDA version. Update your NVIDIA driver.
        driver-library-mismatch cuInit: CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE|Driver/library version mismatch
        - OutOfResources: out of resource: shared memory, Required: 70000",
    );
}

#[test]
fn an_extension_for_another_pytorch_numpy_or_python_is_an_abi_mismatch() {
    expect_first(
        "abi-mismatch ops.so: undefined symbol: _ZNK3c1010TensorImpl4sizeEl
        abi-mismatch ops.so: undefined symbol: THPVariableClass
        abi-mismatch ops.so: undefined symbol: _PyGen_Send
        abi-mismatch ImportError: DLL load failed while importing scan_cuda: The specified procedure could not be found.
        abi-mismatch ValueError: numpy.dtype size changed, may indicate binary incompatibility. Expected 96
        abi-mismatch RuntimeError: module compiled against API version 0x10 but this version of numpy is 0xd
        abi-mismatch Failed to initialize NumPy: _ARRAY_API not found
        abi-mismatch sim was compiled against PyTorch 2.1.0, but 2.4.0 is installed
        - RuntimeWarning: numpy.ufunc size changed, may indicate binary incompatibility.
        - AttributeError: module 'numpy' has no attribute 'float'",
    );
}

#[test]
fn a_missing_compiler_or_python_header_is_named() {
    expect_first(
        "compiler-missing OSError: CUDA_HOME environment variable is not set.
        compiler-missing /bin/sh: 1: /usr/local/cuda/bin/nvcc: not found
        compiler-missing error: command 'x86_64-linux-gnu-gcc' failed: No such file or directory
        compiler-missing make: g++: Command not found
        compiler-missing No CMAKE_CXX_COMPILER could be found.
        compiler-missing gcc: fatal error: cannot execute 'cc1plus': execvp: No such file or directory
        compiler-missing main.c:5:10: fatal error: Python.h: No such file or directory
        compiler-missing Could NOT find Python3 (missing: Python3_INCLUDE_DIRS Development.Module)
        compiler-missing Command '['gcc', '-o', '/t/cuda_utils.cpython-312.so']' returned non-zero exit status 1.
        library-missing conv.cu:2:10: fatal error: cudnn.h: No such file or directory
        - error: command '/usr/bin/gcc' failed with exit code 1
        - gcc: error: solver.c: No such file or directory",
    );
}

#[test]
fn a_full_disk_is_not_full_shared_memory() {
    expect_first(
        "disk-full tar: lib/libbig.so: Cannot write: No space left on device
        disk-full E: You don't have enough free space in /var/cache/apt/archives/.
        disk-full OSError: [Errno 122] Disk quota exceeded
        shm-too-small lock = _multiprocessing.SemLock(|OSError: [Errno 28] No space left on device
        - inotify_add_watch failed: No space left on device",
    );
}

#[test]
fn a_build_that_looks_for_a_gpu_lacks_a_list_of_targets() {
    expect_first(
        r#"archs-unset CUDA_ARCHITECTURES is set to "native", but no GPU was detected.
        archs-unset nvcc fatal   : Unsupported gpu architecture 'compute_'
        archs-unset line 9, in _get_cuda_arch_flags|capability = torch.cuda.get_device_capability()|Found no NVIDIA driver on your system
        archs-unset File "/src/setup.py", line 8, in <module>|cc = torch.cuda.get_device_capability()|No CUDA GPUs are available
        no-gpu-visible File "train.py", line 8, in <module>|cc = torch.cuda.get_device_capability()|No CUDA GPUs are available
        arch-unsupported nvcc fatal   : Unsupported gpu architecture 'compute_120'
        - TORCH_CUDA_ARCH_LIST is not set, all archs for visible cards are included for compilation."#,
    );
}

#[test]
fn a_stopped_driver_explains_the_gpu_that_programs_miss() {
    expect_first(
        "driver-not-running No CUDA GPUs are available|NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.
        driver-not-running NVRM: Xid (PCI:0000:3b:00): 79, pid=12, GPU has fallen off the bus.
        driver-not-running failed call to cuInit: CUDA_ERROR_UNKNOWN: unknown error
        driver-not-running cuda runtime error (30)
        driver-not-running Failed to start NVIDIA fabric manager service.
        driver-not-running modprobe: ERROR: could not insert 'nvidia': Key was rejected by service
        driver-gpu-mismatch NVRM: requires use of the NVIDIA open kernel modules.|NVRM: RmInitAdapter failed!
        no-gpu-visible Failed to initialize NVML: Insufficient Permissions
        - NVRM: Xid (PCI:0000:3b:00): 13, Graphics Exception",
    );
}

#[test]
fn an_image_that_the_engine_cannot_start_is_named() {
    expect_first(
        r#"cannot-start unable to start container process: exec: "/start.sh": permission denied: unknown.
        cannot-start exec /start.sh: no such file or directory
        cannot-start unable to find user trainer: no matching entries in passwd file
        cannot-start chdir to cwd ("/root") set in config.json failed: permission denied
        cannot-start /start.sh: /bin/bash^M: bad interpreter: No such file or directory
        runtime-hook-missing exec: "nvidia-container-runtime-hook": executable file not found in $PATH"#,
    );
}

#[test]
fn a_released_code_stays_as_an_alternative_to_the_finer_one() {
    for (code, released, log) in [
        ("abi-mismatch", "framework-mismatch", "operator torchvision::nms does not exist"),
        ("abi-mismatch", "kernels-missing", "Couldn't load custom C++ ops."),
        ("compiler-missing", "library-missing", "nvcc: command not found"),
        ("disk-full", "budget-exceeded", "failed to register layer: no space left on device"),
        ("archs-unset", "arch-unsupported", "Unsupported gpu architecture 'compute_'"),
        ("driver-not-running", "no-gpu-visible", "Error 802: system not yet initialized"),
        (
            "driver-not-running",
            "library-missing",
            "Unable to load cudart: cudart init failure: 999",
        ),
    ] {
        let diagnosis = diagnose(log);
        let codes = codes(&diagnosis);
        assert_eq!(codes[0], code, "{log}");
        let place = codes.iter().position(|it| *it == released).expect(log);
        assert_eq!(diagnosis["findings"][place]["alternative"], true, "{log}");
    }
}

#[test]
fn nobody_with_the_newest_gpu_is_told_to_get_a_newer_one() {
    for (log, fix) in [
        ("Target GPU SM 120 is not supported by this TensorRT release.", "newer TensorRT"),
        ("Target GPU SM 100 is not supported by this TensorRT release.", "newer TensorRT"),
        ("Internal Error (Unsupported SM: 0xc00)", "newer TensorRT"),
        ("GPU 0: NVIDIA B200\nAssertion failed: Unsupported SM.", "TensorRT release"),
        ("GPU 0: NVIDIA GeForce RTX 5080\nonly supports Ampere GPUs or newer", "CUDA 12.8"),
    ] {
        let diagnosis = diagnose(log);
        assert_eq!(codes(&diagnosis), ["no-kernel-image"], "{log}");
        assert!(diagnosis["findings"][0]["fix"].as_str().unwrap().contains(fix), "{diagnosis}");
    }
    expect_first(
        "gpu-too-old Target GPU SM 70 is not supported by this TensorRT release.
        gpu-too-old Unsupported SM: 0x502
        gpu-too-old GPU 0: NVIDIA H100 PCIe|FP4 requires compute capability 10.0 or higher",
    );
}

#[test]
fn a_range_of_capabilities_is_compared_with_the_gpu() {
    for (capability, expected) in [
        ("6.0", &["gpu-too-old", "no-kernel-image"][..]),
        ("8.9", &[]),
        ("9.0", &["no-kernel-image"]),
    ] {
        let log = format!(
            "Found GPU0 Card which is of cuda capability {capability}.\nMinimum and Maximum cuda \
             capability supported by this version of PyTorch is\n(7.0) - (8.6)"
        );
        assert_eq!(codes(&diagnose(log)), expected, "{capability}");
    }
}

#[test]
fn both_numberings_of_an_error_mean_the_same() {
    for (code, numbers) in [
        ("no-gpu-visible", [38, 100]),
        ("no-kernel-image", [48, 209]),
        ("no-kernel-image", [8, 98]),
    ] {
        for number in numbers {
            assert_eq!(
                codes(&diagnose(format!("THCudaCheck: cuda runtime error ({number})")))[0],
                code
            );
        }
    }
    assert!(
        codes(&diagnose(
            "Check failed: status == CUDNN_STATUS_SUCCESS (8 vs. 0)\nHTTP error 35\nCUDA error 350"
        ))
        .is_empty()
    );
}

#[test]
fn what_is_not_the_environments_fault_gets_a_note_and_no_finding() {
    let log = "W Could not load dynamic library 'libnvinfer.so.7'; dlerror: libnvinfer.so.7: cannot open shared object file\n\
               nvcc --version\nNCCL INFO NET/Plugin : libnccl-net.so: cannot open shared object file\n\
               ERROR: ld.so: object 'libx.so' from LD_PRELOAD cannot be preloaded (wrong ELF class: ELFCLASS32): ignored.\n\
               torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\npython train.py\nKilled\n";
    assert_eq!(codes(&diagnose(log)), [""; 0]);
    Project::empty()
        .run_with_input(&["diagnose"], log)
        .exits(0)
        .says("no fault of the GPU environment")
        .says("smaller batch");
}

#[test]
fn a_message_escaped_by_docker_or_syslog_is_read() {
    assert_eq!(
        codes(&diagnose(r"stderr: x\\nunsatisfied condition: cuda\\u003e=10.0\\n"))[0],
        "driver-too-old"
    );
    assert_eq!(
        codes(&diagnose("NVRM: API mismatch: the client#012NVRM: has the version 1"))[0],
        "driver-library-mismatch"
    );
}

#[test]
fn a_matrix_can_add_a_signature() {
    let signature = "[signatures.site]\npatterns = ['node (?<n>\\d+) has no cards']\ncauses = ['no-gpu-visible']\nmessage = 'node {n} is bare'\n";
    let project = Project::with_matrix(signature);
    project
        .run_with_input(&["diagnose"], "wrap: node 7 has no cards")
        .exits(1)
        .says("node 7 is bare");
    project.edit("matrix.toml", "(?<n>", "((?<n>");
    project.run_with_input(&["diagnose"], "").exits(2).says("[signatures.site]");
}

#[test]
fn a_root_cause_outranks_the_errors_that_follow_from_it() {
    let alone = "cudaGetDevice() failed. Status: CUDA driver version is insufficient for CUDA runtime version\n";
    assert_eq!(codes(&diagnose(alone))[..2], ["driver-too-old", "libcuda-missing"]);
    let with_root =
        format!("{alone}Could not load dynamic library 'libcuda.so.1'; dlerror: not found\n");
    assert_eq!(codes(&diagnose(with_root))[0], "libcuda-missing");
}

#[test]
fn a_driver_or_gpu_in_the_log_makes_the_fix_exact() {
    let fix = |log| diagnose(log)["findings"][0]["fix"].as_str().unwrap().to_owned();
    assert!(
        fix("| NVIDIA-SMI 410.73  Driver Version: 410.73 |\ncuda error 35\n").contains("CUDA 10.0")
    );
    assert!(
        fix("GPU 0: NVIDIA A100-SXM4-40GB\nno kernel image is available").contains("CUDA 11.0")
    );
}

#[test]
fn a_host_and_a_tag_decide_between_causes_and_name_a_tag_that_runs() {
    let project = Project::with_matrix(
        "[hosts.ci]\ndriver = \"410.73\"\ngpus = [\"V100\"]\n[images.cuda]\nruns-on = []\nmatrix.cuda = [\"9.0\", \"10.0\", \"10.1\"]\n",
    );
    project.write("log", "Cuda initialization failure with error 35\n");
    let too_new = project.json(&["diagnose", "log", "--host", "ci", "--tag", "cuda:10.1"]);
    assert_eq!(codes(&too_new)[0], "driver-too-old");
    assert!(too_new["findings"][0]["message"].as_str().unwrap().contains("418.39"));
    assert_eq!(too_new["would_run"][0], "cuda:10.0");
    assert_eq!(
        codes(&project.json(&["diagnose", "log", "--host", "ci", "--tag", "cuda:10.0"]))[0],
        "libcuda-missing"
    );
    project.run(&["diagnose", "log", "--host", "ci"]).exits(1).says("cuda:10.0");
    project.run(&["diagnose", "log", "--host", "cj"]).exits(2).says("`ci`");
}

#[test]
fn a_message_is_found_where_the_log_is_cut_into_pieces() {
    for filler in ["step done\n", "no line ends here. "] {
        let before = filler.repeat(((1 << 20) - 20) / filler.len());
        let diagnosis = diagnose(
            [
                before.as_bytes(),
                b"\xff\xfe\0 all CUDA-capable devices are busy or unavailable",
                before.as_bytes(),
            ]
            .concat(),
        );
        assert_eq!(codes(&diagnosis), ["exclusive-compute-mode"]);
        assert_eq!(diagnosis["findings"][0]["line"], before.matches('\n').count() + 1);
    }
}

#[test]
fn evidence_holds_no_password() {
    for padding in [0, 100, 200] {
        let path = "a".repeat(padding);
        let log = format!(
            "pip install -i https://me:hunter2@index.example/{path}: No space left on device"
        );
        let diagnosis = diagnose(log);
        assert_eq!(codes(&diagnosis)[0], "disk-full");
        assert!(!diagnosis.to_string().contains("ter2"), "{diagnosis}");
    }
}
