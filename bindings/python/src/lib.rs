//! The extension module `glshare._glshare`. It offers primitives that work on raw addresses. The package's Python files
//! build the public API on them, and do all the work with other libraries' arrays.

mod context;
mod desc;
mod device;
mod dlpack;
mod errors;
mod guarded;
mod logging;
mod object;
mod ring;
mod transfer;

#[pyo3::pymodule]
mod _glshare {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        context::Headless,
        device::Device,
        dlpack::describe_capsule,
        errors::{Disconnected, Error},
        object::Object,
        ring::End,
        transfer::address_of,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::logging::start();
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
