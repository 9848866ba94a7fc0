//! `import_frame` checks its own pixels. These cases see that it does, and that its picture moves and is the same on
//! every way.

use anyhow::{Result, ensure};
use glshare_testkit::once;
use glshare_testkit::suite::Suite;
use image::RgbaImage;

use crate::program::{Folder, Report, needs_cuda};
use crate::scenes::check_content;

const NAME: &str = "import_frame";

pub fn add(suite: &mut Suite) {
    once!(suite, it_runs_and_checks_itself_with_no_arguments_and_no_gpu, the_picture_moves, cuda_reads_in_place);
}

fn it_runs_and_checks_itself_with_no_arguments_and_no_gpu() -> Result<()> {
    let report = Folder::new()?.example(NAME, "")?.without_cuda().succeeds()?;
    ensure!(report.field("device")? == "Host" && report.field("checked")? == "10", "{report:?}");
    Ok(())
}

/// The size is odd, so that the last chroma sample covers one pixel.
fn render(device: &str, frames: u32) -> Result<(Report, RgbaImage)> {
    let (folder, arguments) =
        (Folder::new()?, format!("--device {device} --size 203x121 --frames {frames} --output out.png"));
    let report = folder.example(NAME, &arguments)?.succeeds()?;
    ensure!(report.field("checked")? == frames.to_string(), "{report:?}");
    Ok((report, folder.picture("out.png")?))
}

fn the_picture_moves() -> Result<()> {
    let ((_, first), (_, second)) = (render("host", 1)?, render("host", 2)?);
    ensure!(first.dimensions() == (203, 121) && first != second, "the size is wrong, or the picture stands still");
    check_content(&first)
}

fn cuda_reads_in_place() -> Result<()> {
    needs_cuda()?;
    let (report, picture) = render("cuda", 3)?;
    ensure!(picture == render("host", 3)?.1, "the picture is not the same as with the CPU");
    ensure!(report.stdout.contains("the device by the host's pointer"), "{report:?}");
    Ok(())
}
