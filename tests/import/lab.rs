//! What a case is given, and how it is added for every device and kind of memory.

use std::sync::OnceLock;

use anyhow::{Context as _, Result, ensure};
use glshare::import::{Fourcc, Imported, Source};
use glshare::{ErrorKind, Route, Routing};
use glshare_testkit::context::Context;
use glshare_testkit::logs;
use glshare_testkit::rig::Worker;
use glshare_testkit::suite::{Suite, only_if};
use log::LevelFilter;

use crate::app::{self, Sampler};
use crate::memory::{DMA_HEAP, UDMABUF, can_open, same_bytes};
use crate::probe::Probe;
use crate::producer::{Kind, Part, Producer};

pub const DMA_BUF_IMPORT: &str = "EGL_EXT_image_dma_buf_import";

/// With `1`, a run without dma-buf import fails. With `kernel`, so does one without the kernel's own buffers.
pub fn required_dma_bufs() -> String {
    std::env::var("GLSHARE_REQUIRE_DMA_BUF").unwrap_or_default()
}

#[derive(Clone, Copy)]
pub enum Memories {
    /// The case chooses its own.
    Any,
    Ordinary,
    DmaBufs,
}

impl Memories {
    fn kinds(self) -> Result<Vec<Kind>> {
        let Self::DmaBufs = self else { return Ok(vec![Kind::Heap, Kind::Memfd, Kind::UnsealedMemfd]) };
        static IMPORTS: OnceLock<bool> = OnceLock::new();
        if IMPORTS.get().is_none() {
            let Context { gl, .. } = &Context::from_environment()?;
            _ = IMPORTS.set(app::has_egl_extension(gl, DMA_BUF_IMPORT) && (can_open(UDMABUF) || app::is_software(gl)));
        }
        let (imports, required, has_heap) = (*IMPORTS.wait(), required_dma_bufs(), can_open(DMA_HEAP));
        ensure!(imports || required.is_empty(), "dma-bufs are required, but there is none that this GL imports");
        ensure!(required != "kernel" || can_open(UDMABUF) && has_heap, "{UDMABUF} and {DMA_HEAP} are required");
        only_if(imports, "an EGL that imports dma-bufs, and llvmpipe or /dev/udmabuf")?;
        Ok([Kind::DmaBuf].into_iter().chain(has_heap.then_some(Kind::DmaHeap)).collect())
    }
}

/// A kind of memory, and what the caller says when it imports that.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub kind: Kind,
    pub routing: Routing,
    pub synchronised: bool,
}

/// The fields are dropped in this order.
pub struct Lab<D: Probe> {
    pub worker: D::Worker,
    pub device: D,
    pub sampler: Sampler,
    pub kinds: Vec<Kind>,
    _context: Context,
}

impl<D: Probe> Lab<D> {
    pub fn add(suite: &mut Suite, name: &str, memories: Memories, case: fn(&Self) -> Result<()>) {
        let suffix = match memories {
            Memories::Any => "",
            Memories::Ordinary => "::memory",
            Memories::DmaBufs => "::dma_buf",
        };
        suite.add(format!("{name}::{}{suffix}", D::NAME), move || {
            let (result, log) = logs::capture(LevelFilter::Info, || case(&Self::open(memories)?));
            result.with_context(|| format!("The library logged:\n{log}"))
        });
    }

    pub fn open(memories: Memories) -> Result<Self> {
        let (kinds, context) = (memories.kinds()?, Context::from_environment()?);
        let device = D::open(&context.gl).map_err(|error| match error.kind() {
            ErrorKind::NoDriver | ErrorKind::Unsupported => anyhow::Error::from(D::skip(&error)),
            _ => error.into(),
        })?;
        Ok(Self { worker: device.worker()?, device, sampler: Sampler::new(&context.gl), kinds, _context: context })
    }

    pub fn stream(&self) -> &D::Stream {
        self.worker.stream()
    }

    /// Between them they take every way that this machine has into the case's kinds of memory.
    pub fn settings(&self) -> Vec<Setting> {
        let of = |&kind| {
            let setting = |routing, synchronised| Setting { kind, routing, synchronised };
            let has_a_choice = kind != Kind::UnsealedMemfd;
            let promised =
                (has_a_choice && kind != Kind::Heap && D::NAME == "host").then(|| setting(Routing::Auto, true));
            let staged = has_a_choice.then(|| setting(Routing::Only(Route::Staged), false));
            [Some(setting(Routing::Auto, false)), promised, staged].into_iter().flatten()
        };
        self.kinds.iter().flat_map(of).collect()
    }

    pub fn in_every_setting(&self, mut work: impl FnMut(Setting) -> Result<()>) -> Result<()> {
        self.settings().into_iter().try_for_each(|setting| work(setting).with_context(|| format!("{setting:?}")))
    }

    pub fn import(&self, setting: Setting, source: Source) -> glshare::Result<Imported<D>> {
        // SAFETY: a producer is on the test's own thread, and waits for `finish`.
        let source = if setting.synchronised { unsafe { source.assume_synchronized() } } else { source };
        self.device.with_routing(setting.routing).import(source)
    }

    pub fn gl_sees(&self, imported: &Imported<D>, frame: u64) -> Result<()> {
        let (fourcc, parts) = (imported.desc().fourcc, Part::all(imported.desc()));
        only_if(imported.textures().len() == parts.len(), "an EGL that takes a frame's planes one by one")?;
        for (part, texture) in parts.into_iter().zip(imported.textures()) {
            let mut expected = part.bytes(frame);
            if matches!(fourcc, Fourcc::Bgra | Fourcc::Bgrx) {
                expected.chunks_mut(4).for_each(|texel| texel.swap(0, 2));
            }
            if matches!(fourcc, Fourcc::Rgbx | Fourcc::Bgrx) {
                expected.chunks_mut(4).for_each(|texel| texel[3] = 255);
            }
            same_bytes(&self.sampler.read(texture.name, texture.target, part.size, part.channels)?, &expected)
                .with_context(|| format!("GL does not see frame {frame} in {texture:?} of {imported:?}"))?;
        }
        Ok(())
    }

    pub fn device_sees(&self, imported: &mut Imported<D>, frame: u64) -> Result<()> {
        let mut mapped = self.device.map(imported.read(), self.stream())?;
        let bytes = D::read(&mapped.views(), self.stream())?;
        mapped.unmap()?;
        let mut planes = Part::all(imported.desc()).into_iter().zip(&imported.desc().planes);
        planes
            .try_for_each(|(part, &plane)| part.check(plane, &bytes, frame))
            .with_context(|| format!("in the view of {imported:?}"))
    }

    pub fn both_see(&self, imported: &mut Imported<D>, frame: u64) -> Result<()> {
        self.gl_sees(imported, frame).and_then(|()| self.device_sees(imported, frame))
    }

    /// Has the device write a frame's rows, and leave the other bytes as they are.
    pub fn device_writes(&self, imported: &mut Imported<D>, frame: u64) -> Result<()> {
        let desc = imported.desc().clone();
        let mut mapped = self.device.map(imported.read_write(), self.stream())?;
        let mut view = mapped.views();
        let mut bytes = D::read(&view, self.stream())?;
        Part::all(&desc).into_iter().zip(desc.planes).for_each(|(part, plane)| part.put(plane, &mut bytes, frame));
        D::write(&mut view, &bytes, self.stream())?;
        Ok(mapped.unmap()?)
    }
}

/// Hands the memory back to its producer for the next frame.
pub fn advance<D: Probe>(producer: &Producer, imported: &mut Imported<D>, frame: u64) -> Result<()> {
    imported.finish()?;
    producer.write(frame)?;
    Ok(imported.refresh()?)
}

/// Adds cases, `fn case<D: Probe>(lab: &Lab<D>) -> Result<()>`, for every device and each of these [`Memories`].
macro_rules! on_every_device {
    ($suite:expr, $memories:expr, $($case:ident),+ $(,)?) => {$(
        for memories in $memories {
            let name = glshare_testkit::case_name!($case);
            Lab::<glshare::Host>::add($suite, name, memories, $case);
            Lab::<glshare::Cuda>::add($suite, name, memories, $case);
            Lab::<glshare::OpenCl>::add($suite, name, memories, $case);
        }
    )+};
}
pub(crate) use on_every_device;

pub const ONCE: [Memories; 1] = [Memories::Any];
pub const DMA_BUFS: [Memories; 1] = [Memories::DmaBufs];
pub const ALL_MEMORIES: [Memories; 2] = [Memories::Ordinary, Memories::DmaBufs];
