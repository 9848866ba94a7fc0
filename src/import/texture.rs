//! Ordinary textures: made over an EGLImage, and exported as dma-bufs.

use std::cell::RefCell;
use std::ffi::c_void;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use super::{Fourcc, FrameDesc, Plane, Way};
use crate::backend::{Owned, Queue, Resident};
use crate::device::Device;
use crate::raw::{self, Bridge, Object};
use crate::route::Route;
use crate::share::{Shared, Texture};
use crate::sys::gl::{Current, Fence, GlObject, PlaneTexture, UploadCache};
use crate::types::error::{Result, ensure};
use crate::types::sealed::TOKEN;
use crate::types::shape::{ImageDesc, Shape, Target};

/// GL and the device both have the EGLImage. No driver orders their work, so the host waits for each in turn.
struct SharedImage {
    opened: Owned,
    uploads: UploadCache,
    acquired: bool,
}

impl Bridge for SharedImage {
    fn check_ready(&self, gl: Current<'_>, object: &GlObject) -> Result<()> {
        gl.check_unchanged(object)
    }

    fn device_takes(&mut self, gl: Current<'_>, resident: &mut Resident, _: bool, queue: Queue) -> Result<()> {
        Fence::finish(gl)?;
        resident.api.importer().acquire(Way::EglImage, self.opened.handle, queue).map(|()| self.acquired = true)
    }

    // Even a read is waited for, since GL may write next.
    fn device_gives(&mut self, resident: &Resident, written: bool, queue: Queue) -> Result<()> {
        if !std::mem::take(&mut self.acquired) {
            return Ok(());
        }
        resident
            .api
            .importer()
            .release(Way::EglImage, self.opened.handle, written, queue)
            .and(resident.api.drain(queue))
    }

    fn show(&mut self, gl: Current<'_>) -> Result<()> {
        self.uploads.forget(gl, &mut None);
        Ok(())
    }
}

/// # Safety
/// As for `Device::import_egl_image`.
pub(crate) unsafe fn over_egl_image(device: &raw::Device, image: *mut c_void, desc: &ImageDesc) -> Result<Object> {
    let (gl, api, shape) = (device.gl.check()?, &device.api, Shape::Image(*desc));
    ensure!(!image.is_null(), InvalidArgument, "the EGLImage is EGL_NO_IMAGE");
    gl.check_limits(&shape)?;
    let plain = desc.target == Target::Texture2D && desc.levels == 1;
    ensure!(plain, InvalidArgument, "an EGLImage is imported as a Texture2D with one level, not as a {desc}");
    let handles = [gl.egl_display()?.raw(), image as usize];
    // SAFETY: the caller's contract.
    let texture = unsafe { PlaneTexture::over(gl, handles[1], *desc, false) }?;
    let name = texture.public.name;
    let found =
        gl.checked("asking GL about an EGLImage", || gl.describe_image(name, desc.target, Some(desc), false))?;

    let shared = device.check_allows(Route::Registered).and_then(|()| {
        let object = GlObject::Image(found);
        ensure!(!object.is_read_only(), Unsupported, "it holds depth");
        // A driver may not see storage that GL has yet to make.
        Fence::finish(gl)?;
        // SAFETY: the caller's contract.
        let opened = Owned::new(api, unsafe { api.importer().open_image(handles, true) }?);
        let resident = Resident::new(api, shape, api.importer().image_as_texture(opened.handle, desc)?, Vec::new());
        let uploads = gl.checked("attaching an EGLImage", || UploadCache::new(gl, &object))?;
        let bridge = Rc::new(RefCell::new(SharedImage { opened, uploads, acquired: false }));
        Ok(Object::bridged(device, object, resident, bridge, Route::Registered))
    });
    let object = device.exporter.watch(shared).or_else(|why| {
        if !why.is_about_the_route() {
            return Err(why);
        }
        let side = api.api_name();
        device.log_once(log::Level::Info, format!("{side} takes an EGLImage as an ordinary texture: {why}"));
        Object::register_image(device, name, desc.target, Some(desc)).map_err(|error| {
            match error.is_about_the_route() {
                true => error.reworded(format!("{error} Not through the EGLImage: {why}.")),
                false => error,
            }
        })
    });
    Ok(object?.owning(texture))
}

impl<D: Device> Texture<D> {
    /// Level 0 of a 2D texture as a dma-buf, with a descriptor for each plane, where EGL has
    /// `EGL_MESA_image_dma_buf_export`. This waits for the work so far; later work is the caller's to order.
    pub fn export_dma_buf(&self) -> Result<(FrameDesc, Vec<OwnedFd>)> {
        let (object, desc) = (self.object(TOKEN), self.desc());
        ensure!(desc.target == Target::Texture2D, InvalidArgument, "only a Texture2D can be exported, not a {desc}");
        let hangs = object.device().gl.check()?.workarounds().hangs_after_exporting_imported_memory;
        ensure!(
            !(hangs && object.route() == Route::External && object.is_zero_copy()),
            Unsupported,
            "EGL cannot export a texture whose memory is Vulkan's: make it on another route than External"
        );
        object.finish()?;
        let (gl, size) = (object.device().gl.check()?, [desc.width, desc.height]);
        let buffer = gl.checked("exporting a texture", || gl.egl_display()?.export(self.gl_name(), size))?;
        // A driver may move the texels into memory that it can export.
        Fence::finish(gl)?;
        let [width, height] = buffer.size;
        let (fds, planes) = buffer.planes.into_iter().map(|(fd, offset, pitch)| (fd, Plane { offset, pitch })).unzip();
        let fourcc = Fourcc::from_drm_code(buffer.fourcc)?;
        Ok((FrameDesc { fourcc, width, height, planes, modifier: buffer.modifier }.checked()?, fds))
    }
}
