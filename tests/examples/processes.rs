//! `two_processes` shows what a second process computes.

use anyhow::{Result, ensure};
use glshare::Route;
use glshare_testkit::driver::TestDriver;
use glshare_testkit::suite::{Suite, only_if};
use glshare_testkit::{case_name, once};

use crate::program::{Folder, Way};

const EXAMPLE: &str = "two_processes";

pub fn add(suite: &mut Suite) {
    for way in Way::all().filter(|way| way.route != Route::Registered) {
        way.add(suite, case_name!(the_last_frame_is_where_it_should_be), the_last_frame_is_where_it_should_be);
    }
    once!(suite, it_runs_with_no_arguments_and_no_cuda);
}

fn the_last_frame_is_where_it_should_be(way: Way) -> Result<()> {
    only_if(way.route == Route::Staged || TestDriver::get().is_none(), "semaphores that cross processes")?;
    let folder = Folder::new()?;
    folder.example(EXAMPLE, "--size 131x77 --frames 9 --output out.png")?.on(way).succeeds()?.ran_on(way)?;
    // Frame 9 starts at (9, 9) of the landscape, and a file has its bottom row last.
    let corner = folder.picture("out.png")?[(3, 76)];
    ensure!(corner.0 == [12 ^ 9, 0, 3, 255], "the pixel is {corner:?}");
    Ok(())
}

fn it_runs_with_no_arguments_and_no_cuda() -> Result<()> {
    let folder = Folder::new()?;
    let report = folder.example(EXAMPLE, "")?.without_cuda().succeeds()?;
    ensure!(report.field("checked")? == "every", "{report:?}");
    report.ran_on(Way::HOST)
}
