//! `copy_from`, `copy_to` and `clear` against a reference, for any layout.

use anyhow::{Result, ensure};
use bytemuck::{cast_slice, pod_read_unaligned};
use glshare::{Format, Host, ImageDesc, Layout, Texture, bf16, f16};
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::{Suite, gpu_is_required};
use glshare_testkit::{on_cuda_routes, on_every_route, on_opencl_routes};
use proptest::prelude::*;
use proptest::sample::select;

use super::support::{
    Exact, Kind, Lab, Pixels, Probe, Region, Scalar, Value, awkward, check_property, check_stored, same,
};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        copy_from_converts_the_region_and_nothing_else,
        copy_to_converts_the_region_and_nothing_else,
        the_usual_layouts_are_converted_like_any_other,
        an_images_own_format_is_copied_like_any_other,
        ids_beyond_single_precision_come_back_exact,
        an_automatic_range_ignores_what_is_not_finite_and_takes_a_constant,
        clear_saturates_and_sets_just_what_it_is_asked_to,
    );
    on_cuda_routes!(suite, a_device_and_the_host_copy_to_the_same_values);
    on_opencl_routes!(suite, a_device_and_the_host_copy_to_the_same_values);
}

/// The suite runs once on a GPU, and without one it runs for each kind of GL.
fn case_count() -> u32 {
    if gpu_is_required() { 300 } else { 110 }
}

/// Bytes with a `boolean` layout. Other bytes are `Unorm`.
const BOOL: Scalar = Scalar(Kind::Unsigned, 1);

#[rustfmt::skip]
const ELEMENTS: [Scalar; 13] = {
    use Kind::*;
    [
        Scalar(Unorm, 1), Scalar(Float, 2), Scalar(Brain, 2), Scalar(Float, 4), Scalar(Unorm, 2), Scalar(Float, 8), BOOL,
        Scalar(Unsigned, 4), Scalar(Unsigned, 8), Scalar(Signed, 1), Scalar(Signed, 2), Scalar(Signed, 4), Scalar(Signed, 8),
    ]
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Range {
    Usual,
    Given(f32, f32),
    Automatic,
}

#[derive(Clone, Debug)]
enum Order {
    /// With this many elements after each row.
    Interleaved(Option<usize>),
    Planar(Option<usize>),
    /// The axes from the innermost out, each with the gap before its next step and whether it runs backwards.
    Strided(Vec<usize>, [(usize, bool); 4]),
    /// Interleaved, but one axis stands still. Only a source can be so.
    Repeated(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    ToImage,
    FromImage,
}

#[derive(Clone, Debug)]
struct Case {
    region: Region,
    element: Scalar,
    channels: usize,
    order: Order,
    /// Elements before the first and after the last.
    margins: [usize; 2],
    bgr: bool,
    range: Range,
    seed: u32,
}

fn cases<D: Probe>(lab: &Lab<D>, direction: Direction) -> impl Strategy<Value = Case> + use<D> {
    let formats = [Format::ALL, &[Format::Rgba8; 6], &[Format::Rgba16F, Format::Rgba32F]].concat();
    let (gap, axes) = (|| proptest::option::of(0..6usize), Just(vec![0, 1, 2, 3]).prop_shuffle());
    let order = prop_oneof![
        2 => gap().prop_map(Order::Interleaved),
        2 => gap().prop_map(Order::Planar),
        3 => (axes, proptest::array::uniform4((0..3usize, any::<bool>()))).prop_map(|(a, s)| Order::Strided(a, s)),
        u32::from(direction == Direction::ToImage) => (0..4usize).prop_map(Order::Repeated),
    ];
    let range = prop_oneof![
        3 => Just(Range::Usual),
        3 => select(vec![(-1.0, 1.0), (0.0, 255.0), (16.0, 235.0), (1000.0, -24.5)]).prop_map(|(a, b)| Range::Given(a, b)),
        2 * u32::from(direction == Direction::ToImage) => Just(Range::Automatic),
    ];
    let (regions, channels) = (Region::any(&lab.features, lab.formats(&formats)), (0..4usize, any::<bool>()));
    (regions, select(&ELEMENTS[..]), channels, order, [0..3usize, 0..3], range, 0..1000u32).prop_map(
        |(region, element, (channels, bgr), order, margins, range, seed)| {
            let pixels = Pixels::of(region.desc.format);
            let needs_range = element.is_integer() && element.1 >= 4 && pixels.scalar.0 == Kind::Unorm;
            let range = match range {
                _ if pixels.scalar.is_integer() => Range::Usual,
                Range::Usual if needs_range => Range::Given(0.0, 255.0),
                range => range,
            };
            let channels = channels % pixels.channels + 1;
            Case { region, element, channels, order, margins, bgr: bgr && channels >= 3, range, seed }
        },
    )
}

/// Tensors and pictures for a 2D RGBA8 image, mostly aligned as CUDA's fastest kernels need them. Some are wider than
/// the runs that the CPU works in.
fn usual_cases<D: Probe>(lab: &Lab<D>, direction: Direction) -> impl Strategy<Value = Case> + use<D> {
    let order = select(vec![
        Order::Interleaved(None),
        Order::Interleaved(Some(16)),
        Order::Planar(None),
        Order::Planar(Some(4)),
    ]);
    let size = prop_oneof![6 => (1..20u32, 1..40u32), 1 => (129..140u32, 1..4u32)];
    let memory = (select(&ELEMENTS[..4]), select(vec![1, 3, 4, 4]), any::<bool>(), order, select(vec![0, 0, 0, 1, 4]));
    (cases(lab, direction), size, [0..2u32, 0..2], memory).prop_map(
        |(case, (fours, height), [left, top], (element, channels, bgr, order, margin))| {
            let desc = ImageDesc::new_2d(4 * (left + fours), top + height, Format::Rgba8);
            let region =
                Region { desc, level: 0, origin: [4 * left, top, 0], size: [4 * fours, height, 1], ..case.region };
            Case { region, element, channels, bgr: bgr && channels >= 3, order, margins: [margin, 0], ..case }
        },
    )
}

/// Memory with the image's own type and channels, which the CPU copies row by row or leaves to GL.
fn own_format_cases<D: Probe>(lab: &Lab<D>, direction: Direction) -> impl Strategy<Value = Case> + use<D> {
    (cases(lab, direction), select(vec![None, None, Some(3)])).prop_map(|(case, gap)| {
        let Pixels { scalar, channels, .. } = Pixels::of(case.region.desc.format);
        let element = if scalar.0 == Kind::Unsigned && scalar.1 <= 2 { Scalar(Kind::Unorm, scalar.1) } else { scalar };
        Case { element, channels, order: Order::Interleaved(gap), bgr: false, range: Range::Usual, ..case }
    })
}

/// A case's layout, and where it puts each value by the test's own reckoning.
struct Placement {
    layout: Layout,
    first: usize,
    strides: [isize; 4],
    len: usize,
}

impl Placement {
    fn index(&self, [x, y, z]: [usize; 3], channel: usize) -> usize {
        let steps = [x, y, z, channel].into_iter().zip(self.strides).map(|(step, stride)| step as isize * stride);
        self.first.strict_add_signed(steps.sum())
    }
}

impl Case {
    fn placement(&self) -> Placement {
        let ([w, h, d], c) = (self.region.size, self.channels as u32);
        let lens = [w, h, d, c].map(|len| len as usize);
        let (axes, mut steps) = match &self.order {
            Order::Interleaved(_) | Order::Repeated(_) => (vec![3, 0, 1, 2], [(0, false); 4]),
            Order::Planar(_) => (vec![0, 1, 3, 2], [(0, false); 4]),
            Order::Strided(axes, steps) => (axes.clone(), *steps),
        };
        if let Order::Interleaved(Some(gap)) | Order::Planar(Some(gap)) = self.order {
            steps[1].0 = gap;
        }
        let (mut strides, mut span, mut first, mut reach) = ([0; 4], 1, self.margins[0], 0);
        for axis in axes.into_iter().filter(|&axis| !matches!(self.order, Order::Repeated(still) if still == axis)) {
            let (stride, backwards) = (span + steps[axis].0, steps[axis].1);
            strides[axis] = if backwards { -(stride as isize) } else { stride as isize };
            first += if backwards { stride * (lens[axis] - 1) } else { 0 };
            (span, reach) = (stride * lens[axis], reach + stride * (lens[axis] - 1));
        }
        let layout = match self.order {
            Order::Interleaved(None) => Layout::interleaved(w, h, c),
            Order::Interleaved(Some(_)) => Layout::interleaved(w, h, c).row_pitch(strides[1] as usize),
            Order::Planar(None) => Layout::planar(w, h, c),
            Order::Planar(Some(_)) => Layout::planar(w, h, c).row_pitch(strides[1] as usize),
            _ => Layout::strided(w, h, c, strides),
        };
        let layout = self.region.place(layout).offset(first);
        let layout = match self.range {
            Range::Usual => layout,
            Range::Given(low, high) => layout.range(low, high),
            Range::Automatic => layout.auto_range(),
        };
        let layout = if self.bgr { layout.bgr() } else { layout };
        let layout = if self.element == BOOL { layout.boolean() } else { layout };
        Placement { layout, first, strides, len: self.margins[0] + reach + 1 + self.margins[1] }
    }

    /// What stands for 0 and 1 in memory, and in the image.
    fn ranges(&self) -> [(f64, f64); 2] {
        let image = Pixels::of(self.region.desc.format).scalar;
        let in_memory = match (self.range, self.element) {
            (Range::Given(low, high), _) => (low.into(), high.into()),
            _ if image.is_integer() => (0.0, 1.0),
            (_, Scalar(Kind::Signed, 1)) => (0.0, 127.0),
            (_, Scalar(Kind::Signed, 2)) => (0.0, 32767.0),
            (_, element) => (0.0, element.unit()),
        };
        [in_memory, (0.0, image.unit())]
    }

    /// The value that an element of a source stands for.
    fn meaning(&self, stored: f64) -> f64 {
        if self.element == BOOL { stored.min(1.0) } else { stored }
    }

    /// The least and the greatest finite value of a source. If they are one, it stands for 0 in any range from there.
    fn extremes(&self, memory: &[Exact]) -> (f64, f64) {
        let placement = &self.placement();
        let indices = self.region.texels().flat_map(|(at, _)| (0..self.channels).map(move |c| placement.index(at, c)));
        let values: Vec<_> =
            indices.map(|index| self.meaning(memory[index].value)).filter(|value| value.is_finite()).collect();
        let [low, high] = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or(0.0));
        (low, if high > low { high } else { low + low.abs().max(1.0) })
    }

    /// Takes a value from one range to the other. Only between integer images and integers or doubles is there no
    /// rounding to single precision on the way.
    fn mapped(&self, value: f64, from: (f64, f64), to: (f64, f64)) -> Exact {
        let (exact, is_whole) =
            (Exact::mapped(value, from, to), Pixels::of(self.region.desc.format).scalar.is_integer());
        let is_rounded = value.is_finite() && f64::from(value as f32) != value && (!is_whole || self.element.1 == 2);
        let rounding = if is_rounded { exact.value.abs() * f64::from(f32::EPSILON) } else { 0.0 };
        let steps = if self.range == Range::Automatic { 2.0 } else { 1.0 };
        Exact { slack: steps * exact.slack + rounding, ..exact }
    }

    /// Fills an image and some memory, and copies one way. Gives the two before and after.
    fn run<D: Probe>(&self, lab: &Lab<D>, direction: Direction) -> Result<[Contents; 2]> {
        let ((mut texture, image), [in_memory, in_image]) = (lab.create(&self.region.desc)?, self.ranges());
        let levels = 0..image.desc.levels;
        let texels = |level| awkward(image.pixels.scalar, self.seed + level, image.values(level), in_image);
        let mut memory = awkward(self.element, !self.seed, self.placement().len, in_memory);
        if self.element == BOOL {
            memory.iter_mut().filter(|byte| **byte % 2 == 0).for_each(|byte| *byte = 0);
        } else if self.range == Range::Automatic && !self.seed.is_multiple_of(4) {
            // A huge value would squeeze all the others into one.
            let tamed = |value: f64| if value.is_finite() { value % 40_000.0 } else { value };
            memory = self.element.encode(self.element.decode(&memory).into_iter().map(tamed));
        }
        let before = Contents { levels: levels.clone().map(texels).collect(), memory };
        (0..).zip(&before.levels).try_for_each(|(level, bytes)| image.write(level, bytes))?;
        let copy = match self.element {
            Scalar(Kind::Unorm | Kind::Unsigned, 1) => Self::copy::<D, u8>,
            Scalar(Kind::Unorm | Kind::Unsigned, 2) => Self::copy::<D, u16>,
            Scalar(Kind::Unorm | Kind::Unsigned, 4) => Self::copy::<D, u32>,
            Scalar(Kind::Unorm | Kind::Unsigned, _) => Self::copy::<D, u64>,
            Scalar(Kind::Signed, 1) => Self::copy::<D, i8>,
            Scalar(Kind::Signed, 2) => Self::copy::<D, i16>,
            Scalar(Kind::Signed, 4) => Self::copy::<D, i32>,
            Scalar(Kind::Signed, _) => Self::copy::<D, i64>,
            Scalar(Kind::Brain, _) => Self::copy::<D, bf16>,
            Scalar(Kind::Float, 2) => Self::copy::<D, f16>,
            Scalar(Kind::Float, 4) => Self::copy::<D, f32>,
            Scalar(Kind::Float, _) => Self::copy::<D, f64>,
        };
        let memory = copy(self, lab, &mut texture, &before.memory, direction)?;
        Ok([before, Contents { levels: levels.map(|level| image.read(level)).collect::<Result<_>>()?, memory }])
    }

    fn copy<D: Probe, T: Value>(
        &self,
        lab: &Lab<D>,
        texture: &mut Texture<D>,
        bytes: &[u8],
        direction: Direction,
    ) -> Result<Vec<u8>> {
        let values: Vec<T> = bytes.chunks_exact(size_of::<T>()).map(pod_read_unaligned).collect();
        let (mut memory, layout, level) = (D::memory(lab, &values)?, self.placement().layout, self.region.level);
        match (direction, level) {
            (Direction::ToImage, 0) => texture.copy_from(&memory, &layout, &lab.stream)?,
            (Direction::FromImage, 0) => texture.copy_to(&mut memory, &layout, &lab.stream)?,
            (Direction::ToImage, _) => {
                let mut mapped = lab.device.map(texture.read_write(), &lab.stream)?;
                mapped.views().level_mut(level)?.copy_from(&memory, &layout)?;
                mapped.unmap()?;
            }
            (Direction::FromImage, _) => {
                let mut mapped = lab.device.map(texture.read(), &lab.stream)?;
                mapped.views().level(level)?.copy_to(&mut memory, &layout)?;
                mapped.unmap()?;
            }
        }
        Ok(cast_slice(&D::values(lab, &memory)?).to_vec())
    }

    fn check<D: Probe>(&self, lab: &Lab<D>, direction: Direction) -> Result<()> {
        let [before, after] = self.run(lab, direction)?;
        let (Pixels { scalar, channels, .. }, placement) = (Pixels::of(self.region.desc.format), self.placement());
        let exact = |scalar: Scalar, bytes| scalar.decode(bytes).into_iter().map(Exact::from).collect::<Vec<_>>();
        let mut levels: Vec<_> = before.levels.iter().map(|bytes| exact(scalar, bytes)).collect();
        let (mut memory, [in_memory, in_image]) = (exact(self.element, &before.memory), self.ranges());
        let in_memory = if self.range == Range::Automatic { self.extremes(&memory) } else { in_memory };

        for (position, texel) in self.region.texels() {
            let texel = &mut levels[self.region.level as usize][texel * channels..][..channels];
            for (channel, stored) in texel.iter_mut().enumerate() {
                let grey = direction == Direction::ToImage && self.channels == 1 && channels == 4 && channel < 3;
                let reordered = if self.bgr { [2, 1, 0, 3][channel] } else { channel };
                let in_layout = Some(if grey { 0 } else { reordered }).filter(|&channel| channel < self.channels);
                match (direction, in_layout.map(|channel| &mut memory[placement.index(position, channel)])) {
                    (Direction::ToImage, Some(element)) => {
                        *stored = self.mapped(self.meaning(element.value), in_memory, in_image)
                    }
                    (Direction::ToImage, None) => *stored = if channel == 3 { in_image.1 } else { 0.0 }.into(),
                    (Direction::FromImage, Some(element)) => {
                        *element = match self.mapped(stored.value, in_image, in_memory) {
                            exact if self.element != BOOL => exact,
                            exact if exact.value.abs() < exact.slack => Exact { value: 0.5, slack: 0.5 },
                            exact => f64::from(exact.value.abs() > 0.0).into(),
                        }
                    }
                    (Direction::FromImage, None) => {}
                }
            }
        }
        check_stored("the memory", self.element, &after.memory, &memory)?;
        for (level, (found, expected)) in after.levels.iter().zip(&levels).enumerate() {
            check_stored(&format!("level {level}"), scalar, found, expected)?;
        }
        Ok(())
    }
}

struct Contents {
    levels: Vec<Vec<u8>>,
    memory: Vec<u8>,
}

fn copy_from_converts_the_region_and_nothing_else<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    check_property(case_count(), cases(&lab, Direction::ToImage), |case| case.check(&lab, Direction::ToImage))
}

fn copy_to_converts_the_region_and_nothing_else<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    check_property(case_count(), cases(&lab, Direction::FromImage), |case| case.check(&lab, Direction::FromImage))
}

fn the_usual_layouts_are_converted_like_any_other<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    check_property(case_count() / 2, usual_cases(&lab, Direction::ToImage), |case| {
        case.check(&lab, Direction::ToImage)
    })?;
    // CUDA has one more kernel, for RGBA and BGRA bytes that keep their values.
    let (element, order) = (ELEMENTS[0], || Order::Interleaved(None));
    let bytes = usual_cases(&lab, Direction::ToImage).prop_map(|case| Case {
        element,
        channels: 4,
        order: order(),
        range: Range::Usual,
        ..case
    });
    check_property(case_count() / 8, bytes, |case| case.check(&lab, Direction::ToImage))?;
    check_property(case_count() / 8, usual_cases(&lab, Direction::FromImage), |case| {
        case.check(&lab, Direction::FromImage)
    })
}

fn an_images_own_format_is_copied_like_any_other<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    [Direction::ToImage, Direction::FromImage].into_iter().try_for_each(|direction| {
        check_property(case_count() / 4, own_format_cases(&lab, direction), |case| case.check(&lab, direction))
    })
}

fn ids_beyond_single_precision_come_back_exact<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, layout) = (Lab::new(rig)?, Layout::planar(4, 1, 1));
    let (mut texture, image) = lab.create(&ImageDesc::new_2d(4, 1, Format::R32Ui))?;
    texture.copy_from(&D::memory(&lab, &[16_777_217i64, 0xffff_fffe, -1, 1 << 40])?, &layout, &lab.stream)?;
    let ids = [16_777_217, 0xffff_fffe, 0, u32::MAX];
    same("GL read", &image.read(0)?, cast_slice(&ids))?;
    let (mut words, mut doubles) = (D::memory(&lab, &[7u32; 4])?, D::memory(&lab, &[7f64; 4])?);
    texture.copy_to(&mut words, &layout, &lab.stream)?;
    texture.copy_to(&mut doubles, &layout, &lab.stream)?;
    same("the words", &D::values(&lab, &words)?, &ids)?;
    same("the doubles", &D::values(&lab, &doubles)?, &ids.map(f64::from))
}

fn an_automatic_range_ignores_what_is_not_finite_and_takes_a_constant<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, [nan, infinity]) = (Lab::new(rig)?, [f32::NAN, f32::INFINITY]);
    let (mut texture, image) = lab.create(&ImageDesc::new_2d(6, 1, Format::R8))?;
    // The ranges narrow and widen, so that none can be left over from the copy before.
    let frames = [
        ([f32::MIN, f32::MAX, f32::MAX / 5.0, nan, -infinity, infinity], [0, 255, 153, 0, 0, 255]),
        ([-7.0, -2.0, -6.0, nan, -infinity, infinity], [0, 255, 51, 0, 0, 255]),
        ([1e6, 1e6 + 5.0, 1e6 + 1.0, 1e6 + 2.0, 1e6, 1e6], [0, 255, 51, 102, 0, 0]),
        ([3.5; 6], [0; 6]),
        ([nan, infinity, -infinity, nan, nan, nan], [0, 255, 0, 0, 0, 0]),
    ];
    frames.into_iter().try_for_each(|(values, expected)| {
        texture.copy_from(&D::memory(&lab, &values)?, &Layout::planar(6, 1, 1).auto_range(), &lab.stream)?;
        same(format_args!("the image of {values:?}"), &image.read(0)?, &expected)
    })
}

/// Bit for bit, except that a NaN's payload is each processor's own.
fn a_device_and_the_host_copy_to_the_same_values<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (device, host) = (Lab::new(rig)?, Lab::on(&Host::new(&rig.context.gl)?, &())?);
    let bits = |scalar: Scalar, bytes: &[u8]| -> Vec<_> {
        scalar.decode(bytes).into_iter().map(|value| (!value.is_nan()).then_some(value.to_bits())).collect()
    };
    [Direction::ToImage, Direction::FromImage].into_iter().try_for_each(|direction| {
        let all = prop_oneof![2 => cases(&device, direction), 1 => usual_cases(&device, direction)];
        check_property(case_count() / 2, all, |case| {
            let ([_, found], [_, expected]) = (case.run(&device, direction)?, case.run(&host, direction)?);
            let scalar = Pixels::of(case.region.desc.format).scalar;
            same("the memory", &bits(case.element, &found.memory), &bits(case.element, &expected.memory))?;
            same("the image", &bits(scalar, &found.levels.concat()), &bits(scalar, &expected.levels.concat()))
        })
    })
}

fn clear_saturates_and_sets_just_what_it_is_asked_to<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    let special = vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e300, 2.5, 3.5, 4_294_967_295.0, -2_147_483_647.0];
    let channel = prop_oneof![
        (-256..1280).prop_map(|n| f64::from(n) / 1024.0),
        (-70_000..70_000).prop_map(f64::from),
        select(special)
    ];
    let cases =
        (Region::any(&lab.features, lab.formats(Format::ALL)), proptest::array::uniform4(channel), any::<bool>());
    check_property(case_count() / 2, cases, |&(Region { desc, level, .. }, value, every_level)| {
        let (mut texture, image) = lab.create(&desc)?;
        (0..desc.levels).try_for_each(|level| image.write(level, &image.pattern(1, level)))?;
        if every_level {
            texture.clear(value, &lab.stream)?;
        } else {
            let mut mapped = lab.device.map(texture.read_write(), &lab.stream)?;
            mapped.views().level_mut(level)?.clear(value)?;
            mapped.unmap()?;
        }
        let Pixels { scalar, channels, .. } = image.pixels;
        for other in 0..desc.levels {
            let found = image.read(other)?;
            if every_level || other == level {
                let texel = value[..channels].iter().map(|channel| Exact::from(channel * scalar.unit()));
                let expected: Vec<_> = texel.cycle().take(image.values(other)).collect();
                check_stored(&format!("level {other}"), scalar, &found, &expected)?;
            } else {
                ensure!(found == image.pattern(1, other), "level {other} was changed too");
            }
        }
        Ok(())
    })
}
