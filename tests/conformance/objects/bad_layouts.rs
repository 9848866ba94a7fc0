//! A layout that does not fit is refused with its cause, before anything is written.

use anyhow::{Result, ensure};
use glshare::{ErrorKind, Format, ImageDesc, Layout, Nv12, Target, Yuv, YuvFormat, YuvMatrix};
use glshare_testkit::on_every_route;
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::Suite;
use proptest::prelude::*;
use proptest::sample::select;

use super::support::{Cells, Lab, Probe, check_property, refused, same};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        bad_layouts_are_explained_and_change_nothing,
        extreme_layouts_are_refused_or_stay_in_bounds,
        memory_that_does_not_suit_its_layout_is_refused
    );
}

enum Use {
    Both(Layout),
    Destination(Layout),
    Frame(Nv12),
    /// A frame in this many memories.
    Video(Yuv, usize),
}

/// For an 8×4 image and 128 bytes.
fn bad_uses() -> Vec<(Format, Use, &'static str)> {
    use {Format::*, Use::*};
    let (whole, grey, luma) =
        (Layout::interleaved(8, 4, 4), Layout::planar(8, 4, 1), |luma| Nv12::new(luma, YuvMatrix::Bt601));
    let video = |format| Yuv::new(8, 4, format, YuvMatrix::Bt709);
    let (nv12, p010) = (video(YuvFormat::Nv12), video(YuvFormat::P010));
    vec![
        (Rgba8, Both(Layout::interleaved(8, 4, 0)), "0 channels"),
        (Rgba8, Both(Layout::interleaved(2, 2, 5)), "5 channels"),
        (Rg8, Both(Layout::planar(8, 4, 3)), "takes 1 to 2"),
        (Rgba8, Both(Layout::interleaved(0, 4, 4)), "empty"),
        (Rgba8, Both(whole.layers(0)), "empty"),
        (Rgba8, Both(Layout::planar(9, 4, 1)), "does not fit"),
        (Rgba8, Both(whole.at(0, 1, 0)), "does not fit"),
        (Rgba8, Both(grey.layers(2)), "does not fit"),
        (Rgba8, Both(grey.at(u32::MAX, 0, 0)), "does not fit"),
        (Rgba8, Both(whole.row_pitch(31)), "pitch of 31"),
        (Rgba8, Both(whole.row_pitch(33)), "the memory has 128"),
        (Rgba8, Both(whole.offset(1)), "to element 128"),
        (Rgba8, Both(whole.offset(usize::MAX)), "the memory has 128"),
        (Rgba8, Both(Layout::strided(8, 4, 1, [1, -8, 0, 0]).offset(23)), "element -1"),
        (Rgba8, Both(whole.range(1.0, 1.0)), "different, finite"),
        (Rgba8, Both(whole.range(0.0, f32::NAN)), "different, finite"),
        (Rgba8, Both(whole.range(f32::NEG_INFINITY, 0.0)), "different, finite"),
        (Rgba8, Both(whole.range(0.0, 1e-44)), "single precision"),
        (Rgba32F, Both(whole.range(f32::MIN, f32::MAX)), "single precision"),
        (Rgba8Ui, Both(whole.range(0.0, 255.0)), "give no range"),
        (Rgba8, Destination(Layout::strided(8, 4, 1, [1, 7, 0, 0])), "overlap"),
        (Rgba8, Destination(Layout::strided(8, 4, 4, [1, 8, 0, 0])), "overlap"),
        (Rgba8Ui, Both(whole.auto_range()), "give no range"),
        (Rgba8, Destination(whole.auto_range()), "only a source"),
        (Rgba8, Both(Layout::planar(8, 4, 2).bgr()), "BGR has 3 or 4"),
        (Rg8, Video(nv12, 1), "RGBA"),
        (Rgba8, Video(nv12.at(1, 0, 0), 1), "does not fit"),
        (Rgba8, Video(nv12, 0), "not 0"),
        (Rgba8, Video(nv12, 3), "each of its 2 planes, not 3"),
        (Rgba8, Video(video(YuvFormat::I420), 2), "each of its 3 planes, not 2"),
        (Rgba8, Video(nv12, 4), "more than 3 planes"),
        (Rgba8, Video(nv12.pitch(2, 8), 1), "no plane 2"),
        (Rgba8, Video(nv12.pitch(1, 7), 2), "pitch of 7"),
        (Rgba8, Video(nv12.offset(1, 113), 2), "plane 1 reaches to byte 129"),
        (Rgba8, Video(nv12.pitch(0, usize::MAX), 1), "plane 0 reaches"),
        (Rgba8, Video(p010.pitch(0, 17), 2), "even"),
        (Rgba8, Video(p010.offset(1, 1), 2), "even"),
        (R8, Frame(luma(grey)), "RGBA"),
        (Rgba8Ui, Frame(luma(grey)), "normalised or float"),
        (Rgba8, Frame(luma(Layout::planar(8, 4, 2))), "one channel"),
        (Rgba8, Frame(luma(grey.range(16.0, 235.0))), "no range"),
        (Rgba8, Frame(luma(grey.row_pitch(26))), "chroma reaches"),
        (Rgba8, Frame(luma(grey).chroma(113, 8)), "to byte 129"),
        (Rgba8, Frame(luma(Layout::planar(7, 4, 1)).chroma(32, 7)), "pitch of 7"),
    ]
}

fn bad_layouts_are_explained_and_change_nothing<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    for (index, (format, bad, words)) in bad_uses().into_iter().enumerate() {
        if !lab.holds(&ImageDesc::new_2d(8, 4, format)) {
            continue;
        }
        cells.check(format_args!("use {index} ({words})"), || {
            let (mut texture, image) = lab.create(&ImageDesc::new_2d(8, 4, format))?;
            let mut memory = D::memory(&lab, &[7u8; 128])?;
            image.write(0, &image.pattern(1, 0))?;
            let explained = |result| refused(result, ErrorKind::InvalidArgument, &[words]);
            if let Use::Video(frame, 1) = &bad {
                explained(texture.copy_to_yuv(&mut [&mut memory], frame, &lab.stream))?;
            }
            if let Use::Both(layout) = &bad {
                explained(texture.copy_from(&memory, layout, &lab.stream))?;
            }
            explained(match &bad {
                Use::Both(layout) | Use::Destination(layout) => texture.copy_to(&mut memory, layout, &lab.stream),
                Use::Frame(frame) => texture.copy_from_nv12(&memory, frame, &lab.stream),
                Use::Video(frame, count) => texture.copy_from_yuv(&vec![&memory; *count], frame, &lab.stream),
            })?;
            same("the memory", &D::values(&lab, &memory)?, &[7; 128])?;
            same("GL read", &image.read(0)?, &image.pattern(1, 0))?;
            same("the device read", &lab.device_reads(&mut texture)?[0], &image.pattern(1, 0))
        });
    }
    cells.finish()
}

fn memory_that_does_not_suit_its_layout_is_refused<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, grey, kind) = (Lab::new(rig)?, Layout::planar(8, 4, 1), ErrorKind::InvalidArgument);
    let (mut texture, _) = lab.create(&ImageDesc::new_2d(8, 4, Format::Rgba8))?;
    let mut memory = D::memory(&lab, &[7i32; 32])?;
    refused(texture.copy_from(&memory, &grey, &lab.stream), kind, &["I32", "no usual range"])?;
    refused(texture.copy_from(&memory, &grey.boolean(), &lab.stream), kind, &["booleans are bytes"])?;
    let frame = Yuv::new(8, 4, YuvFormat::Nv12, YuvMatrix::Bt709).offset(1, 31);
    refused(texture.copy_to_yuv(&mut [&mut memory], &frame, &lab.stream), kind, &["planes 0 and 1 overlap"])?;
    same("the memory", &D::values(&lab, &memory)?, &[7; 32])
}

/// Most numbers are small enough to pass, so that the extreme ones get past the first checks.
fn extreme_layouts() -> impl Strategy<Value = (Layout, [usize; 2])> {
    let count = |small| prop_oneof![12 => small, 1 => select(vec![0, 5, 1 << 16, 1 << 31, u32::MAX])];
    let huge = || select(vec![1 << 31, 1 << 32, 1 << 62, isize::MAX as usize, 1 << 63, usize::MAX - 1, usize::MAX]);
    let length = || prop_oneof![3 => 0..40usize, 1 => huge()];
    let stride = || prop_oneof![3 => -9..40isize, 1 => huge().prop_map(|n| n as isize)];
    let shape = ([(); 4].map(|()| count(1..3u32)), [(); 3].map(|()| count(0..2u32)), [(); 4].map(|()| stride()));
    (shape, 0..3, proptest::option::of(length()), length(), [length(), length()]).prop_map(
        |(([width, height, layers, channels], [x, y, z], strides), order, pitch, offset, chroma)| {
            let layout = match order {
                0 => Layout::interleaved(width, height, channels),
                1 => Layout::planar(width, height, channels),
                _ => Layout::strided(width, height, channels, strides),
            };
            (pitch.map_or(layout, |pitch| layout.row_pitch(pitch)).layers(layers).at(x, y, z).offset(offset), chroma)
        },
    )
}

fn extreme_layouts_are_refused_or_stay_in_bounds<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    let (mut texture, _) = lab.create(&ImageDesc::new(Target::Texture2DArray, [4, 4, 3], Format::Rgba8))?;
    let (source, destination) = (D::memory(&lab, &[200u8; 64])?, D::memory(&lab, &[0u8; 64])?);
    let mut mapped = lab.device.map(texture.read_write(), &lab.stream)?;
    let ends = std::cell::RefCell::new((mapped.views(), destination, 0));
    check_property(1000, extreme_layouts(), |&(layout, [offset, pitch])| {
        let (view, destination, accepted) = &mut *ends.borrow_mut();
        let frame = Nv12::new(layout, YuvMatrix::Bt709);
        view.clear([0.0; 4])?;
        let copied = view.copy_from(&source, &layout);
        if copied.is_ok() {
            *accepted += 1;
            let found = D::read(&lab, view)?;
            ensure!(found.contains(&200), "nothing was copied");
            ensure!(found.iter().all(|byte| [0, 200, 255].contains(byte)), "other bytes than the source's were read");
        }
        let frames = [frame, frame.chroma(offset, pitch)].map(|frame| view.copy_from_nv12(&source, &frame));
        for error in [copied, view.copy_to(destination, &layout)].into_iter().chain(frames).filter_map(Result::err) {
            ensure!(error.kind() == ErrorKind::InvalidArgument, "it gave {error:?}");
        }
        Ok(())
    })?;
    let accepted = ends.into_inner().2;
    ensure!((50..950).contains(&accepted), "{accepted} layouts of 1000 were accepted, which tests too little");
    Ok(mapped.unmap()?)
}
