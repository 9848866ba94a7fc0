//! A device on one route, with the few kernels that let a test be written once for all devices.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use glshare::cudarc::driver::{CudaContext, CudaStream, PushKernelArg};
use glshare::{
    BufferView, BufferViewMut, Cuda, Device, ErrorKind, Format, Gl, Host, ImageDesc, Route, Routing, TextureView,
    TextureViewMut,
};

use crate::context::Context;
use crate::kernels::{Kernels, grid};
use crate::stamp;
use crate::suite::{Skip, expects, only_if};

/// A device, and stamping work for it. Textures are RGBA8, and a buffer is a frame of one row.
pub trait TestDevice: Device {
    const NAME: &str;
    const ROUTES: &[Route];
    /// What the work needs besides the views. It can go to another thread.
    type Worker: Worker<Self>;

    /// Whether the device should have the route with the GL that is current.
    fn has(_: Route) -> bool {
        true
    }

    /// What it means for a case that the device or its route is missing.
    fn skip(error: &glshare::Error) -> Skip {
        Skip::NoHardware(error.to_string())
    }

    fn open(gl: &Gl) -> glshare::Result<Self>;

    /// Another device, on which this one's workers can work.
    fn reopen(&self, gl: &Gl) -> glshare::Result<Self> {
        Self::open(gl)
    }

    /// A worker on a new stream.
    fn worker(&self) -> Result<Self::Worker>;
}

pub trait Worker<D: Device>: Clone + Send + 'static {
    fn stream(&self) -> &D::Stream;
    fn stamp(&self, to: &mut TextureViewMut<'_, D>, frame: u32) -> Result<()>;
    fn stamp_buffer(&self, to: &mut BufferViewMut<'_, u32, D>, frame: u32) -> Result<()>;
    /// Writes the frame after the one in `from`.
    fn advance(&self, from: &TextureView<'_, D>, to: &mut TextureViewMut<'_, D>) -> Result<()>;
    fn advance_buffer(&self, from: &BufferView<'_, u32, D>, to: &mut BufferViewMut<'_, u32, D>) -> Result<()>;
    /// Holds back the stream's later work, on a device that works by itself.
    fn delay(&self, microseconds: u32) -> Result<()>;
    /// Waits for the stream.
    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

/// What a test is given. The fields are dropped in this order.
pub struct Rig<D: TestDevice> {
    pub worker: D::Worker,
    /// It makes objects on `route` only.
    pub device: D,
    pub route: Route,
    pub context: Context,
}

impl<D: TestDevice> Rig<D> {
    pub fn open(route: Route) -> Result<Self> {
        only_if(expects(route), &format!("the {route} route"))?;
        let context = Context::from_environment()?;
        only_if(D::has(route), &format!("a GL with which {} has the {route} route", D::NAME))?;
        let missing = |error: glshare::Error| match error.kind() {
            ErrorKind::NoDriver | ErrorKind::Unsupported => anyhow::Error::from(D::skip(&error)),
            _ => error.into(),
        };
        let device = D::open(&context.gl).map_err(missing)?.with_routing(Routing::Only(route));
        device.create_texture(&ImageDesc::new_2d(1, 1, Format::Rgba8)).map_err(missing)?;
        Ok(Self { worker: device.worker()?, device, route, context })
    }

    pub fn stream(&self) -> &D::Stream {
        self.worker.stream()
    }
}

#[derive(Clone)]
pub struct HostWorker;

impl TestDevice for Host {
    const NAME: &str = "host";
    const ROUTES: &[Route] = &[Route::Staged];
    type Worker = HostWorker;

    fn open(gl: &Gl) -> glshare::Result<Self> {
        Self::new(gl)
    }

    fn worker(&self) -> Result<HostWorker> {
        Ok(HostWorker)
    }
}

fn fill(to: &mut [u32], from: impl Iterator<Item = u32>) -> Result<()> {
    to.iter_mut().zip(from).for_each(|(to, word)| *to = word);
    Ok(())
}

impl Worker<Host> for HostWorker {
    fn stream(&self) -> &() {
        &()
    }

    fn stamp(&self, to: &mut TextureViewMut<'_, Host>, frame: u32) -> Result<()> {
        let [width, height, _] = to.size();
        fill(to.texels_mut()?, stamp::words(width, height, frame))
    }

    fn stamp_buffer(&self, to: &mut BufferViewMut<'_, u32, Host>, frame: u32) -> Result<()> {
        let len = to.len() as u32;
        fill(to.as_mut_slice(), stamp::words(len, 1, frame))
    }

    fn advance(&self, from: &TextureView<'_, Host>, to: &mut TextureViewMut<'_, Host>) -> Result<()> {
        fill(to.texels_mut()?, from.texels::<u32>()?.iter().map(|word| word.wrapping_add(stamp::PER_FRAME)))
    }

    fn advance_buffer(&self, from: &BufferView<'_, u32, Host>, to: &mut BufferViewMut<'_, u32, Host>) -> Result<()> {
        fill(to.as_mut_slice(), from.as_slice().iter().map(|word| word.wrapping_add(stamp::PER_FRAME)))
    }

    fn delay(&self, _: u32) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
pub struct CudaWorker {
    pub stream: Arc<CudaStream>,
    pub kernels: Kernels,
}

impl TestDevice for Cuda {
    const NAME: &str = "cuda";
    const ROUTES: &[Route] = Route::ALL;
    type Worker = CudaWorker;

    fn open(gl: &Gl) -> glshare::Result<Self> {
        // Starting a primary context takes far longer than most tests, so one reference is kept between them.
        static WARM: OnceLock<Arc<CudaContext>> = OnceLock::new();
        Self::new(gl).inspect(|cuda| _ = WARM.get_or_init(|| cuda.context().clone()))
    }

    fn worker(&self) -> Result<CudaWorker> {
        Ok(CudaWorker { stream: self.context().new_stream()?, kernels: Kernels::load(self.context())? })
    }
}

/// Launches a stamp kernel over a frame of this size: its views, then the size, then what else it takes.
macro_rules! launch {
    ($worker:ident.$kernel:ident($($view:expr),+; $size:expr $(; $last:expr)?)) => {{
        let [width, height, _]: [u32; 3] = $size;
        // SAFETY: these are the kernel's arguments, and it stays within the size.
        unsafe { $worker.stream.launch_builder(&$worker.kernels.$kernel)$(.arg($view))+.arg(&width).arg(&height)$(.arg($last))?.launch(grid(width, height)) }?;
        Ok(())
    }};
}

impl Worker<Cuda> for CudaWorker {
    fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    fn stamp(&self, to: &mut TextureViewMut<'_, Cuda>, frame: u32) -> Result<()> {
        launch!(self.stamp_surface(&to.surface()?; to.size(); &frame))
    }

    fn stamp_buffer(&self, to: &mut BufferViewMut<'_, u32, Cuda>, frame: u32) -> Result<()> {
        launch!(self.stamp_linear(to; [to.len() as u32, 1, 1]; &frame))
    }

    fn advance(&self, from: &TextureView<'_, Cuda>, to: &mut TextureViewMut<'_, Cuda>) -> Result<()> {
        launch!(self.advance_surface(&from.surface()?, &to.surface()?; to.size()))
    }

    fn advance_buffer(&self, from: &BufferView<'_, u32, Cuda>, to: &mut BufferViewMut<'_, u32, Cuda>) -> Result<()> {
        launch!(self.advance_linear(from, to; [from.len() as u32, 1, 1]))
    }

    fn delay(&self, microseconds: u32) -> Result<()> {
        self.kernels.delay(&self.stream, microseconds)
    }

    fn finish(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }
}
