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
        let (error, kind) = match failure {
            Failure::Value(message) => return PyValueError::new_err(message),
            Failure::Core(error) => match error.kind() {
                ErrorKind::InvalidArgument => return PyValueError::new_err(error.to_string()),
                ErrorKind::Disconnected => (Disconnected::new_err(error.to_string()), "Disconnected".to_owned()),
                kind => (Error::new_err(error.to_string()), format!("{kind:?}")),
            },
        };
        Python::attach(|py| error.value(py).setattr("kind", kind).err().unwrap_or(error))
    }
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
