//! Which frames arrive, and what they hold.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use glshare::ring::{Contents, Delivery, Receiver, Sender, Side};
use glshare::{Cuda, Device, ErrorKind, Format, ImageDesc, Route, Routing, Target};
use glshare_testkit::rig::{Rig, Worker};
use glshare_testkit::suite::{Suite, only_if, test_driver};
use glshare_testkit::{allocations, on_cuda_routes, on_every_route, stamp};

use super::support::{
    Checker, PATIENCE, Resize, RingDevice, TestSide, both_ways, copy_words, expect_error, picture, send,
};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        mixed_slots_make_a_round_trip_through_a_worker_thread_in_order,
        a_full_or_empty_fifo_gives_none_and_loses_nothing,
        latest_skips_to_the_newest_frame_and_keeps_it,
        frames_in_flight_keep_their_size_across_a_resize,
        a_frame_is_copied_into_the_apps_own_texture,
        a_frame_is_copied_into_a_level_before_the_base_level,
        a_steady_ring_allocates_nothing,
        bad_rings_and_indices_are_refused_by_name,
    );
    on_cuda_routes!(
        suite,
        gl_neither_shows_nor_waits_for_a_frame_whose_kernel_still_runs,
        a_per_thread_stream_is_refused
    );
    on_cuda_routes!(suite, a_latest_sender_runs_no_further_ahead_than_its_depth);
}

fn mixed_slots_make_a_round_trip_through_a_worker_thread_in_order<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    const FRAMES: u32 = 60;
    const LEN: usize = 333;
    let checker = Checker::new(rig)?;
    let (large, small) = (ImageDesc::new_2d(301, 67, Format::Rgba8), ImageDesc::new_2d(5, 3, Format::Rgba8));
    let contents =
        Contents::new().texture(large).buffer::<u32>(LEN).texture(small).texture(ImageDesc::new_2d(3, 3, Format::R32F));
    let lines =
        |shift: u32| (0..FRAMES).flat_map(|frame| stamp::words(LEN as u32, 1, frame + shift)).collect::<Vec<_>>();
    let (mut sent, mut returned) =
        (rig.device.create_buffer(LEN * FRAMES as usize)?, rig.device.create_buffer(LEN * FRAMES as usize)?);
    sent.upload(&lines(0))?;
    returned.upload(&lines(7))?;

    let worker = rig.device.worker()?;
    let (mut out, mut inbox) = rig.device.ring_from_gl::<u32>(&contents, Delivery::Fifo, 3, worker.stream())?;
    let (mut outbox, mut back) = rig.device.ring_to_gl::<String>(&contents, Delivery::Fifo, 3, worker.stream())?;
    ensure!((out.route(), back.route()) == (rig.route, rig.route));
    let relay = thread::spawn(move || {
        (0..FRAMES).try_for_each(|_| -> Result<()> {
            let (frame, mut draft) = (inbox.advance()?, outbox.acquire()?);
            worker.delay(frame.payload() % 3 * 400)?;
            let mut views = draft.views();
            let (mut first, mut second, mut words) = (views.texture(0)?, views.texture(1)?, views.buffer(0)?);
            worker.advance(&frame.texture(0)?, &mut first)?;
            worker.advance(&frame.texture(1)?, &mut second)?;
            worker.advance_buffer(&frame.buffer(0)?, &mut words)?;
            views.texture(2)?.clear([0.5; 4])?;
            Ok(draft.finish(format!("frame {}", frame.payload()))?)
        })
    });

    for step in 0..FRAMES + 2 {
        checker.stamps.delay(step % 4 * 3000);
        if step < FRAMES {
            let draft = out.acquire()?;
            checker.stamps.write(draft.texture_name(0)?, large.width, large.height, step);
            checker.stamps.write(draft.texture_name(1)?, small.width, small.height, step + 1000);
            copy_words((sent.gl_name(), step as usize * LEN), (draft.buffer_name(0)?, 0), LEN);
            draft.finish(step)?;
        }
        if let Some(number) = step.checked_sub(2) {
            let frame = back.advance()?;
            ensure!(*frame.payload() == format!("frame {number}"), "{} came as frame {number}", frame.payload());
            checker.check(frame.texture_name(0)?, &large, number + 1);
            checker.check(frame.texture_name(1)?, &small, number + 1001);
            copy_words((frame.buffer_name(0)?, 0), (returned.gl_name(), number as usize * LEN), LEN);
        }
    }
    relay.join().expect("no panic")?;
    let mut words = vec![0; returned.len()];
    returned.download(&mut words)?;
    ensure!(words == lines(1), "a buffer came back wrong");
    checker.verify()
}

fn a_full_or_empty_fifo_gives_none_and_loses_nothing<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    fn case<D: RingDevice, S: Side + TestSide<D>, R: Side + TestSide<D>>(
        checker: &Checker<D>,
        mut sender: Sender<S, u32>,
        mut receiver: Receiver<R, u32>,
        _: Resize<S, R>,
    ) -> Result<()> {
        let briefly = Duration::from_millis(3);
        ensure!(
            receiver.try_advance()?.is_none()
                && receiver.advance_timeout(briefly)?.is_none()
                && receiver.current().is_none()
        );
        for stamp in 0..3 {
            send(checker, sender.acquire_timeout(PATIENCE)?.context("a free slot")?, stamp)?;
        }
        ensure!(
            sender.try_acquire()?.is_none() && sender.acquire_timeout(briefly)?.is_none(),
            "a full ring gave a slot"
        );
        for stamp in 0..3 {
            let frame = receiver.advance_timeout(Duration::MAX)?.context("a frame")?;
            ensure!(*frame.payload() == stamp, "frame {} came in place of {stamp}", frame.payload());
            R::check(checker, &frame)?;
            ensure!(stamp > 0 || sender.try_acquire()?.is_none(), "the frame on show was given to the sender");
        }
        ensure!(receiver.try_advance()?.is_none());
        R::check(checker, &receiver.current().context("the last frame")?)
    }
    both_ways!(rig, &picture(33, 9), Delivery::Fifo, 3, case)
}

fn latest_skips_to_the_newest_frame_and_keeps_it<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    fn case<D: RingDevice, S: Side + TestSide<D>, R: Side + TestSide<D>>(
        checker: &Checker<D>,
        mut sender: Sender<S, u32>,
        mut receiver: Receiver<R, u32>,
        _: Resize<S, R>,
    ) -> Result<()> {
        for round in 1..=4 {
            // Many more frames than slots, with nobody receiving.
            let stamps = round * 100..round * 100 + 20;
            for stamp in stamps.clone() {
                send(checker, sender.acquire_timeout(PATIENCE)?.context("the sender waited for the receiver")?, stamp)?;
            }
            if let Some(frame) = receiver.current() {
                ensure!(*frame.payload() == stamps.end - 101, "the frame on show changed by itself");
                R::check(checker, &frame)?;
            }
            // The last frame may still be running, and then the one before it is the newest.
            let mut seen = 0;
            while seen != stamps.end - 1 {
                let frame = receiver.advance_timeout(PATIENCE)?.context("the newest frame never came")?;
                ensure!(*frame.payload() > seen.max(stamps.end - 4), "frame {} is not the newest", frame.payload());
                seen = *frame.payload();
                R::check(checker, &frame)?;
            }
            ensure!(receiver.try_advance()?.is_none());
        }
        Ok(())
    }
    both_ways!(rig, &picture(33, 9), Delivery::Latest, 3, case)
}

fn frames_in_flight_keep_their_size_across_a_resize<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    fn case<D: RingDevice, S: Side + TestSide<D>, R: Side + TestSide<D>>(
        checker: &Checker<D>,
        mut sender: Sender<S, u32>,
        mut receiver: Receiver<R, u32>,
        resize: Resize<S, R>,
    ) -> Result<()> {
        let (old, new) = (picture(40, 30), picture(71, 13).buffer::<u8>(5));
        (0..2).try_for_each(|stamp| send(checker, sender.acquire()?, stamp))?;
        receiver.advance()?;
        resize(&mut sender, &mut receiver, &new)?;
        expect_error(resize(&mut sender, &mut receiver, &picture(1 << 20, 1)), ErrorKind::InvalidArgument, "limit")?;
        R::check(checker, &receiver.current().context("the old picture")?)?;
        let draft = sender.acquire()?;
        ensure!(draft.contents().buffers() == [5], "a new draft's buffers are {:?}", draft.contents().buffers());
        send(checker, draft, 2)?;
        ensure!(sender.try_acquire()?.is_none(), "resizing added to the frames in flight");
        for (stamp, contents) in [(1, &old), (2, &new)] {
            let frame = receiver.advance()?;
            ensure!(
                (*frame.payload(), frame.contents()) == (stamp, contents),
                "frame {stamp} has {:?}",
                frame.contents()
            );
            R::check(checker, &frame)?;
        }
        Ok(())
    }
    both_ways!(rig, &picture(40, 30), Delivery::Fifo, 3, case)
}

fn a_frame_is_copied_into_the_apps_own_texture<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    let (mut sender, mut receiver) = rig.device.ring_to_gl(&picture(37, 11), Delivery::Fifo, 2, rig.stream())?;
    let mut fixed = rig.device.create_texture(&ImageDesc::new_2d(37, 11, Format::Rgba8))?;
    for (stamp, width) in [(1, 37), (2, 37), (3, 37), (4, 20), (5, 20)] {
        receiver.resize(&picture(width, 11))?;
        let mut draft = sender.acquire()?;
        rig.worker.stamp(&mut draft.views().texture(0)?, stamp)?;
        draft.finish(())?;
        let frame = receiver.advance()?;
        if fixed.desc().width != width {
            if !rig.context.gl.version().starts_with("OpenGL ES 3.0") {
                expect_error(frame.copy_texture_to(0, fixed.gl_name()), ErrorKind::InvalidArgument, "20x11")?;
            }
            fixed.resize(&frame.contents().textures()[0])?;
        }
        frame.copy_texture_to(0, fixed.gl_name())?;
        let mut texels = vec![0u32; width as usize * 11];
        fixed.download(0, &mut texels)?;
        ensure!(texels.into_iter().eq(stamp::words(width, 11, stamp)), "frame {stamp} was copied wrongly");
    }
    expect_error(
        receiver.current().context("a frame")?.copy_texture_to(0, 987_654),
        ErrorKind::InvalidObject,
        "not a texture",
    )
}

fn a_frame_is_copied_into_a_level_before_the_base_level<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    only_if(!rig.context.gl.version().starts_with("OpenGL ES"), "a GL that can read such a level")?;
    let (mut sender, mut receiver) = rig.device.ring_to_gl(&picture(37, 11), Delivery::Fifo, 2, rig.stream())?;
    let desc = ImageDesc::new_2d(37, 11, Format::Rgba8).with_levels(2);
    let mut mipmapped = rig.device.with_routing(Routing::Only(Route::Staged)).create_texture(&desc)?;
    mipmapped.upload(0, &vec![7u32; 37 * 11])?;
    // SAFETY: the name is a 2D texture, and no memory is passed.
    unsafe {
        gl::BindTexture(gl::TEXTURE_2D, mipmapped.gl_name());
        gl::TexParameteri(gl::TEXTURE_2D, gl::TEXTURE_BASE_LEVEL, 1);
    }
    let mut draft = sender.acquire()?;
    rig.worker.stamp(&mut draft.views().texture(0)?, 1)?;
    draft.finish(())?;
    receiver.advance()?.copy_texture_to(0, mipmapped.gl_name())?;
    let mut texels = vec![0u32; 37 * 11];
    mipmapped.download(0, &mut texels)?;
    ensure!(texels.into_iter().eq(stamp::words(37, 11, 1)), "the frame was copied wrongly");
    Ok(())
}

fn a_steady_ring_allocates_nothing<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    for delivery in [Delivery::Fifo, Delivery::Latest] {
        let (mut sender, mut receiver) = rig.device.ring_to_gl(&picture(16, 16), delivery, 3, rig.stream())?;
        let mut frames = |count| {
            let before = allocations::count();
            for _ in 0..count {
                let mut draft = sender.acquire()?;
                draft.views().texture(0)?.clear([1.0; 4])?;
                draft.finish(())?;
                receiver.advance()?.texture_name(0)?;
            }
            anyhow::Ok(allocations::count() - before)
        };
        frames(8)?;
        let allocated = frames(50)?;
        ensure!(allocated == 0, "50 frames of {delivery:?} made {allocated} allocations");
    }
    Ok(())
}

fn bad_rings_and_indices_are_refused_by_name<D: RingDevice>(rig: &Rig<D>) -> Result<()> {
    let ring =
        |contents: &Contents, delivery, depth| rig.device.ring_to_gl::<()>(contents, delivery, depth, rig.stream());
    let renderbuffer = Contents::new().texture(ImageDesc::new(Target::Renderbuffer, [4, 4, 1], Format::Rgba8));
    for (contents, delivery, depth, words) in [
        (picture(4, 4), Delivery::Fifo, 1, "depth of 2"),
        (picture(4, 4), Delivery::Latest, 2, "depth of 3"),
        (picture(4, 4), Delivery::Fifo, usize::MAX, "to 256"),
        (Contents::new(), Delivery::Fifo, 2, "needs a texture or a buffer"),
        (picture(0, 4), Delivery::Fifo, 2, "empty"),
        (Contents::new().buffer::<u64>(usize::MAX), Delivery::Fifo, 2, "too many"),
        (renderbuffer, Delivery::Fifo, 2, "renderbuffer"),
    ] {
        expect_error(ring(&contents, delivery, depth), ErrorKind::InvalidArgument, words)?;
    }

    let (mut sender, _receiver) = ring(&picture(4, 4).buffer::<u8>(6), Delivery::Fifo, 2)?;
    let mut draft = sender.acquire()?;
    let mut views = draft.views();
    expect_error(views.texture(1), ErrorKind::InvalidArgument, "no texture 1")?;
    expect_error(views.buffer::<u32>(0), ErrorKind::InvalidArgument, "6 bytes")?;
    let _first = views.buffer::<u16>(0)?;
    expect_error(views.buffer::<u8>(0), ErrorKind::InvalidArgument, "lent")?;

    match rig.device.with_routing(Routing::ZeroCopy).ring_to_gl::<()>(&picture(4, 4), Delivery::Fifo, 2, rig.stream()) {
        Ok((sender, _)) => ensure!(sender.route() == Route::External, "a ring that copies passed for zero copy"),
        refused => expect_error(refused, ErrorKind::Unsupported, "zero copy is required")?,
    }
    Ok(())
}

fn gl_neither_shows_nor_waits_for_a_frame_whose_kernel_still_runs(rig: &Rig<Cuda>) -> Result<()> {
    let (checker, driver) = (Checker::new(rig)?, test_driver().ok());
    for delivery in [Delivery::Latest, Delivery::Fifo] {
        let (mut sender, mut receiver) = rig.device.ring_to_gl(&picture(64, 64), delivery, 3, rig.stream())?;
        send(&checker, sender.acquire()?, 1)?;
        receiver.advance_timeout(PATIENCE)?.context("the first frame")?;

        let draft = sender.acquire()?;
        driver.inspect(|driver| driver.hold(rig.stream(), true));
        rig.worker.delay(700_000)?;
        send(&checker, draft, 2)?;
        let kernel = rig.stream().record_event(None)?;
        let mut while_it_runs = || {
            for width in 65..70 {
                if rig.route == Route::External {
                    receiver.resize(&picture(width, 64))?;
                }
                ensure!(receiver.try_advance()?.is_none(), "GL was given an unfinished frame, or waited for it");
                TestSide::check(&checker, &receiver.current().context("the last frame")?)?;
                checker.verify()?;
            }
            anyhow::Ok(kernel.is_complete())
        };
        let completed = while_it_runs();
        driver.inspect(|driver| driver.hold(rig.stream(), false));
        ensure!(!completed?, "GL's thread waited for the kernel");
        let frame = receiver.advance_timeout(PATIENCE)?.context("the slow frame")?;
        ensure!(*frame.payload() == 2);
        TestSide::check(&checker, &frame)?;
    }
    checker.verify()
}

fn a_latest_sender_runs_no_further_ahead_than_its_depth(rig: &Rig<Cuda>) -> Result<()> {
    let driver = test_driver()?;
    let (mut sender, mut receiver) = rig.device.ring_to_gl(&picture(8, 8), Delivery::Latest, 3, rig.stream())?;
    driver.hold(rig.stream(), true);
    let mut send_until_full = || {
        for frame in 0..10u32 {
            let Some(draft) = sender.try_acquire()? else { return Ok(frame) };
            draft.finish(frame)?;
        }
        anyhow::Ok(10)
    };
    let sent = send_until_full();
    driver.hold(rig.stream(), false);
    let sent = sent?;
    ensure!((2..=3).contains(&sent), "{sent} frames were queued on a stream that stands still");
    rig.stream().synchronize()?;
    ensure!(*receiver.advance_timeout(PATIENCE)?.context("a frame")?.payload() == sent - 1);
    Ok(())
}

fn a_per_thread_stream_is_refused(rig: &Rig<Cuda>) -> Result<()> {
    let ring =
        rig.device.ring_to_gl::<()>(&picture(4, 4), Delivery::Fifo, 2, &rig.device.context().per_thread_stream());
    expect_error(ring, ErrorKind::InvalidStream, "per-thread")
}
