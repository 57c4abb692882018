//! From labelled crops to what the network should answer: heatmaps, and streams for teacher forcing.

use std::ops::Range;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;
use seqdet_data::{Affine, Character, Instance, Point, Rect, Vec2, geometry};

use crate::AnchoredConfig;
use crate::dataset::Sample;
use crate::layout::Tiling;
use crate::layout::anchored::model::decoder::Query;
use crate::layout::anchored::model::local_attention::{RADIUS, cells_to_pixels};
use crate::layout::anchored::model::suffix::{Suffix, count_suffix_tokens};
use crate::layout::anchored::model::vocabulary::{self, END};
use crate::schema::Schema;
use crate::task::{Content, Location, Task};

/// The heights of characters, in pixels, that one level of the pyramid is trained to read.
pub const TEXT_HEIGHTS: Range<f64> = 7.0..38.0;
/// Outside that band, text is background to this level only beyond these heights.
const IGNORED_HEIGHTS: Range<f64> = 5.0..52.0;
/// Text of these heights asks for a finer level; the larger ones are read better there.
const FINER_LEVEL_HEIGHTS: Range<f64> = 1.3..11.0;
/// How far around a click, in cells, a word of unknown shape is assumed to reach.
const UNALIGNED_EXTENT: Vec2 = Vec2::new(10.0, 3.0);
/// The side in cells that an object is given, since its label has none.
const OBJECT_SIDE: f64 = 8.0;
/// An object has up to three streams, and fewer once its crop would have more than this many.
const MAX_OBJECT_STREAM_COUNT: usize = 48;
/// The fraction of words whose stream goes on to a shape, where other tasks are trained as well.
const SHAPE_PROBABILITY: f64 = 0.2;
/// The fraction of symbols that a stream is given as wrong input tokens, so that it trusts the image over its memory.
const TOKEN_CORRUPTION_PROBABILITY: f64 = 0.04;

/// How much each cell of a crop counts as a positive and as a negative, on both heatmaps.
pub struct HeatmapTarget {
    column_count: usize,
    pub positive: Vec<[f32; 2]>,
    pub negative: Vec<[f32; 2]>,
}

impl HeatmapTarget {
    fn area(&self) -> Rect {
        Rect::new(-0.5, -0.5, self.column_count as f64 - 0.51, (self.positive.len() / self.column_count) as f64 - 0.51)
    }

    /// The cells whose centres are in `rect`: their indices and positions.
    fn cells(&self, rect: Rect) -> impl Iterator<Item = (usize, Point)> + use<> {
        let (rect, column_count) = (rect.intersect(self.area()), self.column_count);
        let span = |from: f64, to: f64| from.ceil() as usize..(to.floor() + 1.0) as usize;
        span(rect.y0, rect.y1).flat_map(move |y| {
            span(rect.x0, rect.x1).map(move |x| (y * column_count + x, Point::new(x as f64, y as f64)))
        })
    }

    fn add_peak(&mut self, position: Point, spread: f64) {
        for (cell, at) in self.cells(Rect::from_center_size(position, (8.0 * spread, 8.0 * spread))) {
            let nearness = (-at.distance_squared(position) / (2.0 * spread * spread)).exp() as f32;
            self.negative[cell][0] *= (1.0 - nearness).powi(4);
            if at == position.round() {
                (self.positive[cell][0], self.negative[cell][0]) = (1.0, 0.0);
            }
        }
    }

    fn ignore(&mut self, rect: Rect, map: usize) {
        self.cells(rect).for_each(|(cell, _)| self.negative[cell][map] = 0.0);
    }

    /// Supervises the second map from a word of `height` pixels.
    fn add_level_request(&mut self, bounds: Rect, middle: &[Point], height: f64) {
        if height < FINER_LEVEL_HEIGHTS.end * 1.5 {
            self.ignore(bounds.inflate(1.0, 1.0), 1);
        }
        for &position in middle.iter().filter(|_| FINER_LEVEL_HEIGHTS.contains(&height)) {
            self.cells(Rect::from_center_size(position, (1.0, 1.0)))
                .for_each(|(cell, _)| self.positive[cell][1] = 0.15);
        }
    }
}

/// One token that a stream should write.
pub struct TokenTarget {
    pub query: Query,
    pub token: usize,
    /// Where that symbol is, and the spread of that estimate in cells: 0 where it is exact.
    pub position: Option<(Point, f64)>,
    /// The corners of the symbol under the cursor, where they are known exactly.
    pub corners: Option<[Point; 4]>,
}

/// Turns crops into targets.
pub struct TargetBuilder<'a> {
    config: &'a AnchoredConfig,
    schema: &'a Schema,
    /// The tasks whose streams have a suffix.
    suffix_tasks: Vec<Task>,
    /// Whether some task in training has none.
    has_plain_task: bool,
    /// The task that says where an object's anchor is, if it has one point.
    point_task: Option<Task>,
    rng: &'a mut StdRng,
}

impl<'a> TargetBuilder<'a> {
    /// Builds targets for `tasks`, which are among those of `schema`.
    pub fn new(config: &'a AnchoredConfig, schema: &'a Schema, tasks: &[Task], rng: &'a mut StdRng) -> Self {
        let suffix_tasks: Vec<Task> = tasks.iter().copied().filter(|&task| count_suffix_tokens(task) > 0).collect();
        let point_task = tasks.first().copied().filter(|task| task.location() == Location::Point);
        Self { config, schema, point_task, has_plain_task: suffix_tasks.len() < tasks.len(), suffix_tasks, rng }
    }

    /// The heatmaps and the streams of crop number `grid`.
    pub fn build_targets(&mut self, grid: usize, sample: &Sample) -> (HeatmapTarget, Vec<Vec<TokenTarget>>) {
        let cell = self.config.get_cell_side(self.schema.symbols.content());
        let column_count = sample.image.width() as usize / cell;
        let cells = column_count * (sample.image.height() as usize / cell);
        let mut heatmap =
            HeatmapTarget { column_count, positive: vec![[0.0; 2]; cells], negative: vec![[1.0, 0.3]; cells] };
        let mut streams = Vec::new();
        let mut supervised_words = Vec::new();
        for instance in &sample.instances {
            let to_cells = cells_to_pixels(cell).inverse();
            if self.schema.symbols.content() == Content::Class {
                let task_point = self.point_task.and_then(|task| task.encode(instance)?.first().copied());
                let object = Instance { point: task_point.or(instance.point), ..instance.clone() };
                let stream_count = (MAX_OBJECT_STREAM_COUNT / sample.instances.len()).clamp(1, 3);
                streams.extend(self.build_object_streams(
                    grid,
                    object.transformed(to_cells),
                    stream_count,
                    &mut heatmap,
                ));
                continue;
            }
            let instance = instance.transformed(to_cells);
            let centres: Vec<Point> =
                instance.chars.iter().map(|character| geometry::centre(&character.quad)).collect();
            let Some(bounds) = instance.bounds() else {
                let around =
                    instance.point.map(|click| Rect::from_points(click - UNALIGNED_EXTENT, click + UNALIGNED_EXTENT));
                (0..2).for_each(|map| heatmap.ignore(around.unwrap_or(heatmap.area()), map));
                continue;
            };
            if centres.is_empty() {
                (0..2).for_each(|map| heatmap.ignore(bounds.inflate(1.0, 1.0), map));
                continue;
            }
            let height = geometry::character_height(&instance.chars) * cell as f64;
            heatmap.add_level_request(bounds, &centres, height);
            let is_within_radius = centres.windows(2).all(|pair| pair[0].distance(pair[1]) < f64::from(RADIUS) - 0.8);
            let readable = TEXT_HEIGHTS.contains(&height)
                && is_within_radius
                && centres.iter().all(|&centre| heatmap.area().contains(centre));
            match self.schema.symbols.encode(&instance).filter(|spelling| readable && spelling.len() == centres.len()) {
                Some(spelling) => {
                    streams.push(self.build_stream(grid, &instance, &spelling, height / cell as f64, sample.exact));
                    supervised_words.push((centres, 0.55 + height / if sample.exact { 100.0 } else { 50.0 }));
                }
                None if IGNORED_HEIGHTS.contains(&height) => heatmap.ignore(bounds.inflate(1.0, 1.0), 0),
                None => {}
            }
        }
        // No word starts on another word's characters, even inside an ignored region.
        for &centre in supervised_words.iter().flat_map(|(centres, _)| centres) {
            heatmap
                .cells(Rect::from_center_size(centre, (2.0, 1.0)))
                .for_each(|(cell, _)| heatmap.negative[cell][0] = 1.0);
        }
        for (centres, spread) in supervised_words {
            heatmap.add_peak(centres[0], spread);
        }
        (heatmap, streams)
    }

    /// An object is trained as a word of one symbol, of a nominal size, from several anchors near its point.
    fn build_object_streams(
        &mut self,
        grid: usize,
        mut object: Instance,
        stream_count: usize,
        heatmap: &mut HeatmapTarget,
    ) -> Vec<Vec<TokenTarget>> {
        let Some(point) = object.location() else { return Vec::new() };
        let square = Rect::from_center_size(point, (OBJECT_SIDE, OBJECT_SIDE));
        let spread = self.config.get_object_spread();
        // The part of the square that no neighbour is likely to share.
        let own_side = OBJECT_SIDE * (spread / Tiling::MAX_SPREAD).powi(2);
        let Some(class) = self.schema.symbols.encode(&object).filter(|_| heatmap.area().contains(point)) else {
            let side = (own_side - 2.0).max(2.0);
            heatmap.ignore(Rect::from_center_size(point, (side, side)), 0);
            return Vec::new();
        };
        heatmap.add_peak(point, spread);
        object.chars = vec![Character { text: ' ', quad: geometry::corners(square) }];
        (0..stream_count).map(|_| self.build_stream(grid, &object, &class, own_side, true)).collect()
    }

    fn jitter(&mut self, spread: f64) -> Vec2 {
        Vec2::new(self.rng.sample(StandardNormal), self.rng.sample(StandardNormal)) * spread
    }

    /// The stream of `instance`, whose anchor and cursor are jittered in proportion to `height`, in cells.
    fn build_stream(
        &mut self,
        grid: usize,
        instance: &Instance,
        spelling: &[usize],
        height: f64,
        exact: bool,
    ) -> Vec<TokenTarget> {
        let anchor = geometry::centre(&instance.chars[0].quad) + self.jitter(0.25 + 0.06 * height);
        let (mut query, mut corners, mut steps) = (Query::start(grid, anchor.round()), None, Vec::new());
        for (character, &symbol) in instance.chars.iter().zip(spelling) {
            let (token, centre) = (vocabulary::get_symbol_token(symbol), geometry::centre(&character.quad));
            steps.push(TokenTarget {
                query,
                token,
                position: Some((centre, if exact { 0.0 } else { 0.4 + 0.15 * height })),
                corners,
            });
            let corrupted = self
                .rng
                .random_bool(TOKEN_CORRUPTION_PROBABILITY)
                .then(|| self.rng.random_range(vocabulary::list_symbol_tokens(&self.schema.symbols)));
            query = query.after_symbol(corrupted.unwrap_or(token), centre + self.jitter(0.06 + 0.04 * height));
            corners = exact.then_some(character.quad);
        }
        steps.push(TokenTarget { query, token: END, position: None, corners });
        // Real labels decide how loosely a shape is drawn, so they supervise it more often.
        let is_optional = self.has_plain_task && self.schema.symbols.content() == Content::Text;
        let fraction = if is_optional { SHAPE_PROBABILITY * if exact { 0.4 } else { 2.0 } } else { 1.0 };
        if let Some(&task) = self.suffix_tasks.choose(self.rng).filter(|_| self.rng.random_bool(fraction)) {
            steps.extend(self.build_suffix(query, instance, task));
        }
        steps
    }

    /// The steps of the suffix, from character boxes that are as noisy as predicted ones.
    fn build_suffix(&mut self, mut query: Query, instance: &Instance, task: Task) -> Vec<TokenTarget> {
        let (scale, shift) =
            (self.rng.random_range(0.8..1.15), self.jitter(0.06 * geometry::character_height(&instance.chars)));
        let perturb_character = |character: &Character| {
            let nudge = Affine::scale_about(scale, geometry::centre(&character.quad)).then_translate(shift);
            Character { text: character.text, quad: character.quad.map(|corner| nudge * corner) }
        };
        let traced = geometry::build_word(instance.chars.iter().map(perturb_character).collect(), Instance::default());
        let Some(mut suffix) = Suffix::new(self.schema, task, &traced) else { return Vec::new() };
        let mut steps = Vec::new();
        for token in suffix.encode(instance) {
            query = suffix.build_query(query);
            steps.push(TokenTarget { query, token, position: None, corners: None });
            suffix.tokens.push(token);
        }
        steps
    }
}
