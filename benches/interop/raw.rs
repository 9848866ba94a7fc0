//! The baselines' driver calls, written by hand with no help from glshare and no checks of their own.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use glshare::cudarc::driver::sys::{self, CUgraphicsResource, CUsurfObject};
use glshare::cudarc::driver::{CudaStream, result};
use glshare_testkit::app::generate;
use glshare_testkit::kernels::{PTX, grid};

/// An RGBA8 texture.
pub struct GlTexture(pub u32);

impl GlTexture {
    pub fn new([width, height]: [u32; 2]) -> Self {
        let name = generate(gl::GenTextures);
        // SAFETY: the context is current, and no memory is passed.
        unsafe {
            gl::BindTexture(gl::TEXTURE_2D, name);
            gl::TexStorage2D(gl::TEXTURE_2D, 1, gl::RGBA8, width as i32, height as i32);
        }
        Self(name)
    }

    pub fn upload(&self, [width, height]: [u32; 2], texels: &[u32]) {
        assert_eq!(texels.len(), (width * height) as usize);
        // SAFETY: the context is current, and the slice holds every texel.
        unsafe {
            gl::BindTexture(gl::TEXTURE_2D, self.0);
            gl::TexSubImage2D(
                gl::TEXTURE_2D,
                0,
                0,
                0,
                width as i32,
                height as i32,
                gl::RGBA,
                gl::UNSIGNED_BYTE,
                texels.as_ptr().cast(),
            );
        }
    }
}

impl Drop for GlTexture {
    fn drop(&mut self) {
        // SAFETY: the context is current, and the call reads one name.
        unsafe { gl::DeleteTextures(1, &self.0) };
    }
}

pub struct GlBuffer(pub u32);

impl GlBuffer {
    pub fn new(bytes: usize) -> Self {
        let name = generate(gl::GenBuffers);
        // SAFETY: the context is current, and no memory is passed.
        unsafe {
            gl::BindBuffer(gl::ARRAY_BUFFER, name);
            gl::BufferData(gl::ARRAY_BUFFER, bytes as isize, std::ptr::null(), gl::DYNAMIC_COPY);
        }
        Self(name)
    }

    pub fn upload(&self, words: &[u32]) {
        // SAFETY: the context is current, and the call reads just the slice.
        unsafe { gl::NamedBufferSubData(self.0, 0, size_of_val(words) as isize, words.as_ptr().cast()) };
    }
}

impl Drop for GlBuffer {
    fn drop(&mut self) {
        // SAFETY: the context is current, and the call reads one name.
        unsafe { gl::DeleteBuffers(1, &self.0) };
    }
}

/// An object's registration with CUDA.
#[repr(transparent)]
pub struct Resource(CUgraphicsResource);

impl Resource {
    pub fn register(texture: &GlTexture) -> Result<Self> {
        type Register = unsafe extern "C" fn(*mut CUgraphicsResource, u32, u32, u32) -> i32;
        const SURFACE_LDST: u32 = 4;
        static REGISTER: OnceLock<Register> = OnceLock::new();
        let mut resource = std::ptr::null_mut();
        // SAFETY: this is the signature in cudaGL.h, cudarc keeps the library loaded, and both contexts are current.
        let code = unsafe {
            let register = REGISTER.get_or_init(|| *sys::culib().get("cuGraphicsGLRegisterImage").expect("GL interop"));
            register(&mut resource, texture.0, gl::TEXTURE_2D, SURFACE_LDST)
        };
        ensure!(code == 0, "cuGraphicsGLRegisterImage gave {code}");
        Ok(Self(resource))
    }

    pub fn register_buffer(buffer: &GlBuffer) -> Result<Self> {
        type Register = unsafe extern "C" fn(*mut CUgraphicsResource, u32, u32) -> i32;
        let mut resource = std::ptr::null_mut();
        // SAFETY: as in `register`.
        let code = unsafe { sys::culib().get::<Register>("cuGraphicsGLRegisterBuffer")?(&mut resource, buffer.0, 0) };
        ensure!(code == 0, "cuGraphicsGLRegisterBuffer gave {code}");
        Ok(Self(resource))
    }

    /// A mapped buffer's address.
    pub fn pointer(&self) -> Result<sys::CUdeviceptr> {
        let (mut pointer, mut bytes) = (0, 0);
        // SAFETY: the resource is registered, and the call writes an address and a size.
        unsafe { sys::cuGraphicsResourceGetMappedPointer_v2(&mut pointer, &mut bytes, self.0) }.result()?;
        Ok(pointer)
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        // SAFETY: the resource is registered, and both contexts are current.
        unsafe { sys::cuGraphicsUnregisterResource(self.0) };
    }
}

/// Registered textures of one size.
pub struct Textures {
    pub resources: Vec<Resource>,
    pub textures: Vec<GlTexture>,
}

impl Textures {
    pub fn new(count: u32, size: [u32; 2]) -> Result<Self> {
        let textures: Vec<_> = (0..count).map(|_| GlTexture::new(size)).collect();
        Ok(Self { resources: textures.iter().map(Resource::register).collect::<Result<_>>()?, textures })
    }
}

/// One stream and the stamp kernels.
pub struct Raw {
    stream: Arc<CudaStream>,
    stamp: sys::CUfunction,
    advance: sys::CUfunction,
    advance_linear: sys::CUfunction,
    check: sys::CUfunction,
    /// Destroying a surface does not wait for its kernel, so they are kept until the stream is idle.
    surfaces: Vec<CUsurfObject>,
}

// SAFETY: a function's handle is valid on any thread.
unsafe impl Sync for Raw {}

impl Raw {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        stream.context().bind_to_thread()?;
        // SAFETY: the PTX is a C string, and the module is never unloaded.
        let [stamp, advance, advance_linear, check] = unsafe {
            let module = result::module::load_data(std::ffi::CString::new(PTX)?.as_ptr().cast())?;
            [c"stamp_surface", c"advance_surface", c"advance_linear", c"check_surface"]
                .map(|name| result::module::get_function(module, name.into()))
        };
        Ok(Self {
            stream: stream.clone(),
            stamp: stamp?,
            advance: advance?,
            advance_linear: advance_linear?,
            check: check?,
            surfaces: Vec::new(),
        })
    }

    pub fn map(&self, resources: &[Resource]) -> Result<()> {
        // SAFETY: the list holds that many registered resources, and the driver does not write to it.
        Ok(unsafe {
            sys::cuGraphicsMapResources(resources.len() as u32, resources.as_ptr() as _, self.stream.cu_stream())
        }
        .result()?)
    }

    pub fn unmap(&self, resources: &[Resource]) -> Result<()> {
        // SAFETY: as in `map`.
        Ok(unsafe {
            sys::cuGraphicsUnmapResources(resources.len() as u32, resources.as_ptr() as _, self.stream.cu_stream())
        }
        .result()?)
    }

    pub fn surface(&mut self, mapped: &Resource) -> Result<CUsurfObject> {
        let mut surface = 0;
        // SAFETY: zeros describe an array resource, and each call writes one handle.
        unsafe {
            let mut desc: sys::CUDA_RESOURCE_DESC = std::mem::zeroed();
            sys::cuGraphicsSubResourceGetMappedArray(&mut desc.res.array.hArray, mapped.0, 0, 0).result()?;
            sys::cuSurfObjectCreate(&mut surface, &desc).result()?;
        }
        self.surfaces.push(surface);
        Ok(surface)
    }

    /// No queued kernel may use them.
    pub fn destroy_surfaces(&mut self) -> Result<()> {
        // SAFETY: each is destroyed once.
        self.surfaces.drain(..).try_for_each(|surface| Ok(unsafe { sys::cuSurfObjectDestroy(surface) }.result()?))
    }

    /// # Safety
    /// The arguments must be the kernel's.
    unsafe fn launch(
        &self,
        kernel: sys::CUfunction,
        [width, height]: [u32; 2],
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let config = grid(width, height);
        // SAFETY: the caller's contract.
        Ok(unsafe {
            result::launch_kernel(kernel, config.grid_dim, config.block_dim, 0, self.stream.cu_stream(), arguments)
        }?)
    }

    pub fn stamp(&self, to: CUsurfObject, [width, height]: [u32; 2], frame: u32) -> Result<()> {
        // SAFETY: these are the kernel's arguments.
        unsafe { self.launch(self.stamp, [width, height], &mut [at(&to), at(&width), at(&height), at(&frame)]) }
    }

    pub fn advance(&self, from: CUsurfObject, to: CUsurfObject, [width, height]: [u32; 2]) -> Result<()> {
        // SAFETY: these are the kernel's arguments.
        unsafe { self.launch(self.advance, [width, height], &mut [at(&from), at(&to), at(&width), at(&height)]) }
    }

    pub fn advance_words(&self, from: sys::CUdeviceptr, to: sys::CUdeviceptr, len: u32) -> Result<()> {
        // SAFETY: these are the kernel's arguments.
        unsafe { self.launch(self.advance_linear, [len, 1], &mut [at(&from), at(&to), at(&len), at(&1u32)]) }
    }

    /// `wrong` is the address of a counter on the device.
    pub fn check(&self, from: CUsurfObject, [width, height]: [u32; 2], frame: u32, wrong: u64) -> Result<()> {
        // SAFETY: these are the kernel's arguments.
        unsafe {
            self.launch(self.check, [width, height], &mut [at(&from), at(&width), at(&height), at(&frame), at(&wrong)])
        }
    }
}

fn at<T>(argument: &T) -> *mut c_void {
    std::ptr::from_ref(argument).cast_mut().cast()
}
