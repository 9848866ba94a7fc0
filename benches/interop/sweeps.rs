//! Frame time and latency by size, by depth and by the number of objects, on every route that a device has.

use anyhow::Result;
use glshare::{Route, Texture};
use glshare_testkit::rig::{TestDevice, Worker};

use crate::Bench;
use crate::measure::{Contender, Table};
use crate::timing::median_time;
use crate::work::Work;

const SIZES: [[u32; 2]; 6] = [[256, 256], [512, 512], [1024, 1024], [1920, 1080], [3840, 2160], [7680, 4320]];
const DEPTHS: [usize; 6] = [1, 2, 3, 4, 8, 16];
const COUNTS: [u32; 4] = [1, 10, 100, 1000];
/// A pipelined loop may take this many times its limit.
const NEAR_LIMIT: f64 = 1.1;

/// The best way to do a frame's work that a user can write with the device's own API.
pub trait ByHand: TestDevice {
    fn by_hand<'a>(bench: &'a Bench<'_, Self>, work: Work) -> Contender<'a>;
}

impl<D: ByHand> Bench<'_, D> {
    fn table(&self, chart: &str, axis: &'static str, x: f64, at: String) -> Table<'_> {
        let chart = format!("{} {chart}", self.device.api());
        Table::new(format!("{chart}: {at}")).at(chart, axis, x)
    }

    fn fifos(&self, work: Work, depth: usize) -> impl Iterator<Item = Contender<'_>> {
        let fifo = move |route| self.fifo(&format!("glshare Fifo, {route}"), route, work, depth).timed_by(&self.clock);
        self.routes().into_iter().map(fifo)
    }

    /// The route on which a ping-pong is fastest.
    fn pipelining(&self) -> Route {
        let routes = self.routes();
        [Route::External, Route::Registered].into_iter().find(|route| routes.contains(route)).unwrap_or(Route::Staged)
    }

    pub fn by_size(&self) -> Result<()> {
        SIZES.map(Work::one).into_iter().try_for_each(|work| {
            let ([width, height], route) = (work.size, self.pipelining());
            let table = self.table(
                "by size, at depth 4",
                "megapixels",
                work.texels() as f64 / 1e6,
                format!("{width}x{height}"),
            );
            table
                .with([D::by_hand(self, work)])
                .with(self.routes().into_iter().map(|route| self.mapped(route, work)))
                .with([self.ping_pong(&format!("glshare PingPong, {route}"), route, work, 4)])
                .with(self.fifos(work, 4))
                .run()
        })
    }

    pub fn by_count(&self) -> Result<()> {
        COUNTS.into_iter().try_for_each(|count| {
            let work = Work { size: [128, 128], count };
            let maps = self.routes().into_iter().map(|route| self.mapped(route, work));
            self.table("by textures of 128x128, at depth 2", "textures", count.into(), count.to_string())
                // Fewer would mostly time the filling and draining of a ring.
                .frames((400 / count).clamp(4, 80))
                .run_apart(std::iter::once(D::by_hand(self, work)).chain(maps).chain(self.fifos(work, 2)))
        })
    }

    /// A depth of 1 is a plain map.
    pub fn by_depth(&self) -> Result<()> {
        for work in [Work::FULL_HD, Work::UHD] {
            let (route, [width, height]) = (self.pipelining(), work.size);
            for depth in DEPTHS {
                let parts = (route == Route::External).then(|| self.parts(work, depth)).transpose()?;
                let limit = |kernel: fn(&Parts) -> f64| {
                    parts.as_ref().map(|parts| kernel(parts) + parts.check + parts.round_trip / depth as f64)
                };
                let (stamping, advancing) = (limit(|parts| parts.stamp), limit(|parts| parts.advance));
                let chart = format!("by depth, at {width}x{height}");
                let table = self.table(&chart, "depth", depth as f64, depth.to_string()).with([D::by_hand(self, work)]);
                let routes = self.routes().into_iter();
                if depth == 1 {
                    table
                        .with(routes.map(|route| near(self.mapped(route, work), route != Route::Staged, stamping)))
                        .run()?;
                    continue;
                }
                let ping_pong = self.ping_pong(&format!("glshare PingPong, {route}"), route, work, depth);
                let fifos = routes.zip(self.fifos(work, depth));
                table
                    .with([near(ping_pong, true, advancing)])
                    .with(fifos.map(|(route, fifo)| near(fifo, route == Route::External, stamping)))
                    .run()?;
            }
        }
        Ok(())
    }

    /// Times each part of a frame by itself, with no hand-off. It goes round as many textures as the loops do, since
    /// one alone would stay in the GPU's cache.
    fn parts(&self, work: Work, depth: usize) -> Result<Parts> {
        const REPEATS: u32 = 160;
        let (device, stream) = (self.on(Route::External), self.worker.stream());
        let create = |_| device.create_texture(&work.desc());
        let mut textures = (0..depth.max(2)).map(create).collect::<Result<Vec<_>, _>>()?;
        let repeated = |checks, part: &mut dyn FnMut(usize) -> Result<()>| {
            median_time(REPEATS, || {
                (0..REPEATS as usize).try_for_each(|turn| part(turn % depth)).and(self.drain(checks))
            })
        };
        let mut mapped = device.map(textures.iter_mut().map(Texture::overwrite).collect::<Vec<_>>(), stream)?;
        let mut views: Vec<_> = mapped.views().collect();
        let advance = repeated(0, &mut |turn| {
            let [from, to] = views.get_disjoint_mut([turn, (turn + 1) % depth.max(2)])?;
            self.worker.advance(from, to)
        })?;
        let stamp = repeated(0, &mut |turn| self.worker.stamp(&mut views[turn], 1))?;
        mapped.unmap()?;
        let check = repeated(REPEATS, &mut |turn| {
            self.check(textures[turn].gl_name(), work, 1);
            Ok(())
        })?;
        // The smallest work there is, as the GPU does not switch for none.
        let tiny = Work::one([1, 1]);
        let mut map = self.mapped(Route::External, tiny);
        let round_trip = median_time(REPEATS, || map.run(REPEATS))?;
        println!(
            "\n{}, {}x{}, {depth} textures, µs: stamping {stamp:.1}, advancing {advance:.1}, checking {check:.1}, a round trip {round_trip:.1}",
            self.device.api(),
            work.size[0],
            work.size[1]
        );
        Ok(Parts { stamp, advance, check, round_trip })
    }
}

/// Microseconds.
struct Parts {
    stamp: f64,
    advance: f64,
    check: f64,
    round_trip: f64,
}

fn near(contender: Contender<'_>, pipelined: bool, limit: Option<f64>) -> Contender<'_> {
    contender.limit(limit.filter(|_| pipelined), NEAR_LIMIT)
}
