//! The typed ping-pong and the guard for one of its steps. The rotation itself is the engine's.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::batch::{Shared, Stream};
use super::buffer::Buffer;
use super::device::Device;
use super::texture::Texture;
use crate::engine::{self, Object, Rotation, Slot};
use crate::types::{ImageDesc, Result, Route, Shape, TOKEN, ThreadBound};

/// Textures or buffers in rotation, for work that computes each frame from the last.
///
/// On the `External` route a step does not wait for GL's use of the latest frames. Each side then runs `depth` frames
/// for every switch of the GPU between them, and that switch is what a hand-off costs. A program that waits for each
/// frame before it starts the next (with `glFinish`, or a download) gains nothing from depth.
///
/// GL may use the [`front`](Self::front), and only between steps.
///
/// ```
/// use glshare::{Device, Format, Headless, Host, ImageDesc};
///
/// let context = Headless::new()?;
/// let host = Host::new(context.gl())?;
/// let mut counters = host.create_ping_pong(&ImageDesc::new_2d(2, 1, Format::R8), 2)?;
/// counters.front_mut().upload(0, &[10u8, 20])?;
/// for _ in 0..3 {
///     let mut step = counters.step(&())?;
///     let (last, mut next) = step.views();
///     for (next, last) in next.texels_mut::<u8>()?.iter_mut().zip(last.texels::<u8>()?) {
///         *next = last + 1;
///     }
///     step.finish()?;
///     // Draw with counters.front().gl_name() here.
/// }
/// let mut texels = [0u8; 2];
/// counters.front().download(0, &mut texels)?;
/// assert_eq!(texels, [13, 23]);
/// # Ok::<(), glshare::Error>(())
/// ```
pub struct PingPong<O> {
    rotation: Rotation<O>,
    thread: ThreadBound,
}

impl<O: Shared> Slot for O {
    fn wrap(object: Object) -> Self {
        Shared::wrap(object, TOKEN)
    }

    fn object(&self) -> &Object {
        Shared::object(self, TOKEN)
    }

    fn object_mut(&mut self) -> &mut Object {
        Shared::object_mut(self, TOKEN)
    }
}

impl<O: Shared> PingPong<O> {
    pub(crate) fn new(device: &engine::Device, shape: &Shape, depth: usize) -> Result<Self> {
        Ok(Self { rotation: Rotation::new(device, shape, depth)?, thread: PhantomData })
    }

    /// The newest frame, for GL to read. Its name changes with every step.
    pub fn front(&self) -> &O {
        self.rotation.front()
    }

    /// The newest frame, to load it or for GL to draw into it. The next step then waits for GL, so calling this every
    /// frame undoes the pipelining.
    pub fn front_mut(&mut self) -> &mut O {
        self.rotation.front_mut()
    }

    /// The number of objects in rotation: what was asked for on `External`, and 2 on routes that gain nothing by more.
    pub fn depth(&self) -> usize {
        self.rotation.slot_count()
    }

    /// How the objects reach the device. Only `External` is pipelined.
    pub fn route(&self) -> Route {
        Slot::object(self.front()).route()
    }

    /// Hands the front and the next object to the device, for work on `stream` that writes all of the next.
    pub fn step<'a>(&'a mut self, stream: &'a Stream<O>) -> Result<Step<'a, O>> {
        self.rotation.begin_step(O::Device::queue(stream, TOKEN))?;
        Ok(Step { ping_pong: self, stream, ended: false })
    }
}

impl<D: Device> PingPong<Texture<D>> {
    /// Replaces every texture with a zeroed one. A failure keeps the old ones.
    pub fn resize(&mut self, desc: &ImageDesc) -> Result<()> {
        self.rotation.resize(&Shape::Image(*desc))
    }
}

impl<T: Pod, D: Device> PingPong<Buffer<T, D>> {
    /// Replaces every buffer with a zeroed one of `len` elements. A failure keeps the old ones.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.rotation.resize(&Shape::of::<T>(len)?)
    }
}

impl<O: Shared + fmt::Debug> fmt::Debug for PingPong<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PingPong").field("front", self.front()).field("depth", &self.depth()).finish()
    }
}

/// One step of a [`PingPong`]. If it is dropped and not finished, the front stays as it was.
#[must_use = "a step counts only when it is finished"]
pub struct Step<'a, O: Shared> {
    ping_pong: &'a mut PingPong<O>,
    stream: &'a Stream<O>,
    ended: bool,
}

impl<'a, O: Shared> Step<'a, O> {
    /// The front, to read, and the next object, to write all of.
    pub fn views(&mut self) -> (O::View<'_>, O::ViewMut<'_>) {
        let rotation = &self.ping_pong.rotation;
        let [front, next] = [rotation.front(), rotation.next()].map(|slot| Slot::object(slot).memory());
        (O::view(front, self.stream, TOKEN), O::view_mut(next, self.stream, TOKEN))
    }

    /// Hands both back to GL, and makes what was written the front.
    pub fn finish(mut self) -> Result<()> {
        self.ended = true;
        self.ping_pong.rotation.finish_step(O::Device::queue(self.stream, TOKEN))
    }
}

impl<O: Shared> Drop for Step<'_, O> {
    fn drop(&mut self) {
        if !self.ended {
            self.ping_pong.rotation.cancel_step(O::Device::queue(self.stream, TOKEN));
        }
    }
}
