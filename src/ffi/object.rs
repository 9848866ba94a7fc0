//! A shared buffer or image whose mappings span calls. What the typed API rules out with borrows is refused here.

use std::alloc::Layout;
use std::ops::Range;

use super::device::{AnyDevice, AnyStream};
use super::kind::Kind;
use super::view::{View, plan};
use crate::engine::transfer::Transfer;
use crate::engine::{self, Access, Batch, Purpose};
use crate::types::{ImageDesc, Result, Route, Routing, Target, ensure, error};

/// A [`Buffer`](crate::Buffer) of bytes or a [`Texture`](crate::Texture).
pub struct Object(pub(super) engine::Object);

impl Object {
    /// Makes a zeroed object.
    pub fn create(device: &AnyDevice, kind: Kind) -> Result<Self> {
        engine::Object::create(&device.core, &kind.shape(), Purpose::Mapping).map(Self)
    }

    /// # Safety
    /// As for [`Device::register_buffer`](crate::Device::register_buffer).
    pub unsafe fn register_buffer(device: &AnyDevice, name: u32, range: Option<Range<usize>>) -> Result<Self> {
        engine::Object::register_buffer(&device.core, name, range, Layout::new::<u8>()).map(Self)
    }

    /// # Safety
    /// As for [`Device::register_texture`](crate::Device::register_texture), or with `expected` as for [`Device::register_texture_as`](crate::Device::register_texture_as).
    pub unsafe fn register_texture(
        device: &AnyDevice,
        name: u32,
        target: Target,
        expected: Option<&ImageDesc>,
    ) -> Result<Self> {
        engine::Object::register_image(&device.core, name, target, expected).map(Self)
    }

    /// Has `make` make a buffer on the best route on which its memory stays valid between mappings, so that an address
    /// which is kept too long does no harm. `own_memory` says that `make` creates the buffer, and does not register it.
    pub fn lasting(device: &AnyDevice, own_memory: bool, make: impl Fn(&AnyDevice) -> Result<Self>) -> Result<Self> {
        // `External` is zero copy only for a buffer that the library creates.
        let (core, purpose) = (&device.core, if own_memory { Purpose::Pipelining } else { Purpose::Mapping });
        let (_, object) = core.chooser.route(purpose, |route| {
            let mut object = make(&device.with_routing(Routing::Only(route)))?;
            if !object.is_zero_copy() {
                core.chooser.allow_copy("the buffer is copied on this route")?;
            }
            // CUDA promises nothing about a pointer after its unmap, so the driver is asked whether one is still valid.
            if route == Route::Registered && device.cuda().is_some() {
                object.0.while_mapped(Access::Read, core.own_queue(), |_| Ok(()))?;
                core.backend.wait_queue(core.own_queue())?;
                let kept = core.backend.check_reachable(object.0.memory().address, object.kind().bytes()).is_ok();
                ensure!(kept, Unsupported, "this driver takes a buffer's memory away when it is unmapped");
            }
            Ok(object)
        })?;
        Ok(object)
    }

    /// The name that GL knows it by.
    pub fn gl_name(&self) -> u32 {
        self.0.gl_name()
    }

    /// How it reaches the device.
    pub fn route(&self) -> Route {
        self.0.route()
    }

    /// Whether the device works on GL's own storage.
    pub fn is_zero_copy(&self) -> bool {
        self.0.is_zero_copy()
    }

    /// What it holds.
    pub fn kind(&self) -> Kind {
        // An imported frame is textures to GL, and a buffer to the device.
        Kind::of(if self.0.is_frame() { self.0.memory().shape } else { self.0.shape() })
    }

    /// What it is mapped for, if it is.
    pub fn access(&self) -> Option<Access> {
        self.0.mapping().map(|(access, _)| access)
    }

    /// The device's side of a mapped object.
    pub fn view(&self) -> Result<View<'_>> {
        let (access, queue) =
            self.0.mapping().ok_or_else(|| error!(InvalidArgument, "{} is not mapped: map it first", self.0))?;
        Ok(View::new(self.0.memory(), queue, access.writes()))
    }

    /// Fails if the object is mapped.
    pub fn check_unmapped(&self) -> Result<()> {
        ensure!(self.access().is_none(), StillMapped, "{} is mapped: unmap it first", self.0);
        Ok(())
    }

    fn check_gl_can_transfer(&self, level: u32) -> Result<()> {
        ensure!(!self.0.is_frame(), InvalidArgument, "an imported frame has no upload or download: map it instead");
        self.check_unmapped().and(self.kind().check_level(level))
    }

    /// Writes one level, or a whole buffer, through GL.
    pub fn upload(&mut self, level: u32, bytes: &[u8]) -> Result<()> {
        self.check_gl_can_transfer(level)?;
        self.0.upload(level, bytes)
    }

    /// Reads one level, or a whole buffer, through GL.
    pub fn download(&self, level: u32, bytes: &mut [u8]) -> Result<()> {
        self.check_gl_can_transfer(level)?;
        self.0.download(level, bytes)
    }

    /// Maps the object, queues the transfer, and unmaps it. A mapped object stays so, and `stream` must be its mapping's.
    ///
    /// # Safety
    /// As for [`View::transfer`].
    pub unsafe fn transfer(&mut self, level: u32, transfer: &Transfer, stream: AnyStream) -> Result<()> {
        if self.access().is_some() {
            // SAFETY: the caller's contract.
            return unsafe { self.view()?.transfer(level, transfer, stream) };
        }
        let plan = plan(self.0.memory(), level, transfer)?;
        // SAFETY: the plan is for this object, and the caller vouches for the transfer's memory.
        unsafe { self.0.transfer(&plan, stream.0) }
    }

    /// Replaces an object that the library made with a zeroed one. A failure keeps the old one.
    pub fn resize(&mut self, kind: Kind) -> Result<()> {
        self.check_unmapped().and(self.kind().check_resize(kind))?;
        self.0.resize(&kind.shape())
    }

    /// Whether the app made the GL object.
    pub fn is_registered(&self) -> bool {
        self.0.is_registered()
    }

    /// For a buffer that the library made: makes one of another size, which starts with the same bytes.
    pub fn resized_copy(&mut self, bytes: usize) -> Result<Self> {
        self.check_unmapped().and_then(|()| self.0.resized_copy(bytes)).map(Self)
    }

    /// For the whole of an app's buffer: gives it new storage under the same name, which starts with the same bytes.
    pub fn reallocate(&mut self, bytes: usize) -> Result<()> {
        self.check_unmapped().and_then(|()| self.0.reallocate(bytes))
    }

    /// Fails if `generate_mipmaps` would refuse the object.
    pub fn check_mipmaps(&self) -> Result<()> {
        self.check_unmapped().and_then(|()| self.0.with_mipmaps().map(drop))
    }

    /// Has GL compute a texture's lower mip levels from level 0.
    pub fn generate_mipmaps(&mut self) -> Result<()> {
        self.check_unmapped().and_then(|()| self.0.generate_mipmaps())
    }

    /// Lets go of a registered object, so that the app can give it new storage.
    pub fn detach(&mut self) -> Result<()> {
        self.check_unmapped()?;
        self.0.detach()
    }

    /// Registers the object again, as it is now.
    pub fn reattach(&mut self) -> Result<()> {
        self.detach().and_then(|()| self.0.attach())
    }
}

impl AnyDevice {
    /// Hands objects to the device, each with its access.
    pub fn acquire<'a>(
        &self,
        stream: AnyStream,
        objects: impl IntoIterator<Item = (&'a mut Object, Access)>,
    ) -> Result<()> {
        self.core.map(&mut to_map(objects)?, stream.0)
    }

    /// Hands mapped objects back to GL. They may have been mapped in one batch or in several.
    pub fn release<'a>(&self, stream: AnyStream, objects: impl IntoIterator<Item = &'a mut Object>) -> Result<()> {
        self.core.unmap(&mut to_unmap(&self.core, objects)?, stream.0)
    }
}

/// A batch of objects that are not mapped.
pub(super) fn to_map<'a>(objects: impl IntoIterator<Item = (&'a mut Object, Access)>) -> Result<Batch<'a>> {
    let mut batch = Batch::new();
    for (object, access) in objects {
        object.check_unmapped()?;
        batch.add(&mut object.0, access);
    }
    Ok(batch)
}

/// A batch of objects that are mapped, and are this device's.
pub(super) fn to_unmap<'a>(
    device: &engine::Device,
    objects: impl IntoIterator<Item = &'a mut Object>,
) -> Result<Batch<'a>> {
    let mut batch = Batch::new();
    for object in objects {
        object.0.check_made_by(device).and_then(|()| object.view().map(drop))?;
        batch.add(&mut object.0, Access::Read);
    }
    Ok(batch)
}
