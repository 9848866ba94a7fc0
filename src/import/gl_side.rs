//! How GL reaches a frame: its textures are the frame's memory, or are filled from it.

use std::ptr::NonNull;

use super::choice::choose;
use super::memory::Memory;
use super::mirror::Mirror;
use super::{Fourcc, FrameDesc, Way};
use crate::raw::Device;
use crate::sys::gl::{Context, Current, EglImage, Fence, Pinned, PixelBuffer, PlaneTexture};
use crate::types::error::{Result, ensure, error, report};
use crate::types::format::Format;
use crate::types::shape::{ImageDesc, Shape};

enum Reach {
    InPlace {
        _images: Vec<EglImage>,
    },
    /// With the pages' address, and the last upload, which GL may still be reading them for.
    Pinned(Pinned, NonNull<u8>, Option<Fence>),
    /// From the source's own address.
    Locked,
    Mirror,
}

pub(super) struct GlSide {
    /// One for each plane, or one external texture for all. There is at least one.
    pub(super) textures: Vec<PlaneTexture>,
    reach: Reach,
    /// One for each plane, if the device gets the frame from GL.
    readers: Vec<PixelBuffer>,
    gl: Context,
}

/// Tries another form of the same way, and keeps both reasons.
fn or_else<T>(first: Result<T>, second: impl FnOnce() -> Result<T>) -> Result<T> {
    first.or_else(|first| {
        if !first.is_about_the_route() {
            return Err(first);
        }
        second().map_err(|second| match (first.to_string(), second.to_string()) {
            (first, then) if first == then => second,
            (first, then) => second.reworded(format!("{first}; and {then}")),
        })
    })
}

/// Plane by plane where it can, so that the textures are the same as on the ways that copy.
fn in_place(gl: Current<'_>, memory: &Memory) -> Result<(Vec<PlaneTexture>, Vec<EglImage>)> {
    let desc = &memory.desc;
    // SAFETY: the images are this display's, and are kept with their textures.
    let over = |image: &EglImage, desc, external| unsafe { PlaneTexture::over(gl, image.handles[1], desc, external) };
    let planes = memory.plane_images(gl).and_then(|images| {
        let textures = images.iter().zip(desc.parts()).map(|(image, part)| {
            let plain = if image.external_only {
                Err(error!(Unsupported, "EGL lists that format and modifier as external-only"))
            } else {
                over(image, part.image, false)
            };
            or_else(plain, || over(image, part.image, true))
        });
        Ok((textures.collect::<Result<_>>()?, images))
    });
    if desc.fourcc != Fourcc::Nv12 {
        return planes;
    }
    or_else(planes, || {
        let image = memory.whole_image(gl)?;
        Ok((vec![over(&image, ImageDesc::new_2d(desc.width, desc.height, Format::Rgba8), true)?], vec![image]))
    })
}

impl GlSide {
    pub(super) fn new(gl: Current<'_>, device: &Device, memory: &Memory, mirror: &mut Mirror) -> Result<(Way, Self)> {
        memory.desc.parts().try_for_each(|part| gl.check_limits(&Shape::Image(part.image)))?;
        let best = if memory.is_device_buffer { Way::EglImage } else { Way::PinnedUpload };
        choose(device, "GL", [best, Way::Copy], |way| {
            let side = |textures, reach| Self { textures, reach, readers: Vec::new(), gl: gl.context() };
            let reach = match way {
                Way::EglImage => {
                    return in_place(gl, memory).map(|(textures, _images)| side(textures, Reach::InPlace { _images }));
                }
                Way::PinnedUpload => {
                    let start = memory.pages()?;
                    // SAFETY: the pages outlive this side, which waits for its last upload.
                    Reach::Pinned(unsafe { Pinned::new(gl, start, memory.view.bytes()) }?, start, None)
                }
                _ if memory.check_addressable().is_ok() => Reach::Locked,
                _ => memory.check_cpu(false).map(|()| Reach::Mirror)?,
            };
            let textures = memory.desc.parts().map(|part| {
                PlaneTexture::empty(gl, part.image, part.fourcc.has_blue_first(), part.fourcc.has_padding())
            });
            let mut side = side(textures.collect::<Result<_>>()?, reach);
            gl.checked("uploading a frame", || side.refresh(gl, memory, mirror)).map(|()| side)
        })
    }

    /// Brings the textures up to date with the source.
    pub(super) fn refresh(&mut self, gl: Current<'_>, memory: &Memory, mirror: &mut Mirror) -> Result<()> {
        let upload = |start: NonNull<u8>, pinned: Option<&Pinned>| {
            for (texture, plane) in self.textures.iter().zip(&memory.view.planes) {
                // SAFETY: `start` is the address of the whole view, which has been checked to hold its planes.
                unsafe { texture.upload(gl, start.as_ptr().add(plane.offset), plane.pitch, pinned) };
            }
            Ok(())
        };
        match &mut self.reach {
            Reach::InPlace { .. } => Ok(()),
            Reach::Pinned(pinned, start, read) => upload(*start, Some(pinned)).map(|()| *read = Some(Fence::new(gl))),
            Reach::Locked => memory.locked(false, |start| upload(start, None)),
            Reach::Mirror => upload(mirror.read(memory)?, None),
        }
    }

    pub(super) fn is_in_place(&self) -> bool {
        matches!(self.reach, Reach::InPlace { .. })
    }

    /// Waits for GL's work that the device's would race with. Nothing else orders the two.
    pub(super) fn before_device(&self, gl: Current<'_>, writes: bool) -> Result<()> {
        match &self.reach {
            Reach::InPlace { .. } => Fence::finish(gl),
            Reach::Pinned(_, _, Some(read)) if writes => read.wait(gl),
            _ => Ok(()),
        }
    }

    /// Readies `read_back`, for a frame whose layout only GL knows.
    pub(super) fn prepare_read_back(&mut self, gl: Current<'_>, view: &FrameDesc) -> Result<()> {
        let external = self.textures.iter().any(|texture| texture.public.is_external());
        ensure!(!external, Unsupported, "an external-only texture cannot be read back");
        let readers = view.parts().map(|part| PixelBuffer::staging(gl, part.image.level_bytes(0)));
        self.readers = readers.collect::<Result<_>>()?;
        Ok(())
    }

    /// Reads the textures into `bytes`, which hold `view`.
    pub(super) fn read_back(&mut self, gl: Current<'_>, view: &FrameDesc, bytes: &mut [u8]) -> Result<()> {
        for (reader, texture) in self.readers.iter_mut().zip(&self.textures) {
            reader.fill_from(gl, &texture.object())?;
        }
        Fence::new(gl).wait(gl)?;
        for ((reader, part), plane) in self.readers.iter().zip(view.parts()).zip(&view.planes) {
            // SAFETY: the buffer holds the plane, GL has finished with it, and it is used only until `unmap`.
            let read =
                unsafe { std::slice::from_raw_parts(reader.map(gl, false)?.as_ptr(), part.image.level_bytes(0)) };
            for (from, to) in read.chunks_exact(part.row()).zip(bytes[plane.offset..].chunks_mut(plane.pitch)) {
                let to = &mut to[..from.len()];
                to.copy_from_slice(from);
                if part.fourcc.has_blue_first() {
                    to.chunks_exact_mut(4).for_each(|texel| texel.swap(0, 2));
                }
            }
            reader.unmap(gl);
        }
        Ok(())
    }
}

impl Drop for GlSide {
    fn drop(&mut self) {
        // Without the context there is no waiting, but a driver keeps the pages that it has pinned.
        if let (Reach::Pinned(_, _, Some(read)), Ok(gl)) = (&self.reach, self.gl.check()) {
            report("waiting for a frame's last upload", read.wait(gl));
        }
    }
}
