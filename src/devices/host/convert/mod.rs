//! The conversions of `ptx/convert.cu` on the CPU. They take the same steps, so that both give the same bits, apart from
//! the payload of a NaN. Where a kernel takes each texel through all the steps, these take a run of texels through each.

mod numbers;
mod runs;
mod vectorised;
mod yuv;

use self::numbers::{decode, encode, from_wholes, to_wholes, update};
use self::runs::{Lane, RUN, Run};
use super::memory::pointer;
use crate::hal::{Arithmetic, Conversion, ElementType, Operation, Parameters};
use crate::types::ImageDesc;

/// A region of one level of an image, and the memories that it is copied from or to.
struct Region<'a> {
    level: *mut u8,
    level_size: [usize; 3],
    memories: [*mut u8; 3],
    p: &'a Parameters,
}

/// The first texel of a run within the region, as column, row and layer, and its length.
type Place = ([usize; 3], usize);

/// # Safety
/// `image` must hold `desc`, and the conversion must lie within it and within its own memory, which must be aligned.
pub(super) unsafe fn run(image: *mut u8, desc: &ImageDesc, conversion: &Conversion) {
    let region = Region {
        level: image.wrapping_add(desc.level_offset(conversion.level)),
        level_size: desc.level_size(conversion.level).map(|size| size as usize),
        memories: conversion.memories.map(pointer),
        p: &conversion.parameters,
    };
    // SAFETY: the caller's contract is that of each method.
    unsafe {
        match conversion.operation {
            Operation::ToImage | Operation::FromImage if region.p.keeps_rows() => {
                region.copy_rows(conversion.operation == Operation::ToImage)
            }
            Operation::ToImage => region.write_image(),
            Operation::FromImage => region.read_image(),
            Operation::YuvToImage => region.write_image_from_yuv(),
            Operation::YuvFromImage => region.read_image_to_yuv(),
            Operation::FindExtremes => region.find_extremes(),
            Operation::Fill => region.fill(),
        }
    }
}

/// Takes the values of a lane from one type to another.
struct Converter {
    types: [ElementType; 2],
    is_whole: bool,
    /// A value becomes `(value * scale + bias) * gain`.
    scaling: [f32; 3],
    floats: [f32; RUN],
    wholes: [i64; RUN],
}

impl Converter {
    fn new(p: &Parameters, types: [ElementType; 2]) -> Self {
        let (is_whole, scaling) = (p.arithmetic == Arithmetic::Whole, [p.scale, p.bias, 1.0]);
        Self { types, is_whole, scaling, floats: [0.0; RUN], wholes: [0; RUN] }
    }

    /// Converts each lane that is not empty.
    fn convert<'a>(&mut self, from: [&[u8]; 4], to: &'a mut [Lane; 4]) -> [&'a [u8]; 4] {
        let ([from_type, to_type], [scale, bias, gain], mut from) = (self.types, self.scaling, from.into_iter());
        to.each_mut().map(|to| {
            let Some(from) = from.next().filter(|from| !from.is_empty()) else { return &[][..] };
            let len = from.len() / from_type.size();
            let (to, floats, wholes) =
                (to.bytes_mut(len * to_type.size()), &mut self.floats[..len], &mut self.wholes[..len]);
            if self.is_whole {
                to_wholes(from, from_type, wholes);
                from_wholes(wholes, to_type, to);
            } else {
                decode(from, from_type, floats, move |value| (value * scale + bias) * gain);
                encode(floats, to_type, to);
            }
            &*to
        })
    }
}

/// Every unsafe method here has the contract of [`run`].
impl Region<'_> {
    /// The runs of every `step`th row, each at most `most` texels long.
    fn places(&self, step: usize, most: usize) -> impl Iterator<Item = Place> {
        let [width, height, layers] = self.p.size.map(|size| size as usize);
        let rows = (0..layers).flat_map(move |z| (0..height).step_by(step).map(move |y| (y, z)));
        rows.flat_map(move |(y, z)| (0..width).step_by(most).map(move |x| ([x, y, z], most.min(width - x))))
    }

    fn in_image(&self, ([x, y, z], len): Place) -> Run {
        let (p, [width, height, _]) = (self.p, self.level_size);
        let ([left, top, front], size, channels) =
            (p.origin.map(|n| n as usize), p.component.size(), p.image_channels as usize);
        let y = top + if p.flip == 0 { y } else { p.size[1] as usize - 1 - y };
        let start = self.level.wrapping_add((((front + z) * height + y) * width + left + x) * channels * size);
        Run { start, len, step: (channels * size) as isize, channels, channel_step: size as isize, size }
    }

    fn in_memory(&self, (first, len): Place) -> Run {
        let (p, strides) = (self.p, self.p.strides.map(|stride| stride as isize));
        let offset = p.offset as isize + (0..3).map(|axis| first[axis] as isize * strides[axis]).sum::<isize>();
        let (start, channels) = (self.memories[0].wrapping_offset(offset), p.channels as usize);
        Run { start, len, step: strides[0], channels, channel_step: strides[3], size: p.element.size() }
    }

    /// Puts lanes that are in the memory's order in the image's, or the other way.
    fn reordered<'a>(&self, [first, green, third, alpha]: [&'a [u8]; 4]) -> [&'a [u8]; 4] {
        if self.p.bgr == 0 { [first, green, third, alpha] } else { [third, green, first, alpha] }
    }

    /// A lane of the image's type whose values all stand for 1.
    fn opaque(&self) -> Lane {
        let mut lane = Lane::EMPTY;
        encode(&[self.p.opaque; RUN], self.p.component, lane.bytes_mut(RUN * self.p.component.size()));
        lane
    }

    unsafe fn copy_rows(&self, to_image: bool) {
        for place in self.places(1, usize::MAX) {
            let (image, memory) = (self.in_image(place), self.in_memory(place));
            let (from, to) = if to_image { (memory, image) } else { (image, memory) };
            // SAFETY: both hold the row, with the same bytes.
            unsafe { to.start.copy_from(from.start, image.len * image.step as usize) };
        }
    }

    unsafe fn write_image(&self) {
        let (p, mut split, mut converted) = (self.p, [Lane::EMPTY; 4], [Lane::EMPTY; 4]);
        let (mut converter, missing) = (Converter::new(p, [p.element, p.component]), [Lane::EMPTY, self.opaque()]);
        if p.arithmetic == Arithmetic::Stretched {
            // SAFETY: `find_extremes` has left them there.
            let [low, high] = unsafe { self.memories[1].cast::<[f32; 2]>().read() }.map(|extreme| extreme * 0.5);
            converter.scaling =
                [0.5, 0.0 - low, if high > low { (p.opaque / (high - low)).min(3e38) } else { p.opaque }];
        }
        for place in self.places(1, RUN) {
            // SAFETY: the run lies within the memory, which nothing writes during the copy.
            let lanes = unsafe { self.in_memory(place).split(&mut split) };
            let mut lanes =
                self.reordered(if p.keeps_values() { lanes } else { converter.convert(lanes, &mut converted) });
            for channel in p.channels as usize..4 {
                let is_grey = p.channels == 1 && p.image_channels == 4 && channel < 3;
                lanes[channel] = if is_grey { lanes[0] } else { missing[channel / 3].bytes(lanes[0].len()) };
            }
            // SAFETY: the run lies within the image, and all four lanes have its length.
            unsafe { self.in_image(place).merge(lanes) };
        }
    }

    unsafe fn read_image(&self) {
        let (p, mut split, mut converted) = (self.p, [Lane::EMPTY; 4], [Lane::EMPTY; 4]);
        let mut converter = Converter::new(p, [p.component, p.element]);
        for place in self.places(1, RUN) {
            // SAFETY: the run lies within the image, which nothing writes during the copy.
            let mut lanes = self.reordered(unsafe { self.in_image(place).split(&mut split) });
            lanes[p.channels as usize..].fill(&[]);
            let lanes = if p.keeps_values() { lanes } else { converter.convert(lanes, &mut converted) };
            // SAFETY: the run lies within the memory, which has no more channels than the image.
            unsafe { self.in_memory(place).merge(lanes) };
        }
    }

    /// Leaves the least and the greatest finite value as two floats, or zeros if there is none.
    unsafe fn find_extremes(&self) {
        let (mut split, mut floats) = ([Lane::EMPTY; 4], [0.0; RUN]);
        // Each place in a run has extremes of its own, so that no step of the loop depends on the one before.
        let (mut lows, mut highs) = ([f32::INFINITY; RUN], [f32::NEG_INFINITY; RUN]);
        for place @ (_, len) in self.places(1, RUN) {
            // SAFETY: the run lies within the memory, which nothing writes during the copy.
            for lane in &unsafe { self.in_memory(place).split(&mut split) }[..self.p.channels as usize] {
                // This turns an infinity into NaN, which `min` and `max` pass over.
                decode(lane, self.p.element, &mut floats[..len], |value| value * 0.0 + value);
                update(&floats[..len], &mut lows, f32::min);
                update(&floats[..len], &mut highs, f32::max);
            }
        }
        let (low, high) =
            (lows.into_iter().fold(f32::INFINITY, f32::min), highs.into_iter().fold(f32::NEG_INFINITY, f32::max));
        let extremes = if low <= high { [low, high] } else { [0.0; 2] };
        // SAFETY: the second memory is the image's own, and has room for two floats.
        unsafe { self.memories[1].cast::<[f32; 2]>().write(extremes) };
    }

    unsafe fn fill(&self) {
        let size = self.p.component.size();
        let lanes = self.p.fill.map(|bits| Lane::repeating(bits, size));
        for place in self.places(1, RUN) {
            // SAFETY: the run lies within the image, and is no longer than the lanes.
            unsafe { self.in_image(place).merge(lanes.each_ref().map(|lane| lane.bytes(RUN * size))) };
        }
    }
}
