//! An evaluation as one HTML page that needs no other file.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;

use super::{draw, plot};
use crate::export::markup;
use crate::score::{Evaluator, MatchResult, MatchStatus, Options, Rule, Thresholds, count_classes, match_predictions};
use crate::{Affine, Instance, Record, picture};

const WORST_SHOWN: usize = 12;
/// The longer side of an image on the page.
const IMAGE_SIDE: f64 = 1000.0;
/// Where each band of sizes starts, in pixels.
const SIZE_BANDS: [f64; 6] = [0.0, 12.0, 24.0, 48.0, 96.0, 192.0];
const STYLE: &str = "body{font:16px/1.5 system-ui,sans-serif;max-width:1000px;margin:2em auto;padding:0 1em}\
    img,svg{max-width:100%;height:auto}figure{margin:2em 0}td,th{padding:.1em 1em;text-align:right}";

/// One image at the report's threshold.
struct Case<'a> {
    truth: &'a Record,
    predicted: Vec<Instance>,
    result: MatchResult,
}

/// The scores, the precision-recall curve, scores by size and the images with the most errors.
pub fn html(
    title: &str,
    rule: Rule,
    options: Options,
    thresholds: impl Into<Thresholds>,
    images: &[(&Record, Vec<Instance>)],
) -> String {
    let thresholds = thresholds.into();
    let mut evaluator = Evaluator::new(rule, options);
    let mut cases = Vec::new();
    for (truth, predicted) in images {
        evaluator.add(&truth.instances, predicted);
        let predicted: Vec<_> = predicted.iter().filter(|instance| thresholds.accepts(instance)).cloned().collect();
        cases.push(Case { result: match_predictions(rule, options, &truth.instances, &predicted), truth, predicted });
    }
    cases.sort_by_key(|case| std::cmp::Reverse(case.errors()));
    let curve = evaluator
        .curve()
        .iter()
        .filter(|scores| scores.recall > 0.0)
        .map(|scores| (scores.recall, scores.precision))
        .collect();
    let scores = format!("{:#}", evaluator.at(thresholds));
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{title}</title>\n<style>{STYLE}</style>\n\
         <h1>{title}</h1>\n<p>Matched by the {rule} rule.</p>\n<pre>{scores}</pre>\n{curve}\n\
         <h2>By size</h2>\n{sizes}\n<h2>Most errors</h2>\n\
         <p>Green is right, red is wrong, blue is missed and grey is not counted.</p>\n{worst}</html>\n",
        title = markup(title),
        scores = scores.lines().map(markup).collect::<Vec<_>>().join("\n"),
        curve = plot::lines("Precision and recall", "recall, %", "precision, %", &[(String::new(), curve)]),
        sizes = by_size(&cases),
        worst = cases.iter().filter(|case| case.errors() > 0).take(WORST_SHOWN).map(Case::figure).collect::<String>(),
    )
}

/// Recall by the size of the label, and precision by the size of the prediction.
fn by_size(cases: &[Case]) -> String {
    let labels: Vec<_> =
        cases.iter().flat_map(|case| sized(&case.truth.instances, &case.result.ground_truth)).collect();
    let predictions: Vec<_> = cases.iter().flat_map(|case| sized(&case.predicted, &case.result.predictions)).collect();
    if labels.is_empty() {
        return "<p>The labels have no shapes, so their sizes are not known.</p>".into();
    }
    let row = |(band, from): (usize, &f64)| {
        let cells = |outcomes: &[(usize, bool)]| {
            let count = outcomes.iter().filter(|outcome| outcome.0 == band).count();
            let right = outcomes.iter().filter(|&&outcome| outcome == (band, true)).count();
            let percentage =
                if count > 0 { format!("{:.1}", 100.0 * right as f64 / count as f64) } else { "–".into() };
            format!("<td>{count}<td>{percentage}")
        };
        let to = SIZE_BANDS.get(band + 1).map_or("or more".into(), |to| format!("to {to}"));
        format!("<tr><td>{from} {to}{}{}\n", cells(&labels), cells(&predictions))
    };
    let rows: String = SIZE_BANDS.iter().enumerate().map(row).collect();
    format!("<table>\n<tr><th>Pixels<th>Labels<th>Recall, %<th>Predictions<th>Precision, %\n{rows}</table>")
}

/// Each counted instance's band of sizes, and whether it is right.
fn sized<'a>(instances: &'a [Instance], statuses: &'a [MatchStatus]) -> impl Iterator<Item = (usize, bool)> + 'a {
    instances.iter().zip(statuses).filter(|(_, status)| **status != MatchStatus::Ignored).filter_map(
        |(instance, status)| {
            let size = instance.size()?;
            Some((SIZE_BANDS.iter().rposition(|&from| from <= size)?, *status == MatchStatus::Matched))
        },
    )
}

/// The unmatched words, or the count of each class of unmatched objects.
fn describe_unmatched(instances: &[Instance], statuses: &[MatchStatus]) -> String {
    let unmatched = instances.iter().zip(statuses).filter(|(_, status)| **status == MatchStatus::Unmatched);
    let (words, objects): (Vec<_>, Vec<_>) =
        unmatched.map(|(instance, _)| instance.clone()).partition(|instance| instance.text.is_some());
    let counts = count_classes(&[], &objects).into_iter().map(|(class, count)| format!("{count} {class}"));
    Vec::from_iter(words.iter().map(|word| word.name().to_owned()).chain(counts)).join(" · ")
}

impl Case<'_> {
    fn errors(&self) -> usize {
        self.result
            .ground_truth
            .iter()
            .chain(&self.result.predictions)
            .filter(|&&status| status == MatchStatus::Unmatched)
            .count()
    }

    fn figure(&self) -> String {
        let name = markup(&self.truth.format_name());
        let image = match self.jpeg() {
            Ok(jpeg) => format!("<img alt=\"{name}\" src=\"data:image/jpeg;base64,{}\">", BASE64_STANDARD.encode(jpeg)),
            Err(error) => format!("<p>{}</p>", markup(&error.to_string())),
        };
        let missed = markup(&describe_unmatched(&self.truth.instances, &self.result.ground_truth));
        let wrong = markup(&describe_unmatched(&self.predicted, &self.result.predictions));
        format!(
            "<figure>{image}<figcaption><b>{name}</b><br>Missed: {missed}<br>Wrong: {wrong}</figcaption></figure>\n"
        )
    }

    fn jpeg(&self) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let whole = self.truth.read_image()?;
        let scale = (IMAGE_SIDE / f64::from(whole.width().max(whole.height()))).min(2.0);
        let side = |length: u32| (f64::from(length) * scale).ceil() as u32;
        let scaled = |instances: &[Instance]| {
            instances.iter().map(|instance| instance.transformed(Affine::scale(scale))).collect::<Vec<_>>()
        };
        let image = picture::resize(&whole, side(whole.width()), side(whole.height()));
        let drawn = draw::errors(&image, &scaled(&self.truth.instances), &scaled(&self.predicted), &self.result);
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, 80).encode_image(&drawn)?;
        Ok(jpeg)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::word;

    #[test]
    fn the_page_holds_its_images_and_escapes_what_users_wrote() {
        let directory = tempfile::tempdir().unwrap();
        let truth = Record {
            image: directory.path().join("a.png"),
            instances: vec![word("<script>", 0., 0.)],
            ..Record::default()
        };
        picture::save(&crate::RgbImage::new(90, 30), &truth.image).unwrap();
        let page = html("<script>", Rule::Point, Options::default(), 0.0, &[(&truth, vec![word("<script", 0., 0.)])]);
        assert!(
            page.contains("data:image/jpeg;base64,")
                && page.contains("<svg")
                && page.contains("Missed: &lt;script&gt;")
        );
        assert!(!page.contains("<script"));
    }
}
