//! What CUDA's views give to the app: device pointers, surfaces, texture objects and arrays, in the forms that cudarc takes.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::sys::{CUarray, CUdeviceptr, CUresult, CUsurfObject, CUtexObject};
use cudarc::driver::{
    CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, DriverError, LaunchArgs, PushKernelArg, SyncOnDrop,
};

use super::backend::context_of;
use super::device::Cuda;
use super::launch;
use super::queue::queue_of;
use super::sampler::Sampler;
use crate::api::{BufferView, BufferViewMut, CopyDestination, CopySource, Element, TextureView};
use crate::hal::DeviceMemory;
use crate::types::{Result, ThreadBound, Token, ensure};

/// A mapped object and the stream that it was mapped on.
#[derive(Clone, Copy)]
struct Mapped<'v> {
    memory: &'v DeviceMemory,
    stream: &'v Arc<CudaStream>,
    thread: ThreadBound,
}

impl Mapped<'_> {
    /// Orders a use that is about to be queued after all earlier ones. The cudarc traits that this is called from cannot
    /// fail, so a failure is recorded in cudarc's context, which reports it from its next call.
    ///
    /// `stream` is the handle of the stream that it goes on, if that is known to be one of this context's.
    fn order(self, stream: Option<usize>) {
        let queue = |stream: usize| queue_of(stream as _, self.stream.context().cu_ctx());
        let ordered = match stream == Some(self.stream.cu_stream() as usize) {
            true => self.memory.wait_for_other_queues(),
            false => self.memory.use_on_other_queue(stream.map(queue)),
        };
        if let Err(error) = ordered {
            log::warn!("ordering a view's use on another stream: {error}");
            self.stream.context().record_err(Err::<(), _>(DriverError(CUresult::CUDA_ERROR_UNKNOWN)));
        }
    }

    fn push<'a, 'l>(self, arguments: &'l mut LaunchArgs<'a>, handle: &'a u64) -> &'l mut LaunchArgs<'a> {
        self.order(launch::stream_of(arguments));
        arguments.arg(handle)
    }
}

/// A surface object over one level of a mapped image: a `cudaSurfaceObject_t` kernel argument.
///
/// It is a handle. The image owns the real one, and destroys it only after the stream has passed its last use.
#[derive(Clone, Copy)]
pub struct Surface<'v> {
    raw: CUsurfObject,
    mapped: Mapped<'v>,
}

/// A texture object over a mapped image: a `cudaTextureObject_t` kernel argument. It is a handle, like [`Surface`].
#[derive(Clone, Copy)]
pub struct TextureObject<'v> {
    raw: CUtexObject,
    mapped: Mapped<'v>,
}

macro_rules! handles {
    ($($handle:ident),+) => {$(
        impl $handle<'_> {
            /// The driver's handle, for work that is queued on the mapping's stream before the mapping ends.
            pub fn raw(&self) -> u64 {
                self.mapped.order(Some(self.mapped.stream.cu_stream() as usize));
                self.raw
            }
        }

        // SAFETY: a kernel takes the handle as a 64-bit value, and the reference keeps that in place until the launch.
        unsafe impl<'a, 'b: 'a> PushKernelArg<&'b $handle<'_>> for LaunchArgs<'a> {
            fn arg(&mut self, handle: &'b $handle<'_>) -> &mut Self {
                handle.mapped.push(self, &handle.raw)
            }
        }
    )+};
}

handles!(Surface, TextureObject);

/// An image has no device pointer, so asking for one does not compile:
///
/// ```compile_fail,E0277
/// # use glshare::{Cuda, TextureView, cudarc::driver::DevicePtr};
/// fn pointer(view: &TextureView<'_, Cuda>, stream: &glshare::cudarc::driver::CudaStream) {
///     DevicePtr::<u8>::device_ptr(view, stream);
/// }
/// ```
impl<'v> TextureView<'v, Cuda> {
    fn mapped(&self) -> Mapped<'v> {
        Mapped { memory: self.memory, stream: self.stream, thread: PhantomData }
    }

    /// A surface over this level and all its layers. A kernel may write through it only if the image was mapped for
    /// writing.
    pub fn surface(&self) -> Result<Surface<'v>> {
        Ok(Surface { raw: context_of(self.memory)?.surface(self.memory, self.level)?, mapped: self.mapped() })
    }

    /// A texture object over this level and all its layers.
    pub fn texture_object(&self, sampler: &Sampler) -> Result<TextureObject<'v>> {
        let raw = context_of(self.memory)?.texture_object(self.memory, self.level, sampler)?;
        Ok(TextureObject { raw, mapped: self.mapped() })
    }

    /// This level as a CUDA array, for the driver's own calls on the mapping's stream. It may be another one in the
    /// next mapping.
    pub fn array(&self) -> Result<CUarray> {
        self.memory.wait_for_other_queues()?;
        Ok(self.memory.level(self.level)? as CUarray)
    }
}

impl<'v, T> BufferView<'v, T, Cuda> {
    fn mapped(&self) -> Mapped<'v> {
        Mapped { memory: self.memory, stream: self.stream, thread: PhantomData }
    }

    fn pointer_on<'a>(&self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        let foreign = stream.context().cu_ctx() != self.stream.context().cu_ctx();
        // The default streams have the same handles in every context.
        self.mapped().order((!foreign).then_some(stream.cu_stream() as usize));
        // Waiting for our own context at the end of the mapping would not cover a stream of another.
        (self.memory.address, SyncOnDrop::Sync(foreign.then_some(stream)))
    }
}

macro_rules! buffer_views {
    ($($view:ident),+) => {$(
        impl<T: Pod> DeviceSlice<T> for $view<'_, T, Cuda> {
            fn len(&self) -> usize {
                BufferView::len(self)
            }

            fn stream(&self) -> &Arc<CudaStream> {
                self.stream
            }
        }

        impl<T: Pod> DevicePtr<T> for $view<'_, T, Cuda> {
            fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.pointer_on(stream)
            }
        }

        // SAFETY: a kernel takes the address as a 64-bit value, which the mapping keeps in place.
        unsafe impl<'a, 'b: 'a, T: Pod> PushKernelArg<&'b $view<'_, T, Cuda>> for LaunchArgs<'a> {
            fn arg(&mut self, view: &'b $view<'_, T, Cuda>) -> &mut Self {
                view.mapped().push(self, &view.memory.address)
            }
        }
    )+};
}

buffer_views!(BufferView, BufferViewMut);

impl<T: Pod> DevicePtrMut<T> for BufferViewMut<'_, T, Cuda> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.pointer_on(stream)
    }
}

// SAFETY: as for a shared reference.
unsafe impl<'a, 'b: 'a, T: Pod> PushKernelArg<&'b mut BufferViewMut<'_, T, Cuda>> for LaunchArgs<'a> {
    fn arg(&mut self, view: &'b mut BufferViewMut<'_, T, Cuda>) -> &mut Self {
        self.arg(&*view)
    }
}

/// Device memory that something else owns, such as a decoder's frame, as a source or destination of copies.
pub struct RawSlice<T> {
    start: CUdeviceptr,
    len: usize,
    stream: Arc<CudaStream>,
    element: PhantomData<T>,
}

impl<T> RawSlice<T> {
    /// Describes `len` elements at `start`. Nothing is ordered for them, and nothing is freed.
    ///
    /// # Safety
    /// The memory must be aligned for `T`, be usable from `stream`'s context, and stay allocated until the work that
    /// is queued on it has finished. The caller orders that work with all other use of the memory.
    pub unsafe fn new(start: CUdeviceptr, len: usize, stream: &Arc<CudaStream>) -> Self {
        Self { start, len, stream: stream.clone(), element: PhantomData }
    }
}

impl<T> DeviceSlice<T> for RawSlice<T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }
}

impl<T> DevicePtr<T> for RawSlice<T> {
    fn device_ptr<'a>(&'a self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        (self.start, SyncOnDrop::Sync(None))
    }
}

impl<T> DevicePtrMut<T> for RawSlice<T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.device_ptr(stream)
    }
}

/// Runs `work` on memory that belongs to the context `owner`. cudarc makes that context current when it orders a
/// slice's use, so the context is entered first, which puts the app's own back afterwards.
fn lending(owner: usize, stream: &CudaStream, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let context = stream.context().cu_ctx();
    ensure!(
        owner == context as usize,
        InvalidArgument,
        "the memory belongs to another CUDA context: allocate it in the device's context"
    );
    // SAFETY: the stream keeps its context alive.
    let _entered = unsafe { super::context::Entered::new(super::driver::Driver::loaded()?, context) }?;
    work()
}

impl<T: Element, M: DevicePtr<T>> CopySource<Cuda, T> for M {
    fn lend(&self, stream: &Arc<CudaStream>, _: Token, work: impl FnOnce(u64, usize) -> Result<()>) -> Result<()> {
        lending(self.stream().context().cu_ctx() as usize, stream, || {
            let (start, _record) = self.device_ptr(stream);
            work(start, self.len())
        })
    }
}

impl<T: Element, M: DevicePtrMut<T>> CopyDestination<Cuda, T> for M {
    fn lend_mut(
        &mut self,
        stream: &Arc<CudaStream>,
        _: Token,
        work: impl FnOnce(u64, usize) -> Result<()>,
    ) -> Result<()> {
        let len = self.len();
        lending(self.stream().context().cu_ctx() as usize, stream, || {
            let (start, _record) = self.device_ptr_mut(stream);
            work(start, len)
        })
    }
}
