//! Two honest ends.

use std::thread;

use anyhow::{Context, Result, ensure};
use glshare::ring::{Contents, Delivery, Receiver, Sender, Side};
use glshare::{Device, ErrorKind, Format, Host, ImageDesc, Peer, Route, Routing};
use glshare_testkit::context::Context as GlContext;
use glshare_testkit::rig::{Rig, Worker};
use glshare_testkit::suite::Suite;
use glshare_testkit::{allocations, on_every_route, once, stamp};

use super::{from_gl, meet, needs_crossing, to_gl};
use crate::rings::support::{Checker, PATIENCE, RingDevice, TestSide, copy_words, expect_error, picture, send};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        a_fifo_loses_nothing_when_full_or_when_its_sender_goes,
        latest_never_waits_for_a_receiver_that_sleeps,
        mixed_slots_make_a_round_trip_with_slow_work_on_both_sides,
        the_best_route_is_found_and_rings_leave_nothing_behind,
    );
    once!(suite, both_sides_learn_why_a_handshake_fails);
}

/// Runs `case(checker, sender, receiver)` in each direction.
macro_rules! both_ways {
    ($rig:expr, $delivery:expr, $depth:expr, $case:ident) => {{
        let (checker, contents) = (Checker::new($rig)?, picture(67, 33));
        let (sender, receiver) = to_gl($rig, &contents, $delivery, $depth)?;
        ensure!([sender.route(), receiver.route()] == [$rig.route; 2]);
        $case(&checker, sender, receiver).context("to GL")?;
        let (sender, receiver) = from_gl($rig, &contents, $delivery, $depth)?;
        $case(&checker, sender, receiver).context("from GL")?;
        checker.verify()
    }};
}

fn a_fifo_loses_nothing_when_full_or_when_its_sender_goes<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    fn case<D: RingDevice, S: Side + TestSide<D>, R: Side + TestSide<D>>(
        checker: &Checker<'_, D>,
        mut sender: Sender<S, u32>,
        mut receiver: Receiver<R, u32>,
    ) -> Result<()> {
        ensure!(receiver.try_advance()?.is_none(), "an empty ring gave a frame");
        for stamp in 0..3 {
            S::paint(checker, &mut sender.acquire()?, 999)?;
            send(checker, sender.acquire()?, stamp)?;
        }
        ensure!(sender.try_acquire()?.is_none(), "a full ring gave a slot");
        for stamp in 0..12 {
            let frame = receiver.advance()?;
            ensure!(*frame.payload() == stamp, "frame {} came in place of {stamp}", frame.payload());
            R::check(checker, &frame)?;
            if stamp > 0 {
                send(checker, sender.acquire()?, stamp + 2)?;
            }
        }
        drop(sender);
        ensure!([*receiver.advance()?.payload(), *receiver.advance()?.payload()] == [12, 13]);
        expect_error(receiver.try_advance(), ErrorKind::Disconnected, "has dropped its end")?;
        R::check(checker, &receiver.current().context("the last frame is gone")?)
    }
    both_ways!(rig, Delivery::Fifo, 3, case)
}

fn latest_never_waits_for_a_receiver_that_sleeps<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    fn case<D: RingDevice, S: Side + TestSide<D>, R: Side + TestSide<D>>(
        checker: &Checker<'_, D>,
        mut sender: Sender<S, u32>,
        mut receiver: Receiver<R, u32>,
    ) -> Result<()> {
        // The last burst has more frames than the socket holds bells.
        for burst in [0..1, 1..8, 8..600] {
            let held = receiver.current().map(|frame| *frame.payload());
            burst.clone().try_for_each(|stamp| send(checker, sender.acquire()?, stamp))?;
            receiver.current().map_or(Ok(()), |frame| R::check(checker, &frame))?;
            let mut last = held;
            while last != Some(burst.end - 1) {
                let frame = receiver.advance_timeout(PATIENCE)?.context("the newest frame never came")?;
                ensure!(
                    Some(*frame.payload()) > last && frame.payload() + 3 >= burst.end,
                    "{} is old",
                    frame.payload()
                );
                R::check(checker, &frame)?;
                last = Some(*frame.payload());
            }
            ensure!(receiver.try_advance()?.is_none(), "a frame came after the newest");
        }
        drop(receiver);
        // Bells that have not been heard come before the news.
        let mut tries = (0..3).map(|_| sender.try_acquire().map(drop));
        expect_error(tries.find(Result::is_err).unwrap_or(Ok(())), ErrorKind::Disconnected, "has dropped its end")
    }
    both_ways!(rig, Delivery::Latest, 3, case)
}

fn mixed_slots_make_a_round_trip_with_slow_work_on_both_sides<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    const FRAMES: u32 = 40;
    const LEN: usize = 333;
    let (checker, descs) =
        (Checker::new(rig)?, [(301, 67), (5, 3)].map(|(w, h)| ImageDesc::new_2d(w, h, Format::Rgba8)));
    let contents = Contents::new().texture(descs[0]).buffer::<u32>(LEN).texture(descs[1]);
    let (mut out, mut inbox) = from_gl(rig, &contents, Delivery::Fifo, 4)?;
    let (mut outbox, mut back) = to_gl(rig, &contents, Delivery::Fifo, 2)?;
    expect_error(back.resize(&picture(1, 1)), ErrorKind::Unsupported, "cannot be resized")?;
    let worker = rig.worker.clone();
    let relay = thread::spawn(move || {
        (0..FRAMES).try_for_each(|_| -> Result<()> {
            let (frame, mut draft) = (inbox.advance()?, outbox.acquire()?);
            worker.delay(frame.payload() % 3 * 400)?;
            let mut views = draft.views();
            (0..2).try_for_each(|index| worker.advance(&frame.texture(index)?, &mut views.texture(index)?))?;
            worker.stamp_buffer(&mut views.buffer(0)?, *frame.payload())?;
            Ok(draft.finish(frame.payload() + 1)?)
        })
    });
    let lines = Host::new(&rig.context.gl)?.create_buffer::<u32>(LEN * FRAMES as usize)?;
    for number in 0..FRAMES + 2 {
        if number < FRAMES {
            let draft = out.acquire()?;
            checker.stamps.delay(number % 4 * 2000);
            for (index, desc) in descs.iter().enumerate() {
                checker.stamps.write(draft.texture_name(index)?, desc.width, desc.height, number);
            }
            draft.finish(number)?;
        }
        let Some(sent) = number.checked_sub(2) else { continue };
        let frame = back.advance()?;
        ensure!((*frame.payload(), frame.contents()) == (sent + 1, &contents));
        checker.stamps.delay(number % 3 * 2000);
        (0..2)
            .try_for_each(|index| frame.texture_name(index).map(|name| checker.check(name, &descs[index], sent + 1)))?;
        copy_words((frame.buffer_name(0)?, 0), (lines.gl_name(), sent as usize * LEN), LEN);
    }
    relay.join().expect("the relay panicked")?;
    let mut words = vec![0; lines.len()];
    lines.download(&mut words)?;
    ensure!(words.into_iter().eq((0..FRAMES).flat_map(|frame| stamp::words(LEN as u32, 1, frame))), "a buffer differs");
    checker.verify()
}

fn the_best_route_is_found_and_rings_leave_nothing_behind<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    needs_crossing(rig)?;
    let (checker, route) = (Checker::new(rig)?, rig.route);
    let cycle = || {
        // Only GL's side says which route it wants, so the device has to try them in turn.
        let stream = rig.stream().clone();
        let (receiver, sender) = meet(
            |socket| Peer::new(socket).routing(Routing::Only(route)).receive_from_device::<u32>(&rig.context.gl),
            move |socket| Peer::new(socket).send_to_gl::<D, u32>(&stream, &picture(64, 64), Delivery::Fifo, 2),
        )?;
        let (mut sender, mut receiver) = (sender?, receiver?);
        ensure!(sender.route() == route);
        let mut frame = || -> Result<()> {
            sender.acquire()?.finish(0)?;
            Ok(receiver.advance().map(drop)?)
        };
        (0..4).try_for_each(|_| frame())?;
        let before = allocations::count();
        (0..4).try_for_each(|_| frame())?;
        ensure!(allocations::count() == before, "steady frames allocate");
        send(&checker, sender.acquire()?, 5)?;
        <glshare::Gl as TestSide<D>>::check(&checker, &receiver.advance()?)?;
        checker.verify()
    };
    let held = || -> Result<_> {
        let mappings = std::fs::read_to_string("/proc/self/maps")?.matches("memfd:glshare ").count();
        let objects = glshare_testkit::driver::TestDriver::get().map(|driver| driver.live(None));
        Ok((std::fs::read_dir("/proc/self/fd")?.count(), mappings, objects))
    };
    cycle()?;
    let before = held()?;
    (0..5).try_for_each(|_| cycle())?;
    ensure!(held()? == before, "descriptors, mappings and objects went from {before:?} to {:?}", held()?);
    Ok(())
}

fn both_sides_learn_why_a_handshake_fails() -> Result<()> {
    let (context, small) = (GlContext::from_environment()?, picture(4, 4));
    let gl = &context.gl;
    let both = |(here, there): (glshare::Result<()>, glshare::Result<()>), kinds: [ErrorKind; 2], words| {
        expect_error(here, kinds[0], words).and(expect_error(there, kinds[1], words))
    };
    let receive = |socket| Peer::new(socket).receive_from_device::<u32>(gl).map(drop);
    let send = |socket, contents: &Contents, depth| {
        Peer::new(socket).send_to_gl::<Host, u32>(&(), contents, Delivery::Fifo, depth).map(drop)
    };
    let (mine, theirs) = (ErrorKind::InvalidArgument, ErrorKind::Disconnected);

    let many = (0..33).fold(Contents::new(), |contents, _| contents.buffer::<u8>(1));
    for (contents, depth, words) in [
        (&small, 17, "limit of 16"),
        (&small, 1, "depth of 2"),
        (&many, 2, "limit of 32"),
        (&Contents::new().buffer::<u8>(1 << 30), 9, "limit of 8589934592"),
        (&picture(0, 4), 2, "empty"),
    ] {
        both(meet(receive, |socket| send(socket, contents, depth))?, [theirs, mine], words)?;
    }
    both(meet(receive, |socket| send(socket, &picture(1 << 20, 1), 2))?, [mine, theirs], "over GL's limit")?;

    let large = |socket| Peer::new(socket).receive_from_gl::<Host, [u64; 64]>(&()).map(drop);
    both(meet(receive, large)?, [theirs, mine], "limit of 256")?;
    let wide = |socket| Peer::new(socket).send_to_gl::<Host, u64>(&(), &small, Delivery::Fifo, 2).map(drop);
    both(meet(receive, wide)?, [mine; 2], "payload has")?;
    let listen = |socket| Peer::new(socket).receive_from_gl::<Host, u32>(&()).map(drop);
    both(meet(receive, listen)?, [mine; 2], "both processes ask to receive")?;
    both(meet(listen, |socket| send(socket, &small, 2))?, [mine; 2], "a device's end")?;

    let strict = |socket| Peer::new(socket).routing(Routing::ZeroCopy).receive_from_device::<u32>(gl).map(drop);
    both(meet(strict, |socket| send(socket, &small, 2))?, [theirs, ErrorKind::Unsupported], "zero copy is required")?;
    let registered = |socket| {
        let peer = Peer::new(socket).routing(Routing::Only(Route::Registered));
        peer.send_to_gl::<Host, u32>(&(), &small, Delivery::Fifo, 2).map(drop)
    };
    both(meet(receive, registered)?, [theirs, ErrorKind::Unsupported], "does not cross processes")
}
