//! Depth and multisample images, which reach a device through a copy that GL makes.

use anyhow::{Result, ensure};
use glshare::{ErrorKind, Format, Layout, Routing, Target, Texture};
use glshare_testkit::on_every_route;
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::Suite;

use super::support::{Cells, Image, Kind, Lab, Pixels, Probe, Scalar, Storage, noise, refused, same, shaped};

pub fn add(suite: &mut Suite) {
    on_every_route!(suite, depth_is_read_and_written_as_floats, samples_are_resolved_and_never_written);
}

/// A name, an internal format, its pixel layout, and how far a value may be off. Even floats are, since a clear may be
/// drawn as a quad.
pub const DEPTHS: [(&str, u32, u32, f64); 5] = [
    ("DEPTH16", gl::DEPTH_COMPONENT16, gl::DEPTH_COMPONENT, 2e-5),
    ("DEPTH24", gl::DEPTH_COMPONENT24, gl::DEPTH_COMPONENT, 2e-7),
    ("DEPTH32F", gl::DEPTH_COMPONENT32F, gl::DEPTH_COMPONENT, 2e-7),
    ("DEPTH24_STENCIL8", gl::DEPTH24_STENCIL8, gl::DEPTH_STENCIL, 2e-7),
    ("DEPTH32F_STENCIL8", gl::DEPTH32F_STENCIL8, gl::DEPTH_STENCIL, 2e-7),
];

/// Paints two frames, and checks that the device and a download find each. Then the image is written, or refuses that.
pub fn read_frames<D: Probe>(lab: &Lab<D>, image: &Image, storage: Storage, tolerance: f64) -> Result<()> {
    let (pixels, seen) = (image.pixels, image.desc.format.channels());
    let is_depth = [gl::DEPTH_COMPONENT, gl::DEPTH_STENCIL].contains(&pixels.layout);
    if is_depth && lab.features.es && !lab.features.has("GL_NV_read_depth") {
        return refused(lab.try_register(image), ErrorKind::Unsupported, &["GL_NV_read_depth"]);
    }
    let mut texture = lab.register(image)?;
    ensure!(!texture.is_zero_copy(), "it claims to be zero copy");
    let (scalar, unit) = (pixels.scalar, pixels.scalar.unit());
    for frame in 1..=2 {
        let value = |index| scalar.nearest(f64::from(noise(frame, index) % 256) / 255.0 * unit);
        let painted: Vec<_> = (0..image.values(0)).map(value).collect();
        image.paint(&painted.iter().map(|value| (value / unit) as f32).collect::<Vec<_>>())?;

        let on_device = lab.device_reads(&mut texture)?.concat();
        let mut downloaded = vec![0xee_u8; on_device.len()];
        lab.call("download", || texture.download(0, &mut downloaded))?;
        for (reader, bytes) in [("the device", on_device), ("a download", downloaded)] {
            let found = scalar.decode(&pixels.rechannel(&bytes, seen, pixels.channels));
            let close = found.iter().zip(&painted).all(|(found, painted)| (found - painted).abs() <= tolerance);
            ensure!(close, "{reader} found {:?}.. in frame {frame}, not {:?}..", &found[..6], &painted[..6]);
        }
    }

    if storage != Storage::Multisample && (!lab.features.es || pixels.internal == gl::DEPTH_COMPONENT32F) {
        return write_depth(lab, image, &mut texture, tolerance).and_then(|()| lab.dispose(texture));
    }
    let (kind, words) = (ErrorKind::InvalidArgument, ["can only be read"]);
    refused(lab.device.map(texture.read_write(), &lab.stream), kind, &words)?;
    refused(lab.device.map(texture.overwrite(), &lab.stream), kind, &words)?;
    refused(texture.clear([0.0; 4], &lab.stream), kind, &words)?;
    refused(texture.upload(0, &vec![0u8; image.values(0) / pixels.channels * seen * scalar.1]), kind, &words)?;
    lab.dispose(texture)
}

/// Writes all of the depth by a copy and by an upload, and then one texel, and has GL read it each time.
fn write_depth<D: Probe>(lab: &Lab<D>, image: &Image, texture: &mut Texture<D>, tolerance: f64) -> Result<()> {
    let ([width, height, layers], has_stencil) = (image.desc.level_size(0), image.pixels.layout == gl::DEPTH_STENCIL);
    for layer in (0..layers).filter(|_| has_stencil) {
        let _attached = image.attach(gl::DRAW_FRAMEBUFFER, 0, layer);
        // SAFETY: the call reads one value.
        unsafe { gl::ClearBufferiv(gl::STENCIL, 0, &0x5a) };
    }
    let frame =
        |seed| (0..image.values(0)).map(|index| (noise(seed, index) % 4097) as f32 / 4096.0).collect::<Vec<_>>();
    let check = |what: &str, expected: &[f32]| {
        let depths = Pixels { layout: gl::DEPTH_COMPONENT, ..image.pixels };
        let found = depths.scalar.decode(&image.read_pixels(0, depths)?);
        let close =
            found.iter().zip(expected).all(|(found, &expected)| (found - f64::from(expected)).abs() <= tolerance);
        ensure!(close, "GL found {:?}.. after {what}, not {:?}..", &found[..6], &expected[..6]);
        Ok(())
    };
    let (memory, layout) = (D::memory(lab, &frame(3))?, Layout::planar(width, height, 1).layers(layers));
    lab.call("copy", || texture.copy_from(&memory, &layout, &lab.stream))?;
    check("a copy", &frame(3))?;
    lab.call("upload", || texture.upload(0, &frame(4)))?;
    check("an upload", &frame(4))?;
    lab.call("copy a part", || texture.copy_from(&memory, &Layout::planar(1, 1, 1), &lab.stream))?;
    check("a copy of a part", &[&frame(3)[..1], &frame(4)[1..]].concat())?;
    if has_stencil {
        let stencil = Pixels { layout: gl::STENCIL_INDEX, scalar: Scalar(Kind::Unsigned, 1), ..image.pixels };
        same("the stencil", &image.read_pixels(0, stencil)?, &vec![0x5a; image.values(0)])?;
    }
    Ok(())
}

fn depth_is_read_and_written_as_floats<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    let kinds = [
        (Target::Texture2D, Storage::Mutable),
        (Target::Texture2D, Storage::Immutable),
        (Target::Texture2DArray, Storage::Mutable),
        (Target::CubeMap, Storage::Mutable),
        (Target::Renderbuffer, Storage::Mutable),
        (Target::Texture2DMultisample, Storage::Multisample),
        (Target::Renderbuffer, Storage::Multisample),
    ];
    let exists = |&(target, storage): &(Target, Storage)| {
        lab.features.describes(target) && (storage != Storage::Immutable || lab.features.immutable_storage())
    };
    for (target, storage) in kinds.into_iter().filter(exists) {
        for (name, internal, layout, tolerance) in DEPTHS {
            cells.check(format_args!("{name} {storage:?} {target:?}"), || {
                let (desc, pixels) =
                    (shaped(target, [5, 3, 2], Format::R32F), Pixels::seen_as(Format::R32F, internal, layout));
                read_frames(&lab, &Image::new(&lab.features, &desc, pixels, storage)?, storage, tolerance)
            });
        }
    }
    cells.finish()
}

fn samples_are_resolved_and_never_written<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    let strict = Lab::on(&rig.device.with_routing(Routing::ZeroCopy), rig.stream())?;
    let formats = [
        ("RGBA8", Format::Rgba8, gl::RGBA8, gl::RGBA),
        ("RGB8", Format::Rgba8, gl::RGB8, gl::RGB),
        ("R8", Format::R8, gl::R8, gl::RED),
        ("RGBA16F", Format::Rgba16F, gl::RGBA16F, gl::RGBA),
    ];
    for target in [Target::Texture2DMultisample, Target::Renderbuffer] {
        for (name, format, internal, layout) in formats.into_iter().filter(|_| lab.features.describes(target)) {
            cells.check(format_args!("{name} {target:?}"), || {
                let (desc, pixels) = (shaped(target, [5, 3, 1], format), Pixels::seen_as(format, internal, layout));
                let image = Image::new(&lab.features, &desc, pixels, Storage::Multisample)?;
                refused(strict.try_register(&image), ErrorKind::Unsupported, &["zero copy is required"])?;
                // A clear and a resolve may each round a half float the other way.
                read_frames(&lab, &image, Storage::Multisample, if format == Format::Rgba16F { 1e-3 } else { 0.0 })
            });
        }
    }
    cells.finish()
}
