//! A texture over an EGLImage that the device has opened too. The host waits for each side before the other's turn.

use super::link::{Imported, ImportedObject};
use crate::engine::connection::Connection;
use crate::engine::route::phases::Setup;
use crate::hal::{DeviceMemory, Queue};
use crate::sys::gl::{Current, Fence, GlObject};
use crate::types::{Result, ensure};

struct SharedImage {
    texture: GlObject,
}

/// Connects `texture`, whose storage is `image`: the EGL display, then the EGLImage.
///
/// # Safety
/// The image must outlive the result.
pub(in crate::engine) unsafe fn connect(setup: Setup<'_>, texture: GlObject, image: [usize; 2]) -> Result<Connection> {
    let Setup { gl, backend, .. } = setup;
    ensure!(!texture.is_depth_or_multisample(), Unsupported, "it holds depth");
    // A driver may not see storage that GL has yet to make.
    Fence::finish(gl)?;
    // SAFETY: the caller keeps the image alive.
    let memory = unsafe { backend.importer().open_as_texture(image, &texture.shape().image()) }?;
    let memory = DeviceMemory::new(backend, texture.shape(), memory)?;
    Ok(Connection::new(texture, memory, Imported(Box::new(SharedImage { texture }))))
}

impl ImportedObject for SharedImage {
    fn check_ready(&self, gl: Current<'_>, object: &GlObject) -> Result<()> {
        gl.check_unchanged(object)
    }

    fn acquire_on_device(&mut self, gl: Current<'_>, memory: &mut DeviceMemory, _: bool, queue: Queue) -> Result<()> {
        Fence::finish(gl)?;
        memory.memory.begin_use(queue)
    }

    /// Even a read is waited for, because GL may write the image next.
    fn release_from_device(&mut self, memory: &DeviceMemory, written: bool, queue: Queue) -> Result<()> {
        memory.memory.end_use(written, queue).and(memory.backend.drain(queue))
    }

    fn update_gl(&mut self, gl: Current<'_>) -> Result<()> {
        gl.drop_host_copies(std::iter::once(self.texture));
        Ok(())
    }
}
