//! Shared objects over memory that something else allocated, and the export of a texture to something else.

use std::any::Any;
use std::ffi::c_void;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use super::device::Device;
use super::object::{Object, Origin};
pub use super::route::imported::desc::{Fourcc, FrameDesc};
pub use super::route::imported::frame::FrameInfo;
pub use super::route::imported::source::Source;
use super::route::imported::{Imported, egl_image, frame};
use crate::hal::{Plane, Way};
use crate::sys::gl::{Fence, GlObject, PlaneTexture};
use crate::types::{ImageDesc, Result, Route, Shape, Target, ensure};

impl Object {
    /// Imports a frame, which the device maps as a buffer of bytes.
    pub(crate) fn import_frame(device: &Device, source: Source) -> Result<(Self, Arc<FrameInfo>)> {
        let (connection, info) = frame::connect(device.setup(device.gl.check()?), &device.chooser, source)?;
        let route = if info.gl_way == Way::Copy { Route::Staged } else { info.device_way.route() };
        let info = Arc::new(info);
        Ok((Self { connection, origin: Origin::Frame(info.clone()), device: device.clone(), route }, info))
    }

    /// What is known about the object if it is an imported frame.
    pub(crate) fn frame(&self) -> Option<&FrameInfo> {
        if let Origin::Frame(info) = &self.origin { Some(info) } else { None }
    }

    /// Makes a texture whose storage is an EGLImage. If the device cannot open the image, it takes the ordinary routes.
    ///
    /// # Safety
    /// As for `Device::import_egl_image`.
    pub(crate) unsafe fn import_egl_image(device: &Device, image: *mut c_void, desc: &ImageDesc) -> Result<Self> {
        let gl = device.gl.check()?;
        ensure!(!image.is_null(), InvalidArgument, "the EGLImage is EGL_NO_IMAGE");
        gl.check_limits(&Shape::Image(*desc))?;
        let plain = desc.target == Target::Texture2D && desc.levels == 1;
        ensure!(plain, InvalidArgument, "an EGLImage is imported as a Texture2D with one level, not as a {desc}");
        let handles = [gl.egl_display()?.raw(), image as usize];
        // SAFETY: the caller promises a live image of this display.
        let texture = unsafe { PlaneTexture::over(gl, handles[1], *desc, false) }?;
        let name = texture.public.name;
        let found =
            gl.checked("asking GL about an EGLImage", || gl.describe_image(name, desc.target, Some(desc), false))?;

        let route = Route::Registered;
        // SAFETY: the caller promises that the image outlives the object.
        let open = |()| unsafe { egl_image::connect(device.setup(gl), GlObject::Image(found), handles) };
        let mut object = match device.chooser.allow_route(route).and_then(open) {
            Ok(connection) => Self { connection, origin: Origin::AppImage, device: device.clone(), route },
            Err(why) if why.is_route_specific() => {
                let message = format!("{} takes an EGLImage as an ordinary texture: {why}", device.backend.info().api);
                device.chooser.log_once(log::Level::Info, message);
                Self::register_image(device, name, desc.target, Some(desc)).map_err(|error| {
                    match error.is_route_specific() {
                        true => error.reworded(format!("{error} Not through the EGLImage: {why}.")),
                        false => error,
                    }
                })?
            }
            Err(error) => return Err(error),
        };
        object.origin = Origin::EglImage { _texture: texture };
        Ok(object)
    }

    /// Notes that an imported frame's source holds a new frame, and updates GL's copy if it has one.
    pub(crate) fn refresh(&mut self) -> Result<()> {
        self.check_with_gl()?;
        let Some(Imported(frame)) = (&mut *self.connection.link as &mut dyn Any).downcast_mut() else { return Ok(()) };
        frame.invalidate();
        frame.update_gl(self.device.gl.check()?)
    }

    /// Blocks until neither the device nor GL has work left on the object.
    pub(crate) fn wait_idle(&self) -> Result<()> {
        let gl = self.device.gl.check()?;
        self.check_not_left_mapped()?;
        self.connection.link.check_ready(gl, &self.connection.object)?;
        self.device.wait_for_handoffs()?;
        Fence::finish(gl)
    }

    /// Exports level 0 of a 2D texture as a dma-buf, with a descriptor for each plane.
    pub(crate) fn export_dma_buf(&self) -> Result<(FrameDesc, Vec<OwnedFd>)> {
        let desc @ ImageDesc { width, height, .. } = self.shape().image();
        ensure!(desc.target == Target::Texture2D, InvalidArgument, "only a Texture2D can be exported, not a {desc}");
        let gl = self.device.gl.check()?;
        let is_vulkans = self.route == Route::External && self.is_zero_copy();
        ensure!(
            !(is_vulkans && gl.workarounds().hangs_after_exporting_imported_memory),
            Unsupported,
            "EGL cannot export a texture whose memory is Vulkan's: make it on another route than External"
        );
        self.wait_idle()?;
        let buffer = gl.checked("exporting a texture", || gl.egl_display()?.export(self.gl_name(), [width, height]))?;
        // A driver may move the texels into memory that it can export.
        Fence::finish(gl)?;
        let (fds, planes) = buffer.planes.into_iter().map(|(fd, offset, pitch)| (fd, Plane { offset, pitch })).unzip();
        let fourcc = Fourcc::from_drm_code(buffer.fourcc)?;
        Ok((FrameDesc { fourcc, width, height, planes, modifier: buffer.modifier }.checked()?, fds))
    }
}
