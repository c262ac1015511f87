//! A platform's standard library: rustup's where it can give one, and else one built from source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::tools::Toolchain;
use super::{Platform, set_up};
use crate::Outcome;
use crate::measure::succeed;

const SOURCES: &str = "lib/rustlib/src/rust/library";

fn ask_rustc(arguments: &[&str]) -> Outcome<String> {
    let answer = succeed(Command::new("rustc").args(arguments))?;
    Ok(String::from_utf8_lossy(&answer).trim().to_owned())
}

fn libraries(sysroot: &Path, platform: Platform) -> PathBuf {
    sysroot.join("lib/rustlib").join(platform.triple()).join("lib")
}

/// Makes sure that there is a standard library. Gives its sysroot, unless that is rustc's own.
pub fn provide(platform: Platform) -> Outcome<Option<PathBuf>> {
    let own = PathBuf::from(ask_rustc(&["--print", "sysroot"])?);
    if libraries(&own, platform).exists() {
        return Ok(None);
    }
    let version = ask_rustc(&["--version"])?;
    let version = version.split(' ').nth(1).ok_or("rustc gave no version")?;
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = cache.ok_or("there is no home folder")?.join("holloway").join(version);
    let sysroot = folder.join("sysroot");
    if !libraries(&sysroot, platform).exists() {
        if set_up(Command::new("rustup").args(["target", "add", platform.triple()])) {
            return Ok(None);
        }
        let sources = sources(&own, &folder, version).ok_or_else(|| {
            format!("there is no standard library: rustup target add {}", platform.triple())
        })?;
        build(platform, &sources, &folder, &libraries(&sysroot, platform))?;
    }
    Ok(Some(sysroot))
}

/// The library's source code: from rustc's own files, or else from conda-forge.
fn sources(own: &Path, folder: &Path, version: &str) -> Option<PathBuf> {
    let fetched = folder.join("sources");
    let find = || [own, &fetched].map(|root| root.join(SOURCES)).into_iter().find(|it| it.exists());
    find().or_else(|| {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--no-deps", "--channel", "conda-forge"]);
        micromamba.arg("--root-prefix").arg(folder.join("packages")).arg("--prefix").arg(&fetched);
        set_up(micromamba.arg(format!("rust-src={version}"))).then(find)?
    })
}

fn build(platform: Platform, sources: &Path, folder: &Path, destination: &Path) -> Outcome<()> {
    let (toolchain, scratch) = (Toolchain::of(platform), folder.join("build"));
    // What is never linked needs no machine code.
    let (task, kind) = if toolchain.is_some() { ("build", "rlib") } else { ("check", "rmeta") };
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([task, "--locked", "--release", "--package", "sysroot"]).current_dir(sources);
    cargo.args(["--features", "backtrace,panic-unwind", "--target", platform.triple()]);
    cargo.envs(toolchain.map(|toolchain| (platform.setting("LINKER"), toolchain.linker())));
    cargo.env("CARGO_TARGET_DIR", &scratch).envs([
        ("RUSTC_BOOTSTRAP", "1"),
        // Its own dependencies must not clash with a project's copies of them.
        ("__CARGO_DEFAULT_LIB_METADATA", "holloway"),
        // Most of it is generic, and so is optimised with the program that uses it.
        ("RUSTFLAGS", "-Zforce-unstable-if-unmarked --cap-lints=allow -Cdebuginfo=0 -Copt-level=1"),
    ]);
    eprintln!("xtask: building the standard library for {}", platform.triple());
    if !set_up(&mut cargo) {
        return Err(format!("cannot build the standard library for {}", platform.triple()));
    }
    let built = scratch.join(platform.triple());
    gather(&built, kind, destination)
        .map_err(|error| format!("cannot fill {}: {error}", destination.display()))
}

/// Moves the libraries into place all at once, so that an interrupted build leaves none.
fn gather(built: &Path, kind: &str, destination: &Path) -> std::io::Result<()> {
    let gathered = built.join("gathered");
    fs::create_dir_all(&gathered)?;
    for entry in fs::read_dir(built.join("release/deps"))? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == kind) {
            fs::rename(entry.path(), gathered.join(entry.file_name()))?;
        }
    }
    fs::create_dir_all(destination.parent().expect("it lies in a sysroot"))?;
    fs::rename(gathered, destination)?;
    fs::remove_dir_all(built)
}
