//! Drawings, plots and the HTML evaluation report.

mod canvas;
pub mod draw;
mod legend;
pub mod plot;
pub mod report;
