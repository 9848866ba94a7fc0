//! OpenCL's buffers and images. It has no mip chains and no cube maps, so each level is an image of its own, and a cube
//! map is an array of six layers.

use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opencl3::error_codes::CL_INVALID_OPERATION;
use opencl3::memory::*;

use super::driver::{Driver, Id, NO_EVENT, NO_EVENTS, ask, call, make};
use crate::hal::Endpoint::{Device, Host};
use crate::hal::{DeviceMemory, Endpoint, Memory, Registration};
use crate::types::{Component, ErrorKind, Format, ImageDesc, Result, Shape, Target, ensure, error, pieces, report};

pub(super) const ORIGIN: &[usize; 3] = &[0; 3];

/// The `cl_mem` of a buffer, or one for each level of an image. They are released when this is dropped.
pub(super) struct Objects {
    driver: &'static Driver,
    ids: Vec<Id>,
    leaked: AtomicBool,
}

impl Memory for Objects {
    fn level(&self, level: u32) -> Result<u64> {
        self.ids
            .get(level as usize)
            .map(|&id| id as u64)
            .ok_or_else(|| error!(InvalidArgument, "there is no level {level}"))
    }
}

fn image_format(format: Format) -> cl_image_format {
    cl_image_format {
        image_channel_order: [CL_R, CL_RG, CL_RGBA][format.channels().ilog2() as usize],
        image_channel_data_type: match format.component() {
            Component::Unorm8 => CL_UNORM_INT8,
            Component::Unorm16 => CL_UNORM_INT16,
            Component::F16 => CL_HALF_FLOAT,
            Component::F32 => CL_FLOAT,
            Component::U8 => CL_UNSIGNED_INT8,
            Component::U16 => CL_UNSIGNED_INT16,
            Component::U32 => CL_UNSIGNED_INT32,
            Component::I8 => CL_SIGNED_INT8,
            Component::I16 => CL_SIGNED_INT16,
            Component::I32 => CL_SIGNED_INT32,
        },
    }
}

fn region(desc: &ImageDesc, level: u32) -> [usize; 3] {
    desc.level_size(level).map(|size| size as usize)
}

fn image_desc(desc: &ImageDesc, level: u32) -> cl_image_desc {
    let [image_width, image_height, depth] = region(desc, level);
    let (image_type, image_depth, image_array_size) = match desc.target {
        Target::Texture3D => (CL_MEM_OBJECT_IMAGE3D, depth, 0),
        Target::Texture2DArray | Target::CubeMap => (CL_MEM_OBJECT_IMAGE2D_ARRAY, 0, depth),
        _ => (CL_MEM_OBJECT_IMAGE2D, 0, 0),
    };
    // SAFETY: the structure is plain data, and zeros are its defaults.
    cl_image_desc {
        image_type,
        image_width,
        image_height,
        image_depth,
        image_array_size,
        ..unsafe { std::mem::zeroed() }
    }
}

impl Objects {
    /// Takes the `count` new objects that `create` makes, one for each level. There is at least one.
    pub(super) fn from_fn(
        driver: &'static Driver,
        count: u32,
        mut create: impl FnMut(u32) -> Result<Id>,
    ) -> Result<Self> {
        let mut this = Self { driver, ids: Vec::new(), leaked: AtomicBool::new(false) };
        for level in 0..count {
            this.ids.push(create(level)?);
        }
        Ok(this)
    }

    pub(super) fn first(&self) -> Id {
        self.ids[0]
    }

    /// Allocates the device's memory, or with `host` asks the driver to work in the host's.
    ///
    /// # Safety
    /// The context must be alive. `host` must hold the shape, and outlive the result.
    pub(super) unsafe fn new(
        driver: &'static Driver,
        context: Id,
        shape: &Shape,
        host: Option<NonNull<u8>>,
    ) -> Result<Self> {
        let flags = CL_MEM_READ_WRITE | if host.is_some() { CL_MEM_USE_HOST_PTR } else { 0 };
        let at = |offset| host.map_or(null_mut(), |start| start.as_ptr().wrapping_add(offset).cast());
        // SAFETY: the caller's contract.
        let made = unsafe {
            match shape {
                Shape::Buffer(bytes) => {
                    Self::from_fn(driver, 1, |_| make!(driver, clCreateBuffer(context, flags, *bytes, at(0))))
                }
                Shape::Image(desc) => Self::from_fn(driver, desc.levels, |level| {
                    let (format, size) = (image_format(desc.format), image_desc(desc, level));
                    make!(driver, clCreateImage(context, flags, &format, &size, at(desc.level_offset(level))))
                }),
            }
        };
        made.map_err(|error| match error.kind() {
            // PoCL reports a format that it lacks as a device without images would.
            kind if kind == ErrorKind::Unsupported || error.driver_code() == Some(CL_INVALID_OPERATION) => {
                error!(Unsupported, "this OpenCL device has no image for a {shape}: {error}")
            }
            _ => error,
        })
    }

    /// # Safety
    /// The context must be alive, and `properties` must end in 0 and name memory that was allocated for the shape.
    pub(super) unsafe fn imported(
        driver: &'static Driver,
        context: Id,
        shape: &Shape,
        properties: &[u64],
    ) -> Result<Self> {
        let (properties, flags) = (properties.as_ptr(), CL_MEM_READ_WRITE);
        // SAFETY: the caller's contract.
        Self::from_fn(driver, 1, |_| unsafe {
            match shape {
                Shape::Buffer(bytes) => {
                    make!(driver, clCreateBufferWithProperties(context, properties, flags, *bytes, null_mut()))
                }
                Shape::Image(desc) => make!(
                    driver,
                    clCreateImageWithProperties(
                        context,
                        properties,
                        flags,
                        &image_format(desc.format),
                        &image_desc(desc, 0),
                        null_mut()
                    )
                ),
            }
        })
    }
}

impl Registration for Objects {
    fn handle(&self) -> usize {
        self.first()
    }

    fn leak(&self) {
        self.leaked.store(true, Relaxed);
    }

    fn check_levels(&self, desc: &ImageDesc) -> Result<()> {
        let (wanted, info) = (image_format(desc.format), self.driver.clGetImageInfo);
        for (level, &image) in (0..desc.levels).zip(&self.ids) {
            // SAFETY: the image is alive.
            let (format, [width, height, depth, layers]) = unsafe {
                let sizes = [CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH, CL_IMAGE_ARRAY_SIZE];
                (
                    ask::<[u32; 2]>(info, image, CL_IMAGE_FORMAT)?,
                    sizes.map(|name| ask(info, image, name).unwrap_or(0usize)),
                )
            };
            let size = [width, height, depth.max(layers).max(1)];
            ensure!(
                format == [wanted.image_channel_order, wanted.image_channel_data_type] && size == region(desc, level),
                Unsupported,
                "OpenCL sees level {level} of a {desc} as {size:?} of format {format:x?}"
            );
        }
        Ok(())
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        for &id in self.ids.iter().filter(|_| !self.leaked.load(Relaxed)) {
            // SAFETY: each object is this value's alone, and is released once.
            report("releasing OpenCL memory", unsafe { call!(self.driver, clReleaseMemObject(id)) });
        }
    }
}

/// Queues commands that fill memory of this shape with zeros.
pub(super) fn zero(driver: &Driver, memory: &dyn Memory, shape: &Shape, queue: Id) -> Result<()> {
    let id = |level| memory.level(level).map(|id| id as Id);
    // SAFETY: the queue and the memory are alive, and each call covers a piece of the buffer or exactly one level.
    unsafe {
        match shape {
            // NVIDIA's driver hangs or faults in a fill that reaches 2 GiB, so later pieces are copied from the first.
            Shape::Buffer(bytes) => pieces(*bytes).try_for_each(|(start, bytes)| match start {
                0 => call!(driver, clEnqueueFillBuffer(queue, id(0)?, &0, 1, 0, bytes, 0, NO_EVENTS, NO_EVENT)),
                _ => copy_bytes(driver, (memory.level(0)?, 0), (memory.level(0)?, start), bytes, queue),
            }),
            Shape::Image(desc) => (0..desc.levels).try_for_each(|level| {
                let (image, size) = (id(level)?, &region(desc, level));
                call!(driver, clEnqueueFillImage(queue, image, &[0; 4], ORIGIN, size, 0, NO_EVENTS, NO_EVENT))
            }),
        }
    }
}

/// # Safety
/// As for `Backend::copy`.
pub(super) unsafe fn copy(
    driver: &Driver,
    from: Endpoint<'_>,
    to: Endpoint<'_>,
    shape: &Shape,
    queue: Id,
) -> Result<()> {
    // SAFETY: the caller's contract.
    unsafe {
        match shape {
            Shape::Buffer(bytes) => copy_buffer(driver, from, to, *bytes, queue),
            Shape::Image(desc) => copy_image(driver, from, to, desc, queue),
        }
    }
}

/// # Safety
/// As for `Backend::copy_bytes`.
pub(super) unsafe fn copy_bytes(
    driver: &Driver,
    from: (u64, usize),
    to: (u64, usize),
    bytes: usize,
    queue: Id,
) -> Result<()> {
    pieces(bytes).try_for_each(|(start, bytes)| {
        let (source, destination, from, to) = (from.0 as Id, to.0 as Id, from.1 + start, to.1 + start);
        // SAFETY: the caller's contract.
        unsafe {
            call!(driver, clEnqueueCopyBuffer(queue, source, destination, from, to, bytes, 0, NO_EVENTS, NO_EVENT))
        }
    })
}

/// # Safety
/// As for `Backend::copy`.
unsafe fn copy_buffer(driver: &Driver, from: Endpoint<'_>, to: Endpoint<'_>, bytes: usize, queue: Id) -> Result<()> {
    // SAFETY: the caller's contract.
    unsafe {
        match (from, to) {
            (Device(from), Device(to)) => copy_bytes(driver, (from.address, 0), (to.address, 0), bytes, queue),
            (Device(from), Host(to)) => pieces(bytes).try_for_each(|(start, bytes)| {
                let (from, to) = (from.address as Id, to.as_ptr().add(start));
                call!(driver, clEnqueueReadBuffer(queue, from, 0, start, bytes, to, 0, NO_EVENTS, NO_EVENT))
            }),
            (Host(from), Device(to)) => pieces(bytes).try_for_each(|(start, bytes)| {
                let (from, to) = (from.as_ptr().add(start), to.address as Id);
                call!(driver, clEnqueueWriteBuffer(queue, to, 0, start, bytes, from, 0, NO_EVENTS, NO_EVENT))
            }),
            (Host(_), Host(_)) => Err(error!(InvalidArgument, "a copy needs the device at one end")),
        }
    }
}

/// # Safety
/// As for `Backend::copy`.
unsafe fn copy_image(driver: &Driver, from: Endpoint<'_>, to: Endpoint<'_>, desc: &ImageDesc, queue: Id) -> Result<()> {
    // SAFETY: the caller's contract.
    (0..desc.levels).try_for_each(|level| unsafe {
        let (size, id) = (&region(desc, level), |memory: &DeviceMemory| memory.level(level).map(|id| id as Id));
        let at = |start: NonNull<u8>| start.as_ptr().add(desc.level_offset(level));
        match (from, to) {
            (Device(from), Device(to)) => call!(
                driver,
                clEnqueueCopyImage(queue, id(from)?, id(to)?, ORIGIN, ORIGIN, size, 0, NO_EVENTS, NO_EVENT)
            ),
            (Device(from), Host(to)) => call!(
                driver,
                clEnqueueReadImage(queue, id(from)?, 0, ORIGIN, size, 0, 0, at(to), 0, NO_EVENTS, NO_EVENT)
            ),
            (Host(from), Device(to)) => call!(
                driver,
                clEnqueueWriteImage(queue, id(to)?, 0, ORIGIN, size, 0, 0, at(from), 0, NO_EVENTS, NO_EVENT)
            ),
            (Host(_), Host(_)) => Err(error!(InvalidArgument, "a copy needs the device at one end")),
        }
    })
}

/// The size of the app's buffer, after checking that it is a buffer of this context.
///
/// # Safety
/// The buffer must be alive.
pub(super) unsafe fn buffer_size(context: Id, buffer: Id) -> Result<usize> {
    let info = Driver::get()?.clGetMemObjectInfo;
    // SAFETY: the caller's contract.
    let (owner, kind, bytes) = unsafe {
        (
            ask::<Id>(info, buffer, CL_MEM_CONTEXT)?,
            ask::<u32>(info, buffer, CL_MEM_TYPE)?,
            ask(info, buffer, CL_MEM_SIZE)?,
        )
    };
    ensure!(
        owner == context,
        InvalidArgument,
        "the buffer belongs to another OpenCL context: make it in the device's context"
    );
    ensure!(kind == CL_MEM_OBJECT_BUFFER, InvalidArgument, "the memory is an OpenCL image, and a copy needs a buffer");
    Ok(bytes)
}
