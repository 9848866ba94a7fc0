//! What `glshare run` costs an unmodified program: a 1080p frame alone, passed through, and staged.
//!
//! `GLSHARE_TEST_PREFIX` names the folder that `make install` filled.

#[cfg(target_os = "linux")]
mod frames;
#[cfg(target_os = "linux")]
#[path = "../../tests/drop_in/workshop.rs"]
mod workshop;

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<()> {
    use glshare_testkit::suite::{Skip, gpu_is_required};

    // The names of another benchmark's groups leave this one out.
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if !names.is_empty() && !names.iter().any(|name| name == "drop_in") {
        return Ok(());
    }
    match frames::compare() {
        Err(error) if error.is::<Skip>() && !gpu_is_required() => {
            println!("skipped drop_in: {error}");
            Ok(())
        }
        result => result,
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {}
