//! Vulkan, used only to make memory and semaphores that both GL and a device can import. Nothing is ever submitted.

mod memory;
mod semaphore;

use std::sync::{Arc, Mutex, OnceLock};

use ash::{khr, vk};

use crate::sys::gl::Uuid;
use crate::sys::os::{check_free_descriptors, watch_for_exit};
use crate::types::{Error, ErrorKind, Result, ensure, error, lock};

pub(crate) use memory::Memory;
pub(crate) use semaphore::Semaphore;

/// NVIDIA's driver opens a few dozen files for a device.
const DESCRIPTORS_TO_OPEN: usize = 64;

/// A Vulkan device on GL's GPU and driver.
pub(crate) struct Vulkan {
    instance: &'static ash::Instance,
    physical: vk::PhysicalDevice,
    device: ash::Device,
    memory_fd: khr::external_memory_fd::Device,
    semaphore_fd: khr::external_semaphore_fd::Device,
    pub(crate) timelines: bool,
}

impl Vulkan {
    /// The device with these GPU and driver UUIDs. Opening one takes about 100 ms, so it is kept until the process
    /// ends.
    pub(crate) fn get(uuids: (Uuid, Uuid)) -> Result<Arc<Self>> {
        type Known = ((Uuid, Uuid), Result<Arc<Vulkan>>);
        static KNOWN: Mutex<Vec<Known>> = Mutex::new(Vec::new());
        let mut known = lock(&KNOWN);
        if let Some((_, found)) = known.iter().find(|(key, _)| *key == uuids) {
            return found.clone();
        }
        check_free_descriptors(DESCRIPTORS_TO_OPEN)?;
        // When NVIDIA's driver gives up on a device, it takes away the calling thread's EGL context.
        let thread = std::thread::Builder::new().name("glshare-vulkan".into()).spawn(move || Self::open(uuids));
        let thread = thread.map_err(|cause| error!(OutOfMemory, "the system cannot start another thread: {cause}"))?;
        let opened = thread.join().unwrap_or_else(|_| Err(error!(Driver, "opening Vulkan failed"))).map(Arc::new);
        // Any other failure may pass, as a lack of memory does.
        if opened.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Unsupported) {
            known.push((uuids, opened.clone()));
        }
        opened
    }

    fn open(uuids: (Uuid, Uuid)) -> Result<Self> {
        let instance = instance()?;
        let (physical, device, timelines) = open_device(instance, uuids)?;
        watch_for_exit();
        Ok(Self {
            memory_fd: khr::external_memory_fd::Device::new(instance, &device),
            semaphore_fd: khr::external_semaphore_fd::Device::new(instance, &device),
            instance,
            physical,
            device,
            timelines,
        })
    }
}

/// The Vulkan loader. Drivers that it brings in may be shared with GL, so it is never unloaded, even if none of them
/// gives an instance. The caller holds `Vulkan::get`'s lock.
fn loader() -> Result<&'static ash::Entry> {
    static LOADER: OnceLock<ash::Entry> = OnceLock::new();
    if let Some(loader) = LOADER.get() {
        return Ok(loader);
    }
    // SAFETY: the Vulkan loader's initialisers are harmless.
    let loader = unsafe { ash::Entry::load() }
        .map_err(|cause| error!(Unsupported, "Vulkan is not installed ({cause}): on Debian, install libvulkan1"))?;
    Ok(LOADER.get_or_init(|| loader))
}

/// The process's one instance. It is never destroyed, because GL may share its drivers. The caller holds
/// `Vulkan::get`'s lock.
fn instance() -> Result<&'static ash::Instance> {
    static INSTANCE: OnceLock<ash::Instance> = OnceLock::new();
    if let Some(instance) = INSTANCE.get() {
        return Ok(instance);
    }
    let loader = loader()?;
    let application = vk::ApplicationInfo::default().engine_name(c"glshare").api_version(vk::API_VERSION_1_2);
    // SAFETY: the structures are complete and outlive the call.
    let made =
        unsafe { loader.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None) };
    made.map(|instance| INSTANCE.get_or_init(|| instance)).map_err(failed("vkCreateInstance"))
}

/// Finds and opens the device with these UUIDs. The flag says whether it has timeline semaphores.
fn open_device(instance: &ash::Instance, uuids: (Uuid, Uuid)) -> Result<(vk::PhysicalDevice, ash::Device, bool)> {
    let matches = |&physical: &vk::PhysicalDevice| {
        let mut ids = vk::PhysicalDeviceIDProperties::default();
        // SAFETY: the device is the instance's, and the 1.1 query is made only of a device that has it.
        unsafe {
            if instance.get_physical_device_properties(physical).api_version < vk::API_VERSION_1_2 {
                return false;
            }
            instance.get_physical_device_properties2(
                physical,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut ids),
            );
        }
        (ids.device_uuid, ids.driver_uuid) == uuids
    };
    // SAFETY: the instance is alive.
    let all = unsafe { instance.enumerate_physical_devices() }.map_err(failed("vkEnumeratePhysicalDevices"))?;
    let physical = all.into_iter().find(matches).ok_or_else(|| {
        error!(Unsupported, "no Vulkan 1.2 device has GL's GPU and driver: install that driver's Vulkan package")
    })?;

    // SAFETY: the device is the instance's.
    let offered = unsafe { instance.enumerate_device_extension_properties(physical) }
        .map_err(failed("vkEnumerateDeviceExtensionProperties"))?;
    let needed = [khr::external_memory_fd::NAME, khr::external_semaphore_fd::NAME];
    for name in needed {
        let found = offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name));
        ensure!(found, Unsupported, "the Vulkan driver lacks {}", name.to_string_lossy());
    }

    let mut timeline = vk::PhysicalDeviceTimelineSemaphoreFeatures::default();
    // SAFETY: the device is the instance's, and has Vulkan 1.2.
    unsafe {
        instance.get_physical_device_features2(
            physical,
            &mut vk::PhysicalDeviceFeatures2::default().push_next(&mut timeline),
        )
    };
    let timelines = timeline.timeline_semaphore == vk::TRUE;
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[0.0])];
    let extensions = needed.map(|name| name.as_ptr());
    let info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&extensions)
        .push_next(&mut timeline);
    // SAFETY: the structures are complete and outlive the call; every device has queue family 0.
    let device = unsafe { instance.create_device(physical, &info, None) }.map_err(failed("vkCreateDevice"))?;
    Ok((physical, device, timelines))
}

fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |result| {
        let kind = match result {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
            | vk::Result::ERROR_OUT_OF_HOST_MEMORY
            | vk::Result::ERROR_TOO_MANY_OBJECTS => ErrorKind::OutOfMemory,
            vk::Result::ERROR_FORMAT_NOT_SUPPORTED | vk::Result::ERROR_INCOMPATIBLE_DRIVER => ErrorKind::Unsupported,
            _ => ErrorKind::Driver,
        };
        Error::new(kind, format!("{call} gave VK_{result:?} ({})", result.as_raw())).with_code(result.as_raw())
    }
}
