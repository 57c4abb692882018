//! What decoding is asked for, and what it returns.

use seqdet_data::{Instance, Point, Rect, Vec2, geometry};

use crate::Vocabulary;

/// A local maximum of the heatmap: a cell where an instance may start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peak {
    /// The index of its grid in the feature pyramid.
    pub grid: usize,
    /// The index of its image among those that are processed together.
    pub image_index: usize,
    /// The index of its pyramid level or crop. All bands of a level share it.
    pub view: usize,
    /// In cells of its grid.
    pub position: Point,
    /// In the image's pixels.
    pub image_position: Point,
    pub score: f32,
}

/// A stream to decode.
pub struct Request {
    pub peak: Peak,
    /// The symbols that it must write, for forced alignment.
    pub forced_symbols: Option<Vec<usize>>,
}

/// The symbols that are plausible at one position of a stream, with their probabilities.
pub type Alternatives = Vec<(usize, f32)>;

/// A decoded stream. It has at least one character.
#[derive(Clone, Debug, Default)]
pub struct Hypothesis {
    pub request_index: usize,
    pub peak: Peak,
    /// Whether it reached its end token, rather than being pruned or running out of the encoded cells.
    pub is_complete: bool,
    /// Whether it was decoded from a rectified crop.
    pub is_refined: bool,
    /// Whether that crop was framed by a refined hypothesis with the same text.
    pub has_converged: bool,
    /// In the image's pixels.
    pub instance: Instance,
    /// Of each symbol, and of the end token.
    pub log_probabilities: Vec<f64>,
    /// The mean weight that the pointer gave to the cursor's next position.
    pub pointer_mass: f64,
    /// The characters' height in the pixels of their view.
    pub view_height: f64,
    /// For each character.
    pub alternatives: Vec<Alternatives>,
}

impl Hypothesis {
    /// The probability of the whole stream.
    pub fn probability(&self) -> f64 {
        self.log_probabilities.iter().sum::<f64>().exp()
    }

    /// The geometric mean of its tokens' probabilities, which does not fall with its length.
    pub fn token_probability(&self) -> f64 {
        (self.log_probabilities.iter().sum::<f64>() / self.log_probabilities.len() as f64).exp()
    }

    /// How many characters it has.
    pub fn len(&self) -> usize {
        self.instance.chars.len()
    }

    /// The characters' height in the image's pixels.
    pub fn height(&self) -> f64 {
        geometry::character_height(&self.instance.chars)
    }

    /// The box around its characters.
    pub fn bounds(&self) -> Rect {
        let corners = self.instance.chars.iter().flat_map(|character| character.quad);
        corners.map(|corner| Rect::from_points(corner, corner)).reduce(|all, next| all.union(next)).unwrap_or_default()
    }

    /// The unit vector along its characters' baselines, or zero if they cancel out.
    pub fn direction(&self) -> Vec2 {
        let quads = self.instance.chars.iter().map(|character| character.quad);
        let up: Vec2 = quads.map(|quad| (quad[0] - quad[3]) + (quad[1] - quad[2])).sum();
        up.turn_90() / up.hypot().max(1e-9)
    }

    /// Whether it was decoded from other pixels than `other`.
    pub fn is_other_view(&self, other: &Self) -> bool {
        self.is_refined || other.is_refined || self.peak.view != other.peak.view
    }

    /// Replaces its characters and its text, with one of `symbols` for each character.
    pub fn set_symbols(&mut self, symbols: &[usize], alphabet: &Vocabulary) {
        for (character, &symbol) in self.instance.chars.iter_mut().zip(symbols) {
            character.text = alphabet.character(symbol);
        }
        self.instance.text = alphabet.instance(symbols).text;
    }
}

/// The most probable of `alternatives`.
pub fn find_top_symbol(alternatives: impl IntoIterator<Item = (usize, f32)>) -> (usize, f32) {
    alternatives.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("a position has a symbol")
}

/// The logit of `probability`, clamped so that no single feature decides a score.
pub fn compute_logit(probability: f64) -> f64 {
    let probability = probability.clamp(1e-3, 0.995);
    (probability / (1.0 - probability)).ln()
}
