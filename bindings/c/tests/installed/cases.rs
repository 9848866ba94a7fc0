//! Builds the C program in `c/` once, and reports each of its cases on each device and route.

use std::io::{BufRead, BufReader, PipeReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, anyhow, bail};
use glshare::Route;
use glshare_testkit::suite::{Skip, Suite, expects, gpu_is_required};

use crate::tree::{STRICT, Tree, run};

macro_rules! embed {
    ($($name:literal),+) => {
        &[$(($name, include_str!(concat!("c/", $name))),)+ ("probe.ptx", include_str!("../../../../ptx/tests/probe.ptx"))]
    };
}

pub const SOURCES: &[(&str, &str)] = embed!(
    "check.h",
    "drivers.h",
    "main.c",
    "rig.c",
    "sharing.c",
    "objects.c",
    "copies.c",
    "ping_pong.c",
    "rings.c",
    "handles.c",
    "boundary.c",
    "streams.c",
    "imports.c",
    "peers.c",
    // This comes last because it resets the CUDA context, in which `streams.c` keeps a module.
    "threads.c"
);

/// The devices and routes that a macro of `check.h` stands for. No route is the library's own choice.
fn places(macro_name: &str) -> Vec<(&'static str, Option<Route>)> {
    let host = [("host", Some(Route::Staged))];
    let cuda = Route::ALL.iter().map(|&route| ("cuda", Some(route)));
    // OpenCL has the registered route only under GLX.
    let opencl = [("opencl", Some(Route::External)), ("opencl", Some(Route::Staged))];
    match macro_name {
        "ON_EVERY_ROUTE" => host.into_iter().chain(cuda).chain(opencl).collect(),
        "ON_CUDA_ROUTES" => cuda.collect(),
        "ON_EVERY_DEVICE" => vec![("host", None), ("cuda", None), ("opencl", None)],
        "ON_HOST" => host.into(),
        "ON_CUDA" => vec![("cuda", None)],
        "ON_OPENCL" => vec![("opencl", None)],
        _ => Vec::new(),
    }
}

pub fn add(suite: &mut Suite) {
    for (file, text) in SOURCES.iter().filter_map(|(file, text)| Some((file.strip_suffix(".c")?, text))) {
        for (macro_name, name) in text.lines().filter_map(|line| line.split_once(')')?.0.split_once('(')) {
            for (device, route) in places(macro_name).into_iter().filter(|(_, route)| route.is_none_or(expects)) {
                let route = route.map_or("auto".into(), |route| route.to_string());
                suite.add(format!("{file}::{name}::{device}::{route}"), move || case(name, device, &route));
            }
        }
    }
}

/// The folder that holds the program.
fn build(tree: &Tree) -> Result<PathBuf> {
    let (project, lib) = (tree.project(SOURCES)?, tree.prefix.join("lib"));
    run(Command::new("cc")
        .args(["-std=c99", "-pthread", "-o", "cases", concat!("-DVERSION=\"", env!("CARGO_PKG_VERSION"), "\"")])
        .args(STRICT.split(' '))
        .args(SOURCES.iter().map(|(name, _)| name).filter(|name| name.ends_with(".c")))
        .arg(format!("-I{}", tree.prefix.join("include").display()))
        .args([format!("-L{}", lib.display()), format!("-Wl,-rpath,{}", lib.display())])
        .args(["-lglshare", "-ldl"])
        .current_dir(&project))?;
    Ok(project)
}

struct Process {
    child: Child,
    output: BufReader<PipeReader>,
}

/// The process that has passed the cases so far.
static RUNNING: Mutex<Option<Process>> = Mutex::new(None);

impl Process {
    fn start() -> Result<Self> {
        static BUILT: OnceLock<Result<PathBuf>> = OnceLock::new();
        let tree = Tree::get()?;
        let project = BUILT.get_or_init(|| build(tree)).as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let (output, writer) = std::io::pipe()?;
        let mut command = Command::new(project.join("cases"));
        command.current_dir(project).stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        Ok(Self { child: command.spawn()?, output: BufReader::new(output) })
    }

    /// Gives the program's answer to a request, or else all that it printed before it ended.
    fn ask(&mut self, request: &str) -> Result<String> {
        writeln!(self.child.stdin.as_ref().context("the program's input")?, "{request}")?;
        let mut printed = String::new();
        for line in self.output.by_ref().split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            match line.strip_prefix('#') {
                Some(answer) => return Ok(answer.into()),
                None => printed += &(line + "\n"),
            }
        }
        bail!("the program ended with {} (SIGALRM means that it hung):\n{printed}", self.child.wait()?)
    }
}

fn case(name: &str, device: &str, route: &str) -> Result<()> {
    let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    let mut process = running.take().map_or_else(Process::start, Ok)?;
    let answer = process.ask(&format!("{name} {device} {route}"))?;
    *running = Some(process);
    match answer.split_once(": ") {
        None if answer == "passed" => Ok(()),
        // The test driver stands in for no OpenCL runtime.
        Some(("no driver", why)) if device == "cuda" || gpu_is_required() => bail!(Skip::NoHardware(why.into())),
        Some(("no driver" | "not here", why)) => bail!(Skip::NotHere(why.into())),
        _ => bail!("the program answered {answer:?}"),
    }
}

pub fn stop() {
    if let Some(mut process) = RUNNING.lock().unwrap_or_else(PoisonError::into_inner).take() {
        // This closes its input first, at which it ends.
        _ = process.child.wait();
    }
}
