//! How GL reaches an imported frame. Its textures are either the frame's own memory, or are uploaded from it.

use std::ptr::NonNull;

use super::desc::{Fourcc, FrameDesc};
use super::memory::Memory;
use super::mirror::Mirror;
use crate::engine::choice::Chooser;
use crate::hal::Way;
use crate::sys::gl::{Context, Current, EglImage, Fence, Pinned, PixelBuffer, PlaneTexture};
use crate::types::{Format, ImageDesc, Result, Shape, ensure, error, report};

/// Where the textures get their contents.
enum Reach {
    /// Their storage is the frame's memory.
    InPlace { _images: Vec<EglImage> },
    /// GL uploads from the frame's pinned pages, at this address. The fence is the end of the last upload.
    Pinned(Pinned, NonNull<u8>, Option<Fence>),
    /// The host uploads from the source's own address, which it locks meanwhile.
    Locked,
    /// The host uploads from the mirror.
    Mirror,
}

pub(super) struct GlSide {
    /// There is a texture for each plane, or one external texture for all of them.
    pub(super) textures: Vec<PlaneTexture>,
    reach: Reach,
    /// If the device gets the frame from GL, there is a buffer to read each plane into.
    readers: Vec<PixelBuffer>,
    gl: Context,
}

/// If `first` has failed, tries `second`. If that fails too, the error gives both reasons.
fn or_else<T>(first: Result<T>, second: impl FnOnce() -> Result<T>) -> Result<T> {
    first.or_else(|first| {
        if !first.is_route_specific() {
            return Err(first);
        }
        second().map_err(|second| match (first.to_string(), second.to_string()) {
            (first, then) if first == then => second,
            (first, then) => second.reworded(format!("{first}; and {then}")),
        })
    })
}

/// Makes textures over the frame's own memory. It makes one for each plane if it can, so that the app gets the same
/// textures as on the ways that copy.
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
    pub(super) fn new(gl: Current<'_>, chooser: &Chooser, memory: &Memory, mirror: &mut Mirror) -> Result<(Way, Self)> {
        memory.desc.parts().try_for_each(|part| gl.check_limits(&Shape::Image(part.image)))?;
        let best = if memory.is_device_buffer { Way::EglImage } else { Way::PinnedUpload };
        chooser.way("GL", [best, Way::Copy], |way| {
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
    pub(super) fn wait_before_device_use(&self, gl: Current<'_>, writes: bool) -> Result<()> {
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
        // The wait needs the context. Skipping it is safe, because a driver keeps the pages that it has pinned.
        if let (Reach::Pinned(_, _, Some(read)), Ok(gl)) = (&self.reach, self.gl.check()) {
            report("waiting for a frame's last upload", read.wait(gl));
        }
    }
}
