//! Just enough of a Vulkan 1.2 loader and driver to export memory and semaphores. There are no commands to submit.

#![allow(non_snake_case, reason = "entry points have the names that Vulkan gives them")]

mod device;
mod instance;
mod memory;
mod semaphore;

use std::ffi::{c_char, c_void};

use ash::vk::{self, TaggedStructure};

use crate::abi::{In, Out, address_by_name};
use crate::driver::{Driver, count, enter, with_state};
use crate::fault::{Code, INVALID_HANDLE, OUT_OF_MEMORY, Result, ensure};
use crate::objects::{Handle, Kind};

/// Ignored: there are no allocation callbacks here.
type Allocator = *const c_void;

#[unsafe(no_mangle)]
extern "C" fn vkGetInstanceProcAddr(_instance: Handle, name: In<c_char>) -> *const c_void {
    count("vkGetInstanceProcAddr");
    address(&name.text().unwrap_or_default())
}

/// Null for a function that the driver lacks.
pub fn address(name: &str) -> *const c_void {
    match name {
        "vkGetInstanceProcAddr" => vkGetInstanceProcAddr as _,
        "vkGetDeviceProcAddr" => vkGetDeviceProcAddr as _,
        name => address_by_name!(
            name,
            instance::{
                vkEnumerateInstanceVersion, vkEnumerateInstanceExtensionProperties, vkEnumerateInstanceLayerProperties,
                vkCreateInstance, vkDestroyInstance, vkEnumeratePhysicalDevices, vkEnumerateDeviceExtensionProperties,
                vkGetPhysicalDeviceProperties, vkGetPhysicalDeviceProperties2, vkGetPhysicalDeviceFeatures2,
                vkGetPhysicalDeviceMemoryProperties, vkGetPhysicalDeviceQueueFamilyProperties,
                vkGetPhysicalDeviceFormatProperties, vkGetPhysicalDeviceImageFormatProperties2,
                vkGetPhysicalDeviceExternalBufferProperties, vkGetPhysicalDeviceExternalSemaphoreProperties,
            },
            device::{vkCreateDevice, vkDestroyDevice, vkDeviceWaitIdle},
            memory::{
                vkCreateImage, vkDestroyImage, vkCreateBuffer, vkDestroyBuffer, vkGetImageMemoryRequirements,
                vkGetBufferMemoryRequirements, vkGetImageMemoryRequirements2, vkGetBufferMemoryRequirements2,
                vkAllocateMemory, vkFreeMemory, vkBindImageMemory, vkBindBufferMemory, vkGetMemoryFdKHR,
            },
            semaphore::{
                vkCreateSemaphore, vkDestroySemaphore, vkGetSemaphoreFdKHR, vkSignalSemaphore,
                vkGetSemaphoreCounterValue, vkImportSemaphoreFdKHR,
            },
        ),
    }
}

extern "C" fn vkGetDeviceProcAddr(device: Handle, name: In<c_char>) -> *const c_void {
    count("vkGetDeviceProcAddr");
    let name = name.text().unwrap_or_default();
    let offered =
        with_state(|state| state.objects.find::<device::Device>(device).is_some_and(|device| device.offers(&name)));
    if offered { address(&name) } else { std::ptr::null() }
}

/// A call that tests cannot make fail. Shared code reports CUDA's codes, which are translated.
fn reliable(function: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Code {
    match enter(function, body) {
        OUT_OF_MEMORY => vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.as_raw(),
        1.. => vk::Result::ERROR_UNKNOWN.as_raw(),
        code => code,
    }
}

/// A call that makes something, and that tests can make run out of memory.
fn call(function: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Code {
    reliable(function, |d| if d.injected_failure().is_some() { Err(OUT_OF_MEMORY.into()) } else { body(d) })
}

/// The protocol of calls that are made twice, for the count and then for the items.
fn enumerate<T: Copy>(function: &'static str, count: &mut u32, out: &Out<T>, items: &[T]) -> Code {
    let given = if out.is_null() { items.len() } else { items.len().min(*count as usize) };
    *count = given as u32;
    match reliable(function, |_| if out.is_null() { Ok(()) } else { out.fill(&items[..given]) }) {
        0 if given < items.len() => vk::Result::INCOMPLETE.as_raw(),
        code => code,
    }
}

/// Finds an extension in the chain of a structure that the caller passed.
fn find_in_chain<T: TaggedStructure>(head: *const impl TaggedStructure) -> Option<*mut T> {
    let mut link = head.cast::<vk::BaseOutStructure>();
    // SAFETY: a tagged structure starts like the base one, and Vulkan requires the same of everything in its chain.
    while let Some(base) = unsafe { link.as_ref() } {
        if base.s_type == T::STRUCTURE_TYPE {
            return Some(link.cast_mut().cast());
        }
        link = base.p_next;
    }
    None
}

fn chained<T: TaggedStructure>(head: &impl TaggedStructure) -> Option<&T> {
    // SAFETY: the tag gives the type, and the chain lives as long as its head.
    find_in_chain::<T>(head).map(|found| unsafe { &*found })
}

fn chained_mut<T: TaggedStructure>(head: &mut impl TaggedStructure) -> Option<&mut T> {
    // SAFETY: as in `chained`; the chain of a result is the callee's to write.
    find_in_chain::<T>(head).map(|found| unsafe { &mut *found })
}

impl Driver {
    /// An object that must have been made from `owner`.
    fn child<T: Kind>(&mut self, owner: Handle, handle: Handle) -> Result<&mut T> {
        ensure!(self.objects.entry::<T>(handle)?.owner == owner, INVALID_HANDLE, "{handle} is not a child of {owner}");
        self.objects.get_mut(handle)
    }
}

/// Destroying a null handle is allowed, and destroying a parent before its children is not.
fn destroy<T: Kind>(function: &'static str, owner: Option<Handle>, handle: Handle) {
    reliable(function, |d| {
        if handle == Handle::NULL {
            return Ok(());
        }
        let owner = owner.unwrap_or(d.objects.entry::<T>(handle)?.owner);
        d.child::<T>(owner, handle)?;
        d.objects.remove(handle);
        let orphans: Vec<_> = d.objects.iter().filter(|child| child.owner == handle).map(|child| child.kind).collect();
        ensure!(orphans.is_empty(), INVALID_HANDLE, "it still has children: {orphans:?}");
        Ok(())
    });
}
