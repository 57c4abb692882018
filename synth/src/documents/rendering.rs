//! How a printer, scanner or screen turns a line's outlines into pixels.

use kurbo::{Affine, Point};

use super::Medium;
use super::panel::DocumentKind;
use crate::random::SceneRng;
use crate::raster::{Canvas, Mask, Shape, Texture, sample_white_noise};
use crate::typeset::{Line, Perspective, Style};

/// The minimum cap height in pixels at which the dots of a dot matrix are resolved.
pub(super) const MIN_DOT_MATRIX_CAP_HEIGHT: f64 = 12.0;

#[derive(Clone, Copy, Debug)]
pub(super) enum Rendering {
    Smooth,
    /// Edges steepened by this factor, as by hinting; a large one leaves no greys.
    Crisp(f32),
    /// Patchy, as from a photocopier.
    Faded(Texture),
    /// Patchy, with weak columns where the print head's elements have failed.
    Thermal {
        texture: Texture,
        columns: &'static [f32],
    },
    /// Thresholded with noise. `erosion` runs from 0 (bled strokes) to 1 (eroded strokes).
    Binarised {
        erosion: f64,
        noise: f32,
        steepness: f32,
    },
    DotMatrix(DotGrid),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct DotGrid {
    /// Rows of dots per cap height.
    row_count: f64,
    /// The diameter of a dot over the pitch.
    diameter: f64,
}

impl DotGrid {
    pub fn sample(rng: &mut SceneRng) -> Self {
        Self { row_count: rng.int(8, 11) as f64, diameter: rng.range(0.8, 1.15) }
    }

    /// Whether type of this style stays legible as dots.
    pub fn is_suitable(style: &Style) -> bool {
        style.cap_height >= MIN_DOT_MATRIX_CAP_HEIGHT && style.face.is_robust() && !style.face.is_display()
    }

    /// The stroke width in pixels that leaves no gaps in the grid.
    pub fn compute_min_stroke(self, style: &Style) -> f64 {
        1.05 * style.stretch.min(1.0) * style.cap_height / self.row_count
    }

    /// The dots, in page coordinates, of the cells that a straight `line` covers by at least `min_coverage`.
    pub fn build_dots(self, line: &Line, min_coverage: f32) -> Shape {
        let pitch = line.style.cap_height / self.row_count;
        let origin = line.letters().next().map_or(Point::ZERO, |letter| letter.frame * Point::ZERO);
        // Condensed type has proportionally denser columns.
        let to_page = Affine::new([pitch * line.style.stretch.min(1.0), 0.0, 0.0, pitch, origin.x, origin.y]);
        let to_grid = to_page.inverse();
        let cells = line.ink(&Perspective::default()).warped(|point| to_grid * point);
        let mask = Mask::new(&cells, cells.bounds(), 0.0);
        let dot = Shape::radial(Point::ZERO, 6, |_| 0.55 * self.diameter * pitch);
        let mut dots = Shape::default();
        for (index, _) in mask.coverage.values.iter().enumerate().filter(|(_, coverage)| **coverage >= min_coverage) {
            let (x, y) =
                ((index % mask.coverage.width) as isize + mask.left, (index / mask.coverage.width) as isize + mask.top);
            let centre = (to_page * Point::new(x as f64 + 0.5, y as f64 + 0.5)).to_vec2();
            dots.add_warped(&dot, |point| point + centre);
        }
        dots
    }
}

impl Rendering {
    /// A rendering that suits the medium and that `body` survives.
    pub fn sample(rng: &mut SceneRng, medium: Medium, kind: DocumentKind, body: &Style) -> Self {
        let (cap_height, stroke) = (body.cap_height, body.stroke());
        let is_receipt = medium != Medium::Screen && kind == DocumentKind::Receipt;
        match (rng.int(0, 9), medium) {
            (0..=2, _) if is_receipt && cap_height >= MIN_DOT_MATRIX_CAP_HEIGHT => {
                Self::DotMatrix(DotGrid::sample(rng))
            }
            (0..=5, _) if is_receipt && stroke > 0.9 => {
                Self::Thermal { texture: Texture::sample(rng), columns: sample_white_noise(rng, 512) }
            }
            (0..=3, Medium::Photograph) if stroke > 1.1 => Self::Faded(Texture::sample(rng)),
            (0..=7, Medium::Scan) if cap_height >= 7.0 => {
                let steepness = *rng.pick(&[2.0, 3.0, 20.0]);
                Self::Binarised { erosion: rng.unit(), noise: rng.range(0.03, 0.17) as f32, steepness }
            }
            (0..=2, Medium::Screen) => Self::Crisp(rng.range(1.2, 1.9) as f32),
            (3, Medium::Screen) if cap_height >= 9.0 && stroke > 1.05 => Self::Crisp(20.0),
            _ => Self::Smooth,
        }
    }

    /// The coverage of `line`, which has been moved into position. Each degradation is limited by
    /// the line's cap height and stroke width, so that it stays legible.
    pub fn rasterise(self, rng: &mut SceneRng, canvas: &Canvas, line: &Line, perspective: &Perspective) -> Mask {
        let (cap_height, stroke) = (line.style.cap_height, line.style.stroke());
        let smooth = |margin: f64| Mask::new(&line.ink(perspective), canvas.area(), margin);
        match self {
            Self::Crisp(steepness) => {
                let steepness = if cap_height >= 9.0 && stroke > 1.05 { steepness } else { steepness.min(1.9) };
                smooth(0.0).apply_tone_curve(|coverage| (coverage - 0.36) * steepness + 0.36)
            }
            Self::Faded(texture) => smooth(0.0).erode(texture, 0.5),
            Self::Thermal { texture, columns } => {
                let weak_gain = if stroke > 2.0 { 0.1 } else { 0.5 };
                let gain = |x: usize| if columns[x % columns.len()] > 1.3 { weak_gain } else { 1.0 };
                let mask = smooth(0.0).erode(texture, if stroke > 1.3 { 0.6 } else { 0.35 });
                let left = mask.left as usize;
                mask.map_coverage(|x, _, coverage| coverage * gain(left + x))
            }
            Self::Binarised { erosion, noise, steepness } => {
                let is_large = cap_height >= 12.0 && stroke >= 1.6;
                let mask = if is_large { smooth(2.0).blurred(0.55) } else { smooth(0.0) };
                let min_threshold = if cap_height < 10.0 || stroke > 0.16 * cap_height { 0.3 } else { 0.17 };
                let max_threshold = (0.4 * stroke).clamp(min_threshold, 0.6);
                let threshold = (min_threshold + erosion * (max_threshold - min_threshold)) as f32;
                let steepness = if cap_height >= 9.0 { steepness } else { 2.0 };
                let (width, samples) = (mask.coverage.width, sample_white_noise(rng, 8191));
                mask.map_coverage(|x, y, coverage| {
                    let jitter = samples[(y * width + x) % samples.len()] * noise;
                    ((coverage + jitter - threshold) * steepness + 0.5).min(coverage * 8.0)
                })
            }
            Self::DotMatrix(grid) if DotGrid::is_suitable(&line.style) => {
                canvas.mask(&grid.build_dots(line, 0.42).warped(|point| perspective.apply(point)))
            }
            Self::Smooth | Self::DotMatrix(_) => smooth(0.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fonts::Face;

    #[test]
    fn dot_matrix_rows_are_aligned_with_the_baseline() {
        let face = Face::read(dejavu::sans_mono::regular(), 0, &['L']).unwrap();
        let mut line = Line::new(Style::new(&face, 27.0));
        line.push(&mut SceneRng::new(0), "L", f64::MAX);
        line.shift((5.3, 40.7));
        let dots = DotGrid { row_count: 9.0, diameter: 0.8 }.build_dots(&line, 0.42);
        // A stem of 9 dots, and a bar of about 5 more.
        assert!((12..=24).contains(&dots.contour_count()), "{}", dots.contour_count());
        let bounds = dots.bounds();
        assert!((bounds.y0 - 13.7).abs() < 0.5 && (bounds.y1 - 40.7).abs() < 0.5, "{bounds:?}");
    }
}
