//! The CPU reaches an imported frame by its address.

use std::sync::Arc;

use crate::hal::{ForeignMemory, Importer, Linear, Memory, Queue, Way};
use crate::types::{Result, Shape, error};

pub(super) struct ByAddress;

impl Importer for ByAddress {
    fn ways(&self) -> &'static [Way] {
        &[Way::HostPointer]
    }

    unsafe fn open_memory(
        &self,
        _: Way,
        memory: ForeignMemory<'_>,
        bytes: usize,
        _: bool,
        _: Queue,
    ) -> Result<Arc<dyn Memory>> {
        let (ForeignMemory::Pages(start) | ForeignMemory::Mapping(start)) = memory else {
            return Err(error!(Unsupported, "the CPU needs an address"));
        };
        Ok(Arc::new(Linear {
            start: start.as_ptr().expose_provenance() as u64,
            shape: Shape::Buffer(bytes),
            _owner: (),
        }))
    }
}
