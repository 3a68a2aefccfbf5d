//! Small files with the layout of NVIDIA's downloads, for what the lab cannot reach.

use std::fs;

use crate::support::Project;
use crate::support::lab::Served;
use crate::support::server::sha256;

/// Shell functions for laying out a stand-in. `library DIR NAME ABI` makes a real shared object.
const HELPERS: &str = r##"
library() {
  mkdir -p "$1"
  echo "int $2_stand_in;" | cc -x c -shared -fPIC -Wl,-soname,"$2.so.$3" -o "$1/$2.so.$3.1" -
  ln -s "$2.so.$3.1" "$1/$2.so.$3"
  ln -s "$2.so.$3" "$1/$2.so"
}
file() { mkdir -p "$(dirname "$1")"; echo "${2:-stand-in}" >"$1"; }
nvcc() {
  file "$1/bin/nvcc" "#!/bin/sh
if [ \$1 = --version ]; then echo 'Cuda compilation tools, release $2, V$2.0'; else test -f \$CUDA_HOME/include/cuda.h; fi"
  chmod +x "$1/bin/nvcc"
}
"##;

/// Runs `script` in an empty folder, and gives the file `out` that it makes.
pub fn made_by(script: &str) -> Vec<u8> {
    let scratch = Project::empty();
    scratch.shell(&format!("{HELPERS}{script}")).exits(0);
    fs::read(scratch.path("out")).unwrap()
}

/// A runfile that takes only the flags of the real installer of that release.
pub fn runfile(minor: &str, cudart: &str) -> Vec<u8> {
    let number: f32 = minor.parse().unwrap();
    let (lib, include) = if number > 10.0 {
        ("targets/x86_64-linux/lib", "targets/x86_64-linux/include")
    } else {
        ("lib64", "include")
    };
    let toolkit = made_by(&format!(
        "mkdir root; cd root
        library {lib} libcudart {cudart}; library {lib} libcublas {cudart}; library {lib}/stubs libcuda 1
        library extras/CUPTI/lib64 libcupti {cudart}; file {lib}/libcudart_static.a
        file {include}/cuda.h; file samples/README; file doc/EULA.txt; nvcc . {minor}
        [ -d lib64 ] || {{ ln -s {lib} lib64; ln -s {include} include; }}
        tar -cf ../out ."
    ));
    [installer(minor).into_bytes(), toolkit].concat()
}

/// The script that starts a runfile. It unpacks the tar archive that follows it.
pub fn installer(minor: &str) -> String {
    let number: f32 = minor.parse().unwrap();
    let own_module = "perl -MInstallUtils -e 1";
    let unpack_self = "'--tar mxvf') echo '1;' >InstallUtils.pm ;;";
    let cases = match minor {
        "6.5" => format!(
            "{unpack_self}
            -extract=/*) {own_module}; mkdir \"${{1#*=}}\"; cp \"$0\" \"${{1#*=}}/cuda-linux64-rel-6.5.19.run\" ;;
            '-noprompt -prefix='/*) case $0 in *cuda-linux64-rel-*) install \"${{2#*=}}\" ;; *) exit 1 ;; esac ;;"
        ),
        _ if number <= 8.0 => format!("{unpack_self}\n'--silent --toolkit --override --toolkitpath='/*) {own_module}; install \"${{4#*=}}\" ;;"),
        _ if number <= 10.0 => "'--silent --toolkit --override --toolkitpath='/*) perl -MTerm::ANSIColor -e 1; install \"${4#*=}\" ;;".to_owned(),
        "10.1" => "'--silent --toolkit --override --toolkitpath='/*' --librarypath='/*) xml; install \"${4#*=}\" ;;".to_owned(),
        _ => "'--silent --toolkit --override --installpath='/*) xml; install \"${4#*=}\" ;;".to_owned(),
    };
    format!(
        "#!/bin/sh\nset -e\necho 'the installer is running'
        install() {{ mkdir -p \"$1\"; tail -n +$(($(grep -anm1 '^PAYLOAD$' \"$0\" | cut -d: -f1) + 1)) \"$0\" | tar -x -C \"$1\"; }}
        xml() {{ ldconfig -p | grep -q libxml2.so.2; }}
        case \"$*\" in\n{cases}\n*) echo \"unknown flags: $*\"; exit 1 ;;\nesac\nexit\nPAYLOAD\n"
    )
}

/// cuDNN as it is packed from 3 to 8.2.
pub fn old_cudnn(major: &str) -> Vec<u8> {
    made_by(&format!(
        "library cuda/lib64 libcudnn {major}; file cuda/include/cudnn.h; tar -czf out cuda"
    ))
}

/// A mirror of the hosts that recipes download from, and the catalog overrides that give stand-ins their hashes.
pub struct Mirror {
    pub served: Served,
    overrides: String,
}

impl Mirror {
    pub fn new() -> Self {
        Self { served: Served::new(), overrides: String::new() }
    }

    /// Serves `contents` in place of the catalog's download at `key`.
    pub fn replace(&mut self, key: &str, name: &str, contents: &[u8]) {
        self.served.put(&format!("stand-ins.example/{name}"), contents);
        let download = format!(
            "{{ url = \"https://stand-ins.example/{name}\", sha256 = \"{}\" }}",
            sha256(contents)
        );
        let (table, field) = key.rsplit_once('.').unwrap();
        let value = if field == "downloads" { format!("[{download}]") } else { download };
        let header = format!("[{table}]\n");
        if !self.overrides.contains(&header) {
            self.overrides += &header;
        }
        self.overrides += &format!("{field} = {value}\n");
    }

    /// Stands in for a release's runfile, and lets Debian 12's gcc pass with it.
    pub fn toolkit(&mut self, release: &str, cudart: &str) {
        self.toolkit_from(release, &runfile(release.rsplit_once('.').unwrap().0, cudart));
    }

    pub fn toolkit_from(&mut self, release: &str, runfile: &[u8]) {
        let minor = release.rsplit_once('.').unwrap().0;
        self.overrides += &format!("[toolkits.\"{minor}\"]\ngcc = \"*\"\n");
        self.replace(
            &format!("toolkits.\"{minor}\".releases.\"{release}\".runfile"),
            &format!("cuda-{release}.run"),
            runfile,
        );
    }

    /// `matrix`, on the lab's base and behind this mirror.
    pub fn project(&self, matrix: &str) -> Project {
        let hosts = [
            "stand-ins.example",
            "storage.googleapis.com",
            "developer.download.nvidia.com",
            "packagemanager.posit.co",
        ];
        let mirror = |host: &str| format!("\"https://{host}/\" = \"{}{host}/\"\n", self.served.url);
        let mirrors = hosts.map(mirror).concat();
        Project::with_matrix(&format!(
            "{matrix}\n{}{}{mirrors}",
            self.overrides,
            super::on_the_lab()
        ))
    }
}
