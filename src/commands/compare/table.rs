//! The results of a comparison, as CSV, Markdown and a plot.

use std::fs;
use std::path::Path;

use anyhow::Result;
use comfy_table::{Table, presets};
use seqdet_data::atomic_file::AtomicFile;
use seqdet_data::export::{escape_formula, unescape_formula};
use seqdet_data::score::{Rule, Scores};
use seqdet_data::visualization::plot;
use serde::Serialize;

use super::RunCost;
use crate::output_directory::ensure_replaceable;

const FILE_NAMES: [&str; 3] = ["compare.csv", "compare.md", "compare.svg"];
const PLOT_TITLE: &str = "Score against length";

/// One model's results.
pub struct Measurement {
    pub rule: Rule,
    pub scores: Scores,
    pub tokens_per_instance: f64,
    pub images_per_second: f64,
    pub cost: RunCost,
}

/// A variant's means over its seeds.
#[derive(Serialize)]
pub struct Row {
    #[serde(serialize_with = "serialize_as_text")]
    pub variant: String,
    rule: String,
    pub score: f64,
    precision: f64,
    recall: f64,
    tokens_per_instance: f64,
    steps: usize,
    training_minutes: f64,
    #[serde(rename = "pictures_per_second")]
    images_per_second: f64,
    seeds: usize,
    /// The sample standard deviation of the score; absent for one seed.
    score_sd: Option<f64>,
    /// The step of each seed's best model.
    chosen_step: String,
}

impl Row {
    /// `measurements` has one entry for each seed, and is not empty.
    pub fn aggregate(variant: &str, measurements: &[Measurement]) -> Self {
        let count = measurements.len() as f64;
        let round = |value: f64| (value * 10.0).round() / 10.0;
        let mean = |metric: fn(&Measurement) -> f64| measurements.iter().map(metric).sum::<f64>() / count;
        let score = mean(|run| run.scores.primary_metric());
        let squared_deviations: f64 =
            measurements.iter().map(|run| (run.scores.primary_metric() - score).powi(2)).sum();
        let chosen_steps = measurements.iter().filter_map(|run| Some(run.cost.best_step?.to_string()));
        Self {
            variant: variant.to_owned(),
            rule: measurements[0].rule.to_string(),
            score: round(score),
            precision: round(mean(|run| run.scores.precision)),
            recall: round(mean(|run| run.scores.recall)),
            tokens_per_instance: round(mean(|run| run.tokens_per_instance)),
            steps: mean(|run| run.cost.steps as f64).round() as usize,
            training_minutes: round(mean(|run| run.cost.minutes)),
            images_per_second: round(mean(|run| run.images_per_second)),
            seeds: measurements.len(),
            score_sd: (count > 1.0).then(|| round((squared_deviations / (count - 1.0)).sqrt())),
            chosen_step: Vec::from_iter(chosen_steps).join(" "),
        }
    }
}

fn serialize_as_text<S: serde::Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&escape_formula(text))
}

fn render_markdown(csv: &[u8]) -> Result<String> {
    let mut reader = csv::Reader::from_reader(csv);
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header(reader.headers()?.iter().map(|name| name.replace('_', " ")));
    for record in reader.records() {
        table.add_row(record?.iter().map(|cell| unescape_formula(cell).replace('|', "\\|")));
    }
    Ok(format!("{table}\n"))
}

/// Fails if `directory` has a result file that no comparison wrote. The two tables agree unless one was edited.
pub fn check_replaceable(directory: &Path) -> Result<()> {
    let [csv_path, markdown_path, plot_path] = FILE_NAMES.map(|name| directory.join(name));
    let tables_agree =
        || -> Result<bool> { Ok(render_markdown(&fs::read(&csv_path)?)?.as_bytes() == fs::read(&markdown_path)?) };
    ensure_replaceable(&csv_path, |csv| csv.starts_with(b"variant,rule,score,") && tables_agree().unwrap_or(false))?;
    ensure_replaceable(&markdown_path, |_| tables_agree().unwrap_or(false))?;
    ensure_replaceable(&plot_path, |svg| String::from_utf8_lossy(svg).contains(PLOT_TITLE))
}

/// Writes the three files into `directory`, and returns the Markdown.
pub fn write_results(rows: &[Row], directory: &Path) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.iter().try_for_each(|row| writer.serialize(row))?;
    let csv = writer.into_inner()?;
    let markdown = render_markdown(&csv)?;
    let points: Vec<_> =
        rows.iter().map(|row| (row.variant.clone(), vec![(row.tokens_per_instance, row.score)])).collect();
    let plot = plot::scatter(PLOT_TITLE, "tokens per instance", "F, or mAP", &points);
    check_replaceable(directory)?;
    // All are staged before any is renamed, so a full disk leaves the earlier set whole.
    let contents = FILE_NAMES.into_iter().zip([&csv[..], markdown.as_bytes(), plot.as_bytes()]);
    let files = contents.map(|(name, bytes)| AtomicFile::stage(&directory.join(name), bytes));
    files.collect::<Result<Vec<_>, _>>()?.into_iter().try_for_each(AtomicFile::commit)?;
    Ok(markdown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn row_has_the_mean_and_sample_standard_deviation_over_seeds() {
        let measurements = [(50.0, 10), (54.0, 0), (58.0, 20)].map(|(f, step)| Measurement {
            rule: Rule::Point,
            scores: Scores { f, ..Scores::default() },
            tokens_per_instance: 1.0,
            images_per_second: 1.0,
            cost: RunCost { best_step: Some(step), ..RunCost::default() },
        });
        let row = Row::aggregate("spts", &measurements);
        assert_eq!((row.score, row.score_sd, row.chosen_step.as_str()), (54.0, Some(4.0), "10 0 20"));
        assert_eq!(Row::aggregate("spts", &measurements[..1]).score_sd, None);
    }

    #[test]
    fn variant_that_looks_like_a_formula_is_escaped_in_the_csv_only() {
        let measurement = Measurement {
            rule: Rule::Point,
            scores: Scores::default(),
            tokens_per_instance: 1.0,
            images_per_second: 1.0,
            cost: RunCost::default(),
        };
        let directory = tempfile::tempdir().unwrap();
        let markdown = write_results(&[Row::aggregate("=1+1", &[measurement])], directory.path()).unwrap();
        assert!(markdown.contains("| =1+1 "), "{markdown}");
        assert!(fs::read_to_string(directory.path().join("compare.csv")).unwrap().contains("\n'=1+1,point,"));
    }
}
