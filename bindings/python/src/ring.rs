//! The extension's side of the ring classes: one end of a ring whose frames each hold one texture.

use std::sync::Arc;
use std::time::{Duration, Instant};

use glshare::ffi::{Lent, Part, RingEnd, Timeout};
use glshare::ring::Contents;
use pyo3::prelude::*;

use crate::desc::{Desc, describe, parse};
use crate::errors::Failure;
use crate::guarded::{Freed, Guarded, call};
use crate::transfer::Copy;

/// The Python object that is sent with a frame. The `Arc` lets it be cloned without the GIL. If it is dropped without
/// the GIL, pyo3 releases it later.
type Payload = Arc<Py<PyAny>>;

/// A wait is cut into slices of this length, so that it notices Ctrl-C, or a `close` from another thread.
const SLICE: Duration = Duration::from_millis(50);

impl Freed for RingEnd<Payload> {}

#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct End {
    end: Guarded<RingEnd<Payload>>,
    #[pyo3(get)]
    route: String,
}

impl End {
    pub(crate) fn new(end: RingEnd<Payload>) -> Self {
        Self { route: end.route().to_string(), end: Guarded::new(end) }
    }
}

#[pymethods]
impl End {
    /// Begins a draft on a sender, or moves a receiver on to a new frame. Returns `None` on a timeout. Otherwise it
    /// returns a tuple of one item: the frame's payload, or `None` for a draft.
    fn take(&self, py: Python<'_>, timeout: Option<Duration>) -> PyResult<Option<(Py<PyAny>,)>> {
        let start = Instant::now();
        loop {
            let left = timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
            let slice = left.map_or(Timeout::Interval(SLICE), |left| Timeout::After(left.min(SLICE)));
            let taken = self.end.with(py, |end| {
                Ok(if end.is_sender() {
                    end.begin(slice)?.then_some(None)
                } else {
                    end.advance(slice)?.cloned().map(Some)
                })
            })?;
            if taken.is_some() || left.is_some_and(|left| left <= SLICE) {
                return Ok(taken.map(|payload| (payload.map_or_else(|| py.None(), |payload| payload.clone_ref(py)),)));
            }
            py.check_signals()?;
        }
    }

    /// Ends the draft, and publishes it if `finished`.
    fn end_draft(&self, py: Python<'_>, finished: bool, payload: Py<PyAny>) -> PyResult<()> {
        self.end.with(py, |end| Ok(if finished { end.publish(Arc::new(payload)) } else { end.discard() }?))
    }

    /// The description of the current draft's or frame's texture, and at GL's end its GL name.
    fn texture(&self) -> PyResult<(Desc, Option<u32>)> {
        Ok(self.end.ask(|end| {
            Ok(match end.lent(Part::Texture(0))? {
                Lent::Gl(name, kind) => (describe(kind.desc()?), Some(name)),
                Lent::Device(view) => (describe(view.kind().desc()?), None),
            })
        })?)
    }

    fn copy(&self, py: Python<'_>, copy: Copy) -> PyResult<()> {
        self.end.with(py, |end| {
            let Lent::Device(view) = end.lent(Part::Texture(0))? else {
                return Err(Failure::Value("this end of the ring is GL's, and has no arrays".into()));
            };
            // SAFETY: the package keeps the array for as long as the copy's `home` says.
            Ok(unsafe { view.transfer(0, &copy.transfer(&view.kind().desc()?)?, view.stream()) }?)
        })
    }

    fn copy_to_gl(&self, py: Python<'_>, gl_name: u32) -> PyResult<()> {
        self.end.with(py, |end| Ok(end.copy_texture_to(0, gl_name)?))
    }

    fn resize(&self, py: Python<'_>, desc: Desc) -> PyResult<()> {
        self.end.with(py, |end| Ok(end.resize(&Contents::new().texture(parse(&desc)?))?))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || {
            self.end.close();
            Ok(())
        })
    }
}
