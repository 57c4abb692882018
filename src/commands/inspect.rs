//! `seqdet inspect`: shows labels as they are understood.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use seqdet_data::Record;
use seqdet_data::annotations::statistics::{self, DatasetStatistics};
use seqdet_data::annotations::{Split, jsonl};
use seqdet_data::document::format_page_suffix;

use crate::args::one_of;
use crate::batch_runner;
use crate::label_loader::{self, LabelFlags};
use crate::output_directory::{OutputDirectory, StemAllocator};

const EXAMPLES: &str = "\
Examples:
  seqdet inspect my-clicks
  seqdet inspect clicks.csv --draw check
  seqdet inspect annotations.xml --format jsonl > labels.jsonl";

/// The flags of `seqdet inspect`.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A label file or directory
    data: PathBuf,
    /// The part that is read of a data set with splits
    #[arg(long, default_value = "all", value_parser = one_of::<Split>())]
    split: Split,
    #[command(flatten)]
    labels: LabelFlags,
    /// What is written
    #[arg(long, value_enum, default_value_t = Style::Table)]
    format: Style,
    /// Saves each image with its labels drawn
    #[arg(long, value_name = "DIR")]
    draw: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Style {
    /// Counts, alphabet and sizes
    Table,
    /// Every label, in seqdet's own format
    Jsonl,
}

pub fn run(args: Args) -> Result<()> {
    let mut labels = args.labels.load(&args.data, args.split)?;
    labels.warnings.extend(statistics::check_images(&labels));
    label_loader::print_diagnostics("labels", &labels, &args.data);
    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        Style::Table => {
            writeln!(out, "{}", DatasetStatistics::compute(&labels))?;
            writeln!(out, "problems   {} errors, {} warnings", labels.problems.len(), labels.warnings.len())?;
        }
        Style::Jsonl => {
            for record in &mut labels.records {
                record.image = std::path::absolute(&record.image)?;
                jsonl::write(&mut out, record)?;
            }
        }
    }
    out.flush()?;
    if let Some(directory) = &args.draw {
        draw(&labels.records, directory)?;
    }
    label_loader::ensure_complete(&labels, &args.data)
}

fn draw(records: &[Record], directory: &Path) -> Result<()> {
    let directory = OutputDirectory::create(directory, records.iter().map(|record| &record.image))?;
    let mut stems = StemAllocator::default();
    let named =
        records.iter().map(|record| (stems.allocate_stem(&record.image) + &format_page_suffix(record.page), record));
    let work = |(stem, record): (String, &Record)| {
        directory.write_drawing(&stem, &record.image, &record.read_image()?, &record.instances)
    };
    batch_runner::process_in_order(named, work, Ok)?.check()
}
