//! A GLES context and a device, and what each of them sees of a frame.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use glshare::import::{Fourcc, Imported};
use glshare::opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, ClMem};
use glshare::opencl3::types::{CL_BLOCKING, cl_mem};
use glshare::{BufferView, BufferViewMut, Gl, Host, OpenCl};
use glshare_testkit::context::{Context, Platform};
use glshare_testkit::opencl::{StampKernel, build};
use glshare_testkit::rig::TestDevice;

use crate::app::Sampler;
use crate::producer::{Pixels, pixels_in};
use crate::stand_ins::{HardwareBuffer, call};

pub trait Probe: TestDevice {
    fn new_stream(&self) -> Result<Self::Stream>;
    fn read(&self, view: &BufferView<'_, u8, Self>, stream: &Self::Stream) -> Result<Vec<u8>>;
    fn write(&self, view: &mut BufferViewMut<'_, u8, Self>, bytes: &[u8], stream: &Self::Stream) -> Result<()>;
}

impl Probe for Host {
    fn new_stream(&self) -> Result<()> {
        Ok(())
    }

    fn read(&self, view: &BufferView<'_, u8, Self>, _: &()) -> Result<Vec<u8>> {
        Ok(view.as_slice().to_vec())
    }

    fn write(&self, view: &mut BufferViewMut<'_, u8, Self>, bytes: &[u8], _: &()) -> Result<()> {
        view.as_mut_slice().copy_from_slice(bytes);
        Ok(())
    }
}

/// Queues a kernel that copies `len` bytes. Nothing else may use what `clImportMemoryARM` gives.
pub fn copy(device: &OpenCl, queue: &<OpenCl as glshare::Device>::Stream, ends: [cl_mem; 2], len: usize) -> Result<()> {
    const SOURCE: &str = "kernel void copy(global const uchar *from, global uchar *to, uint len) {
        if (get_global_id(0) < len) to[get_global_id(0)] = from[get_global_id(0)];
    }";
    // Every test device is in one context.
    static KERNEL: OnceLock<StampKernel> = OnceLock::new();
    if KERNEL.get().is_none() {
        _ = KERNEL.set(StampKernel::new(&build(device.context(), SOURCE, "")?, "copy", [128, 1])?);
    }
    // SAFETY: these are the kernel's arguments, and callers pass buffers of that length.
    unsafe { KERNEL.wait().launch(queue, [len as u32, 1], &ends, &[len as u32]) }
}

fn buffer_of(device: &OpenCl, bytes: &[u8]) -> Result<Buffer<u8>> {
    // SAFETY: the bytes are only read, during the call.
    Ok(unsafe {
        Buffer::create(device.context(), CL_MEM_COPY_HOST_PTR, bytes.len(), bytes.as_ptr().cast_mut().cast())
    }?)
}

impl Probe for OpenCl {
    fn new_stream(&self) -> Result<Self::Stream> {
        Ok(self.new_queue()?)
    }

    fn read(&self, view: &BufferView<'_, u8, Self>, queue: &Self::Stream) -> Result<Vec<u8>> {
        let mut bytes = vec![0; view.len()];
        let own = buffer_of(self, &bytes)?;
        copy(self, queue, [view.mem().raw(), own.get()], bytes.len())?;
        // SAFETY: the read blocks.
        unsafe { queue.enqueue_read_buffer(&own, CL_BLOCKING, 0, &mut bytes, &[]) }?;
        Ok(bytes)
    }

    // The kernel is left queued, so that the library must wait for it.
    fn write(&self, view: &mut BufferViewMut<'_, u8, Self>, bytes: &[u8], queue: &Self::Stream) -> Result<()> {
        copy(self, queue, [buffer_of(self, bytes)?.get(), view.mem().raw()], bytes.len())
    }
}

/// The fields are dropped in this order.
pub struct Lab<D: Probe> {
    pub stream: D::Stream,
    pub device: D,
    pub sampler: Sampler,
    pub context: Context,
}

impl<D: Probe> Lab<D> {
    pub fn open() -> Result<Self> {
        let context = Context::open(Platform::Gles)?;
        let device = D::open(&context.gl)?;
        Ok(Self { stream: device.new_stream()?, device, sampler: Sampler::new(&context.gl), context })
    }

    pub fn device_sees(&self, frame: &mut Imported<D>) -> Result<Pixels> {
        let mut mapped = self.device.map(frame.read(), &self.stream)?;
        let bytes = self.device.read(&mapped.views(), &self.stream)?;
        mapped.unmap()?;
        Ok(pixels_in(&bytes, frame.desc()))
    }

    /// Channels are in the order that they have in memory. The stand-in's external textures hold only luma.
    pub fn gl_sees(&self, frame: &Imported<D>) -> Result<Pixels> {
        let (fourcc, size) = (frame.desc().fourcc, HardwareBuffer::SIZE);
        let plane = |(texture, index): (&glshare::import::FrameTexture, u32)| {
            let planar = matches!(fourcc, Fourcc::Nv12 | Fourcc::R8);
            let channels = if planar { 1 + index as usize } else { 4 };
            let mut bytes =
                self.sampler.read(texture.name, texture.target, size.map(|side| side >> index), channels)?;
            if fourcc == Fourcc::Bgra {
                bytes.chunks_exact_mut(4).for_each(|texel| texel.swap(0, 2));
            }
            Ok(bytes)
        };
        frame.textures().iter().zip(0..).map(plane).collect()
    }
}

pub const PRESERVED: [i32; 3] = [0x30d2, 1, 0x3038];

pub fn client_buffer(buffer: &HardwareBuffer) -> *mut c_void {
    call!(eglGetNativeClientBufferANDROID(buffer.raw => NonNull<c_void>) -> *mut c_void)
}

/// The app's own EGLImage of a hardware buffer.
pub struct NativeImage(pub *mut c_void);

impl NativeImage {
    pub fn new(client: *mut c_void, attributes: &[i32]) -> Result<Self> {
        let display = call!(eglGetCurrentDisplay() -> usize);
        let image = call!(eglCreateImageKHR(display => usize, null_mut() => *mut c_void, 0x3140 => u32, client => *mut c_void, attributes.as_ptr() => *const i32) -> *mut c_void);
        ensure!(!image.is_null(), "the test's own eglCreateImageKHR gave {:#x}", call!(eglGetError() -> i32));
        Ok(Self(image))
    }

    /// Makes it the storage of the bound `GL_TEXTURE_2D`.
    pub fn bind(&self, gl: &Gl) {
        type Bind = unsafe extern "C" fn(u32, *mut c_void);
        let address = gl.proc_address("glEGLImageTargetTexture2DOES");
        // SAFETY: that is the call's signature, and the image is alive.
        unsafe { std::mem::transmute::<*const c_void, Bind>(address)(gl::TEXTURE_2D, self.0) }
    }
}

impl Drop for NativeImage {
    fn drop(&mut self) {
        let display = call!(eglGetCurrentDisplay() -> usize);
        call!(eglDestroyImageKHR(display => usize, self.0 => *mut c_void) -> u32);
    }
}

/// Fails unless the pixels are the same, and says where they first differ.
pub fn same(what: &str, found: &[Vec<u8>], expected: &[Vec<u8>]) -> Result<()> {
    let (found, expected) = (found.concat(), expected.concat());
    ensure!(found.len() == expected.len(), "{what}: there are {} bytes, not {}", found.len(), expected.len());
    let wrong: Vec<_> = (0..found.len()).filter(|&at| found[at] != expected[at]).collect();
    ensure!(wrong.is_empty(), "{what}: {} bytes of {} are wrong, from byte {} on", wrong.len(), found.len(), wrong[0]);
    Ok(())
}
