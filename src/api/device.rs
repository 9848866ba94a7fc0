//! The `Device` trait: everything that a program can make, and the call that maps.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use super::batch::{Batch, Shared};
use super::buffer::Buffer;
use super::frame::Matcher;
#[cfg(import)]
use super::import::{self, Imported};
use super::mapping::Mapping;
use super::ping_pong::PingPong;
use super::ring::{Contents, Delivery, Receiver, Sender};
use super::texture::Texture;
use crate::engine::ring::Direction;
use crate::engine::{self, Object, Purpose};
use crate::hal::{Backend, Queue};
use crate::sys::gl::Gl;
use crate::types::{ImageDesc, Result, Routing, Sealed, Shape, TOKEN, Target, Token};

/// A compute API paired with a [`Gl`]. A clone is another handle to the same device.
///
/// A device and all that it makes can go to any thread, and be dropped anywhere. A call that does any work needs that GL
/// context to be current there, or one that shares with it. Making and dropping objects may block; mapping and unmapping on a
/// zero-copy route do not.
///
/// Code that is generic over the device runs on CUDA, OpenCL and the CPU alike:
///
/// ```
/// use glshare::{Device, Format, Headless, Host, ImageDesc, Texture};
///
/// fn grey<D: Device>(device: &D, stream: &D::Stream) -> glshare::Result<Texture<D>> {
///     let mut texture = device.create_texture(&ImageDesc::new_2d(64, 64, Format::Rgba8))?;
///     texture.clear([0.5, 0.5, 0.5, 1.0], stream)?;
///     Ok(texture)
/// }
///
/// let context = Headless::new()?;
/// grey(&Host::new(context.gl())?, &())?;
/// # Ok::<(), glshare::Error>(())
/// ```
///
/// # Errors
/// Making an object gives `InvalidArgument` for a size beyond GL's limits, `OutOfMemory` if there is no room, and
/// `Unsupported` if no route that is allowed can carry it. Registering gives `InvalidObject` too, for a name that is not
/// what it was said to be. After any of these, nothing has changed.
pub trait Device: Sealed + Clone + Send + Sync + 'static {
    /// What orders the device's work: `Arc<CudaStream>` for CUDA, `Arc<CommandQueue>` for OpenCL, and `()` for the CPU,
    /// which works at once.
    type Stream: Clone + Send + Sync + 'static;

    #[doc(hidden)]
    fn core(&self, _: Token) -> &engine::Device;
    #[doc(hidden)]
    fn with_core(&self, core: engine::Device, _: Token) -> Self;
    #[doc(hidden)]
    fn queue(stream: &Self::Stream, _: Token) -> Queue;
    /// The back end of a process that has a stream and no GL.
    #[doc(hidden)]
    fn backend_of(stream: &Self::Stream, _: Token) -> Result<Arc<dyn Backend>>;

    /// The compute API, as messages name it: "CUDA", "OpenCL" or "Host".
    fn api(&self) -> &'static str {
        self.core(TOKEN).backend.info().api
    }

    /// The name of the GPU or processor.
    fn name(&self) -> &str {
        &self.core(TOKEN).backend.info().name
    }

    /// The GL context that the device was made with.
    fn gl(&self) -> &Gl {
        self.core(TOKEN).gl.as_gl()
    }

    /// A handle to the same device that makes its objects on other routes. They can share a batch with this one's.
    fn with_routing(&self, routing: Routing) -> Self {
        self.with_core(self.core(TOKEN).with_routing(routing), TOKEN)
    }

    /// Makes the host wait for the device's work on each map, step or ring slot before it begins the next. This holds for
    /// every handle to the device and all that they have made, and is off at first.
    ///
    /// Turn it on if your work forks to a second CUDA stream and joins back by events, as many libraries do inside.
    /// Without it, NVIDIA's driver loses a whole time slice, about 2 ms, in every hand-off of such a program.
    fn set_paced(&self, paced: bool) {
        self.core(TOKEN).paced.store(paced, Relaxed);
    }

    /// Makes a GL buffer of `len` zeroed elements.
    fn create_buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T, Self>> {
        let object = Object::create(self.core(TOKEN), &Shape::of::<T>(len)?, Purpose::Mapping)?;
        Ok(Buffer::wrap(object))
    }

    /// Makes a zeroed GL texture or renderbuffer. A texture clamps to its edges, and filters linearly where its format
    /// allows.
    fn create_texture(&self, desc: &ImageDesc) -> Result<Texture<Self>> {
        let object = Object::create(self.core(TOKEN), &Shape::Image(*desc), Purpose::Mapping)?;
        Ok(Texture::wrap(object))
    }

    /// Shares the app's own buffer. Dropping the result does not delete it.
    ///
    /// # Safety
    /// Until the result is dropped, the app must not delete the buffer or give it new storage, except inside
    /// [`Buffer::respecify`]. A deletion or a new size is caught at the next map, but new storage of the same size
    /// cannot be seen. Two registrations of the same bytes must not be mapped at once.
    unsafe fn register_buffer<T: Pod>(&self, name: u32) -> Result<Buffer<T, Self>> {
        Buffer::register(self.core(TOKEN), name, None)
    }

    /// Shares a range of the bytes of the app's own buffer. GL must not use any of the buffer while it is mapped.
    ///
    /// # Safety
    /// As for [`register_buffer`](Self::register_buffer).
    unsafe fn register_buffer_range<T: Pod>(&self, name: u32, bytes: Range<usize>) -> Result<Buffer<T, Self>> {
        Buffer::register(self.core(TOKEN), name, Some(bytes))
    }

    /// Shares the app's own texture or renderbuffer, with every mip level that it has from level 0 on. Dropping the
    /// result does not delete it.
    ///
    /// # Safety
    /// Until the result is dropped, the app must not delete the image or give it new storage, except inside
    /// [`Texture::respecify`]. A deletion or a new size or format is caught at the next map, but new storage of the
    /// same kind cannot be seen. Two registrations of the same image must not be mapped at once.
    unsafe fn register_texture(&self, name: u32, target: Target) -> Result<Texture<Self>> {
        Object::register_image(self.core(TOKEN), name, target, None).map(Texture::wrap)
    }

    /// As [`register_texture`](Self::register_texture), but an error unless the image is exactly `desc`. This is the
    /// only way on GLES 3.0, which cannot be asked about a texture.
    ///
    /// # Safety
    /// As for `register_texture`. On GLES 3.0 nothing can be checked: `desc` must be true, and the internal format
    /// must be the one that [`Format`](crate::Format) names.
    unsafe fn register_texture_as(&self, name: u32, desc: &ImageDesc) -> Result<Texture<Self>> {
        Object::register_image(self.core(TOKEN), name, desc.target, Some(desc)).map(Texture::wrap)
    }

    /// Imports a frame that something else allocated, by the best ways that work for GL and for the device. With
    /// [`Routing::ZeroCopy`] it is an error unless both work in place.
    #[cfg(import)]
    fn import(&self, source: import::Source) -> Result<Imported<Self>> {
        Imported::new(self.core(TOKEN), source)
    }

    /// Makes a 2D texture whose storage is an `EGLImage`. A device that can opens the image itself, and then each map
    /// waits for GL and each unmap for the device. Otherwise it takes the ordinary routes.
    ///
    /// # Safety
    /// `image` must be null, which is an error, or an image of the context's display that outlives the result. It must
    /// be `desc`, with red first in memory; GLES 3.0 cannot check that. Nothing else may use it while it is mapped.
    #[cfg(import)]
    unsafe fn import_egl_image(&self, image: *mut std::ffi::c_void, desc: &ImageDesc) -> Result<Texture<Self>> {
        // SAFETY: the caller's contract.
        unsafe { Object::import_egl_image(self.core(TOKEN), image, desc) }.map(Texture::wrap)
    }

    /// Hands a batch of objects from GL to the device, in one driver call, for work on `stream`. That work sees all
    /// that GL has been told to do so far. GL must not use the objects until the mapping ends.
    ///
    /// Use the stream that runs the kernels: a view on any other is ordered correctly, but slowly.
    ///
    /// # Errors
    /// It gives `InvalidStream` for a stream of another context or one that is being captured, `ObjectChanged` if the app
    /// has deleted an object or changed its storage, and `StillMapped` once after a mapping was forgotten. After a failure,
    /// GL has every object of the batch.
    fn map<'a, B: Batch<Self>>(&'a self, batch: B, stream: &'a Self::Stream) -> Result<Mapping<'a, Self, B>> {
        Mapping::new(self.core(TOKEN), batch, stream)
    }

    /// Makes a [`PingPong`] of zeroed textures. `depth` is the most frames that the device may compute for one round trip:
    /// 2 or more, and faster with more.
    fn create_ping_pong(&self, desc: &ImageDesc, depth: usize) -> Result<PingPong<Texture<Self>>> {
        PingPong::new(self.core(TOKEN), vec![Shape::Image(*desc)], depth)
    }

    /// Makes a [`PingPong`] of buffers of `len` zeroed elements.
    fn create_buffer_ping_pong<T: Pod>(&self, len: usize, depth: usize) -> Result<PingPong<Buffer<T, Self>>> {
        PingPong::new(self.core(TOKEN), vec![Shape::of::<T>(len)?], depth)
    }

    /// Makes a [`PingPong`] whose frame `O` is a tuple or an array of textures and buffers, which all share one round trip.
    /// The textures of `O` are those of `contents` in order, and so are its buffers.
    ///
    /// ```
    /// use glshare::ring::Contents;
    /// use glshare::{Buffer, Device, Format, Headless, Host, ImageDesc, PingPong, Texture};
    ///
    /// let context = Headless::new()?;
    /// let host = Host::new(context.gl())?;
    /// let contents = Contents::new().texture(ImageDesc::new_2d(64, 64, Format::Rgba8)).buffer::<[f32; 2]>(1000);
    /// let mut frames: PingPong<(Texture<Host>, Buffer<[f32; 2], Host>)> = host.create_ping_pong_of(&contents, 4)?;
    /// frames.advance(&(), |(_, last_points), (mut picture, mut points)| {
    ///     for (point, [x, y]) in points.as_mut_slice().iter_mut().zip(last_points.as_slice()) {
    ///         *point = [x + 0.01, *y];
    ///     }
    ///     picture.clear([0.0, 0.0, 0.2, 1.0])
    /// })?;
    /// let (picture, points) = frames.front();
    /// // Draw with picture.gl_name() and points.gl_name() here.
    /// # Ok::<(), glshare::Error>(())
    /// ```
    fn create_ping_pong_of<O: Shared<Device = Self>>(&self, contents: &Contents, depth: usize) -> Result<PingPong<O>> {
        PingPong::new(self.core(TOKEN), Matcher::shapes::<O>(contents)?, depth)
    }

    /// Makes a [`ring`](crate::ring) of `depth` slots that the device fills, on `stream`, and GL uses. `P` is each frame's payload.
    fn ring_to_gl<P: Send + 'static>(
        &self,
        contents: &Contents,
        delivery: Delivery,
        depth: usize,
        stream: &Self::Stream,
    ) -> Result<(Sender<Self, P>, Receiver<Gl, P>)> {
        let queue = Self::queue(stream, TOKEN);
        let (sender, receiver) =
            engine::ring::open(self.core(TOKEN), Direction::ToGl, &contents.plan(delivery, depth), queue)?;
        Ok((Sender::new(sender, stream.clone()), Receiver::new(receiver, ())))
    }

    /// Makes a [`ring`](crate::ring) of `depth` slots that GL fills and the device uses, on `stream`. `P` is each frame's payload.
    fn ring_from_gl<P: Send + 'static>(
        &self,
        contents: &Contents,
        delivery: Delivery,
        depth: usize,
        stream: &Self::Stream,
    ) -> Result<(Sender<Gl, P>, Receiver<Self, P>)> {
        let queue = Self::queue(stream, TOKEN);
        let (sender, receiver) =
            engine::ring::open(self.core(TOKEN), Direction::FromGl, &contents.plan(delivery, depth), queue)?;
        Ok((Sender::new(sender, ()), Receiver::new(receiver, stream.clone())))
    }
}
