//! The stand-in for OpenCL's sharing with GL is really in use, and its violations reach the test driver's log.

use anyhow::{Result, ensure};
use glshare::{Device, OpenCl, Route, Texture};
use glshare_testkit::on_opencl_routes;
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::{Suite, only_if, test_driver};

use crate::handoff::frame::{Frame, SMALL};

pub fn add(suite: &mut Suite) {
    on_opencl_routes!(suite, a_kernel_after_the_unmap_is_a_violation);
}

fn a_kernel_after_the_unmap_is_a_violation(rig: &Rig<OpenCl>) -> Result<()> {
    only_if(rig.route != Route::Staged, "a zero-copy route")?;
    let (driver, mut texture) = (test_driver()?, Texture::create(&rig.device, SMALL)?);
    let mut mapped = rig.device.map(texture.overwrite(), rig.stream())?;
    let image = mapped.views().mem().raw();
    // SAFETY: these are the kernel's arguments, it stays within the size, and the image lives as long as the texture.
    let stamp = |frame| unsafe {
        rig.worker.kernels.stamp_image.launch(rig.stream(), SMALL, &[image], &[SMALL[0], SMALL[1], frame])
    };
    stamp(1)?;
    mapped.unmap()?;
    ensure!(stamp(2).is_err(), "the late kernel was taken");
    let violations = driver.take_violations();
    ensure!(violations.contains("not acquired"), "the violations are {violations:?}");
    texture.holds(1)
}
