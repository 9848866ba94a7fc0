//! A ping-pong follows a window's size.

use anyhow::{Result, ensure};
use glshare::ring::Contents;
use glshare::{Buffer, Burst, ErrorKind, Keep, PingPong, Texture};
use glshare_testkit::on_every_route;
use glshare_testkit::rig::{Rig, TestDevice};
use glshare_testkit::suite::Suite;

use super::frame::{Frame, SMALL, rgba8, same_words};
use super::refused;

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        the_same_size_a_minimised_window_and_a_failure_change_nothing,
        the_picture_is_stretched_or_cleared_and_buffers_are_kept,
        bursts_resume_once_the_size_has_settled,
    );
}

fn the_same_size_a_minimised_window_and_a_failure_change_nothing<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let mut frames = Texture::ping_pong(&rig.device, SMALL, 4)?;
    frames.set_burst(Burst::Frames(3)).and(frames.front_mut().load(0))?;
    Texture::advance(&mut frames, &rig.worker, 0)?;
    for [width, height] in [SMALL, [0, 0], [0, 100], [100, 0]] {
        ensure!(!frames.fit(width, height, Keep::Nothing)?, "fitting to {width}x{height} changed something");
    }
    refused(frames.fit(u32::MAX, 1, Keep::Picture), ErrorKind::InvalidArgument, "")?;
    ensure!(Texture::advance(&mut frames, &rig.worker, 0)? == 0, "the burst's frames were dropped");
    frames.front().holds(2)?;
    refused(Buffer::ping_pong(&rig.device, SMALL, 2)?.fit(1, 1, Keep::Nothing), ErrorKind::InvalidArgument, "buffers")
}

fn the_picture_is_stretched_or_cleared_and_buffers_are_kept<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let contents = Contents::new().texture(rgba8([2, 2])).buffer::<u32>(5);
    let mut frames: PingPong<(Texture<D>, Buffer<u32, D>)> = rig.device.create_ping_pong_of(&contents, 4)?;
    frames.front_mut().0.set_words(&[1, 2, 3, 4]).and(frames.front_mut().1.load(7))?;
    ensure!(frames.fit(4, 2, Keep::Picture)?, "a new size changed nothing");
    same_words(&frames.front().0.words()?, &[1, 1, 2, 2, 3, 3, 4, 4])?;
    frames.fit(3, 1, Keep::Nothing)?;
    same_words(&frames.front().0.words()?, &[0; 3])?;
    frames.front().1.holds(7)
}

fn bursts_resume_once_the_size_has_settled<D: TestDevice>(rig: &Rig<D>) -> Result<()> {
    let (mut frames, [width, height]) = (Texture::ping_pong(&rig.device, SMALL, 4)?, SMALL);
    frames.set_burst(Burst::Frames(4)).and(frames.front_mut().load(0))?;
    for frame in 1..=3 {
        Texture::advance(&mut frames, &rig.worker, 300)?;
        frames.fit(2 * width, 2 * height, Keep::Picture).and(frames.fit(width, height, Keep::Picture))?;
        ensure!(frames.depth() == 2, "a drag makes {} slots at each size", frames.depth());
        frames.front().holds(frame)?;
    }
    let steps = (0..12).map(|_| Texture::advance(&mut frames, &rig.worker, 0)).collect::<Result<Vec<_>>>()?;
    ensure!(steps == [1, 1, 1, 1, 1, 1, 1, 1, 4, 0, 0, 0], "the frames after a drag took {steps:?} steps");
    frames.front().holds(15)
}
