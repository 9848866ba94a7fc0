//! An imported frame: its two sides, and the shared object that they make.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use super::choice::route_of;
use super::device_side::{Common, DeviceSide};
use super::gl_side::GlSide;
use super::memory::Memory;
use super::mirror::Mirror;
use super::{FrameDesc, FrameTexture, Source, Way};
use crate::backend::{Queue, Resident};
use crate::device::Device;
use crate::raw::{self, Access, Bridge, Object};
use crate::route::Route;
use crate::share::{Batch, BufferView, BufferViewMut, Reading, Writing};
use crate::sys::gl::{Current, GlObject};
use crate::types::error::{Result, ensure};
use crate::types::sealed::Token;

/// The fields are in the order of destruction.
struct Sides {
    device_side: DeviceSide,
    common: Common,
}

impl Bridge for Sides {
    fn check_ready(&self, gl: Current<'_>, _: &GlObject) -> Result<()> {
        self.common.gl_side.textures.iter().try_for_each(|texture| texture.check_alive(gl))
    }

    fn check_writable(&self) -> Result<()> {
        let memory = &self.common.memory;
        ensure!(memory.writable, InvalidArgument, "the source of the {} is read-only: map it with `read`", memory.desc);
        ensure!(
            self.device_side.writable,
            Unsupported,
            "the device's way to the {} cannot write that buffer: map it with `read`",
            memory.desc
        );
        Ok(())
    }

    fn device_takes(&mut self, gl: Current<'_>, resident: &mut Resident, writes: bool, queue: Queue) -> Result<()> {
        self.common.gl_side.before_device(gl, writes)?;
        self.device_side.take(gl, &mut self.common, resident, writes, queue)
    }

    fn device_gives(&mut self, resident: &Resident, written: bool, queue: Queue) -> Result<()> {
        self.device_side.give(&mut self.common, resident, written, queue)
    }

    fn show(&mut self, gl: Current<'_>) -> Result<()> {
        let Common { gl_side, mirror, memory } = &mut self.common;
        gl_side.refresh(gl, memory, mirror)
    }
}

/// A frame in memory that something else allocated, which GL samples as textures and the device `D` maps as bytes.
///
/// For each new frame in the same memory: [`finish`](Self::finish), let the producer write, and
/// [`refresh`](Self::refresh). Dropping it waits for the device's last use of it.
pub struct Imported<D> {
    object: Object,
    sides: Rc<RefCell<Sides>>,
    view: FrameDesc,
    textures: Vec<FrameTexture>,
    gl_way: Way,
    device_way: Way,
    device: PhantomData<D>,
}

impl<D: Device> Imported<D> {
    pub(crate) fn new(device: &raw::Device, source: Source) -> Result<Self> {
        let (gl, memory, mut mirror) = (device.gl.check()?, Memory::new(source)?, Mirror::default());
        let (gl_way, gl_side) = GlSide::new(gl, device, &memory, &mut mirror)?;
        let (view, first) = (memory.view.clone(), gl_side.textures[0].object());
        let textures = gl_side.textures.iter().map(|texture| texture.public).collect();
        let mut common = Common { gl_side, mirror, memory };
        let (device_way, resident, device_side) = device.exporter.watch(DeviceSide::new(gl, device, &mut common))?;
        let route = route_of(if gl_way == Way::Copy { gl_way } else { device_way });
        let sides = Rc::new(RefCell::new(Sides { device_side, common }));
        let object = Object::bridged(device, first, resident, sides.clone(), route);
        Ok(Self { object, sides, view, textures, gl_way, device_way, device: PhantomData })
    }

    /// Where the planes are in a mapping's view. That is where they are in the source, unless they are in different
    /// buffers or are not linear. Bytes outside their rows are unspecified.
    pub fn desc(&self) -> &FrameDesc {
        &self.view
    }

    /// A texture for each plane, which samples as RGBA, R or RG whatever the order of its bytes. Where EGL takes NV12
    /// only as a whole, there is one external texture, which samples as RGB.
    pub fn textures(&self) -> &[FrameTexture] {
        &self.textures
    }

    /// How GL reaches it.
    pub fn gl_way(&self) -> Way {
        self.gl_way
    }

    /// How the device reaches it.
    pub fn device_way(&self) -> Way {
        self.device_way
    }

    /// `Staged` if the host copies it for either side, and otherwise `Registered`.
    pub fn route(&self) -> Route {
        self.object.route()
    }

    /// Whether both GL and the device work on the source's own memory.
    pub fn is_zero_copy(&self) -> bool {
        self.gl_way.is_zero_copy() && self.device_way.is_zero_copy()
    }

    /// Says that the source holds a new frame, complete. GL's copy, if it has one, is made now, and the device's at the
    /// next map.
    pub fn refresh(&mut self) -> Result<()> {
        self.object.check_with_gl()?;
        let mut sides = self.sides.borrow_mut();
        (sides.common.mirror.is_fresh, sides.device_side.is_fresh) = (false, false);
        sides.show(self.object.device().gl.check()?)
    }

    /// Blocks until GL and the device have done all that is queued, so that the producer may have the memory back.
    pub fn finish(&self) -> Result<()> {
        self.object.finish()
    }

    /// For a mapping in which the device only reads it.
    pub fn read(&mut self) -> Reading<'_, Self> {
        Reading(self)
    }

    /// For a mapping in which the device may write it. The unmap blocks until that has reached the source and GL.
    pub fn read_write(&mut self) -> Writing<'_, Self> {
        Writing(self, Access::ReadWrite)
    }
}

macro_rules! batches {
    ($($batch:ident as $access:ident lends $view:ident: $wrap:expr;)+) => {$(
        impl<D: Device> Batch<D> for $batch<'_, Imported<D>> {
            type Views<'v> = $view<'v, u8, D> where Self: 'v;

            fn visit(&mut self, visitor: &mut dyn FnMut(&mut Object, Access), _: Token) {
                visitor(&mut self.0.object, Access::$access);
            }

            fn views<'v>(&'v mut self, stream: &'v D::Stream, _: Token) -> Self::Views<'v> {
                $wrap(BufferView::new(self.0.object.resident(), stream))
            }
        }
    )+};
}

batches! {
    Reading as Read lends BufferView: std::convert::identity;
    Writing as ReadWrite lends BufferViewMut: BufferViewMut;
}

impl<D: Device> fmt::Debug for Imported<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Imported")
            .field("desc", &self.view)
            .field("textures", &self.textures)
            .field("gl_way", &self.gl_way)
            .field("device_way", &self.device_way)
            .finish()
    }
}
