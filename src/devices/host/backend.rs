//! The CPU's back end. All its work is done by the time a call returns, so its queues and events have nothing to do.

use std::sync::Arc;

use super::memory::{self, pointer};
use crate::hal::{Backend, Conversion, DeviceInfo, DeviceMemory, Endpoint, Event, Loss, Memory, OwnedQueue, Queue};
use crate::types::{Result, Shape};

pub(super) struct HostBackend {
    info: DeviceInfo,
    loss: Loss,
}

impl HostBackend {
    pub(super) fn shared() -> Arc<dyn Backend> {
        let info = DeviceInfo {
            api: "Host",
            name: "CPU".into(),
            memory: crate::sys::os::host_memory(),
            is_cpu: true,
            is_host: true,
            needs_complete_textures: false,
        };
        Arc::new(Self { info, loss: Loss::default() })
    }
}

struct AlwaysReached;

impl Event for AlwaysReached {
    fn record(&mut self, _: Queue) -> Result<()> {
        Ok(())
    }

    fn order_before(&self, _: Queue) -> Result<()> {
        Ok(())
    }

    fn is_reached(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

impl Backend for HostBackend {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn loss(&self) -> &Loss {
        &self.loss
    }

    fn create_queue(&self) -> Result<OwnedQueue> {
        Ok(OwnedQueue { queue: Queue::default(), _owner: Box::new(()) })
    }

    fn check_queue(&self, _: Queue) -> Result<()> {
        Ok(())
    }

    fn wait_queue(&self, _: Queue) -> Result<()> {
        Ok(())
    }

    fn wait_idle(&self) -> Result<()> {
        Ok(())
    }

    fn create_event(&self) -> Box<dyn Event> {
        Box::new(AlwaysReached)
    }

    fn allocate(&self, shape: &Shape) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(memory::allocate(*shape)?))
    }

    fn zero(&self, _: &DeviceMemory, _: Queue) -> Result<()> {
        // Host memory is zeroed when it is allocated, so there is nothing to do.
        Ok(())
    }

    unsafe fn copy(&self, from: Endpoint<'_>, to: Endpoint<'_>, shape: &Shape, _: Queue) -> Result<()> {
        let start = |end| match end {
            Endpoint::Device(memory) => DeviceMemory::level(memory, 0).map(pointer),
            Endpoint::Host(start) => Ok(start.as_ptr()),
        };
        // SAFETY: the caller promises that both ends hold the shape, and that nothing else touches them.
        unsafe { start(to)?.copy_from_nonoverlapping(start(from)?, shape.bytes()) };
        Ok(())
    }

    unsafe fn copy_bytes(&self, from: (u64, usize), to: (u64, usize), bytes: usize, _: Queue) -> Result<()> {
        // SAFETY: the caller promises that both ends hold the bytes.
        unsafe { pointer(to.0).add(to.1).copy_from(pointer(from.0).add(from.1), bytes) };
        Ok(())
    }

    unsafe fn convert(&self, image: &DeviceMemory, conversion: &Conversion, _: Queue) -> Result<()> {
        // SAFETY: the caller promises that the conversion lies within the image and within its own memory.
        unsafe { super::convert::run(pointer(image.level(0)?), &image.shape.image(), conversion) };
        Ok(())
    }

    #[cfg(import)]
    fn importer(&self) -> &dyn crate::hal::Importer {
        &super::import::ByAddress
    }
}
