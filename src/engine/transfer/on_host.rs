//! A transfer that needs no map, because the device is the CPU.
//!
//! A map passes the image through a staging buffer, which is one more copy of it. GL can just as well upload from the
//! host's memory and read into it. If that has the image's own bytes, the transfer is no more than GL's own call.

use super::host_memory::host_pointer;
use super::plan::{Plan, Work, covers};
use crate::engine::Object;
use crate::hal::{Conversion, Operation, Parameters, Queue};
use crate::types::Result;

impl Object {
    /// Runs a plan on an object that GL has, and hands the object back.
    ///
    /// # Safety
    /// The plan must be for this object, and its memory must be what its `Home` says.
    pub(crate) unsafe fn transfer(&mut self, plan: &Plan, queue: Queue) -> Result<()> {
        let (desc, writes) = (self.shape().image(), plan.access.writes());
        let (conversion, image) = match (plan.work, self.image_for_host_calls(writes)?) {
            (Work::Convert(conversion, _), Some(image)) if !writes || covers(&conversion.parameters, &desc) => {
                (conversion, image)
            }
            // SAFETY: the object is mapped while this runs, and the caller vouches for the rest.
            _ => return self.while_mapped(plan.access, queue, |memory| unsafe { plan.run(memory, queue) }),
        };
        let is_plain = is_plain(&conversion) && conversion.parameters.size == desc.level_size(conversion.level);
        let texels = match plan.memories[0].filter(|_| is_plain) {
            Some(memory) => host_pointer(&memory)?.as_ptr().wrapping_offset(conversion.parameters.offset as isize),
            None => std::ptr::with_exposed_provenance_mut(self.memory().level(conversion.level)? as usize),
        };
        let gl = self.device.gl.check()?;
        // SAFETY: the caller vouches for the plan's memory, and nothing else uses the object's own while GL has it.
        // `texels` is one of the two, and holds the level.
        unsafe {
            if !writes {
                gl.read_to_host(&image, conversion.level, texels);
            }
            if !is_plain {
                plan.run(self.memory(), queue)?;
            }
            if writes {
                gl.write_from_host(&image, conversion.level, texels);
                self.connection.note_gl_write(gl);
            }
        }
        Ok(())
    }
}

/// Whether the memory has the very bytes of the region, tightly packed and in order.
fn is_plain(Conversion { operation, parameters, .. }: &Conversion) -> bool {
    let Parameters { size: [width, height, layers], strides, .. } = *parameters;
    let row = i64::from(width) * i64::from(parameters.channels) * parameters.element.size() as i64;
    matches!(operation, Operation::ToImage | Operation::FromImage)
        && parameters.keeps_rows()
        && (height == 1 || (strides[1] == row && parameters.flip == 0))
        && (layers == 1 || strides[2] == row * i64::from(height))
}
