//! Image degradation: lighting, blur, sensor noise and compression.
//!
//! The degradation is chosen before the text, so that type can be kept large and bold enough to
//! survive it.

mod jpeg_artifacts;

use std::f64::consts::PI;

use kurbo::Vec2;

use crate::random::SceneRng;
use crate::raster::{Canvas, Plane, sample_white_noise};

#[derive(Clone, Copy, Debug, Default)]
enum BlurKind {
    #[default]
    None,
    Defocus,
    Motion,
    /// An image of low resolution that has been enlarged.
    Enlargement,
}

/// The default degradation changes nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Degradation {
    blur_kind: BlurKind,
    /// The standard deviation in pixels of a roughly equivalent Gaussian blur.
    blur: f64,
    /// How uneven and tinted the light is, from 0 to 1.
    lighting: f64,
    /// The deviation of sensor noise in luma.
    noise: f64,
    sharpens: bool,
    /// The JPEG quantiser's step for the lowest frequencies, or 0.
    compression: f64,
}

impl Degradation {
    /// A photograph of type that is at most `max_cap_height` pixels high.
    pub fn sample_photograph(rng: &mut SceneRng, max_cap_height: f64) -> Self {
        use BlurKind::{Defocus, Enlargement, Motion, None};
        let blur_kind = rng.weighted(&[(0.22, None), (0.38, Defocus), (0.14, Motion), (0.26, Enlargement)]);
        let blur = match blur_kind {
            None => 0.0,
            Defocus => rng.log_range(0.4, 1.5),
            Motion | Enlargement => rng.log_range(0.7, 1.9),
        };
        let blur = blur.min(max_cap_height / 14.0);
        Self {
            blur_kind,
            blur,
            lighting: rng.unit(),
            noise: if rng.bernoulli(0.6) { rng.log_range(1.0, 8.0) } else { 0.0 },
            sharpens: rng.bernoulli(0.12),
            compression: if rng.bernoulli(0.35) { rng.log_range(4.0, 18.0) } else { 0.0 },
        }
    }

    /// A screenshot: clean, or at most enlarged and compressed.
    pub fn sample_screen(rng: &mut SceneRng, max_cap_height: f64) -> Self {
        let mut degradation = Self::default();
        if rng.bernoulli(0.4) {
            degradation.blur_kind = BlurKind::Enlargement;
            degradation.blur = rng.log_range(0.6, 1.6).min(max_cap_height / 14.0);
        }
        if rng.bernoulli(0.3) {
            degradation.compression = rng.log_range(4.0, 16.0);
        }
        degradation
    }

    /// A flatbed scan or a fax: even light, and at most slight blur, noise and compression.
    pub fn sample_scanner(rng: &mut SceneRng, max_cap_height: f64) -> Self {
        let blur = rng.range(0.15, 0.8).min(max_cap_height / 14.0);
        let mut degradation = Self::default();
        if blur > 0.35 {
            (degradation.blur_kind, degradation.blur) = (BlurKind::Defocus, blur);
        }
        if rng.bernoulli(0.35) {
            degradation.noise = rng.log_range(1.0, 6.0);
        }
        if rng.bernoulli(0.4) {
            degradation.compression = rng.log_range(3.0, 12.0);
        }
        degradation
    }

    /// The minimum cap height that stays legible.
    pub fn min_cap_height(&self) -> f64 {
        self.blur * 8.0
    }

    /// The minimum stroke width that stays visible.
    pub fn min_stroke_width(&self) -> f64 {
        0.6 + 0.35 * self.blur
    }

    /// The minimum difference in luma between ink and background for strokes of this width.
    pub fn min_contrast(&self, stroke: f64) -> f64 {
        let attenuation = (stroke / (0.8 + 1.7 * self.blur)).min(1.0);
        ((30.0 + 2.5 * self.noise + 0.5 * self.compression) / attenuation).min(120.0)
    }

    pub fn apply(&self, rng: &mut SceneRng, canvas: &mut Canvas) {
        if self.lighting > 0.15 {
            self.apply_lighting(rng, canvas);
        }
        let (width, height) = canvas.size();
        match self.blur_kind {
            BlurKind::None => {}
            BlurKind::Defocus => canvas.filter(|plane| plane.blurred(self.blur)),
            BlurKind::Motion => {
                let kernel = build_motion_kernel(Vec2::from_angle(rng.normal(PI / 4.0)) * self.blur * 3.4);
                canvas.filter(|plane| plane.convolved(&kernel));
            }
            BlurKind::Enlargement => {
                let factor = (self.blur * 1.55).max(1.1);
                let small = |side: usize| (side as f64 / factor).ceil() as usize;
                let smoothing = (factor > 1.7).then_some(0.3 * factor);
                canvas.filter(|plane| match smoothing {
                    Some(sigma) => plane.blurred(sigma).resized(small(width), small(height)),
                    None => plane.resized(small(width), small(height)),
                });
            }
        }
        if self.sharpens {
            let kernel = [(0, 0, 1.8), (-1, 0, -0.2), (1, 0, -0.2), (0, -1, -0.2), (0, 1, -0.2)];
            canvas.filter(|plane| plane.convolved(&kernel));
        }
        if self.noise > 0.0 {
            self.add_noise(rng, canvas);
        }
        let is_small = canvas.size() != (width, height);
        if self.compression > 0.0 {
            jpeg_artifacts::compress(canvas, (self.compression * if is_small { 0.6 } else { 1.0 }) as f32);
        }
        if is_small {
            canvas.filter(|plane| plane.resized(width, height));
        }
    }

    /// Uneven light, a colour cast and haze.
    fn apply_lighting(&self, rng: &mut SceneRng, canvas: &mut Canvas) {
        let (width, height) = canvas.size();
        let mut field = Plane::filled(width / 90 + 2, height / 90 + 2, 0.0);
        field.values.fill_with(|| rng.range(1.0 - 0.36 * self.lighting, 1.0 + 0.08 * self.lighting) as f32);
        let field = field.resized(width, height);
        let haze = rng.range(0.0, 0.2 * self.lighting) as f32;
        let veil = haze * rng.range(0.0, 255.0) as f32;
        for plane in &mut canvas.planes {
            let gain = (1.0 - haze) * (1.0 + rng.normal(0.05 * self.lighting) as f32);
            for (value, light) in plane.values.iter_mut().zip(&field.values) {
                *value = *value * light * gain + veil;
            }
        }
    }

    fn add_noise(&self, rng: &mut SceneRng, canvas: &mut Canvas) {
        let (width, height) = canvas.size();
        let (coloured, deviation) = (rng.bernoulli(0.4), self.noise as f32);
        for y in 0..height {
            let shared = sample_white_noise(rng, width);
            for plane in &mut canvas.planes {
                let noise = if coloured { sample_white_noise(rng, width) } else { shared };
                for run in plane.row_mut(y).chunks_mut(noise.len()) {
                    run.iter_mut().zip(noise).for_each(|(value, noise)| *value += noise * deviation);
                }
            }
        }
    }
}

/// The kernel of a blur along `path`, centred so that nothing moves.
fn build_motion_kernel(path: Vec2) -> Vec<(isize, isize, f32)> {
    let steps = (path.hypot() / 2.0).round().max(1.0) as isize;
    let tap = |step: isize| {
        let offset = (path * step as f64 / (2 * steps + 1) as f64).round();
        (offset.x as isize, offset.y as isize, 1.0 / (2 * steps + 1) as f32)
    };
    (-steps..=steps).map(tap).collect()
}
