//! A device with its probes, and a watch on what each call into the library does to GL.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use glshare::{Buffer, ErrorKind, Format, ImageDesc, Route, Routing, Texture};
use glshare_testkit::rig::Rig;

use super::{Features, Image, Pixels, Probe, Storage, gl_error};

/// Runs a call into the library, with whatever comes before and is checked after it.
type Watch = Box<dyn Fn(&mut dyn FnMut()) -> Result<()>>;

pub struct Lab<D: Probe> {
    pub device: D,
    pub stream: D::Stream,
    pub kernels: D::Kernels,
    pub features: Features,
    /// The route that the device is held to, if it is a rig's.
    route: Option<Route>,
    watch: Watch,
}

impl<D: Probe> Lab<D> {
    pub fn new(rig: &Rig<D>) -> Result<Self> {
        Ok(Self { route: Some(rig.route), ..Self::on(&rig.device, rig.stream())? })
    }

    /// Its watch checks that the library leaves no GL error.
    pub fn on(device: &D, stream: &D::Stream) -> Result<Self> {
        let watch = |call: &mut dyn FnMut()| {
            call();
            let error = gl_error();
            ensure!(error.is_none(), "it left GL error {error:x?}");
            Ok(())
        };
        let (kernels, features) = (device.kernels()?, Features::of(device.gl()));
        Ok(Self {
            device: device.clone(),
            stream: stream.clone(),
            kernels,
            features,
            route: None,
            watch: Box::new(watch),
        })
    }

    pub fn watched_by(self, watch: impl Fn(&mut dyn FnMut()) -> Result<()> + 'static) -> Self {
        Self { watch: Box::new(watch), ..self }
    }

    /// Makes a call into the library under the watch.
    pub fn call<T>(&self, what: &'static str, call: impl FnOnce() -> glshare::Result<T>) -> Result<T> {
        let (mut call, mut result) = (Some(call), None);
        let watched = (self.watch)(&mut || result = call.take().map(|call| call()));
        let value = result.context("the watch made no call")?.context(what)?;
        watched.context(what).map(|()| value)
    }

    /// A complete image of the app's own.
    pub fn image(&self, desc: &ImageDesc, storage: Storage) -> Result<Image> {
        Image::new(&self.features, desc, Pixels::of(desc.format), storage)
    }

    /// Whether both GL and the device have such images.
    pub fn holds(&self, desc: &ImageDesc) -> bool {
        self.features.holds(desc) && self.device.holds(desc)
    }

    /// Those of the formats that the device has images of.
    pub fn formats(&self, formats: &[Format]) -> Vec<Format> {
        formats.iter().copied().filter(|&format| self.device.holds(&ImageDesc::new_2d(1, 1, format))).collect()
    }

    /// Whether the route is known to refuse such an image, which the automatic choice must then carry.
    pub fn refuses(&self, desc: &ImageDesc) -> bool {
        self.route.is_some_and(|route| D::refuses(route, desc))
    }

    /// Shares an object on the lab's route. If that route refuses it, and `may_refuse` allows that, the automatic choice
    /// must carry it.
    pub fn share<T>(&self, may_refuse: bool, share: impl Fn(&D) -> glshare::Result<T>) -> glshare::Result<T> {
        match share(&self.device) {
            Err(error) if error.kind() == ErrorKind::Unsupported && may_refuse => {
                share(&self.device.with_routing(Routing::Auto))
            }
            shared => shared,
        }
    }

    /// An image of the library's, and the app's way to it.
    pub fn create(&self, desc: &ImageDesc) -> Result<(Texture<D>, Image)> {
        let texture = self.call("create", || self.share(self.refuses(desc), |device| device.create_texture(desc)))?;
        ensure!(texture.desc() == *desc, "it was made as a {}", texture.desc());
        let image = Image::of(&self.features, &texture);
        Ok((texture, image))
    }

    /// Registers an image in the way that this GL allows. The image must outlive the result.
    pub fn try_register(&self, image: &Image) -> glshare::Result<Texture<D>> {
        // SAFETY: the description is true. Cases change the storage only to see that the next map refuses it.
        self.share(self.refuses(&image.desc), |device| unsafe {
            if self.features.describes(image.desc.target) {
                device.register_texture(image.name, image.desc.target)
            } else {
                device.register_texture_as(image.name, &image.desc)
            }
        })
    }

    pub fn register(&self, image: &Image) -> Result<Texture<D>> {
        let texture = self.call("register", || self.try_register(image))?;
        ensure!(texture.desc() == image.desc, "it was taken for a {}", texture.desc());
        Ok(texture)
    }

    /// Registers bytes of a buffer, by the automatic choice if the device starts no range there on the lab's route.
    ///
    /// # Safety
    /// As for `Device::register_buffer_range`.
    pub unsafe fn register_range(&self, name: u32, bytes: Range<usize>) -> glshare::Result<Buffer<u32, D>> {
        // SAFETY: the caller's contract.
        let register = |device: &D| unsafe { device.register_buffer_range(name, bytes.clone()) };
        let refused = self.route == Some(Route::Registered) && !D::REGISTERS_RANGES;
        self.share(refused, register)
    }

    /// Maps an image for reading, and gives the bytes that the device finds in each level.
    pub fn device_reads(&self, texture: &mut Texture<D>) -> Result<Vec<Vec<u8>>> {
        let (levels, batch) = (texture.desc().levels, texture.read());
        let mut mapped = self.call("map to read", || self.device.map(batch, &self.stream))?;
        let view = mapped.views();
        let found = (0..levels).map(|level| D::read(self, &view.level(level)?)).collect();
        self.call("unmap after reading", || mapped.unmap())?;
        found
    }

    /// Drops an object under the watch.
    pub fn dispose<T>(&self, object: T) -> Result<()> {
        self.call("drop", || {
            drop(object);
            Ok(())
        })
    }
}
