//! Buffers and parts of them: the library's, and the app's own with any usage or storage flags, mapped by the app or not.

use std::ops::Range;

use anyhow::{Result, ensure};
use fastrand::Rng;
use glshare::{Buffer, Route};

use super::{CALLS, Story, part_of, pick, share};
use crate::objects::support::{AppBuffer, Lab, Probe, same};

const USAGES: [u32; 9] = {
    use gl::*;
    [
        STREAM_DRAW,
        STREAM_READ,
        STREAM_COPY,
        STATIC_DRAW,
        STATIC_READ,
        STATIC_COPY,
        DYNAMIC_DRAW,
        DYNAMIC_READ,
        DYNAMIC_COPY,
    ]
};
const READ_OR_WRITE: u32 = gl::MAP_READ_BIT | gl::MAP_WRITE_BIT;
const MAP_FLAGS: u32 = READ_OR_WRITE | gl::MAP_PERSISTENT_BIT | gl::MAP_COHERENT_BIT;

#[derive(Clone, Copy, Debug)]
enum Call {
    GlCopiesIn,
    GlCopiesOut,
    GlUploads,
    AppReadsItsMapping,
    AppWritesItsMapping,
    DeviceReads,
    DeviceUpdates,
    DeviceOverwrites,
    Upload,
    Download,
}

/// The shared buffer, and what all of the GL buffer should hold.
struct Subject<D: Probe> {
    buffer: Buffer<u32, D>,
    _own: Option<AppBuffer>,
    shared: Range<usize>,
    /// What the storage allows, as `glBufferStorage` takes it.
    flags: u32,
    /// The app's persistent mapping of the whole buffer.
    mapping: Option<*mut u32>,
    model: Vec<u32>,
    /// Whether the app has given GL a write of its own since the library's last call.
    app_has_written: bool,
}

/// Any set of flags that `glBufferStorage` accepts.
fn random_flags(random: &mut Rng) -> u32 {
    loop {
        let flags = random.u32(..) & (MAP_FLAGS | gl::DYNAMIC_STORAGE_BIT | gl::CLIENT_STORAGE_BIT);
        let needs = |flag, any_of| flags & flag == 0 || flags & any_of != 0;
        if needs(gl::MAP_PERSISTENT_BIT, READ_OR_WRITE) && needs(gl::MAP_COHERENT_BIT, gl::MAP_PERSISTENT_BIT) {
            return flags;
        }
    }
}

fn map(name: u32, len: usize, flags: u32) -> Result<*mut u32> {
    // SAFETY: no call takes memory.
    let start = unsafe {
        gl::BindBuffer(gl::ARRAY_BUFFER, name);
        gl::MapBufferRange(gl::ARRAY_BUFFER, 0, 4 * len as isize, flags)
    };
    ensure!(!start.is_null(), "GL cannot map the test's buffer");
    Ok(start.cast())
}

impl<D: Probe> Subject<D> {
    fn new(lab: &Lab<D>, route: Route, random: &mut Rng, story: &mut Story) -> Result<Self> {
        let most = pick(random, &[8, 3000, 3000, 70_000]);
        let len = random.usize(1..=most);
        if random.u8(..5) == 0 {
            story.push(format!("{len} words of the library's"));
            let buffer = share(lab, route, |device| device.create_buffer(len))?;
            let (shared, model) = (0..len, vec![0; len]);
            return Ok(Self { buffer, _own: None, shared, flags: 0, mapping: None, model, app_has_written: false });
        }

        let (own, model) = (AppBuffer::new(&[]), (0..len).map(|_| random.u32(..)).collect::<Vec<_>>());
        let is_immutable = !lab.features.es && lab.features.has("GL_ARB_buffer_storage") && random.u8(..4) > 0;
        let flags = if is_immutable { random_flags(random) } else { READ_OR_WRITE | gl::DYNAMIC_STORAGE_BIT };
        let (bytes, words, usage) = (4 * len as isize, model.as_ptr().cast(), pick(random, &USAGES));
        // SAFETY: the buffer is bound, and the call reads the model.
        unsafe {
            match is_immutable {
                true => gl::BufferStorage(gl::ARRAY_BUFFER, bytes, words, flags),
                false => gl::BufferData(gl::ARRAY_BUFFER, bytes, words, usage),
            }
        }
        let stays_mapped = flags & gl::MAP_PERSISTENT_BIT != 0 && random.bool();
        let mapping = stays_mapped.then(|| map(own.0, len, flags & MAP_FLAGS)).transpose()?;
        let shared = if random.bool() { 0..len } else { part_of(random, len) };
        let storage = if is_immutable { format!("flags {flags:#x}") } else { format!("usage {usage:#x}") };
        story.push(format!("{storage}{}", if stays_mapped { ", mapped" } else { "" }));
        story.push(format!("words {shared:?} of {len}"));
        // SAFETY: the buffer keeps its storage, and is dropped later.
        let register = |device: &D| unsafe { device.register_buffer_range(own.0, 4 * shared.start..4 * shared.end) };
        let buffer = share(lab, route, register)?;
        Ok(Self { buffer, _own: Some(own), shared, flags, mapping, model, app_has_written: false })
    }

    /// New words for a part of the GL buffer, which the model takes at once.
    fn fresh(&mut self, random: &mut Rng, part: Range<usize>) -> Vec<u32> {
        self.model[part.clone()].fill_with(|| random.u32(..));
        self.model[part].to_vec()
    }

    /// Runs `work` on the app's mapping, with the barriers and waits that GL asks of an app.
    fn through_mapping<T>(&self, access: u32, work: impl FnOnce(&mut [u32]) -> T) -> Result<T> {
        let (name, len) = (self.buffer.gl_name(), self.model.len());
        // SAFETY: the mapping holds `len` words and allows the access, and GL is idle while it is used.
        unsafe {
            let Some(start) = self.mapping else {
                let result = work(std::slice::from_raw_parts_mut(map(name, len, access)?, len));
                gl::UnmapBuffer(gl::ARRAY_BUFFER);
                return Ok(result);
            };
            gl::MemoryBarrier(gl::CLIENT_MAPPED_BUFFER_BARRIER_BIT);
            gl::Finish();
            let result = work(std::slice::from_raw_parts_mut(start, len));
            gl::MemoryBarrier(gl::CLIENT_MAPPED_BUFFER_BARRIER_BIT);
            Ok(result)
        }
    }

    fn call(&mut self, lab: &Lab<D>, random: &mut Rng, story: &mut Story) -> Result<()> {
        use Call::*;
        let mut calls = vec![GlCopiesIn, GlCopiesOut, DeviceReads, DeviceUpdates, DeviceOverwrites, Upload, Download];
        let optional = [(GlUploads, gl::DYNAMIC_STORAGE_BIT), (AppReadsItsMapping, gl::MAP_READ_BIT)];
        let optional = optional.into_iter().chain([(AppWritesItsMapping, gl::MAP_WRITE_BIT)]);
        calls.extend(optional.filter(|(_, flag)| self.flags & flag != 0).map(|(call, _)| call));
        let (call, part) = (pick(random, &calls), part_of(random, self.model.len()));
        let (name, shared) = (self.buffer.gl_name(), self.shared.clone());
        story.push(format!("{call:?}"));
        // NVIDIA's GL can let an upload overtake the app's own last write. The library is not called between the two,
        // so it is the app that has to wait.
        if matches!(call, GlUploads) && self.app_has_written {
            // SAFETY: the call takes no arguments.
            unsafe { gl::Finish() };
        }
        self.app_has_written = match call {
            GlCopiesIn | GlUploads => true,
            GlCopiesOut | AppReadsItsMapping | AppWritesItsMapping => self.app_has_written,
            DeviceReads | DeviceUpdates | DeviceOverwrites | Upload | Download => false,
        };
        match call {
            GlCopiesIn => AppBuffer::write_at(name, part.start, &self.fresh(random, part)),
            GlCopiesOut => self.check_in_gl(),
            GlUploads => {
                let (offset, words) = (4 * part.start as isize, self.fresh(random, part));
                // SAFETY: the call reads the words.
                unsafe {
                    gl::BindBuffer(gl::ARRAY_BUFFER, name);
                    gl::BufferSubData(gl::ARRAY_BUFFER, offset, 4 * words.len() as isize, words.as_ptr().cast());
                }
                Ok(())
            }
            AppReadsItsMapping => {
                self.through_mapping(gl::MAP_READ_BIT, |words| same("the app's mapping", words, &self.model))?
            }
            AppWritesItsMapping => {
                let written = self.fresh(random, part.clone());
                self.through_mapping(gl::MAP_WRITE_BIT, |words| words[part].copy_from_slice(&written))
            }
            DeviceReads => {
                let access = self.buffer.read();
                let mut mapped = lab.call("map", || lab.device.map(access, &lab.stream))?;
                same("the device read", &D::read_words(lab, &mapped.views(), 0..shared.len())?, &self.model[shared])?;
                lab.call("unmap", || mapped.unmap())
            }
            DeviceUpdates | DeviceOverwrites => {
                let discards = matches!(call, DeviceOverwrites);
                let part = if discards { 0..shared.len() } else { part_of(random, shared.len()) };
                let words = self.fresh(random, shared.start + part.start..shared.start + part.end);
                let access = if discards { self.buffer.overwrite() } else { self.buffer.read_write() };
                let mut mapped = lab.call("map", || lab.device.map(access, &lab.stream))?;
                D::write_words(lab, &mut mapped.views(), part.start, &words)?;
                lab.call("unmap", || mapped.unmap())
            }
            Upload => {
                let words = self.fresh(random, shared);
                lab.call("upload", || self.buffer.upload(&words))
            }
            Download => {
                let mut words = vec![0; shared.len()];
                lab.call("download", || self.buffer.download(&mut words))?;
                same("the download", &words, &self.model[shared])
            }
        }
    }

    fn check_in_gl(&self) -> Result<()> {
        same("GL read", &AppBuffer::read(self.buffer.gl_name(), self.model.len())?, &self.model)
    }
}

pub fn run<D: Probe>(lab: &Lab<D>, route: Route, random: &mut Rng, story: &mut Story) -> Result<()> {
    let mut subject = Subject::new(lab, route, random, story)?;
    story.push(format!("on {}", subject.buffer.route()));
    (0..CALLS).try_for_each(|_| subject.call(lab, random, story))?;
    subject.check_in_gl()?;
    lab.dispose(subject.buffer)
}
