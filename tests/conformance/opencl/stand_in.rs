//! The stand-in for OpenCL's sharing with GL is really in use, and its violations reach the test driver's log. Its
//! options stand for drivers that see GL's images in another way.

use anyhow::{Result, ensure};
use glshare::{Buffer, Device, ErrorKind, OpenCl, Route, Routing, Texture};
use glshare_testkit::opencl::stand_in_has;
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::{Suite, only_if, refused, test_driver};
use glshare_testkit::{case_name, on_opencl_routes};

use crate::handoff::frame::{Frame, SMALL};

pub fn add(suite: &mut Suite) {
    on_opencl_routes!(suite, a_kernel_after_the_unmap_is_a_violation);
    for (option, route, words) in [
        ("linear-images", Route::External, "laid out row by row"),
        ("other-tiling", Route::External, "in another way than GL"),
        ("bgra", Route::Registered, "OpenCL sees level 0"),
    ] {
        let name = format!("{}::{option}::opencl::{route}", case_name!(another_layout_is_refused_and_staged));
        suite.add_alone(name, move || another_layout_is_refused_and_staged(option, route, words));
    }
}

fn another_layout_is_refused_and_staged(option: &str, route: Route, words: &str) -> Result<()> {
    let sharing = if route == Route::External { "opaque-fd" } else { "gl-sharing" };
    only_if(stand_in_has(sharing), "OpenCL's stand-in")?;
    // SAFETY: the case has the process to itself, and has started no driver yet.
    unsafe { std::env::set_var("GLSHARE_TEST_ANDROID", format!("{sharing},{option}")) };
    let rig = Rig::<OpenCl>::open(Route::Staged)?;
    let (only, any) = (rig.device.with_routing(Routing::Only(route)), rig.device.with_routing(Routing::Auto));
    refused(Texture::create(&only, SMALL), ErrorKind::Unsupported, words)?;

    let (mut texture, mut buffer) = (Texture::create(&any, SMALL)?, Buffer::create(&any, SMALL)?);
    ensure!([texture.route(), buffer.route()] == [Route::Staged, route], "they are {texture:?} and {buffer:?}");
    texture.stamp(&any, &rig.worker, 1).and(buffer.stamp(&any, &rig.worker, 1))?;
    texture.holds(1).and(buffer.holds(1))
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
