//! Copies between an image and raw memory.

use std::ptr::NonNull;

use super::{Access, ElementType};
use crate::backend::{Api, Conversion, Operation, Owned, Parameters, Place, Queue, Resident};
use crate::copy::{self, Layout, Nv12};
use crate::types::error::{Result, ensure, error};
use crate::types::shape::{ImageDesc, Shape};

/// Whose some memory is, and for how long it can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// The device's, until the stream has passed the transfer.
    Stream,
    /// The device's, until the call returns. The call waits for the transfer.
    Call,
    /// The host's, until the call returns, whatever the device is.
    Host,
}

/// Linear memory.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// A device pointer, a `cl_mem`, or a host address.
    pub start: u64,
    /// How much of it may be touched.
    pub bytes: usize,
    /// What its values are.
    pub element: ElementType,
    /// Whose it is.
    pub home: Home,
}

impl Memory {
    /// The number of elements, once the device has been asked whether it can reach them.
    fn len(&self, api: &Api) -> Result<usize> {
        let (Self { start, bytes, element, home }, size) = (*self, self.element.component().size());
        ensure!(start != 0 && bytes > 0, InvalidArgument, "the memory is null or empty");
        ensure!(start.checked_add(bytes as u64).is_some(), InvalidArgument, "{bytes} bytes do not fit at {start:#x}");
        ensure!(start.is_multiple_of(size as u64), InvalidArgument, "{start:#x} is not aligned for {element:?}");
        if home != Home::Host {
            api.check_linear(start, bytes)?;
        }
        Ok(bytes / size)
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
    pub(super) fn check(&self, api: &Api, desc: &ImageDesc, level: u32) -> Result<Checked> {
        desc.check_level(level)?;
        let (memory, conversion) = match *self {
            Self::From(it, layout) => (it, copy::to_image(desc, level, &layout, it.element, it.start, it.len(api)?)?),
            Self::To(it, layout) => (it, copy::from_image(desc, level, &layout, it.element, it.start, it.len(api)?)?),
            Self::FromNv12(it, frame) => {
                ensure!(it.element == ElementType::U8, InvalidArgument, "NV12 has bytes, not {:?}", it.element);
                (it, frame.to_image(desc, level, it.start, it.len(api)?)?)
            }
            Self::Clear(value) => return Ok(Checked { conversion: copy::fill(desc, level, value), memory: None }),
        };
        Ok(Checked { conversion, memory: Some(memory) })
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

/// A transfer that lies within its image and its memory.
pub(super) struct Checked {
    conversion: Conversion,
    memory: Option<Memory>,
}

impl Checked {
    /// # Safety
    /// The device must have the image that this was checked for, and the memory must be what its `Home` says.
    pub(super) unsafe fn run(&self, image: &Resident, queue: Queue) -> Result<()> {
        let api = &image.api;
        image.order_use(true)?;
        // SAFETY: the caller's contract.
        unsafe {
            match self.memory {
                Some(memory) if memory.home == Home::Host && !api.reaches_host() => {
                    self.by_way_of_device(image, &memory, queue)
                }
                Some(memory) if memory.home != Home::Stream => {
                    api.convert(image, &self.conversion, queue).and(api.drain(queue))
                }
                _ => api.convert(image, &self.conversion, queue),
            }
        }
    }

    /// Converts in a copy of the host's memory.
    ///
    /// # Safety
    /// As for `run`.
    unsafe fn by_way_of_device(&self, image: &Resident, memory: &Memory, queue: Queue) -> Result<()> {
        let (api, shape, parameters) = (&image.api, Shape::Buffer(memory.bytes), &self.conversion.parameters);
        let host = NonNull::new(std::ptr::with_exposed_provenance_mut(memory.start as usize));
        let (host, owner) = (
            host.ok_or_else(|| error!(InvalidArgument, "the memory is null"))?,
            Owned::new(api, api.allocate(&shape)?),
        );
        let scratch = Resident::new(api, shape, owner.handle, vec![owner]);
        let (conversion, device) =
            (Conversion { memory: api.native(&scratch, 0)?, ..self.conversion }, Place::Device(scratch.memory));
        // SAFETY: the caller's contract. Both memories have this shape, and the queue is drained before either goes.
        unsafe {
            let convert = || api.convert(image, &conversion, queue);
            if conversion.operation != Operation::FromImage {
                return api
                    .copy(Place::Host(host), device, &shape, queue)
                    .and_then(|()| convert())
                    .and(api.drain(queue));
            }
            let download =
                |to| convert().and_then(|()| api.copy(device, Place::Host(to), &shape, queue)).and(api.drain(queue));
            let size = memory.element.component().size();
            if lengths(parameters).iter().product::<usize>() * size == memory.bytes {
                return download(host);
            }
            // What lies between the values is not ours to write.
            let mut all = Vec::<u8>::new();
            all.try_reserve_exact(memory.bytes)
                .map_err(|_| error!(OutOfMemory, "the host has no memory for a {shape}"))?;
            let all = NonNull::from(all.spare_capacity_mut()).cast::<u8>();
            download(all)?;
            places(parameters).for_each(|at| host.add(at).copy_from_nonoverlapping(all.add(at), size));
        }
        Ok(())
    }
}

/// Of the axes that `Parameters::strides` has.
fn lengths(Parameters { size: [width, height, layers], channels, .. }: &Parameters) -> [usize; 4] {
    [*width, *height, *layers, *channels].map(|len| len as usize)
}

/// Where each value is, in bytes.
fn places(parameters: &Parameters) -> impl Iterator<Item = usize> {
    let along = |axis: usize| {
        move |start| (0..lengths(parameters)[axis] as i64).map(move |step| start + step * parameters.strides[axis])
    };
    along(2)(parameters.offset).flat_map(along(1)).flat_map(along(0)).flat_map(along(3)).map(|at| at as usize)
}
