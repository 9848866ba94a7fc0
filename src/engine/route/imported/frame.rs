//! An imported frame: GL's side and the device's side of it, over one source.

use super::desc::FrameDesc;
use super::device_side::{Common, DeviceSide};
use super::gl_side::GlSide;
use super::link::{Imported, ImportedObject};
use super::memory::Memory;
use super::mirror::Mirror;
use super::source::Source;
use crate::engine::choice::Chooser;
use crate::engine::connection::Connection;
use crate::engine::route::phases::Setup;
use crate::hal::{DeviceMemory, Queue, Way};
use crate::sys::gl::{Current, FrameTexture, GlObject};
use crate::types::{Result, ensure};

/// What the app may ask about an imported frame. None of it ever changes.
pub struct FrameInfo {
    /// The frame as the device sees it.
    pub view: FrameDesc,
    /// A texture for each plane, or one external texture for all.
    pub textures: Vec<FrameTexture>,
    /// How GL reaches the frame.
    pub gl_way: Way,
    /// How the device reaches the frame.
    pub device_way: Way,
}

/// The fields are in the order of destruction.
struct Frame {
    device_side: DeviceSide,
    common: Common,
}

// SAFETY: the pointers inside are addresses of the frame's memory and of its `AHardwareBuffer`, which are valid on every
// thread. The memory is read and written only through `&mut Frame`.
unsafe impl Send for Frame {}
// SAFETY: as for `Send`.
unsafe impl Sync for Frame {}

/// Finds each side's best way to the source, and connects the frame as a buffer of bytes.
pub(in crate::engine) fn connect(
    setup: Setup<'_>,
    chooser: &Chooser,
    source: Source,
) -> Result<(Connection, FrameInfo)> {
    let (memory, mut mirror) = (Memory::new(source)?, Mirror::default());
    let (gl_way, gl_side) = GlSide::new(setup.gl, chooser, &memory, &mut mirror)?;
    let (view, first) = (memory.view.clone(), gl_side.textures[0].object());
    let textures = gl_side.textures.iter().map(|texture| texture.public).collect();
    let mut common = Common { gl_side, mirror, memory };
    let (device_way, (buffer, device_side)) = DeviceSide::new(setup, chooser, &mut common)?;
    let link = Imported(Box::new(Frame { device_side, common }));
    Ok((Connection::new(first, buffer, link), FrameInfo { view, textures, gl_way, device_way }))
}

impl ImportedObject for Frame {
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

    fn acquire_on_device(
        &mut self,
        gl: Current<'_>,
        buffer: &mut DeviceMemory,
        writes: bool,
        queue: Queue,
    ) -> Result<()> {
        self.common.gl_side.wait_before_device_use(gl, writes)?;
        self.device_side.acquire(gl, &mut self.common, buffer, writes, queue)
    }

    fn release_from_device(&mut self, buffer: &DeviceMemory, written: bool, queue: Queue) -> Result<()> {
        self.device_side.release(&mut self.common, buffer, written, queue)
    }

    fn update_gl(&mut self, gl: Current<'_>) -> Result<()> {
        let Common { gl_side, mirror, memory } = &mut self.common;
        gl_side.refresh(gl, memory, mirror)
    }

    fn invalidate(&mut self) {
        (self.common.mirror.is_fresh, self.device_side.is_fresh) = (false, false);
    }
}
