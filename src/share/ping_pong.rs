//! A step reads the newest object and writes the next, and GL draws the newest.

use std::fmt;

use bytemuck::Pod;

use super::batch::Stream;
use super::{Buffer, Shared, Texture};
use crate::device::Device;
use crate::raw::{self, Access, Object, Objects};
use crate::route::{Purpose, Route, Routing};
use crate::sys::gl::Current;
use crate::types::error::{Result, ensure};
use crate::types::sealed::TOKEN;
use crate::types::shape::{ImageDesc, Shape};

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
    slots: Vec<O>,
    front: usize,
    /// GL may have written the front since the device had it.
    touched: bool,
    /// GL gives the slots up this many at a time, which spares both sides a semaphore in most steps.
    group: usize,
    /// As it was asked for.
    depth: usize,
    device: raw::Device,
}

struct Group<'a, O>(&'a mut [O]);

impl<O: Shared> Objects for Group<'_, O> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Object, Access)) {
        self.0.iter_mut().for_each(|slot| visitor(slot.object_mut(TOKEN), Access::Overwrite));
    }
}

impl<O: Shared> PingPong<O> {
    pub(crate) fn new(device: &raw::Device, shape: &Shape, depth: usize) -> Result<Self> {
        raw::check_depth(depth, 2, "a ping-pong")?;
        let first = Object::create(device, shape, Purpose::Pipelining)?;
        let same_route = device.with_routing(Routing::Only(first.route()));
        let count = if first.route() == Route::External { depth } else { 2 };
        let mut slots = vec![O::wrap(first, TOKEN)];
        for _ in 1..count {
            let mut object = Object::create(&same_route, shape, Purpose::Pipelining)?;
            device.give_early(device.gl.check()?, &mut (&mut object, Access::Overwrite));
            slots.push(O::wrap(object, TOKEN));
        }
        // Only equal groups, and at least two of them, leave every slot in flight.
        let group = (1..=count / 2).rfind(|&group| count.is_multiple_of(group)).unwrap_or(1);
        Ok(Self { slots, front: 0, touched: true, group, depth, device: device.clone() })
    }

    /// The newest frame, for GL to read. Its name changes with every step.
    pub fn front(&self) -> &O {
        &self.slots[self.front]
    }

    /// The newest frame, to load it or for GL to draw into it. The next step then waits for GL, so calling this every
    /// frame undoes the pipelining.
    pub fn front_mut(&mut self) -> &mut O {
        self.touched = true;
        &mut self.slots[self.front]
    }

    /// The number of objects in rotation: what was asked for on `External`, and 2 on routes that gain nothing by more.
    pub fn depth(&self) -> usize {
        self.slots.len()
    }

    /// How the objects reach the device. Only `External` is pipelined.
    pub fn route(&self) -> Route {
        self.front().object(TOKEN).route()
    }

    /// Hands the front and the next object to the device, for work on `stream` that writes all of the next.
    pub fn step<'a>(&'a mut self, stream: &'a Stream<O>) -> Result<Step<'a, O>> {
        let (device, mut pair) = self.pair();
        // `front_mut` lends enough to resize or replace the front, and a kernel takes one size for both.
        let [front, next] = pair.each_ref().map(|(object, _)| object.gl_object().shape());
        ensure!(
            front == next,
            InvalidArgument,
            "the front has become a {front}, and the next object is a {next}: resize the ping-pong, not its front"
        );
        device.acquire(pair.as_mut_slice(), O::Device::queue(stream, TOKEN))?;
        Ok(Step::resume(self, stream))
    }

    /// Only for a step that has begun.
    pub(crate) fn views<'v>(&'v self, stream: &'v Stream<O>) -> (O::View<'v>, O::ViewMut<'v>) {
        let resident = |index: usize| self.slots[index].object(TOKEN).resident();
        (O::view(resident(self.front), stream, TOKEN), O::view_mut(resident(self.next()), stream, TOKEN))
    }

    fn next(&self) -> usize {
        (self.front + 1) % self.slots.len()
    }

    /// The device, and the batch of a step.
    fn pair(&mut self) -> (&raw::Device, [(&mut Object, Access); 2]) {
        let (earlier, later) = self.slots.split_at_mut(self.front + 1);
        let (front, next) = match later.first_mut() {
            Some(next) => (&mut earlier[self.front], next),
            None => {
                let (first, last) = earlier.split_at_mut(self.front);
                (&mut last[0], &mut first[0])
            }
        };
        let read = if self.touched { Access::Read } else { Access::Reread };
        (&self.device, [(front.object_mut(TOKEN), read), (next.object_mut(TOKEN), Access::Overwrite)])
    }

    /// Has GL give up the front's group, if the front is the last of it.
    fn give_group(&mut self, gl: Current<'_>) {
        let end = self.front + 1;
        if end.is_multiple_of(self.group) {
            self.device.give_early(gl, &mut Group(&mut self.slots[end - self.group..end]));
        }
    }

    pub(crate) fn replace(&mut self, shape: &Shape) -> Result<()> {
        *self = Self::new(&self.device, shape, self.depth)?;
        Ok(())
    }
}

impl<D: Device> PingPong<Texture<D>> {
    /// Replaces every texture with a zeroed one. A failure keeps the old ones.
    pub fn resize(&mut self, desc: &ImageDesc) -> Result<()> {
        self.replace(&Shape::Image(*desc))
    }
}

impl<T: Pod, D: Device> PingPong<Buffer<T, D>> {
    /// Replaces every buffer with a zeroed one of `len` elements. A failure keeps the old ones.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.replace(&Shape::of::<T>(len)?)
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
    /// The guard for a step that has begun.
    pub(crate) fn resume(ping_pong: &'a mut PingPong<O>, stream: &'a Stream<O>) -> Self {
        Self { ping_pong, stream, ended: false }
    }

    /// The front, to read, and the next object, to write all of.
    pub fn views(&mut self) -> (O::View<'_>, O::ViewMut<'_>) {
        self.ping_pong.views(self.stream)
    }

    /// Hands both back to GL, and makes what was written the front.
    pub fn finish(mut self) -> Result<()> {
        self.ended = true;
        let ping_pong = &mut *self.ping_pong;
        let device = ping_pong.device.clone();
        let gl = device.gl.check()?;
        // GL lets go of the old front before it waits for the new one, or that signal would wait too.
        ping_pong.give_group(gl);
        let (_, mut pair) = ping_pong.pair();
        device
            .release(pair.as_mut_slice(), O::Device::queue(self.stream, TOKEN))
            .inspect_err(|_| device.take_back(gl, &mut pair[0]))?;
        (ping_pong.front, ping_pong.touched) = (ping_pong.next(), false);
        Ok(())
    }
}

impl<O: Shared> Drop for Step<'_, O> {
    fn drop(&mut self) {
        if !self.ended {
            let (device, mut pair) = self.ping_pong.pair();
            device.cancel(pair.as_mut_slice(), O::Device::queue(self.stream, TOKEN));
        }
    }
}
