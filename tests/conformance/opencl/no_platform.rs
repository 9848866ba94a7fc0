//! A machine without an OpenCL platform. The loader looks for platforms once, so this takes a process of its own.

use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use glshare::{ErrorKind, Host, OpenCl, Texture};
use glshare_testkit::context::Context;
use glshare_testkit::once;
use glshare_testkit::rig::HostWorker;
use glshare_testkit::suite::{Suite, only_if};

use crate::handoff::frame::{Frame, SMALL};
use crate::objects::support::refused;

const CHILD: &str = "GLSHARE_TEST_NO_OPENCL_PLATFORM";
const DONE: &str = "OpenCL was refused, and the host worked";

pub fn add(suite: &mut Suite) {
    once!(suite, no_platform_is_a_missing_driver_and_leaves_the_host);
}

/// Does the child's part, if this process is the child.
pub fn run_as_child() -> Option<ExitCode> {
    std::env::var_os(CHILD)?;
    let result = without_a_platform().inspect(|()| println!("{DONE}")).inspect_err(|error| eprintln!("{error:#}"));
    Some(result.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn without_a_platform() -> Result<()> {
    let context = Context::from_environment()?;
    refused(OpenCl::devices(), ErrorKind::NoDriver, &["OpenCL"])?;
    refused(OpenCl::new(&context.gl), ErrorKind::NoDriver, &["OpenCL"])?;
    let host = Host::new(&context.gl)?;
    let mut texture = Texture::create(&host, SMALL)?;
    texture.stamp(&host, &HostWorker, 1)?;
    texture.holds(1)
}

fn no_platform_is_a_missing_driver_and_leaves_the_host() -> Result<()> {
    only_if(cfg!(unix), "a loader that reads OCL_ICD_VENDORS")?;
    let (empty, mut child) = (tempfile::tempdir()?, Command::new(std::env::current_exe()?));
    let output = child.env(CHILD, "1").env("OCL_ICD_VENDORS", empty.path()).env_remove("OCL_ICD_FILENAMES").output()?;
    let [said, complained] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    ensure!(output.status.success() && said.contains(DONE), "the child ended with {}: {complained}", output.status);
    Ok(())
}
