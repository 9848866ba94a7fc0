//! The extension's side of the ring classes: one end of a ring whose frames each hold one texture.

use std::sync::Arc;
use std::time::{Duration, Instant};

use glshare::ffi::{Guard, Holding, Lent, Part, Patience, Receiving, Sending};
use glshare::ring::Contents;
use pyo3::prelude::*;

use crate::desc::{Desc, describe, parse};
use crate::errors::{Failure, Result};
use crate::guarded::{Freed, Guarded, call};
use crate::transfer::Copy;

/// The Python object that is sent with a frame. The `Arc` lets it be cloned without the GIL. If it is dropped without
/// the GIL, pyo3 releases it later.
type Payload = Arc<Py<PyAny>>;

/// A wait is cut into slices of this length, so that it notices Ctrl-C, or a `close` from another thread.
const SLICE: Duration = Duration::from_millis(50);

enum Role {
    Sender(Box<dyn Sending<Payload>>),
    Receiver(Box<dyn Receiving<Payload>>),
}

impl Freed for Role {}

impl Role {
    fn end(&mut self) -> &mut dyn Holding {
        match self {
            Self::Sender(sender) => &mut **sender,
            Self::Receiver(receiver) => &mut **receiver,
        }
    }

    fn texture(&mut self) -> Result<Lent<'_>> {
        Ok(self.end().lent(Part::Texture(0))?)
    }
}

fn wrong_end(what: &str) -> Failure {
    Failure::Value(format!("this end of the ring {what}"))
}

#[pyclass(frozen, module = "glshare._glshare")]
pub(crate) struct End {
    role: Guarded<Role>,
    #[pyo3(get)]
    route: String,
}

impl End {
    fn new(mut role: Role, guard: impl FnOnce(Role) -> Guard<Role>) -> Self {
        Self { route: role.end().route().to_string(), role: guard(role).into() }
    }

    pub(crate) fn sender(end: impl Sending<Payload> + 'static) -> Self {
        Self::new(Role::Sender(Box::new(end)), Guard::new)
    }

    pub(crate) fn receiver(end: impl Receiving<Payload> + 'static) -> Self {
        Self::new(Role::Receiver(Box::new(end)), Guard::new)
    }

    pub(crate) fn device_sender(end: impl Sending<Payload> + Send + 'static) -> Self {
        // SAFETY: the role holds only `end`, which is `Send`.
        Self::new(Role::Sender(Box::new(end)), |role| unsafe { Guard::for_any_thread(role) })
    }

    pub(crate) fn device_receiver(end: impl Receiving<Payload> + Send + 'static) -> Self {
        // SAFETY: the role holds only `end`, which is `Send`.
        Self::new(Role::Receiver(Box::new(end)), |role| unsafe { Guard::for_any_thread(role) })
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
            let patience = left.map_or(Patience::PartOfForever(SLICE), |left| Patience::For(left.min(SLICE)));
            let taken = self.role.with(py, |role| {
                Ok(match role {
                    Role::Sender(sender) => sender.begin(patience)?.then_some(None),
                    Role::Receiver(receiver) => receiver.receive(patience)?.cloned().map(Some),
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
        self.role.with(py, |role| match role {
            Role::Sender(sender) => Ok(sender.end(finished.then(|| Arc::new(payload)))?),
            Role::Receiver(_) => Err(wrong_end("is the receiver")),
        })
    }

    /// The description of the current draft's or frame's texture, and at GL's end its GL name.
    fn texture(&self) -> PyResult<(Desc, Option<u32>)> {
        Ok(self.role.ask(|role| {
            Ok(match role.texture()? {
                Lent::Gl(name, kind) => (describe(kind.desc()?), Some(name)),
                Lent::Device(view) => (describe(view.kind().desc()?), None),
            })
        })?)
    }

    fn copy(&self, py: Python<'_>, copy: Copy) -> PyResult<()> {
        self.role.with(py, |role| {
            let Lent::Device(view) = role.texture()? else { return Err(wrong_end("is GL's, and has no arrays")) };
            // SAFETY: the package keeps the array for as long as the copy's `home` says.
            Ok(unsafe { view.transfer(0, &copy.transfer(&view.kind().desc()?)?, view.stream()) }?)
        })
    }

    fn copy_to_gl(&self, py: Python<'_>, gl_name: u32) -> PyResult<()> {
        self.role.with(py, |role| match role {
            Role::Receiver(receiver) => Ok(receiver.copy_texture_to(0, gl_name)?),
            Role::Sender(_) => Err(wrong_end("is the sender")),
        })
    }

    fn resize(&self, py: Python<'_>, desc: Desc) -> PyResult<()> {
        self.role.with(py, |role| Ok(role.end().resize(&Contents::new().texture(parse(&desc)?))?))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || {
            self.role.close();
            Ok(())
        })
    }
}
