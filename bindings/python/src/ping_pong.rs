//! The extension's side of `glshare.PingPong`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use glshare::ffi::{self, Access, AnyDevice, Kind};
use glshare::{Burst, Keep};
use pyo3::prelude::*;

use crate::errors::{Result, error};
use crate::guarded::{Guarded, call};
use crate::lent::{Lender, Lent, Owner, Shared};
use crate::mapping::{accesses, release};
use crate::object::Object;
use crate::transfer::{self, Job, Stream};

/// The depth, the frames in a burst unless they follow the loop's pace, and the steps in a frame.
pub(crate) type Settings = (usize, Option<usize>, usize);

#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct PingPong {
    frames: Arc<Guarded<Lender<ffi::PingPong>>>,
    objects_in_a_frame: usize,
    /// An advance lets go of `frames` while its step runs, so this keeps a second one from joining in.
    is_advancing: AtomicBool,
    #[pyo3(get)]
    route: String,
}

impl PingPong {
    pub(crate) fn new(device: &AnyDevice, kinds: &[Kind], (depth, burst, steps): Settings) -> Result<Self> {
        let mut frames = ffi::PingPong::new(device, kinds, depth)?;
        frames.configure(burst.map_or_else(Burst::default, Burst::Frames), steps)?;
        let route = frames.front(0)?.route().to_string();
        let frames = Arc::new(Guarded::new(Lender::new(device, frames, None)));
        Ok(Self { frames, objects_in_a_frame: kinds.len(), is_advancing: AtomicBool::new(false), route })
    }

    /// Works towards the next front, and returns whether a step is due.
    fn next_step(&self, others: &[Shared], accesses: &[Access], stream: usize) -> Result<bool> {
        self.frames.ask(|Lender { value: frames, device, .. }| {
            Guarded::ask_all(others, |others| {
                let others = others.into_iter().map(|it| &mut it.value).zip(accesses.iter().copied());
                // SAFETY: the package keeps the stream until the advance is over.
                Ok(frames.advance(unsafe { device.stream(stream) }, others)?)
            })
        })
    }

    /// Ends an advance that has failed, unless the failure has ended it.
    fn cancel(&self, others: &[Shared]) -> Result<()> {
        let was_in_step = self.frames.ask(|it| Ok(it.value.is_in_step() && it.value.cancel().is_ok()))?;
        if was_in_step { release(others) } else { Ok(()) }
    }
}

fn in_a_step(py: Python<'_>) -> PyErr {
    error(py, "StillMapped", "the ping-pong is in a step: make this call after `advance` has returned".into())
}

#[pymethods]
impl PingPong {
    fn gl_names(&self) -> PyResult<Vec<u32>> {
        let names = 0..self.objects_in_a_frame;
        Ok(self.frames.ask(|it| names.map(|index| Ok(it.value.front(index)?.gl_name())).collect())?)
    }

    fn lend(&self, index: usize, is_next: bool) -> Lent {
        Lent(Owner::Step(self.frames.clone(), index, is_next))
    }

    fn check_between_steps(&self, py: Python<'_>) -> PyResult<()> {
        if self.is_advancing.load(Ordering::Relaxed) { Err(in_a_step(py)) } else { Ok(()) }
    }

    /// Calls `step` for each step that is due. The loop is here so that no interrupt can leave a step open.
    fn advance(
        &self,
        step: &Bound<'_, PyAny>,
        others: Vec<Py<Object>>,
        modes: Vec<String>,
        stream: usize,
    ) -> PyResult<()> {
        let (py, others, accesses) = (step.py(), Object::shared_of(&others), accesses(&modes)?);
        if self.is_advancing.swap(true, Ordering::Acquire) {
            return Err(in_a_step(py));
        }
        let run = || {
            while call(py, || self.next_step(&others, &accesses, stream))? {
                step.call0()?;
            }
            Ok(())
        };
        // The first failure is the one to report.
        let ended = run().inspect_err(|_| _ = call(py, || self.cancel(&others)));
        self.is_advancing.store(false, Ordering::Release);
        ended
    }

    fn fit(&self, py: Python<'_>, width: u32, height: u32, keep: bool) -> PyResult<bool> {
        self.check_between_steps(py)?;
        let keep = if keep { Keep::Picture } else { Keep::Nothing };
        self.frames.with(py, |it| Ok(it.value.fit(width, height, keep)?))
    }

    /// Does one job for each of the front's objects.
    fn copy(&self, py: Python<'_>, jobs: Vec<Job>, writes: bool, stream: Stream) -> PyResult<()> {
        self.check_between_steps(py)?;
        self.frames.with(py, |Lender { value: frames, device, .. }| {
            transfer::run_all(device, frames.whole_front(writes)?.iter_mut().collect(), &jobs, stream)
        })
    }
}
