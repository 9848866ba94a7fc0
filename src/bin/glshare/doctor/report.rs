//! Doctor's report, and its text form. The JSON form is derived from the same structs.

use std::fmt;

use serde::Serialize;

use super::context::GlReport;
use super::probe::Kind;

#[derive(Default, Serialize)]
pub struct Report {
    pub gl: Option<GlReport>,
    pub devices: Vec<DeviceReport>,
    problems: Vec<String>,
}

#[derive(Serialize)]
pub struct DeviceReport {
    pub kind: Kind,
    pub name: String,
    pub routes: Vec<RouteReport>,
}

#[derive(Serialize)]
pub struct RouteReport {
    pub route: String,
    pub works: bool,
    pub reason: Option<String>,
}

impl Report {
    pub fn note(&mut self, problem: String) {
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.gl {
            Some(gl) => writeln!(f, "GL: {}\n  {}, through {}", gl.renderer, gl.version, gl.platform)?,
            None => writeln!(f, "GL: none")?,
        }
        for device in &self.devices {
            writeln!(f, "\n{}: {}", device.kind, device.name)?;
            for RouteReport { route, reason, .. } in &device.routes {
                let problem = |reason| self.problems.iter().position(|problem| problem == reason);
                match reason.as_ref().map(|reason| (reason, problem(reason))) {
                    None => writeln!(f, "  {route:<11} works")?,
                    Some((_, Some(index))) => writeln!(f, "  {route:<11} no: see problem {}", index + 1)?,
                    Some((reason, None)) => writeln!(f, "  {route:<11} no: {reason}")?,
                }
            }
        }
        writeln!(f, "\n{}", if self.problems.is_empty() { "No problems." } else { "Problems:" })?;
        self.problems.iter().zip(1..).try_for_each(|(problem, number)| writeln!(f, "  {number}. {problem}"))
    }
}
