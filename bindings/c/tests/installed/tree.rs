//! A copy of the installed tree in another place, and the ways to build against it.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use glshare_testkit::suite::Skip;
use tempfile::TempDir;

pub const STRICT: &str = "-Wall -Wextra -Werror -pedantic";

/// File names, with their text.
pub type Sources<'a> = [(&'a str, &'a str)];

pub struct Tree {
    pub prefix: PathBuf,
    folder: TempDir,
}

static TREE: OnceLock<Result<Tree>> = OnceLock::new();

impl Tree {
    /// The one copy that the cases share.
    pub fn get() -> Result<&'static Self> {
        let Some(installed) = std::env::var_os("GLSHARE_TEST_PREFIX") else {
            bail!(Skip::NotHere("needs GLSHARE_TEST_PREFIX, the folder that `make install` has filled".into()))
        };
        TREE.get_or_init(|| Self::copy(installed.as_ref())).as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    fn copy(installed: &Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let prefix = folder.path().join("moved tree");
        run(Command::new("cp").arg("-RP").arg(installed.join(".")).arg(&prefix))?;
        Ok(Self { prefix, folder })
    }

    /// Deletes the copy and its projects, as a static is never dropped.
    pub fn remove() {
        if let Some(Ok(tree)) = TREE.get() {
            _ = fs::remove_dir_all(&tree.folder);
        }
    }

    /// A new folder that holds the sources.
    pub fn project(&self, sources: &Sources<'_>) -> Result<PathBuf> {
        let project = tempfile::tempdir_in(&self.folder)?.keep();
        sources.iter().try_for_each(|(name, text)| fs::write(project.join(name), text))?;
        Ok(project)
    }

    /// Runs a shell command in a project, with pkg-config looking in the tree.
    pub fn with_pkg_config(&self, project: &Path, script: &str) -> Result<String> {
        // Some versions of pkg-config split a path at its spaces, and the shell splits what the others print.
        let link = project.join("prefix");
        if !link.exists() {
            std::os::unix::fs::symlink(&self.prefix, &link)?;
        }
        run(Command::new("sh")
            .args(["-ec", script])
            .current_dir(project)
            .env("PKG_CONFIG_PATH", link.join("lib/pkgconfig")))
    }

    /// Configures and builds a CMake project, and gives the folder of its programs.
    pub fn with_cmake(&self, sources: &Sources<'_>, options: &[&str]) -> Result<PathBuf> {
        let project = self.project(sources)?;
        let prefix = format!("-DCMAKE_PREFIX_PATH={}", self.prefix.display());
        run(Command::new("cmake").args(["-S", ".", "-B", "build", &prefix]).args(options).current_dir(&project))?;
        // Under `make test`, the make that CMake starts would otherwise take this project's flags for its own.
        run(Command::new("cmake").args(["--build", "build", "-j", "4"]).env_remove("MAKEFLAGS").current_dir(&project))?;
        Ok(project.join("build"))
    }
}

pub fn is_installed(program: &str) -> bool {
    !Command::new(program).arg("--version").output().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

/// Gives what a command prints, or an error that has all its output.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("starting {command:?}"))?;
    let (out, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{command:?} ended with {}:\n{out}{errors}", output.status);
    Ok(out.into_owned())
}

/// Runs a program that was built here, and stops it if it hangs.
pub fn run_built(program: &Path) -> Result<String> {
    run(Command::new("timeout").args(["-s", "KILL", "60"]).arg(program))
}

/// The libraries that a program or library names as needed.
pub fn needed(file: &Path) -> Result<Vec<String>> {
    let text = run(Command::new("readelf").arg("--dynamic").arg(file))?;
    let lines = text.lines().filter(|line| line.contains("(NEEDED)"));
    Ok(lines.filter_map(|line| Some(line.rsplit_once('[')?.1.trim_end_matches(']').to_owned())).collect())
}
