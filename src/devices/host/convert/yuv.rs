//! Video frames on the CPU.

use super::numbers::{clamped, decode, encode, map, rounded};
use super::runs::{Lane, RUN, Run};
use super::vectorised::for_each;
use super::{Place, Region};
use crate::hal::ElementType;

/// Every unsafe method here has the contract of [`run`](super::run).
impl Region<'_> {
    /// The samples of U (0) or of V (1) that cover a run, which starts at an even column.
    fn chroma(&self, which: usize, ([x, y, _], len): Place) -> Run {
        let (p, step) = (self.p, self.p.chroma_step as isize);
        let row = p.chroma_offsets[which] + (y >> p.chroma_shift) as i64 * p.chroma_pitches[which];
        let start = self.memories[1 + which].wrapping_offset(row as isize + x as isize / 2 * step);
        Run { start, len: len.div_ceil(2), step, channels: 1, channel_step: 0, size: p.element.size() }
    }

    fn no_colour(&self) -> f32 {
        if self.p.element == ElementType::U8 { 128.0 } else { 512.0 }
    }

    unsafe fn load_samples(&self, run: Run, lanes: &mut [Lane; 4], values: &mut [f32; RUN]) {
        // SAFETY: the run lies within the frame, which nothing writes during the copy.
        let ([samples, ..], values) = (unsafe { run.split(lanes) }, &mut values[..run.len]);
        match self.p.element {
            ElementType::U8 => map(samples, values, |sample| sample as f32),
            _ => map(bytemuck::cast_slice(samples), values, |sample: u16| (sample >> 6) as f32),
        }
    }

    /// Stores `value * scale + bias` for each value.
    unsafe fn store_samples(&self, values: &[f32], [scale, bias]: [f32; 2], lane: &mut Lane, run: Run) {
        let samples = lane.bytes_mut(run.len * run.size);
        match self.p.element {
            ElementType::U8 => map(values, samples, move |value| rounded(value * scale + bias, 255.0) as u8),
            _ => map(values, bytemuck::cast_slice_mut(samples), move |value| {
                (rounded(value * scale + bias, 1023.0) as u16) << 6
            }),
        }
        // SAFETY: the run lies within the frame, and has one channel.
        unsafe { run.merge([samples; 4]) };
    }

    pub(super) unsafe fn write_image_from_yuv(&self) {
        let (p, mut lanes, opaque, grey) = (*self.p, [Lane::EMPTY; 4], self.opaque(), self.no_colour());
        let ([mut y, mut u, mut v, mut halved], mut rgb) = ([[0.0; RUN]; 4], [[0.0; RUN]; 3]);
        for place @ (_, len) in self.places(1, RUN) {
            // SAFETY: the run lies within the frame.
            unsafe { self.load_samples(self.in_memory(place), &mut lanes, &mut y) };
            for (which, chroma) in [&mut u, &mut v].into_iter().enumerate() {
                // SAFETY: the frame has chroma for the run.
                unsafe { self.load_samples(self.chroma(which, place), &mut lanes, &mut halved) };
                map(&halved[..len.div_ceil(2)], chroma.as_chunks_mut().0, move |sample| [sample - grey; 2]);
            }
            let ([red, green, blue], (y, u, v)) = (&mut rgb, (&y, &u, &v));
            for_each(len, move |x| {
                let luma = y[x] * p.scale + p.bias;
                red[x] = clamped(luma + p.weights[0] * v[x], p.opaque);
                green[x] = clamped(luma + p.weights[1] * u[x] + p.weights[2] * v[x], p.opaque);
                blue[x] = clamped(luma + p.weights[3] * u[x], p.opaque);
            });
            let bytes = len * p.component.size();
            rgb.iter()
                .zip(&mut lanes)
                .for_each(|(values, lane)| encode(&values[..len], p.component, lane.bytes_mut(bytes)));
            let channels = [&lanes[0], &lanes[1], &lanes[2], &opaque].map(|lane| lane.bytes(bytes));
            // SAFETY: the run lies within the image, and all four lanes have its length.
            unsafe { self.in_image(place).merge(channels) };
        }
    }

    /// The last column or row stands in for one that the region lacks.
    pub(super) unsafe fn read_image_to_yuv(&self) {
        let (p, mut lanes, below) = (*self.p, [Lane::EMPTY; 4], self.p.chroma_shift as usize);
        let (mut rgb, mut luma) = ([[0.0; RUN]; 3], [0.0; RUN]);
        for place @ ([x, top, _], len) in self.places(1 << below, RUN) {
            // These are the sums of blue less luma and of red less luma, over the texels of each chroma sample.
            let mut sums = [[0.0; RUN / 2]; 2];
            for y in [top, (top + below).min(p.size[1] as usize - 1)] {
                let row = ([x, y, 0], len);
                // SAFETY: the run lies within the image, which nothing writes during the copy.
                for (lane, values) in unsafe { self.in_image(row).split(&mut lanes) }.into_iter().zip(&mut rgb) {
                    decode(lane, p.component, &mut values[..len], move |value| clamped(value, p.opaque));
                    values[len.next_multiple_of(2) - 1] = values[len - 1];
                }
                // Blue and red make way for their differences from luma.
                let ([red, green, blue], lumas) = (&mut rgb, &mut luma);
                for_each(len.next_multiple_of(2), move |x| {
                    let (r, g, b) = (red[x], green[x], blue[x]);
                    let luma = p.weights[0] * r + p.weights[1] * g + p.weights[2] * b;
                    (lumas[x], blue[x], red[x]) = (luma, b - luma, r - luma);
                });
                for (sums, differences) in sums.iter_mut().zip([&rgb[2], &rgb[0]]) {
                    for_each(RUN / 2, move |pair| {
                        sums[pair] = sums[pair] + differences[2 * pair] + differences[2 * pair + 1]
                    });
                }
                // SAFETY: the run lies within the frame.
                unsafe { self.store_samples(&luma, [p.scale, p.bias], &mut lanes[0], self.in_memory(row)) };
            }
            for (which, sums) in sums.iter().enumerate() {
                let scaling = [p.weights[3 + which], self.no_colour()];
                // SAFETY: the frame has chroma for the run.
                unsafe { self.store_samples(sums, scaling, &mut lanes[0], self.chroma(which, place)) };
            }
        }
    }
}
