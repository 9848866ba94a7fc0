//! The `Staged` route: copies through GL buffers in host memory, which stay mapped and page-locked where that is
//! possible.
//!
//! Each direction takes two copies. One phase queues the first, and the next phase waits for it and queues the second,
//! so a batch waits once and not once for each object.

use super::phases::{GlUse, Handoff, Phases, Setup, parts, try_all};
use crate::engine::connection::{Connection, Link, Member};
use crate::hal::{Backend, DeviceMemory, Endpoint, Event, Queue, Resource};
use crate::sys::gl::{Current, Fence, GlObject, PixelBuffer};
use crate::types::{Result, report};

/// Above this size, overlapping two copies is not worth a second staging buffer.
const LARGEST_DOUBLE_BUFFERED: usize = 256 << 20;

/// A staging buffer, and each side's last copy from or to it.
struct StagingBuffer {
    device_done: Box<dyn Event>,
    gl_done: Option<Fence>,
    /// This comes before the buffer because the pages must be unpinned before they are unmapped.
    _pinned: Option<Resource>,
    buffer: PixelBuffer,
}

impl StagingBuffer {
    fn new(gl: Current<'_>, backend: &dyn Backend, bytes: usize) -> Result<Self> {
        let buffer = PixelBuffer::staging(gl, bytes)?;
        // SAFETY: the pages stay mapped until the buffer is deleted, which is after they are unpinned.
        let _pinned = buffer.pages().map_or(Ok(None), |pages| unsafe { backend.try_to_pin(pages) })?;
        Ok(Self { device_done: backend.create_event(), gl_done: None, _pinned, buffer })
    }

    fn wait_for_gl(&self, gl: Current<'_>) -> Result<()> {
        self.gl_done.as_ref().map_or(Ok(()), |fence| fence.wait(gl))
    }
}

/// Staging buffers that are used in turn, so that the device can fill one while GL still reads the other.
struct Staged {
    buffers: Vec<StagingBuffer>,
    current: usize,
    /// There is one buffer and the device works in it, so only GL copies.
    works_in_staging: bool,
}

impl Link for Staged {
    fn wait_for_gl(&self, gl: Current<'_>) -> Result<()> {
        self.buffers[self.current].wait_for_gl(gl)
    }
}

/// Connects an object to memory of the device's own, or to the staging buffer itself if the device can work in that.
pub(in crate::engine) fn connect(Setup { gl, backend, queue }: Setup<'_>, object: &GlObject) -> Result<Connection> {
    let shape = object.shape();
    let first = StagingBuffer::new(gl, &**backend, shape.bytes())?;
    if let Some((host_pages, pages)) = backend.host_pages().zip(first.buffer.pages())
        // SAFETY: the pages hold the shape, and a connection drops its memory before its link, which has the pages.
        && let Some(memory) = unsafe { host_pages.work_in(pages.cast(), &shape, queue) }?
    {
        let memory = DeviceMemory::new(backend, shape, memory)?;
        return Ok(Connection::new(
            *object,
            memory,
            Staged { buffers: vec![first], current: 0, works_in_staging: true },
        ));
    }
    let link = Staged::double_buffered(gl, &**backend, first, shape.bytes())?;
    Ok(Connection::new(*object, DeviceMemory::allocate(backend, shape, queue)?, link))
}

/// Connects an object that has no device memory of its own. Each hand-off must be lent some, to copy from or to.
pub(in crate::engine) fn connect_without_memory(
    Setup { gl, backend, .. }: Setup<'_>,
    object: &GlObject,
) -> Result<Connection> {
    let shape = object.shape();
    let first = StagingBuffer::new(gl, &**backend, shape.bytes())?;
    let link = Staged::double_buffered(gl, &**backend, first, shape.bytes())?;
    Ok(Connection::new(*object, DeviceMemory::absent(backend, shape), link))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Toward {
    Device,
    Gl,
}

impl Staged {
    fn double_buffered(gl: Current<'_>, backend: &dyn Backend, first: StagingBuffer, bytes: usize) -> Result<Self> {
        let mut buffers = vec![first];
        if bytes <= LARGEST_DOUBLE_BUFFERED {
            buffers.push(StagingBuffer::new(gl, backend, bytes)?);
        }
        Ok(Self { buffers, current: 0, works_in_staging: false })
    }

    fn current(&mut self) -> &mut StagingBuffer {
        &mut self.buffers[self.current]
    }

    /// Moves on to the next buffer, and waits until the device has finished with it.
    fn advance(&mut self) -> Result<&mut StagingBuffer> {
        self.current = (self.current + 1) % self.buffers.len();
        self.current().device_done.wait().map(|()| self.current())
    }

    /// Waits until GL has finished with the current buffer, then queues the device's copy from or to it.
    fn copy_on_device(&mut self, gl: Current<'_>, memory: &DeviceMemory, toward: Toward, queue: Queue) -> Result<()> {
        let (works_in_staging, staging, backend) = (self.works_in_staging, self.current(), &memory.backend);
        staging.wait_for_gl(gl)?;
        let (host, device) = (Endpoint::Host(staging.buffer.map(gl, toward == Toward::Gl)?), Endpoint::Device(memory));
        let (from, to) = if toward == Toward::Gl { (device, host) } else { (host, device) };
        // SAFETY: both hold the whole object. The buffer is not touched or unmapped before `device_done` is reached.
        let copied = if works_in_staging { Ok(()) } else { unsafe { backend.copy(from, to, &memory.shape, queue) } };
        let mut result = copied.and_then(|()| staging.device_done.record(queue));
        if result.is_ok() && !staging.buffer.stays_mapped() {
            result = staging.device_done.wait();
        }
        if result.is_err() {
            report("waiting for a failed copy", backend.wait_queue(queue));
        }
        staging.buffer.unmap(gl);
        result
    }
}

pub(super) struct StagedPhases;

impl Phases for StagedPhases {
    /// GL copies the object into a staging buffer.
    fn release_from_gl(&mut self, gl: Current<'_>, batch: &mut [Member<'_>], _: GlUse) -> Result<()> {
        parts::<Staged>(batch).filter(|it| it.access.needs_gl_contents()).try_for_each(|it| {
            let staging = it.link.advance()?;
            staging.buffer.fill_from(gl, &it.object)?;
            staging.gl_done = Some(Fence::new(gl));
            Ok(())
        })
    }

    /// The host waits for GL's copy, and the device copies the staging buffer into its own memory.
    fn acquire_on_device(
        &mut self,
        gl: Current<'_>,
        handoff: &mut Handoff<'_>,
        batch: &mut [Member<'_>],
    ) -> Result<()> {
        for it in parts::<Staged>(batch) {
            if it.access.needs_gl_contents() {
                it.link.copy_on_device(gl, it.memory, Toward::Device, handoff.queue)?;
            } else if it.access.writes() && it.link.works_in_staging {
                // The device must not overwrite the buffer before GL has read the last frame from it.
                it.link.current().wait_for_gl(gl)?;
            }
            it.state.acquire_on_device(it.access);
        }
        Ok(())
    }

    /// The device copies what it has written into a staging buffer.
    fn release_from_device(&mut self, handoff: &mut Handoff<'_>, batch: &mut [Member<'_>]) -> Result<()> {
        try_all(parts::<Staged>(batch).filter(|it| it.state.is_in_device_use()).map(|it| {
            let result = match handoff.gl.filter(|_| it.state.has_writes()) {
                Some(gl) => (it.link.advance().map(drop))
                    .and_then(|()| it.link.copy_on_device(gl, it.memory, Toward::Gl, handoff.queue)),
                // GL must not overwrite the buffer before the device has read it.
                None if it.link.works_in_staging => it.link.current().device_done.record(handoff.queue),
                None => Ok(()),
            };
            it.state.release_from_device(result.is_ok());
            result
        }))
    }

    /// The host waits for the device's copy, and GL copies the staging buffer into the object.
    fn acquire_in_gl(&mut self, gl: Current<'_>, _: &mut Handoff<'_>, batch: &mut [Member<'_>]) -> Result<()> {
        try_all(parts::<Staged>(batch).filter(|it| it.state.is_released()).map(|it| {
            if it.state.has_writes() {
                let staging = it.link.current();
                staging.device_done.wait()?;
                staging.buffer.drain_into(gl, &it.object);
                staging.gl_done = Some(Fence::new(gl));
            }
            it.state.acquire_in_gl();
            Ok(())
        }))
    }
}
