//! Images, buffers and the memory that is exported for them.

use std::fs::File;
use std::os::fd::IntoRawFd;

use ash::vk::{self, Handle as _};

use super::device::Device;
use super::instance::DEVICE_LOCAL_TYPE;
use super::{Allocator, call, chained, chained_mut, destroy, reliable};
use crate::abi::Out;
use crate::driver::Driver;
use crate::fault::{Code, INVALID_VALUE, OUT_OF_MEMORY, Result, ensure, violation};
use crate::layout::{Layout, Shape};
use crate::objects::{Handle, Kind, Object};
use crate::opaque_fd::create_memory;

const OPAQUE_FD: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
const ALIGNMENT: usize = 1024;
/// Transfers both ways, sampling, storage, and colour and input attachments.
const COLOUR_USAGES: vk::ImageUsageFlags = vk::ImageUsageFlags::from_raw(0b1001_1111);

/// For the uncompressed formats of one, two or four equal channels.
pub fn texel_bytes(format: vk::Format) -> Option<usize> {
    use vk::Format as F;
    let ranges = [
        (F::R8_UNORM..=F::R8_SRGB, 1),
        (F::R8G8_UNORM..=F::R8G8_SRGB, 2),
        (F::R8G8B8A8_UNORM..=F::R8G8B8A8_SRGB, 4),
        (F::R16_UNORM..=F::R16_SFLOAT, 2),
        (F::R16G16_UNORM..=F::R16G16_SFLOAT, 4),
        (F::R16G16B16A16_UNORM..=F::R16G16B16A16_SFLOAT, 8),
        (F::R32_UINT..=F::R32_SFLOAT, 4),
        (F::R32G32_UINT..=F::R32G32_SFLOAT, 8),
        (F::R32G32B32A32_UINT..=F::R32G32B32A32_SFLOAT, 16),
    ];
    ranges.into_iter().find(|(range, _)| range.contains(&format)).map(|(_, bytes)| bytes)
}

/// An image or a buffer.
#[derive(Clone, Copy)]
struct Resource {
    image: Option<Layout>,
    /// Always more than the contents, so that importing with their size is caught.
    required: usize,
    external: bool,
    bound: bool,
}

impl Kind for Resource {
    const NAME: &'static str = "image or buffer";
}

struct Memory {
    file: File,
    size: usize,
    exportable: bool,
    dedicated_to: Option<Handle>,
}

impl Kind for Memory {
    const NAME: &'static str = "vk-memory";
}

impl Driver {
    fn create_resource(
        &mut self,
        device: Handle,
        image: Option<Layout>,
        bytes: usize,
        external: bool,
    ) -> Result<Handle> {
        self.objects.get::<Device>(device)?;
        let required = (bytes / ALIGNMENT + 1).checked_mul(ALIGNMENT).ok_or(OUT_OF_MEMORY)?;
        let object = Object::new(device, Resource { image, required, external, bound: false });
        Ok(self.objects.add(object.named(if image.is_some() { "vk-image" } else { "vk-buffer" })))
    }

    fn requirements(&mut self, device: Handle, resource: Handle) -> Result<vk::MemoryRequirements> {
        let size = self.child::<Resource>(device, resource)?.required as u64;
        Ok(vk::MemoryRequirements { size, alignment: ALIGNMENT as u64, memory_type_bits: 1 << DEVICE_LOCAL_TYPE })
    }

    fn requirements_2(&mut self, device: Handle, resource: Handle, out: &mut vk::MemoryRequirements2) -> Result {
        out.memory_requirements = self.requirements(device, resource)?;
        if let Some(dedicated) = chained_mut::<vk::MemoryDedicatedRequirements>(out) {
            (dedicated.prefers_dedicated_allocation, dedicated.requires_dedicated_allocation) = (vk::TRUE, vk::FALSE);
        }
        Ok(())
    }

    fn bind(&mut self, device: Handle, handle: Handle, memory: Handle, offset: usize) -> Result {
        let &mut Memory { size, exportable, dedicated_to, .. } = self.child(device, memory)?;
        let resource = self.child::<Resource>(device, handle)?;
        let fits = offset.is_multiple_of(ALIGNMENT) && offset.saturating_add(resource.required) <= size;
        ensure!(
            fits && !resource.bound,
            INVALID_VALUE,
            "{handle} is bound already, or does not fit at offset {offset}"
        );
        ensure!(dedicated_to.is_none_or(|owner| owner == handle), INVALID_VALUE, "{memory} is dedicated to another");
        ensure!(resource.external || !exportable, INVALID_VALUE, "{handle} was not created for external memory");
        resource.bound = true;
        Ok(())
    }
}

pub extern "C" fn vkCreateImage(device: Handle, info: &vk::ImageCreateInfo, _: Allocator, out: Out<Handle>) -> Code {
    call("vkCreateImage", |d| {
        let vk::Extent3D { width, height, depth } = info.extent;
        let (shape, slices, unused) = match info.array_layers {
            layers if info.image_type == vk::ImageType::TYPE_3D => (Shape::Volume, depth, layers),
            layers if info.flags.contains(vk::ImageCreateFlags::CUBE_COMPATIBLE) => (Shape::Cube, layers, depth),
            layers => (Shape::Layered, layers, depth),
        };
        let [width, height, slices, levels] = [width, height, slices, info.mip_levels].map(|size| size as usize);
        let texel_bytes =
            texel_bytes(info.format).ok_or_else(|| violation!(INVALID_VALUE, "{:?} is unsupported", info.format))?;
        let layout = Layout { shape, width, height, slices, levels, texel_bytes };
        ensure!(layout.is_valid() && unused == 1, INVALID_VALUE, "no image is like {info:?}");
        let external =
            chained::<vk::ExternalMemoryImageCreateInfo>(info).is_some_and(|info| info.handle_types == OPAQUE_FD);
        let suits_gl = info.flags.contains(vk::ImageCreateFlags::MUTABLE_FORMAT) && info.usage.contains(COLOUR_USAGES);
        ensure!(suits_gl || !external, INVALID_VALUE, "an image for GL needs a mutable format and every usage");
        out.set(d.create_resource(device, Some(layout), layout.bytes(), external)?)
    })
}

pub extern "C" fn vkCreateBuffer(device: Handle, info: &vk::BufferCreateInfo, _: Allocator, out: Out<Handle>) -> Code {
    call("vkCreateBuffer", |d| {
        ensure!(info.size > 0 && !info.usage.is_empty(), INVALID_VALUE, "a buffer needs a size and a usage");
        let external =
            chained::<vk::ExternalMemoryBufferCreateInfo>(info).is_some_and(|info| info.handle_types == OPAQUE_FD);
        out.set(d.create_resource(device, None, info.size as usize, external)?)
    })
}

pub extern "C" fn vkDestroyImage(device: Handle, image: Handle, _: Allocator) {
    destroy::<Resource>("vkDestroyImage", Some(device), image);
}

pub extern "C" fn vkDestroyBuffer(device: Handle, buffer: Handle, _: Allocator) {
    destroy::<Resource>("vkDestroyBuffer", Some(device), buffer);
}

pub extern "C" fn vkGetImageMemoryRequirements(device: Handle, image: Handle, out: Out<vk::MemoryRequirements>) {
    reliable("vkGetImageMemoryRequirements", |d| out.set(d.requirements(device, image)?));
}

pub extern "C" fn vkGetBufferMemoryRequirements(device: Handle, buffer: Handle, out: Out<vk::MemoryRequirements>) {
    reliable("vkGetBufferMemoryRequirements", |d| out.set(d.requirements(device, buffer)?));
}

pub extern "C" fn vkGetImageMemoryRequirements2(
    device: Handle,
    info: &vk::ImageMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    reliable("vkGetImageMemoryRequirements2", |d| d.requirements_2(device, Handle(info.image.as_raw()), out));
}

pub extern "C" fn vkGetBufferMemoryRequirements2(
    device: Handle,
    info: &vk::BufferMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    reliable("vkGetBufferMemoryRequirements2", |d| d.requirements_2(device, Handle(info.buffer.as_raw()), out));
}

pub extern "C" fn vkAllocateMemory(
    device: Handle,
    info: &vk::MemoryAllocateInfo,
    _: Allocator,
    out: Out<Handle>,
) -> Code {
    call("vkAllocateMemory", |d| {
        let (index, size) = (d.objects.get::<Device>(device)?.index, info.allocation_size as usize);
        ensure!(info.memory_type_index == DEVICE_LOCAL_TYPE, INVALID_VALUE, "no resource can use that memory type");
        let exportable =
            chained::<vk::ExportMemoryAllocateInfo>(info).is_some_and(|info| info.handle_types == OPAQUE_FD);
        let dedicated_to = chained::<vk::MemoryDedicatedAllocateInfo>(info)
            .map(|info| Handle(info.image.as_raw().max(info.buffer.as_raw())))
            .filter(|&resource| resource != Handle::NULL);
        let resource = dedicated_to.map(|resource| d.child::<Resource>(device, resource).copied()).transpose()?;
        let exact = resource.is_none_or(|resource| resource.required == size);
        ensure!(size > 0 && exact, INVALID_VALUE, "{size} bytes are not what the resource requires");
        let file = create_memory(index, size, resource.is_some(), resource.and_then(|resource| resource.image))?;
        out.set(d.objects.add(Object::new(device, Memory { file, size, exportable, dedicated_to })))
    })
}

pub extern "C" fn vkFreeMemory(device: Handle, memory: Handle, _: Allocator) {
    destroy::<Memory>("vkFreeMemory", Some(device), memory);
}

pub extern "C" fn vkBindImageMemory(device: Handle, image: Handle, memory: Handle, offset: usize) -> Code {
    call("vkBindImageMemory", |d| d.bind(device, image, memory, offset))
}

pub extern "C" fn vkBindBufferMemory(device: Handle, buffer: Handle, memory: Handle, offset: usize) -> Code {
    call("vkBindBufferMemory", |d| d.bind(device, buffer, memory, offset))
}

pub extern "C" fn vkGetMemoryFdKHR(device: Handle, info: &vk::MemoryGetFdInfoKHR, fd: Out<i32>) -> Code {
    call("vkGetMemoryFdKHR", |d| {
        let memory = d.child::<Memory>(device, Handle(info.memory.as_raw()))?;
        let exportable = memory.exportable && info.handle_type == OPAQUE_FD;
        ensure!(exportable, INVALID_VALUE, "the memory was not allocated for export as {:?}", info.handle_type);
        fd.set(memory.file.try_clone().map_err(|_| OUT_OF_MEMORY)?.into_raw_fd())
    })
}
