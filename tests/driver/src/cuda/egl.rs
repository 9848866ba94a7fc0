//! Registered EGLImages, which are never mapped and have no synchronisation.
//!
//! The device works on a copy. GL's writes reach it only when the host waits for GL, and its own writes reach GL only
//! when the host waits for the device. A map or unmap of another resource counts as such a wait.

use super::array::{Image, MipmappedArray};
use super::call;
use crate::abi::Out;
use crate::driver::Driver;
use crate::fault::{Code, INVALID_VALUE, NOT_SUPPORTED, Result, UNKNOWN, ensure};
use crate::gl::Storage;
use crate::layout::Element;
use crate::objects::{Handle, Kind, Object};
use crate::options::GL_DEVICE;
use crate::span::Span;

#[derive(Clone)]
pub(super) struct EglResource {
    share_group: Handle,
    storage: Storage,
    image: Image,
    /// What both sides held when they last agreed.
    agreed: Span,
    pub(super) array: Handle,
}

impl Kind for EglResource {
    const NAME: &'static str = "egl-resource";
}

/// `CUeglFrame`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Frame {
    arrays: [Handle; 3],
    size: [u32; 3],
    pitch: u32,
    planes: u32,
    channels: u32,
    frame_type: u32,
    colour_format: u32,
    element: Element,
}

impl Driver {
    fn register_egl_image(&mut self, image: usize, flags: u32) -> Result<Handle> {
        let (context, device) = (self.context()?, self.device()?);
        ensure!(flags == 0, INVALID_VALUE, "an EGLImage takes no flags, and these are {flags:#x}");
        ensure!(image != 0, INVALID_VALUE, "the EGLImage is null");
        self.native_gl_context()?;
        if device != GL_DEVICE {
            return Err(UNKNOWN.into());
        }
        let (share_group, storage) = (self.current_gl()?.share_group, Storage::of_egl_image(image)?);
        let Storage::Image(found) = storage else { return Err(UNKNOWN.into()) };
        let filled = |span| storage.read(&span).map(|()| span);
        let memory = || Span::allocate(storage.bytes()).and_then(filled).inspect_err(|_| storage.delete());
        let (span, agreed) = (memory()?, memory()?);
        let image = Image { span, layout: found.layout, element: found.format.element, allows_surfaces: true };
        let (handle, array) = (self.objects.fresh_handle(), self.objects.fresh_handle());
        self.objects.insert(array, Object::new(context, MipmappedArray(image.clone())).view_of(handle).lent());
        self.objects.insert(handle, Object::new(context, EglResource { share_group, storage, image, agreed, array }));
        Ok(handle)
    }

    pub(super) fn unregister_egl_image(&mut self, handle: Handle) -> Result {
        let EglResource { share_group, storage, .. } = *self.own::<EglResource>(handle)?;
        let context = self.context()?;
        self.drain(context);
        self.exchange_egl_images(false);
        if self.current_gl().is_ok_and(|gl| gl.share_group == share_group) {
            storage.delete();
        }
        self.destroy_own::<EglResource>(handle)
    }

    /// Gives GL what the device has written, and if GL has been waited for, the other way round too.
    pub fn exchange_egl_images(&mut self, gl_is_done: bool) {
        let resources: Vec<_> = self.objects.all::<EglResource>().map(|(.., resource)| resource.clone()).collect();
        for EglResource { share_group, storage, image: Image { span, .. }, agreed, .. } in resources {
            if !self.current_gl().is_ok_and(|gl| gl.share_group == share_group) {
                continue;
            }
            if !span.holds_the_same(&agreed) {
                self.tolerate(storage.write(&span));
            } else if gl_is_done {
                self.tolerate(storage.read(&span));
            }
            agreed.copy(0, &span, 0, span.len());
        }
    }

    fn egl_frame(&mut self, handle: Handle, index: u32, level: u32) -> Result<Frame> {
        const ARRAY: u32 = 0;
        let EglResource { image, array, .. } = self.own::<EglResource>(handle)?.clone();
        let array = self.lend_array(array, |image| image.level(level as usize)?.layer(index as usize))?;
        let colour_format = match image.channels() {
            1 => 0x09,
            2 => 0x11,
            4 => 0x0e,
            _ => return Err(NOT_SUPPORTED.into()),
        };
        Ok(Frame {
            arrays: [array, Handle::NULL, Handle::NULL],
            size: [image.layout.width as u32, image.layout.height as u32, 0],
            pitch: 0,
            planes: 1,
            channels: image.channels() as u32,
            frame_type: ARRAY,
            colour_format,
            element: image.element,
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsEGLRegisterImage(out: Out<Handle>, image: usize, flags: u32) -> Code {
    call("cuGraphicsEGLRegisterImage", |d| out.set(d.register_egl_image(image, flags)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsResourceGetMappedEglFrame(out: Out<Frame>, handle: Handle, index: u32, level: u32) -> Code {
    call("cuGraphicsResourceGetMappedEglFrame", |d| out.set(d.egl_frame(handle, index, level)?))
}
