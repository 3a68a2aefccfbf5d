//! Buildah, and Podman, which has it built in.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::export::{Export, Written};
use super::process::{ProcessRunner, ask};
use super::{
    CPU_PERIOD, EngineKind, EngineSettings, Limitations, LocalImage, Request, common_flags,
};
use crate::compat::Version;

/// Most stages wait for a download, so more of them run at once than there may be cores.
const PARALLEL_STAGES: u32 = 4;

pub struct Buildah {
    pub(super) program: &'static str,
    /// Of Buildah itself, as the program prints it.
    version: String,
    limits: bool,
    reproduces: bool,
}

impl Buildah {
    pub(super) fn find(kind: EngineKind) -> Result<(Self, Limitations)> {
        let program = kind.program();
        let version = version(kind)?;
        let reproduces = ask(program, &["build", "--help"])?.contains("--rewrite-timestamp");
        let limitations = Limitations {
            cannot_limit: cannot_limit().map(|reason| format!("{program} cannot set limits {reason}")),
            cannot_reproduce: (!reproduces)
                .then(|| format!("this {program} cannot build reproducibly; that takes Buildah 1.41, or a Podman that includes it")),
        };
        Ok((
            Self { program, version, limits: limitations.cannot_limit.is_none(), reproduces },
            limitations,
        ))
    }

    pub(super) fn build(
        &self,
        request: &Request,
        settings: &EngineSettings,
        runner: &ProcessRunner,
    ) -> Result<()> {
        let folder = request.archive.parent().context("the archive has no folder")?;
        let id_file = folder.join("id");
        // Another build may have taken the image's name by the time that it is read back.
        let built = || std::fs::read_to_string(&id_file).map(|id| id.trim().to_owned());
        let mut command = self.start(request, &id_file);
        if let Some(bytes) = request.limits.memory.filter(|_| self.limits) {
            command.args([format!("--memory={bytes}"), format!("--memory-swap={bytes}")]);
        }
        if let Some(quota) = request.limits.cpu_quota().filter(|_| self.limits) {
            command.args([format!("--cpu-period={CPU_PERIOD}"), format!("--cpu-quota={quota}")]);
        }
        // A limit holds for each step, so stages side by side would take several budgets.
        if request.limits.memory.is_none() && request.limits.cpus.is_none() {
            command.arg(format!("--jobs={PARALLEL_STAGES}"));
        }
        for (at, local) in request.offline.iter().flat_map(|it| &it.images).enumerate() {
            let id = self.load(local, &folder.join(format!("base-{at}")), runner)?;
            command.arg(format!("--build-context={}=container-image://{id}", local.reference));
        }
        if let Some((repository, _)) = request.registry_cache {
            command.args(["from", "to"].map(|way| format!("--cache-{way}={repository}")));
        }
        common_flags(&mut command, request, settings, false);
        runner.run(command.arg(request.recipe))?;

        if self.reproduces {
            // The history and the annotations name the mirror that served the base. The cache needs
            // that history, so it is dropped in a build of its own.
            let context = folder.join("final");
            std::fs::create_dir(&context)?;
            std::fs::write(context.join("Dockerfile"), format!("FROM {}\n", built()?))?;
            let mut finish = self.start(request, &id_file);
            finish.args([
                "--omit-history",
                "--tag",
                request.name,
                "--platform",
                request.platform.oci(),
            ]);
            finish.args(
                ["name", "digest"]
                    .map(|key| format!("--unsetannotation=org.opencontainers.image.base.{key}")),
            );
            runner.run(finish.arg(context))?;
        }
        Export::new(request, &self.version)?.run(&Written::Finished, runner, |layout| {
            let mut push = self.for_files();
            // With force, it would also write the layers that the layout has.
            push.args([
                "push",
                "--quiet",
                "--compression-format=gzip",
                "--force-compression=false",
            ]);
            // A colon in the path would end it, so the folder is not named.
            runner.run(push.current_dir(layout).args([&built()?, "oci:."]))
        })
    }

    /// Puts an image into the engine's store, and gives its id.
    fn load(&self, local: &LocalImage, folder: &Path, runner: &ProcessRunner) -> Result<String> {
        local.write_dir(folder)?;
        runner.run(self.for_files().current_dir(folder).args(["pull", "--quiet", "dir:."]))?;
        Ok(local.image.config.digest.hex().to_owned())
    }

    /// Even for a file, the engine would insist that the credential files which these name exist.
    fn for_files(&self) -> Command {
        let mut command = Command::new(self.program);
        command.env_remove("DOCKER_CONFIG").env_remove("REGISTRY_AUTH_FILE");
        command
    }

    fn start(&self, request: &Request, id_file: &Path) -> Command {
        let mut command = Command::new(self.program);
        command.args(["build", "--layers", "--force-rm", "--format=oci", "--iidfile"]).arg(id_file);
        if self.reproduces {
            command.arg(format!("--source-date-epoch={}", request.source_date_epoch));
            command.args(["--rewrite-timestamp", "--identity-label=false"]);
        }
        command
    }
}

/// Refuses the releases that expand the variables of a here-document themselves, or cannot read one.
fn version(kind: EngineKind) -> Result<String> {
    let said = match kind {
        EngineKind::Podman => ask("podman", &["info", "--format", "{{.Host.BuildahVersion}}"])?,
        _ => ask("buildah", &["--version"])?,
    };
    let found = said.split([' ', '-', '+', '\n']).find_map(|word| word.parse::<Version>().ok());
    let Some(old) = found.filter(|found| *found < Version::from_parts(&[1, 36])) else {
        return Ok(said);
    };
    let owner = if kind == EngineKind::Podman { "this Podman includes" } else { "this is" };
    bail!("recipes need Buildah 1.36 or later (Podman 5.1), and {owner} Buildah {old}")
}

fn cannot_limit() -> Option<&'static str> {
    if std::env::var("BUILDAH_ISOLATION").is_ok_and(|isolation| isolation == "chroot") {
        return Some("under BUILDAH_ISOLATION=chroot");
    }
    let user = rustix::process::geteuid();
    if user.is_root() || !cfg!(target_os = "linux") {
        return None;
    }
    let uid = user.as_raw();
    let delegated =
        format!("/sys/fs/cgroup/user.slice/user-{uid}.slice/user@{uid}.service/cgroup.controllers");
    let delegated = std::fs::read_to_string(delegated).unwrap_or_default();
    let has = |controller| delegated.split_whitespace().any(|name| name == controller);
    (!has("memory") || !has("cpu"))
        .then_some("without root, unless systemd delegates the memory and cpu controllers")
}
