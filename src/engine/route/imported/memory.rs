//! A source once it has been checked, and the forms in which GL, devices and the CPU can have it.

use std::os::fd::OwnedFd;
use std::ptr::NonNull;

use super::android::HardwareBuffer;
use super::desc::{FrameDesc, Part};
use super::file::File;
use super::source::{Origin, Source};
use crate::hal::{ForeignMemory, Plane};
use crate::sys::gl::{Current, DmaBuf, EglImage};
use crate::types::{Result, Shape, ensure, error};

pub(super) enum Backing {
    Host(NonNull<u8>),
    /// There is one file for all the planes, or one for each.
    Files(Vec<File>),
    Hardware(HardwareBuffer),
}

pub(super) struct Memory {
    pub(super) backing: Backing,
    pub(super) desc: FrameDesc,
    /// The frame as devices see it. This is the same as `desc` if that is one run of linear bytes.
    pub(super) view: FrameDesc,
    /// The source is a dma-buf or a hardware buffer, so EGL may import it, and the CPU must lock it for each use.
    pub(super) is_device_buffer: bool,
    pub(super) writable: bool,
    pub(super) synchronised: bool,
}

fn open_files(fds: Vec<OwnedFd>, desc: &FrameDesc) -> Result<Vec<File>> {
    let (count, planes) = (fds.len(), desc.planes.len());
    ensure!(
        count == 1 || count == planes,
        InvalidArgument,
        "a {desc} with {planes} planes takes one descriptor, or one for each plane, not {count}"
    );
    let mut files = fds.into_iter().map(File::new).collect::<Result<Vec<_>>>()?;
    (0..planes).try_for_each(|index| desc.check_fits(index, files[index % count].size))?;
    if files.iter().all(|file| file.identity.is_some() && file.identity == files[0].identity) {
        files[0].writable = files.iter().all(|file| file.writable);
        files.truncate(1);
    }
    Ok(files)
}

impl Memory {
    pub(super) fn new(Source { origin, desc, mut writable, synchronised }: Source) -> Result<Self> {
        let (mut desc, is_device_buffer) = (desc.checked()?, matches!(origin, Origin::DmaBuf(_) | Origin::Hardware(_)));
        if !is_device_buffer {
            let modifier = *desc.modifier.get_or_insert(FrameDesc::LINEAR);
            ensure!(
                modifier == FrameDesc::LINEAR,
                InvalidArgument,
                "only a dma-buf can have the modifier {modifier:#x}"
            );
        }
        let backing = match origin {
            Origin::Host(memory) => {
                (0..desc.planes.len()).try_for_each(|index| desc.check_fits(index, memory.len() as u64))?;
                Backing::Host(memory.cast())
            }
            Origin::Memfd(fd) => Backing::Files(open_files(vec![fd], &desc)?),
            Origin::DmaBuf(fds) => Backing::Files(open_files(fds, &desc)?),
            Origin::Hardware(buffer) => {
                writable &= buffer.is_writable();
                Backing::Hardware(buffer)
            }
        };
        let mut this = Self { backing, view: desc.clone(), desc, is_device_buffer, writable, synchronised };
        let linear = this.check_linear().is_ok();
        if !linear {
            let FrameDesc { fourcc, width, height, .. } = this.desc;
            this.view = FrameDesc::new(fourcc, width, height).with_modifier(FrameDesc::LINEAR);
        }
        if let Backing::Files(files) = &mut this.backing {
            this.writable &= files.iter().all(|file| file.writable);
            match files.as_mut_slice() {
                _ if !linear => {}
                [file] => file.map(this.desc.bytes(), this.writable)?,
                files => {
                    let mut offset = 0;
                    for ((file, extent), plane) in files.iter_mut().zip(this.desc.extents()).zip(&mut this.view.planes)
                    {
                        file.map(extent.end, this.writable)?;
                        plane.offset = offset;
                        offset = (offset + extent.len()).next_multiple_of(Shape::ALIGNMENT);
                    }
                }
            }
        }
        Ok(this)
    }

    pub(super) fn check_linear(&self) -> Result<()> {
        match (self.desc.modifier, &self.backing) {
            (Some(FrameDesc::LINEAR), _) => Ok(()),
            (_, Backing::Hardware(_)) => Err(error!(
                Unsupported,
                "the hardware buffer is not linear: it has no CPU usage, or its YUV is not NV12"
            )),
            (None, _) => {
                Err(error!(Unsupported, "the frame has no modifier: give `FrameDesc::LINEAR` if it is linear"))
            }
            (Some(other), _) => Err(error!(Unsupported, "the frame's modifier is {other:#x}, which is not linear")),
        }
    }

    fn only_file(files: &[File]) -> Result<&File> {
        ensure!(files.len() == 1, Unsupported, "the planes are in different buffers, and a view is one run of bytes");
        Ok(&files[0])
    }

    /// The memory as a driver imports it, if it is one run of linear bytes.
    pub(super) fn foreign(&self) -> Result<ForeignMemory<'_>> {
        self.check_linear()?;
        match &self.backing {
            Backing::Host(start) => Ok(ForeignMemory::Pages(*start)),
            Backing::Hardware(buffer) => Ok(ForeignMemory::HardwareBuffer(buffer.raw)),
            Backing::Files(files) => {
                let file = Self::only_file(files)?;
                if !self.is_device_buffer && !file.is_dma_buf {
                    return file.address().map(ForeignMemory::Pages);
                }
                file.keeps_its_pages.clone().map(|()| ForeignMemory::DmaBuf(file.fd(), file.size as usize))
            }
        }
    }

    /// The address of ordinary pages, which need no lock.
    pub(super) fn pages(&self) -> Result<NonNull<u8>> {
        let ForeignMemory::Pages(start) = self.foreign()? else {
            return Err(error!(Unsupported, "it is a device's buffer"));
        };
        Ok(start)
    }

    /// Checks that `lock` has an address to give.
    pub(super) fn check_addressable(&self) -> Result<()> {
        self.check_linear()?;
        match &self.backing {
            Backing::Files(files) => Self::only_file(files)?.address().map(drop),
            _ => self.check_cpu(false),
        }
    }

    /// Checks that the CPU can have the frame's samples at all, by `lock` or by a copy.
    pub(super) fn check_cpu(&self, write: bool) -> Result<()> {
        match &self.backing {
            Backing::Host(_) => Ok(()),
            Backing::Files(files) => {
                self.check_linear().and_then(|()| files.iter().try_for_each(File::check_transfers))
            }
            Backing::Hardware(buffer) => buffer.check_lockable(write),
        }
    }

    /// Gives the CPU the frame's address, which is valid until `unlock`.
    pub(super) fn lock(&self, write: bool) -> Result<NonNull<u8>> {
        self.check_addressable()?;
        match &self.backing {
            Backing::Host(start) => Ok(*start),
            Backing::Files(files) => files[0].sync(false, write).and_then(|()| files[0].address()),
            Backing::Hardware(buffer) => buffer.lock(&self.desc, write),
        }
    }

    pub(super) fn unlock(&self, write: bool) -> Result<()> {
        match &self.backing {
            Backing::Host(_) => Ok(()),
            Backing::Files(files) => files[0].sync(true, write),
            Backing::Hardware(buffer) => buffer.unlock(),
        }
    }

    /// Runs `work` between `lock` and `unlock`.
    pub(super) fn locked<T>(&self, write: bool, work: impl FnOnce(NonNull<u8>) -> Result<T>) -> Result<T> {
        let done = work(self.lock(write)?);
        self.unlock(write).and(done)
    }

    /// An EGLImage of the whole frame, or of one plane.
    fn image(&self, gl: Current<'_>, only: Option<(usize, Part)>) -> Result<EglImage> {
        let (display, desc) = (gl.egl_display()?, &self.desc);
        let files = match &self.backing {
            Backing::Hardware(buffer) => {
                buffer.check_sampled()?;
                // SAFETY: this holds a reference to the buffer.
                return unsafe { display.import_hardware_buffer(buffer.raw) };
            }
            Backing::Files(files) => files,
            Backing::Host(_) => return Err(error!(Unsupported, "EGL makes no image of host memory")),
        };
        files.iter().try_for_each(|file| file.keeps_its_pages.clone())?;
        ensure!(
            !gl.workarounds().misreads_read_only_dma_bufs || files.iter().all(|file| file.writable),
            Unsupported,
            "llvmpipe misreads a dma-buf whose descriptor is not open for writing"
        );
        let (fourcc, size) = only.map_or((desc.fourcc, [desc.width, desc.height]), |(_, Part { fourcc, image })| {
            (fourcc, [image.width, image.height])
        });
        let (first, count) = only.map_or((0, desc.planes.len()), |(index, _)| (index, 1));
        let planes = desc.planes.iter().enumerate().skip(first).take(count);
        let planes = planes.map(|(index, &Plane { offset, pitch })| (files[index % files.len()].fd(), offset, pitch));
        let buffer = DmaBuf { fourcc: fourcc.drm_code(), size, modifier: desc.modifier, planes: planes.collect() };
        display.import_dma_buf(&buffer)
    }

    pub(super) fn whole_image(&self, gl: Current<'_>) -> Result<EglImage> {
        self.image(gl, None)
    }

    /// An EGLImage of each of the format's planes.
    pub(super) fn plane_images(&self, gl: Current<'_>) -> Result<Vec<EglImage>> {
        if self.desc.parts().count() == 1 {
            return Ok(vec![self.whole_image(gl)?]);
        }
        let separable = matches!(self.backing, Backing::Files(_)) && !self.desc.has_extra_planes();
        ensure!(separable, Unsupported, "EGL cannot take this frame's planes one by one");
        self.desc.parts().enumerate().map(|part| self.image(gl, Some(part))).collect()
    }
}
