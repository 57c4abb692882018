//! What a page draws, which decides its rendering resolution and whether it needs a text layer.

use hayro::hayro_interpret::font::GlyphRun;
use hayro::hayro_interpret::hayro_cmap::BfString;
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, SoftMask, TransformExt, interpret_page,
};
use hayro::hayro_syntax::page::Page;
use kurbo::{Affine, BezPath, Point, Rect};

use super::validation;
use crate::picture::{DecodeError, MAX_SIDE, check_size};

/// Resolutions in pixels per point. Text and paths are rendered at 200 dpi, or up to 300 beside a finer image.
const VECTOR_SCALE: f64 = 200.0 / 72.0;
const MAX_MIXED_SCALE: f64 = 300.0 / 72.0;
const MIN_SCALE: f64 = 1.0;
/// The resolution of a larger page is reduced to fit, as far as [`MIN_SCALE`].
const MAX_RENDERED_PIXELS: f64 = 64e6;
/// An image that covers less of the page than this fraction, such as a logo, does not set the resolution.
const MIN_IMAGE_COVERAGE: f64 = 0.002;
/// Images cover at least this fraction of a scanned page.
const MIN_SCAN_COVERAGE: f64 = 0.5;
/// A scan with at most this many visible glyphs has only a stamp or a footer, and still needs recognition.
const MAX_STAMP_GLYPHS: usize = 150;
/// A point inside a typical glyph, in thousandths of an em.
const GLYPH_CENTER: Point = Point::new(200.0, 300.0);

pub(in crate::document) struct PageAnalysis {
    /// The rendered width and height, in pixels.
    pub size: (u32, u32),
    /// The transform from rendered pixels to the page's user space.
    pub to_user_space: Affine,
    /// Whether the page is searchable already.
    pub has_text: bool,
    /// A point in each glyph that the page draws, in rendered pixels.
    pub glyph_centers: Vec<Point>,
}

impl PageAnalysis {
    /// Interprets `page` without rasterising it. `validate_images` also checks each image's data.
    pub(super) fn new<'a>(page: &Page<'a>, validate_images: bool) -> Result<Self, DecodeError> {
        let (width, height) = page.render_dimensions();
        let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
        let to_points = page.initial_transform(true).to_kurbo();
        let cache = InterpreterCache::new();
        let mut context = Context::new(to_points, bounds, &cache, page.xref(), InterpreterSettings::default());
        let mut content = ContentSummary { bounds, validate_images, ..ContentSummary::default() };
        interpret_page(page, &mut context, &mut content);
        if let Some(error) = content.error.take() {
            return Err(error);
        }

        let max_scale =
            (MAX_RENDERED_PIXELS / bounds.area()).sqrt().min(f64::from(MAX_SIDE) / bounds.size().max_side());
        let pixels = (bounds.size() * content.choose_scale().min(max_scale).max(MIN_SCALE)).round();
        let size = ((pixels.width as u32).max(1), (pixels.height as u32).max(1));
        check_size(size.0, size.1)?;
        let to_pixels = Affine::scale_non_uniform(f64::from(size.0) / bounds.x1, f64::from(size.1) / bounds.y1);
        let is_stamped_scan = content.is_scan() && content.glyph_centers.len() <= MAX_STAMP_GLYPHS;
        Ok(Self {
            size,
            to_user_space: (to_pixels * to_points).inverse(),
            has_text: content.has_invisible_text || !content.glyph_centers.is_empty() && !is_stamped_scan,
            glyph_centers: content.glyph_centers.iter().map(|&center| to_pixels * center).collect(),
        })
    }
}

/// A device that records what is drawn, in points.
#[derive(Default)]
struct ContentSummary {
    bounds: Rect,
    validate_images: bool,
    error: Option<DecodeError>,
    image_area: f64,
    /// The highest resolution of an image, in pixels per point.
    image_scale: f64,
    /// Whether there are visible glyphs or curves, which may be outlined glyphs.
    has_vector_text: bool,
    has_invisible_text: bool,
    glyph_centers: Vec<Point>,
}

impl ContentSummary {
    fn is_scan(&self) -> bool {
        self.image_area >= MIN_SCAN_COVERAGE * self.bounds.area()
    }

    /// A page of images alone keeps their resolution, so that their pixels are not resampled.
    fn choose_scale(&self) -> f64 {
        match self.image_scale {
            scale if self.is_scan() && scale > 0.0 && !self.has_vector_text => scale,
            scale if self.is_scan() => scale.max(VECTOR_SCALE),
            scale => scale.clamp(VECTOR_SCALE, MAX_MIXED_SCALE),
        }
    }
}

impl<'a> Device<'a> for ContentSummary {
    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        // The transform maps the image's pixels to the page.
        let pixel_bounds = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let area = props.transform.transform_rect_bbox(pixel_bounds).intersect(self.bounds).area();
        self.image_area += area;
        if area >= MIN_IMAGE_COVERAGE * self.bounds.area() {
            let [a, b, c, d, ..] = props.transform.as_coeffs();
            self.image_scale = self.image_scale.max(a.hypot(b).min(c.hypot(d)).recip());
        }
        let result = check_size(image.width().max(1), image.height().max(1)).and_then(|()| match &image {
            _ if !self.validate_images => Ok(()),
            Image::Stencil(image) => validation::check_stream(image.stream()),
            Image::Raster(image) => validation::check_stream(image.stream()),
        });
        self.error = self.error.take().or(result.err());
    }

    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        for glyph in run.glyphs() {
            if !matches!(glyph.as_unicode(), Some(BfString::Char(character)) if character.is_whitespace()) {
                let is_invisible = matches!(mode, DrawMode::Invisible);
                self.has_invisible_text |= is_invisible;
                self.has_vector_text |= !is_invisible;
                self.glyph_centers.push(props.transform * glyph.transform() * GLYPH_CENTER);
            }
        }
    }

    fn draw_path(&mut self, path: &BezPath, _: DrawProps<'a>, _: &DrawMode) {
        const RECTANGLE_ELEMENTS: usize = 6;
        self.has_vector_text |= path.elements().len() > RECTANGLE_ELEMENTS;
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}
