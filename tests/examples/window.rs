//! `--window`, on the X display that the tests are given, and on Wayland.

use anyhow::{Context, Result, bail, ensure};
use glshare_testkit::once;
use glshare_testkit::suite::{Suite, only_if};
use glshare_testkit::wayland::Compositor;
use image::{Rgba, RgbaImage};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{
    AtomEnum, ClientMessageEvent, ConfigureWindowAux, ConnectionExt, EventMask, ImageFormat, MapState,
};
use x11rb::rust_connection::RustConnection;

use crate::program::{Folder, PING_PONG, Report, Running, eventually};
use crate::reference::{diffused, distance, noise, quarters, same};
use crate::scenes::{SCENES, check_content};

pub fn add(suite: &mut Suite) {
    once!(suite, a_window_ends_after_its_frames, the_picture_stays_upright_and_in_shape, closing_the_window_saves);
    once!(suite, a_window_runs_on_wayland);
    for scene in SCENES.into_iter().chain(["path_tracer"]) {
        suite.add(format!("window::{scene}::follows_the_windows_size"), move || follows_the_windows_size(scene));
    }
}

pub fn needs_display() -> Result<()> {
    only_if(std::env::var("DISPLAY").is_ok_and(|display| !display.is_empty()), "an X display")
}

fn start(folder: &Folder, example: &str, arguments: &str) -> Result<Running> {
    needs_display()?;
    folder.example(example, &format!("--window --output out.png {arguments}"))?.start()
}

/// A running example's window, as a user or a window manager sees it.
pub struct Window {
    x: RustConnection,
    id: u32,
    running: Running,
}

fn atom(x: &RustConnection, name: &str) -> Result<u32> {
    Ok(x.intern_atom(false, name.as_bytes())?.reply()?.atom)
}

/// The visible window of a process, at or below `window`. Others' windows may vanish during the search.
fn find(x: &RustConnection, window: u32, process: u32) -> Option<u32> {
    let owner = x.get_property(false, window, atom(x, "_NET_WM_PID").ok()?, AtomEnum::CARDINAL, 0, 1).ok()?;
    if owner.reply().ok()?.value32().and_then(|mut values| values.next()) == Some(process) {
        return (x.get_window_attributes(window).ok()?.reply().ok()?.map_state == MapState::VIEWABLE).then_some(window);
    }
    x.query_tree(window).ok()?.reply().ok()?.children.into_iter().find_map(|child| find(x, child, process))
}

impl Window {
    pub fn of(running: Running) -> Result<Self> {
        let (x, screen) = RustConnection::connect(None)?;
        let mut window = Self { id: x.setup().roots[screen].root, x, running };
        window.id =
            window.until(|root| find(&root.x, root.id, root.running.child.id()).context("there is no window"))?;
        Ok(window)
    }

    /// Tries again until `check` passes, unless the example has ended.
    pub fn until<T>(&mut self, check: impl Fn(&Self) -> Result<T>) -> Result<T> {
        let mut last = String::new();
        let passed = eventually("the window", || match self.running.child.try_wait()? {
            Some(status) => bail!("it ended with {status}"),
            None => Ok(check(self).inspect_err(|error| last = format!("{error:#}")).ok()),
        });
        passed.with_context(|| format!("{last}\n{}", self.running.log()))
    }

    pub fn resize(&self, width: u32, height: u32) -> Result<()> {
        Ok(self.x.configure_window(self.id, &ConfigureWindowAux::new().width(width).height(height))?.check()?)
    }

    pub fn screenshot(&self) -> Result<RgbaImage> {
        let size = self.x.get_geometry(self.id)?.reply()?;
        let bgrx = self.x.get_image(ImageFormat::Z_PIXMAP, self.id, 0, 0, size.width, size.height, !0)?.reply()?.data;
        let rgba = bgrx.chunks_exact(4).flat_map(|pixel| [pixel[2], pixel[1], pixel[0], 255]).collect();
        RgbaImage::from_raw(size.width.into(), size.height.into(), rgba).context("the display is not of 24 bits")
    }

    fn shows(&mut self, points: &[((u32, u32), [u8; 3])]) -> Result<()> {
        self.until(|window| {
            let screenshot = window.screenshot()?;
            points.iter().try_for_each(|&((x, y), [red, green, blue])| {
                let found = screenshot.get_pixel_checked(x, y);
                let right = found.is_some_and(|&found| distance(found, Rgba([red, green, blue, 255])) < 16);
                ensure!(
                    right,
                    "({x}, {y}) of {:?} is {found:?}, not {:?}",
                    screenshot.dimensions(),
                    [red, green, blue]
                );
                Ok(())
            })
        })
    }

    /// Presses its close button.
    pub fn close(self) -> Result<Report> {
        let data = [atom(&self.x, "WM_DELETE_WINDOW")?, 0, 0, 0, 0];
        let request = ClientMessageEvent::new(32, self.id, atom(&self.x, "WM_PROTOCOLS")?, data);
        self.x.send_event(false, self.id, EventMask::NO_EVENT, request)?.check()?;
        self.running.succeeds()
    }
}

fn a_window_ends_after_its_frames() -> Result<()> {
    let (folder, input) = (Folder::new()?, noise(67, 45));
    input.save(folder.path("in.png"))?;
    start(&folder, PING_PONG, "--input in.png --frames 7")?.succeeds()?;
    same(&folder.picture("out.png")?, &diffused(&input, 7))
}

fn a_window_runs_on_wayland() -> Result<()> {
    let (folder, input, compositor) = (Folder::new()?, noise(67, 45), Compositor::start()?);
    input.save(folder.path("in.png"))?;
    let mut program = folder.example(PING_PONG, "--window --output out.png --input in.png --frames 7")?;
    compositor.host(&mut program.command);
    program.start()?.succeeds()?;
    same(&folder.picture("out.png")?, &diffused(&input, 7))
}

fn the_picture_stays_upright_and_in_shape() -> Result<()> {
    const RED: [u8; 3] = [255, 0, 0];
    const GREEN: [u8; 3] = [0, 255, 0];
    const BLUE: [u8; 3] = [0, 0, 255];
    const BLACK: [u8; 3] = [0; 3];
    let folder = Folder::new()?;
    // Rounding stops the diffusion before it reaches the corners.
    quarters(600, 400).save(folder.path("in.png"))?;
    let mut window = Window::of(start(&folder, PING_PONG, "--input in.png")?)?;
    window.shows(&[((5, 5), RED), ((595, 5), GREEN), ((5, 395), BLUE)])?;
    window.resize(300, 500)?;
    window.shows(&[((5, 145), BLACK), ((5, 155), RED), ((295, 155), GREEN), ((5, 345), BLUE), ((5, 355), BLACK)])?;
    window.close().map(drop)
}

fn closing_the_window_saves() -> Result<()> {
    let (folder, input) = (Folder::new()?, noise(67, 45));
    input.save(folder.path("in.png"))?;
    let report = Window::of(start(&folder, PING_PONG, "--input in.png")?)?.close()?;
    same(&folder.picture("out.png")?, &diffused(&input, report.field("frames")?.parse()?))
}

fn follows_the_windows_size(scene: &str) -> Result<()> {
    let folder = Folder::new()?;
    let mut window = Window::of(start(&folder, scene, "--size 256x160")?)?;
    window.until(|window| check_content(&window.screenshot()?))?;
    window.resize(401, 233)?;
    // No scene has a black background, and only a frame of the new size reaches this corner.
    window.until(|window| {
        let screenshot = window.screenshot()?;
        let corner = screenshot.get_pixel_checked(400, 232);
        ensure!(corner.is_some_and(|corner| corner.0 != [0, 0, 0, 255]), "the new corner is {corner:?}");
        check_content(&screenshot)
    })?;
    window.close()?;
    let picture = folder.picture("out.png")?;
    ensure!(picture.dimensions() == (401, 233), "it saved {:?}", picture.dimensions());
    check_content(&picture)
}
