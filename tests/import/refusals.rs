//! A bad description or descriptor gives an error that names the cause, and never a crash.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, bail, ensure};
use glshare::ErrorKind::{InvalidArgument, ObjectChanged, Unsupported};
use glshare::import::{Fourcc, FrameDesc, Plane, Source, Way};
use glshare_testkit::app::gl_objects;
use glshare_testkit::driver::TestDriver;
use glshare_testkit::once;
use glshare_testkit::suite::{Suite, only_if, refused};
use rustix::fs::SealFlags;

use crate::app;
use crate::lab::{ALL_MEMORIES, DMA_BUFS, Lab, ONCE, advance, on_every_device};
use crate::memory::{Block, memfd};
use crate::probe::Probe;
use crate::producer::{Arrangement, Kind, Producer};

pub fn add(suite: &mut Suite) {
    on_every_device!(
        suite,
        ALL_MEMORIES,
        a_bad_layout_is_refused_by_name_before_a_driver_sees_it,
        a_read_only_source_is_read_and_never_written,
    );
    on_every_device!(suite, DMA_BUFS, only_a_linear_modifier_is_read_as_linear);
    on_every_device!(
        suite,
        ONCE,
        an_unrelated_descriptor_is_refused,
        a_memfd_that_shrinks_gives_an_error_until_it_grows,
        a_memfd_that_keeps_changing_size_never_faults,
    );
    once!(suite, formats_have_drms_codes);
}

fn formats_have_drms_codes() -> Result<()> {
    use Fourcc::*;
    let codes = [(Rgba, 0x3432_4241), (Bgra, 0x3432_5241), (R8, 0x2020_3852), (Nv12, 0x3231_564e)];
    for (fourcc, code) in codes {
        ensure!(fourcc.drm_code() == code && Fourcc::from_drm_code(code)? == fourcc, "{fourcc:?} is not {code:#x}");
    }
    refused(Fourcc::from_drm_code(u32::from_le_bytes(*b"YUYV")), Unsupported, "YUYV")
}

fn a_bad_layout_is_refused_by_name_before_a_driver_sees_it<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let census = || (gl_objects(), TestDriver::get().map(|driver| driver.calls(None)));
    let before = census();
    for &kind in &lab.kinds {
        let producer = Producer::new(kind, &Arrangement::padded(Fourcc::Nv12))?;
        let (good, len) = (&producer.desc, producer.blocks[0].access(|bytes| bytes.len())?);
        let (luma, chroma) = (good.planes[0], good.planes[1]);
        let (chroma_bytes, with) = (17 * chroma.pitch + 68, |planes: &[Plane]| good.clone().with_planes(planes));
        let sized = |width, height| FrameDesc::new(Fourcc::Rgba, width, height).with_modifier(FrameDesc::LINEAR);
        let one_too_far = format!("reaches to byte {}, but its memory has {len}", len + 1);
        for (desc, words) in [
            (with(&[luma, Plane::new(len + 1 - chroma_bytes, chroma.pitch)]), one_too_far.as_str()),
            (with(&[Plane::new(len, luma.pitch), chroma]), "plane 0"),
            (with(&[Plane::new(luma.offset, 66), chroma]), "67 bytes, more than its pitch of 66"),
            (with(&[luma, Plane::new(chroma.offset, 67)]), "68 bytes, more than its pitch of 67"),
            (with(&[Plane::new(luma.offset, 0), chroma]), "pitch of 0"),
            (with(&[Plane::new(luma.offset, usize::MAX / 34 + 1), chroma]), "larger than the address space"),
            (with(&[luma, Plane::new(usize::MAX - 100, chroma.pitch)]), "larger than the address space"),
            (with(&[luma, Plane::new(u32::MAX as usize, chroma.pitch)]), "plane 1"),
            (with(&[]), "needs 2 planes, not 0"),
            (with(&[luma]), "needs 2 planes, not 1"),
            (with(&[luma, chroma, chroma]), "needs 2 planes, not 3"),
            (sized(0, 4), "empty"),
            (sized(4, 0), "empty"),
            (sized(u32::MAX, u32::MAX), "larger than the address space"),
        ] {
            refused(lab.device.import(producer.source_as(desc)?), InvalidArgument, words)?;
        }
        if kind.is_dma_buf() {
            for count in [0, 3] {
                let fds = (0..count).map(|_| producer.blocks[0].fd()).collect::<Result<Vec<_>>>()?;
                refused(lab.device.import(Source::dma_buf(good.clone(), fds)), InvalidArgument, "descriptor")?;
            }
            let short = [producer.blocks[0].fd()?, memfd(chroma.offset, SealFlags::SHRINK)?.into()];
            refused(lab.device.import(Source::dma_buf(good.clone(), short)), InvalidArgument, "plane 1")?;
        } else {
            refused(
                lab.device.import(producer.source_as(good.clone().with_modifier(1))?),
                InvalidArgument,
                "modifier",
            )?;
        }
    }
    ensure!(census() == before, "GL's objects and the driver's calls went from {before:?} to {:?}", census());
    Ok(())
}

fn only_a_linear_modifier_is_read_as_linear<D: Probe>(lab: &Lab<D>) -> Result<()> {
    const OF_NO_VENDOR: u64 = 0x7f << 56 | 0x1234;
    const INVALID: u64 = (1 << 56) - 1;
    only_if(app::is_software(lab.device.gl()), "llvmpipe, whose own layout is known to be linear")?;
    let producer = Producer::new(Kind::DmaBuf, &Arrangement::padded(Fourcc::Bgra))?;
    let import = |modifier| {
        let mut desc = producer.desc.clone();
        desc.modifier = modifier;
        // SAFETY: nothing else uses the memory.
        anyhow::Ok(lab.device.import(unsafe { producer.source_as(desc)?.assume_synchronized() }))
    };
    refused(import(Some(OF_NO_VENDOR))?, Unsupported, "0x7f00000000001234")?;
    for modifier in [None, Some(INVALID)] {
        producer.write(0)?;
        let mut imported = import(modifier)??;
        let through_the_driver = imported.gl_way() == Way::EglImage && imported.device_way() != Way::HostPointer;
        ensure!(through_the_driver && imported.desc().planes == [Plane::new(0, 4 * 67)], "{imported:?}");
        lab.both_see(&mut imported, 0)?;
        advance(&producer, &mut imported, 1)?;
        lab.both_see(&mut imported, 1)?;
    }
    Ok(())
}

fn reopened(fd: &OwnedFd, options: &std::fs::OpenOptions) -> Result<OwnedFd> {
    Ok(options.open(format!("/proc/self/fd/{}", fd.as_raw_fd()))?.into())
}

fn an_unrelated_descriptor_is_refused<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let desc = FrameDesc::new(Fourcc::R8, 4, 4).with_modifier(FrameDesc::LINEAR);
    let file = OwnedFd::from(memfd(16, SealFlags::SHRINK)?);
    // NVIDIA's opaque descriptors are of a character device, as `/dev/zero` is.
    let unrelated: [(OwnedFd, &str); 7] = [
        (File::open("/dev/zero")?.into(), "not a dma-buf"),
        (File::open("/")?.into(), "not a dma-buf"),
        (std::io::pipe()?.0.into(), "not a dma-buf"),
        (std::os::unix::net::UnixStream::pair()?.0.into(), "not a dma-buf"),
        (rustix::event::eventfd(0, rustix::event::EventfdFlags::CLOEXEC)?, ""),
        (reopened(&file, File::options().write(true))?, "not open for reading"),
        (memfd(0, SealFlags::SHRINK)?.into(), "its memory has 0"),
    ];
    for (fd, words) in unrelated {
        refused(lab.device.import(Source::memfd(desc.clone(), fd.try_clone()?)), InvalidArgument, words)?;
        refused(lab.device.import(Source::dma_buf(desc.clone(), [fd])), InvalidArgument, words)?;
    }
    Ok(())
}

fn a_read_only_source_is_read_and_never_written<D: Probe>(lab: &Lab<D>) -> Result<()> {
    lab.in_every_setting(|setting| {
        let producer = Producer::new(setting.kind, &Arrangement::padded(Fourcc::Nv12))?;
        let mut sources = vec![producer.source()?.read_only()];
        if let Block::File(_) = producer.blocks[0] {
            let (desc, fd) = (producer.desc.clone(), reopened(&producer.blocks[0].fd()?, File::options().read(true))?);
            sources.push(if setting.kind.is_dma_buf() { Source::dma_buf(desc, [fd]) } else { Source::memfd(desc, fd) });
        }
        for source in sources {
            let mut imported = lab.import(setting, source)?;
            refused(lab.device.map(imported.read_write(), lab.stream()), InvalidArgument, "read-only")?;
            lab.both_see(&mut imported, 0)?;
        }
        producer.holds(0)
    })
}

type Describe = fn(&Producer) -> Result<Source>;

/// An unsealed memfd, and its sources as what it is and as a dma-buf, which llvmpipe would map.
fn shrinkable() -> Result<(Producer, File, [Describe; 2])> {
    let producer = Producer::new(Kind::UnsealedMemfd, &Arrangement::padded(Fourcc::Nv12))?;
    let file = producer.blocks[0].fd()?.into();
    let as_dma_buf = |producer: &Producer| Ok(Source::dma_buf(producer.desc.clone(), [producer.blocks[0].fd()?]));
    Ok((producer, file, [Producer::source, as_dma_buf]))
}

fn a_memfd_that_shrinks_gives_an_error_until_it_grows<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let (producer, file, sources) = shrinkable()?;
    let len = file.metadata()?.len();
    for source in sources {
        producer.write(0)?;
        // SAFETY: nothing else writes the memory while it is mapped.
        let mut imported = lab.device.import(unsafe { source(&producer)?.assume_synchronized() })?;
        lab.both_see(&mut imported, 0)?;
        imported.finish()?;
        file.set_len(0)?;
        lab.both_see(&mut imported, 0)?;
        refused(imported.refresh(), ObjectChanged, "shrunk")?;
        refused(lab.device.map(imported.read(), lab.stream()), ObjectChanged, "shrunk")?;
        lab.gl_sees(&imported, 0)?;

        file.set_len(len)?;
        advance(&producer, &mut imported, 1)?;
        lab.both_see(&mut imported, 1)?;
    }
    Ok(())
}

fn a_memfd_that_keeps_changing_size_never_faults<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let ((producer, file, sources), done) = (shrinkable()?, AtomicBool::new(false));
    let len = file.metadata()?.len();
    let use_once = |source: Source| {
        let mut imported = lab.device.import(source)?;
        imported.refresh()?;
        lab.device.map(imported.read_write(), lab.stream())?.unmap()
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for len in [len / 3, len, 0, len].into_iter().cycle().take_while(|_| !done.load(Relaxed)) {
                _ = file.set_len(len);
                std::thread::sleep(std::time::Duration::from_micros(20));
            }
        });
        let outcome = sources.iter().cycle().take(60).try_for_each(|source| match use_once(source(&producer)?) {
            Err(error) if !matches!(error.kind(), InvalidArgument | ObjectChanged) => bail!(error),
            _ => Ok(()),
        });
        done.store(true, Relaxed);
        outcome
    })
}
