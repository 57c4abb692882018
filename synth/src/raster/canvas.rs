//! The image while it is being painted.

use image::RgbImage;
use kurbo::{Point, Rect, Vec2};

use super::{Colour, Mask, Plane, Shape, Texture};
use crate::random::SceneRng;

/// A colour that may be translucent, fade into another and be mottled.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Paint {
    colour: Colour,
    opacity: f32,
    /// The second colour, where the fade starts, and its progress per pixel.
    fade: (Colour, Point, Vec2),
    /// A pattern and its deviation in luma.
    texture: Option<(Texture, f32)>,
}

impl From<Colour> for Paint {
    fn from(colour: Colour) -> Self {
        Self { colour, opacity: 1.0, fade: (colour, Point::ZERO, Vec2::ZERO), texture: None }
    }
}

impl Paint {
    /// A painted surface over `area`: near `colour`, often shaded or textured.
    pub fn surface(rng: &mut SceneRng, colour: Colour, area: Rect) -> Self {
        let mut paint = Self::from(colour);
        if rng.bernoulli(0.55) {
            let end = colour.with_luma(colour.luma() + rng.normal(25.0)).varied(rng, 8.0);
            paint = paint.fading(end, rng.point_in(area), rng.point_in(area.inflate(40.0, 40.0)));
        }
        if rng.bernoulli(0.35) {
            paint = paint.textured(Texture::sample(rng), rng.log_range(2.0, 15.0));
        }
        paint
    }

    pub fn opacity(self, opacity: f64) -> Self {
        Self { opacity: opacity as f32, ..self }
    }

    pub fn fading(self, into: Colour, from: Point, to: Point) -> Self {
        Self { fade: (into, from, (to - from) / (to - from).hypot2().max(1.0)), ..self }
    }

    pub fn textured(self, texture: Texture, deviation: f64) -> Self {
        Self { texture: Some((texture, deviation as f32)), ..self }
    }
}

/// Red, green and blue planes with values from 0 to 255.
pub(crate) struct Canvas {
    pub planes: [Plane; 3],
}

impl Canvas {
    pub fn filled(width: usize, height: usize, colour: Colour) -> Self {
        Self { planes: colour.0.map(|value| Plane::filled(width, height, value)) }
    }

    pub fn size(&self) -> (usize, usize) {
        (self.planes[0].width, self.planes[0].height)
    }

    pub fn area(&self) -> Rect {
        let (width, height) = self.size();
        Rect::new(0.0, 0.0, width as f64, height as f64)
    }

    /// The colour of the pixel nearest to `point`.
    pub fn colour_at(&self, point: Point) -> Colour {
        let (width, height) = self.size();
        let (x, y) = ((point.x as usize).min(width - 1), (point.y as usize).min(height - 1));
        Colour(self.planes.each_ref().map(|plane| plane.row(y)[x]))
    }

    pub fn mask(&self, shape: &Shape) -> Mask {
        Mask::new(shape, self.area(), 0.0)
    }

    pub fn fill(&mut self, shape: &Shape, paint: impl Into<Paint>) {
        self.blend(&self.mask(shape), paint);
    }

    /// Paints the whole canvas.
    pub fn fill_all(&mut self, paint: impl Into<Paint>) {
        let (width, height) = self.size();
        self.blend(&Mask { left: 0, top: 0, coverage: Plane::filled(width, height, 1.0) }, paint);
    }

    pub fn blend(&mut self, mask: &Mask, paint: impl Into<Paint>) {
        let Paint { colour, opacity, fade: (into, start, rate), texture } = paint.into();
        let (width, height) = self.size();
        let overlap = |from: isize, length: usize, limit: usize| {
            let clamp = |at: isize| at.clamp(0, limit as isize) as usize;
            clamp(from)..clamp(from + length as isize)
        };
        let columns = overlap(mask.left, mask.coverage.width, width);
        if columns.is_empty() {
            return;
        }
        let along: Vec<f32> = columns.clone().map(|x| ((x as f64 - start.x) * rate.x) as f32).collect();
        let mut mottle = vec![0.0; columns.len()];
        for y in overlap(mask.top, mask.coverage.height, height) {
            let coverage = mask.coverage.row((y as isize - mask.top) as usize);
            let coverage = &coverage[(columns.start as isize - mask.left) as usize..];
            let down = ((y as f64 - start.y) * rate.y) as f32;
            if let Some((texture, deviation)) = texture {
                for (value, x) in mottle.iter_mut().zip(columns.clone()) {
                    *value = texture.at(x, y) * deviation;
                }
            }
            for (channel, plane) in self.planes.iter_mut().enumerate() {
                let (base, change) = (colour.0[channel], into.0[channel] - colour.0[channel]);
                let pixels = plane.row_mut(y)[columns.clone()].iter_mut().zip(coverage);
                for ((pixel, coverage), (along, mottle)) in pixels.zip(along.iter().zip(&mottle)) {
                    let value = base + change * (along + down).clamp(0.0, 1.0) + mottle;
                    *pixel += (value - *pixel) * coverage * opacity;
                }
            }
        }
    }

    /// Replaces each plane by a filtered one.
    pub fn filter(&mut self, filter: impl Fn(&Plane) -> Plane) {
        self.planes.iter_mut().for_each(|plane| *plane = filter(plane));
    }

    pub fn into_image(self) -> RgbImage {
        let (width, height) = self.size();
        let mut image = RgbImage::new(width as u32, height as u32);
        let [red, green, blue] = &self.planes;
        let values = red.values.iter().zip(&green.values).zip(&blue.values);
        for (pixel, ((red, green), blue)) in image.pixels_mut().zip(values) {
            pixel.0 = [red, green, blue].map(|value| (value + 0.5) as u8);
        }
        image
    }
}
