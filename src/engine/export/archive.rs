//! Writes an image as an OCI archive that any Docker can load too.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read};

use anyhow::Result;
use serde_json::json;
use tar::{EntryType, Header};

use super::Layer;
use crate::engine::Request;
use crate::input::parsed;
use crate::registry::{Digest, Manifest, Reference};

const BUFFER: usize = 1 << 20;

pub fn write(
    request: &Request,
    manifest: &Manifest,
    config: &[u8],
    layers: &[&Layer],
) -> Result<()> {
    let name: Reference = parsed(request.name)?;
    let mut entry = manifest.descriptor_for(request.platform);
    entry["annotations"] = json!({
        "io.containerd.image.name": name.to_string(),
        "org.opencontainers.image.ref.name": name.version(),
    });
    let for_docker = json!([{
        "Config": Digest::of(config).blob_path(),
        "RepoTags": [request.name],
        "Layers": Vec::from_iter(layers.iter().map(|layer| layer.digest.blob_path())),
    }]);

    let mut archive =
        tar::Builder::new(BufWriter::with_capacity(BUFFER, File::create(request.archive)?));
    // Apptainer makes no folder that the archive does not list.
    for folder in ["blobs/", "blobs/sha256/"] {
        archive.append_data(&mut header(EntryType::Directory, 0o755, 0), folder, io::empty())?;
    }
    let mut add = |path: &str, size: u64, content: &mut dyn Read| -> io::Result<()> {
        archive.append_data(&mut header(EntryType::Regular, 0o644, size), path, content)
    };
    for (name, bytes) in [
        ("oci-layout", json!({ "imageLayoutVersion": "1.0.0" }).to_string().as_bytes()),
        ("index.json", json!({ "schemaVersion": 2, "manifests": [entry] }).to_string().as_bytes()),
        ("manifest.json", for_docker.to_string().as_bytes()),
        (&manifest.digest().blob_path(), &manifest.bytes),
        (&Digest::of(config).blob_path(), config),
    ] {
        add(name, bytes.len() as u64, &mut { bytes })?;
    }
    for (digest, layer) in BTreeMap::from_iter(layers.iter().map(|it| (&it.digest, it))) {
        let mut content = BufReader::with_capacity(BUFFER, File::open(&layer.file)?);
        add(&digest.blob_path(), layer.size, &mut content)?;
    }
    archive.into_inner()?.into_inner()?;
    Ok(())
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}
