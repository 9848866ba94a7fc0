//! Every target, format, size and mip level goes both ways unchanged.

use anyhow::{Result, ensure};
use fastrand::Rng;
use glshare::{ErrorKind, Format, ImageDesc, Route, Routing, Target, Texture};
use glshare_testkit::on_every_route;
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::{Suite, only_if};

use super::differential::share;
use super::support::{Cells, Lab, Origin, Probe, Storage, TARGETS, exchange, refused, same, shaped};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        every_target_and_format_goes_both_ways_bit_for_bit,
        an_image_that_the_device_lacks_is_refused_on_any_route,
        single_texels_single_layers_and_odd_sizes_go_both_ways,
        full_and_partial_mip_chains_go_both_ways,
        gl_reads_all_that_the_device_wrote_in_a_mixed_batch,
        writing_one_level_leaves_the_others,
        levels_that_gl_does_not_sample_are_shared_too,
        zero_copy_is_claimed_and_granted_only_where_nothing_is_copied,
    );
}

const MIPMAPPED: [Target; 4] = [Target::Texture2D, Target::Texture3D, Target::Texture2DArray, Target::CubeMap];

fn exercise_all<D: Probe>(rig: &Rig<D>, images: impl Iterator<Item = ImageDesc>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    for desc in images.filter(|desc| lab.holds(desc)) {
        for origin in Origin::all(&lab.features, &desc) {
            cells.check(format_args!("{origin:?} {desc}"), || origin.exercise(&lab, &desc));
        }
    }
    cells.finish()
}

fn every_target_and_format() -> impl Iterator<Item = ImageDesc> {
    TARGETS.into_iter().flat_map(|target| Format::ALL.iter().map(move |&format| shaped(target, [19, 11, 3], format)))
}

fn every_target_and_format_goes_both_ways_bit_for_bit<D: Probe>(rig: &Rig<D>) -> Result<()> {
    exercise_all(rig, every_target_and_format())
}

fn an_image_that_the_device_lacks_is_refused_on_any_route<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::on(&rig.device.with_routing(Routing::Auto), rig.stream())?, Cells::default());
    let lacking: Vec<_> =
        every_target_and_format().filter(|desc| lab.features.holds(desc) && !lab.holds(desc)).collect();
    only_if(!lacking.is_empty(), "a device that lacks a format")?;
    for desc in lacking {
        cells.check(desc, || {
            let words = ["has no image for", &format!("{:?}", desc.format)];
            refused(lab.device.create_texture(&desc), ErrorKind::Unsupported, &words)?;
            refused(lab.try_register(&lab.image(&desc, Storage::Mutable)?), ErrorKind::Unsupported, &words)
        });
    }
    cells.finish()
}

/// GPUs choose an image's tiling by its size, and each API has to choose the same one.
fn single_texels_single_layers_and_odd_sizes_go_both_ways<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let sizes = [
        ([1, 1, 1], Format::R8),
        ([1, 1, 1], Format::Rgba32F),
        ([1, 37, 2], Format::Rg8),
        ([67, 1, 1], Format::Rgba8),
        ([33, 9, 1], Format::Rgba16F),
        ([5, 3, 35], Format::Rgba8),
        ([131, 139, 2], Format::R8),
    ];
    exercise_all(rig, TARGETS.into_iter().flat_map(|target| sizes.map(|(size, format)| shaped(target, size, format))))
}

fn full_and_partial_mip_chains_go_both_ways<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let chains = [
        ([16, 16, 4], 5, Format::Rgba8),
        ([29, 19, 5], 5, Format::R8),
        ([29, 19, 5], 3, Format::Rgba32F),
        ([9, 5, 1], 2, Format::Rg16Ui),
    ];
    let on = |target| chains.map(|(size, levels, format)| shaped(target, size, format).with_levels(levels));
    let deepest = shaped(Target::Texture3D, [2, 3, 17], Format::Rgba8).with_levels(5);
    let large = ImageDesc::new_2d(301, 67, Format::Rgba8).with_levels(9);
    // CUDA refuses to import these, whether the chain is whole or not.
    let single_layers = [([103, 74, 1], 4, Format::Rgba16F), ([38, 87, 1], 7, Format::Rgba32Ui)]
        .map(|(size, levels, format)| shaped(Target::Texture2DArray, size, format).with_levels(levels));
    exercise_all(rig, MIPMAPPED.into_iter().flat_map(on).chain([deepest, large]).chain(single_layers))
}

/// NVIDIA's driver keeps a host copy of each upload, which the library makes it drop for several images at a time.
fn gl_reads_all_that_the_device_wrote_in_a_mixed_batch<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut random) = (Lab::new(rig)?, Rng::with_seed(0));
    let mut descs: Vec<_> = every_target_and_format().filter(|desc| lab.holds(desc)).collect();
    random.shuffle(&mut descs);
    // These fill several framebuffers of eight attachments each.
    let made = descs.iter().take(43).map(|desc| {
        let size = [random.u32(1..40), random.u32(1..40), random.u32(1..4)];
        lab.create(&shaped(desc.target, size, desc.format))
    });
    let (mut textures, images): (Vec<_>, Vec<_>) = made.collect::<Result<_>>()?;

    for round in 1..=2 {
        images.iter().try_for_each(|image| image.write(0, &image.pattern(0, 0)))?;
        let batch: Vec<_> = textures.iter_mut().map(Texture::read_write).collect();
        let mut mapped = lab.call("map", || lab.device.map(batch, &lab.stream))?;
        for (mut view, image) in mapped.views().zip(&images) {
            D::write(&lab, &mut view, &image.pattern(round, 0))?;
        }
        lab.call("unmap", || mapped.unmap())?;
        for image in &images {
            same(format_args!("GL read the {}", image.desc), &image.read(0)?, &image.pattern(round, 0))?;
        }
    }
    Ok(())
}

fn writing_one_level_leaves_the_others<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    for desc in MIPMAPPED.map(|target| shaped(target, [13, 9, 4], Format::Rgba8).with_levels(3)) {
        for origin in Origin::all(&lab.features, &desc) {
            cells.check(format_args!("{origin:?} {desc}"), || {
                let (texture, image) = &mut origin.share(&lab, &desc)?;
                (0..3).try_for_each(|level| image.write(level, &image.pattern(1, level)))?;
                let mut mapped = lab.device.map(texture.read_write(), &lab.stream)?;
                refused(mapped.views().level(3), ErrorKind::InvalidArgument, &["no level 3"])?;
                D::write(&lab, &mut mapped.views().level_mut(1)?, &image.pattern(2, 1))?;
                mapped.unmap()?;
                (0..).zip([1, 2, 1]).try_for_each(|(level, seed)| {
                    same(format_args!("level {level}"), &image.read(level)?, &image.pattern(seed, level))
                })
            });
        }
    }
    // No framebuffer takes such levels, so GLES cannot read them. CUDA need not map them.
    if !lab.features.es && rig.route != Route::Registered {
        cells.check("a chain that ends before GL_TEXTURE_MAX_LEVEL", || {
            let image = lab.image(&ImageDesc::new_2d(13, 9, Format::Rgba8).with_levels(2), Storage::Mutable)?;
            image.set(gl::TEXTURE_MAX_LEVEL, 1000);
            image.set(gl::TEXTURE_MIN_FILTER, gl::NEAREST);
            exchange(&lab, &mut lab.register(&image)?, &image)
        });
    }
    cells.finish()
}

/// A driver may keep the levels outside a texture's base and maximum level off the GPU until they are used. So each
/// texture here gets those two parameters before anything has used it.
fn levels_that_gl_does_not_sample_are_shared_too<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    let has_views = lab.features.immutable_storage() && lab.features.has("GL_ARB_texture_view");
    only_if(has_views && !lab.features.es, "desktop GL with texture views")?;
    // A view is its description, and the layer at which it starts.
    let check = |desc: &ImageDesc, [base, max]: [u32; 2], view: Option<(ImageDesc, u32)>| {
        let storage = lab.image(desc, Storage::Immutable)?;
        let mut model: Vec<_> = (0..desc.levels).map(|level| storage.pattern(7, level)).collect();
        (0..).zip(&model).try_for_each(|(level, bytes)| storage.write(level, bytes))?;
        storage.set(gl::TEXTURE_BASE_LEVEL, base);
        storage.set(gl::TEXTURE_MAX_LEVEL, max);
        let viewed = view.map(|(desc, layer)| storage.view(&desc, [0, layer])).transpose()?;
        let (shared, layer) = (viewed.as_ref().unwrap_or(&storage), view.map_or(0, |(_, layer)| layer as usize));
        let mut texture = share(&lab, rig.route, |device| {
            // SAFETY: the description is true, and the image outlives the texture.
            unsafe { device.register_texture_as(shared.name, &shared.desc) }
        })?;
        for (level, found) in (0..).zip(lab.device_reads(&mut texture)?) {
            let part = &mut model[level as usize][layer * found.len()..][..found.len()];
            same(format_args!("the device's first read of level {level}"), &found, part)?;
            // This is what `exchange` leaves there.
            part.copy_from_slice(&shared.pattern(3, level));
        }
        exchange(&lab, &mut texture, shared)?;
        (0..).zip(&model).try_for_each(|(level, bytes)| same("the whole storage", &storage.read(level)?, bytes))
    };
    for desc in MIPMAPPED.map(|target| shaped(target, [7, 5, 3], Format::Rgba8).with_levels(3)) {
        let mut views = vec![None, Some((desc, 0))];
        if [Target::Texture2DArray, Target::CubeMap].contains(&desc.target) {
            let flat = ImageDesc::new_2d(desc.width, desc.height, desc.format);
            views.extend([(flat.with_levels(3), 0), (flat.with_levels(3), 1), (flat, 2)].map(Some));
        }
        for view in views {
            let how = view.map_or(String::new(), |(view, layer)| format!(", viewed as {view} from layer {layer}"));
            for range in [[0, 0], [0, 1], [1, 1], [1, 2], [2, 2]] {
                cells.check(format_args!("levels {range:?} of {desc}{how}"), || check(&desc, range, view));
            }
        }
    }
    cells.finish()
}

fn zero_copy_is_claimed_and_granted_only_where_nothing_is_copied<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    let strict = Lab::on(&rig.device.with_routing(Routing::ZeroCopy), rig.stream())?;
    for desc in [Target::Texture2D, Target::Renderbuffer].map(|target| shaped(target, [5, 3, 1], Format::Rgba8)) {
        for &origin in Origin::all(&lab.features, &desc) {
            cells.check(format_args!("{origin:?} {desc}"), || {
                let (texture, _) = &origin.share(&lab, &desc)?;
                let in_vulkan_memory = origin == Origin::Made && desc.target != Target::Renderbuffer;
                let expected = rig.route == Route::Registered || (rig.route == Route::External && in_vulkan_memory);
                ensure!(texture.route() == rig.route, "it took the {} route", texture.route());
                ensure!(texture.is_zero_copy() == expected, "`is_zero_copy` is not {expected}");
                match &origin.share(&strict, &desc) {
                    Ok((texture, _)) => ensure!(texture.is_zero_copy(), "`ZeroCopy` gave {texture:?}, which copies"),
                    Err(error) => {
                        let kind = error.downcast_ref().map(glshare::Error::kind);
                        ensure!(!expected && kind == Some(ErrorKind::Unsupported), "`ZeroCopy` gave {error:#}");
                    }
                }
                Ok(())
            });
        }
    }
    cells.finish()
}
