//! Rings between processes: their frames, and what a peer that is wrong, stalled or dead can do.

mod frames;
mod impostor;
mod processes;

use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use glshare::ring::{Contents, Delivery, Receiver, Sender};
use glshare::{Gl, Peer, Route, Routing};
use glshare_testkit::rig::{Rig, TestDevice};
use glshare_testkit::suite::{Suite, only_if};

pub use processes::run_as_child;

use crate::rings::support::PATIENCE;

/// How long a peer may stall, in the cases in which it does.
const BRIEFLY: Duration = Duration::from_millis(100);

pub fn add(suite: &mut Suite) {
    frames::add(suite);
    impostor::add(suite);
    processes::add(suite);
}

/// Skips a case on a route that cannot cross processes here.
fn needs_crossing<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let binary = std::env::var("GLSHARE_TEST_DRIVER").is_ok_and(|options| options.contains("binary-semaphores"));
    let timelines = D::NAME == "cuda" && !binary;
    only_if(rig.route == Route::Staged || (rig.route == Route::External && timelines), "a route between processes")
}

fn peer(socket: UnixStream, route: Route) -> Peer {
    Peer::new(socket).routing(Routing::Only(route)).timeout(PATIENCE)
}

/// Runs both sides of a handshake, the second on a thread of its own.
fn meet<A, B: Send>(here: impl FnOnce(UnixStream) -> A, there: impl FnOnce(UnixStream) -> B + Send) -> Result<(A, B)> {
    let sockets = UnixStream::pair()?;
    thread::scope(|scope| {
        let there = scope.spawn(|| there(sockets.1));
        Ok((here(sockets.0), there.join().map_err(|_| anyhow!("the other side panicked"))?))
    })
}

/// Both ends in this process, which is the only way that the test driver's semaphores can be shared.
fn to_gl<D: TestDevice>(
    rig: &Rig<D>,
    contents: &Contents,
    delivery: Delivery,
    depth: usize,
) -> Result<(Sender<D, u32>, Receiver<Gl, u32>)> {
    needs_crossing(rig)?;
    let (stream, route) = (rig.stream().clone(), rig.route);
    let (receiver, sender) = meet(
        |socket| peer(socket, route).receive_from_device(&rig.context.gl),
        move |socket| peer(socket, route).send_to_gl(&stream, contents, delivery, depth),
    )?;
    Ok((sender?, receiver?))
}

fn from_gl<D: TestDevice>(
    rig: &Rig<D>,
    contents: &Contents,
    delivery: Delivery,
    depth: usize,
) -> Result<(Sender<Gl, u32>, Receiver<D, u32>)> {
    needs_crossing(rig)?;
    let (stream, route) = (rig.stream().clone(), rig.route);
    let (sender, receiver) = meet(
        |socket| peer(socket, route).send_to_device(&rig.context.gl, contents, delivery, depth),
        move |socket| peer(socket, route).receive_from_gl(&stream),
    )?;
    Ok((sender?, receiver?))
}
