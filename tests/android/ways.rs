//! Each source on each machine: the ways that are taken, and what they promise.

use std::ffi::CStr;

use anyhow::{Result, ensure};
use glshare::import::Way::{self, *};
use glshare::import::{FrameDesc, Imported};
use glshare::{ErrorKind, Host, OpenCl, Routing};
use glshare_testkit::suite::Suite;

use crate::lab::{Lab, Probe, same};
use crate::producer::{Kind, Pixels, Producer, pattern, pixels_in};
use crate::stand_ins::*;

const ARM: &str = "arm-host,arm-dma-buf,arm-hardware-buffer";
const HARDWARE: Kind = Kind::Hardware(ANY_USE);
const LINEAR: Kind = Kind::DmaBuf(Some(FrameDesc::LINEAR));
/// Either upload, whichever this GL has.
const UPLOAD: Way = PinnedUpload;

const COLOUR: &[u32] = &[RGBA];
const YUV: &[u32] = &[YUV420];
const BOTH: &[u32] = &[RGBA, YUV420];
const PACKED: &[u32] = &[RGBA, BGRA, R8];
const EVERY: &[u32] = &[RGBA, BGRA, R8, YUV420];

/// The name, the source and its formats, the stand-ins' options (`ARM` for all three types), and then the way of GL,
/// of OpenCL, and of the host where that is run too.
type Row = (&'static str, Kind, &'static [u32], &'static str, Way, Way, Option<Way>);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("hardware_buffer", HARDWARE, EVERY, "ARM,egl-image,no-egl-dma-buf", EglImage, ArmImport, Some(HostPointer)),
    ("hardware_buffer_without_arm", HARDWARE, BOTH, "arm-host,arm-dma-buf,external,egl-image", EglImage, HostPointer, None),
    ("hardware_buffer_that_arm_refuses", HARDWARE, COLOUR, "ARM,arm-fails", EglImage, HostPointer, None),
    ("hardware_buffer_on_a_caching_device", HARDWARE, BOTH, "caching", EglImage, Copy, None),
    ("hardware_buffer_that_egl_lacks", HARDWARE, EVERY, "ARM,no-native-buffer", Copy, ArmImport, Some(HostPointer)),
    ("hardware_buffer_that_egl_refuses", HARDWARE, BOTH, "native-buffer-fails", Copy, HostPointer, Some(HostPointer)),
    ("hardware_buffer_of_nv21", HARDWARE, YUV, "ARM,nv21,egl-image", EglImage, Copy, Some(Copy)),
    ("hardware_buffer_of_i420", HARDWARE, YUV, "ARM,i420,no-native-buffer", Copy, Copy, Some(Copy)),
    ("hardware_buffer_for_the_cpu_alone", Kind::Hardware(CPU_READ | CPU_WRITE), BOTH, "", Copy, HostPointer, Some(HostPointer)),
    ("hardware_buffer_for_the_gpu_alone", Kind::Hardware(GPU), COLOUR, "ARM,egl-image", EglImage, EglImageCopy, None),

    ("window_buffer", Kind::Window, PACKED, "ARM", UPLOAD, ArmImport, Some(HostPointer)),
    ("window_buffer_without_arm", Kind::Window, COLOUR, "arm-dma-buf", UPLOAD, HostPointer, None),
    ("window_buffer_on_a_caching_device", Kind::Window, COLOUR, "caching", UPLOAD, Copy, None),
    ("heap", Kind::Heap(64), BOTH, "ARM", UPLOAD, ArmImport, None),
    ("heap_off_a_cache_line", Kind::Heap(4), YUV, "ARM,caching", UPLOAD, Copy, None),

    ("dma_buf", LINEAR, BOTH, "ARM,external,egl-image", EglImage, ArmImport, None),
    ("dma_buf_on_an_old_arm_driver", LINEAR, COLOUR, "arm-dma-buf,arm-2017", EglImage, ArmImport, None),
    ("dma_buf_without_arm", LINEAR, BOTH, "arm-host,external,egl-image", EglImage, ExternalMemory, None),
    ("dma_buf_on_intel", LINEAR, COLOUR, "external,intel", EglImage, ExternalMemory, None),
    ("dma_buf_that_arm_refuses", LINEAR, COLOUR, "ARM,arm-fails,external", EglImage, ExternalMemory, None),
    ("dma_buf_without_external_memory", LINEAR, EVERY, "arm-host,egl-image", EglImage, EglImageCopy, None),
    ("dma_buf_that_external_memory_refuses", LINEAR, COLOUR, "external,external-fails,egl-image", EglImage, EglImageCopy, None),
    ("dma_buf_without_egl_images", LINEAR, BOTH, "arm-host", EglImage, HostPointer, None),
    ("dma_buf_whose_egl_image_is_refused", LINEAR, COLOUR, "egl-image,egl-image-fails", EglImage, HostPointer, None),
    ("dma_buf_whose_egl_image_is_read_only", LINEAR, COLOUR, "egl-image,egl-image-read-only", EglImage, HostPointer, None),
    ("dma_buf_that_egl_lacks", LINEAR, BOTH, "egl-image,no-egl-dma-buf", Copy, HostPointer, None),
    ("dma_buf_on_a_caching_device", LINEAR, BOTH, "caching", EglImage, Copy, None),
    ("dma_buf_without_a_modifier", Kind::DmaBuf(None), COLOUR, "ARM,external,egl-image", EglImage, EglImageCopy, None),
];

pub fn add(suite: &mut Suite) {
    for &(name, kind, formats, options, gl, opencl, host) in ROWS {
        let mut add = |device: &str, way, case: fn(Kind, u32, Way, Way) -> Result<()>| {
            for &format in formats {
                let layout = ["rgba", "bgra", "r8", "yuv"][EVERY.iter().position(|&known| known == format).unwrap()];
                let run = move || on_machine(&options.replace("ARM", ARM), || case(kind, format, gl, way));
                suite.add(format!("ways::{name}::{layout}::{device}"), run);
            }
        };
        add("opencl", opencl, |kind, format, gl, way| {
            // The way that is reported must be the one that the driver saw.
            let made = || made_by(kind, way).map(count);
            let before = made();
            keeps_its_promises::<OpenCl>(kind, format, gl, way)?;
            ensure!(before.is_none() || made() > before, "the driver saw no import by {way}");
            Ok(())
        });
        if let Some(way) = host {
            add("host", way, keeps_its_promises::<Host>);
        }
    }
}

fn made_by(kind: Kind, way: Way) -> Option<&'static CStr> {
    Some(match (way, kind) {
        (ArmImport, Kind::Hardware(_)) => c"ARM hardware buffer imports made",
        (ArmImport, Kind::DmaBuf(_)) => c"ARM dma-buf imports made",
        (ArmImport, _) => c"ARM host imports made",
        (ExternalMemory, _) => c"external imports made",
        (EglImageCopy, _) => c"EGL image imports made",
        (HostPointer, _) => c"host pointer buffers made",
        _ => return None,
    })
}

fn keeps_its_promises<D: Probe>(kind: Kind, format: u32, gl_way: Way, device_way: Way) -> Result<()> {
    let (lab, producer) = (Lab::<D>::open()?, Producer::new(kind, format)?);
    let first = producer.produce(1);
    let mut frame = lab.device.import(producer.source()?)?;
    let uploads = gl_way == UPLOAD && frame.gl_way() == Copy;
    ensure!((frame.gl_way() == gl_way || uploads) && frame.device_way() == device_way, "it is {frame:?}");
    let in_place = gl_way.is_zero_copy() && device_way.is_zero_copy();
    ensure!(frame.is_zero_copy() == in_place);

    let external = format == YUV420 && gl_way == EglImage && matches!(kind, Kind::Hardware(_));
    ensure!(frame.textures().iter().all(|texture| texture.is_external() == external), "it is {frame:?}");
    let check = |when: &str, frame: &mut Imported<D>, in_gl: &Pixels, on_device: &Pixels| -> Result<()> {
        same(&format!("GL, {when}"), &lab.gl_sees(frame)?, &in_gl[..if external { 1 } else { in_gl.len() }])?;
        same(&format!("the device, {when}"), &lab.device_sees(frame)?, on_device)?;
        Ok(frame.finish()?)
    };
    check("after the import", &mut frame, &first, &first)?;

    // With no call to the library, a side has the new frame exactly if it is in place.
    let second = producer.produce(2);
    let [in_gl, on_device] = [gl_way, device_way].map(|way| if way.is_zero_copy() { &second } else { &first });
    check("after the producer's write", &mut frame, in_gl, on_device)?;
    frame.refresh()?;
    check("after a refresh", &mut frame, &second, &second)?;

    let mut mapped = lab.device.map(frame.read_write(), &lab.stream)?;
    let bytes = pattern(mapped.views().len(), 3);
    lab.device.write(&mut mapped.views(), &bytes, &lab.stream)?;
    mapped.unmap()?;
    let third = pixels_in(&bytes, frame.desc());
    same("the source, after the device's write", &producer.pixels(), &third)?;
    check("after the device's write", &mut frame, &third, &third)?;
    ensure!(count(c"locks") == i64::from(matches!(kind, Kind::Window)), "a lock is held between frames");
    drop(frame);

    match lab.device.with_routing(Routing::ZeroCopy).import(producer.source()?) {
        // A copy on the device may have hidden a lower way that is in place.
        Ok(frame) => ensure!(frame.is_zero_copy() && (in_place || device_way == EglImageCopy), "it is {frame:?}"),
        Err(error) => ensure!(!in_place && error.kind() == ErrorKind::Unsupported, "requiring zero copy: {error}"),
    }
    Ok(())
}
