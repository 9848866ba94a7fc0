//! `glshare doctor`, as a user runs it, on good machines and bad ones.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use glshare::opencl3::device::CL_DEVICE_TYPE_CPU;
use glshare::{Cuda, OpenCl, Route};
use glshare_testkit::context::{Context as GlContext, Platform};
use glshare_testkit::library::Library;
use glshare_testkit::once;
use glshare_testkit::rig::TestDevice;
use glshare_testkit::suite::{Skip, Suite, expects, only_if};
use serde_json::{Value, json};

fn main() -> ExitCode {
    let mut suite = Suite::default();
    cases::add(&mut suite);
    suite.run()
}

/// With no OpenCL runtime, whose kernel builds would slow the cases that are about something else.
fn doctor(library: Library) -> Result<Command> {
    let mut command = doctor_with_opencl(library)?;
    command.env("OCL_ICD_VENDORS", "/nowhere").env_remove("OCL_ICD_FILENAMES");
    Ok(command)
}

/// The program is in the folder above a test's, under cargo and in the GPU bundle alike.
fn doctor_with_opencl(library: Library) -> Result<Command> {
    let test = std::env::current_exe()?;
    let mut command = Command::new(test.ancestors().nth(2).context("the test's folder")?.join("glshare"));
    command
        .arg("doctor")
        .env("LD_LIBRARY_PATH", library.path()?)
        .env_remove("GLSHARE_ROUTE")
        .env_remove("WAYLAND_DISPLAY")
        .env_remove("GLSHARE_TEST_DRIVER");
    Ok(command)
}

fn text(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success() && output.stderr.is_empty(), "doctor gave {output:?}");
    Ok(String::from_utf8(output.stdout)?)
}

struct Report(Value);

impl Report {
    fn of(command: &mut Command) -> Result<Self> {
        Ok(Self(serde_json::from_str(&text(command.arg("--json"))?)?))
    }

    fn devices(&self, kind: &str) -> Vec<&Value> {
        self.0["devices"].as_array().into_iter().flatten().filter(|device| device["kind"] == kind).collect()
    }

    /// Checks which routes work on the first device of a kind, and that each of the others has a reason.
    fn expect_routes(&self, kind: &str, works: impl Fn(Route) -> bool) -> Result<()> {
        let routes =
            &self.devices(kind).first().with_context(|| format!("no {kind} device in {:#}", self.0))?["routes"];
        for (index, &route) in Route::ALL.iter().enumerate() {
            let found = &routes[index];
            let right = found["route"] == route.to_string()
                && found["works"] == works(route)
                && found["reason"].is_null() == works(route);
            ensure!(right, "{kind}'s {route} route is wrong in {:#}", self.0);
        }
        Ok(())
    }

    fn expect_problem(&self, words: &str) -> Result<()> {
        ensure!(self.0["problems"].to_string().contains(words), "no problem says \"{words}\" in {:#}", self.0);
        Ok(())
    }

    fn expect_only_the_host(&self, problem: &str) -> Result<()> {
        ensure!(self.devices("cuda").is_empty(), "a CUDA device is listed in {:#}", self.0);
        self.expect_routes("host", |route| route == Route::Staged)?;
        self.expect_problem(problem)
    }
}

mod cases {
    use super::*;

    pub fn add(suite: &mut Suite) {
        once!(
            suite,
            every_route_that_the_machine_has_is_found_to_work,
            opencl_has_its_routes_and_lacks_the_others_without_a_problem,
            without_opencl_it_says_what_to_install,
            the_text_names_gl_the_devices_and_the_routes,
            without_gl_the_devices_are_still_listed,
            without_a_driver_the_host_works,
            a_stub_or_empty_driver_is_named,
            a_driver_that_crashes_is_reported,
            gl_on_another_driver_is_explained_with_its_remedy,
            wrong_pixels_are_not_taken_for_a_working_route,
            a_display_is_preferred_and_a_dead_one_is_a_problem,
            a_wayland_session_is_tested_through_egl,
        );
    }

    fn every_route_that_the_machine_has_is_found_to_work() -> Result<()> {
        let gpus = Cuda::gpus().map_err(|error| Skip::NoHardware(error.to_string()))?;
        let report = Report::of(doctor(Library::Same)?.arg("--headless"))?;
        let names: Vec<_> = report.devices("cuda").iter().map(|device| device["name"].clone()).collect();
        ensure!(names == gpus.iter().map(|gpu| json!(gpu.name)).collect::<Vec<_>>(), "the GPUs are {names:?}");
        report.expect_routes("cuda", expects)
    }

    fn opencl_has_its_routes_and_lacks_the_others_without_a_problem() -> Result<()> {
        let devices = OpenCl::devices().map_err(|error| OpenCl::skip(&error))?;
        let _current = GlContext::from_environment()?;
        let mut command = doctor_with_opencl(Library::Same)?;
        if Platform::from_environment()? != Platform::Glx {
            command.arg("--headless");
        }
        let report = Report::of(&mut command)?;
        let listed = report.devices("opencl");
        let names = devices.iter().map(|device| Ok(json!(device.name()?))).collect::<Result<Vec<_>>>()?;
        ensure!(listed.iter().map(|device| &device["name"]).eq(&names), "{names:?} are not in {:#}", report.0);
        report.expect_routes("opencl", OpenCl::has)?;

        // Only a GPU with no route but through the host has a problem.
        let is_sound = devices[0].dev_type()? & CL_DEVICE_TYPE_CPU != 0 || OpenCl::has(Route::External);
        let problems = report.0["problems"].as_array().context("a list of problems")?;
        let has_problem =
            listed[0]["routes"].as_array().into_iter().flatten().any(|route| problems.contains(&route["reason"]));
        ensure!(has_problem != is_sound, "OpenCL's problems are wrong in {:#}", report.0);
        Ok(())
    }

    fn without_opencl_it_says_what_to_install() -> Result<()> {
        let report = Report::of(doctor(Library::System)?.env("CUDA_VISIBLE_DEVICES", ""))?;
        ensure!(report.devices("opencl").is_empty(), "an OpenCL device is listed in {:#}", report.0);
        ["matters only to programs that use OpenCL", "pocl-opencl-icd"]
            .into_iter()
            .try_for_each(|words| report.expect_problem(words))
    }

    fn the_text_names_gl_the_devices_and_the_routes() -> Result<()> {
        let report = Report::of(&mut doctor(Library::Same)?)?;
        let said = text(doctor(Library::Same)?.env("GLSHARE_ROUTE", "fastest"))?;
        for words in [
            report.0["gl"]["renderer"].as_str().context("a renderer")?,
            "Host: CPU",
            "staged      works",
            "GLSHARE_ROUTE",
        ] {
            ensure!(said.contains(words), "\"{words}\" is not in:\n{said}");
        }
        Ok(())
    }

    fn without_gl_the_devices_are_still_listed() -> Result<()> {
        let report =
            Report::of(doctor(Library::Same)?.env_remove("DISPLAY").env("__EGL_VENDOR_LIBRARY_FILENAMES", "/nowhere"))?;
        ensure!(report.0.get("gl") == Some(&Value::Null), "GL was found: {:#}", report.0);
        report.expect_routes("host", |_| false)?;
        report.expect_problem("install a GL driver")
    }

    fn without_a_driver_the_host_works() -> Result<()> {
        let report = Report::of(doctor(Library::System)?.env("CUDA_VISIBLE_DEVICES", ""))?;
        report.expect_only_the_host("NVIDIA driver")
    }

    fn a_stub_or_empty_driver_is_named() -> Result<()> {
        Report::of(doctor(Library::StandIn(""))?.env("GLSHARE_TEST_DRIVER", "stub"))?
            .expect_only_the_host("stub library")?;
        Report::of(&mut doctor(Library::StandIn("broken"))?)?.expect_only_the_host("has no cuInit")
    }

    fn a_driver_that_crashes_is_reported() -> Result<()> {
        let folder = tempfile::tempdir()?;
        std::fs::write(
            folder.path().join("crash.c"),
            "__attribute__((constructor)) static void crash(void) { __builtin_trap(); }",
        )?;
        let built = Command::new("cc").args(["-shared", "crash.c", "-o", "libcuda.so.1"]).current_dir(&folder).status();
        only_if(built.is_ok_and(|status| status.success()), "a C compiler")?;
        // NVIDIA's own GL loads libcuda too.
        only_if(
            Report::of(&mut doctor(Library::System)?)?.devices("cuda").is_empty(),
            "a machine without the NVIDIA driver",
        )?;
        Report::of(doctor(Library::System)?.env("LD_LIBRARY_PATH", folder.path()))?.expect_only_the_host("crashed")
    }

    fn gl_on_another_driver_is_explained_with_its_remedy() -> Result<()> {
        let library = if expects(Route::Registered) { Library::StandIn("") } else { Library::Same };
        let report = Report::of(doctor(library)?.env("GLSHARE_TEST_DRIVER", "foreign-gl"))?;
        report.expect_routes("cuda", |route| route == Route::Staged)?;
        ["GL runs on", "llvmpipe", "For zero copy"].into_iter().try_for_each(|words| report.expect_problem(words))
    }

    fn wrong_pixels_are_not_taken_for_a_working_route() -> Result<()> {
        let report = Report::of(doctor(Library::StandIn(""))?.env("GLSHARE_TEST_DRIVER", "drop-waits"))?;
        report.expect_routes("cuda", |_| false)?;
        report.expect_problem("wrong pixels")
    }

    fn a_wayland_session_is_tested_through_egl() -> Result<()> {
        let report = Report::of(doctor(Library::Same)?.env("WAYLAND_DISPLAY", "/nowhere"))?;
        report.expect_problem("WAYLAND_DISPLAY names a compositor that EGL cannot open")?;
        let compositor = glshare_testkit::wayland::Compositor::start()?;
        let report = Report::of(compositor.host(&mut doctor(Library::Same)?))?;
        ensure!(report.0["gl"]["platform"] == "wayland", "{:#}", report.0);
        report.expect_routes("host", |route| route == Route::Staged)
    }

    fn a_display_is_preferred_and_a_dead_one_is_a_problem() -> Result<()> {
        let report = Report::of(doctor(Library::Same)?.env("DISPLAY", "no display"))?;
        ensure!(report.0["gl"]["platform"] == "egl", "{:#}", report.0);
        report.expect_problem("cannot be opened")?;
        only_if(std::env::var_os("DISPLAY").is_some(), "an X display")?;
        let report = Report::of(&mut doctor(Library::Same)?)?;
        ensure!(report.0["gl"]["platform"] == "glx", "{:#}", report.0);
        Ok(())
    }
}
