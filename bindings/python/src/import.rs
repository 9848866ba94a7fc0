//! Imports frames that something else allocated.

use std::fs::File;
use std::os::fd::{BorrowedFd, RawFd};
use std::ptr::NonNull;

use glshare::ffi;
use glshare::import::{Fourcc, FrameDesc, Plane, Source};
use pyo3::prelude::*;

use crate::device::Device;
use crate::errors::{Failure, Result, named};
use crate::object::Object;

/// The offset and the pitch of each plane.
type Planes = Vec<(usize, usize)>;
/// A frame's format, its width and height, its planes unless they are tightly packed, and its modifier.
type Desc = (String, [u32; 2], Planes, Option<u64>);

fn parse((format, [width, height], planes, modifier): &Desc) -> Result<FrameDesc> {
    let formats = Fourcc::ALL.iter().map(|&fourcc| (format!("{fourcc:?}").to_lowercase(), fourcc));
    let mut desc = FrameDesc::new(named("the format", format, formats)?, *width, *height);
    if !planes.is_empty() {
        desc.planes = planes.iter().map(|&(offset, pitch)| Plane::new(offset, pitch)).collect();
    }
    Ok(modifier.iter().copied().fold(desc, FrameDesc::with_modifier))
}

/// Imports dma-bufs, or one regular file such as a memfd. It keeps descriptors of its own.
#[pyfunction]
pub(crate) fn import_files(py: Python<'_>, device: &Device, desc: Desc, fds: Vec<RawFd>) -> PyResult<Object> {
    let duplicate = |&fd: &RawFd| {
        // SAFETY: the package has refused a negative number, and the only use is a call that checks the descriptor.
        let duplicated = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned();
        duplicated.map(File::from).map_err(|cause| Failure::Value(format!("descriptor {fd} cannot be used: {cause}")))
    };
    device.with(py, |any| {
        let (frame, mut files) = (parse(&desc)?, fds.iter().map(duplicate).collect::<Result<Vec<_>>>()?);
        let is_plain = files.len() == 1 && desc.3.is_none();
        let source = match files.pop_if(|file| is_plain && file.metadata().is_ok_and(|found| found.is_file())) {
            Some(file) => Source::memfd(frame, file.into()),
            None => Source::dma_buf(frame, files.into_iter().map(Into::into)),
        };
        // SAFETY: the memory is never lent as a Rust slice, so a write from outside spoils only pixels.
        Ok(Object::new(any, ffi::Object::import(any, unsafe { source.assume_synchronized() })?))
    })
}

/// Imports host memory, given as its address, its size and whether it is read-only. `owner` keeps it allocated.
#[pyfunction]
pub(crate) fn import_memory(
    py: Python<'_>,
    device: &Device,
    desc: Desc,
    memory: (usize, usize, bool),
    owner: Py<PyAny>,
) -> PyResult<Object> {
    let (address, bytes, read_only) = memory;
    device.with(py, |any| {
        let start = NonNull::new(std::ptr::with_exposed_provenance_mut::<u8>(address));
        let start = start.ok_or_else(|| Failure::Value("the memory is empty".into()))?;
        // SAFETY: the object keeps `owner`, and the manual says when the program may write the memory.
        let source = unsafe { Source::host(parse(&desc)?, NonNull::slice_from_raw_parts(start, bytes)) };
        let object = ffi::Object::import(any, if read_only { source.read_only() } else { source })?;
        Ok(Object::keeping(any, object, Some(owner)))
    })
}

/// An imported frame's GL textures, and its planes as the device sees them.
#[pyfunction]
pub(crate) fn imported_frame(object: &Object) -> PyResult<(Vec<u32>, Planes)> {
    Ok(object.shared.ask(|it| {
        let frame = it.value.frame()?;
        let planes = frame.view.planes.iter().map(|plane| (plane.offset, plane.pitch));
        Ok((frame.textures.iter().map(|texture| texture.name).collect(), planes.collect()))
    })?)
}
