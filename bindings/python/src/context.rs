//! The extension's side of `glshare.Headless`: a GL context that needs no window.

use pyo3::prelude::*;

use crate::guarded::{Freed, Guarded, call};

impl Freed for glshare::ffi::AnyHeadless {}

#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct Headless(Guarded<glshare::ffi::AnyHeadless>);

#[pymethods]
impl Headless {
    #[new]
    fn new(py: Python<'_>) -> PyResult<Self> {
        call(py, || Ok(Self(Guarded::new(glshare::ffi::AnyHeadless::new()?))))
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
