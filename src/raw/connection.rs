//! Connects a GL object to a device by one route.

use super::Device;
use crate::backend::{Handle, Resident};
use crate::route::Route;
use crate::route::external::Pair;
use crate::route::registered::Registration;
use crate::route::staged::Staging;
use crate::sys::gl::{Copier, Created, Current, GlObject, UploadCache};
use crate::types::error::{Result, error};
use crate::types::shape::{Shape, Target};

pub(super) enum Link {
    Registered(Registration),
    External(Pair),
    Staged(Staging),
    #[cfg(import)]
    Bridge(std::rc::Rc<std::cell::RefCell<dyn super::Bridge>>),
    /// During `respecify`, and after one that failed.
    Detached,
}

/// An object of our own that the route carries in place of one that it cannot. GL copies between the two.
pub(super) struct Proxy {
    pub(super) copier: Copier,
    pub(super) created: Created,
}

/// The fields are in the order of destruction: accessors, then the link, then what the link refers to.
pub(super) struct Connection {
    pub(super) resident: Resident,
    pub(super) link: Link,
    pub(super) proxy: Option<Proxy>,
}

impl Connection {
    /// Makes a new object and connects it.
    pub(super) fn create(gl: Current<'_>, device: &Device, shape: &Shape, route: Route) -> Result<(Created, Self)> {
        let importable = !matches!(shape, Shape::Image(desc) if desc.target == Target::Renderbuffer);
        if route == Route::External && importable {
            let (gl_half, mut objects, ticket) = device.exporter.slot(gl, &device.api, &[*shape])?;
            let (device_half, mut residents) = ticket.open(&device.api)?;
            let (created, resident) =
                objects.pop().zip(residents.pop()).ok_or_else(|| error!(Driver, "an empty slot"))?;
            let link = Link::External(Pair::new(gl_half, device_half, UploadCache::new(gl, &created.object)?));
            return Ok((created, Self { resident, link, proxy: None }));
        }
        if route == Route::Registered {
            device.api.can_register()?;
        }
        let created = gl.create(shape)?;
        let connection = Self::adopt(gl, device, &created.object, route)?;
        Ok((created, connection))
    }

    /// Connects an object that exists.
    pub(super) fn adopt(gl: Current<'_>, device: &Device, object: &GlObject, route: Route) -> Result<Self> {
        let (api, shape) = (&device.api, object.shape());
        let uploads = !matches!(object, GlObject::Image(image) if !image.takes_uploads(gl.caps().es));
        let (resident, link) = match route {
            _ if object.is_read_only() => {
                return Self::by_proxy(gl, device, object, route, "depth and multisample images");
            }
            Route::External => {
                return Self::by_proxy(gl, device, object, route, "objects that Vulkan did not allocate");
            }
            Route::Staged if !uploads => {
                return Self::by_proxy(gl, device, object, route, "images that take no uploads");
            }
            Route::Staged => Staging::with_memory(gl, api, shape, device.queue)
                .map(|(staging, memory)| (memory, Link::Staged(staging)))?,
            Route::Registered => {
                api.can_register()?;
                let registration = gl.checked("registering", || Registration::new(gl, api, object, device.queue))?;
                (Resident::new(api, shape, Handle::NOTHING, Vec::new()), Link::Registered(registration))
            }
        };
        Ok(Self { resident, link, proxy: None })
    }

    fn by_proxy(gl: Current<'_>, device: &Device, object: &GlObject, route: Route, what: &str) -> Result<Self> {
        device.allow_copy(format_args!("{what} are copied by GL"))?;
        let stand_in = match object {
            GlObject::Buffer(_) => object.shape(),
            GlObject::Image(image) => Shape::Image(image.stand_in()),
        };
        let (created, mut connection) = Self::create(gl, device, &stand_in, route)?;
        // The first copy is made now, while GL's errors can still be looked at.
        let copier = Copier::new(gl, &created.object, object).and_then(|mut copier| {
            gl.checked(format_args!("copying {object}"), || copier.copy(gl, object, &created.object))?;
            Ok(copier)
        })?;
        connection.resident.shape = object.shape();
        connection.proxy = Some(Proxy { copier, created });
        Ok(connection)
    }

    pub(super) fn detached(device: &Device, shape: Shape) -> Self {
        Self {
            resident: Resident::new(&device.api, shape, Handle::NOTHING, Vec::new()),
            link: Link::Detached,
            proxy: None,
        }
    }

    /// The GL object that the link carries, for the app's `object`.
    pub(super) fn carried(&self, object: &GlObject) -> GlObject {
        self.proxy.as_ref().map_or(*object, |proxy| proxy.created.object)
    }
}
