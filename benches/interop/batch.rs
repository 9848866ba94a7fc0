//! Many small textures a frame.

use anyhow::Result;
use glshare::Route;

use crate::Bench;
use crate::frames::raw_stamps;
use crate::measure::{Contender, Table};
use crate::work::Work;

pub const WORK: Work = Work { size: [512, 512], count: 32 };

pub fn baselines<'a>(bench: &'a Bench) -> [Contender<'a>; 2] {
    [
        raw_stamps(bench, "raw, one map call each", WORK, 1),
        raw_stamps(bench, "raw, one map call for all", WORK, WORK.count),
    ]
}

pub fn run(bench: &Bench) -> Result<()> {
    let batches = [bench.mapped(Route::Registered, WORK).goal(14.0), bench.mapped(Route::External, WORK)];
    Table::new("32 textures of 512x512").frames(20).with(baselines(bench)).with(batches).run()
}
