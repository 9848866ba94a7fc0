//! Objects whose memory something else allocated. The core orders their hand-offs, and a bridge carries them out.

use std::cell::RefCell;
use std::rc::Rc;

use super::connection::{Connection, Link};
use super::{Device, Object};
use crate::backend::{Queue, Resident};
use crate::route::Route;
use crate::sys::gl::{Current, Fence, GlObject, PlaneTexture};
use crate::types::error::{Result, ensure};

pub(crate) trait Bridge {
    /// Checks that GL still has the textures.
    fn check_ready(&self, gl: Current<'_>, object: &GlObject) -> Result<()>;

    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// Readies the resident for work on `queue`. `device_gives` follows, even after a failure.
    fn device_takes(&mut self, gl: Current<'_>, resident: &mut Resident, writes: bool, queue: Queue) -> Result<()>;

    /// Ends the device's use. What was written is in the source when this returns.
    fn device_gives(&mut self, resident: &Resident, written: bool, queue: Queue) -> Result<()>;

    /// Shows GL what the device wrote.
    fn show(&mut self, gl: Current<'_>) -> Result<()>;
}

impl Object {
    pub(crate) fn bridged(
        device: &Device,
        object: GlObject,
        resident: Resident,
        bridge: Rc<RefCell<dyn Bridge>>,
        route: Route,
    ) -> Self {
        Self::of_others(device, object, Connection { resident, link: Link::Bridge(bridge), proxy: None }, route)
    }

    /// Keeps the texture that this object was made over, for as long as it lives.
    pub(crate) fn owning(mut self, texture: PlaneTexture) -> Self {
        self.imported = Some(texture);
        self
    }

    /// Checks that GL has the object, and can use it now.
    pub(crate) fn check_with_gl(&mut self) -> Result<()> {
        self.check_ready(self.device.gl.check()?)?;
        self.check_unmapped()
    }

    /// Blocks until neither the device nor GL has work left on the object.
    pub(crate) fn finish(&self) -> Result<()> {
        let gl = self.device.gl.check()?;
        ensure!(self.mapped.is_none(), StillMapped, "{} was left mapped: map it again to hand it back to GL", self.gl);
        self.check_ready(gl)?;
        self.device.finish_hand_offs()?;
        Fence::finish(gl)
    }
}
