//! The GL textures of imported frames. Each is either backed by an EGLImage, or has its own storage and is filled by
//! uploads.

use std::ffi::c_void;
use std::ptr::{NonNull, null};

use super::formats::GlFormat;
use super::name::{Name, Namespace};
use super::object::{GlImage, GlObject};
use super::state::{Binding, Neutral, TEXTURE_EXTERNAL};
use super::{Current, raw};
use crate::sys::os::page_size;
use crate::types::{ImageDesc, Result, Shape, ensure, error};

const EXTERNAL_VIRTUAL_MEMORY_BUFFER: u32 = 0x9160;

/// A texture of an imported frame, as `glBindTexture` takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameTexture {
    /// The name that GL knows it by.
    pub name: u32,
    /// `GL_TEXTURE_2D`, or `GL_TEXTURE_EXTERNAL_OES`.
    pub target: u32,
}

impl FrameTexture {
    /// Whether it can only be sampled, with a `samplerExternalOES`.
    pub fn is_external(&self) -> bool {
        self.target == TEXTURE_EXTERNAL
    }
}

/// The texture for one plane of a frame. Dropping this value deletes it.
pub(crate) struct PlaneTexture {
    pub(crate) public: FrameTexture,
    image: GlImage,
    _name: Name,
}

impl PlaneTexture {
    /// Makes a texture, and calls `storage` while it is bound to give it storage.
    fn new(gl: Current<'_>, target: u32, desc: ImageDesc, storage: impl FnOnce(&mut GlImage)) -> Self {
        let name = Name::generate(gl, Namespace::Texture);
        let native = GlFormat::of(desc.format);
        let mut image = GlImage { name: name.get(), desc, native, multisample: false, immutable: false };
        let _binding = Binding::new(gl, target, image.name);
        // An external texture starts out complete, and takes few parameters.
        if target != TEXTURE_EXTERNAL {
            gl.make_complete(&desc);
        }
        storage(&mut image);
        Self { public: FrameTexture { name: image.name, target }, image, _name: name }
    }

    /// Makes a texture whose storage is the EGLImage. `desc` says what the image holds, and is not checked here.
    ///
    /// # Safety
    /// `image` must be a live EGLImage of the context's display.
    pub(crate) unsafe fn over(gl: Current<'_>, image: usize, desc: ImageDesc, external: bool) -> Result<Self> {
        type Storage = unsafe extern "system" fn(u32, usize, *const i32);
        type Target = unsafe extern "system" fn(u32, usize);
        let (target, extension) = if external {
            (TEXTURE_EXTERNAL, "GL_OES_EGL_image_external")
        } else {
            (raw::TEXTURE_2D, "GL_OES_EGL_image")
        };
        ensure!(
            !external || gl.caps().has(extension),
            Unsupported,
            "the image is external-only, and GL lacks {extension}"
        );
        let address = |extension, name| if gl.caps().has(extension) { gl.context().proc_address(name) } else { null() };
        const CALLS: [&str; 2] = ["glEGLImageTargetTexStorageEXT", "glEGLImageTargetTexture2DOES"];
        // SAFETY: these are the extensions' signatures, and a null address becomes `None`.
        let (storage, mutable) = unsafe {
            (
                std::mem::transmute::<*const c_void, Option<Storage>>(address("GL_EXT_EGL_image_storage", CALLS[0])),
                std::mem::transmute::<*const c_void, Option<Target>>(address(extension, CALLS[1])),
            )
        };
        let attempt = |call, bind: &dyn Fn()| gl.checked(call, || Ok(Self::new(gl, target, desc, |_| bind())));
        let mut made = Err(error!(Unsupported, "GL lacks both GL_EXT_EGL_image_storage and {extension}"));
        if let Some(storage) = storage {
            // SAFETY: the caller guarantees that the EGLImage is alive, and the attribute list may be null.
            made = attempt(CALLS[0], &|| unsafe { storage(target, image, null()) });
        }
        if let Some(mutable) = mutable.filter(|_| made.as_ref().is_err_and(|error| error.is_route_specific())) {
            // SAFETY: the caller guarantees that the EGLImage is alive and belongs to this display.
            made = attempt(CALLS[1], &|| unsafe { mutable(target, image) });
        }
        made
    }

    /// Makes a texture to fill with `upload`. With `blue_first` the source is in BGRA order, and with `padding` its
    /// fourth channel is ignored and reads as 1.
    pub(crate) fn empty(gl: Current<'_>, desc: ImageDesc, blue_first: bool, padding: bool) -> Result<Self> {
        gl.check_limits(&Shape::Image(desc))?;
        let target = raw::TEXTURE_2D;
        // SAFETY: the texture is bound, and no memory is passed.
        let swizzle = |channel, from: u32| unsafe { gl.TexParameteri(target, channel, from as i32) };
        let storage = |image: &mut GlImage| {
            let native = &mut image.native;
            if blue_first && !gl.caps().es {
                native.transfer = raw::BGRA;
            } else if blue_first && gl.caps().has("GL_EXT_texture_format_BGRA8888") {
                (native.internal, native.transfer) = (raw::BGRA, raw::BGRA);
            } else if blue_first {
                swizzle(raw::TEXTURE_SWIZZLE_R, raw::BLUE);
                swizzle(raw::TEXTURE_SWIZZLE_B, raw::RED);
            }
            if padding {
                swizzle(raw::TEXTURE_SWIZZLE_A, raw::ONE);
            }
            gl.mutable_storage(image);
        };
        gl.checked(format_args!("making a {desc}"), || Ok(Self::new(gl, target, desc, storage)))
    }

    pub(crate) fn object(&self) -> GlObject {
        GlObject::Image(self.image)
    }

    /// Checks that the app has not deleted the texture. Binding a deleted name would silently create a new one.
    pub(crate) fn check_alive(&self, gl: Current<'_>) -> Result<()> {
        // SAFETY: the context is current.
        let alive = unsafe { gl.IsTexture(self.image.name) } == raw::TRUE;
        ensure!(alive, ObjectChanged, "{} was deleted while it was shared", self.image);
        Ok(())
    }

    /// Fills the texture from rows that start at `first` and are `pitch` bytes apart. With `pinned`, GL reads them
    /// through that buffer.
    ///
    /// # Safety
    /// Every row must be readable, and lie within `pinned` if that is given. The last row needs no padding.
    pub(crate) unsafe fn upload(&self, gl: Current<'_>, first: *const u8, pitch: usize, pinned: Option<&Pinned>) {
        let (buffer, base) = pinned.map_or((0, 0), |pinned| (pinned.name.get(), pinned.base));
        let _state = (Neutral::unpack(gl), Binding::new(gl, raw::PIXEL_UNPACK_BUFFER, buffer));
        let _binding = Binding::new(gl, raw::TEXTURE_2D, self.image.name);
        let (first, height, texel) =
            (first.wrapping_sub(base), self.image.desc.height, self.image.desc.format.texel_size());
        // SAFETY: the caller guarantees that the rows are readable. The texture is bound, and only the row length is
        // changed from tight packing.
        unsafe {
            match i32::try_from(pitch / texel) {
                Ok(length) if pitch.is_multiple_of(texel) => {
                    gl.PixelStorei(raw::UNPACK_ROW_LENGTH, length);
                    gl.upload_rows(&self.image, 0, 0, 0..height, first.cast());
                    gl.PixelStorei(raw::UNPACK_ROW_LENGTH, 0);
                }
                // GL takes a row length in texels, so any other pitch needs one upload for each row.
                _ => (0..height).for_each(|row| {
                    gl.upload_rows(&self.image, 0, 0, row..row + 1, first.wrapping_add(row as usize * pitch).cast());
                }),
            }
        }
    }
}

/// A GL buffer whose storage is existing host memory, through `GL_AMD_pinned_memory`.
pub(crate) struct Pinned {
    name: Name,
    /// The address of its first byte.
    base: usize,
}

impl Pinned {
    /// # Safety
    /// The memory must stay mapped for as long as GL has work that reads the buffer.
    pub(crate) unsafe fn new(gl: Current<'_>, start: NonNull<u8>, bytes: usize) -> Result<Self> {
        ensure!(gl.caps().has("GL_AMD_pinned_memory"), Unsupported, "GL lacks GL_AMD_pinned_memory");
        let before = start.addr().get() % page_size();
        let (base, size) = (start.as_ptr().wrapping_sub(before), (before + bytes).next_multiple_of(page_size()));
        gl.checked("pinning memory", || {
            let name = Name::generate(gl, Namespace::Buffer);
            // SAFETY: the range is the whole pages that the caller's memory lies in. The binding is not restored,
            // because GL cannot be asked for it, and only `glBufferData` uses this target.
            unsafe {
                gl.BindBuffer(EXTERNAL_VIRTUAL_MEMORY_BUFFER, name.get());
                gl.BufferData(EXTERNAL_VIRTUAL_MEMORY_BUFFER, size as _, base.cast(), raw::STREAM_DRAW);
                gl.BindBuffer(EXTERNAL_VIRTUAL_MEMORY_BUFFER, 0);
            }
            Ok(Self { name, base: base.addr() })
        })
    }
}
