//! A fake network and hand-built hypotheses, for the tests of the stages.

use image::RgbImage;
use seqdet_data::score::Rule;
use seqdet_data::{Character, Instance, Point, Rect, geometry};

use super::encoding::Canvas;
use super::hypothesis::{Hypothesis, Peak, Request};
use super::pyramid::FeaturePyramid;
use super::{Pipeline, Recognizer};
use crate::schema::Schema;
use crate::task::{Location, TargetEncoder, Task};
use crate::{AnchoredConfig, Spelling, Vocabulary};

struct PointTask;

pub const TASK: Task = &PointTask;

impl TargetEncoder for PointTask {
    fn name(&self) -> &'static str {
        "points"
    }

    fn summary(&self) -> &'static str {
        "Words as points"
    }

    fn location(&self) -> Location {
        Location::Point
    }

    fn encode(&self, instance: &Instance) -> Option<Vec<Point>> {
        instance.location().map(|point| vec![point])
    }

    fn decode(&self, points: &[Point], instance: &mut Instance) {
        instance.point = Some(points[0]);
    }

    fn rule(&self) -> Rule {
        Rule::Point
    }
}

/// A white image with a black square of `side` pixels at each of `corners`.
pub fn draw_squares(width: u32, height: u32, corners: &[(u32, u32)], side: u32) -> RgbImage {
    let mut image = RgbImage::from_pixel(width, height, [255; 3].into());
    for &(x, y) in corners {
        image::imageops::replace(&mut image, &RgbImage::new(side, side), x.into(), y.into());
    }
    image
}

/// Reads each black square of 7 to 38 pixels as the letter `A`: with certainty from 16 pixels up, and in doubt below.
/// A square of 2 to 10 pixels requests a finer level.
pub struct FakeModel {
    pub schema: Schema,
    pub config: AnchoredConfig,
}

impl FakeModel {
    pub fn new() -> Self {
        let config = AnchoredConfig::default();
        let schema = Schema {
            spelling: Spelling::learn(["garden hotel"; 50].into_iter()),
            ..Schema::new(Vocabulary::characters(('!'..='~').chain('А'..='я')))
        };
        Self { schema, config }
    }

    pub fn build_pipeline(&self, size: u32) -> Pipeline<'_, Self> {
        Pipeline { recognizer: self, schema: &self.schema, config: &self.config, size: Some(size) }
    }

    /// A certain, upright word of 10-pixel characters, with its top left corner at (`x`, `y`).
    pub fn build_hypothesis(&self, text: &str, x: f64, y: f64) -> Hypothesis {
        let build_character = |(index, text): (usize, char)| Character {
            text,
            quad: geometry::corners(Rect::from_origin_size((x + 10.0 * index as f64, y), (10.0, 10.0))),
        };
        let word = Instance { text: Some(text.into()), ..Instance::default() };
        Hypothesis {
            peak: Peak { score: 0.9, ..Peak::default() },
            is_complete: true,
            log_probabilities: vec![0.0; text.chars().count() + 1],
            pointer_mass: 0.9,
            view_height: 18.0,
            alternatives: text.chars().map(|character| self.build_alternatives(&[(character, 1.0)])).collect(),
            instance: geometry::build_word(text.chars().enumerate().map(build_character).collect(), word),
            ..Hypothesis::default()
        }
    }

    pub fn build_alternatives(&self, characters: &[(char, f32)]) -> Vec<(usize, f32)> {
        let find_symbol = |character: char| self.schema.symbols.find(&character.to_string()).unwrap();
        characters.iter().map(|&(character, probability)| (find_symbol(character), probability)).collect()
    }
}

/// For each kept cell, the side of the square whose center is in it, or 0.
fn measure_squares(Canvas { pixels, cell_indices }: &Canvas) -> Vec<u32> {
    let is_black = |x: u32, y: u32| pixels.get_pixel_checked(x, y).is_some_and(|pixel| pixel[0] < 110);
    let column_count = pixels.width() / 8;
    let mut sides = vec![0; pixels.len() / 3 / 64];
    for (x, y, _) in pixels.enumerate_pixels().filter(|&(x, y, _)| is_black(x, y)) {
        if !(x.saturating_sub(2)..x + 3).any(|x| is_black(x, y.wrapping_sub(1))) && !is_black(x.wrapping_sub(1), y) {
            let side = (y..).take_while(|&y| is_black(x + 1, y)).count() as u32;
            sides[((y + side / 2) / 8 * column_count + ((x + side / 2) / 8).min(column_count - 1)) as usize] = side;
        }
    }
    cell_indices.iter().map(|&index| sides[index]).collect()
}

impl Recognizer for FakeModel {
    type Features = Vec<u32>;

    fn encode(&self, canvases: &[Canvas]) -> (Vec<u32>, Vec<[f32; 2]>) {
        let sides: Vec<u32> = canvases.iter().flat_map(measure_squares).collect();
        let scores = sides.iter().map(|side| [7..=38, 2..=10].map(|range| range.contains(side).into())).collect();
        (sides, scores)
    }

    fn decode(&self, pyramid: &FeaturePyramid<Vec<u32>>, requests: &[Request], _: Option<Task>) -> Vec<Hypothesis> {
        let sides = &pyramid.features;
        let decode_request = |(request_index, &Request { peak, .. }): (usize, &Request)| {
            let side = f64::from(sides[pyramid.grids[peak.grid].get_row(peak.position) as usize - 1]);
            let square = Rect::from_center_size(peak.position, (side / 8.0, side / 8.0));
            let quad = geometry::corners(square).map(|corner| pyramid.sources[peak.grid].to_image * corner);
            let word = self.build_hypothesis("A", 0.0, 0.0);
            Hypothesis {
                request_index,
                peak,
                view_height: side,
                log_probabilities: vec![if side < 16.0 { -0.7 } else { 0.0 }, 0.0],
                instance: geometry::build_word(vec![Character { text: 'A', quad }], word.instance.clone()),
                ..word
            }
        };
        requests.iter().enumerate().map(decode_request).collect()
    }
}
