//! The extension's side of `glshare.View`: memory that a mapped object, or a step, lends to other libraries.

use std::sync::Arc;

use glshare::ffi::{self, AnyDevice, View};
use glshare::opencl3::memory::{CL_MEM_REFERENCE_COUNT, get_mem_object_info};
use pyo3::prelude::*;

use crate::dlpack::{self, DataType, Exportable};
use crate::errors::{Failure, Result};
use crate::guarded::{Freed, Guarded, call};

/// DLPack's number for host memory.
const CPU: i32 = 1;

/// A value whose memory other libraries may hold on to.
pub(crate) struct Lender<T> {
    pub(crate) value: T,
    pub(crate) device: AnyDevice,
    /// Every `cl_mem` that has been given to Python.
    lent: Vec<u64>,
    /// The Python object that owns the memory, if one does. It comes after `value`, which must be dropped first.
    _source: Option<Py<PyAny>>,
}

impl<T> Lender<T> {
    pub(crate) fn new(device: &AnyDevice, value: T, source: Option<Py<PyAny>>) -> Self {
        Self { value, device: device.clone(), lent: Vec::new(), _source: source }
    }

    /// Call this before the memory is replaced, once nothing else uses it.
    pub(crate) fn forget_lent(&mut self) {
        self.lent.clear();
    }

    fn lend<R>(
        &mut self,
        view: impl FnOnce(&T) -> Result<View<'_>>,
        work: impl FnOnce(View<'_>, &AnyDevice) -> Result<R>,
    ) -> Result<R> {
        let view = view(&self.value)?;
        if self.device.opencl().is_some() && !self.lent.contains(&view.memory(0)?) {
            self.lent.push(view.memory(0)?);
        }
        work(view, &self.device)
    }
}

impl<T: Send + 'static> Freed for Lender<T> {
    // pyopencl retains a `cl_mem` that it is given, but on a CPU device that does not keep the pages behind it alive.
    // So the value is not freed while another reference exists.
    fn is_still_used(&self) -> bool {
        let references = |memory: u64| get_mem_object_info(memory as _, CL_MEM_REFERENCE_COUNT).map(u32::from);
        self.lent.iter().any(|&memory| references(memory).is_ok_and(|count| count > 1))
    }
}

/// Each tensor that an object lends co-owns it, so the memory lives as long as they do.
pub(crate) type Shared = Arc<Guarded<Lender<ffi::Object>>>;

/// What a view is of. It keeps that alive.
#[derive(Clone)]
pub(crate) enum Owner {
    Object(Shared),
    /// An object of a ping-pong's step: its index, and whether it is the one that the step writes.
    Step(Arc<Guarded<Lender<ffi::PingPong>>>, usize, bool),
}

#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct Lent(pub(crate) Owner);

/// A dense tensor within a view: its offset in bytes, its shape and type, and DLPack's device for it.
type Tensor = (usize, Vec<i64>, DataType, [i32; 2]);

impl Lent {
    fn ask<R>(&self, work: impl FnOnce(View<'_>, &AnyDevice) -> Result<R>) -> Result<R> {
        match &self.0 {
            Owner::Object(object) => object.ask(|it| it.lend(|object| Ok(object.view()?), work)),
            &Owner::Step(ref ping_pong, index, is_next) => ping_pong.ask(|it| {
                it.lend(|frames| Ok(frames.views(index).map(|(last, next)| if is_next { next } else { last })?), work)
            }),
        }
    }
}

#[pymethods]
impl Lent {
    /// The pointer, `CUarray` or `cl_mem`, and whether it may be written.
    fn memory(&self) -> PyResult<(u64, bool)> {
        Ok(self.ask(|view, _| Ok((view.memory(0)?, view.is_writable())))?)
    }

    fn surface(&self, py: Python<'_>) -> PyResult<u64> {
        call(py, || self.ask(|view, _| Ok(view.surface(0)?)))
    }

    /// Declares that the view is also used on another stream than its own, so that this use is ordered too.
    fn use_on(&self, py: Python<'_>, stream: usize) -> PyResult<()> {
        // SAFETY: the consumer that names the stream keeps it alive during the call.
        call(py, || self.ask(|view, device| Ok(view.use_on_other_stream(unsafe { device.stream(stream) })?)))
    }

    /// A capsule over the memory, which must be linear, or over a copy of it on the tensor's device.
    fn export<'py>(&self, py: Python<'py>, tensor: Tensor, copy: bool, versioned: bool) -> PyResult<Bound<'py, PyAny>> {
        let (offset, shape, dtype, device) = tensor;
        let bytes = shape.iter().try_fold(dtype.bytes(), |bytes, &len| bytes.checked_mul(len.try_into().ok()?));
        let end = bytes.and_then(|bytes| bytes.checked_add(offset));
        let find = || {
            self.ask(|view, _| -> Result<(u64, u64, Arc<dyn Send + Sync>)> {
                if end.is_none_or(|end| end > view.kind().bytes()) {
                    return Err(Failure::Value(format!("a shape of {shape:?} does not fit in the view")));
                }
                if copy {
                    let snapshot = view.snapshot(device[0] == CPU)?;
                    return Ok((snapshot.address()?, dlpack::IS_COPIED, Arc::new(snapshot)));
                }
                let flags = if view.is_writable() { 0 } else { dlpack::READ_ONLY };
                Ok((view.memory(0)?, flags, Arc::new(self.0.clone())))
            })
        };
        let (start, flags, owner) = if copy { call(py, find)? } else { find()? };
        let lent = Exportable { data: start + offset as u64, shape, dtype, device, flags, owner };
        if versioned { lent.into_capsule::<dlpack::Versioned>(py) } else { lent.into_capsule::<dlpack::Legacy>(py) }
    }
}
