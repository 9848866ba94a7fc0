//! GL contexts: the current one, and the extension's side of `glshare.Headless`.

use glshare::Gl;
use glshare::ffi::AnyHeadless;
use pyo3::prelude::*;

use crate::guarded::{Freed, Guarded, call};

pub(crate) fn current_gl() -> glshare::Result<Gl> {
    // SAFETY: Python cannot enforce the contract, so the manual asks the user not to destroy the context while an
    // object is mapped or in use.
    unsafe { Gl::current() }
}

/// Fails unless a GL context is current.
#[pyfunction]
pub(crate) fn check_context(py: Python<'_>) -> PyResult<()> {
    call(py, || Ok(current_gl().map(drop)?))
}

impl Freed for AnyHeadless {}

#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct Headless(Guarded<AnyHeadless>);

#[pymethods]
impl Headless {
    #[new]
    fn new(py: Python<'_>, gpu: Option<usize>) -> PyResult<Self> {
        call(py, || Ok(Self(Guarded::new(gpu.map_or_else(AnyHeadless::new, AnyHeadless::on_cuda_gpu)?))))
    }

    fn set_current(&self, py: Python<'_>, current: bool) -> PyResult<()> {
        self.0.with(py, |context| Ok(context.set_current(current)?))
    }

    fn renderer(&self) -> PyResult<String> {
        Ok(self.0.ask(|context| Ok(context.gl().renderer().to_owned()))?)
    }

    fn proc_address(&self, name: &str) -> PyResult<usize> {
        Ok(self.0.ask(|context| Ok(context.gl().proc_address(name).expose_provenance()))?)
    }
}
