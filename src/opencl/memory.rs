//! Buffers and images. OpenCL has no mip chains and no cubes: a level is an image of its own, and a cube six layers.

use std::ptr::{NonNull, null_mut};

use opencl3::error_codes::CL_INVALID_OPERATION;
use opencl3::memory::*;

use super::driver::{Driver, Id, NO_EVENT, NO_EVENTS, ask, call, make};
use crate::backend::{Handle, Kind, Place};
use crate::sys::gl::GlObject;
use crate::types::error::{ErrorKind, Result, ensure, error, report};
use crate::types::format::{Component, Format};
use crate::types::shape::{ImageDesc, Shape, Target};

pub(super) const ORIGIN: &[usize; 3] = &[0; 3];

/// What a memory handle points to.
pub(super) struct Memory {
    driver: &'static Driver,
    /// What kernels take: the buffer, or each level.
    pub(super) parts: Vec<Id>,
    /// The host's memory that it works in.
    host: Option<NonNull<u8>>,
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

impl Memory {
    /// Gives the memory a handle, until `destroy`.
    pub(super) fn into_handle(self, kind: Kind) -> Handle {
        Handle { kind, raw: Box::into_raw(Box::new(self)).expose_provenance() as u64 }
    }

    /// # Safety
    /// `raw` must come from `into_handle`, and not be destroyed while the result is used.
    pub(super) unsafe fn of<'a>(raw: u64) -> &'a Self {
        // SAFETY: the caller's contract.
        unsafe { &*std::ptr::with_exposed_provenance(raw as usize) }
    }

    /// # Safety
    /// `raw` must come from `into_handle`, and not be used again.
    pub(super) unsafe fn destroy(raw: u64) {
        // SAFETY: the caller's contract.
        drop(unsafe { Box::<Self>::from_raw(std::ptr::with_exposed_provenance_mut(raw as usize)) });
    }

    /// Moves the parts of `more` into a memory.
    ///
    /// # Safety
    /// `raw` must come from `into_handle`, and no result of `of` may be in use.
    #[cfg(import)]
    pub(super) unsafe fn extend(raw: u64, more: &mut Self) {
        // SAFETY: the caller's contract.
        unsafe { &mut *std::ptr::with_exposed_provenance_mut::<Self>(raw as usize) }.parts.append(&mut more.parts);
    }

    pub(super) fn of_parts(
        driver: &'static Driver,
        count: u32,
        mut part: impl FnMut(u32) -> Result<Id>,
    ) -> Result<Self> {
        let mut this = Self { driver, parts: Vec::new(), host: None };
        for level in 0..count {
            this.parts.push(part(level)?);
        }
        Ok(this)
    }

    /// In the device's memory, or with `host` in that, which must hold the shape and outlive the result.
    ///
    /// # Safety
    /// The context must be alive.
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
                    Self::of_parts(driver, 1, |_| make!(driver, clCreateBuffer(context, flags, *bytes, at(0))))
                }
                Shape::Image(desc) => Self::of_parts(driver, desc.levels, |level| {
                    let (format, size) = (image_format(desc.format), image_desc(desc, level));
                    make!(driver, clCreateImage(context, flags, &format, &size, at(desc.level_offset(level))))
                }),
            }
        };
        let mut made = made.map_err(|error| match error.kind() {
            // PoCL reports a format that it lacks as a device without images would.
            kind if kind == ErrorKind::Unsupported || error.driver_code() == Some(CL_INVALID_OPERATION) => {
                error!(Unsupported, "this OpenCL device has no image for a {shape}: {error}")
            }
            _ => error,
        })?;
        made.host = host;
        Ok(made)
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
        Self::of_parts(driver, 1, |_| unsafe {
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

    /// # Safety
    /// The context must share with the GL context that is current, and the object must be what it says.
    pub(super) unsafe fn registered(driver: &'static Driver, context: Id, object: &GlObject) -> Result<Self> {
        let flags = CL_MEM_READ_WRITE;
        // SAFETY: the caller's contract.
        unsafe {
            match object {
                GlObject::Buffer(buffer) => {
                    // NVIDIA's driver crashes on a sub-buffer of a GL buffer.
                    ensure!(buffer.bytes == buffer.total, Unsupported, "OpenCL takes only whole buffers from GL");
                    Self::of_parts(driver, 1, |_| make!(driver, clCreateFromGLBuffer(context, flags, buffer.name)))
                }
                GlObject::Image(image) => Self::of_parts(driver, 1, |_| match image.desc.target {
                    _ if image.desc.levels > 1 => Err(error!(Unsupported, "OpenCL takes no mip levels from GL")),
                    Target::CubeMap => Err(error!(Unsupported, "OpenCL takes a cube map from GL only face by face")),
                    Target::Renderbuffer => make!(driver, clCreateFromGLRenderbuffer(context, flags, image.name)),
                    target => make!(driver, clCreateFromGLTexture(context, flags, target.gl_enum(), 0, image.name)),
                }),
            }
        }
    }

    /// Checks that the driver sees every level as GL does.
    pub(super) fn check_levels(&self, desc: &ImageDesc) -> Result<()> {
        let (wanted, info) = (image_format(desc.format), self.driver.clGetImageInfo);
        for (level, &image) in (0..).zip(&self.parts) {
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

    pub(super) fn zero(&self, shape: &Shape, queue: Id) -> Result<()> {
        // SAFETY: the queue and the memory are alive, and each call covers exactly one part.
        (0..).zip(&self.parts).try_for_each(|(level, &part)| unsafe {
            match shape {
                Shape::Buffer(bytes) => {
                    call!(self.driver, clEnqueueFillBuffer(queue, part, &0, 1, 0, *bytes, 0, NO_EVENTS, NO_EVENT))
                }
                Shape::Image(desc) => call!(
                    self.driver,
                    clEnqueueFillImage(queue, part, &[0; 4], ORIGIN, &region(desc, level), 0, NO_EVENTS, NO_EVENT)
                ),
            }
        })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        for &part in &self.parts {
            // SAFETY: each is ours, and is released once.
            report("releasing OpenCL memory", unsafe { call!(self.driver, clReleaseMemObject(part)) });
        }
    }
}

/// # Safety
/// As for `Backend::copy`.
pub(super) unsafe fn copy(driver: &Driver, from: Place, to: Place, shape: &Shape, queue: Id) -> Result<()> {
    let (desc, bytes, is_buffer) = (shape.image(), shape.bytes(), matches!(shape, Shape::Buffer(_)));
    // SAFETY: the caller's contract.
    (0..desc.levels.max(1)).try_for_each(|level| unsafe {
        let (size, part) = (&region(&desc, level), |memory: Handle| Memory::of(memory.raw).parts[level as usize]);
        let at = |start: NonNull<u8>| start.as_ptr().add(desc.level_offset(level));
        match (from, to) {
            (Place::Device(memory), Place::Host(start)) | (Place::Host(start), Place::Device(memory))
                if Memory::of(memory.raw).host == Some(start) =>
            {
                Ok(())
            }
            (Place::Device(from), Place::Device(to)) if is_buffer => {
                call!(driver, clEnqueueCopyBuffer(queue, part(from), part(to), 0, 0, bytes, 0, NO_EVENTS, NO_EVENT))
            }
            (Place::Device(from), Place::Host(to)) if is_buffer => {
                call!(driver, clEnqueueReadBuffer(queue, part(from), 0, 0, bytes, at(to), 0, NO_EVENTS, NO_EVENT))
            }
            (Place::Host(from), Place::Device(to)) if is_buffer => {
                call!(driver, clEnqueueWriteBuffer(queue, part(to), 0, 0, bytes, at(from), 0, NO_EVENTS, NO_EVENT))
            }
            (Place::Device(from), Place::Device(to)) => call!(
                driver,
                clEnqueueCopyImage(queue, part(from), part(to), ORIGIN, ORIGIN, size, 0, NO_EVENTS, NO_EVENT)
            ),
            (Place::Device(from), Place::Host(to)) => call!(
                driver,
                clEnqueueReadImage(queue, part(from), 0, ORIGIN, size, 0, 0, at(to), 0, NO_EVENTS, NO_EVENT)
            ),
            (Place::Host(from), Place::Device(to)) => call!(
                driver,
                clEnqueueWriteImage(queue, part(to), 0, ORIGIN, size, 0, 0, at(from), 0, NO_EVENTS, NO_EVENT)
            ),
            (Place::Host(_), Place::Host(_)) => Err(error!(InvalidArgument, "a copy needs the device at one end")),
        }
    })
}
