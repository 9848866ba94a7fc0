//! How a device reaches a frame: its buffer is the frame's memory, or a copy that follows it in both directions.

use std::ptr::NonNull;

use super::Way;
use super::choice::choose;
use super::gl_side::GlSide;
use super::memory::{Backing, Memory};
use super::mirror::Mirror;
use crate::backend::{Api, Foreign, Handle, Owned, Place, PlaneCopy, Queue, Resident};
use crate::raw::Device;
use crate::route::staged::try_to_pin;
use crate::sys::gl::{Current, EglImage};
use crate::types::error::{Result, ensure};
use crate::types::shape::Shape;

/// An EGLImage, after the device's handle to it.
type Image = (Owned, EglImage);

enum Reach {
    /// In place, with nothing for the host to do.
    Imported { _image: Option<Image> },
    /// In place, at the address that the last lock gave.
    Locked(NonNull<u8>),
    /// Copied from and to an image of each plane.
    Images(Vec<Image>),
    /// Copied from and to the mirror, which is filled by the CPU, or else by GL.
    Mirror { through_gl: bool, _pinned: Option<Owned> },
}

/// What the two sides share.
pub(super) struct Common {
    pub(super) gl_side: GlSide,
    pub(super) mirror: Mirror,
    pub(super) memory: Memory,
}

pub(super) struct DeviceSide {
    way: Way,
    reach: Reach,
    /// Its writes have a way to the source.
    pub(super) writable: bool,
    /// Its copy, if it has one, holds the source's latest frame.
    pub(super) is_fresh: bool,
    acquired: bool,
    /// The CPU has the memory locked, for writing or not.
    locked: Option<bool>,
    api: Api,
}

fn open(api: &Api, way: Way, foreign: Foreign<'_>, memory: &Memory, write: bool, queue: Queue) -> Result<Resident> {
    let bytes = memory.view.bytes();
    // SAFETY: the memory has been checked to hold the view and to allow that access, and outlives the resident.
    let handles = unsafe { api.importer().open(way, foreign, bytes, write, queue) }?;
    Ok(Resident::new(api, Shape::Buffer(bytes), handles[0], handles.map(|handle| Owned::new(api, handle)).into()))
}

fn open_image(api: &Api, image: EglImage, write: bool) -> Result<Image> {
    // SAFETY: the image is kept with the handle, and is destroyed after it.
    Ok((Owned::new(api, unsafe { api.importer().open_image(image.handles, write) }?), image))
}

/// Whether a way is made for this kind of source at all.
fn suits(way: Way, memory: &Memory) -> bool {
    match (way, &memory.backing) {
        // A lock is in place, and so better than a copy.
        (Way::EglImageCopy, Backing::Hardware(_)) => memory.check_addressable().is_err(),
        (Way::ExternalMemory, Backing::Hardware(_)) => false,
        (Way::EglImage | Way::EglImageCopy | Way::ExternalMemory, _) => memory.is_device_buffer,
        _ => true,
    }
}

/// The resident, how it reaches the frame, and whether it may be written.
fn connect(gl: Current<'_>, device: &Device, way: Way, common: &mut Common) -> Result<(Resident, Reach, bool)> {
    let (Common { gl_side, mirror, memory }, api, queue) = (common, &device.api, device.queue);
    let (importer, shape) = (api.importer(), Shape::Buffer(memory.view.bytes()));
    let by_cpu = matches!(way, Way::HostPointer | Way::Copy);
    let mut write = memory.writable && (!by_cpu || memory.check_cpu(true).is_ok());
    let (resident, reach) = match way {
        Way::EglImage => {
            let image = memory.foreign().and_then(|_| open_image(api, memory.whole_image(gl)?, write))?;
            let buffer = importer.image_as_buffer(image.0.handle, &memory.view.planes)?;
            (Resident::new(api, shape, buffer, Vec::new()), Reach::Imported { _image: Some(image) })
        }
        Way::EglImageCopy => {
            let open_planes = |write| -> Result<_> {
                let images = memory.plane_images(gl)?.into_iter().zip(memory.view.parts()).map(|(image, part)| {
                    let image = open_image(api, image, write)?;
                    importer.prepare_copies(image.0.handle, &part.image).map(|()| image)
                });
                images.collect()
            };
            let images = match open_planes(write) {
                // OpenCL need open an EGLImage only for reading. That will do if no later way could write either.
                Err(error) if write && error.is_about_the_route() && memory.check_cpu(true).is_err() => {
                    write = false;
                    open_planes(write)
                }
                opened => opened,
            }?;
            (Resident::allocate(api, shape, queue)?, Reach::Images(images))
        }
        Way::HostPointer => {
            memory.check_addressable()?;
            ensure!(
                memory.synchronised || !importer.lends_slices(),
                Unsupported,
                "another process could change the bytes under a slice: see `Source::assume_synchronized`"
            );
            match memory.pages() {
                Ok(start) => {
                    (open(api, way, Foreign::Pages(start), memory, write, queue)?, Reach::Imported { _image: None })
                }
                Err(_) => memory.locked(false, |start| {
                    Ok((open(api, way, Foreign::Mapping(start), memory, write, queue)?, Reach::Locked(start)))
                })?,
            }
        }
        Way::Copy => {
            let unreadable = memory.check_cpu(false).err();
            if let Some(why) = &unreadable {
                let read = |bytes: &mut [u8]| {
                    gl_side
                        .prepare_read_back(gl, &memory.view)
                        .and_then(|()| gl_side.read_back(gl, &memory.view, bytes))
                };
                gl.checked("reading a frame back", || mirror.filled_by(memory, read))
                    .map_err(|error| error.reworded(format!("{why}; and {error}")))?;
                // The source may change before the first map.
                mirror.is_fresh = false;
            }
            // SAFETY: the mirror outlives this side.
            let _pinned = unsafe { try_to_pin(api, mirror.pages(memory)?) }?;
            (Resident::allocate(api, shape, queue)?, Reach::Mirror { through_gl: unreadable.is_some(), _pinned })
        }
        _ => (open(api, way, memory.foreign()?, memory, write, queue)?, Reach::Imported { _image: None }),
    };
    Ok((resident, reach, write))
}

impl DeviceSide {
    /// The resident must be dropped first, and `common` last.
    pub(super) fn new(gl: Current<'_>, device: &Device, common: &mut Common) -> Result<(Way, Resident, Self)> {
        let ways = device.api.importer().ways().iter().copied().chain([Way::Copy]);
        let ways: Vec<_> = ways.filter(|&way| suits(way, &common.memory)).collect();
        let (way, (resident, reach, writable)) =
            choose(device, device.api.api_name(), ways, |way| connect(gl, device, way, common))?;
        let api = device.api.clone();
        Ok((way, resident, Self { way, reach, writable, is_fresh: false, acquired: false, locked: None, api }))
    }

    pub(super) fn take(
        &mut self,
        gl: Current<'_>,
        common: &mut Common,
        resident: &mut Resident,
        writes: bool,
        queue: Queue,
    ) -> Result<()> {
        let Common { gl_side, mirror, memory } = common;
        match &mut self.reach {
            Reach::Imported { .. } => {}
            Reach::Locked(known) => {
                let start = memory.lock(writes)?;
                self.locked = Some(writes);
                if start != *known {
                    *resident = open(&self.api, self.way, Foreign::Mapping(start), memory, self.writable, queue)?;
                    *known = start;
                }
            }
            _ if self.is_fresh => {}
            Reach::Images(_) => self.copy_images(memory, resident.memory, false, queue)?,
            Reach::Mirror { through_gl, .. } => {
                let start = match through_gl {
                    true => mirror.filled_by(memory, |bytes| gl_side.read_back(gl, &memory.view, bytes)),
                    false => mirror.read(memory),
                };
                self.copy(Place::Host(start?), Place::Device(resident.memory), resident, queue)?;
            }
        }
        // Until what it writes has reached the source, a copy is not the source's frame.
        self.is_fresh = !writes;
        if self.way.is_zero_copy() {
            self.api.importer().acquire(self.way, resident.memory, queue)?;
            self.acquired = true;
        }
        Ok(())
    }

    /// Undoes as much of `take` as was done.
    pub(super) fn give(&mut self, common: &mut Common, resident: &Resident, written: bool, queue: Queue) -> Result<()> {
        let Common { gl_side, mirror, memory } = common;
        mirror.is_fresh &= !written;
        let mut result = match self.reach {
            _ if std::mem::take(&mut self.acquired) => {
                self.api.importer().release(self.way, resident.memory, written, queue)
            }
            Reach::Images(_) if written => self.copy_images(memory, resident.memory, true, queue),
            Reach::Mirror { .. } if written => mirror
                .write(memory, |start| self.copy(Place::Device(resident.memory), Place::Host(start), resident, queue)),
            _ => Ok(()),
        };
        // GL in place may draw into the frame next, so it must wait even for reads.
        let gl_may_write = gl_side.is_in_place() && self.way != Way::Copy && memory.writable;
        if written || gl_may_write || self.locked.is_some() {
            result = result.and(self.api.drain(queue));
        }
        self.is_fresh |= written && result.is_ok();
        result.and(self.locked.take().map_or(Ok(()), |write| memory.unlock(write)))
    }

    /// Between the mirror and the resident.
    fn copy(&self, from: Place, to: Place, resident: &Resident, queue: Queue) -> Result<()> {
        // SAFETY: both hold the view, and the copy is waited for.
        let queued = unsafe { self.api.copy(from, to, &resident.shape, queue) };
        self.api.drain(queue).and(queued)
    }

    fn copy_images(&self, memory: &Memory, buffer: Handle, back: bool, queue: Queue) -> Result<()> {
        let (Reach::Images(images), importer) = (&self.reach, self.api.importer()) else { return Ok(()) };
        images.iter().zip(memory.view.parts()).zip(&memory.view.planes).try_for_each(|(((image, _), part), &plane)| {
            let copy = PlaneCopy { image: image.handle, desc: part.image, buffer, plane };
            importer.acquire(self.way, copy.image, queue)?;
            // SAFETY: `connect` has prepared the image as this part, and the buffer holds the view.
            let copied = unsafe { importer.copy_plane(&copy, back, queue) };
            copied.and(importer.release(self.way, copy.image, back, queue))
        })
    }
}
