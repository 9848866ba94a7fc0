//! Every byte arrives, in both directions, whatever the format and the layout.

use anyhow::{Context, Result, anyhow, ensure};
use glshare::import::{Fourcc, Plane};
use glshare::{Format, ImageDesc, Layout, Nv12, YuvMatrix};
use glshare_testkit::rig::Worker;
use glshare_testkit::suite::{Suite, gpu_is_required};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::lab::{ALL_MEMORIES, Lab, advance, on_every_device};
use crate::memory::same_bytes;
use crate::probe::Probe;
use crate::producer::{Arrangement, Part, Producer};

pub fn add(suite: &mut Suite) {
    on_every_device!(
        suite,
        ALL_MEMORIES,
        every_format_arrives_exactly_frame_after_frame,
        any_valid_layout_arrives_exactly_both_ways,
        the_devices_writes_reach_gl_and_the_source,
        imports_share_a_batch_with_ordinary_objects,
        finish_waits_for_a_late_reader,
    );
}

fn every_format_arrives_exactly_frame_after_frame<D: Probe>(lab: &Lab<D>) -> Result<()> {
    lab.in_every_setting(|setting| {
        Fourcc::ALL.iter().try_for_each(|&fourcc| {
            let producer = Producer::new(setting.kind, &Arrangement::padded(fourcc))?;
            let mut imported = lab.import(setting, producer.source()?).with_context(|| format!("{fourcc:?}"))?;
            ensure!(*imported.desc() == producer.desc, "{imported:?} is not laid out as {:?}", producer.desc);
            lab.both_see(&mut imported, 0)?;
            advance(&producer, &mut imported, 1)?;
            lab.both_see(&mut imported, 1)?;
            // A frame that the device never maps must not linger.
            (2..4).try_for_each(|frame| advance(&producer, &mut imported, frame))?;
            lab.both_see(&mut imported, 3)?;
            drop(imported);
            producer.holds(3)
        })
    })
}

fn arrangements() -> impl Strategy<Value = Arrangement> {
    let fourcc = prop_oneof![Just(Fourcc::Nv12), select(Fourcc::ALL)];
    let side = || prop_oneof![1..4u32, 1..70u32];
    let pitch = || (select(&[1, 4, 64][..]), prop_oneof![Just(0), 0..9usize]);
    let gap = || prop_oneof![Just(0), 0..9usize, 4090..4100usize];
    (fourcc, [side(), side()], [pitch(), pitch()], [gap(), gap()], any::<[bool; 2]>(), 0..3u8).prop_map(
        |(fourcc, size, pitches, gaps, [pads_last_row, chroma_first], separation)| Arrangement {
            fourcc,
            size,
            pitches,
            gaps,
            pads_last_row,
            chroma_first,
            separation,
        },
    )
}

fn any_valid_layout_arrives_exactly_both_ways<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let cases = if gpu_is_required() { 40 } else { 100 };
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 100, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&(select(lab.settings()), arrangements()), |(setting, arrangement)| {
        let attempt = || {
            let producer = Producer::new(setting.kind, &arrangement)?;
            let mut imported = lab.import(setting, producer.source()?)?;
            lab.both_see(&mut imported, 0)?;
            lab.device_writes(&mut imported, 1)?;
            producer.holds(1).with_context(|| format!("{imported:?}"))?;
            lab.gl_sees(&imported, 1)
        };
        attempt().map_err(|error| TestCaseError::fail(format!("{error:#}")))
    });
    outcome.map_err(|failure| anyhow!("{failure}"))
}

fn the_devices_writes_reach_gl_and_the_source<D: Probe>(lab: &Lab<D>) -> Result<()> {
    lab.in_every_setting(|setting| {
        [Fourcc::Rgba, Fourcc::Bgra, Fourcc::R8, Fourcc::Nv12].into_iter().try_for_each(|fourcc| {
            let producer = Producer::new(setting.kind, &Arrangement::padded(fourcc))?;
            let mut imported = lab.import(setting, producer.source()?)?;
            lab.device_writes(&mut imported, 1)?;
            producer.holds(1).with_context(|| format!("{imported:?}"))?;
            lab.both_see(&mut imported, 1)?;

            // What the device does not write is the producer's latest frame, and not the device's last.
            advance(&producer, &mut imported, 2)?;
            lab.device.map(imported.read_write(), lab.stream())?.unmap()?;
            producer.holds(2).with_context(|| format!("{imported:?}"))?;
            lab.both_see(&mut imported, 2)
        })
    })
}

/// BT.601 in full range.
fn to_rgb(parts: &[Part], frame: u64) -> Vec<[f32; 3]> {
    let (luma, chroma, width) = (parts[0].bytes(frame), parts[1].bytes(frame), parts[0].size[0] as usize);
    let pixel = |(index, &y): (usize, &u8)| {
        let at = 2 * (index / width / 2 * width.div_ceil(2) + index % width / 2);
        let (y, u, v) = (f32::from(y), f32::from(chroma[at]) - 128.0, f32::from(chroma[at + 1]) - 128.0);
        [y + 1.402 * v, y - 0.344_136 * u - 0.714_136 * v, y + 1.772 * u].map(|value| value.clamp(0.0, 255.0))
    };
    luma.iter().enumerate().map(pixel).collect()
}

fn layout(part: Part, Plane { offset, pitch, .. }: Plane) -> Layout {
    Layout::interleaved(part.size[0], part.size[1], part.channels as u32).row_pitch(pitch).offset(offset)
}

fn imports_share_a_batch_with_ordinary_objects<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let arrangements = [Fourcc::Rgba, Fourcc::Nv12].map(Arrangement::padded);
    let size @ [width, height] = arrangements[0].size;
    let texture = || lab.device.create_texture(&ImageDesc::new_2d(width, height, Format::Rgba8));
    let (mut copied, mut converted) = (texture()?, texture()?);
    let mut frame = 0;
    lab.in_every_setting(|setting| {
        let producers =
            [Producer::new(setting.kind, &arrangements[0])?, Producer::new(setting.kind, &arrangements[1])?];
        let mut rgba = lab.import(setting, producers[0].source()?)?;
        let mut nv12 = lab.import(setting, producers[1].source()?)?;
        frame += 1;
        advance(&producers[0], &mut rgba, frame)?;
        advance(&producers[1], &mut nv12, frame)?;
        let (part, parts, planes) = (Part::all(rgba.desc())[0], Part::all(nv12.desc()), &nv12.desc().planes);
        let yuv = Nv12::new(layout(parts[0], planes[0]), YuvMatrix::Bt601).full_range();
        let (yuv, pixels) = (yuv.chroma(planes[1].offset, planes[1].pitch), layout(part, rgba.desc().planes[0]));

        let batch = (rgba.read(), copied.overwrite(), nv12.read(), converted.overwrite());
        let mut mapped = lab.device.map(batch, lab.stream())?;
        let (from_rgba, mut to_copy, from_nv12, mut to_convert) = mapped.views();
        D::copy_from(&mut to_copy, &from_rgba, &pixels)?;
        D::copy_from_nv12(&mut to_convert, &from_nv12, &yuv)?;
        mapped.unmap()?;

        same_bytes(&lab.sampler.read(copied.gl_name(), gl::TEXTURE_2D, size, 4)?, &part.bytes(frame))?;
        let found = lab.sampler.read(converted.gl_name(), gl::TEXTURE_2D, size, 3)?;
        let errors = found.iter().zip(to_rgb(&parts, frame).concat()).map(|(&found, exact)| f32::from(found) - exact);
        let worst = errors.map(f32::abs).fold(0.0, f32::max);
        ensure!(worst < 0.51, "a channel of the converted frame is off by {worst}");
        Ok(())
    })
}

/// The producer writes as soon as `finish` or the drop returns, so a kernel that has yet to run would see that.
fn finish_waits_for_a_late_reader<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let arrangement = Arrangement::padded(Fourcc::Rgba);
    let size @ [width, height] = arrangement.size;
    let mut copied = lab.device.create_texture(&ImageDesc::new_2d(width, height, Format::Rgba8))?;
    lab.in_every_setting(|setting| {
        let producer = Producer::new(setting.kind, &arrangement)?;
        let mut imported = Some(lab.import(setting, producer.source()?)?);
        let (part, plane) = (Part::all(&producer.desc)[0], producer.desc.planes[0]);
        for frame in 0..2 {
            let Some(current) = &mut imported else { break };
            current.refresh()?;
            let mut mapped = lab.device.map((current.read(), copied.overwrite()), lab.stream())?;
            let (from, mut to) = mapped.views();
            lab.worker.delay(5000)?;
            D::copy_from(&mut to, &from, &layout(part, plane))?;
            mapped.unmap()?;
            match frame {
                0 => current.finish()?,
                _ => imported = None,
            }
            producer.write(frame + 1)?;
            same_bytes(&lab.sampler.read(copied.gl_name(), gl::TEXTURE_2D, size, 4)?, &part.bytes(frame))
                .with_context(|| format!("the kernel did not read frame {frame}"))?;
        }
        Ok(())
    })
}
