//! Any convolution, as the product of the weight with a view of the input's patches.

use std::borrow::Cow;

use super::{Conv, Map};
use crate::cpu::buffer::OutputBuffer;
use crate::cpu::epilogue::EpilogueArgs;
use crate::cpu::gemm::{Target, multiply, try_quantize};
use crate::cpu::packing::{Offsets, Packed, View, panel_width};
use crate::cpu::parallel::{FETCH_COST, VALUE_COST, blocks, map_rows, split, split_rows, sum_partials};

/// Cells whose gradients are packed and summed at a time.
const BLOCK_CELLS: usize = 128;

pub fn prepare(conv: &Conv, weight: &[f32], allows_integers: bool) -> Packed {
    let columns = Offsets::every(conv.output.channels, 1);
    let packed = Packed::new(View::new(weight, &weight_rows(conv), &columns));
    let run_length = conv.kernel_size[1] * conv.input.channels;
    allows_integers.then(|| try_quantize(packed.panels(), run_length)).flatten().unwrap_or(packed)
}

pub fn forward(conv: &Conv, x: &[f32], weight: &Packed, epilogue: EpilogueArgs) -> Vec<f32> {
    let patches = Patches::new(conv, x);
    if conv.output.cells() == 1 {
        return one_row(patches.view(), weight, epilogue);
    }
    let rows = Offsets::every(conv.output.cells(), conv.output.channels);
    // SAFETY: the rows are distinct and cover the output.
    unsafe {
        OutputBuffer::collect(conv.output.len(), |output_buffer| {
            multiply_in_parallel(patches.view(), weight, output_buffer, &rows, epilogue);
        })
    }
}

/// A single row is shared between threads by columns.
fn one_row(left: View, weight: &Packed, epilogue: EpilogueArgs) -> Vec<f32> {
    let width = panel_width();
    let mut out = vec![0.0; weight.columns.next_multiple_of(width)];
    split_rows(&mut out, width, weight.rows * width * FETCH_COST, |panels, out| {
        let first = panels.start * width;
        let [bias, residual] = [epilogue.bias, epilogue.residual].map(|row| row.map(|row| &row[first..]));
        let target = Target {
            epilogue: EpilogueArgs { bias, residual, ..epilogue },
            ..Target::overwrite(OutputBuffer::new(out), &[0])
        };
        multiply(left, weight.columns(first..weight.columns.min(panels.end * width)), target);
    });
    out.truncate(weight.columns);
    out
}

/// With a stride of `s`, the input's cells fall into `s * s` phases. Each phase meets its own subset
/// of the taps, and is a convolution with stride 1 of the output's gradient.
pub fn input_gradient(conv: &Conv, gradient: &[f32], weight: &[f32]) -> Vec<f32> {
    let (input, [rows, columns]) = (conv.input, conv.kernel_size);
    let (stride, padding) = (conv.options.stride, conv.options.padding);
    let margin = (rows.max(columns) - 1).saturating_sub(padding).div_ceil(stride);
    let (gradient, padded) = pad(gradient, conv.output, margin);
    let (inputs, outputs) = (input.channels, padded.channels);
    let phase = |first: usize, side: usize, taps: usize| {
        let first_tap = (first + padding) % stride;
        let taps = taps.saturating_sub(first_tap).div_ceil(stride);
        Phase {
            first,
            cells: (side - first).div_ceil(stride),
            first_tap,
            taps,
            first_source: margin + (first + padding) / stride + 1 - taps,
        }
    };
    let write_phase = |output_buffer: &OutputBuffer, y: Phase, x: Phase| {
        let cells = [y.cells, x.cells];
        let sources = corners(padded, [y.first_source, x.first_source], cells, 1);
        let patch = patch(padded, [y.taps, x.taps]);
        let tap = inputs * outputs;
        let taps = Offsets::at((y.first_tap * columns + x.first_tap) * tap)
            .by(y.taps, stride * columns * tap)
            .by(x.taps, stride * tap)
            .reversed()
            .by(outputs, 1);
        let weight = Packed::new(View::new(weight, &taps, &Offsets::every(inputs, outputs)));
        let patches = View::new(&gradient, &sources, &patch);
        let targets = corners(input, [y.first, x.first], cells, stride);
        // SAFETY: a phase's cells are distinct, and the phases run one after another.
        unsafe { multiply_in_parallel(patches, &weight, output_buffer, &targets, EpilogueArgs::default()) };
    };
    // SAFETY: every cell of the input is in one phase.
    unsafe {
        OutputBuffer::collect(input.len(), |output_buffer| {
            for y in 0..stride.min(input.height) {
                for x in 0..stride.min(input.width) {
                    let (y, x) = (phase(y, input.height, rows), phase(x, input.width, columns));
                    write_phase(output_buffer, y, x);
                }
            }
        })
    }
}

/// Along one axis, every `stride`th cell of the input and the taps that reach those cells.
struct Phase {
    first: usize,
    cells: usize,
    first_tap: usize,
    taps: usize,
    /// The first cell of the padded gradient that `first` contributed to.
    first_source: usize,
}

pub fn weight_gradient(conv: &Conv, gradient: &[f32], x: &[f32]) -> Vec<f32> {
    let (cells, outputs) = (conv.output.cells(), conv.output.channels);
    let (patches, targets) = (Patches::new(conv, x), weight_rows(conv));
    let (rows, columns) = (Offsets::every(cells, outputs), Offsets::every(outputs, 1));
    let len = targets.len() * outputs;
    sum_partials(split(cells, len, |cells| {
        let mut sums = vec![0.0; len];
        for block in blocks(cells, BLOCK_CELLS) {
            let gradient = Packed::new(View::new(gradient, &rows[block.clone()], &columns));
            let patches = View::new(&patches.values, &patches.patch, &patches.corners[block]);
            let target = Target::add(OutputBuffer::new(&mut sums), &targets);
            multiply(patches, gradient.panels(), target);
        }
        sums
    }))
}

/// # Safety
/// The rows that start at `rows` must not overlap, and nothing else may use them meanwhile.
unsafe fn multiply_in_parallel(
    left: View,
    right: &Packed,
    output_buffer: &OutputBuffer,
    rows: &[u32],
    epilogue: EpilogueArgs,
) {
    split(rows.len(), right.rows * right.columns, |run| {
        let left = View::new(left.values, &left.rows[run.clone()], left.columns);
        // SAFETY: each thread has its own rows.
        let target = Target::overwrite(unsafe { output_buffer.alias() }, &rows[run]);
        multiply(left, right.panels(), Target { epilogue, ..target });
    });
}

/// The input as a matrix with a row for each output cell and a column for each row of the weight.
struct Patches<'a> {
    values: Cow<'a, [f32]>,
    corners: Offsets,
    patch: Offsets,
}

impl<'a> Patches<'a> {
    fn new(conv: &Conv, x: &'a [f32]) -> Self {
        let (values, padded) = pad(x, conv.input, conv.options.padding);
        let cells = [conv.output.height, conv.output.width];
        Self {
            values,
            corners: corners(padded, [0, 0], cells, conv.options.stride),
            patch: patch(padded, conv.kernel_size),
        }
    }

    fn view(&self) -> View<'_> {
        View::new(&self.values, &self.corners, &self.patch)
    }
}

fn weight_rows(conv: &Conv) -> Offsets {
    let rows = conv.kernel_size[0] * conv.kernel_size[1] * conv.input.channels;
    Offsets::every(rows, conv.output.channels)
}

/// A grid of cells in every image, `stride` apart. Pairs are `[down, across]`.
fn corners(map: Map, first: [usize; 2], cells: [usize; 2], stride: usize) -> Offsets {
    let line = map.width * map.channels;
    Offsets::at(first[0] * line + first[1] * map.channels)
        .by(map.images, map.height * line)
        .by(cells[0], stride * line)
        .by(cells[1], stride * map.channels)
}

/// The values of a patch, from its corner.
fn patch(map: Map, [rows, columns]: [usize; 2]) -> Offsets {
    Offsets::every(rows, map.width * map.channels).by(columns * map.channels, 1)
}

/// Surrounds each image with zeros.
fn pad(values: &[f32], map: Map, margin: usize) -> (Cow<'_, [f32]>, Map) {
    if margin == 0 {
        return (Cow::Borrowed(values), map);
    }
    let padded = Map { height: map.height + 2 * margin, width: map.width + 2 * margin, ..map };
    let (line, wide) = (map.width * map.channels, padded.width * map.channels);
    let shape = [map.images * padded.height, wide];
    let out = map_rows(shape, wide * VALUE_COST, |rows, out| {
        for (row, out) in rows.zip(out.chunks_exact_mut(wide)) {
            let (image, y) = (row / padded.height, row % padded.height);
            if (margin..margin + map.height).contains(&y) {
                let source = &values[(image * map.height + y - margin) * line..][..line];
                out[margin * map.channels..][..line].copy_from_slice(source);
            }
        }
    });
    (Cow::Owned(out), padded)
}
