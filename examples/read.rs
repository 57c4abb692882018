//! Prints the words in a picture: `cargo run --release --example read -- examples/sign.jpg`.

use std::io::{Write, stdout};

use seqdet::{DetectOptions, Detector, Device, ModelFile, data, task};

fn main() -> anyhow::Result<()> {
    let path = std::env::args_os().nth(1).ok_or_else(|| anyhow::anyhow!("name a picture"))?;
    let task = task::find("spts")?;
    let detector = Detector::new(task, &ModelFile::shipped(task)?, Device::Auto)?;
    for word in detector.detect(&data::picture::open(path.as_ref())?, &DetectOptions::default()) {
        writeln!(stdout(), "{} at {:.0}", word.name(), word.point.unwrap_or_default())?;
    }
    Ok(())
}
