//! Textures and buffers as stamped frames, so that a case is written once for both.

use anyhow::{Result, ensure};
use glshare::{Buffer, Format, ImageDesc, PingPong, Reading, Shared, Texture, Writing};
use glshare_testkit::rig::{TestDevice, Worker};
use glshare_testkit::stamp;

use super::app;

pub type Size = [u32; 2];

/// Odd, and large enough for `Staged` to page-lock.
pub const LARGE: Size = [301, 67];
pub const SMALL: Size = [9, 4];

/// A frame as GL knows it. A buffer is one row.
#[derive(Clone, Copy, Debug)]
pub struct InGl {
    pub name: u32,
    pub is_texture: bool,
    pub size: Size,
}

impl InGl {
    pub fn words(&self, frame: u32) -> Vec<u32> {
        stamp::words(self.size[0], self.size[1], frame).collect()
    }
}

pub fn rgba8([width, height]: Size) -> ImageDesc {
    ImageDesc::new_2d(width, height, Format::Rgba8)
}

fn len([width, height]: Size) -> usize {
    (width * height) as usize
}

/// Fails unless the words are the expected ones, and says where they first differ.
pub fn same_words(found: &[u32], expected: &[u32]) -> Result<()> {
    ensure!(found.len() == expected.len(), "{} words, not {}", found.len(), expected.len());
    let mut wrong = found.iter().zip(expected).enumerate().filter(|(_, (found, expected))| found != expected);
    let Some((at, (word, wanted))) = wrong.next() else { return Ok(()) };
    let lag = (-99..100).find(|&lag: &i32| word.wrapping_add(stamp::PER_FRAME.wrapping_mul(lag as u32)) == *wanted);
    anyhow::bail!(
        "{} of {} words are wrong; word {at} is {word:#010x}, not {wanted:#010x} (frames behind: {lag:?})",
        wrong.count() + 1,
        found.len()
    )
}

pub trait Frame<D: TestDevice>: Shared<Device = D> {
    fn create(device: &D, size: Size) -> glshare::Result<Self>;
    /// Makes the object as an app would, and registers it. It is never deleted.
    fn register(device: &D, size: Size) -> glshare::Result<Self>;
    fn ping_pong(device: &D, size: Size, depth: usize) -> glshare::Result<PingPong<Self>>;

    fn in_gl(&self) -> InGl;
    fn set_words(&mut self, words: &[u32]) -> glshare::Result<()>;
    fn get_words(&self, words: &mut [u32]) -> glshare::Result<()>;

    fn reading(&mut self) -> Reading<'_, Self>;
    fn updating(&mut self) -> Writing<'_, Self>;
    fn overwriting(&mut self) -> Writing<'_, Self>;

    fn as_read<'a, 'v>(view: &'a Self::ViewMut<'v>) -> &'a Self::View<'v>;
    fn stamp_view(worker: &D::Worker, to: &mut Self::ViewMut<'_>, frame: u32) -> Result<()>;
    fn advance_view(worker: &D::Worker, from: &Self::View<'_>, to: &mut Self::ViewMut<'_>) -> Result<()>;

    /// Uploads a frame through GL.
    fn load(&mut self, frame: u32) -> glshare::Result<()> {
        self.set_words(&self.in_gl().words(frame))
    }

    fn words(&self) -> glshare::Result<Vec<u32>> {
        let mut words = vec![!0; len(self.in_gl().size)];
        self.get_words(&mut words).map(|()| words)
    }

    /// Waits for GL, and fails unless it has this frame.
    fn holds(&self, frame: u32) -> Result<()> {
        let object = self.in_gl();
        same_words(&self.words()?, &object.words(frame))
            .map_err(|error| error.context(format!("frame {frame} of {object:?}")))
    }

    /// Has the device write a frame, in a mapping of its own.
    fn stamp(&mut self, device: &D, worker: &D::Worker, frame: u32) -> Result<()> {
        let mut mapped = device.map(self.overwriting(), worker.stream())?;
        Self::stamp_view(worker, &mut mapped.views(), frame)?;
        Ok(mapped.unmap()?)
    }

    /// Has the device write the frame after the one in `from`, once it has been busy for `delay` microseconds.
    fn advance_from(&mut self, from: &mut Self, device: &D, worker: &D::Worker, delay: u32) -> Result<()> {
        let mut mapped = device.map((from.reading(), self.overwriting()), worker.stream())?;
        let (from, mut to) = mapped.views();
        worker.delay(delay)?;
        Self::advance_view(worker, &from, &mut to)?;
        drop((from, to));
        Ok(mapped.unmap()?)
    }

    /// As `advance_from`, for a step of a ping-pong.
    fn step(frames: &mut PingPong<Self>, worker: &D::Worker, delay: u32) -> Result<()> {
        let mut step = frames.step(worker.stream())?;
        let (last, mut next) = step.views();
        worker.delay(delay)?;
        Self::advance_view(worker, &last, &mut next)?;
        drop((last, next));
        Ok(step.finish()?)
    }

    /// Advances a ping-pong by one frame, and gives the number of steps that this call has computed.
    fn advance(frames: &mut PingPong<Self>, worker: &D::Worker, delay: u32) -> Result<u32> {
        let mut steps = 0;
        frames.advance(worker.stream(), |last, mut next| {
            steps += 1;
            worker.delay(delay).and_then(|()| Self::advance_view(worker, &last, &mut next))
        })?;
        Ok(steps)
    }
}

/// The methods that are spelt the same for both kinds.
macro_rules! accesses {
    () => {
        fn reading(&mut self) -> Reading<'_, Self> {
            self.read()
        }

        fn updating(&mut self) -> Writing<'_, Self> {
            self.read_write()
        }

        fn overwriting(&mut self) -> Writing<'_, Self> {
            self.overwrite()
        }

        fn as_read<'a, 'v>(view: &'a Self::ViewMut<'v>) -> &'a Self::View<'v> {
            view
        }
    };
}

impl<D: TestDevice> Frame<D> for Texture<D> {
    accesses!();

    fn create(device: &D, size: Size) -> glshare::Result<Self> {
        device.create_texture(&rgba8(size))
    }

    fn register(device: &D, size: Size) -> glshare::Result<Self> {
        // SAFETY: the texture is as described, and keeps its storage.
        unsafe { device.register_texture_as(app::texture(size), &rgba8(size)) }
    }

    fn ping_pong(device: &D, size: Size, depth: usize) -> glshare::Result<PingPong<Self>> {
        device.create_ping_pong(&rgba8(size), depth)
    }

    fn in_gl(&self) -> InGl {
        InGl { name: self.gl_name(), is_texture: true, size: [self.desc().width, self.desc().height] }
    }

    fn set_words(&mut self, words: &[u32]) -> glshare::Result<()> {
        self.upload(0, words)
    }

    fn get_words(&self, words: &mut [u32]) -> glshare::Result<()> {
        self.download(0, words)
    }

    fn stamp_view(worker: &D::Worker, to: &mut Self::ViewMut<'_>, frame: u32) -> Result<()> {
        worker.stamp(to, frame)
    }

    fn advance_view(worker: &D::Worker, from: &Self::View<'_>, to: &mut Self::ViewMut<'_>) -> Result<()> {
        worker.advance(from, to)
    }
}

impl<D: TestDevice> Frame<D> for Buffer<u32, D> {
    accesses!();

    fn create(device: &D, size: Size) -> glshare::Result<Self> {
        device.create_buffer(len(size))
    }

    fn register(device: &D, size: Size) -> glshare::Result<Self> {
        // SAFETY: the buffer keeps its storage.
        unsafe { device.register_buffer(app::buffer(4 * len(size))) }
    }

    fn ping_pong(device: &D, size: Size, depth: usize) -> glshare::Result<PingPong<Self>> {
        device.create_buffer_ping_pong(len(size), depth)
    }

    fn in_gl(&self) -> InGl {
        InGl { name: self.gl_name(), is_texture: false, size: [self.len() as u32, 1] }
    }

    fn set_words(&mut self, words: &[u32]) -> glshare::Result<()> {
        self.upload(words)
    }

    fn get_words(&self, words: &mut [u32]) -> glshare::Result<()> {
        self.download(words)
    }

    fn stamp_view(worker: &D::Worker, to: &mut Self::ViewMut<'_>, frame: u32) -> Result<()> {
        worker.stamp_buffer(to, frame)
    }

    fn advance_view(worker: &D::Worker, from: &Self::View<'_>, to: &mut Self::ViewMut<'_>) -> Result<()> {
        worker.advance_buffer(from, to)
    }
}
