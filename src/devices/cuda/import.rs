//! CUDA reaches an imported frame as page-locked host memory, or through EGLImages.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use cudarc::driver::sys::*;

use super::accessor::array_resource;
use super::context::Context;
use super::driver::{EglFrame, call, entered, make};
use super::handles::{GraphicsResource, PinnedPages};
use super::memory::check_levels;
use super::queue::stream;
use crate::hal::{DeviceMemory, Direction, ForeignMemory, Importer, Linear, Memory, Plane, PlaneImage, Queue, Way};
use crate::types::{ImageDesc, Result, Shape, ensure, error};

const FRAME_TYPE_ARRAY: u32 = 0;
const FRAME_TYPE_PITCH: u32 = 1;

pub(super) struct CudaImporter {
    pub(super) context: Arc<Context>,
    /// `Ok` if GL runs on this GPU, without which CUDA cannot open its EGLImages.
    pub(super) shares_gpu: Result<()>,
}

/// A registered EGLImage. It needs no map, and its frame never changes.
struct EglImage {
    resource: GraphicsResource,
    frame: EglFrame,
}

impl CudaImporter {
    /// # Safety
    /// The image must outlive the result.
    unsafe fn register(&self, [_, image]: [usize; 2]) -> Result<EglImage> {
        self.shares_gpu.clone()?;
        let (_entered, context) = (self.context.enter()?, &self.context);
        // SAFETY: the image is alive, and the calls write one new handle and one frame. The desktop driver takes no flags.
        unsafe {
            let resource = GraphicsResource::own(context, make!(context, cuGraphicsEGLRegisterImage(image as _, 0))?);
            Ok(EglImage { frame: make!(context, cuGraphicsResourceGetMappedEglFrame(resource.raw, 0, 0))?, resource })
        }
    }
}

impl EglImage {
    /// Checks that CUDA sees the image as one array that is `desc`.
    fn check_is_array(&self, desc: &ImageDesc) -> Result<()> {
        let EglFrame { frame_type, plane_count, .. } = self.frame;
        ensure!(
            (frame_type, plane_count) == (FRAME_TYPE_ARRAY, 1),
            Unsupported,
            "CUDA sees the EGLImage as {plane_count} planes of frame type {frame_type}, and not as one array"
        );
        check_levels(&self.resource.context, desc, |level| self.level(level))
    }
}

impl Memory for EglImage {
    fn level(&self, _: u32) -> Result<u64> {
        Ok(self.frame.planes[0] as u64)
    }
}

impl Importer for CudaImporter {
    fn ways(&self) -> &'static [Way] {
        &[Way::EglImage, Way::EglImageCopy, Way::HostPointer]
    }

    unsafe fn open_memory(
        &self,
        _: Way,
        memory: ForeignMemory<'_>,
        bytes: usize,
        write: bool,
        _: Queue,
    ) -> Result<Arc<dyn Memory>> {
        let ForeignMemory::Pages(start) = memory else {
            return Err(error!(Unsupported, "CUDA page-locks only ordinary memory, and not a device's buffer"));
        };
        let (_entered, context, start) = (self.context.enter()?, &self.context, start.as_ptr().cast());
        let flags = CU_MEMHOSTREGISTER_DEVICEMAP | if write { 0 } else { CU_MEMHOSTREGISTER_READ_ONLY };
        // The driver locks whole pages by itself. Rounding here would make the app's neighbouring allocations count as
        // partly registered, and CUDA refuses to copy those.
        // SAFETY: the caller keeps the memory alive for the result, and the last call writes one pointer.
        unsafe {
            call!(context, cuMemHostRegister_v2(start, bytes, flags))?;
            let _owner = PinnedPages::own(context, start);
            let start = make!(context, cuMemHostGetDevicePointer_v2(start, 0))?;
            Ok(Arc::new(Linear { start, shape: Shape::Buffer(bytes), _owner }))
        }
    }

    unsafe fn open_as_texture(&self, image: [usize; 2], desc: &ImageDesc) -> Result<Arc<dyn Memory>> {
        // SAFETY: the caller keeps the image alive.
        let (image, _entered) = (unsafe { self.register(image) }?, self.context.enter()?);
        image.check_is_array(desc)?;
        // Surfaces could not be asked for when the image was registered, so one is tried.
        // SAFETY: the array is alive, and the surface is destroyed before anything has used it.
        unsafe {
            let surface = make!(self.context, cuSurfObjectCreate(&array_resource(image.level(0)?)))?;
            call!(self.context, cuSurfObjectDestroy(surface))?;
        }
        Ok(Arc::new(image))
    }

    unsafe fn open_as_buffer(&self, image: [usize; 2], planes: &[Plane]) -> Result<Arc<dyn Memory>> {
        // SAFETY: the caller keeps the image alive.
        let image = unsafe { self.register(image) }?;
        let frame = &image.frame;
        ensure!(frame.frame_type == FRAME_TYPE_PITCH, Unsupported, "CUDA sees the EGLImage as an array, not as bytes");
        let agrees = |(plane, address): (&Plane, usize)| {
            plane.pitch == frame.pitch as usize && frame.planes[0].checked_add(plane.offset) == Some(address)
        };
        ensure!(
            frame.plane_count as usize == planes.len() && planes.iter().zip(frame.planes).all(agrees),
            Unsupported,
            "CUDA lays the EGLImage's planes out otherwise than the frame does"
        );
        Ok(Arc::new(image))
    }

    unsafe fn open_plane(&self, image: [usize; 2], desc: &ImageDesc, _: bool) -> Result<Box<dyn PlaneImage>> {
        // SAFETY: the caller keeps the image alive.
        let image = unsafe { self.register(image) }?;
        let EglFrame { frame_type, plane_count, width, height, channels, .. } = image.frame;
        let found = [width, height, channels];
        if frame_type == FRAME_TYPE_PITCH {
            ensure!(
                plane_count == 1 && found == [desc.width, desc.height, desc.format.channels() as u32],
                Unsupported,
                "CUDA sees the EGLImage of a {desc} with width, height and channels {found:?}"
            );
        } else {
            image.check_is_array(desc)?;
        }
        Ok(Box::new(EglPlane { image, desc: *desc }))
    }
}

struct EglPlane {
    image: EglImage,
    desc: ImageDesc,
}

impl PlaneImage for EglPlane {
    unsafe fn copy(&self, buffer: &DeviceMemory, plane: Plane, direction: Direction, queue: Queue) -> Result<()> {
        use CUmemorytype::{CU_MEMORYTYPE_ARRAY, CU_MEMORYTYPE_DEVICE};
        let (EglImage { resource, frame }, desc) = (&self.image, &self.desc);
        let image = match frame.frame_type {
            FRAME_TYPE_PITCH => (CU_MEMORYTYPE_DEVICE, frame.planes[0] as u64, null_mut(), frame.pitch as usize),
            _ => (CU_MEMORYTYPE_ARRAY, 0, frame.planes[0] as CUarray, 0),
        };
        let buffer = (CU_MEMORYTYPE_DEVICE, buffer.address + plane.offset as u64, null_mut(), plane.pitch);
        let (from, to) = if direction == Direction::ToSource { (buffer, image) } else { (image, buffer) };
        let height = desc.height as usize;
        #[rustfmt::skip]
        let copy = CUDA_MEMCPY3D {
            srcMemoryType: from.0, srcDevice: from.1, srcArray: from.2, srcPitch: from.3, srcHeight: height,
            dstMemoryType: to.0, dstDevice: to.1, dstArray: to.2, dstPitch: to.3, dstHeight: height,
            srcXInBytes: 0, srcY: 0, srcZ: 0, srcLOD: 0, srcHost: null(), reserved0: null_mut(),
            dstXInBytes: 0, dstY: 0, dstZ: 0, dstLOD: 0, dstHost: null_mut(), reserved1: null_mut(),
            WidthInBytes: desc.width as usize * desc.format.texel_size(), Height: height, Depth: 1,
        };
        // SAFETY: the image was checked against `desc` when it was opened, and the caller vouches for the buffer.
        unsafe { entered!(resource.context, call, cuMemcpy3DAsync_v2(&copy, stream(queue))) }
    }
}
