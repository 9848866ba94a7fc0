//! Graphics resources. A map copies the GL object into new memory, and an unmap copies it back and frees that.

use super::array::{Image, MipmappedArray};
use super::egl::EglResource;
use super::memory::Allocation;
use super::stream::per_thread;
use super::{call, release};
use crate::abi::{In, Out};
use crate::driver::Driver;
use crate::fault::{
    ALREADY_MAPPED, Code, INVALID_GRAPHICS_CONTEXT, INVALID_HANDLE, INVALID_VALUE, NOT_MAPPED, NOT_MAPPED_AS_ARRAY,
    NOT_MAPPED_AS_POINTER, OPERATING_SYSTEM, Result, UNKNOWN, ensure, violation,
};
use crate::gl::{Storage, WindowSystem};
use crate::objects::{Handle, Kind, Object};
use crate::options::{GL_DEVICE, OPTIONS};
use crate::span::Span;

const READ_ONLY: u32 = 1;
const WRITE_DISCARD: u32 = 2;
const ACCESS: u32 = READ_ONLY | WRITE_DISCARD;
const SURFACE: u32 = 4;
const GATHER: u32 = 8;

#[derive(Clone)]
struct Resource {
    share_group: Handle,
    /// As it was at registration.
    storage: Storage,
    flags: u32,
    /// The allocation or mipmapped array of the current map, and its memory.
    mapped: Option<(Handle, Span)>,
}

impl Kind for Resource {
    const NAME: &'static str = "graphics-resource";
}

impl Driver {
    /// The share group of the current GL context, if that is this driver's.
    pub(super) fn native_gl_context(&mut self) -> Result<Handle> {
        let current = self.current_gl()?;
        match current.window_system {
            WindowSystem::Glx if OPTIONS.foreign_gl => Err(UNKNOWN.into()),
            WindowSystem::Egl if OPTIONS.foreign_gl => Err(OPERATING_SYSTEM.into()),
            _ => Ok(current.share_group),
        }
    }

    pub(super) fn register(
        &mut self,
        flags: u32,
        allowed: u32,
        find: impl FnOnce() -> Result<Storage>,
    ) -> Result<Handle> {
        let (device, share_group) = (self.device()?, self.native_gl_context()?);
        ensure!(flags & !allowed == 0 && flags & ACCESS != ACCESS, INVALID_VALUE, "flags {flags:#x} are invalid");
        if device != GL_DEVICE {
            return Err(UNKNOWN.into());
        }
        let storage = find()?;
        self.tolerate(storage.check_mapped_faithfully());
        self.create(Resource { share_group, storage, flags, mapped: None })
    }

    /// A resource, for a call that needs a GL context of the share group that registered it.
    fn resource_in_gl(&mut self, handle: Handle) -> Result<Resource> {
        let resource = self.own::<Resource>(handle)?.clone();
        let same = self.current_gl()?.share_group == resource.share_group;
        ensure!(same, INVALID_GRAPHICS_CONTEXT, "{handle} was registered in another share group");
        Ok(resource)
    }

    /// Checks a whole batch before any of it changes.
    fn batch(&mut self, handles: &[Handle], mapped: bool) -> Result<Vec<Resource>> {
        ensure!(!handles.is_empty(), INVALID_VALUE, "the batch is empty");
        let check = |(index, handle): (usize, &Handle)| {
            ensure!(!handles[..index].contains(handle), INVALID_HANDLE, "{handle} is in the batch twice");
            let resource = self.resource_in_gl(*handle)?;
            ensure!(mapped || resource.mapped.is_none(), ALREADY_MAPPED, "{handle} is mapped already");
            ensure!(!mapped || resource.mapped.is_some(), NOT_MAPPED, "{handle} is not mapped");
            Ok(resource)
        };
        handles.iter().enumerate().map(check).collect()
    }

    fn map(&mut self, handle: Handle, resource: &Resource, span: Span) -> Result {
        // The real driver maps storage that was deleted or specified again without a word.
        self.tolerate(match resource.flags & WRITE_DISCARD {
            0 => resource.storage.read(&span),
            _ => resource.storage.check_unchanged(),
        });
        let context = self.context()?;
        let object = match resource.storage {
            Storage::Buffer(_) => Object::new(context, Allocation(span.clone())),
            Storage::Image(image) => {
                let (layout, element, allows_surfaces) =
                    (image.layout, image.format.element, resource.flags & SURFACE != 0);
                Object::new(context, MipmappedArray(Image { span: span.clone(), layout, element, allows_surfaces }))
            }
        };
        let mapping = self.objects.add(object.view_of(handle).lent());
        self.objects.get_mut::<Resource>(handle)?.mapped = Some((mapping, span));
        Ok(())
    }

    fn mapping(&self, handle: Handle, as_buffer: bool) -> Result<(Handle, Span)> {
        let resource = self.own::<Resource>(handle)?;
        let mapped = resource.mapped.clone().ok_or_else(|| violation!(NOT_MAPPED, "{handle} is not mapped"))?;
        match resource.storage {
            Storage::Buffer(_) if !as_buffer => Err(violation!(NOT_MAPPED_AS_ARRAY, "{handle} is a buffer")),
            Storage::Image(_) if as_buffer => Err(violation!(NOT_MAPPED_AS_POINTER, "{handle} is an image")),
            _ => Ok(mapped),
        }
    }

    fn mapped_image(&self, handle: Handle) -> Result<Handle> {
        match self.objects.find::<EglResource>(handle) {
            Some(resource) => Ok(resource.array),
            None => Ok(self.mapping(handle, false)?.0),
        }
    }

    pub(super) fn unregister(&mut self, handle: Handle) -> Result {
        if self.objects.find::<EglResource>(handle).is_some() {
            return self.unregister_egl_image(handle);
        }
        let (context, resource) = (self.context()?, self.own::<Resource>(handle)?.clone());
        // Once its share group is gone, any context of the driver will do.
        if self.is_dead_share_group(resource.share_group) {
            self.native_gl_context()?;
        } else {
            self.resource_in_gl(handle)?;
        }
        // After a sticky error, unmapping is no longer possible.
        let stranded = self.check_poison(context).is_err();
        ensure!(resource.mapped.is_none() || stranded, ALREADY_MAPPED, "{handle} is still mapped");
        self.drain(context);
        self.destroy_own::<Resource>(handle)
    }

    pub(super) fn set_map_flags(&mut self, handle: Handle, access: u32) -> Result {
        ensure!(self.own::<Resource>(handle)?.mapped.is_none(), ALREADY_MAPPED, "{handle} is mapped");
        ensure!(access <= WRITE_DISCARD, INVALID_VALUE, "flags {access:#x} are invalid");
        let flags = &mut self.objects.get_mut::<Resource>(handle)?.flags;
        *flags = *flags & !ACCESS | access;
        Ok(())
    }

    pub(super) fn map_batch(&mut self, handles: &[Handle], stream: Handle) -> Result {
        self.running_queue(stream)?;
        let resources = self.batch(handles, false)?;
        self.exchange_egl_images(true);
        let spans: Result<Vec<_>> = resources.iter().map(|resource| Span::allocate(resource.storage.bytes())).collect();
        handles
            .iter()
            .zip(&resources)
            .zip(spans?)
            .try_for_each(|((&handle, resource), span)| self.map(handle, resource, span))
    }

    pub(super) fn unmap_batch(&mut self, handles: &[Handle], stream: Handle) -> Result {
        let resources = self.batch(handles, true)?;
        self.synchronise(stream)?;
        for (&handle, resource) in handles.iter().zip(resources) {
            let Some((mapping, span)) = self.objects.get_mut::<Resource>(handle)?.mapped.take() else { continue };
            if resource.flags & READ_ONLY == 0 {
                self.tolerate(resource.storage.write(&span));
            }
            self.destroy(mapping);
        }
        Ok(())
    }

    pub(super) fn mapped_pointer(&self, handle: Handle, address: Out<usize>, len: Out<usize>) -> Result {
        let (_, span) = self.mapping(handle, true)?;
        let wanted = [(address, span.address()), (len, span.len())];
        wanted.iter().filter(|(out, _)| !out.is_null()).try_for_each(|(out, value)| out.set(*value))
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGLGetDevices_v2(count: Out<u32>, devices: Out<i32>, capacity: u32, _list: u32) -> Code {
    call("cuGLGetDevices", |d| {
        d.native_gl_context()?;
        if capacity > 0 {
            devices.set(GL_DEVICE as i32)?;
        }
        count.set(1)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGLCtxCreate_v2(out: Out<Handle>, _flags: u32, device: i32) -> Code {
    call("cuGLCtxCreate", |d| {
        d.native_gl_context()?;
        out.set(d.push_new_context(device)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsGLRegisterBuffer(out: Out<Handle>, name: u32, flags: u32) -> Code {
    call("cuGraphicsGLRegisterBuffer", |d| out.set(d.register(flags, ACCESS, || Storage::of_buffer(name))?))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsGLRegisterImage(out: Out<Handle>, name: u32, target: u32, flags: u32) -> Code {
    call("cuGraphicsGLRegisterImage", |d| {
        out.set(d.register(flags, ACCESS | SURFACE | GATHER, || Storage::of_image(name, target))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsUnregisterResource(handle: Handle) -> Code {
    release("cuGraphicsUnregisterResource", |d| d.unregister(handle))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsResourceSetMapFlags_v2(handle: Handle, access: u32) -> Code {
    call("cuGraphicsResourceSetMapFlags", |d| d.set_map_flags(handle, access))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsMapResources(count: u32, handles: In<Handle>, stream: Handle) -> Code {
    call("cuGraphicsMapResources", |d| d.map_batch(handles.slice(count as usize)?, stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsUnmapResources(count: u32, handles: In<Handle>, stream: Handle) -> Code {
    call("cuGraphicsUnmapResources", |d| d.unmap_batch(handles.slice(count as usize)?, stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsResourceGetMappedPointer_v2(address: Out<usize>, len: Out<usize>, handle: Handle) -> Code {
    call("cuGraphicsResourceGetMappedPointer", |d| d.mapped_pointer(handle, address, len))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsResourceGetMappedMipmappedArray(out: Out<Handle>, handle: Handle) -> Code {
    call("cuGraphicsResourceGetMappedMipmappedArray", |d| out.set(d.mapped_image(handle)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsSubResourceGetMappedArray(out: Out<Handle>, handle: Handle, layer: u32, level: u32) -> Code {
    call("cuGraphicsSubResourceGetMappedArray", |d| {
        let mapping = d.mapped_image(handle)?;
        out.set(d.lend_array(mapping, |image| image.level(level as usize)?.layer(layer as usize))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGLGetDevices(count: Out<u32>, devices: Out<i32>, capacity: u32, list: u32) -> Code {
    cuGLGetDevices_v2(count, devices, capacity, list)
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphicsResourceSetMapFlags(handle: Handle, access: u32) -> Code {
    cuGraphicsResourceSetMapFlags_v2(handle, access)
}

per_thread! {
    cuGraphicsMapResources_ptsz = cuGraphicsMapResources(count: u32, handles: In<Handle>);
    cuGraphicsUnmapResources_ptsz = cuGraphicsUnmapResources(count: u32, handles: In<Handle>);
}
