//! CUDA's side of external memory and semaphores.

use std::collections::HashMap;

use cudarc::driver::sys::{
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC, CUDA_EXTERNAL_MEMORY_DEDICATED, CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC, CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS,
    CUexternalMemoryHandleType::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
    CUexternalSemaphoreHandleType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
    CUexternalSemaphoreHandleType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
};

use super::array::{ExternalDescriptor, Image, MipmappedArray};
use super::memory::Allocation;
use super::{call, release};
use crate::abi::{In, Out};
use crate::driver::Driver;
use crate::fault::{Code, INVALID_VALUE, NOT_SUPPORTED, Result, ensure};
use crate::layout::{Layout, Shape};
use crate::objects::{Handle, Kind, Object};
use crate::opaque_fd::SharedMemory;
use crate::options::OPTIONS;
use crate::queue::Work;
use crate::semaphore::{Semaphore, SemaphoreId, Signal};

struct ExternalMemory(SharedMemory);

impl Kind for ExternalMemory {
    const NAME: &'static str = "external-memory";
}

struct ExternalSemaphore(SemaphoreId);

impl Kind for ExternalSemaphore {
    const NAME: &'static str = "external-semaphore";
}

#[unsafe(no_mangle)]
extern "C" fn cuImportExternalMemory(out: Out<Handle>, descriptor: In<CUDA_EXTERNAL_MEMORY_HANDLE_DESC>) -> Code {
    call("cuImportExternalMemory", |d| {
        let descriptor = descriptor.get()?;
        if descriptor.type_ != CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD {
            return Err(NOT_SUPPORTED.into());
        }
        // SAFETY: the handle type says that the union holds an fd.
        let fd = unsafe { descriptor.handle.fd };
        let dedicated = descriptor.flags & CUDA_EXTERNAL_MEMORY_DEDICATED != 0;
        let memory = SharedMemory::import(fd, d.device()?, descriptor.size as usize, dedicated)?;
        out.set(d.create(ExternalMemory(memory))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuExternalMemoryGetMappedBuffer(
    out: Out<usize>,
    memory: Handle,
    descriptor: In<CUDA_EXTERNAL_MEMORY_BUFFER_DESC>,
) -> Code {
    call("cuExternalMemoryGetMappedBuffer", |d| {
        let descriptor = descriptor.get()?;
        ensure!(descriptor.size > 0 && descriptor.flags == 0, INVALID_VALUE, "the size is zero, or the flags are not");
        let span =
            d.own::<ExternalMemory>(memory)?.0.span.slice(descriptor.offset as usize, descriptor.size as usize)?;
        out.set(span.address())?;
        let object = Object::new(d.context()?, Allocation(span)).view_of(memory);
        d.objects.add(object);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuExternalMemoryGetMappedMipmappedArray(
    out: Out<Handle>,
    memory: Handle,
    descriptor: In<ExternalDescriptor>,
) -> Code {
    call("cuExternalMemoryGetMappedMipmappedArray", |d| {
        let (ExternalMemory(shared), ExternalDescriptor { offset, array, levels }) =
            (d.own(memory)?, descriptor.get()?);
        let image = Image::new(array, *levels, |layout| shared.image(*offset, layout))?;
        // NVIDIA's driver refuses some arrays of one layer and several levels. Each that was seen had more than 64 rows.
        if matches!(image.layout, Layout { shape: Shape::Layered, slices: 1, levels: 2.., height: 65.., .. }) {
            return Err(INVALID_VALUE.into());
        }
        let object = Object::new(d.context()?, MipmappedArray(image)).view_of(memory);
        out.set(d.objects.add(object))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDestroyExternalMemory(memory: Handle) -> Code {
    release("cuDestroyExternalMemory", |d| d.destroy_own::<ExternalMemory>(memory))
}

#[unsafe(no_mangle)]
extern "C" fn cuImportExternalSemaphore(out: Out<Handle>, descriptor: In<CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC>) -> Code {
    call("cuImportExternalSemaphore", |d| {
        let descriptor = descriptor.get()?;
        let timeline = match descriptor.type_ {
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD => false,
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD if OPTIONS.cuda_has_timelines() => true,
            _ => return Err(NOT_SUPPORTED.into()),
        };
        // SAFETY: the handle type says that the union holds an fd.
        let id = d.import_semaphore(unsafe { descriptor.handle.fd }, d.device()?, timeline)?;
        out.set(d.create(ExternalSemaphore(id))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDestroyExternalSemaphore(semaphore: Handle) -> Code {
    release("cuDestroyExternalSemaphore", |d| d.destroy_own::<ExternalSemaphore>(semaphore))
}

impl Driver {
    /// Applies `change` to each semaphore of a batch, or to none if one refuses.
    fn change_all(&mut self, batch: &[Handle], mut change: impl FnMut(usize, &mut Semaphore) -> Result) -> Result {
        let mut changed = HashMap::new();
        for (index, &handle) in batch.iter().enumerate() {
            let &ExternalSemaphore(id) = self.own(handle)?;
            let mut semaphore = self.semaphore(id).clone();
            change(index, &mut semaphore)?;
            ensure!(changed.insert(id, semaphore).is_none(), INVALID_VALUE, "{handle} is in the batch twice");
        }
        changed.into_iter().for_each(|(id, semaphore)| self.semaphores[id] = semaphore);
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuSignalExternalSemaphoresAsync(
    semaphores: In<Handle>,
    parameters: In<CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS>,
    count: u32,
    stream: Handle,
) -> Code {
    call("cuSignalExternalSemaphoresAsync", |d| {
        let (batch, parameters) = (semaphores.slice(count as usize)?, parameters.slice(count as usize)?);
        let queue = d.running_queue(stream)?;
        let signal = Signal::Queued(d.submit(queue, Work::default().using(batch.iter().copied())));
        d.change_all(batch, |index, semaphore| semaphore.signal(parameters[index].params.fence.value, signal))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuWaitExternalSemaphoresAsync(
    semaphores: In<Handle>,
    parameters: In<CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS>,
    count: u32,
    stream: Handle,
) -> Code {
    call("cuWaitExternalSemaphoresAsync", |d| {
        let (batch, parameters) = (semaphores.slice(count as usize)?, parameters.slice(count as usize)?);
        let (queue, mut signals) = (d.running_queue(stream)?, Vec::new());
        d.change_all(batch, |index, semaphore| {
            signals.extend(semaphore.wait(parameters[index].params.fence.value, None)?);
            Ok(())
        })?;
        if d.drop_waits {
            signals.clear();
        }
        d.submit(queue, Work::default().after(signals).using(batch.iter().copied()));
        Ok(())
    })
}
