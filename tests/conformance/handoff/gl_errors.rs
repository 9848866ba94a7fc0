//! Steady frames leave GL's error flag alone.

use anyhow::{Result, ensure};
use glshare::{Buffer, Host, Texture};
use glshare_testkit::case_name;
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::{Suite, only_if};

use super::frame::{Frame, SMALL};

pub fn add(suite: &mut Suite) {
    suite.add_routes(case_name!(a_steady_frame_never_reads_gls_error), a_steady_frame_never_reads_gls_error);
}

/// The library cannot put a stack underflow back, so one that survives was never read. A device's driver may read it.
fn a_steady_frame_never_reads_gls_error(rig: &Rig<Host>) -> Result<()> {
    only_if(rig.context.gl.renderer().contains("llvmpipe"), "llvmpipe, which has debug groups in every context")?;
    let (device, worker) = (&rig.device, &rig.worker);
    let (mut texture, mut buffer) = (Texture::register(device, SMALL)?, Buffer::create(device, SMALL)?);
    let mut frames = Texture::ping_pong(device, SMALL, 2)?;
    frames.front_mut().load(0)?;
    for frame in 0..4 {
        // SAFETY: the context is current, and has no group to pop.
        unsafe { gl::PopDebugGroup() };
        texture.stamp(device, worker, frame)?;
        buffer.stamp(device, worker, frame)?;
        glshare::Device::map(device, (texture.read_write(), buffer.read()), rig.stream())?.unmap()?;
        Texture::step(&mut frames, worker, 0)?;
        // SAFETY: the context is current.
        let error = unsafe { gl::GetError() };
        ensure!(error == gl::STACK_UNDERFLOW, "frame {frame} left GL with error {error:#x}");
    }
    texture.holds(3).and_then(|()| frames.front().holds(4))
}
