//! Random objects go through random calls, and must always hold the same bytes as a plain model on the host: in every level
//! and layer, whether a call named it or not.
//!
//! Each case tries a few seeds. `GLSHARE_TEST_SECONDS=20` makes each go on to new seeds for that long.

mod buffers;
mod huge;
mod images;

use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use glshare::Route;
use glshare_testkit::on_every_route;
use glshare_testkit::rig::Rig;
use glshare_testkit::suite::Suite;

use self::huge::buffers_around_2_and_4_gib_keep_every_part;
use super::support::{Cells, Lab, Probe};

pub fn add(suite: &mut Suite) {
    on_every_route!(suite, images_match_the_model, buffers_match_the_model, buffers_around_2_and_4_gib_keep_every_part);
}

const SEEDS: u64 = 40;
const CALLS: usize = 12;

/// What has been done so far, for the report of a difference.
type Story = Vec<String>;

fn images_match_the_model<D: Probe>(rig: &Rig<D>) -> Result<()> {
    for_each_seed(rig, images::run)
}

fn buffers_match_the_model<D: Probe>(rig: &Rig<D>) -> Result<()> {
    for_each_seed(rig, buffers::run)
}

fn for_each_seed<D: Probe>(rig: &Rig<D>, run: fn(&Lab<D>, Route, &mut Rng, &mut Story) -> Result<()>) -> Result<()> {
    let seconds = std::env::var("GLSHARE_TEST_SECONDS").map_or(Ok(0), |seconds| seconds.parse())?;
    let (lab, mut cells, end) = (Lab::new(rig)?, Cells::default(), Instant::now() + Duration::from_secs(seconds));
    let mut seed = 0;
    while seed < SEEDS || Instant::now() < end {
        let mut story = Story::new();
        let result = run(&lab, rig.route, &mut Rng::with_seed(seed), &mut story);
        let subject = story.first().cloned().unwrap_or_default();
        cells.check(format_args!("seed {seed} ({subject})"), || {
            result.map_err(|error| anyhow::anyhow!("{error:#}\n  after {}", story.join(", ")))
        });
        seed += 1;
    }
    if seconds > 0 {
        print!("({seed} seeds) ");
    }
    cells.finish()
}

/// Shares an object that any route but `Staged` may refuse.
pub(super) fn share<D: Probe, T>(lab: &Lab<D>, route: Route, share: impl Fn(&D) -> glshare::Result<T>) -> Result<T> {
    lab.call("share", || lab.share(route != Route::Staged, share))
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// A part of `0..len` that is not empty.
fn part_of(random: &mut Rng, len: usize) -> std::ops::Range<usize> {
    let start = random.usize(..len);
    start..random.usize(start + 1..=len)
}
