//! A shared buffer or image.

use std::alloc::Layout;
use std::ops::Range;

use super::{Access, AnyDevice, AnyStream, Transfer, View};
use crate::backend::Resident;
use crate::device::Device;
use crate::raw::{self};
use crate::route::{Purpose, Route, Routing};
use crate::share::Shared;
use crate::types::error::{Result, ensure, error};
use crate::types::sealed::{Sealed, TOKEN, Token};
use crate::types::shape::{ImageDesc, Shape, Target};

/// What an object holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// This many bytes.
    Buffer(usize),
    /// A texture or a renderbuffer.
    Texture(ImageDesc),
}

impl Kind {
    pub(super) fn of(shape: Shape) -> Self {
        match shape {
            Shape::Buffer(bytes) => Self::Buffer(bytes),
            Shape::Image(desc) => Self::Texture(desc),
        }
    }

    pub(super) fn shape(self) -> Shape {
        match self {
            Self::Buffer(bytes) => Shape::Buffer(bytes),
            Self::Texture(desc) => Shape::Image(desc),
        }
    }

    /// The size of all levels, tightly packed. It must be a kind that the library has given out.
    pub fn bytes(self) -> usize {
        self.shape().bytes()
    }

    /// The image, or an error that says that this is a buffer.
    pub fn desc(self) -> Result<ImageDesc> {
        match self {
            Self::Buffer(_) => Err(error!(InvalidArgument, "this needs a texture, and the object is a buffer")),
            Self::Texture(desc) => Ok(desc),
        }
    }

    /// A buffer has level 0 alone.
    pub(super) fn check_level(self, level: u32) -> Result<()> {
        if level == 0 { Ok(()) } else { self.desc()?.check_level(level) }
    }

    pub(super) fn check_resize(self, new: Self) -> Result<()> {
        let same = std::mem::discriminant(&self) == std::mem::discriminant(&new);
        ensure!(same, InvalidArgument, "a {} cannot become a {}", self.shape(), new.shape());
        Ok(())
    }
}

/// A [`Buffer`](crate::Buffer) of bytes or a [`Texture`](crate::Texture).
pub struct Object {
    pub(super) raw: raw::Object,
    /// The bytes of a registered buffer that were asked for, if not all.
    range: Option<Range<usize>>,
    /// That of its latest mapping.
    pub(super) stream: AnyStream,
}

impl Object {
    /// Makes a zeroed object.
    pub fn create(device: &AnyDevice, kind: Kind) -> Result<Self> {
        Ok(Self::wrap(raw::Object::create(device.core(TOKEN), &kind.shape(), Purpose::Mapping)?, TOKEN))
    }

    /// # Safety
    /// As for [`Device::register_buffer`].
    pub unsafe fn register_buffer(device: &AnyDevice, name: u32, range: Option<Range<usize>>) -> Result<Self> {
        let raw = raw::Object::register_buffer(device.core(TOKEN), name, range.clone(), Layout::new::<u8>())?;
        Ok(Self { range, ..Self::wrap(raw, TOKEN) })
    }

    /// # Safety
    /// As for [`Device::register_texture`], or with `expected` as for [`Device::register_texture_as`].
    pub unsafe fn register_texture(
        device: &AnyDevice,
        name: u32,
        target: Target,
        expected: Option<&ImageDesc>,
    ) -> Result<Self> {
        Ok(Self::wrap(raw::Object::register_image(device.core(TOKEN), name, target, expected)?, TOKEN))
    }

    /// A buffer from `make`, on the best route on which its memory stays valid between mappings, so that an address
    /// that is kept too long does no harm. With `own_memory`, `make` creates it, and so `External` is zero copy.
    pub fn lasting(device: &AnyDevice, own_memory: bool, make: impl Fn(&AnyDevice) -> Result<Self>) -> Result<Self> {
        let core = device.core(TOKEN);
        core.choose(if own_memory { Purpose::Pipelining } else { Purpose::Mapping }, |route| {
            let mut object = make(&device.with_routing(Routing::Only(route)))?;
            if !object.is_zero_copy() {
                core.allow_copy("the buffer is copied on this route")?;
            }
            // CUDA promises nothing of an unmapped pointer, so the driver is asked what it has done with one.
            if route == Route::Registered && device.cuda().is_some() {
                let mut batch = (&mut object.raw, Access::Read);
                core.acquire(&mut batch, core.queue)?;
                let start = batch.0.resident().memory.raw;
                core.release(&mut batch, core.queue).and(core.api.finish(Some(core.queue)))?;
                let kept = core.api.check_linear(start, object.kind().bytes()).is_ok();
                ensure!(kept, Unsupported, "this driver takes a buffer's memory away when it is unmapped");
            }
            Ok(object)
        })
    }

    /// The name that GL knows it by.
    pub fn gl_name(&self) -> u32 {
        self.raw.gl_object().name()
    }

    /// How it reaches the device.
    pub fn route(&self) -> Route {
        self.raw.route()
    }

    /// Whether the device works on GL's own storage.
    pub fn is_zero_copy(&self) -> bool {
        self.raw.is_zero_copy()
    }

    /// What it holds.
    pub fn kind(&self) -> Kind {
        Kind::of(self.raw.gl_object().shape())
    }

    /// What it is mapped for, if it is.
    pub fn access(&self) -> Option<Access> {
        self.raw.access()
    }

    /// The device's side of a mapped object.
    pub fn view(&self) -> Result<View<'_>> {
        let access = self.access().ok_or_else(|| error!(InvalidArgument, "{} is not mapped", self.raw.gl_object()))?;
        Ok(View::new(self.raw.resident(), self.stream, access.writes()))
    }

    pub(super) fn check_unmapped(&self) -> Result<()> {
        ensure!(self.access().is_none(), StillMapped, "{} is mapped: unmap it first", self.raw.gl_object());
        Ok(())
    }

    /// Writes one level, or a whole buffer, through GL.
    pub fn upload(&mut self, level: u32, bytes: &[u8]) -> Result<()> {
        self.check_unmapped().and(self.kind().check_level(level))?;
        self.raw.upload(level, bytes)
    }

    /// Reads one level, or a whole buffer, through GL.
    pub fn download(&self, level: u32, bytes: &mut [u8]) -> Result<()> {
        self.check_unmapped().and(self.kind().check_level(level))?;
        self.raw.download(level, bytes)
    }

    /// Maps the image, queues the transfer, and unmaps it. A mapped image stays so, and `stream` must be its mapping's.
    ///
    /// # Safety
    /// As for [`View::transfer`].
    pub unsafe fn transfer(&mut self, level: u32, transfer: &Transfer, stream: AnyStream) -> Result<()> {
        if self.access().is_some() {
            // SAFETY: the caller's contract.
            return unsafe { self.view()?.transfer(level, transfer, stream) };
        }
        let (device, desc) = (self.raw.device().clone(), self.kind().desc()?);
        let checked = transfer.check(&device.api, &desc, level)?;
        let mut batch = (&mut self.raw, transfer.access(&desc));
        device.acquire(&mut batch, stream.0)?;
        // SAFETY: the image is mapped, and the caller answers for the memory.
        match unsafe { checked.run(batch.0.resident(), stream.0) } {
            Ok(()) => device.release(&mut batch, stream.0),
            Err(error) => {
                device.cancel(&mut batch, stream.0);
                Err(error)
            }
        }
    }

    /// Replaces an object that the library made with a zeroed one. A failure keeps the old one.
    pub fn resize(&mut self, kind: Kind) -> Result<()> {
        self.check_unmapped().and(self.kind().check_resize(kind))?;
        self.raw = self.raw.resized(&kind.shape())?;
        Ok(())
    }

    /// Lets go of a registered object, so that the app can give it new storage.
    pub fn detach(&mut self) -> Result<()> {
        self.check_unmapped()?;
        self.raw.detach()
    }

    /// Registers the object again, as it is now.
    pub fn reattach(&mut self) -> Result<()> {
        self.detach()?;
        let (device, name) = (self.raw.device(), self.gl_name());
        self.raw = match self.kind() {
            Kind::Buffer(_) => raw::Object::register_buffer(device, name, self.range.clone(), Layout::new::<u8>()),
            Kind::Texture(desc) => raw::Object::register_image(device, name, desc.target, None),
        }?;
        Ok(())
    }
}

impl Sealed for Object {}
impl Shared for Object {
    type Device = AnyDevice;
    type View<'v> = View<'v>;
    type ViewMut<'v> = View<'v>;

    fn wrap(raw: raw::Object, _: Token) -> Self {
        Self { raw, range: None, stream: AnyStream::default() }
    }

    fn object(&self, _: Token) -> &raw::Object {
        &self.raw
    }

    fn object_mut(&mut self, _: Token) -> &mut raw::Object {
        &mut self.raw
    }

    fn view<'v>(resident: &'v Resident, stream: &'v AnyStream, _: Token) -> View<'v> {
        View::new(resident, *stream, false)
    }

    fn view_mut<'v>(resident: &'v Resident, stream: &'v AnyStream, _: Token) -> View<'v> {
        View::new(resident, *stream, true)
    }
}
