//! Arc length along polylines.

use kurbo::Point;

/// The length of a polyline.
pub fn length(line: &[Point]) -> f64 {
    line.windows(2).map(|pair| pair[0].distance(pair[1])).sum()
}

/// The point at a fraction of a polyline's length; the origin for an empty line.
pub fn interpolate_polyline(line: &[Point], fraction: f64) -> Point {
    let mut remaining = length(line) * fraction.clamp(0.0, 1.0);
    for pair in line.windows(2) {
        let step = pair[0].distance(pair[1]);
        if step > 0.0 && step >= remaining {
            return pair[0].lerp(pair[1], remaining / step);
        }
        remaining -= step;
    }
    line.last().copied().unwrap_or_default()
}
