//! The CPU's way into foreign memory: its address.

use super::backend::HostBackend;
use crate::backend::{Foreign, Handle, Importer, Kind, Queue, Way};
use crate::types::error::{Result, error};

impl Importer for HostBackend {
    fn ways(&self) -> &'static [Way] {
        &[Way::HostPointer]
    }

    fn lends_slices(&self) -> bool {
        true
    }

    unsafe fn open(&self, _: Way, memory: Foreign<'_>, _: usize, _: bool, _: Queue) -> Result<[Handle; 2]> {
        let (Foreign::Pages(start) | Foreign::Mapping(start)) = memory else {
            return Err(error!(Unsupported, "the CPU needs an address"));
        };
        Ok([Handle { kind: Kind::Nothing, raw: start.as_ptr().expose_provenance() as u64 }, Handle::NOTHING])
    }
}
