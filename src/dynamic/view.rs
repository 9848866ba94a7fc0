//! The device's side of an object while the device has it, and copies between that and raw memory.

use super::{Access, AnyStream, ElementType, Kind};
use crate::backend::{Api, Conversion, Resident};
use crate::copy::{self, Layout, Nv12};
use crate::cuda::Sampler;
use crate::cuda::context::Context;
use crate::error::{Result, ensure};
use crate::shape::ImageDesc;

/// Linear memory of the device's.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// A device pointer, a `cl_mem`, or a host address.
    pub start: u64,
    /// How much of it may be touched.
    pub bytes: usize,
    /// What its values are.
    pub element: ElementType,
}

impl Memory {
    /// The number of elements, once the device has been asked whether it can reach them.
    fn len(&self, api: &Api) -> Result<usize> {
        let (Self { start, bytes, element }, size) = (*self, self.element.component().size());
        ensure!(start != 0 && bytes > 0, InvalidArgument, "the memory is null or empty");
        ensure!(start.checked_add(bytes as u64).is_some(), InvalidArgument, "{bytes} bytes do not fit at {start:#x}");
        ensure!(start.is_multiple_of(size as u64), InvalidArgument, "{start:#x} is not aligned for {element:?}");
        api.check_linear(start, bytes).map(|()| bytes / size)
    }
}

/// One conversion kernel.
#[derive(Clone, Copy, Debug)]
pub enum Transfer {
    /// From memory to the image.
    From(Memory, Layout),
    /// From an NV12 frame in memory to the image.
    FromNv12(Memory, Nv12),
    /// From the image to memory.
    To(Memory, Layout),
    /// Sets every texel.
    Clear([f64; 4]),
}

impl Transfer {
    pub(super) fn check(&self, api: &Api, desc: &ImageDesc, level: u32) -> Result<Conversion> {
        desc.check_level(level)?;
        match self {
            Self::From(from, layout) => copy::to_image(desc, level, layout, from.element, from.start, from.len(api)?),
            Self::To(to, layout) => copy::from_image(desc, level, layout, to.element, to.start, to.len(api)?),
            Self::FromNv12(from, frame) => {
                ensure!(from.element == ElementType::U8, InvalidArgument, "NV12 has bytes, not {:?}", from.element);
                frame.to_image(desc, level, from.start, from.len(api)?)
            }
            Self::Clear(value) => Ok(copy::fill(desc, level, *value)),
        }
    }

    pub(super) fn access(&self, desc: &ImageDesc) -> Access {
        let whole = match self {
            Self::To(..) => return Access::Read,
            Self::From(_, layout) => layout.covers(desc),
            Self::FromNv12(_, frame) => frame.covers(desc),
            Self::Clear(_) => desc.levels == 1,
        };
        if whole { Access::Overwrite } else { Access::ReadWrite }
    }
}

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
    /// The transfer's memory must be what it says, and stay alive and otherwise unused until the stream has passed it.
    pub unsafe fn transfer(&self, level: u32, transfer: &Transfer, stream: AnyStream) -> Result<()> {
        let (api, desc) = (&self.resident.api, self.kind().desc()?);
        ensure!(stream == self.stream, InvalidStream, "the device has the image on another stream: copy on that one");
        ensure!(self.writable || !transfer.access(&desc).writes(), InvalidArgument, "the image may only be read now");
        let conversion = transfer.check(api, &desc, level)?;
        // SAFETY: the device has the image, the conversion has been checked, and the caller keeps the memory alive.
        unsafe { api.convert(self.resident, &conversion, stream.0) }
    }
}
