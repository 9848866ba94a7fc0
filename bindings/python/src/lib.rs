//! The extension module `glshare._glshare`. It offers primitives that work on raw addresses. The package's Python files
//! build the public API on them, and do all the work with other libraries' arrays.

mod context;
mod desc;
mod device;
mod dlpack;
mod errors;
mod guarded;
#[cfg(target_os = "linux")]
mod import;
mod lent;
mod logging;
mod mapping;
mod object;
#[cfg(target_os = "linux")]
mod peer;
mod ping_pong;
mod ring;
mod transfer;
#[cfg(target_os = "linux")]
mod window;

#[pyo3::pymodule]
mod _glshare {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        context::{Headless, check_context},
        desc::Contents,
        device::{Device, wait_for_cuda_stream},
        dlpack::describe_capsule,
        errors::{Disconnected, Error, error},
        lent::Lent,
        mapping::Mapping,
        object::Object,
        ping_pong::PingPong,
        ring::End,
        transfer::Copy,
    };
    #[cfg(target_os = "linux")]
    #[pymodule_export]
    use crate::{
        import::{import_files, import_memory, imported_frame},
        peer::connect,
        window::Window,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::logging::start();
        let sizes = crate::transfer::ELEMENTS.map(|(name, element)| (name, element.size()));
        module.add("ELEMENTS", pyo3::types::IntoPyDict::into_py_dict(sizes, module.py())?)?;
        module.add("PAYLOAD_BYTES", crate::ring::PAYLOAD_BYTES)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
