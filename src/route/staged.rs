//! Copies through GL buffers in host memory, which are persistently mapped and page-locked where that is possible.
//!
//! Each direction has a `begin` that queues the first copy and a `finish` that waits for it and queues the second, so
//! that a batch waits once and not once an object.

use std::ptr::NonNull;

use crate::backend::{Api, Owned, Place, Queue, Resident};
use crate::sys::gl::{Current, Fence, GlObject, PixelBuffer};
use crate::types::error::{ErrorKind, Result, report};
use crate::types::shape::Shape;

/// Above this size, overlapping two copies is not worth a second buffer.
const MOST_FOR_TWO: usize = 256 << 20;

struct Stage {
    /// The device's last copy from or to the buffer.
    device_done: Owned,
    /// GL's.
    gl_done: Option<Fence>,
    _pinned: Option<Owned>,
    buffer: PixelBuffer,
}

/// Buffers that are used in turn, so that the device fills one while GL still reads the other.
pub(crate) struct Staging {
    api: Api,
    stages: Vec<Stage>,
    turn: usize,
    /// The device works in the one buffer.
    in_place: bool,
}

/// Page-locks memory if the device can. Copies work without that, only slower.
///
/// # Safety
/// The pages must stay mapped until the result is dropped.
pub(crate) unsafe fn try_to_pin(api: &Api, pages: NonNull<[u8]>) -> Result<Option<Owned>> {
    // SAFETY: the caller's contract.
    match unsafe { api.pin(pages) } {
        Ok(handle) => Ok(Some(Owned::new(api, handle))),
        Err(error) if error.kind() == ErrorKind::DeviceLost => Err(error),
        Err(error) => {
            log::info!("a staging buffer is not page-locked, so its copies are slower: {error}");
            Ok(None)
        }
    }
}

impl Stage {
    fn new(gl: Current<'_>, api: &Api, bytes: usize) -> Result<Self> {
        let buffer = PixelBuffer::staging(gl, bytes)?;
        // SAFETY: the pages stay mapped until the buffer is deleted, which is after they are unpinned.
        let _pinned = buffer.pages().map_or(Ok(None), |pages| unsafe { try_to_pin(api, pages) })?;
        Ok(Self { device_done: Owned::new(api, api.create_event()?), gl_done: None, _pinned, buffer })
    }
}

impl Staging {
    pub(crate) fn new(gl: Current<'_>, api: &Api, bytes: usize) -> Result<Self> {
        Self::starting_with(Stage::new(gl, api, bytes)?, gl, api, bytes)
    }

    fn starting_with(first: Stage, gl: Current<'_>, api: &Api, bytes: usize) -> Result<Self> {
        let mut stages = vec![first];
        if bytes <= MOST_FOR_TWO {
            stages.push(Stage::new(gl, api, bytes)?);
        }
        Ok(Self { api: api.clone(), stages, turn: 0, in_place: false })
    }

    /// Staging, and the memory that the device works in: the one buffer itself if it can, and otherwise its own. The
    /// memory must be dropped first.
    pub(crate) fn with_memory(gl: Current<'_>, api: &Api, shape: Shape, queue: Queue) -> Result<(Self, Resident)> {
        let first = Stage::new(gl, api, shape.bytes())?;
        // SAFETY: the pages hold the shape, and the caller keeps them for longer than the memory.
        let in_place =
            first.buffer.pages().map_or(Ok(None), |pages| unsafe { api.allocate_in(pages.cast(), &shape, queue) })?;
        let Some(memory) = in_place else {
            return Ok((Self::starting_with(first, gl, api, shape.bytes())?, Resident::allocate(api, shape, queue)?));
        };
        let staging = Self { api: api.clone(), stages: vec![first], turn: 0, in_place: true };
        Ok((staging, Resident::new(api, shape, memory, vec![Owned::new(api, memory)])))
    }

    /// In place, the device must not write before GL has read the last frame.
    pub(crate) fn before_overwriting(&self, gl: Current<'_>) -> Result<()> {
        self.stages[self.turn].gl_done.as_ref().filter(|_| self.in_place).map_or(Ok(()), |fence| fence.wait(gl))
    }

    /// In place, GL must not write before the device has read.
    pub(crate) fn after_reading(&self, queue: Queue) -> Result<()> {
        if self.in_place { self.api.record(self.stages[self.turn].device_done.handle, queue) } else { Ok(()) }
    }

    /// Moves on to the next buffer, once the device has done with it.
    fn advance(&mut self) -> Result<&mut Stage> {
        self.turn = (self.turn + 1) % self.stages.len();
        let stage = &mut self.stages[self.turn];
        self.api.finish_event(stage.device_done.handle)?;
        Ok(stage)
    }

    pub(crate) fn begin_download(&mut self, gl: Current<'_>, object: &GlObject) -> Result<()> {
        let stage = self.advance()?;
        stage.buffer.fill_from(gl, object)?;
        stage.gl_done = Some(Fence::new(gl));
        Ok(())
    }

    pub(crate) fn finish_download(&mut self, gl: Current<'_>, to: &Resident, queue: Queue) -> Result<()> {
        self.device_copy(gl, to, queue, false)
    }

    pub(crate) fn begin_upload(&mut self, gl: Current<'_>, from: &Resident, queue: Queue) -> Result<()> {
        self.advance()?;
        self.device_copy(gl, from, queue, true)
    }

    pub(crate) fn finish_upload(&mut self, gl: Current<'_>, object: &GlObject) -> Result<()> {
        let stage = &mut self.stages[self.turn];
        self.api.finish_event(stage.device_done.handle)?;
        stage.buffer.drain_into(gl, object);
        stage.gl_done = Some(Fence::new(gl));
        Ok(())
    }

    /// Waits until GL has done with the buffer in turn, then queues the device's copy to or from it.
    fn device_copy(&mut self, gl: Current<'_>, resident: &Resident, queue: Queue, to_host: bool) -> Result<()> {
        let (api, stage) = (&self.api, &mut self.stages[self.turn]);
        if let Some(fence) = &stage.gl_done {
            fence.wait(gl)?;
        }
        let (host, device) = (Place::Host(stage.buffer.map(gl, to_host)?), Place::Device(resident.memory));
        let (from, to) = if to_host { (device, host) } else { (host, device) };
        // SAFETY: both hold the whole object. The buffer is not touched or unmapped before `device_done` is reached.
        let mut result = unsafe { api.copy(from, to, &resident.shape, queue) };
        result = result.and_then(|()| api.record(stage.device_done.handle, queue));
        if result.is_ok() && !stage.buffer.stays_mapped() {
            result = api.finish_event(stage.device_done.handle);
        }
        if result.is_err() {
            report("waiting for a failed copy", api.finish(Some(queue)));
        }
        stage.buffer.unmap(gl);
        result
    }
}
