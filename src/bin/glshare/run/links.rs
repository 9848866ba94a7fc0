//! Makes the folder of symbolic links that puts the layer under the driver's names, and the driver under a private one.
//!
//! `glshare run` replaces itself with the program, so no process is left to remove the folder. Instead, all runs with
//! the same layer and driver share one folder, and a later run removes it once the layer or the driver is gone.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

pub const SONAME: &str = "libcuda.so.1";
/// The private name of the real driver, which the layer is linked against.
const DRIVER: &str = "libglshare-driver.so";

pub fn is_prepared(folder: &Path) -> bool {
    folder.is_absolute() && folder.join(DRIVER).is_symlink()
}

/// Finds or makes the folder of links, in the first location that is safe.
pub fn prepare(layer: &Path, driver: &Path) -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let places = [variable("XDG_RUNTIME_DIR"), variable("TMPDIR"), Some("/tmp".into()), Some("/dev/shm".into())];
    let mut failures = Vec::new();
    for place in places.into_iter().chain([variable("HOME")]).flatten().filter(|place| place.is_absolute()) {
        match private_folder(&place).and_then(|private| link(&private, layer, driver)) {
            Ok(folder) => return Ok(folder),
            Err(error) => failures.push(format!("{}: {error}", place.display())),
        }
    }
    bail!("there is no safe place for the layer's links ({}): set TMPDIR to a folder of your own", failures.join("; "))
}

fn unless_present(made: io::Result<()>) -> io::Result<()> {
    made.or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

/// A folder in `place` that no other user can write to or replace, since code is loaded from it.
fn private_folder(place: &Path) -> Result<PathBuf> {
    const WRITABLE_BY_OTHERS: u32 = 0o022;
    const STICKY: u32 = 0o1000;
    // SAFETY: the call has no precondition.
    let user = unsafe { libc::geteuid() };
    // In a user namespace root's files have another uid than 0, so the owner of / counts as root too.
    let root = fs::metadata("/")?.uid();

    let place = fs::canonicalize(place)?;
    let is_special = |byte: &u8| b": ;$".contains(byte);
    ensure!(!place.as_os_str().as_bytes().iter().any(is_special), "the dynamic loader would misread this path");
    for folder in place.ancestors() {
        let metadata = fs::metadata(folder)?;
        let guarded = metadata.mode() & WRITABLE_BY_OTHERS == 0 || metadata.mode() & STICKY != 0;
        // The root folder is not checked: whoever can change it can replace the program anyway.
        let safe = folder.parent().is_none() || (guarded && [0, root, user].contains(&metadata.uid()));
        ensure!(safe, "another user can change {}", folder.display());
    }

    let private = place.join(format!("glshare-{user}"));
    unless_present(DirBuilder::new().mode(0o700).create(&private))?;
    let metadata = fs::symlink_metadata(&private)?;
    let is_private = metadata.is_dir() && metadata.uid() == user && metadata.mode() & 0o077 == 0;
    ensure!(is_private, "{} is not a folder of yours with mode 700", private.display());
    Ok(private)
}

/// Makes the links. Concurrent runs need no lock, because each step has the same result whichever run does it first.
fn link(private: &Path, layer: &Path, driver: &Path) -> Result<PathBuf> {
    let links = [(DRIVER, driver), (SONAME, layer), ("libcuda.so", layer)];
    let mut hasher = DefaultHasher::new();
    (layer, driver).hash(&mut hasher);
    let folder = private.join(format!("{:016x}", hasher.finish()));
    if !folder.exists() {
        remove_dead(private);
    }
    unless_present(DirBuilder::new().mode(0o700).create(&folder))?;
    for (name, target) in links {
        let link = folder.join(name);
        unless_present(symlink(target, &link))?;
        ensure!(fs::read_link(&link)? == target, "{} does not lead to {}", link.display(), target.display());
    }
    Ok(folder)
}

/// Removes the folders whose layer or driver no longer exists.
fn remove_dead(private: &Path) {
    for folder in fs::read_dir(private).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let dangles = |name| folder.join(name).is_symlink() && matches!(folder.join(name).try_exists(), Ok(false));
        if dangles(DRIVER) || dangles(SONAME) {
            // A failure is ignored, because another run may be removing the same folder.
            _ = fs::remove_dir_all(&folder);
        }
    }
}
