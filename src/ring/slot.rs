//! A slot as it travels between the two ends: everything of it but its GL objects.

use std::sync::Arc;

use super::Contents;
use crate::backend::{Api, Owned, Queue, Resident};
use crate::route::external::{DeviceHalf, Ticket};
use crate::types::error::{Result, error, report};

/// What the device has of a slot.
struct Opened {
    residents: Vec<Resident>,
    /// Which residents a draft's views have lent.
    lent: Vec<bool>,
    baton: Option<DeviceHalf>,
    /// The end of the device's last use.
    done: Owned,
}

pub struct Slot {
    /// GL's end finds the slot's GL objects by this pointer, and keeps them for as long as a slot has it.
    pub(super) contents: Arc<Contents>,
    /// The number of resizes before it was made.
    pub(super) generation: u64,
    /// GL must not take it before the device's last use is done. See `DeviceHalf::take`.
    pub(super) must_finish: bool,
    /// Its place in a ring between processes.
    #[cfg_attr(not(import), allow(dead_code))]
    pub(crate) index: usize,
    ticket: Option<Ticket>,
    opened: Option<Opened>,
    api: Api,
}

impl Slot {
    /// With a ticket the slot is GL's own memory, which GL has given up; without one it is the device's.
    pub(crate) fn new(api: &Api, contents: Arc<Contents>, generation: u64, ticket: Option<Ticket>) -> Box<Self> {
        Box::new(Self { contents, generation, must_finish: false, index: 0, ticket, opened: None, api: api.clone() })
    }

    /// Makes the device's side, if there is none. That is left to the first use, since the device's calls may wait for
    /// its kernels, and GL's thread must not when it resizes.
    pub(crate) fn open(&mut self, queue: Queue) -> Result<()> {
        if self.opened.is_some() {
            return Ok(());
        }
        let (baton, residents) = match &self.ticket {
            Some(ticket) => ticket.open(&self.api).map(|(baton, residents)| (Some(baton), residents))?,
            None => {
                let allocate = |shape| Resident::allocate(&self.api, shape, queue);
                (None, self.contents.shapes().into_iter().map(allocate).collect::<Result<_>>()?)
            }
        };
        self.set_opened(residents, baton)
    }

    /// A slot whose device's side has been made already.
    #[cfg(import)]
    pub(crate) fn over(
        api: &Api,
        contents: Arc<Contents>,
        residents: Vec<Resident>,
        baton: Option<DeviceHalf>,
    ) -> Result<Box<Self>> {
        let mut slot = Self::new(api, contents, 0, None);
        slot.set_opened(residents, baton).map(|()| slot)
    }

    fn set_opened(&mut self, residents: Vec<Resident>, baton: Option<DeviceHalf>) -> Result<()> {
        let done = Owned::new(&self.api, self.api.create_event()?);
        self.opened = Some(Opened { lent: vec![false; residents.len()], residents, baton, done });
        self.ticket = None;
        Ok(())
    }

    pub(super) fn is_open(&self) -> bool {
        self.opened.is_some()
    }

    pub(crate) fn residents(&self) -> &[Resident] {
        self.opened.as_ref().map_or(&[], |opened| &opened.residents)
    }

    pub(super) fn resident(&self, place: usize) -> Result<&Resident> {
        self.residents().get(place).ok_or_else(|| error!(InvalidArgument, "the frame has no object {place}"))
    }

    /// The residents, with none lent yet.
    pub(super) fn lend(&mut self) -> (&[Resident], &mut [bool]) {
        let Some(opened) = &mut self.opened else { return Default::default() };
        opened.lent.fill(false);
        (&opened.residents, &mut opened.lent)
    }

    /// Whether the device has finished its last use.
    pub(super) fn is_done(&self) -> Result<bool> {
        self.opened.as_ref().map_or(Ok(true), |opened| self.api.is_reached(opened.done.handle))
    }

    /// Starts a use by the device. The slot must be open.
    pub(super) fn begin(&mut self, queue: Queue) -> Result<()> {
        let Some(baton) = self.opened.as_ref().and_then(|opened| opened.baton.as_ref()) else { return Ok(()) };
        self.must_finish = baton.take(queue)?;
        baton.own(true, queue)
    }

    /// Ends a use by the device. Even after a failure, the next use is ordered after this one.
    pub(super) fn end(&self, queue: Queue) -> Result<()> {
        let Some(opened) = &self.opened else { return Ok(()) };
        let end = || {
            self.api.check_queue(queue)?;
            opened.residents.iter().try_for_each(|resident| resident.order_use(true))?;
            if let Some(baton) = &opened.baton {
                baton.own(false, queue)?;
                baton.give(queue)?;
            }
            self.api.record(opened.done.handle, queue)
        };
        end().inspect_err(|_| report("waiting in place of a failed signal", self.api.finish(None)))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(opened) = &self.opened {
            let finished = self.api.finish_event(opened.done.handle).or_else(|_| self.api.finish(None));
            report("waiting for a slot's last use", finished);
        }
    }
}
