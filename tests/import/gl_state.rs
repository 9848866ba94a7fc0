//! The app's GL state neither alters an import nor is altered by one.

use anyhow::{Context, Result, ensure};
use glshare::import::Fourcc;
use glshare::{Format, ImageDesc};
use glshare_testkit::app::generate;
use glshare_testkit::suite::Suite;

use crate::app::{self, EglImage};
use crate::egl_images::PICTURE;
use crate::lab::{ALL_MEMORIES, Lab, ONCE, advance, on_every_device};
use crate::memory::same_bytes;
use crate::probe::Probe;
use crate::producer::{Arrangement, Producer};

pub fn add(suite: &mut Suite) {
    on_every_device!(suite, ALL_MEMORIES, awkward_state_changes_no_frame_and_is_left_as_found);
    on_every_device!(suite, ONCE, awkward_state_changes_no_egl_image_and_is_left_as_found);
}

/// The call that sets a piece of state, its first argument, the query, and an awkward and the usual value.
type Piece = (unsafe fn(u32, u32), u32, u32, [u32; 2]);

/// Settings that each spoil a careless transfer. Its objects go with the context.
struct AwkwardState(Vec<Piece>);

impl AwkwardState {
    fn new() -> Self {
        use gl::*;
        // SAFETY: neither call takes memory.
        let store: unsafe fn(u32, u32) = |name, value| unsafe { PixelStorei(name, value as i32) };
        // SAFETY: as above.
        let unit: unsafe fn(u32, u32) = |_, unit| unsafe { ActiveTexture(unit) };
        let buffer = generate(GenBuffers);
        let mut pieces: Vec<Piece> = vec![
            (unit, NONE, ACTIVE_TEXTURE, [TEXTURE3, TEXTURE0]),
            (BindTexture, TEXTURE_2D, TEXTURE_BINDING_2D, [generate(GenTextures), 0]),
            (BindBuffer, PIXEL_UNPACK_BUFFER, PIXEL_UNPACK_BUFFER_BINDING, [buffer, 0]),
            (BindBuffer, PIXEL_PACK_BUFFER, PIXEL_PACK_BUFFER_BINDING, [buffer, 0]),
            (BindBuffer, COPY_READ_BUFFER, COPY_READ_BUFFER, [buffer, 0]),
            (BindBuffer, COPY_WRITE_BUFFER, COPY_WRITE_BUFFER, [buffer, 0]),
            (BindFramebuffer, READ_FRAMEBUFFER, READ_FRAMEBUFFER_BINDING, [generate(GenFramebuffers), 0]),
        ];
        pieces.extend([PACK_ALIGNMENT, UNPACK_ALIGNMENT].map(|name| (store, name, name, [8, 4])));
        let lengths = [PACK_ROW_LENGTH, PACK_SKIP_ROWS, UNPACK_ROW_LENGTH, UNPACK_SKIP_ROWS, UNPACK_SKIP_PIXELS];
        pieces.extend(lengths.map(|name| (store, name, name, [3, 0])));
        Self(pieces)
    }

    /// Runs the call in that state, and with an error of the app's pending.
    fn around<T, E: Into<anyhow::Error>>(&self, what: &str, call: impl FnOnce() -> Result<T, E>) -> Result<T> {
        // SAFETY: no call takes memory, and GL refuses the last.
        unsafe {
            self.0.iter().for_each(|&(set, target, _, [awkward, _])| set(target, awkward));
            gl::Viewport(0, 0, -1, -1);
        }
        let (result, errors) = (call(), [app::take_error(), app::take_error()]);
        let mut changed = Vec::new();
        for &(set, target, query, [awkward, usual]) in self.0.iter().rev() {
            let mut found = 0;
            // SAFETY: the query writes one value.
            unsafe {
                gl::GetIntegerv(query, &mut found);
                set(target, usual);
            }
            changed.extend((found as u32 != awkward).then(|| format!("{query:#x} to {found}")));
        }
        ensure!(changed.is_empty(), "{what} changed GL state: {changed:?}");
        ensure!(errors == [gl::INVALID_VALUE, gl::NO_ERROR], "after {what}, GL's errors are {errors:x?}");
        result.map_err(Into::into).with_context(|| what.to_owned())
    }

    fn around_drop<T>(&self, value: T) -> Result<()> {
        self.around("the drop", || {
            drop(value);
            anyhow::Ok(())
        })
    }
}

fn awkward_state_changes_no_frame_and_is_left_as_found<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let state = AwkwardState::new();
    // The second has a pitch that GL cannot express.
    let uneven = Arrangement { pitches: [(1, 1); 2], ..Arrangement::padded(Fourcc::Bgra) };
    lab.in_every_setting(|setting| {
        [Arrangement::padded(Fourcc::Nv12), uneven].iter().try_for_each(|arrangement| {
            let producer = Producer::new(setting.kind, arrangement)?;
            let source = producer.source()?;
            let mut imported = state.around("import", || lab.import(setting, source))?;
            lab.gl_sees(&imported, 0)?;
            state.around("refresh", || advance(&producer, &mut imported, 1))?;
            state.around("a read", || lab.device_sees(&mut imported, 1))?;
            lab.gl_sees(&imported, 1)?;
            state.around("a write", || lab.device_writes(&mut imported, 2))?;
            lab.gl_sees(&imported, 2)?;
            state.around_drop(imported)
        })
    })
}

fn awkward_state_changes_no_egl_image_and_is_left_as_found<D: Probe>(lab: &Lab<D>) -> Result<()> {
    let (state, size @ [width, height]) = (AwkwardState::new(), PICTURE.size);
    let (image, desc) = (EglImage::new(lab.device.gl(), size, 4)?, ImageDesc::new_2d(width, height, Format::Rgba8));
    image.upload(&PICTURE.bytes(0));
    // SAFETY: the image is as described, and outlives the texture.
    let mut texture = state.around("import", || unsafe { lab.device.import_egl_image(image.raw, &desc) })?;
    state.around("a map", || lab.device.map(texture.read_write(), lab.stream())?.unmap())?;
    state.around_drop(texture)?;
    same_bytes(&lab.sampler.read(image.texture, gl::TEXTURE_2D, size, 4)?, &PICTURE.bytes(0))
}
