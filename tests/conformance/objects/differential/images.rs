//! Textures and renderbuffers: the library's, and the app's own with any storage, view, level range and swizzle.

use std::ops::Range;

use anyhow::Result;
use fastrand::Rng;
use glshare::{Format, ImageDesc, Route, Target, Texture};

use super::{CALLS, Story, part_of, pick, share};
use crate::objects::support::{Image, Kind, Lab, Origin, Pixels, Probe, Storage, TARGETS, gl_error, same, shaped};

#[derive(Clone, Copy, Debug)]
enum Call {
    GlWrites,
    GlWritesTheStorage,
    GlReads,
    GlSetsParameters,
    DeviceReads,
    DeviceUpdatesALevel,
    DeviceWritesNothing,
    DeviceOverwrites,
    Upload,
    Download,
}

/// The shared image, and what its storage should hold.
struct Subject<D: Probe> {
    texture: Texture<D>,
    shared: Image,
    /// The texture that `shared` is a view of, if it is one.
    parent: Option<Image>,
    /// The level and the layer of the storage at which `shared` starts.
    start: [u32; 2],
    model: Vec<Vec<u8>>,
}

fn random_desc<D: Probe>(lab: &Lab<D>, random: &mut Rng) -> ImageDesc {
    loop {
        let side = pick(random, &[4, 20, 20, 150]);
        let size = [random.u32(1..=side), random.u32(1..=side), random.u32(1..=5)];
        let mut desc = shaped(pick(random, &TARGETS), size, pick(random, Format::ALL));
        let longest = desc.width.max(desc.height).max(if desc.target == Target::Texture3D { desc.depth } else { 1 });
        if ![Target::Rectangle, Target::Renderbuffer].contains(&desc.target) && random.bool() {
            desc.levels = random.u32(1..=longest.ilog2() + 1);
        }
        if lab.holds(&desc) {
            return desc;
        }
    }
}

/// Mesa attaches no level of such a mutable texture to a framebuffer until it has been drawn with, so GLES cannot read it.
fn has_narrow_levels(desc: &ImageDesc) -> bool {
    let [width, height, depth] = desc.level_size(1);
    desc.levels > 1 && (width == 1 || height == 1 || desc.target == Target::Texture3D && depth == 1)
}

/// Some levels and layers of `parent`, in any target and format that GL allows for them.
fn random_view<D: Probe>(lab: &Lab<D>, random: &mut Rng, parent: &ImageDesc) -> (ImageDesc, [u32; 2]) {
    // GL may alter the bits of a float that is no normal number, so only whole numbers are read as another format.
    let is_whole = |format| Pixels::of(format).scalar.0 != Kind::Float;
    let suits = |&format: &Format| {
        format == parent.format
            || is_whole(format) && is_whole(parent.format) && format.texel_size() == parent.format.texel_size()
    };
    let formats: Vec<_> = lab.formats(Format::ALL).into_iter().filter(suits).collect();
    let format = if random.bool() { parent.format } else { pick(random, &formats) };
    let levels = part_of(random, parent.levels as usize);
    let [width, height, depth] = parent.level_size(levels.start as u32);
    let layers = part_of(random, depth as usize);
    let (target, layer, depth) = match parent.target {
        Target::Texture3D | Target::Rectangle => (parent.target, 0, depth),
        _ if random.u8(..4) == 0 => (parent.target, 0, depth),
        _ if random.bool() => (Target::Texture2D, layers.start as u32, 1),
        _ => (Target::Texture2DArray, layers.start as u32, layers.len() as u32),
    };
    let desc = ImageDesc::new(target, [width, height, depth], format).with_levels(levels.len() as u32);
    (desc, [levels.start as u32, layer])
}

/// Changes how GL samples the texture, which must never change what a device sees.
fn set_parameters<D: Probe>(lab: &Lab<D>, random: &mut Rng, image: &Image, story: &mut Story) {
    if image.desc.target == Target::Renderbuffer {
        return;
    }
    let channel = pick(random, &[gl::TEXTURE_SWIZZLE_R, gl::TEXTURE_SWIZZLE_G, gl::TEXTURE_SWIZZLE_A]);
    image.set(channel, pick(random, &[gl::RED, gl::BLUE, gl::ALPHA, gl::ZERO, gl::ONE]));
    story.push("swizzled".into());
    // GLES reads through a framebuffer, which takes no level outside this range, so the test itself could not look.
    if image.desc.levels > 1 && !lab.features.es {
        let levels = part_of(random, image.desc.levels as usize);
        image.set(gl::TEXTURE_BASE_LEVEL, levels.start as u32);
        image.set(gl::TEXTURE_MAX_LEVEL, levels.end as u32 - 1);
        story.push(format!("sampling levels {levels:?}"));
    }
}

impl<D: Probe> Subject<D> {
    fn new(lab: &Lab<D>, route: Route, random: &mut Rng, story: &mut Story) -> Result<Self> {
        let desc = random_desc(lab, random);
        let origin = match pick(random, Origin::all(&lab.features, &desc)) {
            Origin::Mutable if lab.features.es && has_narrow_levels(&desc) => Origin::Immutable,
            origin => origin,
        };
        story.push(format!("{origin:?} {desc}"));
        let zeros = |level| vec![0; desc.level_size(level).iter().product::<u32>() as usize * desc.format.texel_size()];
        if origin == Origin::Made {
            let texture = share(lab, route, |device| device.create_texture(&desc))?;
            let (shared, model) = (Image::of(&lab.features, &texture), (0..desc.levels).map(zeros).collect());
            return Ok(Self { texture, shared, parent: None, start: [0; 2], model });
        }

        let storage =
            lab.image(&desc, if origin == Origin::Mutable { Storage::Mutable } else { Storage::Immutable })?;
        let model: Vec<_> = (0..desc.levels).map(|level| storage.pattern(random.u32(..1000), level)).collect();
        (0..).zip(&model).try_for_each(|(level, bytes)| storage.write(level, bytes))?;
        let has_views = !lab.features.es && lab.features.has("GL_ARB_texture_view");
        let (shared, parent, start) = if origin == Origin::Immutable && has_views && random.u8(..3) > 0 {
            let (view, start) = random_view(lab, random, &desc);
            // With a later base level, NVIDIA's GL can lose the layers that a view leaves out: see docs/support.md.
            let has_every_layer = desc.target == Target::Texture3D || view.depth == desc.depth;
            if has_every_layer && random.bool() {
                set_parameters(lab, random, &storage, story);
            }
            story[0] += &format!(", viewed as {view} from {start:?}");
            (storage.view(&view, start)?, Some(storage), start)
        } else {
            (storage, None, [0; 2])
        };
        if random.bool() {
            set_parameters(lab, random, &shared, story);
        }
        // SAFETY: the description is true, and the image keeps its storage.
        let texture = share(lab, route, |device| unsafe { device.register_texture_as(shared.name, &shared.desc) })?;
        Ok(Self { texture, shared, parent, start, model })
    }

    fn storage(&self) -> &Image {
        self.parent.as_ref().unwrap_or(&self.shared)
    }

    /// Where a level of the shared image is in the model.
    fn place(&self, level: u32) -> (usize, Range<usize>) {
        let ([width, height, depth], [first_level, first_layer]) = (self.shared.desc.level_size(level), self.start);
        let layer_bytes = (width * height) as usize * self.shared.desc.format.texel_size();
        (
            (first_level + level) as usize,
            first_layer as usize * layer_bytes..(first_layer + depth) as usize * layer_bytes,
        )
    }

    fn expected(&self, level: u32) -> &[u8] {
        let (level, bytes) = self.place(level);
        &self.model[level][bytes]
    }

    /// New texels for a level, which the model takes at once.
    fn fresh(&mut self, random: &mut Rng, level: u32) -> Vec<u8> {
        let (texels, (in_model, bytes)) = (self.shared.pattern(random.u32(..1 << 20), level), self.place(level));
        self.model[in_model][bytes].copy_from_slice(&texels);
        texels
    }

    fn call(&mut self, lab: &Lab<D>, random: &mut Rng, story: &mut Story) -> Result<()> {
        use Call::*;
        let calls = [GlWrites, GlWritesTheStorage, GlReads, GlSetsParameters, DeviceReads, DeviceUpdatesALevel];
        let calls = [&calls[..], &[DeviceWritesNothing, DeviceOverwrites, Upload, Download]].concat();
        let (call, levels) = (pick(random, &calls), 0..self.shared.desc.levels);
        let level = random.u32(levels.clone());
        story.push(format!("{call:?} {level}"));
        match call {
            GlWrites => {
                let texels = self.fresh(random, level);
                self.shared.write(level, &texels)
            }
            GlWritesTheStorage => {
                let level = random.usize(..self.model.len());
                self.model[level] = self.storage().pattern(random.u32(..1 << 20), level as u32);
                self.storage().write(level as u32, &self.model[level])
            }
            GlReads => self.check_in_gl(),
            GlSetsParameters => {
                set_parameters(lab, random, &self.shared, story);
                // NVIDIA's GL refuses another base or maximum level for a texture that its CUDA has registered.
                if self.texture.route() == Route::Registered {
                    gl_error();
                }
                Ok(())
            }
            DeviceReads => (0..).zip(lab.device_reads(&mut self.texture)?).try_for_each(|(level, found)| {
                same(format_args!("the device read level {level}"), &found, self.expected(level))
            }),
            DeviceUpdatesALevel => self.write_on_device(lab, random, level..level + 1, false),
            DeviceWritesNothing => self.write_on_device(lab, random, 0..0, false),
            DeviceOverwrites => self.write_on_device(lab, random, levels, true),
            Upload => {
                let texels = self.fresh(random, level);
                lab.call("upload", || self.texture.upload(level, &texels))
            }
            Download => {
                let mut found = vec![0xee; self.expected(level).len()];
                lab.call("download", || self.texture.download(level, &mut found))?;
                same(format_args!("the download of level {level}"), &found, self.expected(level))
            }
        }
    }

    fn write_on_device(&mut self, lab: &Lab<D>, random: &mut Rng, levels: Range<u32>, discards: bool) -> Result<()> {
        let written: Vec<_> = levels.map(|level| (level, self.fresh(random, level))).collect();
        let access = if discards { self.texture.overwrite() } else { self.texture.read_write() };
        let mut mapped = lab.call("map", || lab.device.map(access, &lab.stream))?;
        for (level, texels) in written {
            D::write(lab, &mut mapped.views().level_mut(level)?, &texels)?;
        }
        lab.call("unmap", || mapped.unmap())
    }

    fn check_in_gl(&self) -> Result<()> {
        (0..).zip(&self.model).try_for_each(|(level, bytes)| {
            same(format_args!("GL read level {level} of the storage"), &self.storage().read(level)?, bytes)
        })
    }
}

pub fn run<D: Probe>(lab: &Lab<D>, route: Route, random: &mut Rng, story: &mut Story) -> Result<()> {
    let mut subject = Subject::new(lab, route, random, story)?;
    story.push(format!("on {}", subject.texture.route()));
    (0..CALLS).try_for_each(|_| subject.call(lab, random, story))?;
    subject.check_in_gl()?;
    lab.dispose(subject.texture)
}
