//! Made-up Python packages, and an index on loopback that serves them.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};

use crate::recipes::stand_ins::made_by;
use crate::support::server::{Reply, Server, sha256};
use crate::support::{Project, Run};

/// A wheel with one module, whose `version` is the package's. `headers` go into its metadata.
pub fn wheel(name: &str, version: &str, headers: &str) -> (String, Vec<u8>) {
    let module = name.replace('-', "_");
    let info = format!("{module}-{version}.dist-info");
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, text) in [
        (format!("{module}.py"), format!("version = '{version}'\n")),
        (
            format!("{info}/METADATA"),
            format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{headers}\n"),
        ),
        (
            format!("{info}/WHEEL"),
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py2.py3-none-any\n".to_owned(),
        ),
        (format!("{info}/RECORD"), String::new()),
    ] {
        archive.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    (format!("{module}-{version}-py2.py3-none-any.whl"), archive.finish().unwrap().into_inner())
}

/// A source distribution of one module. `script` runs in its folder before it is packed.
pub fn sdist(name: &str, version: &str, script: &str) -> (String, Vec<u8>) {
    let top = format!("{name}-{version}");
    let bytes = made_by(&format!(
        "file {top}/PKG-INFO 'Metadata-Version: 1.1\nName: {name}\nVersion: {version}'; file {top}/{name}.py 'built = True'
        file {top}/setup.py 'import setuptools; setuptools.setup(name=\"{name}\", version=\"{version}\", py_modules=[\"{name}\"])'
        (cd {top}; :\n{script}); tar -czf out {top}"
    ));
    (format!("{top}.tar.gz"), bytes)
}

struct File {
    bytes: Vec<u8>,
    uploaded: String,
}

/// `/simple/NAME/` lists a package's files, and `/links` all of them.
pub struct Index {
    server: Server,
    files: Arc<Mutex<BTreeMap<String, File>>>,
}

impl Index {
    pub fn new() -> Self {
        Self::start(true)
    }

    /// Like a storage bucket, it also answers 403 for what it lacks.
    pub fn without_hashes() -> Self {
        Self::start(false)
    }

    fn start(has_hashes: bool) -> Self {
        let files: Arc<Mutex<BTreeMap<String, File>>> = Arc::default();
        let served = files.clone();
        let server = Server::start(move |request| {
            let (files, path) = (served.lock().unwrap(), request.path.replace("%2B", "+"));
            if let Some(file) = path.strip_prefix("/files/").and_then(|name| files.get(name)) {
                return Reply::ok(file.bytes.clone());
            }
            let package = path
                .strip_prefix("/simple/")
                .map(|name| format!("{}-", name.trim_end_matches('/').replace('-', "_")));
            let listed = files.iter().filter(|(name, _)| {
                path == "/links" || package.as_ref().is_some_and(|it| name.starts_with(it))
            });
            let link = |(name, File { bytes, uploaded }): (&String, &File)| {
                let hash =
                    if has_hashes { format!("#sha256={}", sha256(bytes)) } else { String::new() };
                format!(
                    "<a href=\"/files/{}{hash}\" data-upload-time=\"{uploaded}T00:00:00Z\">{name}</a>\n",
                    name.replace('+', "%2B")
                )
            };
            match listed.map(link).collect::<String>() {
                page if page.is_empty() => Reply::status(if has_hashes { 404 } else { 403 }),
                page => Reply::ok(page).header("Content-Type", "text/html"),
            }
        });
        Self { server, files }
    }

    /// Serves a file, and gives its address.
    pub fn put(&self, (name, bytes): (String, Vec<u8>), uploaded: &str) -> String {
        let url = self.server.url(&format!("/files/{name}"));
        self.files.lock().unwrap().insert(name, File { bytes, uploaded: uploaded.to_owned() });
        url
    }

    /// Serves a wheel, and gives its hash.
    pub fn add(&self, name: &str, version: &str, needs: &[&str]) -> String {
        let file = wheel(
            name,
            version,
            &needs.iter().map(|need| format!("Requires-Dist: {need}\n")).collect::<String>(),
        );
        let hash = sha256(&file.1);
        self.put(file, "2019-01-01");
        hash
    }

    pub fn url(&self) -> String {
        self.server.url("/simple")
    }

    pub fn links(&self) -> String {
        self.server.url("/links")
    }

    /// Runs `imagegen lock` with this as the machine's default index.
    pub fn lock(&self, project: &Project, flags: &[&str]) -> Run {
        let mut command = project.command(&[&["lock"], flags].concat());
        Run::of(command.env("UV_DEFAULT_INDEX", self.url()).env("UV_NO_CACHE", "1"))
    }
}
