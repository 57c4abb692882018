//! `seqdet run`: finds the instances in images and documents.

use std::collections::HashMap;
use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use seqdet_data::crop::Crop;
use seqdet_data::document::{Document, PageSelection, SearchablePage, format_page_name, format_page_suffix};
use seqdet_data::export::{self, Format, Writer};
use seqdet_data::{Error, Instance, Record, RgbImage, picture};
use seqdet_framework::Device;
use seqdet_framework::task::Content;
use seqdet_framework::task::OutputFields;
use serde::{Deserialize, Serialize};

use crate::args::one_of;
use crate::output_directory::{self, OutputDirectory, OutputKind, StemAllocator};
use crate::page_reader::{PageReader, ReaderArgs};
use crate::pdf_output::PdfOutput;
use crate::{batch_runner, distributed};

const EXAMPLES: &str = "\
Examples:
  seqdet run --task spts photo.jpg
  seqdet run --task hts --format text --pages 1-3 report.pdf
  seqdet run --format pdf --out searchable scans
  seqdet run --task spts-bezier --format jsonl --draw drawn photos > words.jsonl
  seqdet run --model run/model.safetensors --format counts trays > counts.csv
  seqdet run --task spts --format labelme --out photos photos";

/// The argument that stands for standard input.
const STDIN: &str = "-";

/// The flags of `seqdet run`.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Images, PDF files, or directories of them; - is standard input
    #[arg(required = true, value_name = "FILE_OR_DIRECTORY")]
    inputs: Vec<PathBuf>,
    /// The pages or frames to read of each file, such as 1-3,7,10- [default: all pages; an animation's first frame]
    #[arg(long, value_name = "LIST")]
    pages: Option<PageSelection>,
    /// How results are written
    #[arg(long, default_value = "table", value_parser = one_of::<Format>())]
    format: Format,
    /// The directory for pdf, labelme and icdar, which write files
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Saves each image or page with its instances drawn
    #[arg(long, value_name = "DIR")]
    draw: Option<PathBuf>,
    /// Saves a straightened crop of each instance that has a shape
    #[arg(long, value_name = "DIR")]
    crops: Option<PathBuf>,
    #[command(flatten)]
    reader: ReaderArgs,
}

/// An input file.
struct Input {
    /// As given on the command line.
    path: PathBuf,
    /// The unique stem of its output files.
    stem: String,
    document: Document,
}

struct Page {
    input: Arc<Input>,
    number: Option<u32>,
}

impl Page {
    fn format_name(&self) -> String {
        format_page_name(&self.input.path, self.number)
    }
}

/// What remains to be written of a page, in the order of the pages.
#[derive(Deserialize, Serialize)]
enum PendingOutput {
    None,
    Record(Record),
    /// The stem of the input, and its page.
    Pdf(String, Box<SearchablePage>),
}

pub fn run(args: Args, device: Device) -> Result<()> {
    let format = args.format;
    let is_pdf = format == Format::Pdf;
    let writes_files = is_pdf || format.file_affixes().is_some();
    ensure!(
        writes_files || args.out.is_none(),
        "--out is for pdf, labelme and icdar; redirect {format} to a file with >"
    );
    ensure!(!is_pdf || args.out.is_some(), "--format pdf writes a file for each input; give --out DIR");
    let reader = PageReader::new(&args.reader, device)?;
    let task = reader.task();
    ensure!(
        !is_pdf || task.content() == Content::Text,
        "{} finds no words, so it cannot write --format pdf",
        task.name()
    );
    ensure!(
        format != Format::Counts || task.content() == Content::Class,
        "{} finds no objects, so it cannot write --format counts",
        task.name()
    );

    let files = find_files(&args)?;
    let create_directory = |path: &Option<PathBuf>| {
        path.as_ref().map(|path| OutputDirectory::create(path, files.iter().flatten())).transpose()
    };
    let outputs = PageOutputs {
        format,
        task_fields: task.output_fields(),
        results: create_directory(&args.out)?,
        results_path: args.out.clone().unwrap_or_else(|| ".".into()),
        drawings: create_directory(&args.draw)?,
        crops: create_directory(&args.crops)?,
    };
    let mut pdf_output = outputs.results.as_ref().filter(|_| is_pdf).map(PdfOutput::new);
    // Form feeds identify the pages of one whole file; anything else needs headings.
    let has_headings = files.len() > 1 || args.pages.is_some();
    let pages = list_pages(files, args.pages.as_ref(), pdf_output.as_ref());
    ensure!(
        !writes_files || args.out.is_some() || pages.len() == 1,
        "{format} is a file for each image; give --out DIR"
    );

    let page_names = pages.iter().map(|page| page.as_ref().map(Page::format_name).unwrap_or_default());
    distributed::check_same_inputs(page_names)?;
    let inputs: HashMap<_, _> =
        pages.iter().flatten().map(|page| (page.input.stem.clone(), Arc::clone(&page.input))).collect();

    let csv_schema = reader.build_csv_schema(pages.iter().flatten().any(|page| page.number.is_some()));
    let mut writer = Writer::new(BufWriter::new(distributed::open_stdout()), format)?
        .with_headings(has_headings)
        .with_csv_schema(csv_schema);
    let load = |page: Result<Page>| page.and_then(|page| outputs.load_image(&page).map(|image| (page, image)));
    let process = |page: Page, image: RgbImage, instances: Vec<Instance>| {
        let instances = reader.postprocess(&page.input.path, instances)?;
        outputs.write_page(page, &image, instances)
    };
    let deliver = |output: PendingOutput| {
        match (output, &mut pdf_output) {
            (PendingOutput::Record(record), _) => writer.write(&record)?,
            (PendingOutput::Pdf(stem, page), Some(pdf)) => pdf.add_page(&stem, &inputs[&stem].document, *page),
            _ => {}
        }
        Ok(())
    };
    let failures =
        batch_runner::detect_with_progress(pages.into_iter(), reader.detector_with_options(), load, process, deliver)?;
    writer.finish()?;
    pdf_output.map(PdfOutput::finish).transpose()?;
    failures.check()
}

/// Expands directories, without the outputs of earlier invocations, and reports the files that are skipped.
fn find_files(args: &Args) -> Result<Vec<Result<PathBuf, Error>>> {
    if args.inputs.iter().any(|path| path == STDIN) {
        distributed::require_single_process("standard input")?;
    }
    let mut found = picture::find(&args.inputs);
    if let Some(message) = found.describe_skipped() {
        batch_runner::print_message(format_args!("warning: {message}"));
    }
    let outputs = [
        (args.draw.as_deref(), OutputKind::DRAWING),
        (args.crops.as_deref(), OutputKind::CROP),
        (args.out.as_deref(), OutputKind::SEARCHABLE_PDF),
    ];
    output_directory::exclude_earlier_outputs(&mut found.files, &args.inputs, &outputs)?;
    Ok(found.files)
}

/// The selected pages of `files`, with one error in the place of a file that cannot be read.
fn list_pages(
    files: Vec<Result<PathBuf, Error>>,
    selection: Option<&PageSelection>,
    pdf_output: Option<&PdfOutput>,
) -> Vec<Result<Page>> {
    let documents: Vec<_> =
        files.into_par_iter().map(|path| path.and_then(|path| Ok((open_document(&path)?, path)))).collect();
    let mut stems = StemAllocator::default();
    let mut expand = |opened: Result<(Document, PathBuf), Error>| -> Result<Vec<Result<Page>>> {
        let (document, path) = opened?;
        let stem = stems.allocate_stem(if path == *STDIN { Path::new("stdin") } else { &path });
        pdf_output.map(|output| output.check_destination(&stem)).transpose()?;
        if let Some(message) = document.describe_unread_frames(selection) {
            batch_runner::print_message(format_args!("warning: {message}; --pages 1- reads them all"));
        }
        let numbers = document.select_pages(selection)?;
        let input = Arc::new(Input { path, stem, document });
        Ok(numbers.into_iter().map(|number| Ok(Page { input: Arc::clone(&input), number })).collect())
    };
    documents.into_iter().flat_map(|opened| expand(opened).unwrap_or_else(|error| vec![Err(error)])).collect()
}

fn open_document(path: &Path) -> Result<Document, Error> {
    if path != STDIN {
        return Document::open(path);
    }
    let name = Path::new("standard input");
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(Error::io(name))?;
    Document::from_bytes(bytes, name)
}

/// Where the results of each page go.
struct PageOutputs {
    format: Format,
    task_fields: OutputFields,
    results: Option<OutputDirectory>,
    /// `--out`, or else the working directory.
    results_path: PathBuf,
    drawings: Option<OutputDirectory>,
    crops: Option<OutputDirectory>,
}

impl PageOutputs {
    /// The page's pixels, or an empty image if no output needs it to be read.
    fn load_image(&self, page: &Page) -> Result<RgbImage> {
        let document = &page.input.document;
        let is_only_pdf = self.format == Format::Pdf && self.drawings.is_none() && self.crops.is_none();
        if is_only_pdf && document.has_text(page.number)? {
            return Ok(RgbImage::default());
        }
        Ok(document.read_page(page.number)?)
    }

    /// An input's `path` as its results state it. Those that are read again must find it from any directory.
    fn resolve_path(&self, path: &Path) -> Result<PathBuf> {
        Ok(match self.format {
            _ if path == STDIN => path.into(),
            Format::Table | Format::Text | Format::Counts => path.into(),
            Format::LabelMe => export::make_relative_path(path, &self.results_path)?,
            _ => std::path::absolute(path)?,
        })
    }

    /// Writes the files that belong to `page` alone, and returns the rest of its output.
    fn write_page(&self, page: Page, image: &RgbImage, instances: Vec<Instance>) -> Result<PendingOutput> {
        let Page { input, number } = page;
        let stem = format!("{}{}", input.stem, format_page_suffix(number));
        if let Some(directory) = &self.drawings {
            let instances = select_fields(instances.clone(), self.task_fields, Fields::WithPoint);
            directory.write_drawing(&stem, &input.path, image, &instances)?;
        }
        if let Some(directory) = &self.crops {
            let instances = select_fields(instances.clone(), self.task_fields, Fields::WithShape);
            directory.write_crops(&stem, instances.iter().map(|instance| Some(Crop::of(instance)?.cut(image))))?;
        }
        if self.format == Format::Pdf {
            let page = SearchablePage::new(&input.document, number, image, &instances)?;
            return Ok(PendingOutput::Pdf(input.stem.clone(), page.into()));
        }
        let record = Record {
            image: self.resolve_path(&input.path)?,
            page: number,
            size: Some(image.dimensions()),
            instances: select_fields(instances, self.task_fields, Fields::for_format(self.format)),
        };
        let Some((directory, (prefix, suffix))) = self.results.as_ref().zip(self.format.file_affixes()) else {
            return Ok(PendingOutput::Record(record));
        };
        let mut bytes = Vec::new();
        let mut writer = Writer::new(&mut bytes, self.format)?;
        writer.write(&record)?;
        writer.finish()?;
        directory.write_file(&format!("{prefix}{stem}{suffix}"), OutputKind::Dataset, &bytes)?;
        Ok(PendingOutput::None)
    }
}

/// Which of the model's outputs are written, beyond the task's own fields.
#[derive(Clone, Copy, PartialEq)]
enum Fields {
    TaskOnly,
    /// A point, even where the task has no location.
    WithPoint,
    /// Characters, where the task has no shape.
    WithShape,
    /// Everything: reading order needs the characters' direction.
    All,
}

impl Fields {
    fn for_format(format: Format) -> Self {
        match format {
            Format::Table | Format::Jsonl | Format::Csv | Format::Counts => Self::TaskOnly,
            Format::LabelMe => Self::WithPoint,
            Format::Icdar => Self::WithShape,
            Format::Text | Format::HierText | Format::Hocr | Format::Pdf => Self::All,
        }
    }
}

fn select_fields(mut instances: Vec<Instance>, task_fields: OutputFields, fields: Fields) -> Vec<Instance> {
    if fields == Fields::All {
        return instances;
    }
    for instance in &mut instances {
        let chars = std::mem::take(&mut instance.chars);
        if task_fields.chars || fields == Fields::WithShape && instance.outline().is_none() {
            instance.chars = chars;
        }
        if fields == Fields::TaskOnly && !task_fields.point {
            instance.point = None;
        }
    }
    instances
}
