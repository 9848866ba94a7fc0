//! What the cases on objects share.

mod app;
mod cells;
mod exchange;
mod features;
mod lab;
mod pixels;
mod probe;
mod probe_opencl;
mod reference;

pub use app::{AppBuffer, Image, Storage, gl_error, integer};
pub use cells::{Cells, check_property, refused, same};
pub use exchange::{Origin, exchange, exchange_buffer};
pub use features::{Features, TARGETS, shaped};
pub use lab::Lab;
pub use pixels::{Kind, Pixels, Scalar, noise};
pub use probe::{Probe, Value};
pub use reference::{Exact, Region, awkward, check_stored};
