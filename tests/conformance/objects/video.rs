//! Video frames of every format, in both directions, against the standards' equations and against FFmpeg.

use anyhow::{Context, Result, ensure};
use glshare::{Format, Host, ImageDesc, Yuv, YuvFormat, YuvMatrix};
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::Suite;
use glshare_testkit::{on_cuda_routes, on_every_route, on_opencl_routes};
use proptest::prelude::*;
use proptest::sample::select;

use super::support::{
    Cells, Exact, Kind, Lab, Pixels, Probe, Region, Scalar, awkward, check_property, check_stored, same,
};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        frames_become_the_colours_of_the_equations,
        colours_become_the_frames_of_the_equations,
        colours_agree_with_ffmpeg
    );
    on_cuda_routes!(suite, a_device_and_the_host_convert_video_to_the_same_bits);
    on_opencl_routes!(suite, a_device_and_the_host_convert_video_to_the_same_bits);
}

/// With FFmpeg's names.
const FORMATS: [(&str, YuvFormat); 5] = [
    ("nv12", YuvFormat::Nv12),
    ("nv21", YuvFormat::Nv21),
    ("yuv420p", YuvFormat::I420),
    ("p010le", YuvFormat::P010),
    ("yuyv422", YuvFormat::Yuyv),
];

/// With FFmpeg's names, and the shares of red and of blue in luma.
const MATRICES: [(&str, YuvMatrix, [f64; 2]); 3] = [
    ("bt601", YuvMatrix::Bt601, [0.299, 0.114]),
    ("bt709", YuvMatrix::Bt709, [0.2126, 0.0722]),
    ("bt2020", YuvMatrix::Bt2020, [0.2627, 0.0593]),
];

#[derive(Clone, Debug)]
struct Case {
    region: Region,
    format: YuvFormat,
    matrix: usize,
    full_range: bool,
    /// Each plane has a memory of its own.
    apart: bool,
    /// For each plane, the samples before it and after each row, unless the library is left to place it.
    gaps: [Option<[usize; 2]>; 3],
    seed: u32,
}

fn cases<D: Probe>(lab: &Lab<D>) -> impl Strategy<Value = Case> + use<D> {
    let formats = vec![Format::Rgba8, Format::Srgb8Alpha8, Format::Rgba16, Format::Rgba16F, Format::Rgba32F];
    let any_region =
        Region::any(&lab.features, formats).prop_map(|all| Region { size: [all.size[0], all.size[1], 1], ..all });
    // CUDA has a kernel for aligned NV12 and NV21, and the CPU works in runs of 512 texels.
    let aligned =
        (prop_oneof![5 => 1..20u32, 1 => Just(130)], 1..36u32, any::<bool>()).prop_map(|(fours, height, flip)| {
            let size = [4 * fours, if fours > 20 { height % 3 + 1 } else { height }, 1];
            Region {
                desc: ImageDesc::new_2d(size[0] + 4, size[1], Format::Rgba8),
                level: 0,
                origin: [4, 0, 0],
                size,
                flip,
            }
        });
    let gaps = || proptest::option::of([select(vec![0, 1, 4, 8]), select(vec![0, 1, 4, 8])]);
    let (regions, colours) = (prop_oneof![any_region, aligned], (0..3usize, any::<bool>()));
    (regions, select(&FORMATS[..]), colours, any::<bool>(), [gaps(), gaps(), gaps()], 0..1000u32).prop_map(
        |(region, (_, format), (matrix, full_range), apart, gaps, seed)| Case {
            region,
            format,
            matrix,
            full_range,
            apart,
            gaps,
            seed,
        },
    )
}

/// A case's frame, and where it puts each plane by the test's own reckoning. These count samples, not bytes.
struct Placement {
    frame: Yuv,
    /// Each plane's memory, offset and pitch.
    planes: Vec<[usize; 3]>,
    lens: Vec<usize>,
}

struct Contents {
    level: Vec<u8>,
    memories: Vec<Vec<u8>>,
}

impl Case {
    fn sample(&self) -> Scalar {
        Scalar(Kind::Unorm, if self.format == YuvFormat::P010 { 2 } else { 1 })
    }

    /// What a sample is multiplied by when it is stored, and its black, its span of luma, its grey and its span of chroma.
    fn levels(&self) -> (f64, [f64; 4]) {
        match (self.format == YuvFormat::P010, self.full_range) {
            (false, false) => (1.0, [16.0, 219.0, 128.0, 224.0]),
            (false, true) => (1.0, [0.0, 255.0, 128.0, 255.0]),
            (true, false) => (64.0, [64.0, 876.0, 512.0, 896.0]),
            (true, true) => (64.0, [0.0, 1023.0, 512.0, 1023.0]),
        }
    }

    fn placement(&self) -> Placement {
        let (Region { size: [w, h, _], origin: [x, y, z], flip, .. }, bytes) = (self.region, self.sample().1);
        let mut frame = Yuv::new(w, h, self.format, MATRICES[self.matrix].1).at(x, y, z);
        frame = if self.full_range { frame.full_range() } else { frame };
        frame = if flip { frame.flipped() } else { frame };
        let [w, h, half_w, half_h] = [w, h, w.div_ceil(2), h.div_ceil(2)].map(|size| size as usize);
        let shapes = match self.format {
            YuvFormat::Yuyv => vec![(4 * half_w, h)],
            YuvFormat::I420 => vec![(w, h), (half_w, half_h), (half_w, half_h)],
            _ => vec![(w, h), (2 * half_w, half_h)],
        };
        let (mut planes, mut lens, mut next) =
            (Vec::<[usize; 3]>::new(), vec![0; if self.apart { shapes.len() } else { 1 }], 0);
        for (index, (row, rows)) in shapes.into_iter().enumerate() {
            let (memory, mut offset) = if self.apart { (index, 0) } else { (0, next) };
            let mut pitch = match planes.first() {
                None => row,
                Some(luma) if self.format == YuvFormat::I420 => luma[2].div_ceil(2),
                Some(luma) => luma[2].next_multiple_of(2),
            };
            if let Some([before, after]) = self.gaps[index] {
                (offset, pitch) = (offset + before, row + after);
                frame = frame.offset(index, offset * bytes).pitch(index, pitch * bytes);
            }
            planes.push([memory, offset, pitch]);
            (next, lens[memory]) = (offset + pitch * rows, offset + pitch * (rows - 1) + row);
        }
        Placement { frame, planes, lens }
    }

    /// The memory and the index of a texel's Y, U and V.
    fn samples(&self, planes: &[[usize; 3]], x: usize, y: usize) -> [(usize, usize); 3] {
        let at = |plane: usize, column, row| (planes[plane][0], planes[plane][1] + row * planes[plane][2] + column);
        match self.format {
            YuvFormat::Yuyv => [at(0, 2 * x, y), at(0, x / 2 * 4 + 1, y), at(0, x / 2 * 4 + 3, y)],
            YuvFormat::I420 => [at(0, x, y), at(1, x / 2, y / 2), at(2, x / 2, y / 2)],
            YuvFormat::Nv21 => [at(0, x, y), at(1, x | 1, y / 2), at(1, x & !1, y / 2)],
            _ => [at(0, x, y), at(1, x & !1, y / 2), at(1, x | 1, y / 2)],
        }
    }

    /// Fills an image and a frame, and copies one way. Gives the two before and after.
    fn run<D: Probe>(&self, lab: &Lab<D>, to_image: bool) -> Result<[Contents; 2]> {
        let ((mut texture, image), Placement { frame, lens, .. }) = (lab.create(&self.region.desc)?, self.placement());
        let (scalar, level) = (image.pixels.scalar, self.region.level);
        let before = Contents {
            level: awkward(scalar, self.seed, image.values(level), (0.0, 1.0)),
            memories: (self.seed + 1..).zip(lens).map(|(seed, len)| self.sample().pattern(seed, len)).collect(),
        };
        image.write(level, &before.level)?;
        let mut memories = before.memories.iter().map(|bytes| D::memory(lab, bytes)).collect::<Result<Vec<_>>>()?;
        let mut mapped = lab.device.map(texture.read_write(), &lab.stream)?;
        if to_image {
            mapped.views().level_mut(level)?.copy_from_yuv(&Vec::from_iter(&memories), &frame)?;
        } else {
            mapped.views().level(level)?.copy_to_yuv(&mut Vec::from_iter(&mut memories), &frame)?;
        }
        mapped.unmap()?;
        let memories = memories.iter().map(|memory| D::values(lab, memory)).collect::<Result<_>>()?;
        Ok([before, Contents { level: image.read(level)?, memories }])
    }
}

fn frames_become_the_colours_of_the_equations<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    check_property(100, cases(&lab), |case| {
        let ([before, after], scalar) = (case.run(&lab, true)?, Pixels::of(case.region.desc.format).scalar);
        let (planes, [kr, kb], (step, [black, luma_span, grey, chroma_span])) =
            (case.placement().planes, MATRICES[case.matrix].2, case.levels());
        let memories: Vec<_> = before.memories.iter().map(|bytes| case.sample().decode(bytes)).collect();
        let mut expected: Vec<_> = scalar.decode(&before.level).into_iter().map(Exact::from).collect();
        for ([x, y, _], texel) in case.region.texels() {
            let [y, u, v] = case.samples(&planes, x, y).map(|(memory, at)| (memories[memory][at] / step).floor());
            let (y, pb, pr) = ((y - black) / luma_span, (u - grey) / chroma_span, (v - grey) / chroma_span);
            let (red, blue) = (y + 2.0 * (1.0 - kr) * pr, y + 2.0 * (1.0 - kb) * pb);
            let colour = [red, (y - kr * red - kb * blue) / (1.0 - kr - kb), blue, 1.0];
            let exact =
                colour.map(|value| Exact { value: value.clamp(0.0, 1.0) * scalar.unit(), slack: 1e-6 * scalar.unit() });
            expected[4 * texel..][..4].copy_from_slice(&exact);
        }
        check_stored("the level", scalar, &after.level, &expected)
    })
}

fn colours_become_the_frames_of_the_equations<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    check_property(60, cases(&lab), |case| {
        let ([before, after], scalar) = (case.run(&lab, false)?, Pixels::of(case.region.desc.format).scalar);
        let (planes, [kr, kb], (step, [black, luma_span, grey, chroma_span])) =
            (case.placement().planes, MATRICES[case.matrix].2, case.levels());
        // Each sample is the mean of what the texels that it covers give.
        let mut sums = std::collections::HashMap::<_, (f64, f64)>::new();
        let values = scalar.decode(&before.level);
        for ([x, y, _], texel) in case.region.texels() {
            let within = |value: f64| if value.is_nan() { 0.0 } else { (value / scalar.unit()).clamp(0.0, 1.0) };
            let [r, g, b] = [0, 1, 2].map(|channel| within(values[4 * texel + channel]));
            let luma = kr * r + (1.0 - kr - kb) * g + kb * b;
            let [u, v] =
                [(b, kb), (r, kr)].map(|(value, share)| grey + chroma_span * (value - luma) / (2.0 * (1.0 - share)));
            for (place, value) in case.samples(&planes, x, y).into_iter().zip([black + luma_span * luma, u, v]) {
                let sum = sums.entry(place).or_default();
                *sum = (sum.0 + value, sum.1 + 1.0);
            }
        }
        for (memory, (found, was)) in after.memories.iter().zip(&before.memories).enumerate() {
            for (at, (found, was)) in case.sample().decode(found).into_iter().zip(case.sample().decode(was)).enumerate()
            {
                let Some((sum, count)) = sums.get(&(memory, at)) else {
                    ensure!(found == was, "sample {at} of memory {memory} is outside the frame, and was changed");
                    continue;
                };
                let (found, exact) = (found / step, (sum / count).min(2.0 * grey - 1.0));
                let is_nearest = found.fract() == 0.0 && (found - exact).abs() <= 0.501;
                ensure!(is_nearest, "sample {at} of memory {memory} is {found} for {exact}");
            }
        }
        Ok(())
    })
}

fn a_device_and_the_host_convert_video_to_the_same_bits<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (device, host) = (Lab::new(rig)?, Lab::on(&Host::new(&rig.context.gl)?, &())?);
    check_property(60, (cases(&device), any::<bool>()), |(case, to_image)| {
        let ([_, found], [_, expected]) = (case.run(&device, *to_image)?, case.run(&host, *to_image)?);
        // The texels outside the region have NaNs, whose payload GL may change.
        let scalar = Pixels::of(case.region.desc.format).scalar;
        let bits = |bytes| {
            Vec::from_iter(scalar.decode(bytes).into_iter().map(|value| (!value.is_nan()).then_some(value.to_bits())))
        };
        same("the image", &bits(&found.level), &bits(&expected.level))?;
        same("the frame", &found.memories.concat(), &expected.memories.concat())
    })
}

/// `scripts/ffmpeg_colours.py` records what FFmpeg makes of small frames. Every byte must be within 1 of that.
fn colours_agree_with_ffmpeg<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    let (mut texture, image) = lab.create(&ImageDesc::new_2d(8, 4, Format::Rgba8))?;
    for line in include_str!("ffmpeg_colours.txt").lines().filter(|line| !line.starts_with('#')) {
        let [direction, format, matrix, range, yuv, rgba] =
            line.split(' ').collect::<Vec<_>>().try_into().ok().context("a line has six words")?;
        cells.check(format_args!("{direction} {format} {matrix} {range}"), || {
            let bytes = |hex: &str| {
                (0..hex.len())
                    .step_by(2)
                    .map(|at| u8::from_str_radix(&hex[at..at + 2], 16))
                    .collect::<Result<Vec<_>, _>>()
            };
            let format = FORMATS.iter().find(|known| known.0 == format).context("the format is unknown")?.1;
            let matrix = MATRICES.iter().find(|known| known.0 == matrix).context("the matrix is unknown")?.1;
            let (frame, yuv, rgba) = (Yuv::new(8, 4, format, matrix), bytes(yuv)?, bytes(rgba)?);
            let frame = if range == "full" { frame.full_range() } else { frame };
            let (found, expected) = if direction == "from" {
                texture.copy_from_yuv(&[&D::memory(&lab, &yuv)?], &frame, &lab.stream)?;
                (image.read(0)?, rgba)
            } else {
                let mut memory = D::memory(&lab, &vec![0u8; yuv.len()])?;
                image.write(0, &rgba)?;
                texture.copy_to_yuv(&mut [&mut memory], &frame, &lab.stream)?;
                (D::values(&lab, &memory)?, yuv)
            };
            let furthest = found.iter().zip(&expected).map(|(found, expected)| found.abs_diff(*expected)).max();
            ensure!(found.len() == expected.len() && furthest <= Some(1), "a byte is {furthest:?} from FFmpeg's");
            Ok(())
        });
    }
    cells.finish()
}
