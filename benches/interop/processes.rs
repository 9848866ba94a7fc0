//! A ring whose device end is in a second process: this program again, with no GL context.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use glshare::cudarc::driver::CudaContext;
use glshare::ring::{Contents, Delivery};
use glshare::{Cuda, Device, Peer, Route, Routing};
use glshare_testkit::kernels::Kernels;
use glshare_testkit::rig::{CudaWorker, Worker};

use crate::Bench;
use crate::frames::raw_stamps;
use crate::loops::Work;
use crate::measure::{Contender, Table};

/// The child's GPU. Its standard input is the socket.
const CHILD: &str = "GLSHARE_BENCH_PEER";
const WORK: Work = Work::FULL_HD;
const DEPTH: usize = 4;

/// Sends frames until the parent goes, if this is the child.
pub fn run_as_child() -> Option<Result<()>> {
    let produce = |ordinal| {
        let context = CudaContext::new(ordinal)?;
        let worker = CudaWorker { stream: context.new_stream()?, kernels: Kernels::load(&context)? };
        let peer = Peer::new(std::io::stdin().as_fd().try_clone_to_owned()?.into());
        let contents = Contents::new().texture(WORK.desc());
        let mut sender = peer.send_to_gl::<Cuda, u32>(&worker.stream, &contents, Delivery::Fifo, DEPTH)?;
        for stamp in 0.. {
            let Ok(Some(mut draft)) = sender.acquire_timeout(Duration::MAX) else { break };
            worker.stamp(&mut draft.views().texture(0)?, stamp)?;
            draft.finish(stamp)?;
        }
        Ok(())
    };
    std::env::var(CHILD).ok()?.parse().ok().map(produce)
}

/// The child fills the ring between runs, so each run starts 3 frames ahead, and leaves the next as many.
fn across<'a>(bench: &'a Bench, route: Route) -> Result<(Contender<'a>, std::process::Child)> {
    let (own, other) = UnixStream::pair()?;
    let ordinal = bench.device.context().ordinal().to_string();
    let child = Command::new(std::env::current_exe()?).env(CHILD, ordinal).stdin(OwnedFd::from(other)).spawn()?;
    let mut receiver = Peer::new(own).routing(Routing::Only(route)).receive_from_device::<u32>(bench.device.gl())?;
    let mut stamps = 0..;
    let contender = Contender::new(format!("glshare Fifo, depth {DEPTH}, two processes, {route}"), move |frames| {
        for stamp in stamps.by_ref().take(frames as usize) {
            bench.check(receiver.advance()?.texture_name(0)?, WORK, stamp);
        }
        bench.drain(frames)
    });
    Ok((contender, child))
}

pub fn run(bench: &Bench) -> Result<()> {
    let ((external, first), (staged, second)) = (across(bench, Route::External)?, across(bench, Route::Staged)?);
    let raw = raw_stamps(bench, "raw map, kernel, unmap in one process", WORK, 1);
    Table::new("Between processes, 1920x1080").frames(400).with([raw, external.goal(1.0), staged]).run()?;
    for mut child in [first, second] {
        ensure!(child.wait()?.success(), "the other process failed");
    }
    Ok(())
}
