//! Turns the package's description of a copy between an array and a whole image into the core's `Transfer`.

use glshare::ffi::{ElementType, Home, LinearMemory, Transfer};
use glshare::{ImageDesc, Layout};
use pyo3::buffer::PyUntypedBuffer;
use pyo3::prelude::*;

use crate::errors::{Result, named};

/// The address of a buffer's first item. It stays valid for as long as the caller keeps the memoryview.
#[pyfunction]
pub(crate) fn address_of(view: &Bound<'_, PyAny>) -> PyResult<usize> {
    Ok(PyUntypedBuffer::get(view)?.buf_ptr().expose_provenance())
}

/// Mirrors `Copy` in `_copies.py`. The Python side guarantees that the memory is valid.
#[derive(FromPyObject)]
pub(crate) struct Copy {
    to_image: bool,
    start: u64,
    nbytes: usize,
    offset: usize,
    dtype: String,
    home: String,
    channels: u32,
    strides: [isize; 4],
    flip: bool,
    value_range: Option<(f32, f32)>,
}

impl Copy {
    pub(crate) fn transfer(&self, desc: &ImageDesc) -> Result<Transfer> {
        use ElementType::*;
        let element =
            named("the dtype", &self.dtype, [("uint8", U8), ("uint16", U16), ("float16", F16), ("float32", F32)])?;
        let home =
            named("the home", &self.home, [("stream", Home::Stream), ("call", Home::Call), ("host", Home::Host)])?;
        let memory = LinearMemory { start: self.start, bytes: self.nbytes, element, home };
        let layout = Layout::strided(desc.width, desc.height, self.channels, self.strides);
        let layout = layout.layers(desc.depth).offset(self.offset);
        let layout = self.value_range.map_or(layout, |(low, high)| layout.range(low, high));
        let layout = if self.flip { layout.flipped() } else { layout };
        Ok(if self.to_image { Transfer::From(memory, layout) } else { Transfer::To(memory, layout) })
    }
}
