//! Storage that changes: behind the library's back, inside `respecify`, and through `resize`.

use anyhow::{Result, ensure};
use glshare::{ErrorKind::*, Format, ImageDesc, Layout, Target, Texture};
use glshare_testkit::on_every_route;
use glshare_testkit::rig::{Rig, Worker};
use glshare_testkit::stamp::{self, GlStamps};
use glshare_testkit::suite::{Suite, only_if};

use super::support::{
    AppBuffer, Cells, Image, Lab, Pixels, Probe, Storage, TARGETS, exchange, exchange_buffer, refused, same, shaped,
};

pub fn add(suite: &mut Suite) {
    on_every_route!(
        suite,
        storage_that_changed_or_was_deleted_is_caught_at_the_next_map,
        respecify_follows_new_storage_and_recovers_from_bad_storage,
        mipmaps_can_be_generated_in_every_frame_once_they_exist,
        resize_gives_a_zeroed_object_or_keeps_the_old_one,
        resize_and_drop_spare_what_a_kernel_and_a_draw_still_use,
    );
}

fn flat(width: u32, height: u32) -> ImageDesc {
    ImageDesc::new_2d(width, height, Format::Rgba8)
}

fn all_uses_refused<D: Probe>(lab: &Lab<D>, texture: &mut Texture<D>, words: &str) -> Result<()> {
    let mut bytes = vec![0u8; texture.desc().level_size(0).iter().product::<u32>() as usize * 4];
    refused(lab.device.map(texture.read(), &lab.stream), ObjectChanged, &[words])?;
    refused(lab.device.map(texture.overwrite(), &lab.stream), ObjectChanged, &[words])?;
    refused(texture.upload(0, &bytes), ObjectChanged, &[words])?;
    refused(texture.download(0, &mut bytes), ObjectChanged, &[words])
}

fn storage_that_changed_or_was_deleted_is_caught_at_the_next_map<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    for desc in TARGETS.map(|target| shaped(target, [8, 4, 2], Format::Rgba8)) {
        if !lab.features.holds(&desc) {
            continue;
        }
        cells.check(format_args!("{desc}, deleted"), || {
            let image = lab.image(&desc, Storage::Mutable)?;
            let mut texture = lab.register(&image)?;
            drop(image);
            all_uses_refused(&lab, &mut texture, "was deleted")
        });
        let mut changes = vec![
            (shaped(desc.target, [8, 9, 2], Format::Rgba8), Storage::Mutable),
            (shaped(desc.target, [8, 4, 2], Format::R32F), Storage::Mutable),
        ];
        match desc.target {
            Target::Renderbuffer => changes.push((desc, Storage::Multisample)),
            Target::Rectangle => {}
            // Drivers move an image to make room for more levels.
            _ => changes.push((desc.with_levels(2), Storage::Mutable)),
        }
        for (changed, storage) in changes.into_iter().filter(|_| lab.features.describes(desc.target)) {
            cells.check(format_args!("{desc} to {storage:?} {changed}"), || {
                let mut image = lab.image(&desc, Storage::Mutable)?;
                let mut texture = lab.register(&image)?;
                let specified = image.specify(&changed, Pixels::of(changed.format), storage);
                // NVIDIA's GL itself refuses new storage for a texture that its CUDA has registered.
                if specified.is_err()
                    && texture.route() == glshare::Route::Registered
                    && lab.device.gl().version().contains("NVIDIA")
                {
                    return lab.device_reads(&mut texture).map(drop);
                }
                specified?;
                let has_grown = changed.levels > desc.levels;
                all_uses_refused(&lab, &mut texture, if has_grown { "glGenerateMipmap" } else { "respecify" })
            });
        }
    }
    cells.check("a buffer, in a batch", || {
        let (own, (mut sound, image)) = (AppBuffer::new(&[0; 10]), lab.create(&flat(8, 4))?);
        // SAFETY: the changes are those that the next map catches.
        let mut buffer = unsafe { lab.device.register_buffer::<u32>(own.0) }?;
        own.specify(&[0; 11]);
        let words = ["had 40 bytes and now has 44", "respecify"];
        refused(lab.device.map((sound.read(), buffer.read()), &lab.stream), ObjectChanged, &words)?;
        refused(buffer.upload(&[0; 10]), ObjectChanged, &words)?;
        drop(own);
        refused(lab.device.map(buffer.read(), &lab.stream), ObjectChanged, &["was deleted"])?;
        exchange(&lab, &mut sound, &image)
    });
    cells.finish()
}

fn respecify_follows_new_storage_and_recovers_from_bad_storage<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    let targets = [Target::Texture2D, Target::Texture2DArray, Target::Renderbuffer];
    for target in targets.into_iter().filter(|&target| lab.features.describes(target)) {
        cells.check(format_args!("{target:?}"), || {
            let (first, second) =
                (shaped(target, [8, 4, 2], Format::Rgba8), shaped(target, [13, 9, 3], Format::Rgba16F));
            let mut image = lab.image(&first, Storage::Mutable)?;
            let mut texture = lab.register(&image)?;
            let packed = Pixels::seen_as(Format::Rgba8, gl::RGB10_A2, gl::RGBA);
            let plain = |desc: ImageDesc| (desc, Pixels::of(desc.format));
            for (desc, pixels) in [plain(first), plain(second), (first, packed), plain(first)] {
                let mut specified = Ok(());
                let result = texture.respecify(|| specified = image.specify(&desc, pixels, Storage::Mutable));
                specified?;
                if pixels.internal == packed.internal {
                    refused(result, Unsupported, &["packed"])?;
                    refused(lab.device.map(texture.read(), &lab.stream), ObjectChanged, &["call it again"])?;
                } else {
                    result?;
                    ensure!(texture.desc() == desc, "it is taken for a {}, not a {desc}", texture.desc());
                    exchange(&lab, &mut texture, &image)?;
                }
            }
            refused(texture.resize(&second), InvalidArgument, &["the app's own", "respecify"])
        });
    }
    cells.check("a buffer", || {
        let own = AppBuffer::new(&[0; 10]);
        // SAFETY: the storage changes only inside `respecify`.
        let mut buffer = unsafe { lab.device.register_buffer::<u32>(own.0) }?;
        buffer.respecify(|| own.specify(&[0; 500]))?;
        exchange_buffer(&lab, &mut buffer, 0..500, 500)?;
        refused(buffer.respecify(|| own.specify(&[])), InvalidObject, &["no storage"])?;
        refused(lab.device.map(buffer.read(), &lab.stream), ObjectChanged, &["call it again"])?;
        buffer.respecify(|| own.specify(&[0; 3]))?;
        refused(buffer.resize(4), InvalidArgument, &["respecify"])?;
        exchange_buffer(&lab, &mut buffer, 0..3, 3)
    });
    cells.check("a range", || {
        let own = AppBuffer::new(&[0; 10]);
        // SAFETY: the storage changes only inside `respecify`.
        let mut buffer = unsafe { lab.register_range(own.0, 8..32) }?;
        refused(buffer.respecify(|| own.specify(&[0; 7])), InvalidArgument, &["not a part"])?;
        buffer.respecify(|| own.specify(&[0; 20]))?;
        exchange_buffer(&lab, &mut buffer, 2..8, 20)
    });
    cells.check("the library's own", || {
        let ((mut texture, _), mut ran) = (lab.create(&flat(8, 4))?, false);
        refused(texture.respecify(|| ran = true), InvalidArgument, &["resize"])?;
        ensure!(!ran, "the change was run");
        Ok(())
    });
    cells.finish()
}

/// This follows the advice of the warning on an incomplete texture, and of the error on a new level.
fn mipmaps_can_be_generated_in_every_frame_once_they_exist<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let lab = Lab::new(rig)?;
    let mut image = lab.image(&flat(8, 4), Storage::Mutable)?;
    // SAFETY: the call takes no memory.
    let generate = |image: &Image| unsafe { gl::GenerateMipmap(image.bind()) };
    generate(&image);
    image.desc.levels = 4;
    let mut texture = lab.register(&image)?;
    for shade in [10u8, 200] {
        texture.copy_from(&D::memory(&lab, &[shade; 8 * 4 * 4])?, &Layout::interleaved(8, 4, 4), &lab.stream)?;
        generate(&image);
        same("the last level", &lab.device_reads(&mut texture)?[3], &[shade; 4])?;
    }
    Ok(())
}

fn resize_gives_a_zeroed_object_or_keeps_the_old_one<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, mut cells) = (Lab::new(rig)?, Cells::default());
    let words = |frame| stamp::words(8, 4, frame).collect::<Vec<_>>();
    let gl_reads = |texture: &Texture<D>| Image::of(&lab.features, texture).read(0);
    cells.check("a texture", || {
        let (mut texture, image) = lab.create(&flat(8, 4))?;
        image.write(0, &image.pattern(1, 0))?;
        refused(texture.resize(&flat(u32::MAX, 4)), InvalidArgument, &["GL's limit"])?;
        same("the old one", &lab.device_reads(&mut texture)?[0], &image.pattern(1, 0))?;
        let desc = ImageDesc::new(Target::Texture3D, [5, 3, 2], Format::R8);
        let (desc, bytes) = if lab.refuses(&desc.with_levels(2)) { (desc, 30) } else { (desc.with_levels(2), 32) };
        texture.resize(&desc)?;
        // SAFETY: the call takes no memory.
        ensure!(unsafe { gl::IsTexture(image.name) } == gl::FALSE, "the old texture is still there");
        ensure!((texture.desc(), texture.route()) == (desc, rig.route), "it is now {texture:?}");
        same("the new one", &lab.device_reads(&mut texture)?.concat(), &vec![0; bytes])?;
        let image = Image::of(&lab.features, &texture);
        exchange(&lab, &mut texture, &image)
    });
    cells.check("a buffer", || {
        let mut buffer = lab.device.create_buffer::<u32>(32)?;
        buffer.upload(&words(1))?;
        refused(buffer.resize(0), InvalidArgument, &["at least one"])?;
        same("the old one", &AppBuffer::read(buffer.gl_name(), buffer.len())?, &words(1))?;
        buffer.resize(77)?;
        same("the new one", &AppBuffer::read(buffer.gl_name(), buffer.len())?, &[0; 77])?;
        exchange_buffer(&lab, &mut buffer, 0..77, 77)
    });
    cells.check("a ping-pong of textures", || {
        let mut frames = lab.device.create_ping_pong(&flat(3, 3), 3)?;
        frames.front_mut().upload(0, &[1u32; 9])?;
        frames.resize(&flat(8, 4))?;
        ensure!(
            frames.depth() == if rig.route == glshare::Route::External { 3 } else { 2 },
            "its depth is now {}",
            frames.depth()
        );
        same("the new front", &gl_reads(frames.front())?, &[0; 128])?;
        frames.front_mut().upload(0, &words(0))?;
        for frame in 1..=4 {
            refused(frames.resize(&flat(0, 4)), InvalidArgument, &["empty"])?;
            let mut step = frames.step(&lab.stream)?;
            let (last, mut next) = step.views();
            rig.worker.advance(&last, &mut next)?;
            step.finish()?;
            same(format_args!("frame {frame}"), &gl_reads(frames.front())?, bytemuck::cast_slice(&words(frame)))?;
        }
        Ok(())
    });
    cells.check("a ping-pong of buffers", || {
        let words = |frame| stamp::words(32, 1, frame).collect::<Vec<_>>();
        let mut frames = lab.device.create_buffer_ping_pong::<u32>(5, 2)?;
        frames.resize(32)?;
        same("the new front", &AppBuffer::read(frames.front().gl_name(), 32)?, &[0; 32])?;
        frames.front_mut().upload(&words(0))?;
        for frame in 1..=3 {
            refused(frames.resize(usize::MAX), InvalidArgument, &["address space"])?;
            let mut step = frames.step(&lab.stream)?;
            let (last, mut next) = step.views();
            rig.worker.advance_buffer(&last, &mut next)?;
            step.finish()?;
            same(format_args!("frame {frame}"), &AppBuffer::read(frames.front().gl_name(), 32)?, &words(frame))?;
        }
        Ok(())
    });
    cells.finish()
}

/// Each replacement has the old size and is zeroed, so it would take over, and spoil, memory that was freed too soon.
fn resize_and_drop_spare_what_a_kernel_and_a_draw_still_use<D: Probe>(rig: &Rig<D>) -> Result<()> {
    let (lab, desc) = (Lab::new(rig)?, flat(301, 67));
    only_if(lab.features.since((4, 3), (3, 1)), "compute shaders")?;
    let stamps = GlStamps::new(&rig.context.gl)?;
    let slow_check = |texture: &Texture<D>, frame| {
        stamps.delay(20_000);
        stamps.check(texture.gl_name(), desc.width, desc.height, frame);
    };

    let (mut source, mut result) = (lab.device.create_texture(&desc)?, lab.device.create_texture(&desc)?);
    for frame in 0..4 {
        source.upload(0, &stamp::words(desc.width, desc.height, frame).collect::<Vec<_>>())?;
        let mut mapped = lab.device.map((source.read(), result.overwrite()), &lab.stream)?;
        let (from, mut to) = mapped.views();
        rig.worker.delay(5_000)?;
        rig.worker.advance(&from, &mut to)?;
        mapped.unmap()?;
        slow_check(&source, frame);
        if frame % 2 == 0 {
            source.resize(&desc)?;
            source.resize(&desc)?;
        } else {
            drop(source);
            source = lab.device.create_texture(&desc)?;
        }
        slow_check(&result, frame + 1);
    }

    let mut frames = lab.device.create_ping_pong(&desc, 3)?;
    for frame in 0..4 {
        let mut step = frames.step(&lab.stream)?;
        rig.worker.delay(5_000)?;
        rig.worker.stamp(&mut step.views().1, frame)?;
        step.finish()?;
        slow_check(frames.front(), frame);
        frames.resize(&desc)?;
        frames.resize(&desc)?;
    }
    stamps.verify(12)
}
