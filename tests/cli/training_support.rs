//! Small networks and data sets for the tests of `train` and `compare`.

use seqdet::ModelFile;

use crate::{CommandOutput, TestDirectory};

/// An anchored network that takes a step in milliseconds.
pub const ANCHORED_RECIPE: &str = "
architecture:
  layout: anchored
  trunk: {kind: compact, widths: [4, 4, 4, 4], depths: [0, 0, 0, 0]}
  memory: 4
  refinements: 0
  decoder: {width: 8, heads: 1, hidden: 8, layers: 1}
  size: 64
steps: 2
batch: 1
crop: 64
validation: {times: 1, pictures: 1}
";

/// The same in the flat layout.
pub const FLAT_RECIPE: &str = "
architecture:
  layout: flat
  trunk: {kind: compact, widths: [4, 4, 4, 4], depths: [0, 0, 0, 0]}
  transformer: {width: 8, heads: 1, hidden: 8, layers: 1}
  encoder_layers: 0
  bins: 16
  instances: 2
  size: 64
  longest: 64
steps: 2
batch: 1
augment: {short: [64, 64], long: 64}
validation: {times: 1, pictures: 1}
";

/// Clicks on three images, as words and as objects.
pub const CLICKS: &str = "image,x,y,text\na.png,30,20,OPEN\nb.png,20,20,SHOP\nc.png,40,20,EXIT\n";

impl TestDirectory {
    /// Holds `anchored.yaml`, `flat.yaml`, and three blank images labelled by `words.csv` and `objects.csv`.
    pub fn with_recipes() -> Self {
        let directory = Self::new();
        directory.write("anchored.yaml", ANCHORED_RECIPE);
        directory.write("flat.yaml", FLAT_RECIPE);
        directory.write("words.csv", CLICKS);
        directory.write("objects.csv", &CLICKS.replace("text", "label"));
        for name in ["a.png", "b.png", "c.png"] {
            directory.write_blank_image(name);
        }
        directory
    }

    pub fn open_model(&self, name: &str) -> ModelFile {
        ModelFile::open(&self.path(name)).unwrap()
    }
}

impl CommandOutput {
    /// Asserts that training reached its end. A network that trains for a few steps ends with a score near zero.
    #[track_caller]
    pub fn assert_trained(self) -> Self {
        let is_near_zero = self.status == Some(1) && self.stderr.contains("is near zero");
        assert!(self.status == Some(0) || is_near_zero, "{:?}: {}", self.status, self.stderr);
        self
    }
}
