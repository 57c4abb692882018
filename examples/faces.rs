//! A task with keypoints, an attribute and a metric of its own. `docs/extending.md` shows its labels.
//!
//! ```text
//! cargo run --release --example faces -- train --task face --data faces.jsonl --set mirror=true --out face-run
//! ```

use seqdet::data::score::{Metric, Options, Rule};
use seqdet::task::{self, Content, Location, TargetEncoder};
use seqdet::{Instance, Point, register_task};

/// How far a keypoint may be from its label, as a fraction of the face's size.
const MAX_ERROR: f64 = 0.2;

struct Face;

register_task!(Face);

impl TargetEncoder for Face {
    fn name(&self) -> &'static str {
        "face"
    }

    fn summary(&self) -> &'static str {
        "Faces, each with its eyes, its nose and the state of its mouth"
    }

    fn location(&self) -> Location {
        Location::Point
    }

    fn content(&self) -> Content {
        Content::Class
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["mouth"]
    }

    fn keypoints(&self) -> &'static [&'static str] {
        &["left_eye", "right_eye", "nose"]
    }

    fn mirror_pairs(&self) -> &'static [[&'static str; 2]] {
        &[["left_eye", "right_eye"]]
    }

    fn encode(&self, face: &Instance) -> Option<Vec<Point>> {
        face.location().map(|point| vec![point])
    }

    fn decode(&self, points: &[Point], face: &mut Instance) {
        face.point = Some(points[0]);
    }

    fn rule(&self) -> Rule {
        Rule::Custom(&AllKeypoints)
    }

    fn shipped(&self) -> Option<&'static [u8]> {
        task::find("voc-point").ok()?.shipped()
    }
}

/// Average precision, where a face is correct if its attributes and all of its keypoints are.
struct AllKeypoints;

impl Metric for AllKeypoints {
    fn name(&self) -> &'static str {
        "keypoints"
    }

    fn find_missing(&self, face: &Instance) -> Option<&'static str> {
        face.keypoints.is_empty().then_some("keypoints")
    }

    fn compute_similarity(&self, label: &Instance, face: &Instance, _: Options) -> Option<f64> {
        let mut error = label.location()?.distance(face.location()?) / 2.0;
        for (name, expected) in &label.keypoints {
            let found = face.keypoints.get(name).filter(|found| found.is_some() == expected.is_some())?;
            error = error.max(expected.zip(*found).map_or(0.0, |(expected, found)| expected.distance(found)));
        }
        (label.attributes == face.attributes && error <= MAX_ERROR * label.size().unwrap_or(64.0)).then_some(-error)
    }

    fn is_ranked(&self) -> bool {
        true
    }
}

fn main() -> std::process::ExitCode {
    seqdet::main()
}
