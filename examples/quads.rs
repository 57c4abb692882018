//! A task of its own, words as quadrilaterals, with the whole command line:
//!
//! ```text
//! cargo run --release --example quads -- train --task quad --out quad-run --max-minutes 3
//! cargo run --release --example quads -- run --task quad --model quad-run/model.safetensors examples/sign.jpg
//! ```

use seqdet::data::geometry;
use seqdet::data::score::Rule;
use seqdet::task::{self, Location, TargetEncoder};
use seqdet::{Instance, Point, register_task};

struct Quad;

register_task!(Quad);

impl TargetEncoder for Quad {
    fn name(&self) -> &'static str {
        "quad"
    }

    fn summary(&self) -> &'static str {
        "Words, each as four corners and its text"
    }

    fn location(&self) -> Location {
        Location::Shape(4)
    }

    fn encode(&self, instance: &Instance) -> Option<Vec<Point>> {
        let (top, bottom) = geometry::edges(&instance.outline()?);
        Some(vec![*top.first()?, *top.last()?, *bottom.last()?, *bottom.first()?])
    }

    fn decode(&self, points: &[Point], instance: &mut Instance) {
        instance.polygon = points.to_vec();
        instance.point = Some(geometry::central_point(points));
    }

    fn rule(&self) -> Rule {
        Rule::Polygon
    }

    /// Training starts from the model that reads text already, and teaches it the corners.
    fn shipped(&self) -> Option<&'static [u8]> {
        task::find("spts").ok()?.shipped()
    }
}

fn main() -> std::process::ExitCode {
    seqdet::main()
}

#[test]
fn the_task_conforms() {
    assert_eq!(seqdet::framework::conformance::check(&Quad), Ok(()));
}
