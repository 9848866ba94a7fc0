//! Logical devices, which offer only the extensions and features that were asked for.

use std::ffi::CStr;

use ash::vk;

use super::instance::{DEVICE_EXTENSIONS, PhysicalDevice};
use super::{Allocator, call, chained, destroy, reliable};
use crate::abi::Out;
use crate::fault::{Code, INVALID_VALUE, ensure};
use crate::objects::{Handle, Kind, Object};
use crate::options::OPTIONS;

pub struct Device {
    /// The index of the CUDA device.
    pub index: usize,
    pub timeline_semaphores: bool,
    extensions: Vec<&'static CStr>,
}

impl Kind for Device {
    const NAME: &'static str = "vk-device";
}

impl Device {
    pub fn offers(&self, function: &str) -> bool {
        match function {
            "vkGetMemoryFdKHR" => self.extensions.contains(&ash::khr::external_memory_fd::NAME),
            "vkGetSemaphoreFdKHR" | "vkImportSemaphoreFdKHR" => {
                self.extensions.contains(&ash::khr::external_semaphore_fd::NAME)
            }
            _ => true,
        }
    }
}

pub extern "C" fn vkCreateDevice(
    physical: Handle,
    info: &vk::DeviceCreateInfo,
    _: Allocator,
    out: Out<Handle>,
) -> Code {
    call("vkCreateDevice", |d| {
        let &PhysicalDevice(index) = d.objects.get(physical)?;
        ensure!(info.queue_create_info_count > 0, INVALID_VALUE, "a Vulkan 1.2 device needs a queue");
        let known = |position| {
            // SAFETY: Vulkan requires as many terminated strings as the count says.
            let name = unsafe { CStr::from_ptr(*info.pp_enabled_extension_names.add(position)) };
            DEVICE_EXTENSIONS.into_iter().find(|&known| known == name)
        };
        let extensions: Option<_> = (0..info.enabled_extension_count as usize).map(known).collect();
        let extensions = extensions.ok_or(vk::Result::ERROR_EXTENSION_NOT_PRESENT.as_raw())?;

        let timeline_semaphores = [
            chained::<vk::PhysicalDeviceTimelineSemaphoreFeatures>(info).map(|features| features.timeline_semaphore),
            chained::<vk::PhysicalDeviceVulkan12Features>(info).map(|features| features.timeline_semaphore),
        ]
        .contains(&Some(vk::TRUE));
        if timeline_semaphores && OPTIONS.binary_semaphores {
            return Err(vk::Result::ERROR_FEATURE_NOT_PRESENT.as_raw().into());
        }
        let instance = d.objects.entry::<PhysicalDevice>(physical)?.owner;
        out.set(d.objects.add(Object::new(instance, Device { index, timeline_semaphores, extensions })))
    })
}

pub extern "C" fn vkDestroyDevice(device: Handle, _: Allocator) {
    destroy::<Device>("vkDestroyDevice", None, device);
}

pub extern "C" fn vkDeviceWaitIdle(device: Handle) -> Code {
    reliable("vkDeviceWaitIdle", |d| d.objects.get::<Device>(device).map(drop))
}
