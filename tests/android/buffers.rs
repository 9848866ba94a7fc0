//! What a buffer's usage, format and lifetime mean for its import, and what failures leave behind.

use std::fmt::Debug;
use std::ptr::{null, null_mut};

use anyhow::{Result, bail, ensure};
use glshare::import::{FrameDesc, Source, Way};
use glshare::{Device, ErrorKind, Format, Host, ImageDesc, Layout, OpenCl};
use glshare_testkit::rig::{TestDevice, Worker};
use glshare_testkit::stamp;
use glshare_testkit::suite::Suite;

use crate::lab::{Lab, NativeImage, PRESERVED, Probe, client_buffer, same};
use crate::producer::{Kind, Producer, WindowBuffer};
use crate::stand_ins::*;

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        an_import_keeps_its_buffer_alive::<Host> on "",
        an_import_keeps_its_buffer_alive::<OpenCl> on "arm-hardware-buffer",
        without_cpu_usage_the_device_reads_through_gl::<Host> on "",
        without_cpu_usage_the_device_reads_through_gl::<OpenCl> on "arm-hardware-buffer",
        a_read_only_opencl_egl_image_serves_where_nothing_can_write on "egl-image,egl-image-read-only",
        a_buffer_is_written_only_as_its_usage_allows::<Host> on "",
        a_buffer_is_written_only_as_its_usage_allows::<OpenCl> on "arm-hardware-buffer",
        buffers_that_cannot_be_frames_are_refused_by_name on "",
        bad_window_buffers_are_refused_by_name on "",
        a_failed_lock_fails_one_map::<Host> on "",
        a_failed_lock_fails_one_map::<OpenCl> on "",
        a_failed_opencl_acquire_fails_one_map on "external",
        opencl_keeps_a_dma_buf_consistent_with_the_host on "arm-dma-buf",
        an_opencl_arm_import_is_a_source_of_copies on "arm-hardware-buffer",
        opencl_writes_an_egl_image_in_place on "egl-image",
    );
}

fn refused<T: Debug>(result: glshare::Result<T>, kind: ErrorKind, words: &str) -> Result<()> {
    match result {
        Err(error) if error.kind() == kind && error.to_string().contains(words) => Ok(()),
        other => bail!("{kind:?} about {words:?} was expected, not {other:?}"),
    }
}

fn an_import_keeps_its_buffer_alive<D: Probe>() -> Result<()> {
    let (lab, producer) = (Lab::<D>::open()?, Producer::new(Kind::Hardware(ANY_USE), RGBA)?);
    let (pixels, source) = (producer.produce(1), producer.source()?);
    drop(producer);
    let mut frame = lab.device.import(source)?;
    same("the device", &lab.device_sees(&mut frame)?, &pixels)?;
    same("GL", &lab.gl_sees(&frame)?, &pixels)
}

fn without_cpu_usage_the_device_reads_through_gl<D: Probe>() -> Result<()> {
    let lab = Lab::<D>::open()?;
    for format in [RGBA, BGRA, R8] {
        let producer = Producer::new(Kind::Hardware(GPU), format)?;
        let mut frame = lab.device.import(producer.source()?)?;
        assert_eq!((frame.gl_way(), frame.device_way()), (Way::EglImage, Way::Copy));
        for number in 1..3 {
            let pixels = producer.produce(number);
            frame.refresh()?;
            same(&format!("format {format}"), &lab.device_sees(&mut frame)?, &pixels)?;
            frame.finish()?;
        }
        refused(
            lab.device.map(frame.read_write(), &lab.stream).map(drop),
            ErrorKind::Unsupported,
            "map it with `read`",
        )?;
    }
    let yuv = Producer::new(Kind::Hardware(GPU), YUV420)?;
    refused(lab.device.import(yuv.source()?), ErrorKind::Unsupported, "no CPU_READ usage")
}

fn a_read_only_opencl_egl_image_serves_where_nothing_can_write() -> Result<()> {
    let (lab, producer) = (Lab::<OpenCl>::open()?, Producer::new(Kind::Hardware(GPU), RGBA)?);
    let (pixels, mut frame) = (producer.produce(1), lab.device.import(producer.source()?)?);
    assert_eq!(frame.device_way(), Way::EglImageCopy);
    refused(lab.device.map(frame.read_write(), &lab.stream).map(drop), ErrorKind::Unsupported, "map it with `read`")?;
    same("the device", &lab.device_sees(&mut frame)?, &pixels)
}

fn a_buffer_is_written_only_as_its_usage_allows<D: Probe>() -> Result<()> {
    let lab = Lab::<D>::open()?;
    for format in [RGBA, YUV420] {
        let producer = Producer::new(Kind::Hardware(CPU_READ | GPU_SAMPLED), format)?;
        let (pixels, mut frame) = (producer.produce(1), lab.device.import(producer.source()?)?);
        ensure!(frame.is_zero_copy(), "it is {frame:?}");
        refused(lab.device.map(frame.read_write(), &lab.stream).map(drop), ErrorKind::InvalidArgument, "read-only")?;
        same("the device", &lab.device_sees(&mut frame)?, &pixels)?;
    }
    Ok(())
}

fn buffers_that_cannot_be_frames_are_refused_by_name() -> Result<()> {
    let lab = Lab::<Host>::open()?;
    // SAFETY: each buffer is null or alive, and is not locked.
    let import = |raw| unsafe { Source::hardware_buffer(raw) }.and_then(|source| lab.device.import(source));
    refused(import(null_mut()), ErrorKind::InvalidArgument, "null")?;
    for (format, usage, layers, words) in [
        (RGBA, ANY_USE, 2, "2 layers"),
        (RGBA, GPU | PROTECTED, 1, "protected"),
        (RGB565, ANY_USE, 1, "format 0x4"),
        (PRIVATE, GPU, 1, "format 0x22"),
        (RGBA, CPU_WRITE, 1, "no GPU_SAMPLED_IMAGE usage"),
    ] {
        let buffer = HardwareBuffer::with_layers(format, usage, layers)?;
        refused(import(buffer.raw.as_ptr()), ErrorKind::Unsupported, words)?;
    }
    Ok(())
}

fn bad_window_buffers_are_refused_by_name() -> Result<()> {
    // SAFETY: null is allowed.
    refused(unsafe { Source::window_buffer(null()) }, ErrorKind::InvalidArgument, "null")?;
    let mut memory = [0u8; 256];
    for (size_stride_and_format, bits, kind, words) in [
        ([4, 4, 4, 1], null_mut(), ErrorKind::InvalidArgument, "lock the window"),
        ([4, 4, 3, 1], memory.as_mut_ptr(), ErrorKind::InvalidArgument, "pitch of 12"),
        ([4, -4, 4, 1], memory.as_mut_ptr(), ErrorKind::InvalidArgument, "empty"),
        ([4, 4, 4, 0x23], memory.as_mut_ptr(), ErrorKind::Unsupported, "chroma"),
    ] {
        let buffer = WindowBuffer { size_stride_and_format, bits, reserved: [0; 6] };
        // SAFETY: it is that structure, and its bits are null or hold the frame.
        refused(unsafe { Source::window_buffer((&raw const buffer).cast()) }, kind, words)?;
    }
    Ok(())
}

/// A map fails while the machine has `failing` as well as `options`, and the next one works.
fn fails_one_map<D: Probe>(kind: Kind, options: &str, failing: &str, call: &str) -> Result<()> {
    let (lab, producer) = (Lab::<D>::open()?, Producer::new(kind, RGBA)?);
    let (pixels, mut frame) = (producer.produce(1), lab.device.import(producer.source()?)?);
    choose(&format!("{options},{failing}"));
    let failed = lab.device_sees(&mut frame).map(drop);
    ensure!(failed.as_ref().is_err_and(|error| error.to_string().contains(call)), "the map gave {failed:?}");
    choose(options);
    same("the device", &lab.device_sees(&mut frame)?, &pixels)
}

fn a_failed_lock_fails_one_map<D: Probe>() -> Result<()> {
    fails_one_map::<D>(Kind::Hardware(ANY_USE), "", "lock-fails", "AHardwareBuffer_lock")
}

fn a_failed_opencl_acquire_fails_one_map() -> Result<()> {
    let kind = Kind::DmaBuf(Some(FrameDesc::LINEAR));
    fails_one_map::<OpenCl>(kind, "external", "acquire-fails", "clEnqueueAcquireExternalMemObjectsKHR")
}

fn opencl_keeps_a_dma_buf_consistent_with_the_host() -> Result<()> {
    let (lab, producer) = (Lab::<OpenCl>::open()?, Producer::new(Kind::DmaBuf(Some(FrameDesc::LINEAR)), RGBA)?);
    let before = count(c"consistent imports made");
    lab.device.import(producer.source()?)?;
    assert_eq!(count(c"consistent imports made"), before + 1);
    Ok(())
}

fn an_opencl_arm_import_is_a_source_of_copies() -> Result<()> {
    let (lab, producer) = (Lab::<OpenCl>::open()?, Producer::new(Kind::Hardware(ANY_USE), RGBA)?);
    let (pixels, mut frame) = (producer.produce(1), lab.device.import(producer.source()?)?);
    assert_eq!(frame.device_way(), Way::ArmImport);
    let [width, height] = HardwareBuffer::SIZE;
    let layout = Layout::interleaved(width, height, 4).row_pitch(frame.desc().planes[0].pitch);
    let mut texture = lab.device.create_texture(&ImageDesc::new_2d(width, height, Format::Rgba8))?;
    let mut mapped = lab.device.map((frame.read(), texture.overwrite()), &lab.stream)?;
    let (bytes, mut image) = mapped.views();
    image.copy_from(&bytes, &layout)?;
    mapped.unmap()?;
    same("the copy", &[lab.sampler.read(texture.gl_name(), gl::TEXTURE_2D, [width, height], 4)?], &pixels)
}

fn opencl_writes_an_egl_image_in_place() -> Result<()> {
    let (lab, producer) = (Lab::<OpenCl>::open()?, Producer::new(Kind::Hardware(GPU), RGBA)?);
    let (worker, image) = (lab.device.worker()?, NativeImage::new(client_buffer(&producer.buffer), &PRESERVED)?);
    let ([width, height], before) = (HardwareBuffer::SIZE, count(c"EGL image imports made"));
    // SAFETY: the image is this display's, and outlives the texture.
    let mut texture =
        unsafe { lab.device.import_egl_image(image.0, &ImageDesc::new_2d(width, height, Format::Rgba8)) }?;
    for number in 1..3 {
        let mut mapped = lab.device.map(texture.overwrite(), worker.stream())?;
        worker.stamp(&mut mapped.views(), number)?;
        mapped.unmap()?;
        let stamped = [stamp::words(width, height, number).flat_map(u32::to_le_bytes).collect()];
        same("the buffer", &producer.pixels(), &stamped)?;
        same("GL", &[lab.sampler.read(texture.gl_name(), gl::TEXTURE_2D, [width, height], 4)?], &stamped)?;
    }
    assert_eq!(count(c"EGL image imports made"), before + 1);
    Ok(())
}
