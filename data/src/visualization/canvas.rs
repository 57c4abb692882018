//! Strokes, dots and tags, sized to the image.

use image::RgbImage;
use skrifa::instance::{LocationRef, Size};
use skrifa::outline::OutlinePen;
use skrifa::{FontRef, MetadataProvider};
use tiny_skia::{FillRule, IntSize, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, Transform};

use crate::{Point, Rect};

pub(super) type Colour = [u8; 3];

const BLACK: Colour = [0; 3];

/// The smallest legible type, in pixels.
const SMALLEST_TYPE: f64 = 11.0;

pub(super) struct Canvas {
    pixels: Pixmap,
    font: FontRef<'static>,
    /// The width of an ordinary line.
    pen: f64,
    /// The em size of the largest tag.
    type_size: f64,
    /// The tags so far, which later ones keep clear of.
    tags: Vec<Rect>,
}

impl Canvas {
    /// There is no canvas for an image without pixels.
    pub fn new(image: &RgbImage) -> Option<Self> {
        let (width, height) = image.dimensions();
        let opaque = image.pixels().flat_map(|pixel| [pixel[0], pixel[1], pixel[2], 255]).collect();
        let pen = ((f64::from(width) * f64::from(height)).sqrt() / 550.0).max(1.2);
        Some(Self {
            pixels: Pixmap::from_vec(opaque, IntSize::from_wh(width, height)?)?,
            font: FontRef::new(dejavu::sans::regular()).ok()?,
            pen,
            type_size: 11.0 * pen,
            tags: Vec::new(),
        })
    }

    pub fn into_image(self) -> RgbImage {
        let mut image = RgbImage::new(self.pixels.width(), self.pixels.height());
        for (pixel, drawn) in image.pixels_mut().zip(self.pixels.pixels()) {
            pixel.0 = [drawn.red(), drawn.green(), drawn.blue()];
        }
        image
    }

    /// Strokes a polygon with a line `weight` times the ordinary one.
    pub fn outline(&mut self, polygon: &[Point], colour: Colour, weight: f64) {
        let Some((first, rest)) = polygon.split_first() else { return };
        let mut path = PathBuilder::new();
        path.move_to(first.x as f32, first.y as f32);
        rest.iter().for_each(|point| path.line_to(point.x as f32, point.y as f32));
        path.close();
        if let Some(path) = path.finish().filter(is_drawable) {
            let stroke = Stroke { width: (self.pen * weight) as f32, line_join: LineJoin::Round, ..Stroke::default() };
            self.pixels.stroke_path(&path, &paint(colour), &stroke, Transform::identity(), None);
        }
    }

    pub fn dot(&mut self, at: Point, colour: Colour) {
        for (radius, colour) in [(2.8, BLACK), (2.0, colour)] {
            self.fill(PathBuilder::from_circle(at.x as f32, at.y as f32, (radius * self.pen) as f32), colour);
        }
    }

    /// Thins lines and dots, so that those of instances `spacing` pixels apart leave the instances visible.
    pub fn limit_pen(&mut self, spacing: f64) {
        self.pen = self.pen.min(spacing / 16.0).max(0.6);
    }

    /// The approximate box of a tag for `name` beside a point.
    pub fn estimate_tag_bounds(&self, name: &str, point: Point) -> Rect {
        let em = self.type_size;
        let bottom = point.y - 3.0 * self.pen;
        Rect::new(point.x, bottom - 1.2 * em, point.x + 0.6 * em * name.chars().count().min(80) as f64, bottom)
    }

    /// Stacks a tag for each of `entries` in the top left corner.
    pub fn draw_legend(&mut self, entries: &[(String, Colour)]) {
        let row_height = (1.2 * self.type_size).floor();
        for (row, (name, colour)) in entries.iter().enumerate() {
            let top = row as f64 * row_height;
            self.draw_text(name, self.type_size, *colour, |_, width| Rect::new(0.0, top, width, top + row_height));
        }
    }

    /// Writes a name on a patch of colour next to a box, no larger than the thing's own `size` asks.
    pub fn tag(&mut self, name: &str, beside: Rect, size: Option<f64>, colour: Colour) {
        let em = size.map_or(f64::INFINITY, |size| 0.55 * size).min(self.type_size).max(SMALLEST_TYPE);
        self.draw_text(name, em, colour, |canvas, width| canvas.allocate_tag(beside, width, 1.2 * em));
    }

    /// Writes `name` on the patch that `position_patch` returns for its width.
    fn draw_text(&mut self, name: &str, em: f64, colour: Colour, position_patch: impl FnOnce(&mut Self, f64) -> Rect) {
        let (size, location) = (Size::new(em as f32), LocationRef::default());
        let (charmap, metrics) = (self.font.charmap(), self.font.glyph_metrics(size, location));
        let mut pen = Pen { path: PathBuilder::new(), x: 0.0 };
        for glyph in name.chars().take(80).map(|character| charmap.map(character).unwrap_or_default()) {
            if let Some(outline) = self.font.outline_glyphs().get(glyph) {
                outline.draw((size, location), &mut pen).ok();
            }
            pen.x += metrics.advance_width(glyph).unwrap_or_default();
        }
        let Some(letters) = pen.path.finish() else { return };
        let patch = position_patch(self, f64::from(pen.x) + 0.3 * em);
        let [left, top, right, bottom] = [patch.x0, patch.y0, patch.x1, patch.y1].map(|side| side as f32);
        self.fill(tiny_skia::Rect::from_ltrb(left, top, right, bottom).map(PathBuilder::from_rect), colour);
        let baseline = Transform::from_translate(left + 0.15 * em as f32, (top + 0.95 * em as f32).round());
        self.fill(letters.transform(baseline), BLACK);
    }

    /// The first position above or below a box that is inside the image and clear of other tags.
    fn allocate_tag(&mut self, beside: Rect, width: f64, height: f64) -> Rect {
        let inside = |start: f64, length: f64, limit: u32| start.min(f64::from(limit) - length).max(0.0).round();
        let at = |top: f64| {
            let origin = (inside(beside.x0, width, self.pixels.width()), inside(top, height, self.pixels.height()));
            Rect::from_origin_size(origin, (width, height.floor()))
        };
        let margin = if beside.height() > 0.0 { 0.0 } else { 3.0 * self.pen };
        let above = at(beside.y0 - margin - height);
        let candidates =
            [above].into_iter().chain((0..16).map(|row| at(beside.y1 + margin + f64::from(row) * height.ceil())));
        let is_clear = |rect: &Rect| self.tags.iter().all(|tag| tag.intersect(*rect).area() < rect.area() / 8.0);
        // Words without a location are listed down the left edge; others stay by their shape.
        let tries = if beside == Rect::ZERO { usize::MAX } else { 2 };
        let rect = candidates.take(tries).find(is_clear).unwrap_or(above);
        self.tags.push(rect);
        rect
    }

    fn fill(&mut self, path: Option<Path>, colour: Colour) {
        if let Some(path) = path.filter(is_drawable) {
            self.pixels.fill_path(&path, &paint(colour), FillRule::Winding, Transform::identity(), None);
        }
    }
}

/// Whether a path is within the range that the rasteriser's arithmetic is good for.
fn is_drawable(path: &Path) -> bool {
    path.points().iter().all(|point| point.x.abs() + point.y.abs() < 1e6)
}

fn paint([red, green, blue]: Colour) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, 255);
    paint
}

/// Collects glyphs along a baseline, with y pointing down.
struct Pen {
    path: PathBuilder,
    x: f32,
}

impl OutlinePen for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        self.path.move_to(self.x + x, -y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.path.line_to(self.x + x, -y);
    }

    fn quad_to(&mut self, cx: f32, cy: f32, x: f32, y: f32) {
        self.path.quad_to(self.x + cx, -cy, self.x + x, -y);
    }

    fn curve_to(&mut self, cx0: f32, cy0: f32, cx1: f32, cy1: f32, x: f32, y: f32) {
        self.path.cubic_to(self.x + cx0, -cy0, self.x + cx1, -cy1, self.x + x, -y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}
