//! Makes EGLImages from dma-bufs and Android hardware buffers, and exports textures as dma-bufs.

use std::ffi::c_void;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{NonNull, null_mut};

use super::platform::egl::{self, Egl};
use super::{Context, Current};
use crate::sys::os::failed;
use crate::types::{Result, ensure, error};

const HEIGHT: i32 = 0x3056;
const WIDTH: i32 = 0x3057;
const NONE: i32 = 0x3038;
const GL_TEXTURE_2D: u32 = 0x30B1;
const IMAGE_PRESERVED: i32 = 0x30D2;
const NATIVE_BUFFER_ANDROID: u32 = 0x3140;
const LINUX_DMA_BUF: u32 = 0x3270;
const LINUX_DRM_FOURCC: i32 = 0x3271;
/// Each plane's attribute for its descriptor. The attributes for its offset and pitch are the next two values.
const PLANE_FD: [i32; 4] = [0x3272, 0x3275, 0x3278, 0x3440];
/// The attribute for the low half of plane 0's modifier. The next value is the high half, and then comes plane 1.
const PLANE_MODIFIER: i32 = 0x3443;
const MODIFIERS: &str = "EGL_EXT_image_dma_buf_import_modifiers";

/// A dma-buf as EGL describes it, with descriptors of type `F`.
pub(crate) struct DmaBuf<F> {
    pub(crate) fourcc: u32,
    pub(crate) size: [u32; 2],
    pub(crate) modifier: Option<u64>,
    /// Each plane's descriptor, offset and pitch.
    pub(crate) planes: Vec<(F, usize, usize)>,
}

/// The EGL display of the current context.
#[derive(Clone, Copy)]
pub(crate) struct Display<'a> {
    gl: Current<'a>,
    egl: &'static Egl,
    raw: usize,
    context: usize,
}

/// An EGLImage that the library made. It belongs to its display, so destroying it needs no current context.
pub(crate) struct EglImage {
    /// The EGL display, then the image.
    pub(crate) handles: [usize; 2],
    /// Whether the image can be bound only to a `GL_TEXTURE_EXTERNAL_OES`.
    pub(crate) external_only: bool,
    destroy: unsafe extern "system" fn(usize, usize) -> u32,
    /// Keeps a headless context's display alive.
    _gl: Context,
}

impl Drop for EglImage {
    fn drop(&mut self) {
        // SAFETY: this value owns the image, and EGL validates its handles.
        unsafe { (self.destroy)(self.handles[0], self.handles[1]) };
    }
}

impl<'a> Current<'a> {
    pub(crate) fn egl_display(self) -> Result<Display<'a>> {
        let [context, key, raw] = self.native_handles();
        let egl = egl::loaded().filter(|_| key == egl::DISPLAY_KEY);
        let egl = egl.ok_or_else(|| error!(Unsupported, "the GL context is not EGL's, so it has no EGLImages"))?;
        Ok(Display { gl: self, egl, raw, context })
    }
}

impl Display<'_> {
    pub(crate) fn raw(self) -> usize {
        self.raw
    }

    fn require(self, extension: &str) -> Result<()> {
        ensure!(self.egl.has(self.raw, extension), Unsupported, "EGL lacks {extension}");
        Ok(())
    }

    /// # Safety
    /// `F` must be the function's type.
    unsafe fn function<F>(self, extension: &str, name: &str) -> Result<F> {
        self.require(extension)?;
        let address = self.gl.context().proc_address(name);
        ensure!(!address.is_null(), Unsupported, "EGL does not provide {name}");
        // SAFETY: the address is not null, and the caller guarantees that `F` is the function's type.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }

    /// The error for a failed EGL call. It is never `OutOfMemory`, because drivers return `EGL_BAD_ALLOC` for any
    /// buffer that they cannot import.
    fn failure(self, call: &str) -> crate::Error {
        let code = (self.egl.error)();
        let name = match code {
            0x3002 => " (EGL_BAD_ACCESS)",
            0x3003 => " (EGL_BAD_ALLOC)",
            0x3004 => " (EGL_BAD_ATTRIBUTE)",
            0x3009 => " (EGL_BAD_MATCH)",
            0x300C => " (EGL_BAD_PARAMETER)",
            _ => "",
        };
        error!(Unsupported, "{call} gave EGL error {code:#06x}{name}").with_code(code)
    }

    /// # Safety
    /// `buffer` must be what `target` takes, and the attributes must end in `NONE`.
    unsafe fn create(self, context: usize, target: u32, buffer: usize, attributes: &[i32]) -> Result<EglImage> {
        type Create = unsafe extern "system" fn(usize, usize, u32, usize, *const i32) -> usize;
        // SAFETY: the signatures are those of `EGL_KHR_image_base`, and the caller guarantees the buffer and the
        // attributes.
        let (destroy, image) = unsafe {
            let create: Create = self.function("EGL_KHR_image_base", "eglCreateImageKHR")?;
            let destroy = self.function("EGL_KHR_image_base", "eglDestroyImageKHR")?;
            (destroy, create(self.raw, context, target, buffer, attributes.as_ptr()))
        };
        if image == 0 {
            return Err(self.failure("eglCreateImageKHR"));
        }
        Ok(EglImage { handles: [self.raw, image], external_only: false, destroy, _gl: self.gl.context() })
    }

    /// Imports a dma-buf. The caller keeps the descriptors, and must have checked that each plane lies within its file.
    pub(crate) fn import_dma_buf(self, buffer: &DmaBuf<BorrowedFd<'_>>) -> Result<EglImage> {
        self.require("EGL_EXT_image_dma_buf_import")?;
        // The linear modifier is left out for a driver without the modifier extension, which detects a linear buffer
        // itself.
        let modifier = buffer.modifier.filter(|&modifier| modifier != 0 || self.require(MODIFIERS).is_ok());
        if modifier.is_some() || buffer.planes.len() == PLANE_FD.len() {
            self.require(MODIFIERS)?;
        }
        let int = |n: usize| {
            i32::try_from(n).map_err(|_| error!(Unsupported, "a size or offset of {n} is too large for EGL"))
        };
        let [width, height] = buffer.size.map(|side| int(side as usize));
        let mut list = vec![WIDTH, width?, HEIGHT, height?, LINUX_DRM_FOURCC, buffer.fourcc as i32];
        for ((&(fd, offset, pitch), key), index) in buffer.planes.iter().zip(PLANE_FD).zip(0..) {
            list.extend([key, fd.as_raw_fd(), key + 1, int(offset)?, key + 2, int(pitch)?]);
            if let Some(modifier) = modifier {
                let key = PLANE_MODIFIER + 2 * index;
                list.extend([key, modifier as i32, key + 1, (modifier >> 32) as i32]);
            }
        }
        list.push(NONE);
        // SAFETY: the dma-buf target takes no context and no buffer, and the list ends in `NONE`.
        let mut image = unsafe { self.create(0, LINUX_DMA_BUF, 0, &list) }?;
        image.external_only = modifier.is_some_and(|modifier| self.is_external_only(buffer.fourcc, modifier));
        Ok(image)
    }

    fn is_external_only(self, fourcc: u32, modifier: u64) -> bool {
        type Query = unsafe extern "system" fn(usize, u32, i32, *mut u64, *mut u32, *mut i32) -> u32;
        // SAFETY: that is the extension's signature, and both lists have the length that is passed.
        unsafe {
            let Ok(query) = self.function::<Query>(MODIFIERS, "eglQueryDmaBufModifiersEXT") else { return false };
            let mut count = 0;
            query(self.raw, fourcc, 0, null_mut(), null_mut(), &mut count);
            let (mut modifiers, mut external) = (vec![0; count.max(0) as usize], vec![0; count.max(0) as usize]);
            query(self.raw, fourcc, count, modifiers.as_mut_ptr(), external.as_mut_ptr(), &mut count);
            modifiers.into_iter().zip(external).any(|(listed, external)| listed == modifier && external != 0)
        }
    }

    /// # Safety
    /// `buffer` must be a live `AHardwareBuffer`.
    pub(crate) unsafe fn import_hardware_buffer(self, buffer: NonNull<c_void>) -> Result<EglImage> {
        type Get = unsafe extern "system" fn(*const c_void) -> usize;
        const GET: &str = "eglGetNativeClientBufferANDROID";
        self.require("EGL_ANDROID_image_native_buffer")?;
        // SAFETY: `Get` is the extension's signature, and it returns the client buffer that the Android target takes.
        unsafe {
            match self.function::<Get>("EGL_ANDROID_get_native_client_buffer", GET)?(buffer.as_ptr()) {
                0 => Err(self.failure(GET)),
                client => self.create(0, NATIVE_BUFFER_ANDROID, client, &[IMAGE_PRESERVED, 1, NONE]),
            }
        }
    }

    /// Exports level 0 of a 2D texture of this size, with a descriptor for each plane.
    pub(crate) fn export(self, texture: u32, size: [u32; 2]) -> Result<DmaBuf<OwnedFd>> {
        type Query = unsafe extern "system" fn(usize, usize, *mut u32, *mut i32, *mut u64) -> u32;
        type Export = unsafe extern "system" fn(usize, usize, *mut i32, *mut i32, *mut i32) -> u32;
        const EXTENSION: &str = "EGL_MESA_image_dma_buf_export";
        const CALLS: [&str; 2] = ["eglExportDMABUFImageQueryMESA", "eglExportDMABUFImageMESA"];
        self.require("EGL_KHR_gl_texture_2D_image")?;
        let (mut fourcc, mut count, mut modifiers) = (0, 0, [0; 4]);
        let (mut fds, mut pitches, mut offsets) = ([-1; 4], [0; 4], [0; 4]);
        // SAFETY: the signatures are the extension's. The arrays are passed only after the first query has shown that
        // there are at most four planes. A successful export returns new descriptors, which nothing else owns.
        let fds = unsafe {
            let (query, export): (Query, Export) =
                (self.function(EXTENSION, CALLS[0])?, self.function(EXTENSION, CALLS[1])?);
            let image = self.create(self.context, GL_TEXTURE_2D, texture as usize, &[IMAGE_PRESERVED, 1, NONE])?;
            let mut query = |modifiers| (query(self.raw, image.handles[1], &mut fourcc, &mut count, modifiers), count);
            if !matches!(query(null_mut()), (1, 1..=4)) || query(modifiers.as_mut_ptr()).0 == 0 {
                return Err(self.failure(CALLS[0]));
            }
            if export(self.raw, image.handles[1], fds.as_mut_ptr(), pitches.as_mut_ptr(), offsets.as_mut_ptr()) == 0 {
                return Err(self.failure(CALLS[1]));
            }
            fds.map(|fd| (fd >= 0).then(|| OwnedFd::from_raw_fd(fd)))
        };
        let mut planes = Vec::new();
        for index in 0..count as usize {
            // A plane without a descriptor shares the previous plane's. The duplicate is close-on-exec, as EGL's may
            // not be.
            let fd = fds[..=index].iter().flatten().last();
            let fd = fd.ok_or_else(|| error!(Unsupported, "EGL has no dma-buf behind texture {texture}"))?;
            let fd = rustix::io::fcntl_dupfd_cloexec(fd, 0).map_err(failed("duplicating a dma-buf"))?;
            planes.push((fd, offsets[index] as usize, pitches[index] as usize));
        }
        Ok(DmaBuf { fourcc, size, modifier: Some(modifiers[0]), planes })
    }
}
