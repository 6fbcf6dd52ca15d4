//! Builds the npm packages: the two plugins, and the addon for each platform.

use std::env::consts::{ARCH, DLL_EXTENSION, DLL_PREFIX, OS};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use xshell::{Shell, cmd};

use crate::tools;

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
const HOSTS: [&str; 2] = ["dsh", "pi"];
/// As Node's `process.platform` and `process.arch` name them.
const PLATFORMS: [&str; 5] =
    ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64", "win32-x64"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cargo profile to build the addon in
    #[arg(long, default_value = "release")]
    profile: String,
    /// Also pack every other platform's addon, from files in this folder such as darwin-arm64.node
    #[arg(long, value_name = "DIR")]
    addons: Option<PathBuf>,
}

pub(crate) struct Packages {
    /// What is published: each plugin, and this machine's addon.
    pub(crate) published: Vec<(Value, PathBuf)>,
    /// Each plugin with this machine's addon inside it, which installs with no registry.
    pub(crate) standalone: [PathBuf; 2],
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let Packages { mut published, standalone } = build(&args.profile)?;
    if let Some(folder) = &args.addons {
        let (shell, own) = (tools::shell()?, platform()?);
        shell.set_var("PATH", tools::node_path()?);
        for (os, cpu) in
            PLATFORMS.iter().filter_map(|it| it.split_once('-')).filter(|it| *it != own)
        {
            let library = std::path::absolute(folder.join(format!("{os}-{cpu}.node")))?;
            published.push(pack_addon(&shell, (os, cpu), &library)?);
        }
    }
    for path in standalone.iter().chain(published.iter().map(|(_, path)| path)) {
        println!("{}", path.display());
    }
    Ok(())
}

/// The folder whose `node_modules` holds the shims' development dependencies, Pi among them.
pub(crate) fn workshop() -> Result<PathBuf> {
    let manifest = read_json(&sources().join("package.json"))?;
    let wanted = manifest["devDependencies"].as_object().context("there are no devDependencies")?;
    let pin = |(name, version): (&String, &Value)| {
        format!("{name}@{}", version.as_str().unwrap_or_default())
    };
    let pins: Vec<String> = wanted.iter().map(pin).collect();
    tools::npm_install("plugins", &pins.iter().map(String::as_str).collect::<Vec<_>>())
}

pub(crate) fn build(profile: &str) -> Result<Packages> {
    let (shell, out) = (tools::shell()?, tools::target().join("npm"));
    shell.set_var("PATH", tools::node_path()?);
    let (folder, what) = match profile {
        // With an example, features resolve as they do for the tests, so nothing is built twice.
        "dev" => ("debug", "--workspace --all-features --lib --example stream"),
        _ => (profile, "-p holdfast-node"),
    };
    let (folder, what) = (tools::target().join(folder), what.split(' '));
    cmd!(shell, "cargo build --quiet --locked --profile {profile} {what...}").run()?;
    let addon = folder.join(format!("{DLL_PREFIX}holdfast_node.{DLL_EXTENSION}"));
    let compiled = compile(&shell)?;
    shell.remove_path(&out)?;

    let (os, cpu) = platform()?;
    let mut published = vec![pack_addon(&shell, (os, cpu), &addon)?];

    let mut standalone = HOSTS.map(PathBuf::from);
    for (host, tarball) in HOSTS.into_iter().zip(&mut standalone) {
        let stage = shell.create_temp_dir()?;
        for part in ["shared", host] {
            copy_files(&shell, &compiled.join(part), &stage.path().join(part))?;
        }
        if host == "dsh" {
            shell.copy_file(sources().join("dsh/holdfast.patch.yml"), stage.path())?;
        }
        shell.copy_file(
            tools::root().join(format!("docs/{host}.md")),
            stage.path().join("README.md"),
        )?;
        let mut manifest = read_json(&sources().join(host).join("package.json"))?;
        manifest["engines"] = json!({"node": ">=22"});

        let mut portable = manifest.clone();
        let addons = PLATFORMS.map(|it| (format!("holdfast-addon-{it}"), json!(VERSION)));
        portable["optionalDependencies"] = Map::from_iter(addons).into();
        published.push(pack(&shell, stage.path(), portable, &out.join("publish"))?);

        (manifest["os"], manifest["cpu"]) = (json!([os]), json!([cpu]));
        shell.copy_file(&addon, stage.path().join("holdfast.node"))?;
        *tarball = pack(&shell, stage.path(), manifest, &out)?.1;
    }
    Ok(Packages { published, standalone })
}

fn pack_addon(shell: &Shell, (os, cpu): (&str, &str), library: &Path) -> Result<(Value, PathBuf)> {
    let mut manifest = json!({
        "name": format!("holdfast-addon-{os}-{cpu}"), "main": "holdfast.node", "os": [os], "cpu": [cpu],
        "description": "The native part of holdfast-dsh and holdfast-pi",
    });
    if os == "linux" {
        manifest["libc"] = json!(["glibc"]);
    }
    let stage = shell.create_temp_dir()?;
    shell.copy_file(library, stage.path().join("holdfast.node"))?;
    pack(shell, stage.path(), manifest, &tools::target().join("npm/publish"))
}

fn sources() -> PathBuf {
    tools::root().join("crates/node/js")
}

/// Checks and compiles a copy of the shims, beside the packages that they import.
fn compile(shell: &Shell) -> Result<PathBuf> {
    let workshop = workshop()?;
    let (copy, bin) = (workshop.join("js"), workshop.join("node_modules/.bin"));
    shell.remove_path(&copy)?;
    for part in ["", "shared", "dsh", "pi"] {
        copy_files(shell, &sources().join(part), &copy.join(part))?;
    }
    cmd!(shell, "{bin}/tsc --project {copy}").quiet().run()?;
    Ok(copy.join("dist"))
}

fn copy_files(shell: &Shell, from: &Path, to: &Path) -> Result<()> {
    shell.create_dir(to)?;
    let files = shell.read_dir(from)?.into_iter().filter(|path| path.is_file());
    Ok(files.into_iter().try_for_each(|file| shell.copy_file(file, to))?)
}

/// Gives the manifest as a registry would serve it, and the tarball.
fn pack(shell: &Shell, stage: &Path, mut manifest: Value, out: &Path) -> Result<(Value, PathBuf)> {
    (manifest["version"], manifest["license"]) = (json!(VERSION), json!(env!("CARGO_PKG_LICENSE")));
    shell.write_file(stage.join("package.json"), format!("{manifest:#}\n"))?;
    for licence in ["LICENSE-MIT", "LICENSE-APACHE"] {
        shell.copy_file(licence, stage)?;
    }
    shell.create_dir(out)?;
    let _in_stage = shell.push_dir(stage);
    let report = cmd!(shell, "npm pack --json --loglevel=error --pack-destination {out}").read()?;
    let report = &serde_json::from_str::<Value>(&report)?[0];
    manifest["dist"] = json!({"integrity": report["integrity"]});
    Ok((manifest, out.join(report["filename"].as_str().context("npm named no tarball")?)))
}

fn platform() -> Result<(&'static str, &'static str)> {
    let os = match OS {
        "macos" => "darwin",
        "windows" => "win32",
        os => os,
    };
    let cpu = if ARCH == "aarch64" {
        "arm64"
    } else if ARCH == "x86_64" {
        "x64"
    } else {
        ARCH
    };
    ensure!(
        PLATFORMS.contains(&format!("{os}-{cpu}").as_str()),
        "no addon is published for {os}-{cpu}"
    );
    Ok((os, cpu))
}

fn read_json(path: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}
