//! Drafts that are never finished, ends that go away, and drivers that fail.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result, ensure};
use glshare::ring::{Delivery, Receiver, Sender, Side};
use glshare::{Cuda, Device, ErrorKind, Gl, Host, Route, Routing};
use glshare_testkit::rig::{Rig, Worker};
use glshare_testkit::suite::{Suite, test_driver};
use glshare_testkit::{on_cuda_routes, on_every_route, once};

use super::support::{Checker, PATIENCE, Resize, RingDevice, TestSide, both_ways, expect_error, picture, send};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        a_dropped_or_forgotten_draft_is_not_published,
        a_panicking_sender_disconnects_and_its_last_frame_survives,
        a_waiting_sender_learns_that_the_receiver_is_gone,
        a_receiver_gets_every_finished_frame_of_a_dropped_sender,
        a_payload_whose_destructor_panics_loses_no_frame,
        a_streams_last_frames_do_not_wait_for_a_whole_group_of_slots,
    );
    once!(suite, a_skipped_payloads_destructor_does_not_hold_up_the_sender);
    on_cuda_routes!(suite, any_failing_driver_call_leaks_nothing_and_loses_no_slot, a_lost_device_wakes_the_other_end);
}

fn a_dropped_or_forgotten_draft_is_not_published<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    fn case<D: RingDevice, S: Side + TestSide<D>, R: Side + TestSide<D>>(
        checker: &Checker<D>,
        mut sender: Sender<S, u32>,
        mut receiver: Receiver<R, u32>,
        _: Resize<S, R>,
    ) -> Result<()> {
        for stamp in 0..8 {
            let mut draft = sender.acquire_timeout(PATIENCE)?.context("a slot was lost")?;
            S::paint(checker, &mut draft, 999)?;
            if stamp % 2 == 0 {
                drop(draft)
            } else {
                std::mem::forget(draft)
            }
            ensure!(receiver.try_advance()?.is_none(), "an unfinished draft was published");
            receiver.current().map_or(Ok(()), |frame| R::check(checker, &frame))?;

            send(checker, sender.acquire_timeout(PATIENCE)?.context("a slot was lost")?, stamp)?;
            let frame = receiver.advance()?;
            ensure!(*frame.payload() == stamp);
            R::check(checker, &frame)?;
        }
        std::mem::forget(sender.acquire()?);
        Ok(())
    }
    both_ways!(rig, &picture(33, 9), Delivery::Fifo, 2, case)?;
    both_ways!(rig, &picture(33, 9), Delivery::Latest, 3, case)
}

fn a_panicking_sender_disconnects_and_its_last_frame_survives<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    let (checker, worker) = (Checker::new(rig)?, rig.worker.clone());
    let (mut sender, mut receiver) = rig.device.ring_to_gl(&picture(33, 9), Delivery::Fifo, 2, rig.stream())?;
    send(&checker, sender.acquire()?, 5)?;
    receiver.advance()?;
    let doomed = thread::spawn(move || -> Result<()> {
        let mut draft = sender.acquire()?;
        worker.stamp(&mut draft.views().texture(0)?, 6)?;
        // A panic that prints nothing.
        resume_unwind(Box::new(()))
    });
    expect_error(receiver.advance(), ErrorKind::Disconnected, "sender")?;
    ensure!(doomed.join().is_err(), "the sender ended without panicking");
    Gl::check(&checker, &receiver.current().context("the last good frame")?)?;
    checker.verify()
}

fn a_waiting_sender_learns_that_the_receiver_is_gone<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    let (mut sender, mut receiver) = rig.device.ring_to_gl(&picture(8, 8), Delivery::Fifo, 2, rig.stream())?;
    let endless = thread::spawn(move || std::iter::repeat(()).try_for_each(|()| sender.acquire()?.finish(())));
    receiver.advance()?;
    drop(receiver);
    expect_error(endless.join().expect("no panic"), ErrorKind::Disconnected, "receiver")?;

    let (mut sender, receiver) = rig.device.ring_from_gl::<()>(&picture(8, 8), Delivery::Latest, 3, rig.stream())?;
    thread::spawn(move || drop(receiver)).join().expect("no panic");
    expect_error(sender.try_acquire(), ErrorKind::Disconnected, "receiver")
}

fn a_receiver_gets_every_finished_frame_of_a_dropped_sender<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    fn case<D: RingDevice, S: Side + TestSide<D>, R: Side + TestSide<D>>(
        checker: &Checker<D>,
        mut sender: Sender<S, u32>,
        mut receiver: Receiver<R, u32>,
        _: Resize<S, R>,
    ) -> Result<()> {
        checker.rig.worker.delay(20_000)?;
        (0..3).try_for_each(|stamp| send(checker, sender.acquire()?, stamp))?;
        drop(sender);
        for stamp in 0..3 {
            let frame = receiver.advance()?;
            ensure!(*frame.payload() == stamp);
            R::check(checker, &frame)?;
        }
        expect_error(receiver.try_advance(), ErrorKind::Disconnected, "no frame is left")?;
        R::check(checker, &receiver.current().context("the last frame")?)
    }
    both_ways!(rig, &picture(33, 9), Delivery::Fifo, 3, case)
}

/// A full `Fifo` gives its slots back in groups. Here the receiver pauses when fewer than a group have come back.
fn a_streams_last_frames_do_not_wait_for_a_whole_group_of_slots<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    const DEPTH: u32 = 8;
    let checker = Checker::new(rig)?;
    for frames in DEPTH + 1..DEPTH + 4 {
        let (mut sender, mut receiver) =
            rig.device.ring_to_gl(&picture(33, 9), Delivery::Fifo, DEPTH as usize, rig.stream())?;
        (0..DEPTH).try_for_each(|stamp| send(&checker, sender.acquire()?, stamp))?;
        let (worker, (tell, told)) = (rig.worker.clone(), mpsc::channel());
        let sending = thread::spawn(move || {
            tell.send((DEPTH..frames).try_for_each(|stamp| {
                let mut draft = sender.acquire()?;
                worker.stamp(&mut draft.views().texture(0)?, stamp)?;
                anyhow::Ok(draft.finish(stamp)?)
            }))
        });
        for stamp in 0..frames {
            let frame = receiver.advance()?;
            ensure!(*frame.payload() == stamp, "frame {} came in place of {stamp}", frame.payload());
            Gl::check(&checker, &frame)?;
            if stamp + DEPTH == frames {
                told.recv_timeout(PATIENCE).context("the sender waits beside free slots")??;
            }
        }
        sending.join().expect("no panic")?;
    }
    checker.verify()
}

/// A payload with a destructor.
#[derive(Default)]
struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let Some(work) = self.0.take() {
            work();
        }
    }
}

fn a_payload_whose_destructor_panics_loses_no_frame<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    let (mut sender, mut receiver) = rig.device.ring_to_gl(&picture(8, 8), Delivery::Fifo, 2, rig.stream())?;
    sender.acquire()?.finish((0, OnDrop(Some(Box::new(|| resume_unwind(Box::new(())))))))?;
    sender.acquire()?.finish((1, OnDrop::default()))?;
    receiver.advance()?;
    let outcome = catch_unwind(AssertUnwindSafe(|| receiver.advance().map(drop)));
    ensure!(outcome.is_err(), "the first payload was not dropped: {outcome:?}");
    ensure!(receiver.current().context("the second frame was lost")?.payload().0 == 1);
    sender.acquire_timeout(PATIENCE)?.context("a slot was lost")?.finish((2, OnDrop::default()))?;
    ensure!(receiver.advance()?.payload().0 == 2);
    Ok(())
}

fn a_skipped_payloads_destructor_does_not_hold_up_the_sender() -> Result<()> {
    let rig = Rig::<Host>::open(Route::Staged)?;
    let (mut sender, mut receiver) = rig.device.ring_to_gl(&picture(8, 8), Delivery::Latest, 3, rig.stream())?;
    let ((start, started), (answer, answered), (tell, told)) = (mpsc::channel(), mpsc::channel(), mpsc::channel());
    let wait_for_the_sender = move || {
        _ = start.send(());
        _ = tell.send(answered.recv_timeout(PATIENCE));
    };
    sender.acquire()?.finish(OnDrop(Some(Box::new(wait_for_the_sender))))?;
    sender.acquire()?.finish(OnDrop::default())?;
    let worker = thread::spawn(move || {
        if started.recv_timeout(PATIENCE).is_ok() {
            _ = answer.send(sender.try_acquire().is_ok_and(|draft| draft.is_some()));
        }
    });
    receiver.advance()?;
    worker.join().expect("no panic");
    let got_a_slot = told.try_recv().context("the skipped payload was not dropped")?;
    ensure!(got_a_slot == Ok(true), "while the destructor ran, the sender's try for a slot gave {got_a_slot:?}");
    Ok(())
}

fn any_failing_driver_call_leaks_nothing_and_loses_no_slot(rig: &Rig<Cuda>) -> Result<()> {
    /// Each step may fail once, and must then work.
    fn twice<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
        step().or_else(|_| step())
    }
    fn life<S: Side + TestSide<Cuda>, R: Side + TestSide<Cuda>>(
        (mut sender, mut receiver): (Sender<S, u32>, Receiver<R, u32>),
        resize: Resize<S, R>,
    ) -> Result<()> {
        for stamp in 0..4 {
            twice(|| Ok(resize(&mut sender, &mut receiver, &picture(8 + stamp / 2, 8))?))?;
            twice(|| Ok(sender.acquire_timeout(PATIENCE)?.context("a slot was lost")?.finish(stamp)?))?;
            let got = twice(|| Ok(*receiver.advance_timeout(PATIENCE)?.context("a frame was lost")?.payload()))?;
            ensure!(got == stamp, "frame {got} came in place of {stamp}");
        }
        Ok(())
    }
    let driver = test_driver()?;
    // A device of its own each time, so that the events that it keeps go with it.
    let lives = |calls| {
        let device = Cuda::new(&rig.context.gl)?.with_routing(Routing::Only(rig.route));
        driver.fail_after(calls, 2);
        life(twice(|| Ok(device.ring_to_gl(&picture(8, 8), Delivery::Fifo, 2, rig.stream())?))?, |_, gl, to| {
            gl.resize(to)
        })?;
        life(twice(|| Ok(device.ring_from_gl(&picture(8, 8), Delivery::Latest, 3, rig.stream())?))?, |gl, _, to| {
            gl.resize(to)
        })
    };
    let live = driver.live(None);
    for calls in 0.. {
        lives(calls).with_context(|| format!("with call {calls} failing"))?;
        let violations = driver.take_violations();
        ensure!(
            driver.live(None) == live && violations.is_empty(),
            "a failure of call {calls} leaked or broke a rule: {violations}"
        );
        if driver.failure_pending() {
            ensure!(calls > 50, "a ring's life had only {calls} calls");
            break;
        }
    }
    Ok(())
}

fn a_lost_device_wakes_the_other_end(rig: &Rig<Cuda>) -> Result<()> {
    let driver = test_driver()?;
    // A context of its own, since this one does not survive.
    let cuda = Cuda::with_gl_ctx_create(&rig.context.gl)?.with_routing(Routing::Only(rig.route));
    let stream = cuda.context().new_stream()?;
    let (mut sender, mut receiver) = cuda.ring_to_gl(&picture(8, 8), Delivery::Fifo, 3, &stream)?;
    sender.acquire()?.finish(())?;
    let (tell, told) = mpsc::channel::<()>();
    let failing = thread::spawn(move || {
        driver.fail_after(0, 700);
        let failed = sender.acquire().map(drop);
        // The sender stays alive, so that only the loss can end the receiver's wait.
        _ = told.recv();
        failed
    });
    let woken = std::iter::repeat(()).try_for_each(|()| receiver.advance().map(drop));
    drop(tell);
    expect_error(failing.join().expect("no panic"), ErrorKind::DeviceLost, "700")?;
    expect_error(woken, ErrorKind::DeviceLost, "700")?;
    let binary = std::env::var("GLSHARE_TEST_DRIVER").is_ok_and(|options| options.contains("binary"));
    ensure!(rig.route != Route::External || binary || driver.live(Some(c"stuck-gl-wait")) == 0, "GL was left waiting");
    Ok(())
}
