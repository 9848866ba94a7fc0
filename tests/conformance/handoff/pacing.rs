//! What the library does about loops that cost more than they need to: it paces them on request, and gives advice.

use std::time::Duration;

use anyhow::{Result, ensure};
use glshare::ring::{Contents, Delivery};
use glshare::{Buffer, Cuda, Device, Texture};
use glshare_testkit::rig::{Rig, TestDevice, Worker};
use glshare_testkit::suite::{Suite, only_if};
use glshare_testkit::{logs, on_cuda_routes, on_every_route};

use super::cost::calls;
use super::frame::{Frame, SMALL, rgba8};

pub fn add(suite: &mut Suite) {
    on_every_route!(suite, a_paced_device_gives_the_same_frames);
    on_cuda_routes!(
        suite,
        a_paced_device_waits_once_for_each_hand_off,
        two_round_trips_a_frame_are_advised_against_once
    );
}

fn a_paced_device_gives_the_same_frames<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let mut frames = Texture::ping_pong(&rig.device, SMALL, 4)?;
    let contents = Contents::new().texture(rgba8(SMALL));
    let (mut sender, mut receiver) = rig.device.ring_to_gl(&contents, Delivery::Fifo, 2, rig.stream())?;
    rig.device.set_paced(true);
    frames.front_mut().load(0)?;
    for frame in 1..=9 {
        Texture::advance(&mut frames, &rig.worker, 100)?;
        let mut draft = sender.acquire()?;
        rig.worker.stamp(&mut draft.views().texture(0)?, frame)?;
        draft.finish(frame)?;
        ensure!(*receiver.advance()?.payload() == frame, "frame {frame} was lost");
    }
    frames.front().holds(9)
}

fn a_paced_device_waits_once_for_each_hand_off(rig: &Rig<Cuda>) -> Result<()> {
    only_if(rig.route != glshare::Route::Staged, "a zero-copy route")?;
    let mut texture = Texture::create(&rig.device, SMALL)?;
    texture.stamp(&rig.device, &rig.worker, 0)?;
    for (paced, expected) in [(true, 10), (false, 0)] {
        rig.device.set_paced(paced);
        let [waits] = calls([c"cuEventSynchronize"], || {
            (0..10).try_for_each(|frame| texture.stamp(&rig.device, &rig.worker, frame))
        })?;
        ensure!(waits == expected, "with pacing set to {paced}, 10 hand-offs waited {waits} times");
    }
    texture.holds(9)
}

fn two_round_trips_a_frame_are_advised_against_once(rig: &Rig<Cuda>) -> Result<()> {
    let (device, worker) = (&rig.device, &rig.worker);
    let (mut frames, mut points) = (Texture::ping_pong(device, SMALL, 2)?, Buffer::create(device, SMALL)?);
    let (result, log) = logs::capture(log::LevelFilter::Warn, || {
        (0..600).try_for_each(|frame| {
            Texture::step(&mut frames, worker, 0).and(points.stamp(device, worker, frame))?;
            std::thread::sleep(Duration::from_millis(1));
            anyhow::Ok(())
        })
    });
    ensure!(log.matches("advance_with").count() == 1, "the log says: {log}");
    result
}
