//! The extension's side of `glshare.Buffer`, `glshare.Texture` and `glshare.ImportedFrame`.

use std::sync::Arc;

use glshare::ffi::{self, AnyDevice, Kind};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::desc::{Desc, describe};
use crate::errors::Failure;
use crate::guarded::{Freed, Guarded};
use crate::lent::{Lender, Lent, Owner, Shared};

#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct Object {
    pub(crate) shared: Shared,
    kind: Kind,
    #[pyo3(get)]
    gl_name: u32,
    #[pyo3(get)]
    route: String,
    #[pyo3(get)]
    zero_copy: bool,
    /// The size in bytes of a buffer, or of an image's level 0.
    #[pyo3(get)]
    nbytes: usize,
}

impl Object {
    pub(crate) fn new(device: &AnyDevice, object: ffi::Object) -> Self {
        Self::keeping(device, object, None)
    }

    /// An object that keeps the Python object whose memory it uses.
    pub(crate) fn keeping(device: &AnyDevice, object: ffi::Object, source: Option<Py<PyAny>>) -> Self {
        let wrap = Self::describing(&object);
        wrap(Arc::new(Guarded::new(Lender::new(device, object, source))))
    }

    /// Notes what the object is like now, so that Python can ask that on any thread and with no wait.
    fn describing(object: &ffi::Object) -> impl FnOnce(Shared) -> Self + use<> {
        let (kind, gl_name, route, zero_copy) =
            (object.kind(), object.gl_name(), object.route().to_string(), object.is_zero_copy());
        let nbytes = kind.desc().map_or(kind, |desc| Kind::Texture(desc.with_levels(1))).bytes();
        move |shared| Self { shared, kind, gl_name, route, zero_copy, nbytes }
    }

    pub(crate) fn shared_of(objects: &[Py<Self>]) -> Vec<Shared> {
        objects.iter().map(|object| object.get().shared.clone()).collect()
    }
}

#[pymethods]
impl Object {
    fn desc(&self) -> PyResult<Desc> {
        Ok(self.kind.desc().map(describe).map_err(Failure::from)?)
    }

    fn upload(&self, py: Python<'_>, data: &[u8]) -> PyResult<()> {
        self.shared.with(py, |it| Ok(it.value.upload(0, data)?))
    }

    fn download<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, self.nbytes, |bytes| self.shared.with(py, |it| Ok(it.value.download(0, bytes)?)))
    }

    /// The device's side of the object, for as long as it is mapped.
    fn lend(&self) -> Lent {
        Lent(Owner::Object(self.shared.clone()))
    }

    fn check_unmapped(&self, py: Python<'_>) -> PyResult<()> {
        self.shared.with(py, |it| Ok(it.value.check_unmapped()?))
    }

    fn check_mipmaps(&self, py: Python<'_>) -> PyResult<()> {
        self.shared.with(py, |it| Ok(it.value.check_mipmaps()?))
    }

    fn generate_mipmaps(&self, py: Python<'_>) -> PyResult<()> {
        self.shared.with(py, |it| Ok(it.value.generate_mipmaps()?))
    }

    /// Gives the object to use from now on, which has this many bytes and starts with the old ones.
    fn resize_buffer(&self, py: Python<'_>, bytes: usize) -> PyResult<Self> {
        self.shared.with(py, |it| {
            it.value.check_unmapped()?;
            if !it.value.is_registered() {
                // The old buffer lives on for as long as a tensor has it.
                return Ok(Self::new(&it.device, it.value.resized_copy(bytes)?));
            }
            if Arc::strong_count(&self.shared) > 1 || it.is_still_used() {
                let message = "a tensor from an earlier map still has this buffer's memory: `del` it, and then resize";
                return Err(Failure::Value(message.into()));
            }
            it.forget_lent();
            it.value.reallocate(bytes)?;
            Ok(Self::describing(&it.value)(self.shared.clone()))
        })
    }

    #[cfg(target_os = "linux")]
    fn refresh(&self, py: Python<'_>) -> PyResult<()> {
        self.shared.with(py, |it| Ok(it.value.refresh()?))
    }

    #[cfg(target_os = "linux")]
    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        self.shared.with(py, |it| Ok(it.value.finish()?))
    }
}
