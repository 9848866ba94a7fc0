//! A ring whose device end is in a second process: this program again, with no GL context.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use glshare::cudarc::driver::CudaContext;
use glshare::ring::{Contents, Delivery};
use glshare::{Cuda, Device, Peer, Route, Routing};
use glshare_testkit::kernels::Kernels;
use glshare_testkit::rig::{CudaWorker, Worker};

use crate::Bench;
use crate::frames::raw_stamps;
use crate::measure::{Contender, Table};
use crate::work::Work;

/// The child's GPU and the ring's depth, with a comma between. The child's standard input is the socket.
const CHILD: &str = "GLSHARE_BENCH_PEER";
const WORK: Work = Work::FULL_HD;

/// Sends frames until the parent goes, if this is the child.
pub fn run_as_child() -> Option<Result<()>> {
    let produce = |request: String| {
        let (ordinal, depth) = request.split_once(',').context("the child's request has no depth")?;
        let context = CudaContext::new(ordinal.parse()?)?;
        let worker = CudaWorker { stream: context.new_stream()?, kernels: Kernels::load(&context)? };
        let peer = Peer::new(std::io::stdin().as_fd().try_clone_to_owned()?.into());
        let contents = Contents::new().texture(WORK.desc());
        let mut sender = peer.send_to_gl::<Cuda, u32>(&worker.stream, &contents, Delivery::Fifo, depth.parse()?)?;
        for stamp in 0.. {
            let Ok(Some(mut draft)) = sender.acquire_timeout(Duration::MAX) else { break };
            worker.stamp(&mut draft.views().texture(0)?, stamp)?;
            draft.finish(stamp)?;
        }
        Ok(())
    };
    std::env::var(CHILD).ok().map(produce)
}

/// The other process, which ends when its ring does.
struct Child(std::process::Child);

impl Drop for Child {
    fn drop(&mut self) {
        assert!(self.0.wait().is_ok_and(|status| status.success()), "the other process failed");
    }
}

/// The child fills the ring between runs, so each run starts with a full ring, and leaves one for the next.
pub fn across<'a>(
    bench: &'a Bench,
    route: Route,
    depth: usize,
    end_frame: impl Fn() -> Result<()> + 'a,
) -> Contender<'a> {
    Contender::or_failed(&format!("glshare Fifo, depth {depth}, two processes, {route}"), |name| {
        let ((own, other), request) = (UnixStream::pair()?, format!("{},{depth}", bench.device.context().ordinal()));
        let child = Command::new(std::env::current_exe()?).env(CHILD, request).stdin(OwnedFd::from(other)).spawn()?;
        let receiver = Peer::new(own).routing(Routing::Only(route)).receive_from_device::<u32>(bench.device.gl())?;
        let (mut ring_then_child, mut stamps) = ((receiver, Child(child)), 0..);
        Ok(Contender::new(name, move |frames| {
            let (receiver, _child) = &mut ring_then_child;
            for stamp in stamps.by_ref().take(frames as usize) {
                bench.check(receiver.advance()?.texture_name(0)?, WORK, stamp);
                end_frame()?;
            }
            bench.drain(frames)
        }))
    })
}

pub fn run(bench: &Bench) -> Result<()> {
    let [external, staged] = [Route::External, Route::Staged].map(|route| across(bench, route, 4, || Ok(())));
    let raw = raw_stamps(bench, "raw map, kernel, unmap in one process", WORK, 1);
    Table::new("Between processes, 1920x1080").frames(400).with([raw, external.goal(1.0), staged]).run()
}
