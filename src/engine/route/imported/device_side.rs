//! How a device reaches an imported frame. Its buffer is either the frame's own memory, or a copy that is brought up to
//! date at each map and written back at each unmap.

use std::ptr::NonNull;
use std::sync::Arc;

use super::gl_side::GlSide;
use super::memory::{Backing, Memory};
use super::mirror::Mirror;
use crate::engine::choice::Chooser;
use crate::engine::route::phases::Setup;
use crate::hal::{Backend, DeviceMemory, Direction, Endpoint, ForeignMemory, PlaneImage, Queue, Resource, Way};
use crate::sys::gl::{Current, EglImage};
use crate::types::{Result, Shape, ensure};

/// What the device's buffer is.
enum Reach {
    /// It is the frame's memory, and the host has nothing to do. An EGLImage that it was opened through is kept here.
    Imported { _image: Option<EglImage> },
    /// It is the frame's memory at this address, which the host must lock for each use. A lock may move the memory.
    Locked { address: NonNull<u8>, for_writing: bool },
    /// It is copied from and to an EGLImage of each plane. The device's handle comes first, to be destroyed first.
    Planes(Vec<(Box<dyn PlaneImage>, EglImage)>),
    /// It is copied from and to the mirror, which the CPU fills if it can read the frame, and GL otherwise.
    Mirror { through_gl: bool, _pinned: Option<Resource> },
}

/// What GL's side and the device's side both use.
pub(super) struct Common {
    pub(super) gl_side: GlSide,
    pub(super) mirror: Mirror,
    pub(super) memory: Memory,
}

pub(super) struct DeviceSide {
    way: Way,
    reach: Reach,
    /// What the device writes can reach the source.
    pub(super) writable: bool,
    /// The device's copy, if it has one, holds the source's latest frame.
    pub(super) is_fresh: bool,
}

/// Whether a way is made for this kind of source at all.
fn suits(way: Way, memory: &Memory) -> bool {
    match (way, &memory.backing) {
        // A lock gives the memory itself, and so is better than a copy.
        (Way::EglImageCopy, Backing::Hardware(_)) => memory.check_addressable().is_err(),
        (Way::ExternalMemory, Backing::Hardware(_)) => false,
        (Way::EglImage | Way::EglImageCopy | Way::ExternalMemory, _) => memory.is_device_buffer,
        _ => true,
    }
}

impl DeviceSide {
    /// Gives the best way that works, and the device's buffer. The buffer must be dropped first, and `common` last.
    pub(super) fn new(setup: Setup<'_>, chooser: &Chooser, common: &mut Common) -> Result<(Way, (DeviceMemory, Self))> {
        let ways = setup.backend.importer().ways().iter().copied().chain([Way::Copy]);
        let ways: Vec<_> = ways.filter(|&way| suits(way, &common.memory)).collect();
        chooser.way(setup.backend.info().api, ways, |way| Self::connect(setup, way, common))
    }

    fn connect(Setup { gl, backend, queue }: Setup<'_>, way: Way, common: &mut Common) -> Result<(DeviceMemory, Self)> {
        let Common { gl_side, mirror, memory } = common;
        let (importer, shape) = (backend.importer(), Shape::Buffer(memory.view.bytes()));
        let by_cpu = matches!(way, Way::HostPointer | Way::Copy);
        let mut writable = memory.writable && (!by_cpu || memory.check_cpu(true).is_ok());
        let open_in_place = |foreign| open(backend, way, foreign, shape, writable, queue);
        let (buffer, reach) = match way {
            Way::EglImage => {
                let image = memory.foreign().and_then(|_| memory.whole_image(gl))?;
                // SAFETY: the image is kept in this side, which is dropped after the buffer.
                let opened = unsafe { importer.open_as_buffer(image.handles, &memory.view.planes) }?;
                (DeviceMemory::new(backend, shape, opened)?, Reach::Imported { _image: Some(image) })
            }
            Way::EglImageCopy => {
                let open_planes = |write| -> Result<_> {
                    let planes = memory.plane_images(gl)?.into_iter().zip(memory.view.parts()).map(|(image, part)| {
                        // SAFETY: the image is kept with the device's handle to it, and is destroyed after that.
                        Ok((unsafe { importer.open_plane(image.handles, &part.image, write) }?, image))
                    });
                    planes.collect()
                };
                let planes = match open_planes(writable) {
                    // An OpenCL driver need open an EGLImage only for reading. That will do if no later way could write.
                    Err(error) if writable && error.is_route_specific() && memory.check_cpu(true).is_err() => {
                        writable = false;
                        open_planes(false)
                    }
                    opened => opened,
                }?;
                (DeviceMemory::allocate(backend, shape, queue)?, Reach::Planes(planes))
            }
            Way::HostPointer => {
                memory.check_addressable()?;
                ensure!(
                    memory.synchronised || !backend.info().is_host,
                    Unsupported,
                    "another process could change the bytes under a slice: see `Source::assume_synchronized`"
                );
                match memory.pages() {
                    Ok(start) => (open_in_place(ForeignMemory::Pages(start))?, Reach::Imported { _image: None }),
                    Err(_) => memory.locked(false, |address| {
                        Ok((
                            open_in_place(ForeignMemory::Mapping(address))?,
                            Reach::Locked { address, for_writing: false },
                        ))
                    })?,
                }
            }
            Way::Copy => {
                let unreadable = memory.check_cpu(false).err();
                if let Some(why) = &unreadable {
                    let read = |bytes: &mut [u8]| {
                        gl_side.prepare_read_back(gl, &memory.view)?;
                        gl_side.read_back(gl, &memory.view, bytes)
                    };
                    gl.checked("reading a frame back", || mirror.filled_by(memory, read))
                        .map_err(|error| error.reworded(format!("{why}; and {error}")))?;
                    // The source may change before the first map.
                    mirror.is_fresh = false;
                }
                // SAFETY: the mirror outlives this side.
                let _pinned = unsafe { backend.try_to_pin(mirror.pages(memory)?) }?;
                let reach = Reach::Mirror { through_gl: unreadable.is_some(), _pinned };
                (DeviceMemory::allocate(backend, shape, queue)?, reach)
            }
            _ => (open_in_place(memory.foreign()?)?, Reach::Imported { _image: None }),
        };
        Ok((buffer, Self { way, reach, writable, is_fresh: false }))
    }

    /// Makes `buffer` hold the frame for work on `queue`. A failure leaves nothing to release.
    pub(super) fn acquire(
        &mut self,
        gl: Current<'_>,
        common: &mut Common,
        buffer: &mut DeviceMemory,
        writes: bool,
        queue: Queue,
    ) -> Result<()> {
        let Common { gl_side, mirror, memory } = common;
        match &mut self.reach {
            Reach::Imported { .. } => buffer.memory.begin_use(queue)?,
            Reach::Locked { address, for_writing } => {
                let locked = memory.lock(writes)?;
                *for_writing = writes;
                let mut begin = || {
                    if locked != *address {
                        let moved = ForeignMemory::Mapping(locked);
                        *buffer = open(&buffer.backend, self.way, moved, buffer.shape, self.writable, queue)?;
                        *address = locked;
                    }
                    buffer.memory.begin_use(queue)
                };
                begin().inspect_err(|_| _ = memory.unlock(writes))?;
            }
            _ if self.is_fresh => {}
            Reach::Planes(planes) => {
                // Some planes may be copying when another fails, and no release will follow to wait for them.
                copy_planes(planes, memory, buffer, Direction::FromSource, queue)
                    .inspect_err(|_| _ = buffer.backend.drain(queue))?;
            }
            Reach::Mirror { through_gl, .. } => {
                let start = match through_gl {
                    true => mirror.filled_by(memory, |bytes| gl_side.read_back(gl, &memory.view, bytes)),
                    false => mirror.read(memory),
                };
                copy_and_wait(Endpoint::Host(start?), Endpoint::Device(buffer), buffer, queue)?;
            }
        }
        // A copy that the device writes differs from the source until it has been written back.
        self.is_fresh = !writes;
        Ok(())
    }

    /// Ends the device's use, and brings what it has `written` to the source.
    pub(super) fn release(
        &mut self,
        common: &mut Common,
        buffer: &DeviceMemory,
        written: bool,
        queue: Queue,
    ) -> Result<()> {
        let Common { gl_side, mirror, memory } = common;
        mirror.is_fresh &= !written;
        let mut result = match &self.reach {
            Reach::Imported { .. } | Reach::Locked { .. } => buffer.memory.end_use(written, queue),
            _ if !written => Ok(()),
            Reach::Planes(planes) => copy_planes(planes, memory, buffer, Direction::ToSource, queue),
            Reach::Mirror { .. } => mirror
                .write(memory, |start| copy_and_wait(Endpoint::Device(buffer), Endpoint::Host(start), buffer, queue)),
        };
        let lock = if let Reach::Locked { for_writing, .. } = self.reach { Some(for_writing) } else { None };
        // If GL has the frame's own memory, it may draw into it next, so then even the device's reads are waited for.
        let gl_may_write = gl_side.is_in_place() && self.way != Way::Copy && memory.writable;
        if written || gl_may_write || lock.is_some() {
            result = result.and(buffer.backend.drain(queue));
        }
        self.is_fresh |= written && result.is_ok();
        result.and(lock.map_or(Ok(()), |for_writing| memory.unlock(for_writing)))
    }
}

/// Opens the frame's own memory as the device's buffer.
fn open(
    backend: &Arc<dyn Backend>,
    way: Way,
    foreign: ForeignMemory<'_>,
    shape: Shape,
    write: bool,
    queue: Queue,
) -> Result<DeviceMemory> {
    // SAFETY: the source has been checked to hold the frame and to allow that access, and it outlives the buffer.
    let opened = unsafe { backend.importer().open_memory(way, foreign, shape.bytes(), write, queue) }?;
    DeviceMemory::new(backend, shape, opened)
}

/// Copies between the mirror and the device's buffer.
fn copy_and_wait(from: Endpoint<'_>, to: Endpoint<'_>, buffer: &DeviceMemory, queue: Queue) -> Result<()> {
    // SAFETY: both hold the whole frame, and the copy is waited for.
    let queued = unsafe { buffer.backend.copy(from, to, &buffer.shape, queue) };
    buffer.backend.drain(queue).and(queued)
}

fn copy_planes(
    images: &[(Box<dyn PlaneImage>, EglImage)],
    memory: &Memory,
    buffer: &DeviceMemory,
    direction: Direction,
    queue: Queue,
) -> Result<()> {
    let mut planes = images.iter().zip(&memory.view.planes);
    // SAFETY: the buffer was allocated to hold every plane of the view.
    planes.try_for_each(|((image, _), &plane)| unsafe { image.copy(buffer, plane, direction, queue) })
}
