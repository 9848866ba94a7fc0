//! Turns the library's errors into Python exceptions.

use glshare::ErrorKind;
use pyo3::create_exception;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

create_exception!(glshare, Error, PyRuntimeError, "A failure of GL, a device or a driver. `kind` names it.");
create_exception!(glshare, Disconnected, Error, "The other end of a ring is closed, and no frame is left.");

/// A failure that is not an exception yet, because making an exception needs the GIL.
pub(crate) enum Failure {
    Core(glshare::Error),
    /// The core found no suitable GL context, on another thread than the one that made the value.
    WrongThread(glshare::Error),
    Value(String),
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl From<glshare::Error> for Failure {
    fn from(error: glshare::Error) -> Self {
        Self::Core(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Value(message) => PyValueError::new_err(message),
            Failure::WrongThread(core) => {
                let message = format!("this was made on another thread, and needs its GL context here too: {core}");
                Python::attach(|py| error(py, "WrongThread", message))
            }
            Failure::Core(core) if core.kind() == ErrorKind::InvalidArgument => PyValueError::new_err(core.to_string()),
            Failure::Core(core) => Python::attach(|py| error(py, &format!("{:?}", core.kind()), core.to_string())),
        }
    }
}

/// Makes a `glshare.Error` of this kind, for the caller to raise.
#[pyfunction]
pub(crate) fn error(py: Python<'_>, kind: &str, message: String) -> PyErr {
    let error = if kind == "Disconnected" { Disconnected::new_err(message) } else { Error::new_err(message) };
    error.value(py).setattr("kind", kind).err().unwrap_or(error)
}

/// Looks `name` up in `known`. The error lists the valid names, and calls the argument `what`.
pub(crate) fn named<T, N: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = (N, T)>) -> Result<T> {
    let mut names = Vec::new();
    for (known, value) in known {
        if known.as_ref() == name {
            return Ok(value);
        }
        names.push(known.as_ref().to_owned());
    }
    Err(Failure::Value(format!("{what} is {name:?}, and must be one of: {}", names.join(", "))))
}
