//! Each side takes its best way, and what a frame says about copies is true.

use anyhow::{Result, ensure};
use glshare::import::{Fourcc, Way};
use glshare::{Device, ErrorKind, Host, Route, Routing};
use glshare_testkit::driver::TestDriver;
use glshare_testkit::logs;
use glshare_testkit::suite::{Suite, gpu_is_required, only_if, refused};

use crate::app;
use crate::lab::{ALL_MEMORIES, DMA_BUF_IMPORT, Lab, Memories, ONCE, Setting, advance, on_every_device};
use crate::memory::{Block, same_bytes};
use crate::probe::Probe;
use crate::producer::{Arrangement, Kind, Producer};

pub fn add(suite: &mut Suite) {
    on_every_device!(
        suite,
        ALL_MEMORIES,
        each_side_takes_its_best_way,
        a_side_in_place_sees_the_source_change_and_a_copy_waits_for_refresh,
        requiring_zero_copy_gives_it_or_an_error,
    );
    on_every_device!(suite, ONCE, a_linear_dma_buf_is_uploaded_where_egl_imports_none);
    let name = |case| format!("ways::{case}");
    Lab::add(suite, &name("the_cpus_view_is_the_source_itself"), Memories::Any, the_cpus_view_is_the_source_itself);
    Lab::add(suite, &name("neighbours_of_a_frame_stay_usable"), Memories::Any, neighbours_of_a_frame_stay_usable);
}

/// The device's way where that does not depend on its make.
fn best_way<D: Probe>(lab: &Lab<D>, Setting { kind, routing, synchronised }: Setting) -> Option<Way> {
    let on_pocl = lab.device.name().starts_with("pthread");
    Some(match D::NAME {
        _ if routing != Routing::Auto || kind == Kind::UnsealedMemfd => Way::Copy,
        "host" if kind != Kind::Heap && !synchronised => Way::Copy,
        "cuda" if kind.is_dma_buf() => TestDriver::get().map(|_| Way::EglImageCopy)?,
        "opencl" if !on_pocl => return None,
        _ => Way::HostPointer,
    })
}

fn each_side_takes_its_best_way<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let mut wrong = Vec::new();
    lab.in_every_setting(|setting| {
        let producer = Producer::new(setting.kind, &Arrangement::padded(Fourcc::Rgba))?;
        let frame = lab.import(setting, producer.source()?)?;
        let (gl, device) = (frame.gl_way(), frame.device_way());
        let found = format!("{setting:?}: GL by {gl:?}, {} by {device:?}", D::NAME);
        if gpu_is_required() {
            print!("\n    {found} ");
        }
        let gl_is_right = match setting.routing {
            Routing::Auto if setting.kind.is_dma_buf() => gl == Way::EglImage,
            Routing::Auto => matches!(gl, Way::PinnedUpload | Way::Copy),
            _ => gl == Way::Copy,
        };
        if !gl_is_right || best_way(lab, setting).is_some_and(|best| best != device) {
            wrong.push(found);
        }
        let route = if [gl, device].contains(&Way::Copy) { Route::Staged } else { Route::Registered };
        ensure!(frame.route() == route, "{frame:?} is on the {} route", frame.route());
        Ok(())
    })?;
    if gpu_is_required() {
        println!("\n{}", logs::so_far());
    }
    ensure!(wrong.is_empty(), "these are not the best ways: {wrong:#?}");
    Ok(())
}

fn copies_so_far() -> Option<u64> {
    let calls = [c"cuMemcpyHtoDAsync", c"cuMemcpyDtoHAsync", c"cuMemcpyDtoDAsync", c"cuMemcpy3DAsync"];
    TestDriver::get().map(|driver| calls.into_iter().map(|call| driver.calls(Some(call))).sum())
}

fn a_side_in_place_sees_the_source_change_and_a_copy_waits_for_refresh<D: Probe>(lab: &Lab<D>) -> Result<()> {
    lab.in_every_setting(|setting| {
        let producer = Producer::new(setting.kind, &Arrangement::padded(Fourcc::Nv12))?;
        let mut imported = lab.import(setting, producer.source()?)?;
        let [gl_in_place, device_in_place] = [imported.gl_way(), imported.device_way()].map(Way::is_zero_copy);
        ensure!(imported.is_zero_copy() == (gl_in_place && device_in_place), "is_zero_copy is wrong for {imported:?}");
        lab.both_see(&mut imported, 0)?;
        for frame in 1..4 {
            imported.finish()?;
            producer.write(frame)?;
            lab.gl_sees(&imported, if gl_in_place { frame } else { frame - 1 })?;
            lab.device_sees(&mut imported, if device_in_place { frame } else { frame - 1 })?;

            let before = copies_so_far();
            imported.refresh()?;
            lab.device.map(imported.read(), lab.stream())?.unmap()?;
            if D::NAME == "cuda" && before.is_some() {
                ensure!((copies_so_far() == before) == device_in_place, "CUDA's copies do not agree with {imported:?}");
            }
            lab.both_see(&mut imported, frame)?;
        }
        Ok(())
    })
}

fn requiring_zero_copy_gives_it_or_an_error<D: Probe>(lab: &Lab<D>) -> Result<()> {
    lab.in_every_setting(|setting| {
        let producer = Producer::new(setting.kind, &Arrangement::padded(Fourcc::Nv12))?;
        let import = |routing| anyhow::Ok(lab.import(Setting { routing, ..setting }, producer.source()?));
        let is_possible = import(Routing::Auto)??.is_zero_copy();
        let required = import(Routing::ZeroCopy)?;
        if !is_possible {
            return refused(required, ErrorKind::Unsupported, "zero copy is required");
        }
        let mut imported = required?;
        ensure!(imported.is_zero_copy(), "{imported:?} copies");
        imported.finish()?;
        producer.write(1)?;
        lab.both_see(&mut imported, 1)
    })
}

fn a_linear_dma_buf_is_uploaded_where_egl_imports_none<D: Probe>(lab: &Lab<D>) -> Result<()> {
    only_if(!app::has_egl_extension(lab.device.gl(), DMA_BUF_IMPORT), "a GL without dma-buf import")?;
    let producer = Producer::new(Kind::DmaBuf, &Arrangement { separation: 2, ..Arrangement::padded(Fourcc::Nv12) })?;
    let mut imported = lab.device.import(producer.source()?)?;
    ensure!(imported.gl_way() == Way::Copy && !imported.is_zero_copy(), "{imported:?}");
    advance(&producer, &mut imported, 1)?;
    lab.both_see(&mut imported, 1)
}

fn the_cpus_view_is_the_source_itself(lab: &Lab<Host>) -> Result<()> {
    let producer = Producer::new(Kind::Heap, &Arrangement::padded(Fourcc::Bgra))?;
    let mut imported = lab.device.import(producer.source()?)?;
    let view = lab.device.map(imported.read(), &())?.views().as_slice().as_ptr().addr();
    ensure!(matches!(producer.blocks[0], Block::Heap(source) if source.addr().get() == view), "the view is elsewhere");
    Ok(())
}

/// CUDA page-locks whole pages, and small allocations share theirs.
fn neighbours_of_a_frame_stay_usable(lab: &Lab<glshare::Cuda>) -> Result<()> {
    let desc = glshare::import::FrameDesc::new(Fourcc::R8, 10, 10);
    let mut memory: Vec<u8> = (0..20_000u32).map(|at| (at % 251) as u8).collect();
    let expected = memory.clone();
    let (frames, neighbour) = memory.split_at_mut(200);
    let import = |bytes: &mut [u8]| {
        // SAFETY: `memory` outlives the frames, and nothing else uses their parts of it.
        lab.device.import(unsafe { glshare::import::Source::host(desc.clone(), bytes.into()) })
    };
    let mut frames = frames.chunks_mut(100).map(import).collect::<Result<Vec<_>, _>>()?;
    let mut found = Vec::new();
    for frame in &mut frames {
        found.extend(Probe::read(&lab.device.map(frame.read(), lab.stream())?.views(), lab.stream())?);
    }
    let copy = lab.stream().clone_dtoh(&lab.stream().clone_htod(&*neighbour)?)?;
    lab.stream().synchronize()?;
    same_bytes(&[found, copy].concat(), &expected)
}
