//! DLPack: exports mapped memory as a capsule, and reads the capsules of other libraries' arrays.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;

pub(crate) const READ_ONLY: u64 = 1;
pub(crate) const IS_COPIED: u64 = 2;

/// `DLDataType`: the kind of number, its size in bits, and the number of vector lanes.
#[derive(Clone, Copy, FromPyObject, IntoPyObject)]
#[repr(C)]
pub(crate) struct DataType(u8, u8, u16);

impl DataType {
    pub(crate) fn bytes(self) -> usize {
        (usize::from(self.1) * usize::from(self.2)).div_ceil(8)
    }
}

#[repr(C)]
pub(crate) struct Tensor {
    data: u64,
    device: [i32; 2],
    dimensions: i32,
    dtype: DataType,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensor`.
#[repr(C)]
pub(crate) struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
pub(crate) struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

/// Either version of DLPack's managed tensor.
pub(crate) trait Managed: Sized {
    /// The name of a capsule that holds this struct and has not been consumed.
    const NAME: &CStr;

    fn new(tensor: Tensor, flags: u64) -> Self;

    /// The capsule's tensor, if the object is an unconsumed capsule of this version.
    ///
    /// # Safety
    /// `capsule` must be a live Python object, and the thread must be attached to the interpreter.
    unsafe fn inside(capsule: *mut ffi::PyObject) -> Option<*mut Self> {
        // SAFETY: the caller guarantees a live object and an attached thread. Neither call sets an exception, because
        // the pointer is asked for only from a valid capsule.
        unsafe {
            (ffi::PyCapsule_IsValid(capsule, Self::NAME.as_ptr()) != 0)
                .then(|| ffi::PyCapsule_GetPointer(capsule, Self::NAME.as_ptr()).cast())
        }
    }
}

impl Managed for Legacy {
    const NAME: &CStr = c"dltensor";

    fn new(tensor: Tensor, _: u64) -> Self {
        Self { tensor, context: std::ptr::null_mut(), deleter: Some(delete) }
    }
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";

    fn new(tensor: Tensor, flags: u64) -> Self {
        Self { version: [1, 0], context: std::ptr::null_mut(), deleter: Some(delete), flags, tensor }
    }
}

/// Dense memory to export, and the owner that keeps it alive.
pub(crate) struct Exportable {
    pub(crate) data: u64,
    pub(crate) shape: Vec<i64>,
    pub(crate) dtype: DataType,
    pub(crate) device: [i32; 2],
    pub(crate) flags: u64,
    /// A consumer may drop the owner without the GIL.
    pub(crate) owner: Arc<dyn Send + Sync>,
}

/// The allocation behind a capsule: the tensor, its shape and strides, and the owner. The consumer gets a pointer to
/// the first field, which is therefore also a pointer to the whole.
#[repr(C)]
struct Export<M>(M, [Vec<i64>; 2], Arc<dyn Send + Sync>);

/// # Safety
/// `managed` must come from `into_capsule`, and not be used again.
unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: `into_capsule` made this pointer from a `Box<Export<M>>`, and the caller does not use it again.
    drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
}

/// The capsule's destructor. A consumer that takes over the tensor renames the capsule, and then this frees nothing.
unsafe extern "C" fn delete_unless_consumed<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python calls this once, attached, for a capsule from `into_capsule`.
    unsafe { M::inside(capsule).into_iter().for_each(|managed| delete(managed)) }
}

impl Exportable {
    pub(crate) fn into_capsule<M: Managed>(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let Self { data, shape, dtype, device, flags, owner } = self;
        let strides: Vec<i64> = (1..=shape.len()).map(|next| shape[next..].iter().product()).collect();
        let dimensions = shape.len() as i32;
        let tensor = Tensor {
            data,
            device,
            dimensions,
            dtype,
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            byte_offset: 0,
        };
        let export = Box::into_raw(Box::new(Export(M::new(tensor, flags), [shape, strides], owner)));
        // SAFETY: the name is static, and the export is freed by the capsule, by its consumer, or here.
        unsafe {
            let capsule = ffi::PyCapsule_New(export.cast(), M::NAME.as_ptr(), Some(delete_unless_consumed::<M>));
            Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(export.cast::<M>()))
        }
    }
}

/// A tensor's address, shape, strides in items (if it has any), type and device, and whether writes reach the array.
type Description = (u64, Vec<i64>, Option<Vec<i64>>, DataType, [i32; 2], bool);

/// Describes a tensor without consuming it: the memory lasts for as long as the caller keeps the capsule.
#[pyfunction]
pub(crate) fn describe_capsule(capsule: &Bound<'_, PyAny>) -> PyResult<Description> {
    // SAFETY: a capsule of either name holds that structure, whose lists have the tensor's number of dimensions. The
    // version is at the start in every version.
    unsafe {
        let (tensor, flags) = match (Versioned::inside(capsule.as_ptr()), Legacy::inside(capsule.as_ptr())) {
            (Some(managed), _) if (*managed).version[0] == 1 => (&(*managed).tensor, (*managed).flags),
            (_, Some(managed)) => (&(*managed).tensor, 0),
            _ => return Err(PyBufferError::new_err("__dlpack__ gave no unused capsule of DLPack 0 or 1")),
        };
        let list = |start: *const i64| {
            let len = usize::try_from(tensor.dimensions).ok().filter(|_| !start.is_null())?;
            Some(std::slice::from_raw_parts(start, len).to_vec())
        };
        let (address, shape) = (tensor.data.wrapping_add(tensor.byte_offset), list(tensor.shape).unwrap_or_default());
        Ok((address, shape, list(tensor.strides), tensor.dtype, tensor.device, flags & (READ_ONLY | IS_COPIED) == 0))
    }
}
