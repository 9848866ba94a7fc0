//! Times work on the host, and picks percentiles of the times.

use std::time::Instant;

use anyhow::Result;

/// The value that this fraction of the samples do not exceed.
pub fn percentile(samples: &mut [f64], fraction: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * fraction).round() as usize]
}

/// The microseconds that `work` takes on the host, and its result.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    let result = work()?;
    Ok((start.elapsed().as_secs_f64() * 1e6, result))
}

/// The microseconds for one of the `repeats` things that `work` does.
pub fn median_time(repeats: u32, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let times = (0..3).map(|_| timed(&mut work).map(|(micros, ())| micros / f64::from(repeats)));
    Ok(percentile(&mut times.collect::<Result<Vec<_>>>()?, 0.5))
}
