//! Pairs of cubic Bezier curves around text, as in ABCNet.

use kurbo::{CubicBez, ParamCurve, Point, Vec2};

use super::interpolate_polyline;

/// Points on each edge of a sampled Bezier pair.
const CURVE_POINTS: usize = 10;

/// Fits a cubic curve to each edge of a text polygon by least squares, keeping the corners.
///
/// There is no fit to fewer than three points.
pub fn fit_bezier(polygon: &[Point]) -> Option<[Point; 8]> {
    if polygon.len() < 3 {
        return None;
    }
    let (top, bottom) = polygon.split_at(polygon.len() / 2);
    let ([a, b, c, d], [e, f, g, h]) = (fit_cubic(top), fit_cubic(bottom));
    Some([a, b, c, d, e, f, g, h]).filter(|curves| curves.iter().all(|point| point.is_finite()))
}

/// Samples the line evenly, so that two or three vertices determine the curve too.
fn fit_cubic(line: &[Point]) -> [Point; 4] {
    const SAMPLES: u32 = 24;
    let (start, end) = (interpolate_polyline(line, 0.0), interpolate_polyline(line, 1.0));
    let (mut square, mut cross, mut first, mut second) = (0.0, 0.0, Vec2::ZERO, Vec2::ZERO);
    for t in (1..SAMPLES).map(|step| f64::from(step) / f64::from(SAMPLES)) {
        let u = 1.0 - t;
        let (early, late) = (3.0 * u * u * t, 3.0 * u * t * t);
        let residual =
            interpolate_polyline(line, t).to_vec2() - start.to_vec2() * u.powi(3) - end.to_vec2() * t.powi(3);
        square += early * early;
        cross += early * late;
        first += residual * early;
        second += residual * late;
    }
    // The samples are symmetric about t = 0.5, so both diagonal terms are `square`.
    let solve =
        |own: Vec2, other: Vec2| ((own * square - other * cross) / (square * square - cross * cross)).to_point();
    [start, solve(first, second), solve(second, first), end]
}

/// The text polygon that a Bezier pair encloses.
pub fn sample_bezier(curves: &[Point; 8]) -> Vec<Point> {
    let sample = |&[a, b, c, d]: &[Point; 4]| {
        (0..CURVE_POINTS).map(move |step| CubicBez::new(a, b, c, d).eval(step as f64 / (CURVE_POINTS - 1) as f64))
    };
    curves.as_chunks().0.iter().flat_map(sample).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rect;
    use crate::geometry::{Region, corners, iou};
    use crate::testing::points;

    #[test]
    fn fit_encloses_triangle() {
        let outline = sample_bezier(&fit_bezier(&points(&[0., 0., 10., 0., 10., 4.])).unwrap());
        assert!((Region::new([outline.as_slice()]).area() - 20.0).abs() < 0.01);
    }

    #[test]
    fn fit_of_box_is_straight() {
        let curves = fit_bezier(&corners(Rect::new(0.0, 0.0, 30.0, 10.0))).unwrap();
        assert!(curves[1].distance((10.0, 0.0).into()) < 1e-6 && curves[5].distance((20.0, 10.0).into()) < 1e-6);
    }

    #[test]
    fn fit_follows_arch_with_three_points_per_edge() {
        let arch = points(&[0., 20., 50., 0., 100., 20., 95., 40., 50., 22., 5., 40.]);
        assert!(iou(&arch, &sample_bezier(&fit_bezier(&arch).unwrap())) > 0.85);
    }
}
