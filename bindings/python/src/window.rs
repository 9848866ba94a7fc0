//! The window of `glshare.show`, on X11 or Wayland, with a GL 3.3 context. It is made only in the viewer's own process.

use std::error::Error;
use std::ffi::CString;
use std::time::Duration;

use glutin::config::{ColorBufferType, Config, ConfigTemplateBuilder, GlConfig};
use glutin::context::{ContextApi, ContextAttributesBuilder, GlProfile, PossiblyCurrentContext, Version};
use glutin::display::GetGlDisplay;
use glutin::prelude::*;
use glutin::surface::{Surface, SwapInterval, WindowSurface};
use glutin_winit::{DisplayBuilder, GlWindow};
use pyo3::prelude::*;
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{MouseButton, MouseScrollDelta, WindowEvent};
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::keyboard::NamedKey;
use winit::platform::pump_events::{EventLoopExtPumpEvents, PumpStatus};
use winit::window::WindowId;

use crate::errors::error;

/// A touchpad scrolls by pixels, and so many count as one notch of a wheel.
const PIXELS_PER_NOTCH: f64 = 40.0;

/// What has happened, and a position in pixels or a number of notches.
type Event = (&'static str, f64, f64);

#[derive(Default)]
struct Events {
    new: Vec<Event>,
    is_closed: bool,
}

impl ApplicationHandler for Events {
    fn resumed(&mut self, _: &ActiveEventLoop) {}

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        use WindowEvent::*;
        self.is_closed |= match &event {
            KeyboardInput { event, is_synthetic: false, .. } => event.logical_key == NamedKey::Escape,
            other => matches!(other, CloseRequested | Destroyed),
        };
        self.new.push(match event {
            CursorMoved { position, .. } => ("move", position.x, position.y),
            MouseWheel { delta: MouseScrollDelta::LineDelta(_, notches), .. } => ("wheel", 0.0, notches.into()),
            MouseWheel { delta: MouseScrollDelta::PixelDelta(pixels), .. } => {
                ("wheel", 0.0, pixels.y / PIXELS_PER_NOTCH)
            }
            MouseInput { button: MouseButton::Left, state, .. } if state.is_pressed() => ("press", 0.0, 0.0),
            MouseInput { button: MouseButton::Left, .. } => ("release", 0.0, 0.0),
            MouseInput { button: MouseButton::Right, .. } => ("reset", 0.0, 0.0),
            Resized(_) | RedrawRequested => ("redraw", 0.0, 0.0),
            _ => return,
        });
    }
}

/// The fields are in the order of destruction.
#[pyclass(unsendable, module = "glshare._glshare")]
pub(crate) struct Window {
    context: PossiblyCurrentContext,
    surface: Surface<WindowSurface>,
    window: winit::window::Window,
    event_loop: EventLoop<()>,
    /// The width and height in pixels, as of the last events.
    #[pyo3(get)]
    size: (u32, u32),
}

/// The size of a window for a picture. A small picture is enlarged by a whole factor, and a large one fits the monitor.
fn size_for(picture: [u32; 2], monitor: Option<PhysicalSize<u32>>) -> PhysicalSize<u32> {
    let room = monitor.filter(|room| room.width.min(room.height) > 1).unwrap_or(PhysicalSize::new(1920, 1080));
    let [width, height] = picture.map(f64::from);
    let fitting = 0.75 * (f64::from(room.width) / width).min(f64::from(room.height) / height);
    let scale = (512.0 / width.max(height)).floor().max(1.0).min(fitting);
    [width, height].map(|side| (side * scale).round().max(128.0) as u32).into()
}

/// Orders configurations by what they have beyond 8-bit colour. A compositor may not be able to show deeper colours.
fn plainest_first(config: &Config) -> (bool, [u8; 3]) {
    let is_usual = config.color_buffer_type() == Some(ColorBufferType::Rgb { r_size: 8, g_size: 8, b_size: 8 });
    (!is_usual, [config.num_samples(), config.alpha_size(), config.depth_size()])
}

impl Window {
    fn open(title: &str, picture: [u32; 2]) -> Result<Self, Box<dyn Error>> {
        let event_loop = EventLoop::new().map_err(|cause| {
            // The text starts with a place in winit's sources.
            let cause = cause.to_string().rsplit(": ").next().unwrap_or_default().to_owned();
            format!("the display that WAYLAND_DISPLAY or DISPLAY names cannot be used ({cause})")
        })?;
        let attributes = winit::window::Window::default_attributes().with_title(title).with_visible(false);
        let builder = DisplayBuilder::new().with_window_attributes(Some(attributes));
        let (window, config) =
            builder.build(&event_loop, ConfigTemplateBuilder::new().with_alpha_size(0), |configs| {
                configs.min_by_key(plainest_first).expect("glutin reports an empty list as an error")
            })?;
        let window = window.ok_or("the display made no window")?;
        let monitor = window.primary_monitor().or_else(|| window.available_monitors().next());
        _ = window.request_inner_size(size_for(picture, monitor.map(|monitor| monitor.size())));
        window.set_visible(true);

        let core = ContextAttributesBuilder::new().with_profile(GlProfile::Core);
        let attributes = core.with_context_api(ContextApi::OpenGl(Some(Version::new(3, 3)))).build(None);
        // SAFETY: the attributes name no native window.
        let context = unsafe { config.display().create_context(&config, &attributes) };
        let context = context.map_err(|cause| format!("the display has no OpenGL 3.3 ({cause})"))?;
        let attributes = window.build_surface_attributes(Default::default())?;
        // SAFETY: the window is dropped after the surface.
        let surface = unsafe { config.display().create_window_surface(&config, &attributes) }?;
        let context = context.make_current(&surface)?;
        // The viewer paces itself. A swap that waits would never return while Wayland hides the window.
        _ = surface.set_swap_interval(&context, SwapInterval::DontWait);
        Ok(Self { context, surface, size: window.inner_size().into(), window, event_loop })
    }
}

#[pymethods]
impl Window {
    /// Opens a window that suits a picture of this size, and makes its context current.
    #[new]
    fn new(py: Python<'_>, title: &str, picture: [u32; 2]) -> PyResult<Self> {
        Self::open(title, picture).map_err(|cause| error(py, "Unsupported", cause.to_string()))
    }

    /// The events since the last call, or `None` once the window has been closed.
    fn events(&mut self) -> Option<Vec<Event>> {
        let mut events = Events::default();
        let status = self.event_loop.pump_app_events(Some(Duration::ZERO), &mut events);
        if events.is_closed || matches!(status, PumpStatus::Exit(_)) {
            return None;
        }
        if events.new.iter().any(|(kind, ..)| *kind == "redraw") {
            let PhysicalSize { width, height } = self.window.inner_size();
            self.size = (width.max(1), height.max(1));
            self.window.resize_surface(&self.surface, &self.context);
        }
        Some(events.new)
    }

    fn swap(&self, py: Python<'_>) -> PyResult<()> {
        self.surface.swap_buffers(&self.context).map_err(|cause| error(py, "Driver", cause.to_string()))
    }

    fn proc_address(&self, name: CString) -> usize {
        self.context.display().get_proc_address(&name).expose_provenance()
    }
}
