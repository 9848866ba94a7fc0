//! A transfer: how it is checked, and how it is run on a mapped image.

use std::ptr::NonNull;

use super::layout::Layout;
use super::nv12::Nv12;
use super::values::{fill, unit, value_range};
use crate::engine::state::Access;
use crate::hal::{Conversion, DeviceMemory, ElementType, Endpoint, Operation, Parameters, Queue};
use crate::types::{ImageDesc, Result, Shape, ensure, error};

/// Where the caller's memory is, and for how long the library may use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "dynamic"), allow(dead_code))]
pub enum Home {
    /// It is on the device, and may be used until the stream has passed the transfer.
    Stream,
    /// It is on the device, and may be used only until the call returns, so the call waits for the transfer.
    Call,
    /// It is on the host, whatever the device is, and may be used only until the call returns.
    Host,
}

/// The caller's linear memory.
#[derive(Clone, Copy, Debug)]
pub struct LinearMemory {
    /// A device pointer, a `cl_mem`, or a host address.
    pub start: u64,
    /// How much of it may be touched.
    pub bytes: usize,
    /// What its values are.
    pub element: ElementType,
    /// Where it is, and for how long.
    pub home: Home,
}

impl LinearMemory {
    fn len(&self) -> usize {
        self.bytes / self.element.component().size()
    }
}

/// What one conversion kernel is to do.
#[derive(Clone, Copy, Debug)]
pub enum Transfer {
    /// Copies from memory to the image.
    From(LinearMemory, Layout),
    /// Copies from an NV12 frame in memory to the image.
    FromNv12(LinearMemory, Nv12),
    /// Copies from the image to memory.
    To(LinearMemory, Layout),
    /// Sets every texel.
    Clear([f64; 4]),
}

impl Access {
    /// What an image must be mapped for to write all of it, or a part of it.
    pub(crate) fn writing(whole: bool) -> Self {
        if whole { Self::Overwrite } else { Self::ReadWrite }
    }
}

impl Transfer {
    pub(crate) fn memory(&self) -> Option<LinearMemory> {
        match *self {
            Self::From(memory, _) | Self::FromNv12(memory, _) | Self::To(memory, _) => Some(memory),
            Self::Clear(_) => None,
        }
    }

    /// What the image must be mapped for.
    #[cfg(feature = "dynamic")]
    pub(crate) fn access(&self, desc: &ImageDesc) -> Access {
        match self {
            Self::To(..) => Access::Read,
            Self::From(_, layout) => Access::writing(layout.covers(desc)),
            Self::FromNv12(_, frame) => Access::writing(frame.covers(desc)),
            Self::Clear(_) => Access::writing(desc.levels == 1),
        }
    }

    /// Checks that the transfer lies within one level of an image and within its memory.
    pub(crate) fn plan(&self, desc: &ImageDesc, level: u32) -> Result<Plan> {
        desc.check_level(level)?;
        let one = unit(desc.format.component());
        let (operation, parameters) = match *self {
            Self::From(memory, layout) => {
                let (low, high) = value_range(desc, layout.range, memory.element)?;
                let (placed, scale) = (layout.place(desc, level, memory.element, memory.len())?, one / (high - low));
                (Operation::ToImage, Parameters { scale: scale as f32, bias: (-low * scale) as f32, ..placed })
            }
            Self::To(memory, layout) => {
                let (low, high) = value_range(desc, layout.range, memory.element)?;
                let placed = layout.place(desc, level, memory.element, memory.len())?;
                layout.check_distinct()?;
                (Operation::FromImage, Parameters { scale: ((high - low) / one) as f32, bias: low as f32, ..placed })
            }
            Self::FromNv12(memory, frame) => {
                ensure!(memory.element == ElementType::U8, InvalidArgument, "NV12 has bytes, not {:?}", memory.element);
                (Operation::Nv12ToImage, frame.place(desc, level, memory.len())?)
            }
            Self::Clear(value) => (Operation::Fill, fill(desc, level, value).parameters),
        };
        let memory = self.memory();
        let conversion = Conversion { operation, level, memory: memory.map_or(0, |memory| memory.start), parameters };
        Ok(Plan { conversion, memory })
    }
}

/// A transfer that has been checked.
pub(crate) struct Plan {
    conversion: Conversion,
    memory: Option<LinearMemory>,
}

impl Plan {
    /// # Safety
    /// The device must have the image that this was planned for, and the memory must be what its `Home` says.
    pub(crate) unsafe fn run(&self, image: &DeviceMemory, queue: Queue) -> Result<()> {
        let backend = &image.backend;
        if self.memory.is_some_and(|memory| memory.home != Home::Stream) {
            // The host is about to wait for the queue, which would end a capture of it.
            backend.check_queue(queue)?;
        }
        image.wait_for_other_queues()?;
        // SAFETY: the caller vouches for the image and the memory, and `plan` has checked the conversion against both.
        unsafe {
            match self.memory {
                Some(memory) if memory.home == Home::Host && !backend.info().is_host => {
                    self.run_on_a_device_copy(image, &memory, queue)
                }
                Some(memory) if memory.home != Home::Stream => {
                    backend.convert(image, &self.conversion, queue).and(backend.drain(queue))
                }
                _ => backend.convert(image, &self.conversion, queue),
            }
        }
    }

    /// A kernel cannot reach the host's memory, so it works on a temporary copy in the device's.
    ///
    /// # Safety
    /// As for `run`.
    unsafe fn run_on_a_device_copy(&self, image: &DeviceMemory, memory: &LinearMemory, queue: Queue) -> Result<()> {
        let (backend, shape, parameters) = (&image.backend, Shape::Buffer(memory.bytes), &self.conversion.parameters);
        let host = NonNull::new(std::ptr::with_exposed_provenance_mut(memory.start as usize));
        let host = host.ok_or_else(|| error!(InvalidArgument, "the memory is null"))?;
        let scratch = DeviceMemory::new(backend, shape, backend.allocate(&shape)?)?;
        let (conversion, device) =
            (Conversion { memory: scratch.address, ..self.conversion }, Endpoint::Device(&scratch));
        // SAFETY: the caller vouches for the image and the host's memory. The scratch memory has the same size, and the
        // queue is drained before either is let go.
        unsafe {
            let convert = || backend.convert(image, &conversion, queue);
            if conversion.operation != Operation::FromImage {
                let queued = backend.copy(Endpoint::Host(host), device, &shape, queue).and_then(|()| convert());
                return queued.and(backend.drain(queue));
            }
            let download = |to| {
                convert()
                    .and_then(|()| backend.copy(device, Endpoint::Host(to), &shape, queue))
                    .and(backend.drain(queue))
            };
            let size = memory.element.component().size();
            if axis_lengths(parameters).iter().product::<usize>() * size == memory.bytes {
                return download(host);
            }
            // The bytes between the values belong to the caller, so only the values are copied out of the download.
            let mut all = Vec::<u8>::new();
            all.try_reserve_exact(memory.bytes)
                .map_err(|_| error!(OutOfMemory, "the host has no memory for a {shape}"))?;
            let all = NonNull::from(all.spare_capacity_mut()).cast::<u8>();
            download(all)?;
            value_offsets(parameters).for_each(|at| host.add(at).copy_from_nonoverlapping(all.add(at), size));
        }
        Ok(())
    }
}

/// The number of steps along each of `Parameters::strides`: texels, rows, layers and channels.
fn axis_lengths(Parameters { size: [width, height, layers], channels, .. }: &Parameters) -> [usize; 4] {
    [*width, *height, *layers, *channels].map(|len| len as usize)
}

/// The byte offset of every value in the memory.
fn value_offsets(parameters: &Parameters) -> impl Iterator<Item = usize> {
    let along = |axis: usize| {
        move |start| (0..axis_lengths(parameters)[axis] as i64).map(move |step| start + step * parameters.strides[axis])
    };
    along(2)(parameters.offset).flat_map(along(1)).flat_map(along(0)).flat_map(along(3)).map(|at| at as usize)
}
