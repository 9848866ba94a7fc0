//! An EGLImage is an ordinary texture, though no driver orders the work on it.

use anyhow::{Context, Result, ensure};
use glshare::{Cuda, ErrorKind, Format, ImageDesc, Layout, Route, Routing, Texture};
use glshare_testkit::driver::TestDriver;
use glshare_testkit::logs;
use glshare_testkit::rig::Worker;
use glshare_testkit::stamp::GlStamps;
use glshare_testkit::suite::{Skip, Suite, expects, gpu_is_required, only_if, refused, test_driver};

use crate::app::{self, EglImage};
use crate::lab::{Lab, Memories, ONCE, on_every_device};
use crate::memory::same_bytes;
use crate::probe::Probe;
use crate::producer::Part;

pub fn add(suite: &mut Suite) {
    on_every_device!(
        suite,
        ONCE,
        a_device_opens_the_image_itself_or_says_why_not,
        texels_pass_exactly_both_ways,
        no_frame_is_stale_whichever_side_is_slow,
        a_wrong_image_or_description_is_refused,
    );
    let name = "egl_images::the_checks_fail_when_the_driver_drops_its_waits";
    Lab::add(suite, name, Memories::Any, the_checks_fail_when_the_driver_drops_its_waits);
}

/// An EGLImage of the app's, and its import. The fields are dropped in this order.
pub struct Shared<D: Probe> {
    pub texture: Texture<D>,
    pub image: EglImage,
}

impl<D: Probe> Shared<D> {
    pub fn new(device: &D, Part { size, channels }: Part) -> Result<Self> {
        let image = EglImage::new(device.gl(), size, channels)?;
        let format = [Format::R8, Format::Rg8, Format::Rgba8][channels.ilog2() as usize];
        // SAFETY: the image is as described, and outlives the texture.
        let texture = unsafe { device.import_egl_image(image.raw, &ImageDesc::new_2d(size[0], size[1], format)) }?;
        Ok(Self { texture, image })
    }
}

pub const PICTURE: Part = Part { size: [131, 67], channels: 4 };

fn a_device_opens_the_image_itself_or_says_why_not<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let registrations = || TestDriver::get().map(|driver| driver.calls(Some(c"cuGraphicsEGLRegisterImage")));
    let before = registrations();
    let (route, zero_copy) =
        Shared::new(&lab.device, PICTURE).map(|it| (it.texture.route(), it.texture.is_zero_copy()))?;
    let is_direct = !logs::so_far().contains("takes an EGLImage as an ordinary texture");
    if gpu_is_required() {
        println!("\n    {} opens the EGLImage itself: {is_direct}; route: {route}\n{}", D::NAME, logs::so_far());
    }
    match D::NAME {
        "cuda" if expects(Route::Registered) => {
            ensure!(is_direct && route == Route::Registered, "CUDA did not use cuGraphicsEGLRegisterImage");
            ensure!(registrations() == before.map(|calls| calls + 1), "the driver's count is {:?}", registrations());
        }
        "opencl" if !app::is_software(lab.device.gl()) => {}
        _ => ensure!(!is_direct && route == Route::Staged, "it is on the {route} route, and the log does not say why"),
    }
    let required = Shared::new(&lab.device.with_routing(Routing::ZeroCopy), PICTURE);
    match zero_copy {
        false => refused(
            required.map_err(|error| error.downcast().expect("the library's error")),
            ErrorKind::Unsupported,
            "zero copy",
        ),
        true => required.and_then(|shared| {
            ensure!(shared.texture.is_zero_copy(), "it copies");
            Ok(())
        }),
    }
}

fn texels_pass_exactly_both_ways<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let staged = lab.device.with_routing(Routing::Only(Route::Staged));
    let mut buffer = lab.device.create_buffer::<u8>(PICTURE.bytes(0).len())?;
    let mut exchange = |device: &D, part: Part| {
        let mut shared = Shared::new(device, part)?;
        let layout = Layout::interleaved(part.size[0], part.size[1], part.channels as u32);
        for frame in [0, 2] {
            shared.image.upload(&part.bytes(frame));
            let mut mapped = lab.device.map((shared.texture.read_write(), buffer.read_write()), lab.stream())?;
            let (mut texels, mut bytes) = mapped.views();
            D::copy_to(&texels, &mut bytes, &layout)?;
            let (mut found, next) = (D::read(&bytes, lab.stream())?, part.bytes(frame + 1));
            same_bytes(&found[..next.len()], &part.bytes(frame)).context("on the device")?;
            found[..next.len()].copy_from_slice(&next);
            D::write(&mut bytes, &found, lab.stream())?;
            D::copy_from(&mut texels, &bytes, &layout)?;
            mapped.unmap()?;
            for (name, whose) in [(shared.texture.gl_name(), "the import's"), (shared.image.texture, "the app's")] {
                let found = lab.sampler.read(name, gl::TEXTURE_2D, part.size, part.channels)?;
                same_bytes(&found, &next).with_context(|| format!("in {whose} texture"))?;
            }
        }
        // The texture's own transfers go to the image too, and do not replace it.
        shared.texture.upload(0, &part.bytes(4))?;
        same_bytes(&lab.sampler.read(shared.image.texture, gl::TEXTURE_2D, part.size, part.channels)?, &part.bytes(4))?;
        drop(shared.texture);
        shared.image.destroy()
    };
    for (device, routing) in [(&lab.device, "the best route"), (&staged, "the staged route")] {
        // Not every OpenCL has images of two channels.
        let holds_two = device.create_texture(&ImageDesc::new_2d(1, 1, Format::Rg8)).is_ok();
        for channels in [4, 1].into_iter().chain((holds_two || D::NAME != "opencl").then_some(2)) {
            exchange(device, Part { channels, ..PICTURE })
                .with_context(|| format!("{channels} channels, {routing}"))?;
        }
    }
    Ok(())
}

/// GL writes one image, the device advances it into another, and GL checks that. Each side both reads what the other
/// is late to write, and writes what the other is late to read.
fn relay<D: Probe>(lab: &Lab<D>, from: &mut Shared<D>, to: &mut Shared<D>) -> Result<()> {
    const SLOW: [u8; 17] = [0, 0, 1, 0, 2, 0, 3, 1, 1, 2, 1, 3, 2, 2, 3, 3, 0];
    let stamps = GlStamps::new(lab.device.gl()).map_err(|error| Skip::NotHere(error.to_string()))?;
    let ([width, height], rounds) = (PICTURE.size, if app::is_software(lab.device.gl()) { 100 } else { 60_000 });
    for (frame, slow) in (0..).step_by(2).zip(SLOW) {
        let gl_delay = || (slow & 1 != 0).then(|| stamps.delay(rounds));
        gl_delay();
        stamps.write(from.image.texture, width, height, frame);
        // SAFETY: the context is current.
        unsafe { gl::MemoryBarrier(gl::ALL_BARRIER_BITS) };
        let mut mapped = lab.device.map((from.texture.read(), to.texture.overwrite()), lab.stream())?;
        let (source, mut target) = mapped.views();
        lab.worker.delay(if slow & 2 != 0 { 2000 } else { 0 })?;
        lab.worker.advance(&source, &mut target)?;
        mapped.unmap()?;
        gl_delay();
        stamps.check(if frame % 4 == 0 { to.image.texture } else { to.texture.gl_name() }, width, height, frame + 1);
    }
    stamps.verify(SLOW.len() as u32)
}

fn no_frame_is_stale_whichever_side_is_slow<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let (mut first, mut second) = (Shared::new(&lab.device, PICTURE)?, Shared::new(&lab.device, PICTURE)?);
    relay(lab, &mut first, &mut second)?;
    relay(lab, &mut second, &mut first).context("on the way back")
}

fn the_checks_fail_when_the_driver_drops_its_waits(lab: &Lab<Cuda>) -> Result<()> {
    only_if(expects(Route::Registered), "a CUDA that opens EGLImages")?;
    let driver = test_driver()?;
    let (mut from, mut to) = (Shared::new(&lab.device, PICTURE)?, Shared::new(&lab.device, PICTURE)?);
    driver.drop_waits(true);
    let result = relay(lab, &mut from, &mut to);
    driver.drop_waits(false);
    lab.stream().synchronize()?;
    // Without its waits, the library destroys surfaces that kernels still use.
    driver.take_violations();
    match result {
        Err(error) if error.is::<Skip>() => Err(error),
        Err(error) if error.to_string().contains("stale or wrong") => Ok(()),
        other => anyhow::bail!("with no synchronisation the relay gave {other:?}"),
    }
}

fn a_wrong_image_or_description_is_refused<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let gl = lab.device.gl();
    only_if(!gl.version().starts_with("OpenGL ES 3.0"), "a GL that can be asked about a texture")?;
    let (image, good) = (EglImage::new(gl, [8, 4], 4)?, ImageDesc::new_2d(8, 4, Format::Rgba8));
    // SAFETY: the image is null or alive, and this GL checks the description.
    let import = |image, desc: ImageDesc| unsafe { lab.device.import_egl_image(image, &desc) };
    refused(import(std::ptr::null_mut(), good), ErrorKind::InvalidArgument, "EGL_NO_IMAGE")?;
    refused(import(image.raw, good.with_levels(2)), ErrorKind::InvalidArgument, "one level")?;
    refused(import(image.raw, ImageDesc::new_2d(9, 4, Format::Rgba8)), ErrorKind::InvalidObject, "8x4")?;
    refused(import(image.raw, ImageDesc::new_2d(8, 4, Format::Rgba32F)), ErrorKind::InvalidObject, "Rgba8")?;
    import(image.raw, good)?;
    ensure!(app::take_error() == gl::NO_ERROR, "a GL error is left");
    image.destroy()
}
