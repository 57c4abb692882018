//! `seqdet synth`: writes synthetic scenes and their labels.

use std::path::PathBuf;

use anyhow::Result;
use image::ImageFormat;
use seqdet_data::Record;
use seqdet_data::annotations::jsonl;
use seqdet_data::atomic_file::AtomicFile;
use seqdet_synth::{Generator, SynthConfig, latin_alphabet};

use crate::batch_runner;
use crate::output_directory::{self, OutputDirectory, OutputKind};

const EXAMPLES: &str = "\
Examples:
  seqdet synth --out scenes --count 20
  seqdet synth --out scenes --fonts my-fonts --backgrounds photos --corpus novel.txt";

/// The flags of `seqdet synth`.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The directory for images/ and labels.jsonl
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many scenes
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    count: u32,
    /// Each scene's width in pixels
    #[arg(long, default_value_t = 640, value_parser = clap::value_parser!(u32).range(16..=4096))]
    width: u32,
    /// Each scene's height in pixels
    #[arg(long, default_value_t = 480, value_parser = clap::value_parser!(u32).range(16..=4096))]
    height: u32,
    /// Font files or directories [default: the system's fonts]
    #[arg(long, value_name = "PATH", num_args = 1..)]
    fonts: Vec<PathBuf>,
    /// Images without text, or directories of them [default: generated patterns]
    #[arg(long, value_name = "PATH", num_args = 1..)]
    backgrounds: Vec<PathBuf>,
    /// Text files, or directories of them [default: a built-in word list]
    #[arg(long, value_name = "PATH", num_args = 1..)]
    corpus: Vec<PathBuf>,
    /// Characters to draw besides the Latin alphabet, for a corpus in another script
    #[arg(long, value_name = "CHARACTERS")]
    alphabet: Option<String>,
    /// Draws only a few short, upright, clean words
    #[arg(long)]
    plain: bool,
    /// The same seed gives the same scenes; different seeds share none
    #[arg(long, default_value_t = 0)]
    seed: u32,
}

pub fn run(args: Args) -> Result<()> {
    let Args { out, count, width, height, fonts, backgrounds, corpus, alphabet, plain, seed } = args;
    let config = SynthConfig { fonts, backgrounds, corpus, plain, ..SynthConfig::default() };
    let alphabet: Vec<_> = latin_alphabet().into_iter().chain(alphabet.unwrap_or_default().chars()).collect();
    let generator = Generator::new(&config, &alphabet, &[])?;
    let labels_path = out.join("labels.jsonl");
    let format_name = |index: u32| format!("images/{index:06}.png");
    if labels_path.exists() && !out.join(format_name(0)).exists() {
        return output_directory::refuse_replacement(&labels_path);
    }
    OutputDirectory::create(&out.join("images"), [])?;
    let directory = OutputDirectory::create(&out, [])?;
    let mut labels = AtomicFile::create(&labels_path)?;
    let render_scene = |index: u32| {
        let scene = generator.scene(width, height, u64::from(seed) << 32 | u64::from(index));
        let name = format_name(index);
        let record =
            Record { image: name.clone().into(), page: None, size: Some((width, height)), instances: scene.instances };
        let mut line = Vec::new();
        jsonl::write(&mut line, &record)?;
        Ok((name, output_directory::encode_image(&scene.image, ImageFormat::Png)?, line))
    };
    // Scenes are written in order, so the first that differs from an existing file stops the command.
    let write_scene = |(name, png, line): (String, Vec<u8>, Vec<u8>)| {
        directory.write_file(&name, OutputKind::Dataset, &png)?;
        Ok(labels.append(&line)?)
    };
    batch_runner::process_in_order(0..count, render_scene, write_scene)?.check()?;
    output_directory::commit_labels(labels, &labels_path)
}
