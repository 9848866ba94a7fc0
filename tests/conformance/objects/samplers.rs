//! What kernels get from CUDA texture objects and arrays.

use anyhow::{Result, ensure};
use glshare::cuda::{Address, Filter, Sampler};
use glshare::cudarc::driver::sys::{self, CUmemorytype};
use glshare::cudarc::driver::{LaunchConfig, PushKernelArg};
use glshare::{Cuda, Device, ErrorKind, Format, ImageDesc, Target, TextureView};
use glshare_testkit::on_cuda_routes;
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::Suite;

use super::support::{Cells, Kind, Lab, Origin, Probe, noise, refused, same};

pub fn add(suite: &mut Suite) {
    on_cuda_routes!(
        suite,
        texture_objects_sample_as_their_options_say,
        samplers_that_cannot_work_are_refused,
        the_array_of_a_level_takes_the_drivers_own_copies,
    );
}

/// `Fetch` in `ptx/tests/probe.cu`.
#[derive(Clone, Copy)]
enum Fetch {
    Flat,
    Lod,
    Volume,
    Layer,
    Cube,
    Unsigned,
    Signed,
}

fn fetch(lab: &Lab<Cuda>, view: &TextureView<'_, Cuda>, row: &Row) -> Result<Vec<f32>> {
    let (kernel, object) = (lab.kernels.load_function("probe_texture")?, view.texture_object(&row.sampler)?);
    let ([x, y, z], how) = (row.point, row.fetch as u32);
    let mut point = Cuda::memory(lab, &[x, y, z, 0.0])?;
    let one = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: these are the kernel's arguments, and there is one point for the one block.
    unsafe { lab.stream.launch_builder(&kernel).arg(&object).arg(&mut point).arg(&how).launch(one) }?;
    Cuda::values(lab, &point)
}

/// One sample, and the texels (level, x, y, z) that it is the mean of. The mean of none is zero.
struct Row {
    name: &'static str,
    level: u32,
    sampler: Sampler,
    fetch: Fetch,
    point: [f32; 3],
    texels: &'static [[u32; 4]],
}

fn row(name: &'static str, sampler: Sampler, fetch: Fetch, point: [f32; 3], texels: &'static [[u32; 4]]) -> Row {
    Row { name, level: 0, sampler, fetch, point, texels }
}

fn rows() -> Vec<(ImageDesc, Vec<Row>)> {
    use Fetch::*;
    let plain = Sampler::default();
    let (linear, unit) = (plain.filter(Filter::Linear), plain.normalized_coordinates());
    let flat = |format| ImageDesc::new_2d(8, 4, format);
    let options = || {
        vec![
            row("nearest", plain, Flat, [2.9, 1.1, 0.0], &[[0, 2, 1, 0]]),
            row("linear", linear, Flat, [3.0, 1.5, 0.0], &[[0, 2, 1, 0], [0, 3, 1, 0]]),
            row("linear down", linear, Flat, [0.5, 3.0, 0.0], &[[0, 0, 2, 0], [0, 0, 3, 0]]),
            row("normalised", unit, Flat, [0.7, 0.6, 0.0], &[[0, 5, 2, 0]]),
            row("clamp", plain, Flat, [-3.0, 9.0, 0.0], &[[0, 0, 3, 0]]),
            row("border, inside", plain.address(Address::Border), Flat, [7.5, 0.5, 0.0], &[[0, 7, 0, 0]]),
            row("border, beside", plain.address(Address::Border), Flat, [8.5, 0.5, 0.0], &[]),
            row("border, below", unit.address(Address::Border), Flat, [0.5, -0.3, 0.0], &[]),
            row("wrap", unit.address(Address::Wrap), Flat, [1.2, -0.1, 0.0], &[[0, 1, 3, 0]]),
            row("mirror", unit.address(Address::Mirror), Flat, [1.2, -0.1, 0.0], &[[0, 6, 0, 0]]),
            row("mipmaps of one level", plain.mipmaps(Filter::Nearest), Lod, [0.7, 0.6, 2.0], &[[0, 5, 2, 0]]),
        ]
    };
    let one = |name, sampler, fetch| row(name, sampler, fetch, [6.5, 2.5, 0.0], &[[0, 6, 2, 0]]);
    let both = || vec![one("decoded", plain, Flat), one("raw", plain.raw_values(), Unsigned)];
    let (stepped, blended) = (plain.mipmaps(Filter::Nearest), plain.mipmaps(Filter::Linear));
    let levels = vec![
        row("level 0 of all", stepped, Lod, [0.7, 0.6, 0.0], &[[0, 5, 2, 0]]),
        row("level 1 of all", stepped, Lod, [0.7, 0.6, 1.2], &[[1, 2, 1, 0]]),
        row("beyond the last level", stepped, Lod, [0.7, 0.6, 9.0], &[[2, 1, 0, 0]]),
        row("between levels", blended, Lod, [0.7, 0.6, 0.5], &[[0, 5, 2, 0], [1, 2, 1, 0]]),
        row("level 0 alone", plain, Flat, [3.5, 1.5, 0.0], &[[0, 3, 1, 0]]),
        Row { level: 1, ..row("level 1 alone", plain, Flat, [3.5, 1.5, 0.0], &[[1, 3, 1, 0]]) },
    ];
    let volume = vec![
        row("nearest", plain, Volume, [1.5, 2.5, 2.5], &[[0, 1, 2, 2]]),
        row("linear", linear, Volume, [1.5, 2.5, 1.0], &[[0, 1, 2, 0], [0, 1, 2, 1]]),
        row("wrap", unit.address(Address::Wrap), Volume, [0.2, 0.6, 1.4], &[[0, 1, 2, 1]]),
    ];
    let layers = vec![
        row("first", plain, Layer, [1.5, 2.5, 0.0], &[[0, 1, 2, 0]]),
        row("last", linear, Layer, [2.0, 2.5, 2.0], &[[0, 1, 2, 2], [0, 2, 2, 2]]),
    ];
    // Each direction meets its face at s = 0.875, t = 0.375.
    let faces = vec![
        row("+X", plain, Cube, [1.0, 0.25, -0.75], &[[0, 3, 1, 0]]),
        row("-X", plain, Cube, [-1.0, 0.25, 0.75], &[[0, 3, 1, 1]]),
        row("+Y", plain, Cube, [0.75, 1.0, -0.25], &[[0, 3, 1, 2]]),
        row("-Y", unit, Cube, [0.75, -1.0, 0.25], &[[0, 3, 1, 3]]),
        row("+Z", unit, Cube, [0.75, 0.25, 1.0], &[[0, 3, 1, 4]]),
        row("-Z", unit, Cube, [-0.75, 0.25, -1.0], &[[0, 3, 1, 5]]),
    ];
    vec![
        (flat(Format::Rgba8), options()),
        (flat(Format::Rgba32F), options()),
        (ImageDesc::new(Target::Rectangle, [8, 4, 1], Format::Rgba8), both()),
        (ImageDesc::new(Target::Renderbuffer, [8, 4, 1], Format::Rgba8), both()),
        (flat(Format::Rgba8), both()),
        (flat(Format::R8), both()),
        (flat(Format::Rg16), both()),
        (flat(Format::Srgb8Alpha8), both()),
        (flat(Format::Rgba16F), vec![one("half floats", linear, Flat)]),
        (flat(Format::Rgba8Ui), vec![one("integers", plain, Unsigned)]),
        (flat(Format::R32Ui), vec![one("integers", plain, Unsigned)]),
        (flat(Format::Rg16I), vec![one("integers", plain, Signed)]),
        (flat(Format::Rgba8).with_levels(3), levels),
        (ImageDesc::new(Target::Texture3D, [8, 4, 4], Format::Rgba8), volume),
        (ImageDesc::new(Target::Texture2DArray, [8, 4, 3], Format::Rgba8), layers),
        (ImageDesc::new(Target::CubeMap, [4, 4, 6], Format::Rgba8), faces),
    ]
}

fn srgb_to_linear(value: f64) -> f64 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

/// Takes all of an image's samples in one mapping, so that no texture object can stand in for another.
fn sample_all(lab: &Lab<Cuda>, origin: Origin, desc: &ImageDesc, rows: &[Row]) -> Result<()> {
    let (texture, image) = &mut origin.share(lab, desc)?;
    let (scalar, channels) = (image.pixels.scalar, image.pixels.channels);
    let stored = |level, index| {
        let byte = f64::from(noise(level, index) % 256);
        scalar.nearest(match scalar.0 {
            Kind::Unorm | Kind::Float | Kind::Brain => byte / 255.0 * scalar.unit(),
            Kind::Unsigned => byte,
            Kind::Signed => byte - 200.0,
        })
    };
    for level in 0..desc.levels {
        image.write(level, &scalar.encode((0..image.values(level)).map(|index| stored(level, index))))?;
    }

    let mut mapped = lab.device.map(texture.read(), &lab.stream)?;
    let (view, mut wrong) = (mapped.views(), Vec::new());
    for row in rows {
        let value = |&[level, x, y, z]: &[u32; 4], channel| {
            let [width, height, _] = desc.level_size(level);
            let value = stored(level, ((z * height + y) * width + x) as usize * channels + channel);
            match row.fetch {
                Fetch::Unsigned | Fetch::Signed => value,
                _ if desc.format == Format::Srgb8Alpha8 && channel < 3 => srgb_to_linear(value / 255.0),
                _ => value / scalar.unit(),
            }
        };
        let mean = |channel| row.texels.iter().map(|at| value(at, channel) / row.texels.len() as f64).sum::<f64>();
        let expected: Vec<_> = (0..channels).map(|channel| mean(channel) as f32).collect();
        // Filters and the sRGB table have about eight bits.
        let tolerance = if row.texels.len() > 1 || desc.format == Format::Srgb8Alpha8 { 0.01 } else { 1e-4 };
        match fetch(lab, &view.level(row.level)?, row) {
            Ok(found) if found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() <= tolerance) => {
            }
            Ok(found) => wrong.push(format!("{} gave {found:.3?}, not {expected:.3?}", row.name)),
            Err(error) => wrong.push(format!("{} gave {error:#}", row.name)),
        }
    }
    mapped.unmap()?;
    ensure!(wrong.is_empty(), "{}", wrong.join("; "));
    Ok(())
}

fn texture_objects_sample_as_their_options_say(rig: &Rig<Cuda>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    for (desc, rows) in rows() {
        for &origin in Origin::all(&lab.features, &desc) {
            cells.check(format_args!("{origin:?} {desc}"), || sample_all(&lab, origin, &desc, &rows));
        }
    }
    cells.finish()
}

fn samplers_that_cannot_work_are_refused(rig: &Rig<Cuda>) -> Result<()> {
    let (plain, mut cells) = (Sampler::default(), Cells::default());
    let bad = [
        (Format::Rgba8Ui, 0, plain.filter(Filter::Linear), "cannot be filtered"),
        (Format::R32I, 0, plain.mipmaps(Filter::Linear), "cannot be filtered"),
        (Format::Rgba8, 0, plain.raw_values().filter(Filter::Linear), "cannot be filtered"),
        (Format::Rgba8, 0, plain.address(Address::Wrap), "normalized coordinates"),
        (Format::R32F, 0, plain.address(Address::Mirror), "normalized coordinates"),
        (Format::Rgba8, 1, plain.mipmaps(Filter::Nearest), "level 0"),
    ];
    for (format, level, sampler, words) in bad {
        cells.check(format_args!("{sampler:?} on level {level} of {format:?}"), || {
            let mut texture = rig.device.create_texture(&ImageDesc::new_2d(8, 4, format).with_levels(2))?;
            let mut mapped = rig.device.map(texture.read(), rig.stream())?;
            refused(mapped.views().level(level)?.texture_object(&sampler), ErrorKind::InvalidArgument, &[words])?;
            mapped.views().level(level)?.texture_object(&plain)?;
            Ok(mapped.unmap()?)
        });
    }
    cells.finish()
}

/// Reads an RGBA8 level with `cuMemcpy3D`.
fn copy_out(lab: &Lab<Cuda>, view: &TextureView<'_, Cuda>) -> Result<Vec<u8>> {
    let [width, height, depth] = view.size().map(|size| size as usize);
    let mut bytes = vec![0xee_u8; 4 * width * height * depth];
    let null = std::ptr::null_mut();
    #[rustfmt::skip]
    let copy = sys::CUDA_MEMCPY3D {
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_ARRAY, srcArray: view.array()?, srcHost: null, srcDevice: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST, dstHost: bytes.as_mut_ptr().cast(), dstDevice: 0,
        dstArray: null.cast(), dstPitch: 4 * width, dstHeight: height, srcPitch: 0, srcHeight: 0,
        srcXInBytes: 0, srcY: 0, srcZ: 0, srcLOD: 0, reserved0: null,
        dstXInBytes: 0, dstY: 0, dstZ: 0, dstLOD: 0, reserved1: null,
        WidthInBytes: 4 * width, Height: height, Depth: depth,
    };
    lab.device.context().bind_to_thread()?;
    // SAFETY: the array is mapped, and the bytes have room for it and outlive the copy.
    unsafe { sys::cuMemcpy3DAsync_v2(&copy, lab.stream.cu_stream()) }.result()?;
    lab.stream.synchronize()?;
    Ok(bytes)
}

fn the_array_of_a_level_takes_the_drivers_own_copies(rig: &Rig<Cuda>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    for target in [Target::Texture2D, Target::Texture3D, Target::Texture2DArray, Target::CubeMap] {
        let desc = super::support::shaped(target, [13, 7, 4], Format::Rgba8).with_levels(2);
        cells.check(desc, || {
            let (mut texture, image) = lab.create(&desc)?;
            for level in 0..2 {
                image.write(level, &image.pattern(1, level))?;
                let mut mapped = lab.device.map(texture.read(), &lab.stream)?;
                let found = copy_out(&lab, &mapped.views().level(level)?)?;
                same(format_args!("level {level}"), &found, &image.pattern(1, level))?;
            }
            Ok(())
        });
    }
    cells.finish()
}
