//! `glshare run`, from outside: the installed program, and programs that know nothing of it.
//!
//! `GLSHARE_TEST_PREFIX` names the folder that `make install` filled. On the test driver, GL is CUDA's own in some
//! cases and foreign in others. On a GPU, the cases that are about the other kind of machine are skipped.

#[cfg(target_os = "linux")]
mod check;
#[cfg(target_os = "linux")]
mod interop;
#[cfg(target_os = "linux")]
mod loading;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod programs;
#[cfg(target_os = "linux")]
mod run;
#[cfg(target_os = "linux")]
mod toolkits;
#[cfg(target_os = "linux")]
mod workshop;

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<std::process::ExitCode> {
    let workshop = std::sync::Arc::new(workshop::Workshop::new()?);
    programs::WORKSHOP.get_or_init(|| std::sync::Arc::downgrade(&workshop));
    let mut suite = glshare_testkit::suite::Suite::default();
    for add in [process::add, interop::add, loading::add, check::add, toolkits::add] {
        add(&mut suite);
    }
    Ok(suite.run())
}

#[cfg(not(target_os = "linux"))]
fn main() {}
