//! Docker with buildx, on its own builder or any other.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::cgroup::Cgroup;
use super::export::{Export, Written};
use super::process::{ProcessRunner, ask};
use super::{CPU_PERIOD, EngineSettings, Limitations, Limits, LocalImage, Request, common_flags};
use crate::compat::Version;
use crate::input::ShortHash;

const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];

pub struct Docker {
    limiter: Option<Limiter>,
    /// Docker's classic image store can neither export an archive nor rewrite timestamps.
    pub(super) classic_store: bool,
    /// The daemon has no bridge, so steps have a network only if it is the host's.
    host_network: bool,
    has_daemon: bool,
    /// The builder is the daemon's own, and sees its images.
    is_built_in: bool,
    takes_several_outputs: bool,
}

#[derive(Clone, Copy)]
enum Limiter {
    ResourceFlag,
    Cgroup,
}

impl Docker {
    pub(super) fn find(settings: &EngineSettings) -> Result<(Self, Limitations)> {
        let buildx = ask("docker", &["buildx", "version"])
            .context("recipes need Docker with BuildKit and its buildx plugin")?;
        ensure!(!buildx.starts_with("buildah"), "`docker` here is Podman; use `--engine podman`");
        let mut inspect = vec!["buildx", "inspect", "--bootstrap"];
        inspect.extend(settings.builder.as_deref());
        let builder = ask("docker", &inspect)?;
        let field =
            |name: &str| builder.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let is_built_in = field("Driver:") == Some("docker");
        let daemon = ask("docker", &["info", "--format", "{{json .}}"])
            .and_then(|json| Ok(serde_json::from_str::<Value>(&json)?));
        let has_daemon = daemon.is_ok();
        let daemon = if is_built_in { daemon? } else { Value::Null };

        let at_least = |text: Option<&str>, minor| {
            let number =
                text.and_then(|text| text.split(['+', '-']).next()?.parse::<Version>().ok());
            number >= Some(Version::from_parts(&[0, minor]))
        };
        let buildkit = field("BuildKit version:").or(field("Buildkit:"));
        let server = daemon["ServerVersion"]
            .as_str()
            .and_then(|text| text.split('.').next()?.parse::<u32>().ok());
        ensure!(
            server.is_none_or(|major| major >= 23)
                && (is_built_in
                    || buildkit.is_none_or(|it| !it.starts_with("v0.") || at_least(buildkit, 10))),
            "recipes need BuildKit 0.10 or later, which comes with Docker 23, and this builder's is \
             older; upgrade, or run `docker buildx create --name imagegen` and pass `--builder imagegen`"
        );
        let limiter = if at_least(buildx.split_whitespace().nth(1), 35) && at_least(buildkit, 31) {
            Ok(Limiter::ResourceFlag)
        } else if !is_built_in {
            Err("limit the builder itself, with `docker buildx create --driver-opt`")
        } else if shares_our_cgroups(&daemon) {
            Ok(Limiter::Cgroup)
        } else {
            Err("upgrade, or use `--engine buildah`")
        };
        let classic_store = is_built_in
            && !daemon["DriverStatus"].to_string().contains("io.containerd.snapshotter");
        let takes_several_outputs = at_least(buildx.split_whitespace().nth(1), 13)
            && if is_built_in { server >= Some(26) } else { at_least(buildkit, 13) };
        let host_network = is_built_in && ask("docker", &["network", "inspect", "bridge"]).is_err();
        let limitations = Limitations {
            cannot_limit: limiter
                .err()
                .map(|advice| format!("that takes buildx 0.35 with BuildKit 0.31; {advice}")),
            cannot_reproduce: classic_store.then(|| {
                "Docker's classic image store cannot export a reproducible image; turn on its \
                 containerd image store, or run `docker buildx create --name imagegen` and pass \
                 `--builder imagegen`"
                    .to_owned()
            }),
        };
        Ok((
            Self {
                limiter: limiter.ok(),
                classic_store,
                host_network,
                has_daemon,
                is_built_in,
                takes_several_outputs,
            },
            limitations,
        ))
    }

    pub(super) fn build(
        &self,
        request: &Request,
        settings: &EngineSettings,
        runner: &ProcessRunner,
    ) -> Result<()> {
        let mut contexts = Vec::new();
        for (at, local) in request.offline.iter().flat_map(|it| &it.images).enumerate() {
            let layout = request.archive.with_file_name(format!("base-{at}"));
            contexts.extend(self.provide(local, &layout, runner)?);
        }
        let build =
            |outputs: &[String]| self.build_into(outputs, &contexts, request, settings, runner);
        if self.classic_store {
            build(&["--load".to_owned()])?;
        } else if request.fast_export {
            let export = Export::new(request, "docker")?;
            runner.run(export_base(request, settings, export.layout())?.args(&contexts))?;
            let written = Written::Raw { base: export.take_diff_ids()? };
            export.run(&written, runner, |layout| build(&[raw_output(layout)]))?;
        } else {
            build(&self.reproducible_outputs(request, settings))?;
        }

        let mut after = Command::new("docker");
        if self.classic_store {
            runner.run(after.args(["save", "--output"]).arg(request.archive).arg(request.name))
        } else if request.keep && self.has_daemon {
            runner.run(after.args(["load", "--input"]).arg(request.archive))
        } else {
            Ok(())
        }
    }

    fn build_into(
        &self,
        outputs: &[String],
        contexts: &[String],
        request: &Request,
        settings: &EngineSettings,
        runner: &ProcessRunner,
    ) -> Result<()> {
        let mut command = start(request, settings);
        let _group = self.limit(&mut command, &request.limits)?;
        command.args(contexts).args(outputs);
        if let Some((repository, tag)) = request.registry_cache {
            let cache = format!("type=registry,ref={repository}:{tag}");
            let options = "mode=max,compression=zstd,image-manifest=true,oci-mediatypes=true,ignore-error=true";
            command
                .args([format!("--cache-from={cache}"), format!("--cache-to={cache},{options}")]);
        }
        common_flags(&mut command, request, settings, self.host_network);
        // BuildKit takes folders of one name for one folder, and then files of one size and time for
        // one file. Two images can have the same tag, so each recipe gets a name of its own.
        let context = request
            .archive
            .with_file_name(ShortHash::of(&request.recipe.to_string_lossy()).to_string());
        std::os::unix::fs::symlink(request.recipe, &context)?;
        runner.run(command.arg(context))
    }

    /// The outputs with which BuildKit itself finishes the image, as it does for bake.
    fn reproducible_outputs(&self, request: &Request, settings: &EngineSettings) -> Vec<String> {
        let mut outputs = Vec::new();
        // BuildKit compresses a new layer, and then again with its dates rewritten. Outputs share
        // the first step, and the one that is named first usually sets its format. So this one,
        // which stores nothing, saves a compression. The image is the same either way.
        // A user's `--push` would apply to it too.
        if self.takes_several_outputs && settings.engine_args.is_empty() {
            outputs.push(
                "--output=type=image,compression=uncompressed,store=false,unpack=false,push=false"
                    .to_owned(),
            );
        }
        // `docker` is an OCI layout with one more file, by which any Docker can load it.
        outputs.push(output(
            "type=docker,oci-mediatypes=true,rewrite-timestamp=true",
            request.archive,
        ));
        outputs
    }

    /// Makes a bundle's image available, and gives any flag that the build then needs.
    fn provide(
        &self,
        local: &LocalImage,
        layout: &Path,
        runner: &ProcessRunner,
    ) -> Result<Option<String>> {
        local.write_layout(layout)?;
        // BuildKit 0.13 gives other dates to the layers of a base that comes from a context.
        if self.is_built_in && !self.classic_store {
            runner.run(
                Command::new("docker").args(["load", "--input"]).arg(LocalImage::archive(layout)?),
            )?;
            return Ok(None);
        }
        let digest = local.image.digest().context("a base image has no manifest")?;
        Ok(Some(format!(
            "--build-context={}=oci-layout://{}@{digest}",
            local.reference,
            layout.display()
        )))
    }

    fn limit(&self, command: &mut Command, limits: &Limits) -> Result<Option<Cgroup>> {
        match self.limiter {
            Some(Limiter::ResourceFlag) => {
                if let Some(bytes) = limits.memory {
                    command.args(
                        ["memory", "memory-swap"].map(|key| format!("--resource={key}={bytes}")),
                    );
                }
                if let Some(quota) = limits.cpu_quota() {
                    command.args([
                        format!("--resource=cpu-period={CPU_PERIOD}"),
                        format!("--resource=cpu-quota={quota}"),
                    ]);
                }
                Ok(None)
            }
            Some(Limiter::Cgroup) if limits.memory.is_some() || limits.cpus.is_some() => {
                let group = Cgroup::create(limits)
                    .context("cannot create a control group for the build")?;
                command.arg(format!("--cgroup-parent={}", group.path()));
                Ok(Some(group))
            }
            _ => Ok(None),
        }
    }
}

fn start(request: &Request, settings: &EngineSettings) -> Command {
    let mut command = Command::new("docker");
    // Attestations hold the time of the build, and would change the digest.
    command.args(["buildx", "build", "--progress=plain", "--provenance=false", "--sbom=false"]);
    command.args(settings.builder.as_ref().map(|builder| format!("--builder={builder}")));
    command.arg(format!("--build-arg=SOURCE_DATE_EPOCH={}", request.source_date_epoch));
    // Named without a value, these are taken from the environment and kept out of the history.
    let proxies = PROXY_VARIABLES.iter().filter(|name| std::env::var_os(name).is_some());
    command.args(proxies.map(|name| format!("--build-arg={name}")));
    command
}

fn output(options: &str, destination: &Path) -> String {
    let destination = format!("dest={}", destination.display()).replace('"', "\"\"");
    format!("--output={options},\"{destination}\"")
}

fn raw_output(layout: &Path) -> String {
    output("type=oci,tar=false,compression=uncompressed", layout)
}

/// The build that writes the base image alone, which shows where the recipe's own layers begin.
fn export_base(request: &Request, settings: &EngineSettings, layout: &Path) -> Result<Command> {
    let context = request.archive.with_file_name(format!("base-{}", ShortHash::of(&request.base)));
    std::fs::create_dir(&context)?;
    std::fs::write(context.join("Dockerfile"), format!("FROM {}\n", request.base))?;
    let mut command = start(request, settings);
    command.args(["--platform", request.platform.oci(), &raw_output(layout)]).arg(context);
    Ok(command)
}

/// A group that we make limits nothing for a daemon on another machine, or outside our container.
fn shares_our_cgroups(daemon: &Value) -> bool {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let trial = Limits { memory: Some(1 << 30), cpus: Some(1), time: None };
    daemon["CgroupDriver"] == "cgroupfs"
        && daemon["Name"] == host.trim()
        && Cgroup::create(&trial).is_ok()
}
