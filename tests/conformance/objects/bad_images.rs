//! An image that cannot be shared is refused with what was found and what to do.

use anyhow::{Context, Result, ensure};
use glshare::{ErrorKind::*, Format, Host, ImageDesc, Routing, Target};
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::{Suite, only_if};
use glshare_testkit::{case_name, on_every_route};

use super::support::{
    AppBuffer, Cells, Image, Lab, Pixels, Probe, Storage, TARGETS, exchange, exchange_buffer, integer, refused, shaped,
};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        images_that_cannot_be_registered_are_explained,
        images_that_cannot_be_made_are_explained,
        transfers_that_do_not_match_the_image_are_explained,
        register_texture_as_takes_only_the_true_description,
        an_incomplete_texture_is_reported_with_the_call_that_mends_it,
    );
    suite
        .add_routes::<Host>(case_name!(texels_are_lent_only_as_a_fitting_type), texels_are_lent_only_as_a_fitting_type);
}

fn small(target: Target) -> ImageDesc {
    shaped(target, [8, 4, 2], Format::Rgba8)
}

fn images_that_cannot_be_registered_are_explained<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    let (features, rgba8) = (&lab.features, Pixels::of(Format::Rgba8));
    let targets = || TARGETS.into_iter().filter(|&target| features.holds(&small(target)));
    // SAFETY: every registration here is refused.
    let register = |name, target| unsafe { lab.device.register_texture(name, target) };

    for (name, target) in targets().flat_map(|target| [(0, target), (54_321, target)]) {
        cells.check(format_args!("the name {name} as a {target:?}"), || {
            refused(register(name, target), InvalidObject, &[&format!("{name} is not a")])?;
            // SAFETY: neither call takes memory.
            let exists = unsafe { gl::IsTexture(name) | gl::IsRenderbuffer(name) };
            ensure!(exists == gl::FALSE, "the name has become an object");
            Ok(())
        });
    }
    cells.check("the window's framebuffer", || {
        refused(register(0, Target::Texture2D), InvalidObject, &["glBlitFramebuffer"])
    });
    cells.check("a renderbuffer as a texture", || {
        // A name that is both would be taken for the texture.
        let renderbuffer = || lab.image(&small(Target::Renderbuffer), Storage::Mutable);
        let made = (0..40).map(|_| renderbuffer()).collect::<Result<Vec<_>>>()?;
        // SAFETY: the call takes no memory.
        let image =
            made.iter().find(|image| unsafe { gl::IsTexture(image.name) } == gl::FALSE).context("no free name")?;
        refused(register(image.name, Target::Texture2D), InvalidObject, &["renderbuffer target"])?;
        lab.register(image).map(drop)
    });
    if !features.es {
        cells.check("a buffer texture", || {
            let (buffer, name) = (AppBuffer::new(&[0; 64]), glshare_testkit::app::generate(gl::GenTextures));
            // SAFETY: no call takes memory.
            unsafe {
                gl::BindTexture(gl::TEXTURE_BUFFER, name);
                gl::TexBuffer(gl::TEXTURE_BUFFER, gl::RGBA8, buffer.0);
            }
            refused(register(name, Target::Texture2D), InvalidObject, &["register its buffer"])?;
            // SAFETY: the buffer keeps its storage.
            exchange_buffer(&lab, &mut unsafe { lab.device.register_buffer(buffer.0) }?, 0..64, 64)
        });
    }
    cells.check("a name that was never bound", || {
        let mut name = 0;
        // SAFETY: the call writes one name.
        unsafe { gl::GenTextures(1, &mut name) };
        refused(register(name, Target::Texture3D), InvalidObject, &["bind it"])?;
        // SAFETY: the call takes no memory. It raises an error if the name's target has been fixed.
        unsafe { gl::BindTexture(gl::TEXTURE_2D, name) };
        Ok(())
    });
    for target in targets().filter(|&target| features.describes(target)) {
        cells.check(format_args!("a {target:?} without storage"), || {
            let call = match target {
                Target::Renderbuffer => "glRenderbufferStorage",
                Target::Texture3D | Target::Texture2DArray => "glTexStorage3D",
                _ => "glTexStorage2D",
            };
            let image = Image::bare(features, &small(target), rgba8);
            refused(register(image.name, target), InvalidObject, &["no storage", call])
        });
    }
    let textures = || targets().filter(|&target| target != Target::Renderbuffer);
    let claims = || TARGETS.into_iter().chain([Target::Texture2DMultisample]).filter(|&to| to != Target::Renderbuffer);
    for (real, claimed) in textures().flat_map(|real| claims().map(move |claimed| (real, claimed))) {
        if real != claimed {
            cells.check(format_args!("a {real:?} as a {claimed:?}"), || {
                let image = lab.image(&small(real), Storage::Mutable)?;
                refused(register(image.name, claimed), InvalidObject, &[&format!("is not a {claimed:?}")])
            });
        }
    }
    if !features.describes(Target::Texture2D) {
        cells.check("a texture on GLES 3.0", || {
            let image = lab.image(&small(Target::Texture2D), Storage::Mutable)?;
            refused(register(image.name, Target::Texture2D), Unsupported, &["register_texture_as"])
        });
        return cells.finish();
    }

    cells.check("a cube map with one face of another size", || {
        let image = lab.image(&small(Target::CubeMap), Storage::Mutable)?;
        let (face, internal) = (gl::TEXTURE_CUBE_MAP_NEGATIVE_Y, gl::RGBA8 as i32);
        // SAFETY: the cube map is bound, and no memory is passed.
        unsafe { gl::TexImage2D(face, 0, internal, 2, 2, 0, gl::RGBA, gl::UNSIGNED_BYTE, std::ptr::null()) };
        refused(lab.try_register(&image), InvalidObject, &["incomplete", "six faces"])
    });
    let unsupported = [
        (gl::RGB10_A2, Format::Rgba8, gl::RGBA),
        (gl::R11F_G11F_B10F, Format::Rgba32F, gl::RGB),
        (gl::RGB9_E5, Format::Rgba32F, gl::RGB),
        (gl::RGBA4, Format::Rgba8, gl::RGBA),
        (gl::RGBA8_SNORM, Format::Rgba8I, gl::RGBA),
    ];
    for (internal, like, layout) in unsupported {
        cells.check(format_args!("internal format {internal:#x}"), || {
            let pixels = Pixels::seen_as(like, internal, layout);
            let image = Image::new(features, &small(Target::Texture2D), pixels, Storage::Mutable)?;
            refused(lab.try_register(&image), Unsupported, &[&format!("{internal:#06x}"), "GL_RGBA8"])
        });
    }
    cells.finish()
}

fn images_that_cannot_be_made_are_explained<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    let over = |limit| integer(limit) as u32 + 1;
    let desc = |target, size| ImageDesc::new(target, size, Format::R8);
    let cube = over(gl::MAX_CUBE_MAP_TEXTURE_SIZE);
    let bad = [
        (desc(Target::Texture2D, [0, 4, 1]), "empty"),
        (desc(Target::Texture3D, [4, 4, 0]), "empty"),
        (desc(Target::Texture2D, [4, 4, 2]), "depth of 1"),
        (desc(Target::CubeMap, [4, 5, 6]), "square"),
        (desc(Target::CubeMap, [4, 4, 12]), "6 square faces"),
        (small(Target::Texture2D).with_levels(0), "1 to 4 levels"),
        (small(Target::Texture2D).with_levels(5), "1 to 4 levels"),
        (small(Target::Texture2D).with_levels(u32::MAX), "1 to 4 levels"),
        (small(Target::Renderbuffer).with_levels(2), "1 to 1 levels"),
        (small(Target::Texture2DMultisample), "only be registered"),
        (desc(Target::Texture2D, [over(gl::MAX_TEXTURE_SIZE), 1, 1]), "GL's limit"),
        (desc(Target::Texture2D, [1, u32::MAX, 1]), "GL's limit"),
        (desc(Target::Renderbuffer, [1, over(gl::MAX_RENDERBUFFER_SIZE), 1]), "GL's limit"),
        (desc(Target::Texture3D, [1, 1, over(gl::MAX_3D_TEXTURE_SIZE)]), "GL's limit"),
        (desc(Target::Texture2DArray, [1, 1, over(gl::MAX_ARRAY_TEXTURE_LAYERS)]), "GL's limit"),
        (desc(Target::CubeMap, [cube, cube, 6]), "GL's limit"),
        (desc(Target::Texture3D, [u32::MAX; 3]), "address space"),
    ];
    for (desc, words) in bad {
        cells.check(desc, || {
            refused(lab.device.create_texture(&desc), InvalidArgument, &[words])?;
            refused(lab.device.create_ping_pong(&desc, 2), InvalidArgument, &[words])
        });
    }
    let beyond_gles = [small(Target::Rectangle), ImageDesc::new_2d(8, 4, Format::Rg16)];
    for desc in beyond_gles.into_iter().filter(|desc| !lab.features.holds(desc)) {
        cells.check(desc, || refused(lab.device.create_texture(&desc), Unsupported, &["GLES has no"]));
    }
    cells.finish()
}

fn transfers_that_do_not_match_the_image_are_explained<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    let (mut texture, image) = lab.create(&small(Target::Texture2D).with_levels(2))?;
    refused(texture.upload(0, &[[0f32; 4]; 8]), InvalidArgument, &["[f32; 4] has 16 bytes", "Rgba8 has 4"])?;
    refused(texture.download(0, &mut [0u16; 64]), InvalidArgument, &["u16 has 2 bytes"])?;
    refused(texture.upload(0, &[0u32; 31]), InvalidArgument, &["124 bytes", "takes 128"])?;
    refused(texture.download(1, &mut [0u32; 32]), InvalidArgument, &["128 bytes", "takes 32"])?;
    refused(texture.upload(2, &[0u32; 2]), InvalidArgument, &["no level 2"])?;
    refused(texture.download(u32::MAX, &mut [0u32]), InvalidArgument, &["no level"])?;
    exchange(&lab, &mut texture, &image)
}

fn texels_are_lent_only_as_a_fitting_type(rig: &Rig<Host>) -> Result<()> {
    let (mut texture, _) = Lab::new(rig)?.create(&ImageDesc::new_2d(3, 2, Format::Rgba16F))?;
    let mut mapped = glshare::Device::map(&rig.device, texture.read_write(), &())?;
    let mut view = mapped.views();
    let lens = [view.texels::<u8>()?.len(), view.texels::<glshare::f16>()?.len(), view.texels::<[u16; 4]>()?.len()];
    ensure!(lens == [48, 24, 6], "bytes, channels and texels number {lens:?}");
    refused(view.texels::<f32>(), InvalidArgument, &["f32 has 4 bytes", "Rgba16F"])?;
    refused(view.texels_mut::<[u16; 3]>(), InvalidArgument, &["6 bytes"])
}

fn register_texture_as_takes_only_the_true_description<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, desc) = (Lab::new(rig)?, small(Target::Texture2D).with_levels(2));
    let image = lab.image(&desc, Storage::Mutable)?;
    let device = if lab.refuses(&desc) { lab.device.with_routing(Routing::Auto) } else { lab.device.clone() };
    // SAFETY: the image keeps its storage, and untrue descriptions are given only where they can be checked.
    let register = |desc: ImageDesc| unsafe { device.register_texture_as(image.name, &desc) };
    if lab.features.describes(desc.target) {
        let others = [[8, 5, 1], [7, 4, 1]].map(|size| shaped(desc.target, size, desc.format).with_levels(2));
        for other in
            others.into_iter().chain([desc.with_levels(1), ImageDesc::new_2d(8, 4, Format::R32F).with_levels(2)])
        {
            refused(register(other), InvalidObject, &[&format!("is a {desc}, not a {other}")])?;
        }
    }
    refused(register(small(Target::Texture3D)), InvalidObject, &["is not a Texture3D"])?;
    exchange(&lab, &mut register(desc)?, &image)
}

fn an_incomplete_texture_is_reported_with_the_call_that_mends_it<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    only_if(lab.features.immutable_storage(), "immutable storage")?;
    let (min, mag) = (gl::TEXTURE_MIN_FILTER, gl::TEXTURE_MAG_FILTER);
    let textures = [
        (
            Format::Rgba8,
            Storage::Mutable,
            (min, gl::NEAREST_MIPMAP_LINEAR),
            Some("glGenerateMipmap before you register"),
        ),
        (Format::Rgba8Ui, Storage::Immutable, (mag, gl::LINEAR), Some("GL_TEXTURE_MAG_FILTER")),
        (Format::Rgba8, Storage::Immutable, (min, gl::NEAREST_MIPMAP_LINEAR), None),
        (Format::Rgba8, Storage::Mutable, (min, gl::LINEAR), None),
    ];
    for (format, storage, (parameter, value), advice) in textures {
        cells.check(format_args!("{storage:?} {format:?} with filter {value:#x}"), || {
            let image = lab.image(&ImageDesc::new_2d(8, 4, format), storage)?;
            image.set(parameter, value);
            let (mut texture, mut log) =
                glshare_testkit::logs::capture(log::LevelFilter::Warn, || lab.try_register(&image));
            if D::NEEDS_COMPLETE_TEXTURES && advice.is_some() {
                log = texture.as_ref().err().map(ToString::to_string).unwrap_or_default();
                refused(texture, InvalidObject, &[])?;
                image.set(parameter, gl::NEAREST);
                texture = lab.try_register(&image);
            }
            let explained = match advice {
                Some(advice) => {
                    [&format!("texture {} is incomplete", image.name), "glTexParameteri(GL_TEXTURE_2D", advice]
                        .iter()
                        .all(|words| log.contains(words))
                }
                None => !log.contains("incomplete"),
            };
            ensure!(explained, "the report is {log:?}");
            exchange(&lab, &mut texture?, &image)
        });
    }
    cells.finish()
}
