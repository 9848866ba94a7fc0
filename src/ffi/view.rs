//! The device's side of an object while the device has it.

use super::{AnyStream, Kind, Transfer};
use crate::backend::Resident;
use crate::cuda::Sampler;
use crate::cuda::context::Context;
use crate::types::error::{Result, ensure};

/// A buffer or an image that the device has now. The handles that it gives are good until the device gives it up.
#[derive(Clone, Copy)]
pub struct View<'v> {
    resident: &'v Resident,
    stream: AnyStream,
    writable: bool,
}

impl<'v> View<'v> {
    pub(super) fn new(resident: &'v Resident, stream: AnyStream, writable: bool) -> Self {
        Self { resident, stream, writable }
    }

    /// What it holds.
    pub fn kind(&self) -> Kind {
        Kind::of(self.resident.shape)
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
        self.resident.api.native(self.resident, level)
    }

    fn cuda_image(&self, level: u32) -> Result<&'v Context> {
        self.kind().desc()?.check_level(level)?;
        Context::of(self.resident)
    }

    /// A `CUmipmappedArray`.
    pub fn mipmapped_array(&self) -> Result<u64> {
        let context = self.cuda_image(0)?;
        context.enter().and_then(|_entered| Ok(context.mipmapped_array(self.resident.memory)? as u64))
    }

    /// A `CUsurfObject`, which the object owns.
    pub fn surface(&self, level: u32) -> Result<u64> {
        self.cuda_image(level)?.surface(self.resident, level)
    }

    /// A `CUtexObject`, which the object owns.
    pub fn texture_object(&self, level: u32, sampler: &Sampler) -> Result<u64> {
        self.cuda_image(level)?.texture_object(self.resident, level, sampler)
    }

    /// Queues a transfer. `stream` must be the view's own.
    ///
    /// # Safety
    /// The transfer's memory must be what it says, and stay alive and otherwise unused for as long as its `Home` says.
    pub unsafe fn transfer(&self, level: u32, transfer: &Transfer, stream: AnyStream) -> Result<()> {
        let (api, desc) = (&self.resident.api, self.kind().desc()?);
        ensure!(stream == self.stream, InvalidStream, "the device has the image on another stream: copy on that one");
        ensure!(self.writable || !transfer.access(&desc).writes(), InvalidArgument, "the image may only be read now");
        // SAFETY: the device has the image, and the caller answers for the memory.
        unsafe { transfer.check(api, &desc, level)?.run(self.resident, stream.0) }
    }

    /// Orders work on another stream than the view's own, by waiting for the whole device now and when the view ends.
    pub fn stray(&self) -> Result<()> {
        self.resident.order_use(false)
    }
}
