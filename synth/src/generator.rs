//! Samples the kind of a scene and renders it.

use std::collections::HashSet;

use image::RgbImage;
use kurbo::Affine;
use seqdet_data::Instance;

use crate::backgrounds::Backgrounds;
use crate::degradation::Degradation;
use crate::documents::Medium;
use crate::fonts::Fonts;
use crate::random::SceneRng;
use crate::raster::{Canvas, Colour};
use crate::render_context::RenderContext;
use crate::text::{Corpus, Script};
use crate::typeset::Labels;
use crate::{SynthConfig, SynthError, documents, signs};

/// An image and the words in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    /// The image.
    pub image: RgbImage,
    /// One instance per word, in reading order, with `text`, `point`, `polygon`, `line` and
    /// `paragraph`. All but the illegible ones also have `chars`.
    pub instances: Vec<Instance>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum SceneKind {
    Plain,
    Empty,
    Signs,
    Isolated,
    Document(Medium),
    /// A document scene that is drawn at half resolution and enlarged, as the finest pyramid level sees small type.
    Enlarged(Medium),
}

const DOCUMENT_KINDS: [(f64, SceneKind); 5] = [
    (0.36, SceneKind::Document(Medium::Screen)),
    (0.18, SceneKind::Document(Medium::Photograph)),
    (0.19, SceneKind::Document(Medium::Scan)),
    (0.16, SceneKind::Enlarged(Medium::Screen)),
    (0.11, SceneKind::Enlarged(Medium::Scan)),
];
/// The fraction of document scenes that have only isolated characters and words.
const ISOLATED_FRACTION: f64 = 0.05;
/// The minimum cap height in pixels, before enlargement, of screen text and of scanned text.
const MIN_SCREEN_CAP_HEIGHT: f64 = 4.8;
const MIN_SCAN_CAP_HEIGHT: f64 = 6.2;

/// Draws scenes. One generator can serve many threads.
pub struct Generator {
    config: SynthConfig,
    alphabet: HashSet<char>,
    scripts: Vec<Script>,
    fonts: Fonts,
    corpus: Corpus,
    backgrounds: Backgrounds,
}

impl Generator {
    /// Lists the fonts and backgrounds and reads the corpus.
    ///
    /// Only characters of `alphabet` are labelled, and each that some font has is sampled occasionally.
    /// `words` are further transcriptions to draw, such as those of real training labels: they
    /// make up a fifth of the words on signs when there are thousands, and less when there are few.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, a path holds nothing usable, or no font draws the alphabet.
    pub fn new(config: &SynthConfig, alphabet: &[char], words: &[String]) -> Result<Self, SynthError> {
        config.validate()?;
        let alphabet: Vec<char> = alphabet.iter().copied().filter(|c| !c.is_whitespace()).collect();
        let scripts = config.scripts.iter().map(|script| Script::load(script, config, &alphabet));
        let scripts: Vec<Script> = scripts.collect::<Result<_, _>>()?;
        // The main fonts lack the scripts' letters, which therefore appear only in their own words.
        let is_main = |c: &char| !scripts.iter().any(|script| script.letters.contains(c));
        let main_alphabet: Vec<char> = alphabet.iter().copied().filter(is_main).collect();
        Ok(Self {
            fonts: Fonts::new(&config.fonts, &main_alphabet, &[])?,
            alphabet: alphabet.into_iter().collect(),
            scripts,
            corpus: Corpus::new(&config.corpus, words)?,
            backgrounds: Backgrounds::new(&config.backgrounds, config.background_cache_mb)?,
            config: config.clone(),
        })
    }

    /// The characters of the alphabet that no font has, and that are therefore never drawn.
    /// If there are any, this reads every font.
    pub fn missing_characters(&self) -> Vec<char> {
        let is_drawn = |c: char| match self.scripts.iter().find(|script| script.letters.contains(&c)) {
            Some(script) => script.fonts.has(c),
            None => self.fonts.has(c),
        };
        let mut missing: Vec<char> = self.alphabet.iter().copied().filter(|&c| !is_drawn(c)).collect();
        missing.sort_unstable();
        missing
    }

    /// Every word of its corpus and of the labelled scripts' corpora, and the built-in ones.
    pub fn corpus(&self) -> impl Iterator<Item = &str> {
        let scripts = self.scripts.iter().filter(|script| !script.is_background());
        self.corpus.iter_words().chain(scripts.flat_map(|script| script.corpus.iter_words()))
    }

    /// Draws the scene that `seed` determines. The number of words grows with the area.
    pub fn scene(&self, width: u32, height: u32, seed: u64) -> Scene {
        let mut rng = SceneRng::new(seed);
        let kind = self.sample_kind(&mut rng);
        self.draw(width, height, kind, rng)
    }

    /// Like [`scene`](Self::scene), but always a document, a screen or a receipt.
    pub fn document(&self, width: u32, height: u32, seed: u64) -> Scene {
        let mut rng = SceneRng::new(seed);
        let kind = rng.weighted(&DOCUMENT_KINDS);
        self.draw(width, height, kind, rng)
    }

    fn draw(&self, width: u32, height: u32, kind: SceneKind, rng: SceneRng) -> Scene {
        if width == 0 || height == 0 {
            return Scene { image: RgbImage::new(width, height), instances: Vec::new() };
        }
        let kind = match kind {
            SceneKind::Enlarged(medium) if self.config.cap_height[1] < 4.0 * MIN_SCAN_CAP_HEIGHT => {
                SceneKind::Document(medium)
            }
            other => other,
        };
        let scale = if matches!(kind, SceneKind::Enlarged(_)) { 2 } else { 1 };
        let mut context =
            self.build_context(rng, kind, width.div_ceil(scale) as usize, height.div_ceil(scale) as usize);
        match kind {
            SceneKind::Plain => documents::draw_plain(&mut context),
            SceneKind::Document(medium) | SceneKind::Enlarged(medium) => documents::draw(&mut context, medium),
            SceneKind::Isolated => documents::draw_isolated(&mut context),
            SceneKind::Empty => signs::draw_distractors(&mut context, 0.0, 8.0),
            SceneKind::Signs => {
                signs::draw_distractors(&mut context, 0.0, 3.0);
                if context.rng.bernoulli(self.config.oversized_share) {
                    signs::draw_oversized(&mut context);
                }
                signs::draw(&mut context);
            }
        }
        context.degradation.apply(&mut context.rng, &mut context.canvas);
        let (image, instances) = (context.canvas.into_image(), context.labels.into_instances());
        if scale == 1 {
            return Scene { image, instances };
        }
        let ratio = |to: u32, from: u32| f64::from(to) / f64::from(from);
        let enlargement = Affine::scale_non_uniform(ratio(width, image.width()), ratio(height, image.height()));
        let instances = instances.iter().map(|word| word.transformed(enlargement)).collect();
        Scene { image: seqdet_data::picture::resize(&image, width, height), instances }
    }

    fn sample_kind(&self, rng: &mut SceneRng) -> SceneKind {
        if self.config.plain {
            SceneKind::Plain
        } else if rng.bernoulli(self.config.empty_share) {
            SceneKind::Empty
        } else if rng.bernoulli(self.config.flat_share) {
            if rng.bernoulli(ISOLATED_FRACTION) { SceneKind::Isolated } else { rng.weighted(&DOCUMENT_KINDS) }
        } else {
            SceneKind::Signs
        }
    }

    fn build_context(&self, mut rng: SceneRng, kind: SceneKind, width: usize, height: usize) -> RenderContext<'_> {
        let [min, max] = self.config.cap_height;
        let degradation = match kind {
            SceneKind::Plain | SceneKind::Enlarged(Medium::Screen) => Degradation::default(),
            SceneKind::Isolated | SceneKind::Document(Medium::Screen) => Degradation::sample_screen(&mut rng, max),
            SceneKind::Document(Medium::Photograph) => Degradation::sample_photograph(&mut rng, max / 2.0),
            SceneKind::Document(Medium::Scan) => Degradation::sample_scanner(&mut rng, max),
            SceneKind::Enlarged(_) => Degradation::sample_scanner(&mut rng, MIN_SCAN_CAP_HEIGHT),
            SceneKind::Empty | SceneKind::Signs => Degradation::sample_photograph(&mut rng, max),
        };
        let canvas = match kind {
            SceneKind::Plain | SceneKind::Isolated | SceneKind::Document(_) | SceneKind::Enlarged(_) => {
                Canvas::filled(width, height, Colour::WHITE.varied(&mut rng, 15.0))
            }
            SceneKind::Empty | SceneKind::Signs => self.backgrounds.sample_canvas(&mut rng, width, height),
        };
        let (scale, cap_height_range) = match kind {
            SceneKind::Enlarged(Medium::Screen) => (2.0, [(min / 2.0).max(MIN_SCREEN_CAP_HEIGHT), max / 2.0]),
            SceneKind::Enlarged(_) => (2.0, [(min / 2.0).max(MIN_SCAN_CAP_HEIGHT), max / 2.0]),
            _ => (1.0, [min.max(degradation.min_cap_height()), max]),
        };
        let labels = Labels::new(canvas.area(), &self.alphabet);
        let Self { fonts, corpus, scripts, .. } = self;
        RenderContext {
            rng,
            fonts,
            corpus,
            scripts,
            script: None,
            scale,
            degradation,
            cap_height_range,
            canvas,
            labels,
        }
    }
}
