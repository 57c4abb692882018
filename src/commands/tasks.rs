//! `seqdet tasks`: lists what is registered.

use std::io::{self, Write};

use anyhow::Result;
use comfy_table::{Table, presets};
use seqdet_framework::{ModelFile, task};

pub fn run() -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["task", "rule", "model", "finds"]);
    for task in task::all() {
        table.add_row([
            task.name(),
            &task.rule().to_string(),
            if ModelFile::shipped(task).is_ok_and(|model| model.card.task_index(task).is_ok()) {
                "shipped"
            } else {
                "none"
            },
            task.summary(),
        ]);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    Ok(writeln!(io::stdout(), "{}", table.trim_fmt())?)
}
