//! CUDA's ways into foreign memory: page-locked host memory, and EGLImages.

use std::mem::zeroed;
use std::ptr::{null, null_mut};

use cudarc::driver::sys::*;

use super::backend::CudaBackend;
use super::driver::{EglFrame, call, make};
use crate::backend::{Backend, Foreign, Handle, Importer, Kind, Plane, PlaneCopy, Queue, Way};
use crate::types::error::{Result, ensure, error};
use crate::types::shape::ImageDesc;

const FRAME_TYPE_ARRAY: u32 = 0;
const FRAME_TYPE_PITCH: u32 = 1;

impl CudaBackend {
    /// An EGLImage's registration needs no map, and its frame never changes.
    fn frame(&self, image: Handle) -> Result<EglFrame> {
        let _entered = self.context.enter()?;
        // SAFETY: the registration is alive, and the call fills in one frame.
        unsafe { make!(self.context, cuGraphicsResourceGetMappedEglFrame(image.raw as _, 0, 0)) }
    }

    fn array_of(&self, frame: &EglFrame, desc: &ImageDesc) -> Result<Handle> {
        ensure!(
            (frame.frame_type, frame.plane_count) == (FRAME_TYPE_ARRAY, 1),
            Unsupported,
            "CUDA sees the EGLImage as {} planes of frame type {}, and not as one array",
            frame.plane_count,
            frame.frame_type
        );
        let array = Handle { kind: Kind::Array, raw: frame.planes[0] as u64 };
        self.check_mapped(array, &crate::types::shape::Shape::Image(*desc)).map(|()| array)
    }
}

impl Importer for CudaBackend {
    fn ways(&self) -> &'static [Way] {
        &[Way::EglImage, Way::EglImageCopy, Way::HostPointer]
    }

    unsafe fn open(&self, _: Way, memory: Foreign<'_>, bytes: usize, write: bool, _: Queue) -> Result<[Handle; 2]> {
        let Foreign::Pages(start) = memory else {
            return Err(error!(Unsupported, "CUDA page-locks only ordinary memory, and not a device's buffer"));
        };
        let (_entered, start) = (self.context.enter()?, start.as_ptr().cast());
        let flags = CU_MEMHOSTREGISTER_DEVICEMAP | if write { 0 } else { CU_MEMHOSTREGISTER_READ_ONLY };
        // The driver locks whole pages by itself. Rounding here would make the app's neighbouring allocations count as
        // partly registered, and CUDA refuses to copy those.
        // SAFETY: the caller's contract.
        unsafe { call!(self.context, cuMemHostRegister_v2(start, bytes, flags)) }?;
        let pinned = Handle { kind: Kind::Pinned, raw: start as u64 };
        // SAFETY: the address is registered, and the call writes one pointer.
        let raw = unsafe { make!(self.context, cuMemHostGetDevicePointer_v2(start, 0)) };
        Ok([Handle { kind: Kind::Nothing, raw: raw.inspect_err(|_| _ = self.destroy(pinned))? }, pinned])
    }

    unsafe fn open_image(&self, [_, image]: [usize; 2], _: bool) -> Result<Handle> {
        self.shares.clone()?;
        let _entered = self.context.enter()?;
        // SAFETY: the caller's contract, and the call writes one handle. The desktop driver takes no flags.
        let resource = unsafe { make!(self.context, cuGraphicsEGLRegisterImage(image as _, 0)) }?;
        Ok(Handle { kind: Kind::Registration, raw: resource as u64 })
    }

    fn image_as_texture(&self, image: Handle, desc: &ImageDesc) -> Result<Handle> {
        let (_entered, array) = (self.context.enter()?, self.array_of(&self.frame(image)?, desc)?);
        // Surfaces could not be asked for when the image was registered, so one is tried.
        // SAFETY: the structure is plain data, 0 is `CU_RESOURCE_TYPE_ARRAY`, and the call writes one handle.
        let raw = unsafe {
            let mut resource: CUDA_RESOURCE_DESC = zeroed();
            resource.res.array.hArray = array.raw as _;
            make!(self.context, cuSurfObjectCreate(&resource))
        }?;
        self.destroy(Handle { kind: Kind::Surface, raw }).map(|()| array)
    }

    fn image_as_buffer(&self, image: Handle, planes: &[Plane]) -> Result<Handle> {
        let frame = self.frame(image)?;
        ensure!(frame.frame_type == FRAME_TYPE_PITCH, Unsupported, "CUDA sees the EGLImage as an array, not as bytes");
        let start = frame.planes[0];
        let agrees = |(plane, address): (&Plane, usize)| {
            plane.pitch == frame.pitch as usize && start.checked_add(plane.offset) == Some(address)
        };
        ensure!(
            frame.plane_count as usize == planes.len() && planes.iter().zip(frame.planes).all(agrees),
            Unsupported,
            "CUDA lays the EGLImage's planes out otherwise than the frame does"
        );
        Ok(Handle { kind: Kind::Nothing, raw: start as u64 })
    }

    fn prepare_copies(&self, image: Handle, desc: &ImageDesc) -> Result<()> {
        let frame = self.frame(image)?;
        if frame.frame_type != FRAME_TYPE_PITCH {
            return self.array_of(&frame, desc).map(drop);
        }
        let (found, channels) = ([frame.width, frame.height, frame.channels], desc.format.channels() as u32);
        ensure!(
            frame.plane_count == 1 && found == [desc.width, desc.height, channels],
            Unsupported,
            "CUDA sees the EGLImage of a {desc} with width, height and channels {found:?}"
        );
        Ok(())
    }

    unsafe fn copy_plane(&self, copy: &PlaneCopy, back: bool, queue: Queue) -> Result<()> {
        use CUmemorytype::{CU_MEMORYTYPE_ARRAY, CU_MEMORYTYPE_DEVICE};
        let (_entered, frame, PlaneCopy { desc, plane, .. }) = (self.context.enter()?, self.frame(copy.image)?, copy);
        let image = match frame.frame_type {
            FRAME_TYPE_PITCH => (CU_MEMORYTYPE_DEVICE, frame.planes[0] as u64, null_mut(), frame.pitch as usize),
            _ => (CU_MEMORYTYPE_ARRAY, 0, frame.planes[0] as CUarray, 0),
        };
        let buffer = (CU_MEMORYTYPE_DEVICE, copy.buffer.raw + plane.offset as u64, null_mut(), plane.pitch);
        let ((from, to), height) = (if back { (buffer, image) } else { (image, buffer) }, desc.height as usize);
        #[rustfmt::skip]
        let copy = CUDA_MEMCPY3D {
            srcMemoryType: from.0, srcDevice: from.1, srcArray: from.2, srcPitch: from.3, srcHeight: height,
            dstMemoryType: to.0, dstDevice: to.1, dstArray: to.2, dstPitch: to.3, dstHeight: height,
            srcXInBytes: 0, srcY: 0, srcZ: 0, srcLOD: 0, srcHost: null(), reserved0: null_mut(),
            dstXInBytes: 0, dstY: 0, dstZ: 0, dstLOD: 0, dstHost: null_mut(), reserved1: null_mut(),
            WidthInBytes: desc.width as usize * desc.format.texel_size(), Height: height, Depth: 1,
        };
        // SAFETY: the caller's contract.
        unsafe { call!(self.context, cuMemcpy3DAsync_v2(&copy, queue.handle as _)) }
    }
}
