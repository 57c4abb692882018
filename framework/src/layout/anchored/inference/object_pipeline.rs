//! Object detection with multi-scale test-time augmentation: each view is decoded in tiles, and the detections of all
//! views are clustered. Time is linear in the image's area.

use std::collections::BTreeMap;

use image::RgbImage;
use rayon::prelude::*;
use seqdet_data::geometry::SpatialIndex;
use seqdet_data::{Affine, Instance, Point, Size};

use super::encoding::{View, split_by_cell_count};
use super::hypothesis::Hypothesis;
use super::levels::Level;
use super::object_clusters::{Clustering, Detection, DetectionCluster};
use super::object_tiles::{Tile, list_tiles};
use super::{Pipeline, Recognizer};
use crate::confidence::Candidate;
use crate::layout::anchored::model::local_attention::cells_to_pixels;
use crate::layout::{Tiling, compute_resize_factor};
use crate::task::Task;

/// The context around a tile, in cells.
const TILE_MARGIN: usize = 8;

impl<R: Recognizer> Pipeline<'_, R> {
    /// The object candidates in each of `images`.
    pub fn detect_objects(&self, images: &[&RgbImage], task: Task) -> Vec<Vec<Candidate>> {
        let finish_image = |(image, hypotheses): (&&RgbImage, Vec<Hypothesis>)| {
            if self.size.is_none() && self.config.tiling.is_none() {
                return self.search_sizes(image, hypotheses, task);
            }
            let mut candidates = self.build_object_candidates(image, &hypotheses, |_| true);
            if let Some(tiling) = self.config.tiling {
                let radius = self.config.inference.duplicate_radius * tiling.spread;
                mark_overlaps(&mut candidates, radius / self.compute_cell_scale(image));
            }
            candidates
        };
        images.par_iter().zip(self.decode_views(images, task)).map(finish_image).collect()
    }

    /// The cells of the view without zoom in a pixel of `image`.
    pub(super) fn compute_cell_scale(&self, image: &RgbImage) -> f64 {
        self.compute_object_scale(image) / self.cell_side() as f64
    }

    /// How much the view without zoom enlarges `image`.
    pub(super) fn compute_object_scale(&self, image: &RgbImage) -> f64 {
        match (self.size, self.config.tiling) {
            (None, Some(tiling)) => tiling.compute_scale(image.dimensions()),
            (size, _) => compute_resize_factor(image.dimensions(), size.unwrap_or(self.config.size)),
        }
    }

    /// For each image, the complete hypotheses of all views. Tiles are encoded in groups of about `max_cell_count` cells.
    pub(super) fn decode_views(&self, images: &[&RgbImage], task: Task) -> Vec<Vec<Hypothesis>> {
        let margin = (TILE_MARGIN * self.cell_side()) as f64;
        let mut tiles = Vec::new();
        for (image_index, image) in images.iter().enumerate() {
            for (view, zoom) in self.config.zooms.iter().enumerate() {
                let is_mirrored = self.config.symmetric && view % 2 == 1;
                let view_tiles = list_tiles(image, view, self.compute_object_scale(image) * zoom, is_mirrored, margin);
                tiles.extend(view_tiles.into_iter().map(|tile| (image_index, tile)));
            }
        }
        let count_cells = |(_, tile): &(usize, Tile)| tile.size.area() as usize / self.cell_side().pow(2);
        let mut hypotheses = vec![Vec::new(); images.len()];
        for tiles in split_by_cell_count(tiles, self.config.inference.max_cell_count, count_cells) {
            let complete = self.decode_tiles(images, &tiles, task).into_iter().filter(|object| object.is_complete);
            complete.for_each(|object| hypotheses[object.peak.image_index].push(object));
        }
        hypotheses
    }

    /// Decodes `tiles`, each of which comes with the index of its image.
    fn decode_tiles(&self, images: &[&RgbImage], tiles: &[(usize, Tile)], task: Task) -> Vec<Hypothesis> {
        let pixels: Vec<RgbImage> =
            tiles.par_iter().map(|(image_index, tile)| tile.cut(images[*image_index])).collect();
        let mut levels = Vec::new();
        for ((_, tile), pixels) in tiles.iter().zip(&pixels) {
            let level = Level::new(pixels, self.cell_side());
            levels.push(Level { to_image: tile.to_image * level.to_image, ..level });
        }
        let views =
            tiles.iter().zip(&levels).map(|((image_index, tile), level)| View::cover(*image_index, tile.view, level));
        let pyramid = self.encode_views(&Vec::from_iter(views));
        let config = &self.config.inference;
        // Only a tiled model suppresses duplicates.
        let min_ratio = if self.config.tiling.is_some() { config.min_peak_ratio } else { 1.0 };
        let mut peaks = pyramid.find_near_peaks(config.min_object_score, min_ratio);
        peaks.retain(|peak| tiles[peak.grid].1.owns(cells_to_pixels(self.cell_side()) * peak.position));
        self.decode_peaks(&pyramid, peaks, task)
    }

    /// The clustering for an image of `size` cells.
    fn build_clustering(&self, size: Size) -> Clustering {
        let proximity_factor = self.config.get_object_spread() / Tiling::MAX_SPREAD;
        // Scores were calibrated on ranks in an image of the model's size, so a larger one is ranked in such blocks.
        let block_count = f64::from((self.size.unwrap_or_default() / self.config.size).max(1));
        // The last cell of a coarse view may extend past the image.
        let overhang = 2.0 / self.config.zooms.iter().copied().fold(1.0, f64::min);
        let config = &self.config.inference;
        Clustering {
            view_count: self.config.zooms.len(),
            radius: self.config.tiling.map_or(config.cluster_radius, |tiling| config.duplicate_radius * tiling.spread),
            proximity_factor,
            block_size: self.config.tiling.is_none().then(|| (size + Size::new(overhang, overhang)) / block_count),
        }
    }

    /// A candidate for each cluster of each class that `is_kept`.
    pub(super) fn build_object_candidates(
        &self,
        image: &RgbImage,
        hypotheses: &[Hypothesis],
        is_kept: fn(&DetectionCluster) -> bool,
    ) -> Vec<Candidate> {
        let to_cells = self.compute_cell_scale(image);
        let mut classes = BTreeMap::<usize, Vec<Detection>>::new();
        for hypothesis in hypotheses {
            // In a tiled model, the streams of several cells point at one object.
            let point = hypothesis.instance.point.filter(|point| self.config.tiling.is_some() && point.is_finite());
            let position = Affine::scale(to_cells) * point.unwrap_or(hypothesis.peak.image_position);
            let alternatives = hypothesis.alternatives[0].iter();
            for &(class, probability) in
                alternatives.filter(|alternative| alternative.1 > self.config.inference.min_class_probability)
            {
                classes.entry(class).or_default().push(Detection {
                    hypothesis,
                    class_probability: probability.into(),
                    position,
                    cell_side: self.config.zooms[hypothesis.peak.view].recip(),
                });
            }
        }
        let size = Size::new(image.width().into(), image.height().into());
        let clustering = self.build_clustering(size * to_cells);
        let mut candidates = Vec::new();
        for (class, detections) in classes {
            let clusters = clustering.cluster_detections(detections);
            let described = clusters.iter().zip(clustering.compute_features(&clusters));
            for (cluster, features) in described.filter(|(cluster, _)| is_kept(cluster)) {
                let strongest = cluster.detections[0].hypothesis.instance.clone();
                let point = cluster.compute_point();
                let point = Some(Point::new(point.x.clamp(0.0, size.width), point.y.clamp(0.0, size.height)));
                let label = Some(self.schema.symbols.names()[class].clone());
                let rect = cluster.compute_rect().map(|rect| rect.intersect(size.to_rect()));
                let instance = Instance { label, point, rect, chars: Vec::new(), ..strongest };
                candidates.push(Candidate { instance, features, overlaps: Vec::new() });
            }
        }
        candidates
    }
}

/// Makes the `candidates` within `radius` pixels of each other compete in NMS.
fn mark_overlaps(candidates: &mut [Candidate], radius: f64) {
    let points: Vec<Point> = candidates.iter().map(|each| each.instance.point.unwrap_or_default()).collect();
    let index = SpatialIndex::from_points(points.iter().copied().map(Some));
    for (own, candidate) in candidates.iter_mut().enumerate().filter(|(own, _)| points[*own].is_finite()) {
        candidate.overlaps = index.find_near(points[own], radius);
        candidate.overlaps.retain(|&other| other != own && points[other].distance(points[own]) < radius);
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{FakeModel, TASK, draw_squares};
    use super::*;

    #[test]
    fn plain_and_mirrored_views_of_an_object_form_one_cluster() {
        let mut model = FakeModel::new();
        model.config.zooms = vec![1.0, 1.5, 2.0];
        let candidates =
            model.build_pipeline(200).detect_objects(&[&draw_squares(300, 200, &[(40, 100)], 16)], TASK).concat();
        let [candidate] = &candidates[..] else { panic!("{candidates:?}") };
        assert!(candidate.instance.point.unwrap().distance(Point::new(48.0, 108.0)) < 4.0);
        assert_eq!(candidate.instance.name(), "A");
    }

    #[test]
    fn a_tiled_image_gives_each_object_once_with_the_features_of_a_small_image() {
        let mut model = FakeModel::new();
        model.config.tiling = Some(Tiling { scale: 2.0, shorter_side: None, stride: 8, spread: 0.8 });
        model.config.zooms = vec![1.0, 1.0];
        model.config.inference.max_cell_count = 30_000;
        let pipeline = Pipeline { size: None, ..model.build_pipeline(0) };
        let corners = Vec::from_iter((0..160).map(|index| (10 + index % 20 * 61, 10 + index / 20 * 83)));
        let candidates = pipeline.detect_objects(&[&draw_squares(1240, 700, &corners, 8)], TASK).concat();
        let alone = pipeline.detect_objects(&[&draw_squares(60, 60, &[(10, 10)], 8)], TASK).concat();
        assert_eq!(candidates.len(), corners.len());
        for (x, y) in corners {
            let center = Point::new(f64::from(x + 4), f64::from(y + 4));
            let found = candidates.iter().find(|each| each.instance.point.unwrap().distance(center) < 4.0);
            assert_eq!(found.unwrap().features, alone[0].features);
        }
    }

    #[test]
    fn ranks_restart_in_each_block_of_the_model_size() {
        let mut model = FakeModel::new();
        model.config.size = 200;
        let image = draw_squares(400, 400, &[(40, 40), (300, 40), (40, 300), (300, 300)], 16);
        let count_first_ranks = |size| {
            let candidates = model.build_pipeline(size).detect_objects(&[&image], TASK).concat();
            candidates.iter().filter(|candidate| candidate.features[6] == 0.0).count()
        };
        assert_eq!([200, 400].map(count_first_ranks), [1, 4]);
    }
}
