//! `glshare doctor`: tries every device and route, and reports what works and why the rest does not.
//!
//! This process calls no driver. It puts each question of `probe` to a child process through `isolate`, and collects
//! the answers in a `report`.

mod context;
mod isolate;
mod probe;
mod report;
mod wayland;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use glshare::Route;

use self::context::{GlReport, Platform};
pub use self::isolate::answer;
use self::isolate::ask;
use self::probe::{Kind, Listed, Outcome, Question};
use self::report::{DeviceReport, Report, RouteReport};

#[derive(clap::Args)]
pub struct Options {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Test a headless EGL context even if there is a Wayland or X display, whose GL is what a window would get
    #[arg(long)]
    headless: bool,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let report = examine(options);
    let text = if options.json { serde_json::to_string_pretty(&report)? + "\n" } else { report.to_string() };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn examine(options: &Options) -> Report {
    let mut report = Report::default();
    match Route::from_environment() {
        Ok(None) => {}
        Ok(Some(route)) => report
            .note(format!("GLSHARE_ROUTE is \"{route}\", so programs use no other route: unset it to let them choose")),
        Err(error) => report.note(error.to_string()),
    }
    let mut failures = Vec::new();
    report.gl = Platform::candidates(options.headless).into_iter().find_map(|platform| {
        ask::<GlReport>(&Question::Gl(platform)).map_err(|reason| failures.push((platform, reason))).ok()
    });
    for (platform, reason) in failures.into_iter().filter(|(platform, _)| *platform != Platform::Gles) {
        report.note(format!("no GL context through {platform}: {reason}"));
    }

    for kind in Kind::ALL {
        let devices = ask::<Vec<Listed>>(&Question::Devices(kind)).unwrap_or_else(|reason| {
            let scope = if kind == Kind::OpenCl { ", which matters only to programs that use OpenCL" } else { "" };
            report.note(format!("no {kind} device{scope}: {reason}"));
            Vec::new()
        });
        for (index, device) in devices.into_iter().enumerate() {
            let routes = try_routes(&mut report, kind, index, device.is_cpu);
            report.devices.push(DeviceReport { kind, name: device.name, routes });
        }
    }
    report
}

fn try_routes(report: &mut Report, kind: Kind, index: usize, is_cpu: bool) -> Vec<RouteReport> {
    let entry = |route: Route, reason: Option<String>| RouteReport {
        route: route.to_string(),
        works: reason.is_none(),
        reason,
    };
    let Some(platform) = report.gl.as_ref().map(|gl| gl.platform) else {
        return Route::ALL
            .iter()
            .map(|&route| entry(route, Some("there is no GL context to try it with".into())))
            .collect();
    };
    let attempt = |route: Route| ask(&Question::Route { platform, kind, index, route: route.to_string() });
    let outcomes: Vec<_> = Route::ALL.iter().map(|&route| (route, attempt(route))).collect();
    let imports = outcomes.iter().any(|outcome| matches!(outcome, (Route::External, Ok(Outcome::CarriesPixels))));
    // Some missing routes are not problems. A CPU only ever has the staged route, and an OpenCL driver that imports
    // memory often has no GL sharing for this kind of context.
    let is_dispensable =
        |route| (is_cpu && route != Route::Staged) || (kind == Kind::OpenCl && route == Route::Registered && imports);
    let judge = |(route, outcome)| match outcome {
        Ok(Outcome::CarriesPixels) => entry(route, None),
        Ok(Outcome::Missing(reason)) if is_dispensable(route) => entry(route, Some(reason)),
        Ok(Outcome::Missing(reason)) | Err(reason) => {
            report.note(reason.clone());
            entry(route, Some(reason))
        }
    };
    outcomes.into_iter().map(judge).collect()
}
