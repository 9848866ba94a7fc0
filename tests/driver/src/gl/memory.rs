//! `GL_EXT_memory_object` and `GL_EXT_memory_object_fd`.
//!
//! An object "in" imported memory has ordinary GL storage and a link to that memory, along which semaphores copy.

use gl::types::GLenum;

use super::format::Format;
use super::interpose::call;
use super::names::{check_handle_type, exists, names};
use super::scope::{TEXTURE_TARGETS, integer, is_gles_3_0};
use super::storage::{Buffer, Image, Storage, shape_of};
use crate::abi::{In, Out};
use crate::driver::Driver;
use crate::fault::{INVALID_VALUE, Result, ensure, violation};
use crate::layout::Layout;
use crate::objects::{Handle, Kind, Object};
use crate::opaque_fd::{MemoryId, SharedMemory};
use crate::options::GL_DEVICE;
use crate::span::Span;

const DEDICATED_MEMORY_OBJECT: GLenum = 0x9581;

#[derive(Default)]
struct MemoryObject {
    dedicated: bool,
    memory: Option<SharedMemory>,
}

impl Kind for MemoryObject {
    const NAME: &'static str = "gl-memory";
}

#[derive(Clone)]
pub struct Link {
    pub storage: Storage,
    pub memory: MemoryId,
    pub span: Span,
}

impl Kind for Link {
    const NAME: &'static str = "link";
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Name {
    Buffer(u32),
    Texture(u32),
}

impl Link {
    fn name(&self) -> Name {
        match self.storage {
            Storage::Buffer(buffer) => Name::Buffer(buffer.name),
            Storage::Image(image) => Name::Texture(image.name),
        }
    }
}

impl Driver {
    fn imported_memory(&mut self, name: u32) -> Result<SharedMemory> {
        let memory = self.named::<MemoryObject>(name)?.memory.clone();
        memory.ok_or_else(|| violation!(INVALID_VALUE, "nothing was imported into memory object {name}"))
    }

    /// The object starts with whatever the memory holds.
    fn link(&mut self, storage: Storage, memory: MemoryId, span: Span) -> Result {
        storage.write(&span)?;
        let group = self.current_gl()?.share_group;
        self.objects.add(Object::new(group, Link { storage, memory, span }).lent());
        Ok(())
    }

    pub(super) fn find_link(&mut self, name: Name) -> Option<(Handle, Link)> {
        let group = self.current_gl().ok()?.share_group;
        let found = self.objects.all::<Link>().find(|(_, object, link)| object.owner == group && link.name() == name);
        found.map(|(handle, _, link)| (handle, link.clone()))
    }

    fn unlink(&mut self, names: Vec<Name>) {
        for name in names {
            if let Some((handle, _)) = self.find_link(name) {
                self.objects.remove(handle);
            }
        }
    }

    fn store_texture(
        &mut self,
        target: GLenum,
        levels: i32,
        internal: GLenum,
        size: [i32; 3],
        memory: u32,
        offset: usize,
    ) -> Result {
        let binding =
            TEXTURE_TARGETS.iter().find(|&&(known, _)| known == target).and_then(|&(_, query)| integer(query));
        let (Some(name @ 1..), Some(format)) = (binding, Format::new(internal).filter(|format| !format.padded)) else {
            return Err(violation!(
                INVALID_VALUE,
                "no texture at {target:#x}, or format {internal:#x} cannot be shared"
            ));
        };
        let [width, height, slices] = size.map(|size| size as usize);
        let layout = Layout {
            shape: shape_of(target),
            width,
            height,
            slices,
            levels: levels as usize,
            texel_bytes: format.texel_bytes,
        };
        ensure!(layout.is_valid(), INVALID_VALUE, "no texture has {layout:?}");
        let memory = self.imported_memory(memory)?;
        let span = memory.image(offset, &layout)?;
        let image = Image { name: name as u32, target, format, layout };
        // SAFETY: neither call takes a pointer.
        unsafe {
            if image.is_deep() {
                gl::TexStorage3D(target, levels, internal, size[0], size[1], size[2]);
            } else {
                gl::TexStorage2D(target, levels, internal, size[0], size[1]);
            }
        }
        self.link(Storage::Image(image), memory.id, span)
    }
}

pub extern "C" fn glCreateMemoryObjectsEXT(count: i32, out: Out<u32>) {
    call("glCreateMemoryObjectsEXT", |d| d.generate::<MemoryObject>(count, &out));
}

pub extern "C" fn glDeleteMemoryObjectsEXT(count: i32, list: In<u32>) {
    call("glDeleteMemoryObjectsEXT", |d| d.delete::<MemoryObject>(count, &list));
}

pub extern "C" fn glIsMemoryObjectEXT(name: u32) -> bool {
    exists::<MemoryObject>("glIsMemoryObjectEXT", name)
}

pub extern "C" fn glMemoryObjectParameterivEXT(name: u32, parameter: GLenum, value: In<i32>) {
    call("glMemoryObjectParameterivEXT", |d| {
        let object = d.named::<MemoryObject>(name)?;
        ensure!(parameter == DEDICATED_MEMORY_OBJECT, INVALID_VALUE, "parameter {parameter:#x} is not supported");
        ensure!(object.memory.is_none(), INVALID_VALUE, "a memory object is immutable after its import");
        object.dedicated = *value.get()? != 0;
        Ok(())
    });
}

pub extern "C" fn glImportMemoryFdEXT(name: u32, size: usize, handle_type: GLenum, fd: i32) {
    call("glImportMemoryFdEXT", |d| {
        let object = d.named::<MemoryObject>(name)?;
        check_handle_type(handle_type)?;
        ensure!(object.memory.is_none(), INVALID_VALUE, "a memory object is immutable after its import");
        object.memory = Some(SharedMemory::import(fd, GL_DEVICE, size, object.dedicated)?);
        Ok(())
    });
}

pub extern "C" fn glTexStorageMem2DEXT(
    target: GLenum,
    levels: i32,
    format: GLenum,
    width: i32,
    height: i32,
    memory: u32,
    offset: usize,
) {
    let size = [width, height, if target == gl::TEXTURE_CUBE_MAP { 6 } else { 1 }];
    call("glTexStorageMem2DEXT", |d| d.store_texture(target, levels, format, size, memory, offset));
}

pub extern "C" fn glTexStorageMem3DEXT(
    target: GLenum,
    levels: i32,
    format: GLenum,
    width: i32,
    height: i32,
    depth: i32,
    memory: u32,
    offset: usize,
) {
    call("glTexStorageMem3DEXT", |d| d.store_texture(target, levels, format, [width, height, depth], memory, offset));
}

pub extern "C" fn glBufferStorageMemEXT(target: GLenum, bytes: usize, memory: u32, offset: usize) {
    call("glBufferStorageMemEXT", |d| {
        let query = match target {
            gl::ARRAY_BUFFER => gl::ARRAY_BUFFER_BINDING,
            gl::ELEMENT_ARRAY_BUFFER => gl::ELEMENT_ARRAY_BUFFER_BINDING,
            gl::PIXEL_PACK_BUFFER => gl::PIXEL_PACK_BUFFER_BINDING,
            gl::PIXEL_UNPACK_BUFFER => gl::PIXEL_UNPACK_BUFFER_BINDING,
            gl::SHADER_STORAGE_BUFFER => gl::SHADER_STORAGE_BUFFER_BINDING,
            gl::UNIFORM_BUFFER => gl::UNIFORM_BUFFER_BINDING,
            gl::COPY_READ_BUFFER | gl::COPY_WRITE_BUFFER => target,
            _ => return Err(violation!(INVALID_VALUE, "target {target:#x} is not supported here")),
        };
        let memory = d.imported_memory(memory)?;
        let (name, span) = (integer(query).unwrap_or(0) as u32, memory.span.slice(offset, bytes)?);
        // SAFETY: no data is passed.
        unsafe {
            if is_gles_3_0() {
                gl::BufferData(target, bytes as isize, std::ptr::null(), gl::DYNAMIC_COPY);
            } else {
                gl::BufferStorage(target, bytes as isize, std::ptr::null(), gl::DYNAMIC_STORAGE_BIT);
            }
        }
        d.link(Storage::Buffer(Buffer { name, bytes }), memory.id, span)
    });
}

pub extern "C" fn glDeleteTextures(count: i32, list: In<u32>) {
    call("glDeleteTextures", |d| names(&list, count.max(0), Name::Texture).map(|names| d.unlink(names)));
    // SAFETY: the caller's arguments are passed on unchanged.
    unsafe { gl::DeleteTextures(count, list.as_ptr()) };
}

pub extern "C" fn glDeleteBuffers(count: i32, list: In<u32>) {
    call("glDeleteBuffers", |d| names(&list, count.max(0), Name::Buffer).map(|names| d.unlink(names)));
    // SAFETY: the caller's arguments are passed on unchanged.
    unsafe { gl::DeleteBuffers(count, list.as_ptr()) };
}
