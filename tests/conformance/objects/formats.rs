//! Internal formats that devices see as another: three channels, unsized, and those of the compatibility profile.

use anyhow::{Result, ensure};
use glshare::{ErrorKind, Format, ImageDesc, Layout, Route, Routing, Target};
use glshare_testkit::on_every_route;
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::{Suite, only_if};

use super::support::{Cells, Image, Lab, Pixels, Probe, Storage, exchange, refused, same, shaped};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        three_channel_images_report_four_and_keep_their_three,
        three_channel_images_read_as_opaque,
        unsized_formats_are_bytes_and_not_floats,
        luminance_alpha_and_intensity_keep_their_channels,
        formats_that_gles_reads_only_widened_come_back_exact,
    );
}

const LUMINANCE: u32 = 0x1909;
const LUMINANCE_ALPHA: u32 = 0x190a;

/// Each row is a name, what devices see, the internal format and its pixel layout.
fn exchange_all<D: Probe>(rig: &Rig<D>, targets: &[Target], formats: &[(&str, Format, u32, u32)]) -> Result<()> {
    let (forced, mut cells) = (Lab::new(rig)?, Cells::default());
    let automatic = Lab::on(&rig.device.with_routing(Routing::Auto), rig.stream())?;
    let features = &forced.features;
    only_if(features.describes(Target::Texture2D), "a GL that can be asked for a texture's format")?;
    for &(name, format, internal, layout) in formats {
        for desc in targets.iter().map(|&target| shaped(target, [13, 7, 2], format)) {
            // GL need not render to any other three-channel format.
            if !forced.holds(&desc) || (desc.target == Target::Renderbuffer && internal != gl::RGB8) {
                continue;
            }
            cells.check(format_args!("{name} {:?}", desc.target), || {
                let image = Image::new(features, &desc, Pixels::seen_as(format, internal, layout), Storage::Mutable)?;
                if features.es && !image.attach(gl::READ_FRAMEBUFFER, 0, 0).complete {
                    return only_the_driver_reaches(rig, &forced, &image);
                }
                let may_refuse = rig.route == Route::Registered && D::may_not_register(internal);
                let lab = if may_refuse && forced.try_register(&image).is_err() { &automatic } else { &forced };
                exchange(lab, &mut lab.register(&image)?, &image)
            });
        }
    }
    cells.finish()
}

/// GLES has no way to read an image that no framebuffer takes.
fn only_the_driver_reaches<D: Probe>(rig: &Rig<D>, lab: &Lab<D>, image: &Image) -> Result<()> {
    image.write(0, &image.pattern(1, 0))?;
    match lab.try_register(image) {
        result if rig.route != Route::Registered => refused(result, ErrorKind::Unsupported, &["framebuffer"]),
        Ok(mut texture) => {
            let found = image.pixels.rechannel(&lab.device_reads(&mut texture)?[0], 4, 3);
            same("the device read", &found, &image.pattern(1, 0))
        }
        Err(error) => {
            ensure!(matches!(error.kind(), ErrorKind::Driver | ErrorKind::Unsupported), "it gave {error:?}");
            Ok(())
        }
    }
}

fn three_channel_images_report_four_and_keep_their_three<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let formats = [
        ("RGB8", Format::Rgba8, gl::RGB8, gl::RGB),
        ("SRGB8", Format::Srgb8Alpha8, gl::SRGB8, gl::RGB),
        ("RGB16", Format::Rgba16, gl::RGB16, gl::RGB),
        ("RGB16F", Format::Rgba16F, gl::RGB16F, gl::RGB),
        ("RGB32F", Format::Rgba32F, gl::RGB32F, gl::RGB),
    ];
    exchange_all(rig, &[Target::Texture2D, Target::Texture2DArray, Target::CubeMap, Target::Renderbuffer], &formats)
}

fn three_channel_images_read_as_opaque<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    only_if(lab.features.describes(Target::Texture2D), "a GL that can be asked for a texture's format")?;
    let automatic = Lab::on(&rig.device.with_routing(Routing::Auto), rig.stream())?;
    let formats = [(Format::Rgba8, gl::RGB8), (Format::Rgba32F, gl::RGB32F)];
    // GLES cannot read an RGB32F texture.
    for (format, internal) in formats.into_iter().take(if lab.features.es { 1 } else { 2 }) {
        for (target, levels) in [(Target::Texture2D, 2), (Target::Texture2DArray, 1)] {
            let (desc, pixels) =
                (shaped(target, [13, 7, 2], format).with_levels(levels), Pixels::seen_as(format, internal, gl::RGB));
            cells.check(desc, || {
                let (image, scalar) = (Image::new(&lab.features, &desc, pixels, Storage::Mutable)?, pixels.scalar);
                (0..levels).try_for_each(|level| image.write(level, &image.pattern(1, level)))?;
                let is_refused = rig.route == Route::Registered && D::may_not_register(internal);
                let mut texture = if is_refused { &automatic } else { &lab }.register(&image)?;
                for (level, found) in (0..).zip(lab.device_reads(&mut texture)?) {
                    let colours = scalar.decode(&image.pattern(1, level));
                    let expected: Vec<_> = colours.chunks(3).flat_map(|c| [c[0], c[1], c[2], scalar.unit()]).collect();
                    same(format_args!("level {level}"), &scalar.decode(&found), &expected)?;
                }
                let mut bytes = D::memory(&lab, &[7u8; 13 * 7 * 4])?;
                texture.copy_to(&mut bytes, &Layout::planar(13, 7, 4), &lab.stream)?;
                same("a copy's alpha", &D::values(&lab, &bytes)?[13 * 7 * 3..], &[255; 13 * 7])
            });
        }
    }
    cells.finish()
}

fn unsized_formats_are_bytes_and_not_floats<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let formats = [("RGBA", Format::Rgba8, gl::RGBA, gl::RGBA), ("RGB", Format::Rgba8, gl::RGB, gl::RGB)];
    exchange_all(rig, &[Target::Texture2D, Target::Rectangle, Target::Texture3D], &formats)
}

fn luminance_alpha_and_intensity_keep_their_channels<D: Probe>(rig: &Rig<D>) -> Result<()> {
    only_if(Lab::new(rig)?.features.compatibility, "the compatibility profile")?;
    let formats = [
        ("LUMINANCE", Format::R8, LUMINANCE, LUMINANCE),
        ("LUMINANCE8", Format::R8, 0x8040, LUMINANCE),
        ("LUMINANCE16", Format::R16, 0x8042, LUMINANCE),
        ("LUMINANCE32F", Format::R32F, 0x8818, LUMINANCE),
        ("ALPHA8", Format::R8, 0x803c, gl::ALPHA),
        ("ALPHA16F", Format::R16F, 0x881c, gl::ALPHA),
        ("LUMINANCE8_ALPHA8", Format::Rg8, 0x8045, LUMINANCE_ALPHA),
        ("LUMINANCE_ALPHA32F", Format::Rg32F, 0x8819, LUMINANCE_ALPHA),
        ("INTENSITY8", Format::R8, 0x804b, gl::RED),
        ("INTENSITY32F", Format::R32F, 0x8817, gl::RED),
    ];
    exchange_all(rig, &[Target::Texture2D, Target::Texture3D], &formats)
}

/// Takes just the formats whose own layout this GLES refuses, so a pass means that another layout was narrowed.
fn formats_that_gles_reads_only_widened_come_back_exact<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    only_if(lab.features.es, "GLES")?;
    for &format in Format::ALL {
        let desc = ImageDesc::new(Target::Texture2DArray, [13, 7, 3], format).with_levels(3);
        if !lab.holds(&desc) {
            continue;
        }
        let image = lab.image(&desc, Storage::Immutable)?;
        if image.read_pixels(0, image.pixels).is_err() {
            cells.check(desc, || exchange(&lab, &mut lab.register(&image)?, &image));
        }
    }
    cells.finish()
}
