//! Connects a GL object to a device by one given route, through a proxy if the route cannot carry the object itself.

use super::connection::{Connection, Proxy};
use super::device::Device;
use super::route::{external, registered, staged};
use crate::sys::gl::{Copier, Current, GlObject, OwnedObject};
use crate::types::{Result, Route, Shape, Target};

impl Device {
    /// Makes a new, zeroed GL object and connects it.
    pub(super) fn connect_new(
        &self,
        gl: Current<'_>,
        shape: &Shape,
        route: Route,
    ) -> Result<(OwnedObject, Connection)> {
        let is_renderbuffer = shape.image().target == Target::Renderbuffer;
        match route {
            // GL cannot make a renderbuffer in imported memory.
            Route::External if !is_renderbuffer => {
                return external::create(self.setup(gl), shape)
                    .and_then(|made| self.prepare_external(&[*shape]).map(|()| made));
            }
            // A device that has no interop is found out before any storage is allocated.
            Route::Registered => _ = self.backend.registrar()?,
            _ => {}
        }
        let created = gl.create(shape)?;
        let connection = self.connect(gl, &created.object, route)?;
        Ok((created, connection))
    }

    /// Connects a GL object that exists.
    pub(super) fn connect(&self, gl: Current<'_>, object: &GlObject, route: Route) -> Result<Connection> {
        let takes_uploads = !matches!(object, GlObject::Image(image) if !image.takes_uploads(gl.caps().es));
        let needs_proxy = match route {
            _ if object.is_depth_or_multisample() => "depth and multisample images",
            Route::External => "objects that Vulkan did not allocate",
            Route::Staged if !takes_uploads => "images that take no uploads",
            Route::Staged => return staged::connect(self.setup(gl), object),
            Route::Registered => {
                self.backend.registrar()?;
                let insists = self.chooser.leaves_no_way_to_copy();
                registered::check_driver_sees_the_same_bytes(self.setup(gl), object, insists)?;
                return registered::connect(self.setup(gl), object);
            }
        };
        self.chooser.allow_copy(format_args!("{needs_proxy} are copied by GL"))?;
        self.connect_through_proxy(gl, object, route)
    }

    fn connect_through_proxy(&self, gl: Current<'_>, object: &GlObject, route: Route) -> Result<Connection> {
        let shape = match object {
            GlObject::Buffer(_) => object.shape(),
            GlObject::Image(image) => Shape::Image(image.proxy_desc()),
        };
        let (created, mut connection) = self.connect_new(gl, &shape, route)?;
        // The first copy is made now, because GL's errors are looked at only during set-up.
        let mut copier = Copier::new(gl, &created.object, object)?;
        gl.checked(format_args!("copying {object}"), || copier.copy(gl, object, &created.object))?;
        (connection.object, connection.memory.shape) = (*object, object.shape());
        connection.proxy = Some(Proxy { copier, created });
        Ok(connection)
    }

    /// Makes a new GL object that frames are copied into or out of, from or to memory that the caller has.
    ///
    /// The third result says that the route copies anyway, so that the caller should lend the connection its memory for
    /// each hand-off. Otherwise the caller copies between its memory and the mapped object.
    pub(super) fn connect_for_copies(
        &self,
        gl: Current<'_>,
        shape: &Shape,
        route: Route,
    ) -> Result<(OwnedObject, Connection, bool)> {
        if route != Route::Staged {
            return self.connect_new(gl, shape, route).map(|(created, connection)| (created, connection, false));
        }
        let created = gl.create(shape)?;
        let connection = staged::connect_without_memory(self.setup(gl), &created.object)?;
        Ok((created, connection, true))
    }
}
