//! The phases of a hand-off for imported objects. Each object is handled by itself, since no driver call takes a batch.

use crate::engine::connection::{Link, Member};
use crate::engine::route::phases::{Handoff, Phases, parts, try_all};
use crate::hal::{DeviceMemory, Queue};
use crate::sys::gl::{Current, GlObject};
use crate::types::Result;

/// What differs between the kinds of imported object.
pub(in crate::engine) trait ImportedObject: Send + Sync {
    /// Checks that GL still has the textures.
    fn check_ready(&self, gl: Current<'_>, object: &GlObject) -> Result<()>;

    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// Makes `memory` hold the source's contents for work on `queue`. A failure leaves nothing to release.
    fn acquire_on_device(
        &mut self,
        gl: Current<'_>,
        memory: &mut DeviceMemory,
        writes: bool,
        queue: Queue,
    ) -> Result<()>;

    /// Ends the device's use. What was written is in the source when this returns.
    fn release_from_device(&mut self, memory: &DeviceMemory, written: bool, queue: Queue) -> Result<()>;

    /// Makes GL's textures show what is in the source now.
    fn update_gl(&mut self, gl: Current<'_>) -> Result<()>;

    /// Notes that something else has written the source, so that every copy of it is out of date.
    fn invalidate(&mut self) {}
}

/// The route's link.
pub(in crate::engine) struct Imported(pub(in crate::engine) Box<dyn ImportedObject>);

impl Link for Imported {
    fn check_ready(&self, gl: Current<'_>, object: &GlObject) -> Result<()> {
        self.0.check_ready(gl, object)
    }

    fn check_writable(&self) -> Result<()> {
        self.0.check_writable()
    }
}

pub(in crate::engine) struct ImportedPhases;

impl Phases for ImportedPhases {
    fn acquire_on_device(
        &mut self,
        gl: Current<'_>,
        handoff: &mut Handoff<'_>,
        batch: &mut [Member<'_>],
    ) -> Result<()> {
        parts::<Imported>(batch).try_for_each(|it| {
            it.link.0.acquire_on_device(gl, it.memory, it.access.writes(), handoff.queue)?;
            it.state.acquire_on_device(it.access);
            Ok(())
        })
    }

    fn release_from_device(&mut self, handoff: &mut Handoff<'_>, batch: &mut [Member<'_>]) -> Result<()> {
        try_all(parts::<Imported>(batch).filter(|it| it.state.is_in_device_use()).map(|it| {
            let released = it.link.0.release_from_device(it.memory, it.state.has_writes(), handoff.queue);
            it.state.release_from_device(released.is_ok());
            released
        }))
    }

    fn acquire_in_gl(&mut self, gl: Current<'_>, _: &mut Handoff<'_>, batch: &mut [Member<'_>]) -> Result<()> {
        try_all(parts::<Imported>(batch).filter(|it| it.state.is_released()).map(|it| {
            let written = it.state.has_writes();
            it.state.acquire_in_gl();
            if written { it.link.0.update_gl(gl) } else { Ok(()) }
        }))
    }
}
