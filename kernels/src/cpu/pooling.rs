//! Operations between a map and one of half its height and width.

use super::buffer::ContiguousTensor;
use super::parallel::{VALUE_COST, map_rows};
use super::simd::{Lanes, Simd, accumulate, dispatch};

/// The shape of the half-size map.
pub fn halve_shape([images, height, width, channels]: [usize; 4]) -> [usize; 4] {
    [images, height.div_ceil(2), width.div_ceil(2), channels]
}

/// Builds a map from zeros, calling `job` with each cell's image, row, column and channels.
fn map_cells(shape: [usize; 4], job: impl Fn([usize; 3], &mut [f32]) + Sync) -> ContiguousTensor {
    let [images, height, width, channels] = shape;
    let len = width * channels;
    let values = map_rows([images * height, len], len * VALUE_COST, |lines, out| {
        for (line, out) in lines.zip(out.chunks_exact_mut(len)) {
            let (image, y) = (line / height, line % height);
            for (x, out) in out.chunks_exact_mut(channels).enumerate() {
                job([image, y, x], out);
            }
        }
    });
    ContiguousTensor::new(values, &shape)
}

/// The offset of a cell.
fn offset([_, height, width, channels]: [usize; 4], [image, y, x]: [usize; 3]) -> usize {
    ((image * height + y) * width + x) * channels
}

/// The offsets of the 2×2 cells under a coarse cell, with `before` more rows above and columns left.
fn list_window_offsets(fine: [usize; 4], [image, y, x]: [usize; 3], before: usize) -> impl Iterator<Item = usize> {
    let window = move |at: usize, side: usize| (2 * at).saturating_sub(before)..side.min(2 * at + 2);
    window(y, fine[1]).flat_map(move |y| window(x, fine[2]).map(move |x| offset(fine, [image, y, x])))
}

pub fn upsample_add(fine: &ContiguousTensor, coarse: &ContiguousTensor) -> ContiguousTensor {
    let shape = fine.dims();
    assert_eq!(coarse.dims(), halve_shape(shape), "the coarse map's shape");
    let (fine, coarse) = (&fine[..], &coarse[..]);
    map_cells(shape, |[image, y, x], out| {
        out.copy_from_slice(&fine[offset(shape, [image, y, x])..][..out.len()]);
        accumulate(out, &coarse[offset(halve_shape(shape), [image, y / 2, x / 2])..]);
    })
}

/// The gradient of [`upsample_add`]'s coarse map.
pub fn coarse_gradient(gradient: &ContiguousTensor) -> ContiguousTensor {
    let (shape, gradient) = (gradient.dims(), &gradient[..]);
    map_cells(halve_shape(shape), |cell, out| {
        list_window_offsets(shape, cell, 0).for_each(|at| accumulate(out, &gradient[at..]));
    })
}

pub fn max_pool(x: &ContiguousTensor) -> ContiguousTensor {
    #[inline(always)]
    fn update_maxima<S: Simd>(simd: S, maxima: &mut [f32], values: &[f32]) {
        for c in simd.steps(maxima.len()) {
            let maximum = simd.load(&maxima[c..]).max(simd.load(&values[c..]));
            maximum.store(&mut maxima[c..]);
        }
    }
    let (shape, x) = (x.dims(), &x[..]);
    map_cells(halve_shape(shape), |cell, out| {
        out.fill(f32::NEG_INFINITY);
        list_window_offsets(shape, cell, 1).for_each(|at| dispatch!(update_maxima(out, &x[at..])));
    })
}

/// Each output's gradient goes to the first cell that reached its maximum.
pub fn max_pool_gradient(x: &ContiguousTensor, output: &ContiguousTensor, gradient: &[f32]) -> ContiguousTensor {
    let (shape, [_, height, width, channels]) = (x.dims(), output.dims());
    let (values, mut sums, mut sources) = (&x[..], vec![0.0; x.len()], Vec::new());
    let cells = output.chunks_exact(channels).zip(gradient.chunks_exact(channels));
    for (index, (maxima, gradient)) in cells.enumerate() {
        let cell = [index / width / height, index / width % height, index % width];
        sources.clear();
        sources.extend(list_window_offsets(shape, cell, 1));
        for (c, (&maximum, gradient)) in maxima.iter().zip(gradient).enumerate() {
            if let Some(at) = sources.iter().find(|&at| values[at + c] == maximum) {
                sums[at + c] += gradient;
            }
        }
    }
    x.with(sums)
}
