//! A batch of objects that the device has for now.

use std::sync::{Mutex, PoisonError};

use glshare::ffi::{Access, AnyDevice};
use pyo3::prelude::*;

use crate::errors::{Result, named};
use crate::guarded::{Guarded, call};
use crate::lent::Shared;

pub(crate) fn accesses(modes: &[String]) -> Result<Vec<Access>> {
    let known = [("r", Access::Read), ("rw", Access::ReadWrite), ("w", Access::Overwrite)];
    modes.iter().map(|mode| named("the mode", mode, known)).collect()
}

/// Hands back to GL those of the objects that are mapped.
pub(crate) fn release(objects: &[Shared]) -> Result<()> {
    Guarded::ask_all(objects, |mut all| {
        all.retain(|it| it.value.access().is_some());
        let Some(first) = all.first() else { return Ok(()) };
        let (device, stream) = (first.device.clone(), first.value.view()?.stream());
        Ok(device.release(stream, all.into_iter().map(|it| &mut it.value))?)
    })
}

/// Dropping this ends the mapping too, so an interrupt between two lines of Python cannot leave an object mapped.
#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct Mapping(Mutex<Vec<Shared>>);

impl Mapping {
    pub(crate) fn begin(device: &AnyDevice, objects: Vec<Shared>, modes: &[String], stream: usize) -> Result<Self> {
        let accesses = accesses(modes)?;
        Guarded::ask_all(&objects, |all| {
            // SAFETY: the package keeps the stream until the mapping ends.
            let stream = unsafe { device.stream(stream) };
            Ok(device.acquire(stream, all.into_iter().map(|it| &mut it.value).zip(accesses))?)
        })?;
        Ok(Self(Mutex::new(objects)))
    }

    fn take(&self) -> Vec<Shared> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[pymethods]
impl Mapping {
    fn end(&self, py: Python<'_>) -> PyResult<()> {
        let objects = self.take();
        call(py, || release(&objects))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let objects = self.take();
        if !objects.is_empty() {
            // Without GL's context this fails, and the objects are then handed back when they are freed.
            Python::try_attach(|py| py.detach(|| release(&objects).is_ok()));
        }
    }
}
