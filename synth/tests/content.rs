//! The kinds of text that scenes contain, with only the embedded fonts.

use std::collections::HashSet;
use std::f64::consts::FRAC_PI_2;
use std::fs;

use seqdet_data::Instance;
use seqdet_synth::{Generator, Scene, ScriptConfig, SynthConfig, latin_alphabet};
use tempfile::TempDir;

/// A configuration with a proportional and a monospaced font, and the directory that holds them.
fn make_config() -> (TempDir, SynthConfig) {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("sans.ttf"), dejavu::sans::regular()).unwrap();
    fs::write(directory.path().join("mono.ttf"), dejavu::sans_mono::regular()).unwrap();
    let config = SynthConfig { fonts: vec![directory.path().into()], flat_share: 0.5, ..SynthConfig::default() };
    (directory, config)
}

fn make_script(directory: &TempDir, share: f64, text: &str) -> ScriptConfig {
    let path = directory.path().join("script.txt");
    fs::write(&path, text).unwrap();
    ScriptConfig { share, corpus: vec![path], fonts: Vec::new() }
}

fn make_cyrillic_alphabet() -> Vec<char> {
    latin_alphabet().into_iter().chain('А'..='я').collect()
}

fn draw_documents(count: u64) -> Vec<Scene> {
    let (_directory, config) = make_config();
    let generator = Generator::new(&config, &latin_alphabet(), &[]).unwrap();
    (0..count).map(|seed| generator.document(256, 256, seed)).collect()
}

fn draw_scenes(config: &SynthConfig, alphabet: &[char], count: u64) -> Vec<Scene> {
    let generator = Generator::new(config, alphabet, &[]).unwrap();
    (0..count).map(|seed| generator.scene(256, 256, seed)).collect()
}

fn list_words(scene: &Scene) -> impl Iterator<Item = &Instance> {
    scene.instances.iter().filter(|word| !word.is_ignored())
}

fn list_texts(scenes: &[Scene]) -> Vec<&str> {
    scenes.iter().flat_map(list_words).filter_map(|word| word.text.as_deref()).collect()
}

fn is_cyrillic(character: char) -> bool {
    ('А'..='я').contains(&character)
}

#[test]
fn documents_contain_codes_of_every_length_up_to_40() {
    let scenes = draw_documents(1000);
    let codes = list_texts(&scenes).into_iter().filter(|text| text.contains(|c: char| c.is_ascii_digit()));
    let lengths: HashSet<usize> = codes.map(|text| text.chars().count()).collect();
    assert_eq!((1..=40).filter(|length| !lengths.contains(length)).collect::<Vec<_>>(), [0; 0]);
}

#[test]
fn documents_contain_lone_tokens_digit_runs_and_receipt_rows() {
    let scenes = draw_documents(400);
    let texts = list_texts(&scenes);
    for token in ["0", "-", ":", "±", "×", "•", "m²", "TOTAL", "0.00"] {
        assert!(texts.contains(&token), "{token}");
    }
    assert!(texts.iter().any(|text| text.contains("0000000")));
}

#[test]
fn leaders_and_separators_are_unlabelled() {
    let scenes = draw_documents(400);
    for run in [".....", "-----", "=====", "_____"] {
        assert_eq!(list_texts(&scenes).into_iter().find(|text| text.contains(run)), None);
    }
}

#[test]
fn a_few_pages_are_rotated_and_all_their_words_agree() {
    let count_quarter_turns = |word: &Instance| {
        let quad = word.chars[0].quad;
        ((quad[1] - quad[0]).atan2() / FRAC_PI_2).round().rem_euclid(4.0) as usize
    };
    let mut page_counts = [0; 4];
    for scene in draw_documents(400) {
        let rotations: HashSet<usize> = list_words(&scene).map(count_quarter_turns).collect();
        assert!(rotations.len() <= 1, "{rotations:?}");
        for rotation in rotations {
            page_counts[rotation] += 1;
        }
    }
    assert!(page_counts[1..].iter().all(|count| (2..20).contains(count)), "{page_counts:?}");
}

/// Covers every rendering, rotation and enlargement: a misplaced quad or an erased glyph leaves a flat region.
#[test]
fn every_alphanumeric_character_of_a_document_has_contrast_in_its_quad() {
    for (seed, scene) in draw_documents(400).iter().enumerate() {
        let luma = image::imageops::grayscale(&scene.image);
        for character in list_words(scene).flat_map(|word| &word.chars).filter(|c| c.text.is_ascii_alphanumeric()) {
            let bounds = kurbo::Rect::from_points(character.quad[0], character.quad[2]).inflate(1.5, 1.5).expand();
            let columns = bounds.x0 as u32..(bounds.x1 as u32).min(256);
            let rows = bounds.y0 as u32..(bounds.y1 as u32).min(256);
            let values: Vec<u8> =
                rows.flat_map(|y| columns.clone().map(move |x| (x, y))).map(|at| luma[at][0]).collect();
            let contrast = values.iter().max().unwrap() - values.iter().min().unwrap();
            assert!(contrast >= 12, "seed {seed}: {character:?} has contrast {contrast}");
        }
    }
}

#[test]
fn a_script_in_the_alphabet_is_labelled_and_never_mixed_with_latin() {
    let (directory, mut config) = make_config();
    config.scripts = vec![make_script(&directory, 0.3, "\u{feff}магазин сор улица mixedслово хлеб\r\n")];
    let scenes = draw_scenes(&config, &make_cyrillic_alphabet(), 150);
    let texts = list_texts(&scenes);
    assert!(texts.iter().filter(|text| text.to_lowercase() == "магазин").count() > 20);
    let is_mixed = |text: &&str| text.contains(is_cyrillic) && text.contains(|c: char| c.is_ascii_alphabetic());
    assert_eq!(texts.into_iter().find(is_mixed), None);
}

#[test]
fn homoglyph_words_are_not_drawn_without_context() {
    let (directory, mut config) = make_config();
    config.scripts = vec![make_script(&directory, 0.5, "сор роса")];
    let alphabet: Vec<char> = latin_alphabet().into_iter().chain("сораСОРА".chars()).collect();
    let scenes = draw_scenes(&config, &alphabet, 40);
    assert_eq!(list_texts(&scenes).into_iter().find(|text| text.contains(is_cyrillic)), None);
}

#[test]
fn words_have_one_script_when_no_scripts_are_configured() {
    let (_directory, config) = make_config();
    let scenes = draw_scenes(&config, &make_cyrillic_alphabet(), 300);
    let cyrillic: Vec<&str> = list_texts(&scenes).into_iter().filter(|text| text.contains(is_cyrillic)).collect();
    assert!(cyrillic.len() > 5);
    assert_eq!(cyrillic.into_iter().find(|text| text.contains(|c: char| c.is_ascii_alphabetic())), None);
}

#[test]
fn a_script_outside_the_alphabet_is_drawn_without_labels() {
    let (directory, mut config) = make_config();
    (config.flat_share, config.empty_share) = (1.0, 0.0);
    config.scripts = vec![make_script(&directory, 1.0, "שלום עולם")];
    // Without digits or Latin letters in the alphabet, only the script's own words are drawn.
    let generator = Generator::new(&config, &['§'], &[]).unwrap();
    let scenes: Vec<Scene> = (0..20).map(|seed| generator.document(256, 256, seed)).collect();
    assert_eq!(list_texts(&scenes), [""; 0]);
    let count_edges = |scene: &Scene| {
        let luma = image::imageops::grayscale(&scene.image);
        luma.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) > 25).count()
    };
    assert!(scenes.iter().filter(|scene| count_edges(scene) > 2000).count() > 10);
    assert!(generator.corpus().all(|word| !word.contains('ש')));
}

#[test]
fn invalid_scripts_are_rejected_with_the_cause() {
    let (directory, config) = make_config();
    let get_error_message = |script: ScriptConfig| {
        let config = SynthConfig { scripts: vec![script], ..config.clone() };
        Generator::new(&config, &latin_alphabet(), &[]).err().expect("the configuration is invalid").to_string()
    };
    assert!(get_error_message(make_script(&directory, 1.5, "хлеб")).contains("`scripts.share` is 1.5"));
    assert!(get_error_message(make_script(&directory, 0.1, "latin only")).contains("script.txt holds no"));
    assert!(get_error_message(make_script(&directory, 0.1, "漢字")).contains("no font has the letters"));
    let without_corpus = ScriptConfig { share: 0.1, corpus: Vec::new(), fonts: Vec::new() };
    assert!(get_error_message(without_corpus).contains("no `corpus`"));
}
