//! What a generator promises about its scenes, with only the embedded fonts.

use std::collections::HashSet;
use std::fs;

use image::{Rgb, RgbImage};
use kurbo::{BezPath, Point, Rect, Shape};
use seqdet_data::Instance;
use seqdet_synth::{Generator, Scene, SynthConfig, latin_alphabet};
use tempfile::TempDir;

/// A directory of two fonts and a broken file, and a configuration that names it.
fn make_config() -> (TempDir, SynthConfig) {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("sans.ttf"), dejavu::sans::regular()).unwrap();
    fs::write(directory.path().join("serif.ttf"), dejavu::serif::bold_italic()).unwrap();
    fs::write(directory.path().join("cut.ttf"), &dejavu::sans::bold()[..9000]).unwrap();
    let config = SynthConfig { fonts: vec![directory.path().into()], ..SynthConfig::default() };
    (directory, config)
}

fn draw_crops(config: &SynthConfig, alphabet: &[char], words: &[String], count: u64) -> Vec<Scene> {
    let generator = Generator::new(config, alphabet, words).unwrap();
    (0..count).map(|seed| generator.scene(256, 256, seed)).collect()
}

fn legible(scenes: &[Scene]) -> impl Iterator<Item = &Instance> {
    scenes.iter().flat_map(|scene| &scene.instances).filter(|word| !word.is_ignored())
}

fn texts(scenes: &[Scene]) -> impl Iterator<Item = &str> {
    legible(scenes).filter_map(|word| word.text.as_deref())
}

fn outline(points: &[Point]) -> BezPath {
    let mut path = BezPath::new();
    path.move_to(points[0]);
    points[1..].iter().for_each(|&point| path.line_to(point));
    path.close_path();
    path
}

fn centre(quad: &[Point; 4]) -> Point {
    quad[0].midpoint(quad[1]).midpoint(quad[2].midpoint(quad[3]))
}

fn get_error_message(config: &SynthConfig, alphabet: &[char]) -> String {
    Generator::new(config, alphabet, &[]).err().expect("it should be refused").to_string()
}

#[test]
fn scenes_are_deterministic_per_seed() {
    let (_directory, config) = make_config();
    let scenes = draw_crops(&config, &latin_alphabet(), &[], 6);
    let fresh = Generator::new(&config, &latin_alphabet(), &[]).unwrap();
    assert!(fresh.scene(256, 256, 5) == scenes[5]);
    assert!(scenes[4] != scenes[5]);
}

#[test]
fn character_quads_match_text_and_are_clockwise_and_in_bounds() {
    let (_directory, config) = make_config();
    let image_area = Rect::new(0.0, 0.0, 256.0, 256.0);
    for word in legible(&draw_crops(&config, &latin_alphabet(), &[], 150)) {
        assert_eq!(word.text, Some(word.chars.iter().map(|c| c.text).collect()));
        assert!(word.polygon.len() >= 4 && word.polygon.len() % 2 == 0);
        let polygon = outline(&word.polygon);
        assert!(polygon.area() > 0.0 && polygon.contains(word.point.unwrap()), "{word:?}");
        for character in &word.chars {
            assert!(outline(&character.quad).area() > 0.0);
            assert!(image_area.contains(centre(&character.quad)));
        }
    }
}

#[test]
fn words_do_not_overlap() {
    let (_directory, config) = make_config();
    for (seed, scene) in draw_crops(&config, &latin_alphabet(), &[], 300).iter().enumerate() {
        for word in &scene.instances {
            let polygon = outline(&word.polygon);
            for other in scene.instances.iter().filter(|other| *other != word) {
                let intrudes = other.chars.iter().any(|c| polygon.contains(centre(&c.quad)));
                assert!(!intrudes, "seed {seed}: {:?} is in {:?}", other.text, word.text);
            }
        }
    }
}

#[test]
fn crops_are_dense_but_a_few_are_empty() {
    let (_directory, config) = make_config();
    let scenes = draw_crops(&config, &latin_alphabet(), &[], 200);
    assert!((10..16).contains(&(legible(&scenes).count() / scenes.len())));
    assert!((2..20).contains(&scenes.iter().filter(|scene| scene.instances.is_empty()).count()));
}

#[test]
fn plain_scene_ink_lies_in_character_boxes() {
    let (_directory, config) = make_config();
    for scene in draw_crops(&SynthConfig { plain: true, ..config }, &latin_alphabet(), &[], 10) {
        let characters = scene.instances.iter().flat_map(|word| &word.chars);
        let boxes: Vec<Rect> = characters.map(|c| Rect::from_points(c.quad[0], c.quad[2]).inflate(1.0, 1.0)).collect();
        let dark = scene.image.enumerate_pixels().filter(|(_, _, pixel)| pixel[1] < 128);
        let ink: Vec<Point> = dark.map(|(x, y, _)| Point::new(f64::from(x) + 0.5, f64::from(y) + 0.5)).collect();
        assert!(!boxes.is_empty());
        assert!(ink.iter().all(|&point| boxes.iter().any(|cell| cell.contains(point))));
        assert!(boxes.iter().all(|cell| ink.iter().any(|&point| cell.contains(point))));
    }
}

#[test]
fn labels_cover_exactly_the_alphabet() {
    let (_directory, config) = make_config();
    for alphabet in ["0123456789", "abcdeÖéЖж€", "#"] {
        let alphabet: Vec<char> = alphabet.chars().collect();
        let scenes = draw_crops(&config, &alphabet, &[], 60);
        let seen: HashSet<char> = texts(&scenes).flat_map(str::chars).collect();
        assert_eq!(seen, alphabet.into_iter().collect());
    }
}

#[test]
fn characters_that_no_font_has_are_reported() {
    let (_directory, config) = make_config();
    let generator = Generator::new(&config, &['a', '語'], &[]).unwrap();
    assert_eq!(generator.missing_characters(), ['語']);
    assert!(get_error_message(&config, &['語']).contains("no font draws"));
    assert!(get_error_message(&config, &[]).contains("no font draws"));
}

#[test]
fn the_corpus_and_the_given_words_are_drawn() {
    let (directory, mut config) = make_config();
    fs::write(directory.path().join("animals.txt"), "quokka").unwrap();
    config.corpus = vec![directory.path().into()];
    let scenes = draw_crops(&config, &latin_alphabet(), &vec!["numbat".to_owned(); 2000], 30);
    for word in ["quokka", "numbat"] {
        assert!(texts(&scenes).filter(|text| text.eq_ignore_ascii_case(word)).count() > 10);
    }
}

#[test]
fn background_cache_does_not_change_scenes() {
    let (directory, mut config) = make_config();
    RgbImage::from_pixel(3, 1, Rgb([0, 255, 0])).save(directory.path().join("lawn.png")).unwrap();
    config.backgrounds = vec![directory.path().into()];
    config.empty_share = 1.0;
    let scenes = draw_crops(&config, &['a'], &[], 20);
    let green = scenes.iter().map(|scene| scene.image[(9, 9)]).filter(|p| p[1] > 150 && p[0] < 70);
    assert!(green.count() > 5);
    config.background_cache_mb = 0;
    assert!(scenes == draw_crops(&config, &['a'], &[], 20));
}

#[test]
fn extreme_image_sizes_and_cap_heights_render() {
    let (_directory, config) = make_config();
    for (cap_height, plain) in [([8.0, 34.0], false), ([4.0, 4.0], false), ([200.0, 300.0], false), ([8.0, 34.0], true)]
    {
        let config = SynthConfig { cap_height, plain, oversized_share: 0.2, ..config.clone() };
        let generator = Generator::new(&config, &latin_alphabet(), &[]).unwrap();
        for (width, height) in [(0, 5), (1, 1), (64, 64), (700, 33), (9, 300)] {
            for seed in 0..25 {
                assert_eq!(generator.scene(width, height, seed).image.dimensions(), (width, height));
            }
        }
    }
}

#[test]
fn errors_name_the_path_and_the_setting() {
    let (directory, config) = make_config();
    let junk = directory.path().join("junk.bin");
    fs::write(&junk, [0xff, 0xfe, 0]).unwrap();
    for path in [junk, directory.path().join("absent")] {
        let paths = vec![path.clone()];
        for (setting, config) in [
            ("fonts", SynthConfig { fonts: paths.clone(), ..config.clone() }),
            ("corpus", SynthConfig { corpus: paths.clone(), ..config.clone() }),
            ("backgrounds", SynthConfig { backgrounds: paths.clone(), ..config.clone() }),
        ] {
            let message = get_error_message(&config, &['a']);
            assert!(message.contains(setting) && message.contains(path.to_str().unwrap()), "{message}");
        }
    }
    let config = SynthConfig { cap_height: [30.0, 10.0], ..config };
    assert!(get_error_message(&config, &['a']).contains("cap_height"));
}
