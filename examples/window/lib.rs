//! A resizable window with a GL 3.3 context, on Wayland, X11 or Windows.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use glutin::config::{ConfigTemplateBuilder, GlConfig};
use glutin::context::{ContextApi, ContextAttributesBuilder, GlProfile, PossiblyCurrentContext, Version};
use glutin::display::GetGlDisplay;
use glutin::prelude::*;
use glutin::surface::{Surface, SwapInterval, WindowSurface};
use glutin_winit::{DisplayBuilder, GlWindow};
use raw_window_handle::HasWindowHandle;
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::keyboard::NamedKey;
use winit::platform::pump_events::EventLoopExtPumpEvents;
use winit::window::WindowId;

/// The fields are dropped in this order.
pub struct Window {
    context: PossiblyCurrentContext,
    surface: Surface<WindowSurface>,
    window: winit::window::Window,
    event_loop: EventLoop<()>,
    events: Events,
}

struct Events {
    size: [u32; 2],
    closed: bool,
}

impl ApplicationHandler for Events {
    fn resumed(&mut self, _: &ActiveEventLoop) {}

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::CloseRequested | WindowEvent::Destroyed => self.closed = true,
            WindowEvent::KeyboardInput { event, .. } if event.logical_key == NamedKey::Escape => self.closed = true,
            WindowEvent::Resized(size) if size.width > 0 && size.height > 0 => self.size = size.into(),
            _ => {}
        }
    }
}

impl Window {
    /// Makes a hidden window, and makes its context current.
    pub fn open(title: &str) -> Result<Self> {
        let event_loop = EventLoop::new().map_err(|_| {
            anyhow!(
                "--window needs a display, and neither WAYLAND_DISPLAY nor DISPLAY names one that can be opened: leave \
                 --window out to run without one"
            )
        })?;
        let attributes = winit::window::Window::default_attributes().with_title(title).with_visible(false);
        let (window, config) = DisplayBuilder::new()
            .with_window_attributes(Some(attributes))
            .build(&event_loop, ConfigTemplateBuilder::new().with_alpha_size(0), |configs| {
                configs.min_by_key(GlConfig::num_samples).expect("glutin gives an error rather than an empty list")
            })
            .map_err(|cause| anyhow!("the display offers no GL window: {cause}"))?;
        let window = window.context("no window was made")?;

        let attributes = ContextAttributesBuilder::new()
            .with_context_api(ContextApi::OpenGl(Some(Version::new(3, 3))))
            .with_profile(GlProfile::Core)
            .build(Some(window.window_handle()?.as_raw()));
        // SAFETY: the window outlives the context.
        let context = unsafe { config.display().create_context(&config, &attributes) };
        let context = context.context("the display offers no GL 3.3 context")?;
        let attributes = window.build_surface_attributes(Default::default())?;
        // SAFETY: the window outlives the surface.
        let surface = unsafe { config.display().create_window_surface(&config, &attributes) }?;
        let context = context.make_current(&surface)?;
        // A display that cannot wait for its refresh still shows the frames.
        _ = surface.set_swap_interval(&context, SwapInterval::Wait(NonZeroU32::MIN));

        let events = Events { size: window.inner_size().into(), closed: false };
        Ok(Self { context, surface, window, event_loop, events })
    }

    /// Shows the window at this size, or scaled to what is large enough to grab and fits the monitor.
    pub fn reveal(&mut self, size: [u32; 2]) {
        let monitor = self.window.current_monitor().map(|monitor| monitor.size());
        let room = monitor.filter(|room| room.width > 1 && room.height > 1).unwrap_or(PhysicalSize::new(1280, 720));
        let [width, height] = size.map(f64::from);
        let most = 0.9 * (f64::from(room.width) / width).min(f64::from(room.height) / height);
        let scale = (256.0 / width.max(height)).max(1.0).min(most);
        self.events.size = [width, height].map(|side| (side * scale).round().max(64.0) as u32);
        _ = self.window.request_inner_size(PhysicalSize::<u32>::from(self.events.size));
        self.window.set_visible(true);
    }

    pub fn size(&self) -> [u32; 2] {
        self.events.size
    }

    /// Takes the events that have come, and says whether the window is still open.
    pub fn poll(&mut self) -> bool {
        let before = self.events.size;
        self.event_loop.pump_app_events(Some(Duration::ZERO), &mut self.events);
        if self.events.size != before {
            self.window.resize_surface(&self.surface, &self.context);
        }
        !self.events.closed
    }

    pub fn swap(&self) -> Result<()> {
        self.surface.swap_buffers(&self.context).context("cannot show a frame")
    }
}
