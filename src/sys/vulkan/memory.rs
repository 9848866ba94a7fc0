//! Allocates Vulkan memory that GL and a device can import: one dedicated allocation for each buffer or image.

use std::sync::Arc;

use ash::vk;

use super::{Vulkan, failed};
use crate::sys::os::{Exported, Fd};
use crate::types::{Component, Format, ImageDesc, Result, Shape, Target, ensure, error};

const OPAQUE_FD: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;

/// An exportable allocation. Each importer keeps the memory alive, so this can be dropped once all have imported it.
pub(crate) struct Memory {
    vulkan: Arc<Vulkan>,
    buffer: vk::Buffer,
    image: vk::Image,
    memory: vk::DeviceMemory,
    size: u64,
}

impl Memory {
    pub(crate) fn new(vulkan: &Arc<Vulkan>, shape: &Shape) -> Result<Self> {
        Self::allocate(vulkan, shape).inspect_err(|error| {
            // Once NVIDIA's driver has run out of memory, it goes on refusing, however much CUDA frees. Making and
            // freeing a small allocation ends that, so the app's next try can work.
            if error.driver_code() == Some(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.as_raw()) {
                drop(Self::allocate(vulkan, &Shape::Buffer(1)));
            }
        })
    }

    fn allocate(vulkan: &Arc<Vulkan>, shape: &Shape) -> Result<Self> {
        // SAFETY: the device is the instance's.
        let types = unsafe { vulkan.instance.get_physical_device_memory_properties(vulkan.physical) };
        // Vulkan forbids asking for more than a heap holds, and a driver need not refuse it, so it is checked here.
        let check_room = |bytes: u64, heap: u64| -> Result<()> {
            ensure!(bytes <= heap, OutOfMemory, "a {shape} is larger than Vulkan's heap of {heap} bytes");
            Ok(())
        };
        let largest = types.memory_heaps_as_slice().iter().map(|heap| heap.size).max();
        check_room(shape.bytes() as u64, largest.unwrap_or(0))?;

        let (buffer, image, memory) = Default::default();
        let mut this = Self { vulkan: vulkan.clone(), buffer, image, memory, size: 0 };
        let needs = match shape {
            Shape::Buffer(bytes) => this.create_buffer(*bytes)?,
            Shape::Image(desc) => this.create_image(desc)?,
        };
        this.size = needs.size;

        let fits = |(index, kind): &(u32, &vk::MemoryType)| {
            needs.memory_type_bits & 1 << index != 0
                && kind.property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
        };
        let (index, kind) = (0..)
            .zip(types.memory_types_as_slice())
            .find(fits)
            .ok_or_else(|| error!(Unsupported, "Vulkan has no device memory for a {shape}"))?;
        check_room(needs.size, types.memory_heaps[kind.heap_index as usize].size)?;
        let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().buffer(this.buffer).image(this.image);
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(OPAQUE_FD);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(index)
            .push_next(&mut dedicated)
            .push_next(&mut export);
        // SAFETY: the allocation meets the requirements of the one object that it is then bound to.
        unsafe {
            this.memory = vulkan.device.allocate_memory(&info, None).map_err(failed("vkAllocateMemory"))?;
            match shape {
                Shape::Buffer(_) => vulkan.device.bind_buffer_memory(this.buffer, this.memory, 0),
                Shape::Image(_) => vulkan.device.bind_image_memory(this.image, this.memory, 0),
            }
            .map_err(failed("binding Vulkan memory"))?;
        }
        Ok(this)
    }

    fn create_buffer(&mut self, bytes: usize) -> Result<vk::MemoryRequirements> {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::UNIFORM_BUFFER
            | Usage::STORAGE_BUFFER
            | Usage::UNIFORM_TEXEL_BUFFER
            | Usage::STORAGE_TEXEL_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::VERTEX_BUFFER
            | Usage::INDIRECT_BUFFER;
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(OPAQUE_FD);
        let info = vk::BufferCreateInfo::default().size(bytes as u64).usage(usage).push_next(&mut external);
        // SAFETY: the structures are complete and outlive the call.
        unsafe {
            self.buffer = self.vulkan.device.create_buffer(&info, None).map_err(failed("vkCreateBuffer"))?;
            Ok(self.vulkan.device.get_buffer_memory_requirements(self.buffer))
        }
    }

    fn create_image(&mut self, desc: &ImageDesc) -> Result<vk::MemoryRequirements> {
        use vk::ImageUsageFlags as Usage;
        let (kind, depth, layers) = match desc.target {
            Target::Texture3D => (vk::ImageType::TYPE_3D, desc.depth, 1),
            _ => (vk::ImageType::TYPE_2D, 1, desc.depth),
        };
        // GL is told neither of these. So EXT_external_objects asks for every usage that the format has, and for a mutable
        // format wherever GL has texture views.
        let mut flags = vk::ImageCreateFlags::MUTABLE_FORMAT;
        if desc.target == Target::CubeMap {
            flags |= vk::ImageCreateFlags::CUBE_COMPATIBLE;
        }
        let usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::SAMPLED
            | Usage::STORAGE
            | Usage::COLOR_ATTACHMENT
            | Usage::INPUT_ATTACHMENT;
        let format = format(desc.format);

        let mut handle = vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(OPAQUE_FD);
        let question = vk::PhysicalDeviceImageFormatInfo2::default()
            .format(format)
            .ty(kind)
            .usage(usage)
            .flags(flags)
            .push_next(&mut handle);
        let mut external = vk::ExternalImageFormatProperties::default();
        let mut answer = vk::ImageFormatProperties2::default().push_next(&mut external);
        // SAFETY: the structures are complete and outlive the call.
        unsafe {
            self.vulkan.instance.get_physical_device_image_format_properties2(
                self.vulkan.physical,
                &question,
                &mut answer,
            )
        }
        .map_err(failed("vkGetPhysicalDeviceImageFormatProperties2"))?;
        let most = answer.image_format_properties;
        ensure!(
            external
                .external_memory_properties
                .external_memory_features
                .contains(vk::ExternalMemoryFeatureFlags::EXPORTABLE)
                && desc.width <= most.max_extent.width
                && desc.height <= most.max_extent.height
                && depth <= most.max_extent.depth
                && layers <= most.max_array_layers
                && desc.levels <= most.max_mip_levels,
            Unsupported,
            "Vulkan cannot export a {desc}"
        );

        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(OPAQUE_FD);
        let info = vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(kind)
            .format(format)
            .extent(vk::Extent3D { width: desc.width, height: desc.height, depth })
            .mip_levels(desc.levels)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage)
            .push_next(&mut external);
        // SAFETY: the driver has just said that it can make this image.
        unsafe {
            self.image = self.vulkan.device.create_image(&info, None).map_err(failed("vkCreateImage"))?;
            Ok(self.vulkan.device.get_image_memory_requirements(self.image))
        }
    }

    /// Exports the memory as a new descriptor, for one importer.
    pub(crate) fn export(&self) -> Result<Exported> {
        let info = vk::MemoryGetFdInfoKHR::default().memory(self.memory).handle_type(OPAQUE_FD);
        // SAFETY: the memory was allocated for this kind of export, and the descriptor is new.
        let fd = unsafe { Fd::own(self.vulkan.memory_fd.get_memory_fd(&info).map_err(failed("vkGetMemoryFdKHR"))?) }?;
        Ok(Exported { fd, size: self.size })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the library never submits Vulkan work, so none can be using these. Vulkan ignores null handles.
        unsafe {
            self.vulkan.device.destroy_buffer(self.buffer, None);
            self.vulkan.device.destroy_image(self.image, None);
            self.vulkan.device.free_memory(self.memory, None);
        }
    }
}

/// The Vulkan format for an image. sRGB uses the linear format with the same layout, because only that allows storage
/// use.
fn format(format: Format) -> vk::Format {
    use vk::Format as F;
    let by_channels = match format.component() {
        Component::Unorm8 => [F::R8_UNORM, F::R8G8_UNORM, F::R8G8B8A8_UNORM],
        Component::Unorm16 => [F::R16_UNORM, F::R16G16_UNORM, F::R16G16B16A16_UNORM],
        Component::F16 => [F::R16_SFLOAT, F::R16G16_SFLOAT, F::R16G16B16A16_SFLOAT],
        Component::F32 => [F::R32_SFLOAT, F::R32G32_SFLOAT, F::R32G32B32A32_SFLOAT],
        Component::U8 => [F::R8_UINT, F::R8G8_UINT, F::R8G8B8A8_UINT],
        Component::U16 => [F::R16_UINT, F::R16G16_UINT, F::R16G16B16A16_UINT],
        Component::U32 => [F::R32_UINT, F::R32G32_UINT, F::R32G32B32A32_UINT],
        Component::I8 => [F::R8_SINT, F::R8G8_SINT, F::R8G8B8A8_SINT],
        Component::I16 => [F::R16_SINT, F::R16G16_SINT, F::R16G16B16A16_SINT],
        Component::I32 => [F::R32_SINT, F::R32G32_SINT, F::R32G32B32A32_SINT],
    };
    by_channels[format.channels().ilog2() as usize]
}
