//! The calls from before CUDA 3.0, which know a graphics resource by its buffer's GL name.

use super::stream::{PER_THREAD, per_thread};
use super::{call, release};
use crate::abi::Out;
use crate::driver::Driver;
use crate::fault::{ALREADY_MAPPED, Code, INVALID_HANDLE, Result, ensure, violation};
use crate::gl::Storage;
use crate::objects::{Handle, Kind};

struct BufferObject {
    name: u32,
    resource: Handle,
}

impl Kind for BufferObject {
    const NAME: &'static str = "buffer-object";
}

impl Driver {
    /// The current context's entry for a name, and its resource.
    fn buffer_object(&self, name: u32) -> Result<(Handle, Handle)> {
        let context = self.context()?;
        let mut all = self.objects.all::<BufferObject>();
        all.find(|(_, object, buffer)| object.owner == context && buffer.name == name)
            .map(|(handle, _, buffer)| (handle, buffer.resource))
            .ok_or_else(|| violation!(INVALID_HANDLE, "buffer {name} is not registered"))
    }

    fn map_buffer_object(&mut self, address: Out<usize>, len: Out<usize>, name: u32, stream: Handle) -> Result {
        let (_, resource) = self.buffer_object(name)?;
        self.map_batch(&[resource], stream)?;
        self.mapped_pointer(resource, address, len)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGLInit() -> Code {
    call("cuGLInit", |d| d.context().and_then(|_| d.native_gl_context()).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuGLRegisterBufferObject(name: u32) -> Code {
    call("cuGLRegisterBufferObject", |d| {
        ensure!(d.buffer_object(name).is_err(), ALREADY_MAPPED, "buffer {name} is registered already");
        let resource = d.register(0, 0, || Storage::of_buffer(name))?;
        d.create(BufferObject { name, resource }).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGLUnregisterBufferObject(name: u32) -> Code {
    release("cuGLUnregisterBufferObject", |d| {
        let (entry, resource) = d.buffer_object(name)?;
        d.unregister(resource)?;
        d.destroy_own::<BufferObject>(entry)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGLSetBufferObjectMapFlags(name: u32, access: u32) -> Code {
    call("cuGLSetBufferObjectMapFlags", |d| d.set_map_flags(d.buffer_object(name)?.1, access))
}

#[unsafe(no_mangle)]
extern "C" fn cuGLMapBufferObject_v2(address: Out<usize>, len: Out<usize>, name: u32) -> Code {
    call("cuGLMapBufferObject", |d| d.map_buffer_object(address, len, name, Handle::NULL))
}

#[unsafe(no_mangle)]
extern "C" fn cuGLMapBufferObject_v2_ptds(address: Out<usize>, len: Out<usize>, name: u32) -> Code {
    call("cuGLMapBufferObject", |d| d.map_buffer_object(address, len, name, PER_THREAD))
}

#[unsafe(no_mangle)]
extern "C" fn cuGLMapBufferObjectAsync_v2(address: Out<usize>, len: Out<usize>, name: u32, stream: Handle) -> Code {
    call("cuGLMapBufferObjectAsync", |d| d.map_buffer_object(address, len, name, stream))
}

per_thread! {
    cuGLMapBufferObjectAsync_v2_ptsz = cuGLMapBufferObjectAsync_v2(address: Out<usize>, len: Out<usize>, name: u32);
}

/// It waits for every stream of the context.
#[unsafe(no_mangle)]
extern "C" fn cuGLUnmapBufferObject(name: u32) -> Code {
    call("cuGLUnmapBufferObject", |d| {
        let (context, (_, resource)) = (d.context()?, d.buffer_object(name)?);
        d.drain(context);
        d.unmap_batch(&[resource], Handle::NULL)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGLUnmapBufferObjectAsync(name: u32, stream: Handle) -> Code {
    call("cuGLUnmapBufferObjectAsync", |d| d.unmap_batch(&[d.buffer_object(name)?.1], stream))
}
