//! The extension's side of `glshare.Buffer` and `glshare.Texture`.

use std::sync::Arc;

use glshare::ffi::{self, Access, AnyDevice, Kind};
use glshare::opencl3::memory::{CL_MEM_REFERENCE_COUNT, get_mem_object_info};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::desc::{Desc, describe};
use crate::dlpack::{self, DataType};
use crate::errors::{Failure, named};
use crate::guarded::{Freed, Guarded};
use crate::transfer::Copy;

struct Shared {
    object: ffi::Object,
    device: AnyDevice,
    /// The `cl_mem` that was last given to Python, on an OpenCL device.
    lent: Option<u64>,
}

impl Freed for Shared {
    // pyopencl retains a `cl_mem` that it is given, but on a CPU device that does not keep the pages behind it alive.
    // So the object is not freed while another reference exists.
    fn is_still_used(&self) -> bool {
        let references = |memory: u64| get_mem_object_info(memory as _, CL_MEM_REFERENCE_COUNT).map(u32::from);
        self.lent.is_some_and(|memory| references(memory).is_ok_and(|count| count > 1))
    }
}

/// A shared buffer or texture. Each DLPack tensor that it exports co-owns it, so the memory lives as long as they do.
#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct Object {
    shared: Arc<Guarded<Shared>>,
    #[pyo3(get)]
    gl_name: u32,
    #[pyo3(get)]
    route: String,
    #[pyo3(get)]
    zero_copy: bool,
    /// The size in bytes of a buffer, or of an image's level 0.
    #[pyo3(get)]
    nbytes: usize,
    #[pyo3(get)]
    desc: Option<Desc>,
}

impl Object {
    pub(crate) fn new(device: &AnyDevice, object: ffi::Object) -> Self {
        let desc = object.kind().desc().ok();
        Self {
            gl_name: object.gl_name(),
            route: object.route().to_string(),
            zero_copy: object.is_zero_copy(),
            nbytes: desc.map_or(object.kind(), |desc| Kind::Texture(desc.with_levels(1))).bytes(),
            desc: desc.map(describe),
            shared: Arc::new(Guarded::new(Shared { object, device: device.clone(), lent: None })),
        }
    }
}

/// A stream that is passed to these methods must stay alive for the call, or for `map` until the mapping ends.
#[pymethods]
impl Object {
    fn upload(&self, py: Python<'_>, data: &[u8]) -> PyResult<()> {
        self.shared.with(py, |it| Ok(it.object.upload(0, data)?))
    }

    fn download<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, self.nbytes, |bytes| self.shared.with(py, |it| Ok(it.object.download(0, bytes)?)))
    }

    fn copy(&self, py: Python<'_>, copy: Copy, stream: usize) -> PyResult<()> {
        self.shared.with(py, |Shared { object, device, .. }| {
            let transfer = copy.transfer(&object.kind().desc()?)?;
            // SAFETY: the package keeps the stream and the array for as long as the copy's `home` says.
            Ok(unsafe { object.transfer(0, &transfer, device.stream(stream)) }?)
        })
    }

    fn map(&self, py: Python<'_>, mode: &str, stream: usize) -> PyResult<()> {
        let access =
            named("the mode", mode, [("r", Access::Read), ("rw", Access::ReadWrite), ("w", Access::Overwrite)])?;
        self.shared.with(py, |Shared { object, device, .. }| {
            // SAFETY: the package keeps the stream until the mapping ends.
            Ok(device.acquire(unsafe { device.stream(stream) }, [(object, access)])?)
        })
    }

    fn unmap(&self, py: Python<'_>) -> PyResult<()> {
        self.shared.with(py, |Shared { object, device, .. }| Ok(device.release(object.view()?.stream(), [object])?))
    }

    /// The mapped object's pointer, `CUarray` or `cl_mem`.
    fn memory(&self) -> PyResult<u64> {
        Ok(self.shared.ask(|it| {
            let memory = it.object.view()?.memory(0)?;
            it.lent = it.device.opencl().map(|_| memory);
            Ok(memory)
        })?)
    }

    fn surface(&self, py: Python<'_>) -> PyResult<u64> {
        self.shared.with(py, |it| Ok(it.object.view()?.surface(0)?))
    }

    /// Declares that the mapping is also used on another stream than its own, so that this use is ordered too.
    fn stray(&self, py: Python<'_>, stream: usize) -> PyResult<()> {
        // SAFETY: the consumer that names the stream keeps it alive during the call.
        self.shared.with(py, |it| Ok(it.object.view()?.use_on_other_stream(unsafe { it.device.stream(stream) })?))
    }

    /// A capsule over the mapped memory, which must be linear.
    fn export<'py>(
        &self,
        py: Python<'py>,
        shape: Vec<i64>,
        dtype: DataType,
        device: [i32; 2],
        versioned: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (data, writable) = self.shared.ask(|it| {
            let bytes = shape.iter().try_fold(dtype.bytes(), |bytes, &len| bytes.checked_mul(len.try_into().ok()?));
            if bytes != Some(self.nbytes) {
                return Err(Failure::Value(format!("a shape of {shape:?} does not fill {} bytes", self.nbytes)));
            }
            let view = it.object.view()?;
            Ok((view.memory(0)?, view.is_writable()))
        })?;
        let lent = dlpack::Exportable { data, shape, dtype, device, writable, owner: self.shared.clone() };
        if versioned { lent.into_capsule::<dlpack::Versioned>(py) } else { lent.into_capsule::<dlpack::Legacy>(py) }
    }
}
