//! Sends and checks stamped frames from either side. A frame's payload is its stamp.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use glshare::ring::{Contents, Draft, Frame, Side};
use glshare::{ErrorKind, Format, Gl, ImageDesc};
use glshare_testkit::rig::{Rig, TestDevice, Worker};
use glshare_testkit::stamp::GlStamps;
use glshare_testkit::suite::Skip;

/// Far longer than any frame takes: a wait that reaches it has failed.
pub const PATIENCE: Duration = Duration::from_secs(20);

pub fn picture(width: u32, height: u32) -> Contents {
    Contents::new().texture(ImageDesc::new_2d(width, height, Format::Rgba8))
}

pub fn expect_error<T>(result: glshare::Result<T>, kind: ErrorKind, words: &str) -> Result<()> {
    let error = result.err().with_context(|| format!("no error, where {kind:?} was due"))?;
    ensure!(
        error.kind() == kind && error.to_string().contains(words),
        "expected {kind:?} with \"{words}\", got {error:?}"
    );
    Ok(())
}

/// Has GL copy between two buffers, each given as its name and an offset in words.
pub fn copy_words(from: (u32, usize), to: (u32, usize), len: usize) {
    // SAFETY: the context is current, and no memory is passed.
    unsafe {
        gl::BindBuffer(gl::COPY_READ_BUFFER, from.0);
        gl::BindBuffer(gl::COPY_WRITE_BUFFER, to.0);
        gl::CopyBufferSubData(
            gl::COPY_READ_BUFFER,
            gl::COPY_WRITE_BUFFER,
            4 * from.1 as isize,
            4 * to.1 as isize,
            4 * len as isize,
        );
    }
}

/// Checks frames on the GPU, without making the host wait until `verify`.
pub struct Checker<'a, D: TestDevice> {
    pub rig: &'a Rig<D>,
    pub stamps: GlStamps,
    checks: std::cell::Cell<u32>,
}

impl<'a, D: TestDevice> Checker<'a, D> {
    pub fn new(rig: &'a Rig<D>) -> Result<Self> {
        let stamps = GlStamps::new(&rig.context.gl).map_err(|_| Skip::NotHere("needs compute shaders".into()))?;
        Ok(Self { rig, stamps, checks: 0.into() })
    }

    pub fn check(&self, texture: u32, desc: &ImageDesc, stamp: u32) {
        self.stamps.check(texture, desc.width, desc.height, stamp);
        self.checks.set(self.checks.get() + 1);
    }

    pub fn verify(&self) -> Result<()> {
        self.stamps.verify(self.checks.take())
    }
}

/// What a test does at one end of a ring, on GL's thread.
pub trait TestSide<D: TestDevice>: Sized {
    fn paint(checker: &Checker<'_, D>, draft: &mut Draft<'_, Self, u32>, stamp: u32) -> Result<()>
    where
        Self: Side;
    fn check(checker: &Checker<'_, D>, frame: &Frame<'_, Self, u32>) -> Result<()>
    where
        Self: Side;
}

impl<D: TestDevice> TestSide<D> for Gl {
    fn paint(checker: &Checker<'_, D>, draft: &mut Draft<'_, Gl, u32>, stamp: u32) -> Result<()> {
        let desc = draft.contents().textures()[0];
        checker.stamps.write(draft.texture_name(0)?, desc.width, desc.height, stamp);
        Ok(())
    }

    fn check(checker: &Checker<'_, D>, frame: &Frame<'_, Gl, u32>) -> Result<()> {
        checker.check(frame.texture_name(0)?, &frame.contents().textures()[0], *frame.payload());
        Ok(())
    }
}

/// A device that can be at either end.
pub trait RingDevice: TestDevice + TestSide<Self> {}

macro_rules! ring_devices {
    ($($device:ty),+) => {$(
        impl RingDevice for $device {}
        impl TestSide<Self> for $device {
            fn paint(checker: &Checker<'_, Self>, draft: &mut Draft<'_, Self, u32>, stamp: u32) -> Result<()> {
                checker.rig.worker.stamp(&mut draft.views().texture(0)?, stamp)
            }

            fn check(checker: &Checker<'_, Self>, frame: &Frame<'_, Self, u32>) -> Result<()> {
                check_on_device(checker, frame)
            }
        }
    )+};
}

ring_devices!(glshare::Host, glshare::Cuda, glshare::OpenCl);

/// The device makes the next frame from this one, and GL checks that.
fn check_on_device<D: TestDevice>(checker: &Checker<'_, D>, frame: &Frame<'_, D, u32>) -> Result<()> {
    let (rig, desc) = (checker.rig, frame.contents().textures()[0]);
    let mut next = rig.device.create_texture(&desc)?;
    let mut mapped = rig.device.map(next.overwrite(), rig.stream())?;
    rig.worker.advance(&frame.texture(0)?, &mut mapped.views())?;
    mapped.unmap()?;
    checker.check(next.gl_name(), &desc, frame.payload() + 1);
    Ok(())
}

pub fn send<D: TestDevice, S: Side + TestSide<D>>(
    checker: &Checker<'_, D>,
    mut draft: Draft<'_, S, u32>,
    stamp: u32,
) -> Result<()> {
    S::paint(checker, &mut draft, stamp)?;
    Ok(draft.finish(stamp)?)
}

/// Runs `case(checker, sender, receiver, resize, more...)` on a new ring in each direction.
macro_rules! both_ways {
    ($rig:expr, $contents:expr, $delivery:expr, $depth:expr, $case:ident $(, $more:expr)*) => {{
        let checker = $crate::rings::support::Checker::new($rig)?;
        let (sender, receiver) = $rig.device.ring_to_gl($contents, $delivery, $depth, $rig.stream())?;
        anyhow::Context::context($case(&checker, sender, receiver, |_, gl, contents| gl.resize(contents) $(, $more)*), "to GL")?;
        let (sender, receiver) = $rig.device.ring_from_gl($contents, $delivery, $depth, $rig.stream())?;
        anyhow::Context::context($case(&checker, sender, receiver, |gl, _, contents| gl.resize(contents) $(, $more)*), "from GL")?;
        checker.verify()
    }};
}

pub(super) use both_ways;

/// Resizes a ring at whichever end is GL's.
pub type Resize<S, R> =
    fn(&mut glshare::ring::Sender<S, u32>, &mut glshare::ring::Receiver<R, u32>, &Contents) -> glshare::Result<()>;
