//! Clusters the detections of one class from all views, and computes each cluster's confidence features.
//!
//! An object has no known extent, so a second peak on it is not suppressed; a feature says how probably it is one.

use std::collections::HashMap;

use seqdet_data::geometry::SpatialIndex;
use seqdet_data::{Point, Rect, Size, Vec2};

use super::hypothesis::{Hypothesis, compute_logit};

/// The standard deviations, in cells, of the two features of proximity to a stronger cluster.
const PROXIMITY_RADII: [f64; 2] = [2.5, 6.0];
/// Proximity counts as 0 past this many standard deviations.
const PROXIMITY_CUTOFF: f64 = 4.0;

/// What one view says of one class at one peak.
#[derive(Clone, Copy)]
pub struct Detection<'a> {
    pub hypothesis: &'a Hypothesis,
    /// Its position, and the side of its view's cells. Both are in cells of the view without zoom.
    pub position: Point,
    pub cell_side: f64,
    pub class_probability: f64,
}

impl Detection<'_> {
    fn strength(&self) -> f64 {
        f64::from(self.hypothesis.peak.score) * self.class_probability
    }
}

/// The detections of one object, from different views, the strongest first.
pub struct DetectionCluster<'a> {
    pub detections: Vec<Detection<'a>>,
    /// The root mean square of their strengths, over all views.
    pub strength: f64,
}

impl DetectionCluster<'_> {
    /// The mean of `get_value`, weighted by strength.
    fn compute_mean(&self, get_value: impl Fn(&Detection) -> f64) -> f64 {
        let weighted: f64 = self.detections.iter().map(|detection| detection.strength() * get_value(detection)).sum();
        weighted / self.detections.iter().map(Detection::strength).sum::<f64>()
    }

    /// Finer views locate a point better.
    pub fn compute_point(&self) -> Point {
        let average_axis = |get_axis: fn(Point) -> f64| {
            self.compute_mean(|each| {
                get_axis(each.hypothesis.instance.point.unwrap_or_default()) / each.cell_side.powi(2)
            })
        };
        let sum = Vec2::new(average_axis(|point| point.x), average_axis(|point| point.y));
        (sum / self.compute_mean(|each| each.cell_side.powi(-2))).to_point()
    }

    /// Weighted box fusion. It is finer than the bins of one view. `None` if the task writes no box.
    pub fn compute_rect(&self) -> Option<Rect> {
        self.detections[0].hypothesis.instance.rect?;
        let average_edge = |get_edge: fn(Rect) -> f64| {
            self.compute_mean(|each| get_edge(each.hypothesis.instance.rect.unwrap_or_default()))
        };
        let [x0, y0, x1, y1] =
            [|rect: Rect| rect.x0, |rect: Rect| rect.y0, |rect: Rect| rect.x1, |rect: Rect| rect.y1].map(average_edge);
        Some(Rect::new(x0, y0, x1, y1))
    }
}

/// How the detections of one image are clustered and described.
pub struct Clustering {
    pub view_count: usize,
    /// Detections within this many cells of the coarser view are on one object.
    pub radius: f64,
    /// Multiplies the radii of proximity.
    pub proximity_factor: f64,
    /// The size, in cells, of the blocks within which clusters are ranked. Without it, no feature depends on rank.
    pub block_size: Option<Size>,
}

impl Clustering {
    /// Clusters the detections of one class. The strongest cluster comes first.
    pub fn cluster_detections<'a>(&self, mut detections: Vec<Detection<'a>>) -> Vec<DetectionCluster<'a>> {
        detections.sort_by(|a, b| b.strength().total_cmp(&a.strength()));
        let index = SpatialIndex::from_points(detections.iter().map(|detection| Some(detection.position)));
        let max_distance = self.radius * detections.iter().map(|detection| detection.cell_side).fold(0.0, f64::max);
        // Each cluster has the index of its strongest detection.
        let mut members: Vec<Vec<Detection>> = vec![Vec::new(); detections.len()];
        for (own, &detection) in detections.iter().enumerate() {
            let get_distance = |&other: &usize| {
                let first = detections[other];
                first.position.distance(detection.position) / first.cell_side.max(detection.cell_side)
            };
            let is_open = |&other: &usize| {
                let has_view = |member: &Detection| member.hypothesis.peak.view == detection.hypothesis.peak.view;
                !members[other].is_empty() && get_distance(&other) < self.radius && !members[other].iter().any(has_view)
            };
            let open = index.find_near(detection.position, max_distance).into_iter().filter(is_open);
            let nearest = open.min_by(|a, b| get_distance(a).total_cmp(&get_distance(b)));
            members[nearest.unwrap_or(own)].push(detection);
        }
        let build_cluster = |detections: Vec<Detection<'a>>| {
            let sum: f64 = detections.iter().map(|detection| detection.strength().powi(2)).sum();
            DetectionCluster { detections, strength: (sum / self.view_count as f64).sqrt() }
        };
        let mut clusters: Vec<_> =
            members.into_iter().filter(|members| !members.is_empty()).map(build_cluster).collect();
        clusters.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        clusters
    }

    /// The confidence features of each of `clusters`. A model file holds a coefficient for each, so new ones go at the end.
    pub fn compute_features(&self, clusters: &[DetectionCluster]) -> Vec<Vec<f64>> {
        let index = SpatialIndex::from_points(clusters.iter().map(|cluster| Some(cluster.detections[0].position)));
        // For each block, the number of clusters so far and the strength of the first.
        let mut blocks = HashMap::<[usize; 2], (usize, f64)>::new();
        let compute = |(own, cluster): (usize, &DetectionCluster)| {
            let first = cluster.detections[0];
            let [near_proximity, far_proximity] = PROXIMITY_RADII.map(|radius| {
                let radius = radius * self.proximity_factor;
                let get_proximity = |other: usize| {
                    let other = clusters[other].detections[0];
                    (-other.position.distance_squared(first.position) / (2.0 * radius * radius)).exp()
                        * other.class_probability
                };
                let nearby = index.find_near(first.position, PROXIMITY_CUTOFF * radius).into_iter();
                nearby.take_while(|&other| other < own).map(get_proximity).fold(0.0, f64::max)
            });
            let (rank, top_strength) = self.block_size.map_or((0, 0.0), |size| {
                let block = [first.position.x / size.width, first.position.y / size.height].map(|index| index as usize);
                let (count, top_strength) = blocks.entry(block).or_insert((0, cluster.strength));
                *count += 1;
                (*count - 1, *top_strength)
            });
            vec![
                compute_logit(cluster.strength),
                1.0,
                compute_logit(first.hypothesis.peak.score.into()),
                compute_logit(cluster.compute_mean(|detection| detection.class_probability)) / 2.0,
                near_proximity,
                far_proximity,
                (rank as f64).ln_1p(),
                top_strength,
                1.0 - cluster.detections.len() as f64 / self.view_count as f64,
                cluster.compute_mean(|detection| detection.cell_side.ln()),
            ]
        };
        clusters.iter().enumerate().map(compute).collect()
    }
}
