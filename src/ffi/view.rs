//! The device's side of an object while the device has it.

use std::ptr::NonNull;

use super::device::AnyStream;
use super::kind::Kind;
use crate::api::Device;
use crate::devices::cuda::{self, Sampler};
use crate::devices::host::Host;
use crate::engine::transfer::{Home, LinearMemory, Plan, Transfer};
use crate::hal::{DeviceMemory, Endpoint, Queue};
use crate::types::{Result, TOKEN, ensure};

/// A buffer or an image that the device has now. The handles that it gives are good until the device gives it up.
#[derive(Clone, Copy)]
pub struct View<'v> {
    memory: &'v DeviceMemory,
    stream: AnyStream,
    writable: bool,
}

/// A copy of all that a view showed, in memory of its own.
pub struct Snapshot(DeviceMemory);

impl Snapshot {
    /// Where its buffer, or its image's first level, starts.
    pub fn address(&self) -> Result<u64> {
        self.0.level(0)
    }
}

impl<'v> View<'v> {
    pub(super) fn new(memory: &'v DeviceMemory, queue: Queue, writable: bool) -> Self {
        Self { memory, stream: AnyStream(queue), writable }
    }

    /// What it holds.
    pub fn kind(&self) -> Kind {
        Kind::of(self.memory.shape)
    }

    /// The stream that work on it goes on.
    pub fn stream(&self) -> AnyStream {
        self.stream
    }

    /// Whether the device may write it.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// A buffer, or a level with all its layers: a `CUdeviceptr` or a `CUarray`, a `cl_mem`, or a host address.
    pub fn memory(&self, level: u32) -> Result<u64> {
        self.kind().check_level(level)?;
        self.memory.level(level)
    }

    /// Checks that this is an image which has the level.
    fn image(&self, level: u32) -> Result<&'v DeviceMemory> {
        self.kind().desc()?.check_level(level).map(|()| self.memory)
    }

    /// A `CUmipmappedArray`.
    pub fn mipmapped_array(&self) -> Result<u64> {
        self.image(0)?.memory.mip_chain()
    }

    /// A `CUsurfObject`, which the object owns.
    pub fn surface(&self, level: u32) -> Result<u64> {
        cuda::context_of(self.image(level)?)?.surface(self.memory, level)
    }

    /// A `CUtexObject`, which the object owns.
    pub fn texture_object(&self, level: u32, sampler: &Sampler) -> Result<u64> {
        cuda::context_of(self.image(level)?)?.texture_object(self.memory, level, sampler)
    }

    /// Queues a transfer. `stream` must be the view's own.
    ///
    /// # Safety
    /// The transfer's memory must be what it says, and stay alive and otherwise unused for as long as its `Home` says.
    pub unsafe fn transfer(&self, level: u32, transfer: &Transfer, stream: AnyStream) -> Result<()> {
        let plan = plan(self.memory, level, transfer)?;
        self.check_allows(&plan, stream)?;
        // SAFETY: the device has the object, and the caller vouches for the transfer's memory.
        unsafe { plan.run(self.memory, stream.0) }
    }

    pub(super) fn check_allows(&self, plan: &Plan, stream: AnyStream) -> Result<()> {
        ensure!(stream == self.stream, InvalidStream, "the device has the object on another stream: copy on that one");
        ensure!(self.writable || !plan.access.writes(), InvalidArgument, "the object may only be read now");
        Ok(())
    }

    /// Copies the object to new memory on the device, or on the host, and waits for the copy.
    pub fn snapshot(&self, on_host: bool) -> Result<Snapshot> {
        let (source, shape, queue) = (self.memory, self.memory.shape, self.stream.0);
        source.backend.check_queue(queue).and_then(|()| source.wait_for_other_queues())?;
        let backend = if on_host { Host::backend_of(&(), TOKEN)? } else { source.backend.clone() };
        let copy = DeviceMemory::new(&backend, shape, backend.allocate(&shape)?)?;
        let host = NonNull::new(std::ptr::with_exposed_provenance_mut(copy.level(0)? as usize)).filter(|_| on_host);
        let to = host.map_or(Endpoint::Device(&copy), Endpoint::Host);
        // SAFETY: both hold the shape, and the queue is drained before either is let go.
        let queued = unsafe { source.backend.copy(Endpoint::Device(source), to, &shape, queue) };
        queued.and(source.backend.drain(queue)).map(|()| Snapshot(copy))
    }

    /// Orders work on another stream than the view's own, by waiting for the whole device now and when the view ends.
    pub fn use_on_other_stream(&self, stream: AnyStream) -> Result<()> {
        self.memory.use_on_other_queue(Some(stream.0))
    }
}

/// Checks a transfer whose memory is a raw address.
pub(super) fn plan(object: &DeviceMemory, level: u32, transfer: &Transfer) -> Result<Plan> {
    for LinearMemory { start, bytes, element, home } in transfer.memories().into_iter().flatten() {
        ensure!(start != 0 && bytes > 0, InvalidArgument, "the memory is null or empty");
        ensure!(start.checked_add(bytes as u64).is_some(), InvalidArgument, "{bytes} bytes do not fit at {start:#x}");
        let aligned = start.is_multiple_of(element.size() as u64);
        ensure!(aligned, InvalidArgument, "{start:#x} is not aligned for {element:?}");
        if home != Home::Host {
            object.backend.check_reachable(start, bytes)?;
        }
    }
    transfer.plan(&object.shape, level)
}
