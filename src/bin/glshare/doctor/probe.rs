//! The questions that doctor asks of the drivers, and the code that answers them in a child process.

use std::fmt;

use anyhow::{Context, Result, ensure};
use glshare::cudarc::driver::CudaContext;
use glshare::opencl3::device::CL_DEVICE_TYPE_CPU;
use glshare::opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use glshare::{
    CopyDestination, CopySource, Cuda, Device, ErrorKind, Format, Host, ImageDesc, Layout, OpenCl, Route, Routing,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use super::context::{GlReport, Platform};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Cuda,
    OpenCl,
    Host,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Cuda, Self::OpenCl, Self::Host];
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "CUDA",
            Self::OpenCl => "OpenCL",
            Self::Host => "Host",
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub is_cpu: bool,
}

/// The result of trying a route, if the attempt itself did not fail.
#[derive(Serialize, Deserialize)]
pub enum Outcome {
    CarriesPixels,
    /// The drivers do not offer the route, for this reason.
    Missing(String),
}

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Which GL does this platform give? The answer is a `GlReport`.
    Gl(Platform),
    /// Which devices of this kind are there? The answer is a list of `Listed`.
    Devices(Kind),
    /// Does this route carry pixels on this device? The answer is an `Outcome`.
    Route { platform: Platform, kind: Kind, index: usize, route: String },
}

const WIDTH: u32 = 257;
const HEIGHT: u32 = 131;
const BYTES: usize = (WIDTH * HEIGHT * 4) as usize;

impl Question {
    pub fn answer(self) -> Result<Value> {
        match self {
            Self::Gl(platform) => {
                let gl = platform.open()?;
                Ok(to_value(GlReport { renderer: gl.renderer().into(), version: gl.version().into(), platform })?)
            }
            Self::Devices(kind) => Ok(to_value(list(kind)?)?),
            Self::Route { platform, kind, index, route } => {
                let route = *Route::ALL.iter().find(|known| known.to_string() == route).context("no such route")?;
                let gl = platform.open()?;
                let outcome = match kind {
                    Kind::Host => round_trip(&Host::new(&gl)?, route, &mut vec![0; BYTES], &()),
                    Kind::Cuda => {
                        let cuda = Cuda::with_context(&gl, CudaContext::new(index)?)?;
                        let stream = cuda.context().new_stream()?;
                        round_trip(&cuda, route, &mut stream.alloc_zeros(BYTES)?, &stream)
                    }
                    Kind::OpenCl => {
                        let device = *OpenCl::devices()?.get(index).context("OpenCL no longer lists the device")?;
                        let opencl = OpenCl::with_device(&gl, device)?;
                        // SAFETY: no host memory is passed.
                        let mut memory = unsafe {
                            Buffer::<u8>::create(opencl.context(), CL_MEM_READ_WRITE, BYTES, std::ptr::null_mut())
                        }?;
                        round_trip(&opencl, route, &mut memory, &opencl.new_queue()?)
                    }
                };
                Ok(to_value(outcome?)?)
            }
        }
    }
}

fn list(kind: Kind) -> Result<Vec<Listed>> {
    match kind {
        Kind::Cuda => Ok(Cuda::gpus()?.into_iter().map(|gpu| Listed { name: gpu.name, is_cpu: false }).collect()),
        Kind::OpenCl => OpenCl::devices()?
            .into_iter()
            .map(|device| Ok(Listed { name: device.name()?, is_cpu: device.dev_type()? & CL_DEVICE_TYPE_CPU != 0 }))
            .collect(),
        Kind::Host => Ok(vec![Listed { name: "CPU".into(), is_cpu: true }]),
    }
}

/// GL writes a picture, the device reads it and writes it back upside down, and GL reads that.
fn round_trip<D: Device>(
    device: &D,
    route: Route,
    memory: &mut (impl CopySource<D, u8> + CopyDestination<D, u8>),
    stream: &D::Stream,
) -> Result<Outcome> {
    let desc = ImageDesc::new_2d(WIDTH, HEIGHT, Format::Rgba8);
    let mut texture = match device.with_routing(Routing::Only(route)).create_texture(&desc) {
        Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(Outcome::Missing(error.to_string())),
        made => made?,
    };
    let layout = Layout::interleaved(WIDTH, HEIGHT, 4);
    for frame in 1..=3 {
        let sent: Vec<u32> = (0..WIDTH * HEIGHT).map(|texel| (texel + frame).wrapping_mul(0x9e37_79b1)).collect();
        let mut returned = vec![0; sent.len()];
        texture.upload(0, &sent)?;
        texture.copy_to(memory, &layout, stream)?;
        texture.copy_from(memory, &layout.flipped(), stream)?;
        texture.download(0, &mut returned)?;
        let wrong = sent.rchunks(WIDTH as usize).flatten().zip(&returned).filter(|(sent, got)| sent != got).count();
        ensure!(
            wrong == 0,
            "the {route} route gave {wrong} wrong pixels of {}: update the driver, or set GLSHARE_ROUTE to a route that works",
            sent.len()
        );
    }
    Ok(Outcome::CarriesPixels)
}
