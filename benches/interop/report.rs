//! Every figure of a run, as JSON and as charts.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::prelude::*;

/// Where a table is on a chart.
#[derive(Clone, serde::Serialize)]
pub struct Point {
    pub chart: String,
    pub axis: &'static str,
    pub x: f64,
}

#[derive(serde::Serialize)]
struct Row {
    table: String,
    #[serde(flatten)]
    point: Option<Point>,
    name: String,
    /// Each name ends in its unit, unless it is a ratio.
    #[serde(flatten)]
    figures: BTreeMap<&'static str, f64>,
}

static ROWS: Mutex<Vec<Row>> = Mutex::new(Vec::new());

/// The figures that are charted, and their axes.
const CHARTED: [(&str, &str); 3] = [
    ("frame_us", "µs a frame"),
    ("lone_frame_us", "latency of a frame by itself, µs"),
    ("latency_us", "latency at full rate, µs"),
];

pub fn record(table: &str, point: Option<&Point>, name: &str, figures: impl IntoIterator<Item = (&'static str, f64)>) {
    let (table, name, figures) = (table.to_owned(), name.to_owned(), figures.into_iter().collect());
    ROWS.lock().unwrap().push(Row { table, point: point.cloned(), name, figures });
}

pub fn write(folder: &Path, machine: &serde_json::Value) -> Result<()> {
    let rows = ROWS.lock().unwrap();
    std::fs::create_dir_all(folder)?;
    let json = serde_json::json!({ "machine": machine, "rows": *rows });
    std::fs::write(folder.join("interop.json"), serde_json::to_string_pretty(&json)?)?;

    let mut charts = BTreeMap::<_, Vec<(&str, Vec<_>)>>::new();
    for (row, point) in rows.iter().filter_map(|row| Some((row, row.point.as_ref()?))) {
        for (figure, y_axis) in CHARTED.into_iter().filter(|(figure, _)| row.figures.contains_key(figure)) {
            let lines = charts.entry((&point.chart, figure, [point.axis, y_axis])).or_default();
            if !lines.iter().any(|(name, _)| *name == row.name) {
                lines.push((&row.name, Vec::new()));
            }
            let line = lines.iter_mut().filter(|(name, _)| *name == row.name);
            line.for_each(|(_, points)| points.push((point.x, row.figures[figure])));
        }
    }
    for ((title, figure, axes), lines) in charts {
        let words = title.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        let name = words.chain([figure.trim_end_matches("_us")]).collect::<Vec<_>>().join("_").to_lowercase();
        draw(&folder.join(name + ".svg"), title, axes, &lines)?;
    }
    Ok(())
}

/// The least and the greatest of some positive values.
fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, 0.0), |(least, most), value| (value.min(least), value.max(most)))
}

/// A logarithmic axis with a mark at 1, 2 and 5 times each power of ten.
struct Axis(LogCoord<f64>);

impl Axis {
    fn new(low: f64, high: f64) -> Self {
        Self((low..high).log_scale().into())
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, pixels: (i32, i32)) -> i32 {
        self.0.map(value, pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        let marks = (-2..8).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)));
        marks.filter(|mark| self.range().contains(mark)).collect()
    }

    fn range(&self) -> Range<f64> {
        self.0.range()
    }
}

fn draw(path: &Path, title: &str, axes: [&str; 2], lines: &[(&str, Vec<(f64, f64)>)]) -> Result<()> {
    let points = || lines.iter().flat_map(|(_, points)| points);
    let ((left, right), (bottom, top)) = (extremes(points().map(|it| it.0)), extremes(points().map(|it| it.1)));
    // The legend goes above the lines, so the axis grows by a share for each of its entries.
    let room = (top / bottom).max(2.0).powf(0.1 + 0.06 * lines.len() as f64);
    let area = SVGBackend::new(path, (760, 480)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(title, ("sans-serif", 20))
        .margin(12)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(Axis::new(left / 1.3, right * 1.3), Axis::new(bottom / 1.3, top * room))?;
    let plain = |value: &f64| format!("{}", (value * 100.0).round() / 100.0);
    chart
        .configure_mesh()
        .bold_line_style(BLACK.mix(0.08))
        .light_line_style(TRANSPARENT)
        .x_desc(axes[0])
        .y_desc(axes[1])
        .x_label_formatter(&plain)
        .y_label_formatter(&plain)
        .draw()?;
    for (index, (name, points)) in lines.iter().enumerate() {
        // The palette's third colour is too pale for white.
        let style = Palette99::pick(index + usize::from(index >= 2)).filled().stroke_width(2);
        let series = chart.draw_series(LineSeries::new(points.iter().copied(), style).point_size(3))?;
        series.label(*name).legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
    }
    chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).background_style(WHITE.mix(0.8)).draw()?;
    Ok(area.present()?)
}
