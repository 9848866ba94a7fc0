//! The typed ping-pong and the guard for one of its steps. The rotation itself is the engine's.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::batch::{Batch, Reading, Shared, Stream};
use super::buffer::Buffer;
use super::device::Device;
use super::mapping::{Mapping, untyped};
use super::texture::Texture;
use crate::engine::{self, Access, Burst, FrameObjects, Keep, Object, Rotation, Turn};
use crate::types::{Error, ImageDesc, Result, Route, Shape, TOKEN, ThreadBound, report};

/// Frames in rotation, for work that computes each frame from the last. A frame is a texture, a buffer, or
/// [several of them](Device::create_ping_pong_of).
///
/// Call [`advance`](Self::advance) once for each frame that you draw, and draw the [`front`](Self::front). What a hand-off
/// costs is the GPU's round trip between GL and the device. In a quick loop, `advance` computes a [`Burst`] of several
/// frames for one round trip, and GL then draws them one by one.
///
/// ```
/// use glshare::{Device, Format, Headless, Host, ImageDesc};
///
/// let context = Headless::new()?;
/// let host = Host::new(context.gl())?;
/// let mut counters = host.create_ping_pong(&ImageDesc::new_2d(2, 1, Format::R8), 2)?;
/// counters.front_mut().upload(0, &[10u8, 20])?;
/// for _ in 0..3 {
///     counters.advance(&(), |last, mut next| -> glshare::Result<()> {
///         for (next, last) in next.texels_mut::<u8>()?.iter_mut().zip(last.texels::<u8>()?) {
///             *next = last + 1;
///         }
///         Ok(())
///     })?;
///     // Draw with counters.front().gl_name() here.
/// }
/// let mut texels = [0u8; 2];
/// counters.front().download(0, &mut texels)?;
/// assert_eq!(texels, [13, 23]);
/// # Ok::<(), glshare::Error>(())
/// ```
pub struct PingPong<O> {
    rotation: Rotation<O>,
}

impl<O: Shared> FrameObjects for O {
    fn create(_: usize, make: &mut dyn FnMut() -> Result<Object>) -> Result<Self> {
        Shared::wrap_objects(make, TOKEN)
    }

    fn object(&self, index: usize) -> &Object {
        Shared::object(self, index, TOKEN)
    }

    fn add_to<'a>(&'a mut self, batch: &mut engine::Batch<'a>, access: Access) {
        Shared::add_to(self, batch, access, TOKEN);
    }
}

impl<O: Shared> PingPong<O> {
    pub(crate) fn new(device: &engine::Device, shapes: Vec<Shape>, depth: usize) -> Result<Self> {
        Ok(Self { rotation: Rotation::new(device, shapes, depth)? })
    }

    /// The frame for GL to read now. Its GL names change with every advance or step.
    pub fn front(&self) -> &O {
        self.rotation.front()
    }

    /// The front, to load it or for GL to draw into it. Frames that a burst has computed ahead are dropped, and the device
    /// next waits for GL, so calling this in every frame costs a round trip in every frame.
    pub fn front_mut(&mut self) -> &mut O {
        self.rotation.front_mut()
    }

    /// The number of frames in rotation now. At first that is the depth that was asked for on `External`, and 2 on other
    /// routes. Bursts of K frames raise it to K + 1.
    pub fn depth(&self) -> usize {
        self.rotation.slot_count()
    }

    /// How the frames reach the device.
    pub fn route(&self) -> Route {
        self.rotation.route()
    }

    /// Sets how many frames [`advance`](Self::advance) computes at a time.
    pub fn set_burst(&mut self, burst: Burst) -> Result<()> {
        self.rotation.set_burst(burst)
    }

    /// Makes [`advance`](Self::advance) run this many steps for each frame, each reading what the one before wrote. GL
    /// sees only the last one's result, and they all share one round trip.
    pub fn set_steps_per_frame(&mut self, steps: usize) -> Result<()> {
        self.rotation.set_steps_per_frame(steps)
    }

    /// Makes the next frame the front, computing it first unless an earlier burst has.
    ///
    /// `step` queues work on `stream` that reads the last frame and writes all of the next. With bursts of K frames it runs
    /// K times in every Kth call, and not at all in the others, so count time inside it and not around it.
    ///
    /// If `step` fails or panics, the front stays as it was. The frames that it completed are kept for the next calls.
    pub fn advance<E: From<Error>>(
        &mut self,
        stream: &Stream<O>,
        mut step: impl FnMut(O::View<'_>, O::ViewMut<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let nothing: [Reading<'_, O>; 0] = [];
        self.advance_with(nothing, stream, |last, next, _| step(last, next))
    }

    /// As [`advance`](Self::advance), with `others` mapped for the same round trip. `step` gets their mapping too.
    ///
    /// Under a [`Burst::Budget`] this computes one frame at a time, so that `others` are mapped for every frame. Under
    /// [`Burst::Frames`] they are mapped once a burst. To fill a vertex buffer in every frame of a burst, make it
    /// [a part of the frame](Device::create_ping_pong_of).
    pub fn advance_with<B: Batch<O::Device>, E: From<Error>>(
        &mut self,
        mut others: B,
        stream: &Stream<O>,
        mut step: impl FnMut(O::View<'_>, O::ViewMut<'_>, &mut Mapping<'_, O::Device, B>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (rotation, queue) = (&mut self.rotation, O::Device::queue(stream, TOKEN));
        let Some(turn) = rotation.begin_advance(queue, untyped::<O::Device>(&mut others))? else { return Ok(()) };
        let device = rotation.device().clone();
        let mut open = OpenTurn { rotation, others: Mapping::during_turn(&device, others, stream), turn, ended: false };
        loop {
            let (last, next) = views(open.rotation, open.turn, stream);
            step(last, next, &mut open.others)?;
            if !open.turn.next_step() {
                return Ok(open.end()?);
            }
        }
    }

    /// Hands the front and the next frame to the device, for work on `stream` that writes all of the next. Frames that a
    /// burst has computed ahead are dropped.
    ///
    /// On `External`, a step does not wait for GL's use of the latest frames, so a loop that never waits for GL pays one
    /// round trip in `depth` frames. A loop that swaps buffers or reads a result back pays one in every frame: use
    /// [`advance`](Self::advance) there.
    pub fn step<'a>(&'a mut self, stream: &'a Stream<O>) -> Result<Step<'a, O>> {
        let turn = self.rotation.begin_step(O::Device::queue(stream, TOKEN))?;
        Ok(Step { ping_pong: self, stream, turn, ended: false, thread: PhantomData })
    }

    /// Gives every texture of the frame a window's size, and returns whether that changed anything. Call it in every frame:
    /// it does nothing if the size is the same, or if the width or the height is 0, as for a minimised window.
    ///
    /// The front's buffers keep their contents, and its textures what `keep` says. All get new GL names. Frames that a
    /// burst has computed ahead are dropped. A failure changes nothing.
    pub fn fit(&mut self, width: u32, height: u32, keep: Keep) -> Result<bool> {
        self.rotation.fit(width, height, keep)
    }
}

/// What a turn's present step reads, and what it writes.
fn views<'v, O: Shared>(rotation: &'v Rotation<O>, turn: Turn, stream: &'v Stream<O>) -> (O::View<'v>, O::ViewMut<'v>) {
    let (mut read, mut written) = (0.., 0..);
    let memories = |indices: &mut std::ops::RangeFrom<usize>| rotation.step_memories(turn, indices.next().unwrap_or(0));
    (
        O::view(&mut || memories(&mut read).0, stream, TOKEN),
        O::view_mut(&mut || memories(&mut written).1, stream, TOKEN),
    )
}

/// Hands a turn's objects back even if the app's closure fails or panics.
struct OpenTurn<'a, O: Shared, B: Batch<O::Device>> {
    rotation: &'a mut Rotation<O>,
    others: Mapping<'a, O::Device, B>,
    turn: Turn,
    ended: bool,
}

impl<O: Shared, B: Batch<O::Device>> OpenTurn<'_, O, B> {
    fn end(&mut self) -> Result<()> {
        self.ended = true;
        self.rotation.end(self.turn, self.others.untyped())
    }
}

impl<O: Shared, B: Batch<O::Device>> Drop for OpenTurn<'_, O, B> {
    fn drop(&mut self) {
        if !self.ended {
            report("handing a ping-pong back after a failure", self.end());
        }
    }
}

impl<D: Device> PingPong<Texture<D>> {
    /// Replaces every texture with a zeroed one. A failure keeps the old ones. To follow a window, use [`fit`](Self::fit).
    pub fn resize(&mut self, desc: &ImageDesc) -> Result<()> {
        self.rotation.resize(vec![Shape::Image(*desc)])
    }
}

impl<T: Pod, D: Device> PingPong<Buffer<T, D>> {
    /// Replaces every buffer with a zeroed one of `len` elements. A failure keeps the old ones.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.rotation.resize(vec![Shape::of::<T>(len)?])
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
    turn: Turn,
    ended: bool,
    thread: ThreadBound,
}

impl<'a, O: Shared> Step<'a, O> {
    /// The front, to read, and the next object, to write all of.
    pub fn views(&mut self) -> (O::View<'_>, O::ViewMut<'_>) {
        views(&self.ping_pong.rotation, self.turn, self.stream)
    }

    /// Hands both back to GL, and makes what was written the front.
    pub fn finish(mut self) -> Result<()> {
        self.ended = true;
        self.turn.next_step();
        self.ping_pong.rotation.end(self.turn, engine::Batch::new())
    }
}

impl<O: Shared> Drop for Step<'_, O> {
    fn drop(&mut self) {
        if !self.ended {
            report(
                "handing back a step that was not finished",
                self.ping_pong.rotation.end(self.turn, engine::Batch::new()),
            );
        }
    }
}
