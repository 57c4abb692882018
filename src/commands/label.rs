//! `seqdet label`: labels a directory's images in the browser, with a model's suggestions.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;

use anyhow::Result;
use seqdet_data::annotations::Split;
use seqdet_data::{Instance, RgbImage};
use seqdet_framework::task::{self, Content, Location, Task};
use seqdet_framework::{DetectOptions, Detector, Device, ModelFile};
use seqdet_label::{Backend, Model, Project, Server, Settings, Suggester, TaskFields};

use crate::batch_runner::print_message;
use crate::label_loader::LabelFlags;
use crate::launcher::Launcher;

const EXAMPLES: &str = "\
Examples:
  seqdet label photos
  seqdet label cells --task voc-point
  seqdet label photos --labels annotations.xml";

/// The flags of `seqdet label`.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The directory of images
    directory: PathBuf,
    /// The task; `seqdet tasks` lists them [default: that of the model, voc-point for labels without text, or spts]
    #[arg(long)]
    task: Option<String>,
    /// The model that suggests labels, and that training starts from [default: the task's shipped model]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Existing labels to correct, which are only read; or a new .jsonl file to save in [default: the directory's]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "P")]
    port: Option<u16>,
    /// Prints the address without opening a browser
    #[arg(long)]
    no_open: bool,
    /// The recipe of the Train button, as for `seqdet train`
    #[arg(long, value_name = "NAME|FILE", help_heading = "Training")]
    config: Option<PathBuf>,
    /// Changes one key of that recipe, such as steps=500
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Training")]
    set: Vec<String>,
    #[command(flatten)]
    label_flags: LabelFlags,
}

struct DetectorSuggester(Detector);

impl Suggester for DetectorSuggester {
    fn suggest(&self, image: &RgbImage, threshold_ratio: f64) -> Vec<Instance> {
        let mut thresholds = self.0.get_thresholds();
        thresholds.default *= threshold_ratio;
        thresholds.classes.values_mut().for_each(|threshold| *threshold *= threshold_ratio);
        let min_score = thresholds.get_minimum();
        let mut instances = self.0.detect(image, &DetectOptions { min_score: Some(min_score), ..Default::default() });
        instances.retain(|instance| thresholds.accepts(instance));
        instances
    }
}

struct CommandBackend {
    launcher: Launcher,
    task: Task,
    device: Device,
    args: Args,
}

impl CommandBackend {
    fn build_model(&self, file: &ModelFile, name: String) -> Result<Model> {
        let detector = Detector::new(self.task, file, self.device)?;
        let classes = [detector.list_classes(), file.card.attributes.get_values("label")].concat();
        Ok(Model { name, threshold: detector.threshold(), classes, suggester: Box::new(DetectorSuggester(detector)) })
    }

    /// A run's model is named after its directory, since all of them have one file name.
    fn open_model(&self, path: &Path) -> Result<Model> {
        let directory_name = path.parent().and_then(Path::file_name).unwrap_or_default();
        let name = Path::new(directory_name).join(path.file_name().unwrap_or_default());
        self.build_model(&ModelFile::open(path)?, name.display().to_string())
    }

    /// `None` if the task ships no weights, or only those that start its training.
    fn load_shipped_model(&self) -> Result<Option<Model>> {
        let file = self.task.shipped().map(|_| ModelFile::shipped(self.task)).transpose()?;
        let trained = file.filter(|file| file.card.task_index(self.task).is_ok());
        trained.map(|file| self.build_model(&file, format!("shipped {}", self.task.name()))).transpose()
    }
}

impl Backend for CommandBackend {
    /// Every run starts from the same model, which has therefore seen none of the held-out images.
    fn create_train_command(&self) -> Command {
        let mut command = self.launcher.create_command();
        command.args(["train", "--task", self.task.name()]).arg(format!("--device={}", self.device));
        command.arg(format!("--threads={}", rayon::current_num_threads()));
        command.args(self.args.set.iter().map(|assignment| format!("--set={assignment}")));
        for (flag, path) in [("--init", &self.args.model), ("--config", &self.args.config)] {
            if let Some(path) = path {
                command.arg(flag).arg(path);
            }
        }
        command
    }

    fn load_model(&self, path: &Path) -> Result<Model, String> {
        self.open_model(path).map_err(|error| format!("{error:#}"))
    }
}

fn choose_task(args: &Args, project: &Project) -> Result<Task> {
    let name = match (&args.task, &args.model) {
        (Some(name), _) => Some(name.clone()),
        (None, Some(path)) => ModelFile::open(path)?.card.tasks.first().cloned(),
        (None, None) => project.find_trained_model().map(|model| model.task),
    };
    Ok(task::find(name.as_deref().unwrap_or(if project.has_only_objects() { "voc-point" } else { "spts" }))?)
}

fn describe_task(task: Task) -> TaskFields {
    TaskFields {
        name: task.name().into(),
        has_text: task.content() == Content::Text,
        has_class: task.content() == Content::Class || task.attributes().contains(&"label"),
        has_shape: matches!(task.location(), Location::Shape(_)),
    }
}

pub fn run(args: Args, device: Device) -> Result<()> {
    args.task.as_deref().map(task::find).transpose()?;
    let project = Project::open(&args.directory, args.labels.as_deref(), args.label_flags.get_options(Split::All))?;
    for warning in &project.warnings {
        print_message(format_args!("warning: {warning}"));
    }
    let task = choose_task(&args, &project)?;
    let trained_model = project.find_trained_model().filter(|model| model.task == task.name());
    let model_path = args.model.clone().or(trained_model.map(|model| model.path));
    let port = args.port.unwrap_or(0);
    let opens_browser = !args.no_open;
    let backend = CommandBackend { launcher: Launcher::find()?, task, device, args };
    let model = match model_path {
        Some(path) => Some(backend.open_model(&path)?),
        None => backend.load_shipped_model()?,
    };
    let summary = format!(
        "task {}; images: {}, with imported labels: {}\nthe images that are done go to {}\nCtrl-C stops the server",
        task.name(),
        project.count_images(),
        project.imported_count,
        project.get_labels_file().display()
    );
    let server =
        Server::bind(project, Settings { task: describe_task(task), model, backend: Box::new(backend), port })?;

    let (sender, shutdown) = mpsc::channel();
    ctrlc::set_handler(move || sender.send(()).unwrap_or_default())?;
    let url = server.get_url();
    print_message(summary);
    writeln!(std::io::stdout(), "{url}")?;
    if opens_browser {
        std::thread::spawn(move || {
            if let Err(cause) = Server::open_browser(&url) {
                print_message(format_args!("warning: no browser was opened ({cause}); open the address yourself"));
            }
        });
    }
    Ok(server.serve(&shutdown)?)
}
