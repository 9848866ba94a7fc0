//! Semaphores, and the host's access to timelines.

use std::os::fd::IntoRawFd;

use ash::vk::{self, Handle as _};

use super::device::Device;
use super::{Allocator, call, chained, destroy, reliable};
use crate::abi::Out;
use crate::fault::{Code, INVALID_VALUE, ensure};
use crate::objects::{Handle, Kind, Object};
use crate::opaque_fd::export_semaphore;
use crate::semaphore::{self, SemaphoreId};

const OPAQUE_FD: vk::ExternalSemaphoreHandleTypeFlags = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;

struct Semaphore {
    payload: SemaphoreId,
    exportable: bool,
}

impl Kind for Semaphore {
    const NAME: &'static str = "vk-semaphore";
}

pub extern "C" fn vkCreateSemaphore(
    device: Handle,
    info: &vk::SemaphoreCreateInfo,
    _: Allocator,
    out: Out<Handle>,
) -> Code {
    call("vkCreateSemaphore", |d| {
        let kind = chained::<vk::SemaphoreTypeCreateInfo>(info).copied().unwrap_or_default();
        let timeline = kind.semaphore_type == vk::SemaphoreType::TIMELINE;
        let enabled = d.objects.get::<Device>(device)?.timeline_semaphores;
        ensure!(enabled || !timeline, INVALID_VALUE, "the device was created without timeline semaphores");
        ensure!(timeline || kind.initial_value == 0, INVALID_VALUE, "a binary semaphore has no initial value");
        let exportable =
            chained::<vk::ExportSemaphoreCreateInfo>(info).is_some_and(|info| info.handle_types == OPAQUE_FD);
        let payload = d.semaphores.len();
        d.semaphores.push(semaphore::Semaphore::new(timeline, kind.initial_value));
        out.set(d.objects.add(Object::new(device, Semaphore { payload, exportable })))
    })
}

pub extern "C" fn vkDestroySemaphore(device: Handle, semaphore: Handle, _: Allocator) {
    destroy::<Semaphore>("vkDestroySemaphore", Some(device), semaphore);
}

pub extern "C" fn vkGetSemaphoreFdKHR(device: Handle, info: &vk::SemaphoreGetFdInfoKHR, fd: Out<i32>) -> Code {
    call("vkGetSemaphoreFdKHR", |d| {
        let &mut Semaphore { payload, exportable } = d.child(device, Handle(info.semaphore.as_raw()))?;
        let exportable = exportable && info.handle_type == OPAQUE_FD;
        ensure!(exportable, INVALID_VALUE, "the semaphore was not created for export as {:?}", info.handle_type);
        fd.set(export_semaphore(d.objects.get::<Device>(device)?.index, payload)?.into_raw_fd())
    })
}

pub extern "C" fn vkImportSemaphoreFdKHR(device: Handle, info: &vk::ImportSemaphoreFdInfoKHR) -> Code {
    call("vkImportSemaphoreFdKHR", |d| {
        ensure!(info.handle_type == OPAQUE_FD && info.flags.is_empty(), INVALID_VALUE, "only opaque fds are modelled");
        let (semaphore, index) = (Handle(info.semaphore.as_raw()), d.objects.get::<Device>(device)?.index);
        let own = d.child::<Semaphore>(device, semaphore)?.payload;
        let payload = d.import_semaphore(info.fd, index, d.semaphores[own].timeline)?;
        *d.child(device, semaphore)? = Semaphore { payload, exportable: false };
        Ok(())
    })
}

pub extern "C" fn vkSignalSemaphore(device: Handle, info: &vk::SemaphoreSignalInfo) -> Code {
    reliable("vkSignalSemaphore", |d| {
        let payload = d.child::<Semaphore>(device, Handle(info.semaphore.as_raw()))?.payload;
        d.signal_from_host(payload, info.value)
    })
}

pub extern "C" fn vkGetSemaphoreCounterValue(device: Handle, semaphore: Handle, value: Out<u64>) -> Code {
    reliable("vkGetSemaphoreCounterValue", |d| {
        let payload = d.child::<Semaphore>(device, semaphore)?.payload;
        ensure!(d.semaphores[payload].timeline, INVALID_VALUE, "a binary semaphore has no value");
        if let Some(point) = d.semaphore(payload).last_queued() {
            d.poll(point);
        }
        value.set(d.semaphore(payload).reached)
    })
}
