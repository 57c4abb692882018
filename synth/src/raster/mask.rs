//! Rasterises shapes to coverage masks.
//!
//! This is faster than tiny-skia on small glyphs; `docs/synth.md` has the measurement.

use kurbo::{Rect, Vec2};

use super::{Plane, Shape, Texture};

/// Coverage from 0 to 1 over a part of the image.
#[derive(Clone, Debug)]
pub(crate) struct Mask {
    pub left: isize,
    pub top: isize,
    pub coverage: Plane,
}

impl Mask {
    /// The exact coverage of `shape` within `clip`, with `margin` spare pixels around it.
    ///
    /// Each edge adds the change in coverage that it causes to the pixels it crosses, and a
    /// running sum along each row gives the coverage itself.
    pub fn new(shape: &Shape, clip: Rect, margin: f64) -> Self {
        let area = shape.bounds().inflate(margin, margin).intersect(clip).expand();
        let (width, height) = (area.width() as usize, area.height() as usize);
        // Edges on the right border spill into two further columns.
        let mut coverage = Plane::filled(width + 2, height, 0.0);
        let origin = area.origin().to_vec2();
        let local = |point: kurbo::Point| [(point.x - origin.x) as f32, (point.y - origin.y) as f32];
        shape.for_each_edge(|from, to| add_edge(&mut coverage, local(from), local(to)));
        for y in 0..height {
            let mut sum = 0.0f32;
            for value in coverage.row_mut(y) {
                sum += *value;
                *value = sum.abs().min(1.0);
            }
        }
        Self { left: area.x0 as isize, top: area.y0 as isize, coverage }
    }

    pub fn blurred(&self, sigma: f64) -> Self {
        Self { coverage: self.coverage.blurred(sigma), ..*self }
    }

    /// The mask moved by the nearest whole number of pixels.
    pub fn shifted(mut self, offset: Vec2) -> Self {
        self.left += offset.x.round() as isize;
        self.top += offset.y.round() as isize;
        self
    }

    /// The mask with a tone curve applied; the result is kept between 0 and 1.
    pub fn apply_tone_curve(mut self, curve: impl Fn(f32) -> f32) -> Self {
        self.coverage.values.iter_mut().for_each(|value| *value = curve(*value).clamp(0.0, 1.0));
        self
    }

    /// The mask with `map(column, row, coverage)` applied; the result is kept between 0 and 1.
    pub fn map_coverage(mut self, map: impl Fn(usize, usize, f32) -> f32) -> Self {
        for y in 0..self.coverage.height {
            for (x, value) in self.coverage.row_mut(y).iter_mut().enumerate() {
                *value = map(x, y, *value).clamp(0.0, 1.0);
            }
        }
        self
    }

    /// The mask attenuated by at most `depth`, where `texture` is high.
    pub fn erode(self, texture: Texture, depth: f32) -> Self {
        self.map_coverage(|x, y, coverage| coverage * (1.0 - depth * (texture.at(x, y) - 0.4).clamp(0.0, 1.0)))
    }
}

fn add_edge(changes: &mut Plane, from: [f32; 2], to: [f32; 2]) {
    let (sign, [x0, y0], [x1, y1]) = if from[1] < to[1] { (1.0, from, to) } else { (-1.0, to, from) };
    if y1 - y0 < 1e-6 {
        return;
    }
    let slope = (x1 - x0) / (y1 - y0);
    let right = (changes.width - 2) as f32;
    let (mut top, end) = (y0.max(0.0), y1.min(changes.height as f32));
    while top < end {
        let y = top as usize;
        let bottom = end.min((y + 1) as f32);
        let [a, b] = [top, bottom].map(|at| (x0 + (at - y0) * slope).clamp(0.0, right));
        add_span(changes.row_mut(y), a.min(b), a.max(b), sign * (bottom - top));
        top = bottom;
    }
}

/// Adds an edge that descends by `drop` between `start` and `end` within one row.
fn add_span(row: &mut [f32], start: f32, end: f32, drop: f32) {
    let mut from = start;
    loop {
        let x = from as usize;
        let to = end.min((x + 1) as f32);
        let part = if end > start { drop * (to - from) / (end - start) } else { drop };
        let overflow = (from + to) / 2.0 - x as f32;
        row[x] += part * (1.0 - overflow);
        row[x + 1] += part * overflow;
        if to >= end {
            return;
        }
        from = to;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLIP: Rect = Rect::new(0.0, 0.0, 40.0, 40.0);

    fn sum_coverage(shape: &Shape) -> f64 {
        Mask::new(shape, CLIP, 0.0).coverage.values.iter().sum::<f32>().into()
    }

    #[test]
    fn coverage_sums_to_the_area() {
        let ring = Shape::ellipse(Rect::new(3.3, 5.1, 31.7, 22.9)).border(2.5);
        assert!((sum_coverage(&ring) - ring.area()).abs() < 0.05);
    }

    #[test]
    fn coverage_is_clipped() {
        assert_eq!(sum_coverage(&Shape::rect(Rect::new(-9.0, 30.0, 10.0, 70.0))), 100.0);
        assert_eq!(sum_coverage(&Shape::rect(Rect::new(50.0, 0.0, 60.0, 10.0))), 0.0);
    }

    #[test]
    fn growing_moves_every_edge_outwards() {
        assert_eq!(sum_coverage(&Shape::rect(Rect::new(10.0, 10.0, 20.0, 20.0)).grown(1.0)), 144.0);
    }
}
