//! A shared buffer or image: how it is made, checked, read and written through GL, and freed.

use std::alloc::Layout;
use std::ops::Range;

use super::choice::Purpose;
use super::connection::{Batch, Connection, Link};
use super::device::Device;
use super::state::Access;
use crate::hal::{DeviceMemory, Queue};
use crate::sys::gl::{Copier, Current, Fence, GlImage, GlObject, OwnedObject};
use crate::types::{ImageDesc, Result, Route, Shape, Target, ensure, error, lock, report};

/// Where an object's GL storage came from, which decides how it can be replaced.
pub(super) enum Origin {
    /// The library made it, and deletes it with this value.
    Library {
        _storage: OwnedObject,
        purpose: Purpose,
    },
    /// The app's buffer: the bytes that were asked for if not all, and the size and alignment of its elements.
    AppBuffer {
        range: Option<Range<usize>>,
        element: Layout,
    },
    AppImage,
    /// An EGLImage. This keeps the library's texture over it.
    #[cfg(import)]
    EglImage {
        _texture: crate::sys::gl::PlaneTexture,
    },
    /// A frame that something else allocated.
    #[cfg(import)]
    Frame(std::sync::Arc<super::route::imported::frame::FrameInfo>),
}

/// A GL object that a device can use. Dropping it waits for the last use of it.
pub struct Object {
    /// This comes first because it must be destroyed before the storage in `origin`.
    pub(super) connection: Connection,
    pub(super) origin: Origin,
    pub(super) device: Device,
    pub(super) route: Route,
}

/// The link of an object between `detach` and a successful `attach`. No route takes it for its own.
struct Detached;

impl Link for Detached {
    fn check_ready(&self, _: Current<'_>, object: &GlObject) -> Result<()> {
        Err(error!(
            ObjectChanged,
            "the new storage of {object} is not shared, as the last `respecify` or attach failed or is still to come: call it again"
        ))
    }
}

impl<'a> Batch<'a> {
    pub(crate) fn add(&mut self, object: &'a mut Object, access: Access) {
        self.push(&mut object.connection, access);
    }
}

impl Object {
    /// Makes a zeroed object on the best route for its purpose.
    pub(crate) fn create(device: &Device, shape: &Shape, purpose: Purpose) -> Result<Self> {
        device.check_limits(&[*shape], 1)?;
        device.chooser.route(purpose, |route| Self::create_on(device, shape, route, purpose)).map(|(_, object)| object)
    }

    /// Makes a zeroed object on one route. The shape must be within GL's limits.
    pub(super) fn create_on(device: &Device, shape: &Shape, route: Route, purpose: Purpose) -> Result<Self> {
        let gl = device.gl.check()?;
        let (_storage, mut connection) = device.connect_new(gl, shape, route)?;
        connection.note_gl_write(gl);
        Ok(Self { connection, origin: Origin::Library { _storage, purpose }, device: device.clone(), route })
    }

    /// Shares the app's buffer, or a range of its bytes. `element` is the size and alignment of what it holds.
    pub(crate) fn register_buffer(
        device: &Device,
        name: u32,
        range: Option<Range<usize>>,
        element: Layout,
    ) -> Result<Self> {
        Self::register(device, Origin::AppBuffer { range: range.clone(), element }, |gl| {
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

    /// Shares the app's texture or renderbuffer, which must be `expected` if that is given.
    pub(crate) fn register_image(
        device: &Device,
        name: u32,
        target: Target,
        expected: Option<&ImageDesc>,
    ) -> Result<Self> {
        let complete = device.backend.info().needs_complete_textures;
        let describe = |gl: Current<'_>| {
            let image = gl.describe_image(name, target, expected, complete)?;
            gl.make_levels_resident(&image);
            Ok(GlObject::Image(image))
        };
        Self::register(device, Origin::AppImage, describe)
    }

    fn register(
        device: &Device,
        origin: Origin,
        describe: impl FnOnce(Current<'_>) -> Result<GlObject>,
    ) -> Result<Self> {
        let gl = device.gl.check()?;
        let object = gl.checked("asking GL about an object", || describe(gl))?;
        let (route, connection) = device.chooser.route(Purpose::Mapping, |route| device.connect(gl, &object, route))?;
        Ok(Self { connection, origin, device: device.clone(), route })
    }

    /// Lets go of the app's object, so that the app can give it new storage.
    pub(crate) fn detach(&mut self) -> Result<()> {
        self.check_not_imported()?;
        let object = self.connection.object;
        ensure!(
            !matches!(self.origin, Origin::Library { .. }),
            InvalidArgument,
            "the library made {object}, and its storage is fixed: resize it instead"
        );
        self.device.gl.check()?;
        self.wait_until_unused();
        self.connection = Connection::new(object, DeviceMemory::absent(&self.device.backend, object.shape()), Detached);
        Ok(())
    }

    /// Shares a detached object again, with the storage that it has now.
    pub(crate) fn attach(&mut self) -> Result<()> {
        let (device, name) = (&self.device, self.gl_name());
        *self = match &self.origin {
            Origin::AppBuffer { range, element } => Self::register_buffer(device, name, range.clone(), *element),
            _ => Self::register_image(device, name, self.shape().image().target, None),
        }?;
        Ok(())
    }

    /// Detaches the app's object, runs `change`, and attaches the object again.
    pub(crate) fn respecify<R>(&mut self, change: impl FnOnce() -> R) -> Result<R> {
        self.detach()?;
        let changed = change();
        self.attach().map(|()| changed)
    }

    /// Replaces an object that the library made with a zeroed one of another shape. A failure keeps the old one.
    pub(crate) fn resize(&mut self, shape: &Shape) -> Result<()> {
        self.check_not_imported()?;
        let Origin::Library { purpose, .. } = self.origin else {
            return Err(error!(
                InvalidArgument,
                "{} is the app's own: give it new storage inside `respecify` (in C, between detach and attach)",
                self.connection.object
            ));
        };
        *self = Self::create(&self.device, shape, purpose)?;
        Ok(())
    }

    fn check_not_imported(&self) -> Result<()> {
        #[cfg(import)]
        ensure!(
            !matches!(self.origin, Origin::EglImage { .. } | Origin::Frame(_)),
            InvalidArgument,
            "the storage of {} is {}: import another",
            self.connection.object,
            if self.frame().is_some() { "an imported frame" } else { "an EGLImage" }
        );
        Ok(())
    }

    pub(crate) fn gl_name(&self) -> u32 {
        self.connection.object.name()
    }

    pub(crate) fn shape(&self) -> Shape {
        self.connection.object.shape()
    }

    pub(crate) fn route(&self) -> Route {
        self.route
    }

    pub(crate) fn is_zero_copy(&self) -> bool {
        #[cfg(import)]
        if let Some(frame) = self.frame() {
            return frame.gl_way.is_zero_copy() && frame.device_way.is_zero_copy();
        }
        self.route != Route::Staged && self.connection.proxy.is_none()
    }

    /// The device's side, which may be used only while the object is mapped.
    pub(crate) fn memory(&self) -> &DeviceMemory {
        &self.connection.memory
    }

    /// Maps the object, runs `work`, and unmaps it. If `work` fails, nothing that it wrote is carried back.
    pub(crate) fn while_mapped(
        &mut self,
        access: Access,
        queue: Queue,
        work: impl FnOnce(&DeviceMemory) -> Result<()>,
    ) -> Result<()> {
        let Self { connection, device, .. } = self;
        device.map(&mut Batch::of(connection, access), queue)?;
        let done = work(&connection.memory);
        let batch = &mut Batch::of(connection, access);
        done.inspect_err(|_| device.cancel(batch, queue)).and_then(|()| device.unmap(batch, queue))
    }

    /// Checks what a map would check first, so that the caller's memory is not lent to a queue that cannot be used.
    pub(crate) fn check_queue(&self, queue: Queue) -> Result<()> {
        self.device.gl.check().and_then(|_| self.device.backend.check_queue(queue))
    }

    /// The image, ready for GL's use, if the device is the CPU and GL can move it from or to the host's memory directly.
    pub(super) fn image_for_host_calls(&mut self, write: bool) -> Result<Option<GlImage>> {
        let (true, GlObject::Image(image)) = (self.device.backend.info().is_host, self.connection.object) else {
            return Ok(None);
        };
        let is_staged = self.check_not_imported().is_ok() && self.connection.proxy.is_none();
        if !is_staged || !self.device.gl.check()?.has_host_calls(&image, write) {
            return Ok(None);
        }
        self.check_with_gl()?;
        self.device.wait_for_other_context(self.device.gl.check()?, &self.connection).map(|()| Some(image))
    }

    /// Checks that GL has the object and can use it now.
    pub(super) fn check_with_gl(&mut self) -> Result<()> {
        self.connection.link.check_ready(self.device.gl.check()?, &self.connection.object)?;
        self.device.recover_if_mapped(&mut self.connection)
    }

    pub(super) fn check_not_left_mapped(&self) -> Result<()> {
        let Connection { object, state, .. } = &self.connection;
        ensure!(!state.is_mapped(), StillMapped, "{object} was left mapped: map it again to hand it back to GL");
        Ok(())
    }

    /// Writes one level, or a whole buffer, through GL.
    pub(crate) fn upload(&mut self, level: u32, bytes: &[u8]) -> Result<()> {
        self.connection.check_writable()?;
        self.check_with_gl()?;
        self.through_gl(true, |gl, object| gl.upload(object, level, bytes))?;
        self.device.gl.check().map(|gl| self.connection.note_gl_write(gl))
    }

    /// Reads one level, or a whole buffer, through GL.
    pub(crate) fn download(&self, level: u32, bytes: &mut [u8]) -> Result<()> {
        self.check_not_left_mapped()?;
        self.through_gl(false, |gl, object| gl.download(object, level, bytes))
    }

    /// Has GL fill another object of the same kind and format from this one. An image is stretched to fit.
    pub(super) fn stretch_into(&self, to: &Self) -> Result<()> {
        let (gl, from, to) = (self.device.gl.check()?, &self.connection.object, &to.connection.object);
        self.check_not_left_mapped().and_then(|()| gl.check_unchanged(from))?;
        self.device.wait_for_other_context(gl, &self.connection)?;
        gl.checked(format_args!("copying {from}"), || Copier::new(gl, to, from)?.stretch(gl, from, to))
    }

    /// Runs an upload or a download on the object, or on a temporary copy of it if it takes none directly.
    fn through_gl(&self, write: bool, transfer: impl FnOnce(Current<'_>, &GlObject) -> Result<()>) -> Result<()> {
        let (gl, object) = (self.device.gl.check()?, &self.connection.object);
        gl.check_unchanged(object).and_then(|()| self.device.wait_for_other_context(gl, &self.connection))?;
        if !write {
            self.device.wait_for_handoffs()?;
        }
        gl.checked(format_args!("transferring {object}"), || match object {
            GlObject::Image(image) if image.is_multisample() || (write && !image.takes_uploads(gl.caps().es)) => {
                let plain = gl.create(&Shape::Image(image.proxy_desc()))?;
                let mut copier = Copier::new(gl, &plain.object, object)?;
                copier.copy(gl, object, &plain.object)?;
                transfer(gl, &plain.object)?;
                if write { copier.copy(gl, &plain.object, object) } else { Ok(()) }
            }
            _ => transfer(gl, object),
        })
    }

    /// Blocks until the connection can be destroyed.
    fn wait_until_unused(&mut self) {
        let Self { connection, device, .. } = self;
        if connection.state.is_mapped() && device.gl.if_current().is_some() {
            let released = device.unmap(&mut Batch::of(connection, Access::Read), device.own_queue());
            report("handing back an object that was left mapped", released);
        }
        if connection.state.is_in_device_use() {
            report("ending the device's use", device.abandon(connection));
        }
        let finished = lock(&device.handoffs).progress.wait(connection.last_use);
        let finished = finished.and_then(|()| match device.gl.if_current() {
            Some(gl) if connection.link.must_outlive_gl_work() => {
                device.wait_for_handoffs()?;
                device.take_back(gl, connection);
                Fence::new(gl).wait(gl)
            }
            _ => Ok(()),
        });
        report("waiting for an object's last use", finished);
    }
}

/// What `ffi` needs, since its mappings span calls.
#[cfg(feature = "dynamic")]
impl Object {
    /// What the object is mapped for and on which queue, if it is mapped.
    pub(crate) fn mapping(&self) -> Option<(Access, Queue)> {
        self.connection.state.access().map(|access| (access, self.connection.queue))
    }

    pub(crate) fn is_frame(&self) -> bool {
        #[cfg(import)]
        return self.frame().is_some();
        #[cfg(not(import))]
        false
    }

    pub(crate) fn check_made_by(&self, device: &Device) -> Result<()> {
        device.check_owns(&self.connection)
    }
}

/// The object as messages name it, such as "texture 7".
impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.connection.object.fmt(f)
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        self.wait_until_unused();
    }
}
