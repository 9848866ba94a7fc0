//! The other end in a real process, which is stopped and killed in mid-frame.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitCode};

use anyhow::{Context, Result, ensure};
use glshare::ring::{Delivery, Receiver, Sender, Side};
use glshare::{Cuda, ErrorKind, Gl, Host, OpenCl, Peer, Route};
use glshare_testkit::driver::TestDriver;
use glshare_testkit::on_every_route;
use glshare_testkit::rig::{Rig, Worker};
use glshare_testkit::suite::{Suite, only_if};

use super::{BRIEFLY, needs_crossing, peer};
use crate::rings::support::{Checker, PATIENCE, RingDevice, TestSide, expect_error, picture, send};

/// The device, the route and the part that a child plays. Its standard input is the socket.
const ROLE: &str = "GLSHARE_TEST_PEER";
/// The frame on which a sending child's work takes long enough to be killed in.
const SLOW: u32 = 20;

pub fn add(suite: &mut Suite) {
    on_every_route!(suite, a_stopped_or_killed_sender_leaves_the_last_frame, a_killed_receiver_frees_its_sender);
}

pub fn run_as_child() -> Option<ExitCode> {
    let role = std::env::var(ROLE).ok()?;
    let [device, route, part] = role.split(' ').collect::<Vec<_>>().try_into().ok()?;
    let route = *Route::ALL.iter().find(|known| known.to_string() == route)?;
    let result = match device {
        "cuda" => play::<Cuda>(route, part),
        "opencl" => play::<OpenCl>(route, part),
        _ => play::<Host>(route, part),
    };
    eprintln!("the {role} child ended by itself: {result:?}");
    Some(ExitCode::FAILURE)
}

fn play<D: RingDevice>(route: Route, part: &str) -> Result<()> {
    let rig = Rig::<D>::open(route)?;
    let (checker, contents) = (Checker::new(&rig)?, picture(320, 200));
    let peer = peer(std::io::stdin().as_fd().try_clone_to_owned()?.into(), route);
    match part {
        "device-sends" => produce(&checker, peer.send_to_gl::<D, u32>(rig.stream(), &contents, Delivery::Fifo, 3)?),
        "gl-sends" => produce(&checker, peer.send_to_device(&rig.context.gl, &contents, Delivery::Fifo, 3)?),
        "device-receives" => consume(peer.receive_from_gl::<D, u32>(rig.stream())?),
        _ => consume(peer.receive_from_device(&rig.context.gl)?),
    }
}

fn produce<D: RingDevice, S: Side + TestSide<D>>(checker: &Checker<'_, D>, mut sender: Sender<S, u32>) -> Result<()> {
    (0..).try_for_each(|stamp| {
        let draft = sender.acquire()?;
        if stamp == SLOW {
            checker.rig.worker.delay(500_000)?;
        }
        send(checker, draft, stamp)
    })
}

fn consume<S: Side>(mut receiver: Receiver<S, u32>) -> Result<()> {
    loop {
        receiver.advance()?;
    }
}

/// Is killed when dropped.
struct Other(Child);

impl Other {
    fn start<D: RingDevice>(rig: &Rig<D>, part: &str) -> Result<(Self, Peer)> {
        needs_crossing(rig)?;
        only_if(rig.route == Route::Staged || TestDriver::get().is_none(), "semaphores that cross processes")?;
        let (own, other) = UnixStream::pair()?;
        let role = format!("{} {} {part}", D::NAME, rig.route);
        let child = Command::new(std::env::current_exe()?).env(ROLE, role).stdin(OwnedFd::from(other)).spawn()?;
        Ok((Self(child), peer(own, rig.route)))
    }

    fn stop(&self) -> Result<()> {
        use rustix::process::{Pid, Signal, kill_process};
        Ok(kill_process(Pid::from_child(&self.0), Signal::STOP)?)
    }
}

impl Drop for Other {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn a_stopped_or_killed_sender_leaves_the_last_frame<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    fn case<D: RingDevice, R: Side + TestSide<D>>(
        checker: &Checker<'_, D>,
        other: Other,
        mut receiver: Receiver<R, u32>,
    ) -> Result<()> {
        let mut next = 0;
        let mut receive = |patience| -> Result<bool> {
            let Some(frame) = receiver.advance_timeout(patience)? else { return Ok(false) };
            ensure!(*frame.payload() == next, "frame {} came in place of {next}", frame.payload());
            next += 1;
            R::check(checker, &frame).map(|()| true)
        };
        (0..SLOW).try_for_each(|_| receive(PATIENCE)?.then_some(()).context("a frame never came"))?;
        other.stop()?;
        while receive(BRIEFLY)? {}
        drop(other);
        let error = std::iter::repeat_with(|| receive(PATIENCE)).take(5).find_map(Result::err);
        expect_error(
            Err::<(), _>(error.context("no error came")?.downcast()?),
            ErrorKind::Disconnected,
            "other process",
        )?;
        R::check(checker, &receiver.current().context("the last frame is gone")?)?;
        checker.verify()
    }
    let checker = Checker::new(rig)?;
    let (other, peer) = Other::start(rig, "device-sends")?;
    case::<D, Gl>(&checker, other, peer.receive_from_device(&rig.context.gl)?).context("to GL")?;
    let (other, peer) = Other::start(rig, "gl-sends")?;
    case::<D, D>(&checker, other, peer.receive_from_gl(rig.stream())?).context("from GL")
}

fn a_killed_receiver_frees_its_sender<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    fn case<D: RingDevice, S: Side + TestSide<D>>(
        checker: &Checker<'_, D>,
        other: Other,
        mut sender: Sender<S, u32>,
    ) -> Result<()> {
        (0..10).try_for_each(|stamp| send(checker, sender.acquire()?, stamp))?;
        drop(other);
        let ended = (0..5).try_for_each(|_| sender.acquire()?.finish(0));
        expect_error(ended, ErrorKind::Disconnected, "other process")?;
        drop(sender);
        // Neither side is left waiting for the dead process.
        let (mut sender, mut receiver) =
            checker.rig.device.ring_to_gl(&picture(8, 8), Delivery::Fifo, 2, checker.rig.stream())?;
        send::<D, D>(checker, sender.acquire()?, 3)?;
        <Gl as TestSide<D>>::check(checker, &receiver.advance()?)?;
        checker.verify()
    }
    let (checker, contents) = (Checker::new(rig)?, picture(320, 200));
    let (other, peer) = Other::start(rig, "gl-receives")?;
    case::<D, D>(&checker, other, peer.send_to_gl(rig.stream(), &contents, Delivery::Fifo, 3)?).context("to GL")?;
    let (other, peer) = Other::start(rig, "device-receives")?;
    case::<D, Gl>(&checker, other, peer.send_to_device(&rig.context.gl, &contents, Delivery::Fifo, 3)?)
        .context("from GL")
}
