//! Many transfers in one hand-off.

use super::device::{AnyDevice, AnyStream};
use super::object::Object;
use super::view::plan;
use crate::engine::transfer::{Launcher, Transfer};
use crate::engine::{Access, Batch};
use crate::types::{Result, error};

/// One of the transfers of [`AnyDevice::transfer_all`].
#[derive(Clone, Copy, Debug)]
pub struct ObjectTransfer {
    /// The index of its object. Several transfers may have the same one.
    pub object: usize,
    /// The mip level, or 0 for a buffer.
    pub level: u32,
    /// What is copied.
    pub transfer: Transfer,
}

impl AnyDevice {
    /// Maps the objects that GL has in one batch, queues the transfers in order, and unmaps that batch. An object that is
    /// mapped stays so, and `stream` must be its mapping's. Every transfer is checked before any is queued.
    ///
    /// Neighbouring transfers may share a launch, so the values that two of them write to memory must not overlap.
    ///
    /// # Safety
    /// As for [`View::transfer`](super::View::transfer), for each transfer.
    pub unsafe fn transfer_all(
        &self,
        stream: AnyStream,
        objects: &mut [&mut Object],
        transfers: &[ObjectTransfer],
    ) -> Result<()> {
        // This holds what each object is to be mapped for, or nothing if it needs no map.
        let (mut accesses, mut plans) = (vec![None; objects.len()], Vec::with_capacity(transfers.len()));
        for (index, &ObjectTransfer { object: at, level, ref transfer }) in transfers.iter().enumerate() {
            let object = objects.get(at).ok_or_else(|| error!(InvalidArgument, "copy {index} has no object"))?;
            let check = || {
                object.0.check_made_by(&self.core)?;
                let plan = plan(object.0.memory(), level, transfer)?;
                if object.access().is_some() {
                    object.view()?.check_allows(&plan, stream)?;
                }
                Ok(plan)
            };
            let plan = check().map_err(|error: crate::Error| error.reworded(format!("copy {index}: {error}")))?;
            if object.access().is_none() {
                accesses[at] = Some(accesses[at].map_or(plan.access, |earlier| followed_by(earlier, plan.access)));
            }
            plans.push(plan);
        }

        let needs_map = accesses.iter().any(Option::is_some);
        if needs_map {
            self.core.map(&mut batch(objects, &accesses), stream.0)?;
        }
        let mut launcher = Launcher::new(stream.0);
        let queued = transfers.iter().zip(&plans).try_for_each(|(transfer, plan)| {
            // SAFETY: the device has every object that is used, and the caller vouches for the transfer's memory.
            unsafe { launcher.push(plan, objects[transfer.object].0.memory()) }
        });
        let queued = queued.and_then(|()| launcher.finish());
        if !needs_map {
            return queued;
        }
        let batch = &mut batch(objects, &accesses);
        queued.inspect_err(|_| self.core.cancel(batch, stream.0)).and_then(|()| self.core.unmap(batch, stream.0))
    }
}

/// The access that allows two uses of an object, one after the other.
fn followed_by(earlier: Access, later: Access) -> Access {
    if earlier == Access::Read && later.writes() { Access::ReadWrite } else { earlier }
}

fn batch<'a>(objects: &'a mut [&mut Object], accesses: &[Option<Access>]) -> Batch<'a> {
    let mut batch = Batch::new();
    for (object, access) in objects.iter_mut().zip(accesses) {
        if let Some(access) = access {
            batch.add(&mut object.0, *access);
        }
    }
    batch
}
