//! Scene backgrounds: crops of photographs, or procedural surfaces.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use image::RgbImage;
use image::imageops::thumbnail;

use crate::SynthError;
use crate::files::FileSetting;
use crate::random::SceneRng;
use crate::raster::{Canvas, Colour, Paint, Plane};

const SETTING: FileSetting = FileSetting {
    name: "backgrounds",
    expected: "readable image",
    extensions: &["jpg", "jpeg", "png", "webp", "bmp", "gif", "tif", "tiff"],
};

/// Larger photographs are shrunk to this many pixels on their long side.
const LONG_SIDE: u32 = 1024;

/// Photographs, decoded when first drawn and kept while the budget lasts.
pub(crate) struct Backgrounds {
    photographs: Vec<(PathBuf, OnceLock<RgbImage>)>,
    remaining_bytes: AtomicUsize,
}

impl Backgrounds {
    pub fn new(paths: &[PathBuf], cache_mb: usize) -> Result<Self, SynthError> {
        let mut photographs = Vec::new();
        for path in paths {
            let files = SETTING.expand(path)?;
            if !files.iter().any(|file| seqdet_data::picture::open(file).is_ok()) {
                return Err(SETTING.make_empty_error(path));
            }
            photographs.extend(files.into_iter().map(|file| (file, OnceLock::new())));
        }
        Ok(Self { photographs, remaining_bytes: AtomicUsize::new(cache_mb.saturating_mul(1 << 20)) })
    }

    /// A random photograph, unless there is none or the one chosen cannot be read.
    fn sample_photograph(&self, rng: &mut SceneRng) -> Option<Cow<'_, RgbImage>> {
        let (file, cached) = self.photographs.get(rng.int(0, self.photographs.len().saturating_sub(1)))?;
        if let Some(image) = cached.get() {
            return Some(Cow::Borrowed(image));
        }
        let mut image = seqdet_data::picture::open(file).ok().filter(|image| !image.is_empty())?;
        let factor = image.width().max(image.height()).div_ceil(LONG_SIDE);
        if factor > 1 {
            image = thumbnail(&image, image.width().div_ceil(factor), image.height().div_ceil(factor));
        }
        let spend = |spare: usize| spare.checked_sub(image.len());
        Some(match self.remaining_bytes.try_update(Ordering::Relaxed, Ordering::Relaxed, spend) {
            Ok(_) => Cow::Borrowed(cached.get_or_init(|| image)),
            Err(_) => Cow::Owned(image),
        })
    }

    /// A canvas with a part of a photograph on it, or at times a plain or textured wall.
    pub fn sample_canvas(&self, rng: &mut SceneRng, width: usize, height: usize) -> Canvas {
        let colour = Colour::sample(rng);
        let photograph = if rng.bernoulli(0.88) { self.sample_photograph(rng) } else { None };
        let (mut canvas, opacity) = match photograph {
            Some(image) => (sample_crop(rng, &image, width, height), rng.range(-2.0, 0.95)),
            None => (Canvas::filled(width, height, colour), 1.0),
        };
        if opacity > 0.3 {
            canvas.fill_all(Paint::surface(rng, colour, canvas.area()).opacity(opacity));
        }
        canvas
    }
}

/// A random part of `image` at a random scale, sometimes with its channels exchanged.
/// It is mirrored so that any writing in it, which has no label, is no longer text.
fn sample_crop(rng: &mut SceneRng, image: &RgbImage, width: usize, height: usize) -> Canvas {
    let (full_width, full_height) = (image.width() as usize, image.height() as usize);
    let widest = (full_width as f64 / width as f64).min(full_height as f64 / height as f64).min(1.5);
    let scale = widest * rng.log_range(0.3, 1.0);
    let [columns, rows] = [width, height].map(|side| ((side as f64 * scale) as usize).max(1));
    let (left, top) = (rng.int(0, full_width - columns), rng.int(0, full_height - rows));
    let channels = if rng.bernoulli(0.15) { [2, 1, 0] } else { [0, 1, 2] };
    let planes = channels.map(|channel| {
        let mut plane = Plane::filled(columns, rows, 0.0);
        for y in 0..rows {
            let pixels = image.as_raw()[((top + y) * full_width + left) * 3..].as_chunks::<3>().0;
            let row = plane.row_mut(y);
            row.iter_mut().zip(pixels).for_each(|(value, pixel)| *value = pixel[channel].into());
            row.reverse();
        }
        plane.resized(width, height)
    });
    Canvas { planes }
}
