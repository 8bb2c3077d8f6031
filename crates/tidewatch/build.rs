//! Builds the console and the client's module with Vite, and lists their files for `http::console` to embed.
//!
//! It works on a copy of `web/` in `OUT_DIR`, and writes nothing in the checkout. If it cannot build them it warns, and
//! the server does without. `TIDEWATCH_CONSOLE=skip` does not try, and `TIDEWATCH_CONSOLE=require` fails instead.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

/// What Vite reads, within `web/`. That is a link in this crate, so that a package of the crate carries them.
const SOURCES: [&str; 14] = [
    ".npmrc",
    "package.json",
    "package-lock.json",
    "tsconfig.base.json",
    "client/package.json",
    "client/src",
    "client/tsconfig.json",
    "client/vite.config.ts",
    "console/index.html",
    "console/package.json",
    "console/public",
    "console/src",
    "console/tsconfig.json",
    "console/vite.config.ts",
];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed=TIDEWATCH_CONSOLE");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("Cargo sets OUT_DIR")?);
    let setting = env::var("TIDEWATCH_CONSOLE").unwrap_or_default();
    let mut entries = String::new();
    if setting != "skip" {
        match build(&out.join("web"), &out.join("site")) {
            Ok(()) => entries = list(&out.join("site"), "")?,
            Err(cause) if setting == "require" => tell("error", &format!("the console cannot be built: {cause}")),
            Err(cause) => {
                tell("warning", &format!("the console is left out, and the server works without it: {cause}"));
                println!("cargo::rerun-if-env-changed=PATH");
            }
        }
    }
    Ok(fs::write(out.join("console_files.rs"), format!("&[{entries}]"))?)
}

/// Cargo shows the text, and fails the build if it is an `error`.
fn tell(level: &str, text: &str) {
    text.lines().for_each(|line| println!("cargo::{level}={line}"));
}

fn build(work: &Path, site: &Path) -> Result<()> {
    for source in SOURCES {
        println!("cargo::rerun-if-changed=web/{source}");
    }
    check_node()?;
    for source in SOURCES {
        remove(&work.join(source))?;
        copy(&Path::new("web").join(source), &work.join(source)).map_err(|cause| format!("web/{source}: {cause}"))?;
    }
    install(work)?;
    remove(site)?;
    for package in ["console", "client"] {
        let mut vite = Command::new("node");
        vite.arg(work.join("node_modules/vite/bin/vite.js")).args(["build", "--logLevel", "error", "--outDir"]);
        run(vite.arg(site).current_dir(work.join(package)).env("NODE_ENV", "production"))?;
    }
    Ok(())
}

/// These are the versions that Vite runs on.
fn check_node() -> Result<()> {
    let needed = "it needs Node.js 20.19, or 22.12 or later";
    let version = run(Command::new("node").arg("--version")).map_err(|cause| format!("{needed}, and {cause}"))?;
    let mut numbers = version.trim_start_matches('v').split('.').map(|part| part.parse::<u32>().unwrap_or(0));
    match (numbers.next(), numbers.next()) {
        (Some(20), Some(19..)) | (Some(22), Some(12..)) | (Some(23..), _) => Ok(()),
        _ => Err(format!("{needed}, and this is {}", version.trim()).into()),
    }
}

/// Installs the locked packages, unless those are the ones that it installed last.
fn install(work: &Path) -> Result<()> {
    let (lock, installed) = (fs::read(work.join("package-lock.json"))?, work.join("installed-lock.json"));
    if fs::read(&installed).is_ok_and(|installed| installed == lock) {
        return Ok(());
    }
    remove(&installed)?;
    let options = ["--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"];
    run(Command::new("npm").arg("ci").args(options).arg("--prefix").arg(work).current_dir(work))?;
    Ok(fs::write(installed, lock)?)
}

/// Gives what the command printed.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|cause| format!("{program} cannot be run: {cause}"))?;
    if !output.status.success() {
        return Err(format!("{program} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Rust's text for each file under `folder`: its path in a URL, and its bytes.
fn list(folder: &Path, prefix: &str) -> io::Result<String> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let describe = |entry: fs::DirEntry| {
        let (path, url) = (entry.path(), format!("{prefix}/{}", entry.file_name().display()));
        if path.is_dir() { list(&path, &url) } else { Ok(format!("({url:?}, include_bytes!({path:?})),\n")) }
    };
    entries.into_iter().map(describe).collect()
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        return fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))
        });
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(to, fs::read(from)?)
}

fn remove(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
