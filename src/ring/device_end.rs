//! The device's end of a ring.

use super::channel::Channel;
use super::end::End;
use super::slot::Slot;
use crate::backend::{Api, Queue};
use crate::device::Device;
use crate::types::error::Result;
use crate::types::sealed::TOKEN;

pub struct DeviceEnd<D: Device> {
    api: Api,
    pub(super) stream: D::Stream,
}

impl<D: Device> DeviceEnd<D> {
    pub(crate) fn new(api: &Api, stream: &D::Stream) -> Result<Self> {
        let this = Self { api: api.clone(), stream: stream.clone() };
        this.api.check_queue(this.queue())?;
        this.api.check_movable(this.queue())?;
        Ok(this)
    }

    fn queue(&self) -> Queue {
        D::queue(&self.stream, TOKEN)
    }
}

impl<D: Device> End for DeviceEnd<D> {
    fn enter<P>(&mut self, channel: &Channel<P>) -> Result<()> {
        self.api.check_queue(self.queue())?;
        channel.exchange.destroy_outdated(|slot| slot.is_done().unwrap_or(false));
        Ok(())
    }

    fn prepare(&mut self, slot: &mut Slot, _: bool) -> Result<()> {
        slot.open(self.queue())
    }

    fn take(&mut self, slot: &mut Slot) -> Result<()> {
        slot.begin(self.queue())
    }

    fn give(&mut self, slot: &mut Slot, _: bool) -> Result<()> {
        slot.end(self.queue())
    }
}
