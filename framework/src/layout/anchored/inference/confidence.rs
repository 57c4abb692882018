//! The features from which logistic calibration makes a word's score.

use image::RgbImage;
use rayon::prelude::*;
use strum::VariantArray;

use super::context::Context;
use super::hypothesis::{Hypothesis, compute_logit};
use super::rescoring::RescoredText;

/// A model file holds a coefficient for each, in this order, so new ones go at the end.
#[derive(Clone, Copy, VariantArray)]
enum Feature {
    /// A fair logit by itself, which serves before calibration.
    UncalibratedLogit,
    Bias,
    StreamProbability,
    MinTokenProbability,
    PeakScore,
    PointerMass,
    Length,
    IsOneCharacter,
    IsTwoCharacters,
    PunctuationFraction,
    ViewHeight,
    SquaredViewHeight,
    EqualOverlap,
    SameLengthOverlap,
    LongerOverlap,
    IsRefined,
    ShorterOverlap,
    RescoredProbability,
    LanguageModelRatio,
    LanguageModelRatioPerCharacter,
    BestAgreement,
    Agreement,
    Disagreement,
    AgreementFraction,
    MeanTokenProbability,
    MinCharacterProbability,
    EndProbability,
    ExtraLength,
    DigitFraction,
    ImageHeightFraction,
    NeighborCount,
    NeighborProbability,
    HasAdjacentWord,
    ShortWordHasAdjacentWord,
    DirectionAgreement,
    ShortWordDirectionAgreement,
    IsInsideLargerWord,
    CoveredWordCount,
}

/// A hypothesis with all that its features depend on.
struct Evidence<'a> {
    hypothesis: &'a Hypothesis,
    text: &'a RescoredText,
    context: &'a Context,
    overlaps: Vec<(&'a Hypothesis, &'a RescoredText)>,
    image_side: f64,
}

impl Evidence<'_> {
    /// The root of the highest probability among the overlapping hypotheses that satisfy `predicate`.
    fn find_best_overlap(&self, predicate: impl Fn(&Hypothesis) -> bool) -> f64 {
        let matching = self.overlaps.iter().filter(|(other, _)| predicate(other));
        matching.map(|(other, _)| other.probability()).fold(0.0, f64::max).sqrt()
    }

    /// The rescored probabilities of the overlapping hypotheses that have this text, or that have another.
    fn list_votes(&self, is_agreeing: bool) -> impl Iterator<Item = f64> {
        let own = &self.text.transcription.characters;
        // A small part of the word says nothing against it.
        let others = self
            .overlaps
            .iter()
            .map(|(_, text)| &text.transcription)
            .filter(|other| 2 * other.characters.len() > own.len());
        others.filter(move |other| (other.characters == *own) == is_agreeing).map(|other| other.probability)
    }

    fn compute_feature(&self, feature: Feature) -> f64 {
        let Self { hypothesis, text, context, .. } = *self;
        let length = hypothesis.len();
        let peak_score = f64::from(hypothesis.peak.score);
        let characters = || hypothesis.instance.chars.iter().map(|character| character.text);
        let has_same_text = |other: &Hypothesis| {
            let other_characters = other.instance.chars.iter().map(|character| character.text);
            other_characters.flat_map(char::to_uppercase).eq(characters().flat_map(char::to_uppercase))
        };
        let view_height = || (hypothesis.view_height.max(1.0) / 18.0).ln();
        let sum_votes = |is_agreeing: bool| self.list_votes(is_agreeing).map(f64::sqrt).sum::<f64>();
        let log_ratio = text.transcription.log_likelihood_ratio;
        match feature {
            Feature::UncalibratedLogit => {
                compute_logit((hypothesis.probability() * (peak_score / 0.5).min(1.0)).sqrt())
            }
            Feature::Bias => 1.0,
            Feature::StreamProbability => compute_logit(hypothesis.probability()) / 2.0,
            Feature::MinTokenProbability => {
                compute_logit(hypothesis.log_probabilities.iter().copied().fold(0.0, f64::min).exp()) / 2.0
            }
            Feature::PeakScore => compute_logit(peak_score),
            Feature::PointerMass => compute_logit(hypothesis.pointer_mass),
            Feature::Length => (length as f64 / 4.0).ln(),
            Feature::IsOneCharacter => (length == 1).into(),
            Feature::IsTwoCharacters => (length == 2).into(),
            Feature::PunctuationFraction => {
                characters().filter(|character| !character.is_alphanumeric()).count() as f64 / length as f64
            }
            Feature::ViewHeight => view_height(),
            Feature::SquaredViewHeight => view_height().powi(2),
            Feature::EqualOverlap => {
                self.find_best_overlap(|other| has_same_text(other) && hypothesis.is_other_view(other))
            }
            Feature::SameLengthOverlap => {
                self.find_best_overlap(|other| other.len() == length && !has_same_text(other))
            }
            Feature::LongerOverlap => self.find_best_overlap(|other| other.len() > length),
            Feature::IsRefined => hypothesis.is_refined.into(),
            Feature::ShorterOverlap => self.find_best_overlap(|other| other.len() < length),
            Feature::RescoredProbability => compute_logit(text.transcription.probability) / 2.0,
            Feature::LanguageModelRatio => log_ratio.clamp(-6.0, 12.0) / 6.0,
            Feature::LanguageModelRatioPerCharacter => (log_ratio / length as f64).max(-2.0),
            Feature::BestAgreement => self.list_votes(true).fold(0.0, f64::max),
            Feature::Agreement => sum_votes(true).ln_1p(),
            Feature::Disagreement => sum_votes(false).ln_1p(),
            Feature::AgreementFraction => (sum_votes(true) + 0.5) / (sum_votes(true) + sum_votes(false) + 1.0),
            Feature::MeanTokenProbability => compute_logit(hypothesis.token_probability()) / 2.0,
            Feature::MinCharacterProbability => compute_logit(text.min_character_probability) / 2.0,
            Feature::EndProbability => compute_logit(hypothesis.log_probabilities[length].exp()) / 2.0,
            Feature::ExtraLength => (length as f64 / 10.0).ln().max(0.0),
            Feature::DigitFraction => characters().filter(char::is_ascii_digit).count() as f64 / length as f64,
            Feature::ImageHeightFraction => (hypothesis.height() / self.image_side).min(1.0),
            Feature::NeighborCount => (context.neighbor_count.min(12) as f64).ln_1p(),
            Feature::NeighborProbability => context.neighbor_probability,
            Feature::HasAdjacentWord => (context.adjacent_count > 0).into(),
            Feature::ShortWordHasAdjacentWord => (length < 3 && context.adjacent_count > 0).into(),
            Feature::DirectionAgreement => context.direction_agreement,
            Feature::ShortWordDirectionAgreement => context.direction_agreement * f64::from(length < 4),
            Feature::IsInsideLargerWord => context.is_inside_larger_word.into(),
            Feature::CoveredWordCount => (context.covered_word_count as f64).ln_1p(),
        }
    }
}

/// The features of each of `hypotheses`. The other slices have an item for each hypothesis.
pub fn compute_features(
    image: &RgbImage,
    hypotheses: &[Hypothesis],
    texts: &[RescoredText],
    contexts: &[Context],
    overlaps: &[Vec<usize>],
) -> Vec<Vec<f64>> {
    let compute_for_word = |index: usize| {
        let evidence = Evidence {
            hypothesis: &hypotheses[index],
            text: &texts[index],
            context: &contexts[index],
            overlaps: overlaps[index].iter().map(|&other| (&hypotheses[other], &texts[other])).collect(),
            image_side: image.width().min(image.height()).into(),
        };
        Feature::VARIANTS.iter().map(|&feature| evidence.compute_feature(feature)).collect()
    };
    (0..hypotheses.len()).into_par_iter().map(compute_for_word).collect()
}

#[cfg(test)]
mod tests {
    use super::super::context::describe_contexts;
    use super::super::testing::FakeModel;
    use super::*;

    #[test]
    fn features_keep_their_stored_indices() {
        let features = [Feature::Bias, Feature::LongerOverlap, Feature::Disagreement, Feature::CoveredWordCount];
        assert_eq!(features.map(|feature| feature as usize), [1, 14, 22, 37]);
    }

    #[test]
    fn overlap_features_separate_agreeing_and_disagreeing_views() {
        let model = FakeModel::new();
        let mut hypotheses = ["4071", "4071", "4871"].map(|text| model.build_hypothesis(text, 50.0, 50.0));
        hypotheses[1].peak.view = 1;
        let contexts = describe_contexts(&hypotheses, &hypotheses);
        let texts = model.build_pipeline(560).rescore_hypotheses(&hypotheses, &contexts);
        let overlaps = [vec![1, 2], vec![0, 2], vec![0, 1]];
        let features = compute_features(&RgbImage::new(200, 200), &hypotheses, &texts, &contexts, &overlaps);
        let get_feature = |feature: Feature| [0, 2].map(|index| features[index][feature as usize]);
        assert_eq!(get_feature(Feature::EqualOverlap), [1.0, 0.0]);
        let [majority, minority] = get_feature(Feature::AgreementFraction);
        assert!(majority == 0.5 && minority < 0.25, "{majority} {minority}");
    }
}
