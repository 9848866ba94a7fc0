//! The extension's side of the ring classes: one end of a ring, within this process or between two.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use glshare::ffi::{Lent, Part, RingEnd, Timeout};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::desc::Contents;
use crate::errors::{Failure, Result};
use crate::guarded::{Freed, Guarded, call};
use crate::transfer::Job;

/// The most that a frame between processes can carry.
pub(crate) const PAYLOAD_BYTES: usize = 256;

/// The Python object that is sent with a frame. The `Arc` lets it be cloned without the GIL. If it is dropped without
/// the GIL, pyo3 releases it later.
type Object = Arc<Py<PyAny>>;
type Bytes = [u8; PAYLOAD_BYTES];

#[derive(Clone)]
#[allow(clippy::large_enum_variant)]
enum Payload {
    Object(Object),
    Bytes(Bytes),
}

#[allow(clippy::large_enum_variant)]
pub(crate) enum Ring {
    Local(RingEnd<Object>),
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Remote(RingEnd<Bytes>),
}

/// Runs code that is the same for either kind of payload.
macro_rules! either {
    ($ring:expr, $end:ident => $work:expr) => {
        match $ring {
            Ring::Local($end) => $work,
            Ring::Remote($end) => $work,
        }
    };
}

/// One slice of a wait: its seconds, and whether the caller has a deadline. The package has the loop.
#[derive(Clone, Copy, FromPyObject)]
struct Slice(f64, bool);

impl Slice {
    fn timeout(self) -> Timeout {
        let limit = Duration::try_from_secs_f64(self.0).unwrap_or_default();
        if self.1 { Timeout::After(limit) } else { Timeout::Interval(limit) }
    }
}

struct State {
    ring: Ring,
    /// The number of drafts that have begun. The last is open if `has_draft`.
    drafts: u64,
    has_draft: bool,
}

impl Freed for State {}

impl State {
    /// Begins a draft, in place of any that an interrupt has left open.
    fn begin(&mut self, slice: Slice) -> Result<bool> {
        self.end_draft(None)?;
        self.has_draft = either!(&mut self.ring, end => end.begin(slice.timeout()))?;
        self.drafts += u64::from(self.has_draft);
        Ok(self.has_draft)
    }

    /// Publishes the open draft with this payload, or else discards it.
    fn end_draft(&mut self, payload: Option<Payload>) -> Result<()> {
        if !std::mem::take(&mut self.has_draft) {
            return Ok(());
        }
        Ok(match (&mut self.ring, payload) {
            (Ring::Local(end), Some(Payload::Object(object))) => end.publish(object),
            (Ring::Remote(end), Some(Payload::Bytes(bytes))) => end.publish(bytes),
            (ring, _) => either!(ring, end => end.discard()),
        }?)
    }

    /// The objects of the draft or the frame: its textures, and then its buffers.
    fn objects(&self) -> Result<Vec<Lent<'_>>> {
        either!(&self.ring, end => {
            let contents = end.contents()?;
            let buffers = (0..contents.buffers().len()).map(Part::Buffer);
            (0..contents.textures().len()).map(Part::Texture).chain(buffers).map(|part| Ok(end.lent(part)?)).collect()
        })
    }

    fn copy(&self, jobs: &[Job]) -> Result<()> {
        self.objects()?.into_iter().zip(jobs).try_for_each(|(object, job)| match (object, job.transfer()?) {
            // SAFETY: the package keeps each array for as long as its job's home says.
            (Lent::Device(view), Some(transfer)) => Ok(unsafe { view.transfer(0, &transfer, view.stream()) }?),
            (Lent::Device(_), None) => Ok(()),
            (Lent::Gl(..), _) => Err(Failure::Value("this end of the ring is GL's, and has no arrays".into())),
        })
    }
}

#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct End {
    state: Guarded<State>,
    /// The current frame's payload. It is stored in the call that takes the frame, so no interrupt can part the two.
    payload: Mutex<Option<Payload>>,
    is_local: bool,
    #[pyo3(get)]
    is_gl: bool,
    #[pyo3(get)]
    is_sender: bool,
    #[pyo3(get)]
    route: String,
}

impl End {
    pub(crate) fn new(ring: Ring, is_gl: bool) -> Self {
        let (route, is_sender) = either!(&ring, end => (end.route().to_string(), end.is_sender()));
        let is_local = matches!(ring, Ring::Local(_));
        let state = Guarded::new(State { ring, drafts: 0, has_draft: false });
        Self { state, payload: Mutex::new(None), is_local, is_gl, is_sender, route }
    }

    /// Between processes, the payload must be bytes that fit. They are padded with zeros.
    fn payload_of(&self, given: Bound<'_, PyAny>) -> PyResult<Payload> {
        if self.is_local {
            return Ok(Payload::Object(Arc::new(given.unbind())));
        }
        let mut bytes = [0; PAYLOAD_BYTES];
        bytes.iter_mut().zip(given.extract::<&[u8]>()?).for_each(|(to, from)| *to = *from);
        Ok(Payload::Bytes(bytes))
    }
}

#[pymethods]
impl End {
    /// Moves a receiver on to a new frame, unless none comes in time.
    fn advance(&self, py: Python<'_>, slice: Slice) -> PyResult<bool> {
        let new = self.state.with(py, |state| {
            Ok(match &mut state.ring {
                Ring::Local(end) => end.advance(slice.timeout())?.cloned().map(Payload::Object),
                Ring::Remote(end) => end.advance(slice.timeout())?.copied().map(Payload::Bytes),
            })
        })?;
        let Some(new) = new else { return Ok(false) };
        // The old payload's finalizer may use this end, so it runs after the lock has been released.
        let _old = self.payload.lock().unwrap_or_else(PoisonError::into_inner).replace(new);
        Ok(true)
    }

    fn payload(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        let payload = self.payload.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Some(match payload? {
            Payload::Object(object) => object.clone_ref(py),
            Payload::Bytes(bytes) => PyBytes::new(py, &bytes).into_any().unbind(),
        })
    }

    /// Begins a draft and returns its number, unless no slot is free in time.
    fn begin(&self, py: Python<'_>, slice: Slice) -> PyResult<Option<u64>> {
        self.state.with(py, |state| Ok(state.begin(slice)?.then_some(state.drafts)))
    }

    /// Publishes a draft with this payload, or discards it if that is `None`.
    fn end_draft(&self, py: Python<'_>, number: u64, payload: Option<Bound<'_, PyAny>>) -> PyResult<()> {
        let payload = payload.map(|given| self.payload_of(given)).transpose()?;
        self.state.with(py, |state| match (state.has_draft && state.drafts == number, payload) {
            (true, payload) => state.end_draft(payload),
            (false, None) => Ok(()),
            (false, Some(_)) => {
                Err(Failure::Value("another `draw` began before this one ended, and took its place".into()))
            }
        })
    }

    /// Fills a free slot and publishes it. Returns false if none is free in time, or if it holds other contents.
    fn send(&self, contents: &Contents, jobs: Vec<Job>, payload: Bound<'_, PyAny>, slice: Slice) -> PyResult<bool> {
        let (py, payload) = (payload.py(), self.payload_of(payload)?);
        self.state.with(py, |state| {
            let fits = state.begin(slice)? && *either!(&state.ring, end => end.contents())? == contents.0;
            let filled = if fits { state.copy(&jobs) } else { Ok(()) };
            let ended = state.end_draft((fits && filled.is_ok()).then_some(payload));
            filled.and(ended).map(|()| fits)
        })
    }

    /// Does one job for each object of the draft or the frame.
    fn copy(&self, py: Python<'_>, jobs: Vec<Job>) -> PyResult<()> {
        self.state.with(py, |state| state.copy(&jobs))
    }

    fn gl_names(&self) -> PyResult<Vec<u32>> {
        let name = |object: Lent<'_>| if let Lent::Gl(name, _) = object { Some(name) } else { None };
        Ok(self.state.ask(|state| Ok(state.objects()?.into_iter().filter_map(name).collect()))?)
    }

    fn copy_to_gl(&self, py: Python<'_>, index: usize, gl_name: u32) -> PyResult<()> {
        self.state.with(py, |state| Ok(either!(&state.ring, end => end.copy_texture_to(index, gl_name))?))
    }

    fn resize(&self, py: Python<'_>, contents: &Contents) -> PyResult<()> {
        self.state.with(py, |state| Ok(either!(&mut state.ring, end => end.resize(&contents.0))?))
    }

    fn check_open(&self) -> PyResult<()> {
        Ok(self.state.check_open(std::process::id())?)
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || {
            self.state.close();
            Ok(())
        })
    }
}
