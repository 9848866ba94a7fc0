//! Other machines: missing, broken and old drivers, GL on another GPU, and `GLSHARE_ROUTE`.
//!
//! A driver is loaded and the environment is read once in a process, so each case runs in a child process of its own.

use std::process::{Command, ExitCode};
use std::sync::Mutex;

use anyhow::{Context as _, Result, bail, ensure};
use glshare::cudarc::driver::{CudaContext, PushKernelArg};
use glshare::{Cuda, Device, ErrorKind, Format, Gl, Host, ImageDesc, Route, Routing, Target};
use glshare_testkit::context::Context;
use glshare_testkit::driver::TestDriver;
use glshare_testkit::kernels::{Kernels, grid};
use glshare_testkit::library::Library;
use glshare_testkit::rig::{TestDevice, Worker};
use glshare_testkit::stamp;
use glshare_testkit::suite::{Skip, Suite, expects, only_if, test_driver};

use Route::{External, Registered, Staged};

/// The name of the case that a child is to run.
const CHILD: &str = "GLSHARE_TEST_CHILD";
/// A child's exit codes for the two kinds of skip.
const NO_HARDWARE: u8 = 76;
const NOT_HERE: u8 = 77;

struct Case {
    name: &'static str,
    library: Library,
    environment: &'static [(&'static str, &'static str)],
    run: fn() -> Result<()>,
}

macro_rules! cases {
    ($($name:ident: $library:expr $(, $variable:ident = $value:literal)* => $run:expr;)+) => {
        &[$(Case {
            name: stringify!($name),
            library: { use Library::*; $library },
            environment: &[$((stringify!($variable), $value)),*],
            run: || $run,
        }),+]
    };
}

const CASES: &[Case] = cases! {
    no_driver_is_an_error_and_the_host_still_works: System => no_driver();
    a_stub_driver_is_named: StandIn(""), GLSHARE_TEST_DRIVER = "stub" => does_not_start("stub library", Some(34));
    a_broken_driver_is_named: StandIn("broken") => does_not_start("has no cuInit", None);
    a_driver_without_devices_is_named: Same, GLSHARE_TEST_DRIVER = "no-devices", CUDA_VISIBLE_DEVICES = "" => no_devices();
    an_old_driver_falls_back_to_registered: StandIn("old") => lacks_external("has no cuImportExternalSemaphore");
    no_vulkan_falls_back_to_registered: StandIn(""), GLSHARE_TEST_DRIVER = "no-vulkan" => lacks_external("vkCreateInstance");
    staging_works_without_page_locking: StandIn(""), GLSHARE_TEST_DRIVER = "no-pinning" => no_pinning();
    binary_semaphores_carry_every_frame: StandIn(""), GLSHARE_TEST_DRIVER = "binary-semaphores" => best_routes();
    a_gpu_without_timelines_takes_binary_semaphores: StandIn(""), GLSHARE_TEST_DRIVER = "no-timelines-in-cuda" => best_routes();
    foreign_gl_is_staged_and_explained_once: Same, GLSHARE_TEST_DRIVER = "foreign-gl" => foreign_gl();
    a_laptop_is_told_of_prime_offload: StandIn(""), GLSHARE_TEST_DRIVER = "foreign-gl", force_gl_renderer = "Mesa Intel(R) UHD 630" => remedy("__NV_PRIME_RENDER_OFFLOAD=1");
    wsl_is_told_that_it_has_no_remedy: StandIn(""), GLSHARE_TEST_DRIVER = "foreign-gl", force_gl_renderer = "D3D12 (NVIDIA RTX 4060)" => remedy("WSL has no zero-copy way");
    a_no_error_context_is_never_given_a_bad_name: StandIn(""), MESA_NO_ERROR = "1" => bad_names();
    the_guard_keeps_gl_loaded_once_it_has_found_it: System => keeps_gl_loaded();

    the_best_routes_are_taken_in_silence: Same => best_routes();
    the_variable_may_say_auto: Same, GLSHARE_ROUTE = "auto" => best_routes();
    the_variable_forces_registered: Same, GLSHARE_ROUTE = "registered" => forced(Registered);
    the_variable_forces_external: Same, GLSHARE_ROUTE = " External" => forced(External);
    the_variable_forces_staged: Same, GLSHARE_ROUTE = "staged" => forced(Staged);
    a_bad_value_of_the_variable_is_named: Same, GLSHARE_ROUTE = "fastest" => bad_route();
    zero_copy_is_given_or_refused: Same => zero_copy();

    one_kernel_reads_memory_older_than_gl_and_writes_a_gl_buffer: Same => memory_older_than_gl();
};

fn main() -> ExitCode {
    if let Ok(name) = std::env::var(CHILD) {
        return child(&name);
    }
    let mut suite = Suite::default();
    CASES.iter().for_each(|case| suite.add(case.name, || case.spawn()));
    suite.run()
}

impl Case {
    fn spawn(&self) -> Result<()> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .env_remove("GLSHARE_ROUTE")
            .env_remove("GLSHARE_TEST_DRIVER")
            .env("LD_LIBRARY_PATH", self.library.path()?);
        let output = command.env(CHILD, self.name).envs(self.environment.iter().copied()).output()?;
        let [said, complained] = [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
        match output.status.code().and_then(|code| u8::try_from(code).ok()) {
            Some(0) => Ok(()),
            Some(NO_HARDWARE) => bail!(Skip::NoHardware(said)),
            Some(NOT_HERE) => bail!(Skip::NotHere(said)),
            _ => bail!("the child ended with {}:\n{said}\n{complained}", output.status),
        }
    }
}

fn child(name: &str) -> ExitCode {
    log::set_logger(&LOG).expect("the only logger");
    log::set_max_level(log::LevelFilter::Info);
    let result = (CASES.iter().find(|case| case.name == name).expect("a case's name").run)().and_then(|()| {
        let violations = TestDriver::get().map(TestDriver::take_violations).unwrap_or_default();
        ensure!(violations.is_empty(), "the driver's contracts were broken:\n{violations}");
        Ok(())
    });
    let Err(error) = result else { return ExitCode::SUCCESS };
    let (text, code) = match error.downcast_ref() {
        Some(skip @ Skip::NoHardware(_)) => (skip.to_string(), NO_HARDWARE),
        Some(skip) => (skip.to_string(), NOT_HERE),
        None => (format!("{error:?}\nThe log: {:#?}", LOG.lines()), 1),
    };
    print!("{text}");
    code.into()
}

/// What the library has logged.
struct Log(Mutex<Vec<String>>);

static LOG: Log = Log(Mutex::new(Vec::new()));

impl Log {
    fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    /// Fails unless one line is about routes, and it has each of the words once.
    fn is_one_line_with(&self, words: &[&str]) -> Result<()> {
        let lines: Vec<_> = self.lines().into_iter().filter(|line| line.contains("route")).collect();
        ensure!(lines.len() == 1, "{} lines were logged, not one", lines.len());
        ensure!(
            words.iter().all(|word| lines[0].matches(word).count() == 1),
            "the line should say {words:?}, once each"
        );
        Ok(())
    }
}

impl log::Log for Log {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with("glshare")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            self.0.lock().unwrap().push(format!("{}: {}", record.level(), record.args()));
        }
    }

    fn flush(&self) {}
}

fn refused<T>(result: glshare::Result<T>, kind: ErrorKind, words: &str) -> Result<glshare::Error> {
    let error = result.err().with_context(|| format!("a call succeeded, where {kind:?}: {words} was expected"))?;
    ensure!(error.kind() == kind && error.to_string().contains(words), "expected {kind:?}: {words}; got {error:?}");
    Ok(error)
}

/// Skips the case on a machine that has no CUDA.
fn needs_cuda() -> Result<()> {
    Cuda::gpus().map(drop).map_err(|error| Skip::NoHardware(error.to_string()).into())
}

fn open() -> Result<(Context, Cuda)> {
    needs_cuda()?;
    let context = Context::from_environment()?;
    let cuda = Cuda::new(&context.gl)?;
    Ok((context, cuda))
}

/// Large enough for `Staged` to page-lock.
const SIZE: [u32; 2] = [301, 67];

fn picture() -> ImageDesc {
    ImageDesc::new_2d(SIZE[0], SIZE[1], Format::Rgba8)
}

/// Checks every pixel of a mapped texture and of a ping-pong, and that they took these routes.
fn carries_frames<D: TestDevice>(device: &D, routes: [Route; 2]) -> Result<()> {
    let frame = |number| stamp::words(SIZE[0], SIZE[1], number).collect::<Vec<_>>();
    let (worker, mut found) = (device.worker()?, frame(0));
    let (mut texture, mut frames) = (device.create_texture(&picture())?, device.create_ping_pong(&picture(), 3)?);
    ensure!([texture.route(), frames.route()] == routes, "{texture:?} and {frames:?} should take {routes:?}");
    frames.front_mut().upload(0, &frame(0))?;
    for number in 1..=12 {
        let mut mapped = device.map(texture.overwrite(), worker.stream())?;
        worker.stamp(&mut mapped.views(), number)?;
        mapped.unmap()?;
        if number % 4 == 0 {
            drop(frames.step(worker.stream())?);
        }
        let mut step = frames.step(worker.stream())?;
        let (last, mut next) = step.views();
        worker.advance(&last, &mut next)?;
        step.finish()?;
        for texture in [&texture, frames.front()] {
            texture.download(0, &mut found)?;
            ensure!(found == frame(number), "frame {number} of {texture:?} is wrong");
        }
    }
    // SAFETY: the context is current.
    let error = unsafe { gl::GetError() };
    ensure!(error == gl::NO_ERROR, "GL was left with error {error:#x}");
    Ok(())
}

fn does_not_start(words: &str, code: Option<i32>) -> Result<()> {
    let context = Context::from_environment()?;
    let errors =
        [Cuda::gpus().map(drop), Cuda::new(&context.gl).map(drop), Cuda::with_gl_ctx_create(&context.gl).map(drop)];
    for result in errors {
        let error = refused(result, ErrorKind::NoDriver, words)?;
        ensure!(error.driver_code() == code, "{error:?} has code {:?}", error.driver_code());
    }
    carries_frames(&Host::new(&context.gl)?, [Staged; 2])?;
    ensure!(LOG.lines().is_empty(), "a device with one route has nothing to explain");
    Ok(())
}

fn has_libcuda() -> bool {
    // SAFETY: the driver's initialisers are harmless, and it stays loaded.
    unsafe { libloading::Library::new("libcuda.so.1") }.map(std::mem::forget).is_ok()
}

fn no_driver() -> Result<()> {
    only_if(!has_libcuda(), "a machine without the NVIDIA driver")?;
    does_not_start("no NVIDIA driver is installed", None)
}

fn no_devices() -> Result<()> {
    ensure!(has_libcuda(), Skip::NoHardware("no NVIDIA driver is installed".into()));
    does_not_start("CUDA_VISIBLE_DEVICES", Some(100))
}

fn lacks_external(why: &str) -> Result<()> {
    let (_context, cuda) = open()?;
    refused(cuda.with_routing(Routing::Only(External)).create_texture(&picture()), ErrorKind::Unsupported, why)?;
    (0..2).try_for_each(|_| carries_frames(&cuda, [Registered; 2]))?;
    LOG.is_one_line_with(&["INFO", "taking the registered route", why])
}

fn no_pinning() -> Result<()> {
    let (_context, cuda) = open()?;
    carries_frames(&cuda.with_routing(Routing::Only(Staged)), [Staged; 2])?;
    let tries = test_driver()?.calls(Some(c"cuMemHostRegister"));
    only_if(tries > 0, "a GL with persistent buffers")?;
    ensure!(LOG.lines().iter().any(|line| line.contains("not page-locked")), "the slower copies are not explained");
    Ok(())
}

fn foreign_gl() -> Result<()> {
    let (context, cuda) = open()?;
    only_if(context.gl.renderer().contains("llvmpipe"), "GL on llvmpipe")?;
    (0..2).try_for_each(|_| carries_frames(&cuda, [Staged; 2]))?;
    LOG.is_one_line_with(&["WARN", "copied through host memory", context.gl.renderer(), cuda.name(), "For zero copy"])?;

    let error = refused(Cuda::with_gl_ctx_create(&context.gl), ErrorKind::Unsupported, context.gl.renderer())?;
    ensure!(matches!(error.driver_code(), Some(219 | 304 | 999)), "{error:?} has code {:?}", error.driver_code());
    for routing in [Routing::ZeroCopy, Routing::Only(Registered), Routing::Only(External)] {
        refused(cuda.with_routing(routing).create_texture(&picture()), ErrorKind::Unsupported, "For zero copy")?;
    }
    carries_frames(&cuda, [Staged; 2])
}

fn remedy(words: &str) -> Result<()> {
    let (context, cuda) = open()?;
    only_if(!context.gl.renderer().contains("llvmpipe"), "a Mesa that takes another name")?;
    carries_frames(&cuda, [Staged; 2])?;
    LOG.is_one_line_with(&["WARN", context.gl.renderer(), cuda.name(), words])
}

/// Such a context may crash on a name that is no object, or make one of it.
fn bad_names() -> Result<()> {
    let ((_context, cuda), mut fresh) = (open()?, 0);
    // SAFETY: the context is current, one name is written, and nothing is registered.
    unsafe {
        gl::BindBuffer(gl::ARRAY_BUFFER, 987_653);
        only_if(gl::IsBuffer(987_653) == gl::TRUE, "a Mesa that skips validation")?;
        gl::GenTextures(1, &mut fresh);
        for name in [fresh, 987_654] {
            refused(cuda.register_texture(name, Target::Texture2D), ErrorKind::InvalidObject, &name.to_string())?;
            ensure!(gl::IsTexture(name) == gl::FALSE, "{name} has become a texture");
        }
        refused(cuda.register_buffer::<u8>(987_654), ErrorKind::InvalidObject, "987654")?;
        ensure!(gl::IsBuffer(987_654) == gl::FALSE, "the name has become a buffer");
    }
    carries_frames(&cuda.with_routing(Routing::Only(Staged)), [Staged; 2])
}

fn keeps_gl_loaded() -> Result<()> {
    // SAFETY: EGL's initialisers are harmless, and nothing is made from the guard's answer.
    let (egl, found) = unsafe { (libloading::Library::new("libEGL.so.1")?, Gl::current()) };
    refused(found, ErrorKind::NoContext, "")?;
    drop(egl);
    ensure!(std::fs::read_to_string("/proc/self/maps")?.contains("libEGL.so"), "EGL went from under the guard");
    Ok(())
}

fn best_routes() -> Result<()> {
    only_if(expects(Registered) && expects(External), "both zero-copy routes")?;
    let (_context, cuda) = open()?;
    carries_frames(&cuda, [Registered, External])?;
    ensure!(LOG.lines().is_empty(), "there was nothing to explain");
    Ok(())
}

fn forced(route: Route) -> Result<()> {
    only_if(expects(route), "that route")?;
    let (context, cuda) = open()?;
    carries_frames(&cuda, [route; 2])?;
    if route == Staged {
        let result = cuda.with_routing(Routing::ZeroCopy).create_buffer::<u8>(1);
        return refused(result, ErrorKind::Unsupported, "GLSHARE_ROUTE asks for the staged route").map(drop);
    }
    carries_frames(&cuda.with_routing(Routing::Only(Staged)), [Staged; 2]).context("the program's own choice wins")?;
    refused(Host::new(&context.gl)?.create_buffer::<u8>(1), ErrorKind::Unsupported, "GLSHARE_ROUTE asks for").map(drop)
}

fn bad_route() -> Result<()> {
    let context = Context::from_environment()?;
    let words = "\"fastest\": set it to registered, external or staged";
    refused(Host::new(&context.gl), ErrorKind::InvalidArgument, words).map(drop)
}

fn zero_copy() -> Result<()> {
    only_if(expects(Registered) && expects(External), "both zero-copy routes")?;
    let (context, cuda) = open()?;
    let cuda = cuda.with_routing(Routing::ZeroCopy);
    carries_frames(&cuda, [Registered, External])?;
    ensure!(cuda.create_buffer::<u8>(1)?.is_zero_copy(), "a zero-copy buffer says that it is not");
    ensure!(
        !cuda.with_routing(Routing::Only(Staged)).create_buffer::<u8>(1)?.is_zero_copy(),
        "a staged one says that it is"
    );
    let host = Host::new(&context.gl)?.with_routing(Routing::ZeroCopy);
    refused(host.create_buffer::<u8>(1), ErrorKind::Unsupported, "zero copy is required").map(drop)
}

fn memory_older_than_gl() -> Result<()> {
    const LEN: u32 = 1000;
    needs_cuda()?;
    let early = CudaContext::new(0)?;
    let (stream, kernels) = (early.default_stream(), Kernels::load(&early)?);
    let plain = stream.clone_htod(&stamp::words(LEN, 1, 6).collect::<Vec<_>>())?;

    let (_context, cuda) = open()?;
    only_if(cuda.context().ordinal() == 0, "GL on the first GPU")?;
    for &route in Route::ALL.iter().filter(|&&route| expects(route)) {
        let mut buffer = cuda.with_routing(Routing::Only(route)).create_buffer::<u32>(LEN as usize)?;
        let mut mapped = cuda.map(buffer.overwrite(), &stream)?;
        let (mut view, mut launch) = (mapped.views(), stream.launch_builder(&kernels.advance_linear));
        // SAFETY: these are the kernel's arguments, and both arrays have `LEN` words.
        unsafe { launch.arg(&plain).arg(&mut view).arg(&LEN).arg(&1u32).launch(grid(LEN, 1)) }?;
        mapped.unmap()?;
        let mut words = [0; LEN as usize];
        buffer.download(&mut words)?;
        ensure!(words.into_iter().eq(stamp::words(LEN, 1, 7)), "on the {route} route GL finds {:x?}", &words[..4]);
    }
    Ok(())
}
