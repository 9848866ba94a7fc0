//! A shared buffer or image: its making, its use through GL, and its end.

use std::ops::Range;

use super::connection::{Connection, Link};
use super::progress::Mark;
use super::{Access, Device};
use crate::backend::Resident;
use crate::route::external::Convoy;
use crate::route::{Purpose, Route};
use crate::sys::gl::{Copier, Created, Current, Fence, GlObject};
use crate::types::error::{Result, ensure, error, report};
use crate::types::shape::{ImageDesc, Shape, Target};

pub struct Object {
    pub(super) connection: Connection,
    created: Option<Created>,
    /// Our texture over the app's EGLImage.
    #[cfg(import)]
    pub(super) imported: Option<crate::sys::gl::PlaneTexture>,
    pub(super) gl: GlObject,
    pub(super) device: Device,
    purpose: Purpose,
    /// This lives here and not in a guard, so that forgetting the guard cannot hide it.
    pub(super) mapped: Option<Access>,
    pub(super) last_use: Mark,
    route: Route,
}

impl Object {
    pub(crate) fn create(device: &Device, shape: &Shape, purpose: Purpose) -> Result<Self> {
        let gl = device.gl.check()?;
        gl.check_limits(shape)?;
        let made =
            device.choose(purpose, |route| Connection::create(gl, device, shape, route).map(|made| (route, made)));
        let (route, (created, connection)) = device.exporter.watch(made)?;
        let mut this = Self::of_others(device, created.object, connection, route);
        (this.created, this.purpose) = (Some(created), purpose);
        Ok(this)
    }

    /// `element` is the size and alignment of what the buffer holds.
    pub(crate) fn register_buffer(
        device: &Device,
        name: u32,
        range: Option<Range<usize>>,
        element: std::alloc::Layout,
    ) -> Result<Self> {
        Self::register(device, |gl| {
            let buffer = gl.describe_buffer(name, range)?;
            let (offset, bytes, size, align) = (buffer.offset, buffer.bytes, element.size(), element.align());
            ensure!(
                bytes.is_multiple_of(size),
                InvalidArgument,
                "{bytes} bytes of buffer {name} are not a whole number of {size}-byte elements: register a range that is"
            );
            ensure!(
                offset.is_multiple_of(align),
                InvalidArgument,
                "byte {offset} of buffer {name} is not aligned to {align}, as its elements must be"
            );
            Ok(GlObject::Buffer(buffer))
        })
    }

    pub(crate) fn register_image(
        device: &Device,
        name: u32,
        target: Target,
        expected: Option<&ImageDesc>,
    ) -> Result<Self> {
        let complete = device.api.needs_complete_textures();
        Self::register(device, |gl| gl.describe_image(name, target, expected, complete).map(GlObject::Image))
    }

    fn register(device: &Device, describe: impl FnOnce(Current<'_>) -> Result<GlObject>) -> Result<Self> {
        let gl = device.gl.check()?;
        let object = gl.checked("asking GL about an object", || describe(gl))?;
        let made = device
            .choose(Purpose::Mapping, |route| Connection::adopt(gl, device, &object, route).map(|made| (route, made)));
        let (route, connection) = device.exporter.watch(made)?;
        Ok(Self::of_others(device, object, connection, route))
    }

    /// Over storage that the library did not make.
    pub(super) fn of_others(device: &Device, gl: GlObject, connection: Connection, route: Route) -> Self {
        Self {
            connection,
            created: None,
            #[cfg(import)]
            imported: None,
            gl,
            device: device.clone(),
            purpose: Purpose::Mapping,
            mapped: None,
            last_use: Mark::default(),
            route,
        }
    }

    /// Lets go of the app's object while `change` gives it new storage, then takes what `register` makes of it.
    pub(crate) fn respecify<R>(
        &mut self,
        change: impl FnOnce() -> R,
        register: impl FnOnce(&Device) -> Result<Self>,
    ) -> Result<R> {
        self.detach()?;
        let changed = change();
        *self = register(&self.device)?;
        Ok(changed)
    }

    /// Lets go of the app's object.
    pub(crate) fn detach(&mut self) -> Result<()> {
        self.check_not_imported()?;
        ensure!(
            self.created.is_none(),
            InvalidArgument,
            "the library made {}, and its storage is fixed: resize it instead",
            self.gl
        );
        self.device.gl.check()?;
        self.settle();
        self.connection = Connection::detached(&self.device, self.gl.shape());
        Ok(())
    }

    fn check_not_imported(&self) -> Result<()> {
        #[cfg(import)]
        ensure!(self.imported.is_none(), InvalidArgument, "the storage of {} is an EGLImage: import another", self.gl);
        Ok(())
    }

    /// A new object like this one, but of another shape.
    pub(crate) fn resized(&self, shape: &Shape) -> Result<Self> {
        self.check_not_imported()?;
        ensure!(
            self.created.is_some(),
            InvalidArgument,
            "{} is the app's own: give it new storage inside `respecify` (in C, between detach and attach)",
            self.gl
        );
        Self::create(&self.device, shape, self.purpose)
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn gl_object(&self) -> &GlObject {
        &self.gl
    }

    pub(crate) fn route(&self) -> Route {
        self.route
    }

    #[cfg(feature = "dynamic")]
    pub(crate) fn access(&self) -> Option<Access> {
        self.mapped
    }

    pub(crate) fn is_zero_copy(&self) -> bool {
        self.route != Route::Staged && self.connection.proxy.is_none()
    }

    /// The device's side. Its memory is valid only while the object is mapped.
    pub(crate) fn resident(&self) -> &Resident {
        &self.connection.resident
    }

    /// Checks that GL has the object. If not, this hands it back before it fails.
    pub(super) fn check_unmapped(&mut self) -> Result<()> {
        if self.mapped.is_some() {
            self.recover()?;
            return Err(error!(
                StillMapped,
                "{} was left mapped, because its guard was forgotten or its unmap failed. GL has it back now: try again",
                self.gl
            ));
        }
        Ok(())
    }

    /// Checks that the object is connected, and is what it was.
    pub(super) fn check_ready(&self, gl: Current<'_>) -> Result<()> {
        ensure!(
            !matches!(self.connection.link, Link::Detached),
            ObjectChanged,
            "the new storage of {} is not shared, as the last `respecify` or attach failed or is still to come: call it again",
            self.gl
        );
        #[cfg(import)]
        if let Link::Bridge(bridge) = &self.connection.link {
            return bridge.borrow().check_ready(gl, &self.gl);
        }
        gl.check_unchanged(&self.gl)
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        #[cfg(import)]
        if let Link::Bridge(bridge) = &self.connection.link {
            bridge.borrow().check_writable()?;
        }
        ensure!(
            !self.gl.is_read_only(),
            InvalidArgument,
            "{} has depth or several samples, so it can only be read",
            self.gl
        );
        Ok(())
    }

    /// Ends a mapping whose queue is not known, and may be gone.
    fn recover(&mut self) -> Result<()> {
        let device = self.device.clone();
        device.exporter.watch(device.api.finish(None))?;
        device.release(&mut (self, Access::Read), device.queue)
    }

    /// Writes one level, or a whole buffer, through GL.
    pub(crate) fn upload(&mut self, level: u32, bytes: &[u8]) -> Result<()> {
        self.check_writable()?;
        self.check_ready(self.device.gl.check()?)?;
        self.check_unmapped()?;
        self.through_gl(true, |gl, object| gl.upload(object, level, bytes))
    }

    /// Reads one level, or a whole buffer, through GL.
    pub(crate) fn download(&self, level: u32, bytes: &mut [u8]) -> Result<()> {
        ensure!(self.mapped.is_none(), StillMapped, "{} was left mapped: map it again to hand it back to GL", self.gl);
        self.through_gl(false, |gl, object| gl.download(object, level, bytes))
    }

    /// Runs a transfer on the object, or on a temporary copy if it takes none directly.
    fn through_gl(&self, write: bool, transfer: impl FnOnce(Current<'_>, &GlObject) -> Result<()>) -> Result<()> {
        let gl = self.device.gl.check()?;
        gl.check_unchanged(&self.gl)?;
        if !write {
            self.device.finish_hand_offs()?;
        }
        gl.checked(format_args!("transferring {}", self.gl), || match &self.gl {
            GlObject::Image(image) if image.is_multisample() || (write && !image.takes_uploads(gl.caps().es)) => {
                let plain = gl.create(&Shape::Image(image.stand_in()))?;
                let mut copier = Copier::new(gl, &plain.object, &self.gl)?;
                copier.copy(gl, &self.gl, &plain.object)?;
                transfer(gl, &plain.object)?;
                if write { copier.copy(gl, &plain.object, &self.gl) } else { Ok(()) }
            }
            object => transfer(gl, object),
        })
    }

    /// Waits until neither side uses the connection.
    fn settle(&mut self) {
        if self.mapped.is_some() {
            report("handing back an object that was left mapped", self.recover());
            self.mapped = None;
            // If GL's context was not current, the device still has it. OpenCL hangs on freeing what it still owns.
            if let Link::External(pair) = &mut self.connection.link {
                let (api, queue) = (&self.device.api, self.device.queue);
                let given = Convoy::default().device_gives(api, |visit: &mut dyn FnMut(&mut _)| visit(pair), queue);
                report("ending the device's use", given.and(api.finish(Some(queue))));
            }
            #[cfg(import)]
            if let Link::Bridge(bridge) = &self.connection.link {
                let (api, queue) = (&self.device.api, self.device.queue);
                let given = api.finish(None).and(bridge.borrow_mut().device_gives(self.resident(), false, queue));
                report("ending the device's use", given.and(api.finish(Some(queue))));
            }
        }
        let device = self.device.clone();
        let finished = device.progress.borrow_mut().finish(self.last_use);
        // GL keeps its own objects alive for the work that it has queued, but promises nothing for imported ones.
        let finished = device.exporter.watch(finished).and_then(|()| match (self.route, device.gl.check()) {
            (Route::External, Ok(gl)) => device.finish_hand_offs().and_then(|()| {
                device.take_back(gl, &mut (self, Access::Read));
                Fence::new(gl).wait(gl)
            }),
            _ => Ok(()),
        });
        report("waiting for an object's last use", finished);
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        self.settle();
    }
}
