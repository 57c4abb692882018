//! The two forms in which the matrix product takes its factors.

use std::ops::{Deref, Range};

use super::buffer::Aligned;
use super::simd::{Lanes, Simd, dispatch};

/// Where the rows, or the columns, of a matrix lie in a buffer.
#[derive(Clone)]
pub struct Offsets(Vec<u32>);

impl Offsets {
    /// A single offset, to be spread out with [`by`](Self::by).
    pub fn at(start: usize) -> Self {
        Self(vec![narrow(start)])
    }

    /// `0, stride, 2 * stride, ...`
    pub fn every(count: usize, stride: usize) -> Self {
        Self::at(0).by(count, stride)
    }

    /// Adds an inner axis: each offset becomes `count` of them, `stride` apart.
    pub fn by(self, count: usize, stride: usize) -> Self {
        let mut offsets = Vec::with_capacity(self.len() * count);
        for &start in self.iter() {
            narrow(start as usize + count.saturating_sub(1) * stride);
            offsets.extend((0..count).map(|step| start + (step * stride) as u32));
        }
        Self(offsets)
    }

    pub fn reversed(mut self) -> Self {
        self.0.reverse();
        self
    }
}

fn narrow(offset: usize) -> u32 {
    u32::try_from(offset).expect("a tensor on the CPU has fewer than 2^32 values")
}

impl Deref for Offsets {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0
    }
}

/// A matrix whose entry `(i, j)` is `values[rows[i] + columns[j]]`.
///
/// This covers strided and transposed views, and a map's overlapping patches, without a copy.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub values: &'a [f32],
    pub rows: &'a [u32],
    pub columns: &'a [u32],
}

impl<'a> View<'a> {
    pub fn new(values: &'a [f32], rows: &'a [u32], columns: &'a [u32]) -> Self {
        Self { values, rows, columns }
    }

    pub fn transposed(self) -> Self {
        Self::new(self.values, self.columns, self.rows)
    }
}

/// Vectors across a panel: as many as the registers allow.
#[inline(always)]
pub const fn panel_vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

/// Columns in a panel on this processor.
pub fn panel_width() -> usize {
    fn of<S: Simd>(_: S) -> usize {
        panel_vectors::<S>() * S::LANES
    }
    dispatch!(of())
}

/// A matrix stored as `[panels, rows, panel_width()]`: the order in which the product reads it.
#[derive(Clone, Copy, Debug)]
pub struct Panels<V> {
    pub values: V,
    /// The scale of each column, if `values` holds pairs of 16-bit integers instead.
    pub scales: Option<V>,
    pub rows: usize,
    pub columns: usize,
}

/// Panels that own their values.
pub type Packed = Panels<Aligned>;

impl Packed {
    pub fn new(view: View) -> Self {
        let (rows, columns) = (view.rows.len(), view.columns.len());
        let mut values = Aligned::zeros(rows * columns.next_multiple_of(panel_width()));
        if !values.is_empty() {
            dispatch!(pack(view, &mut values));
        }
        Self { values, scales: None, rows, columns }
    }

    pub fn panels(&self) -> Panels<&[f32]> {
        self.columns(0..self.columns)
    }

    /// Some columns, the first of which starts a panel.
    pub fn columns(&self, columns: Range<usize>) -> Panels<&[f32]> {
        let scales = self.scales.as_ref().map(|scales| &scales[columns.start..]);
        let start = columns.start * if scales.is_some() { self.rows / 2 } else { self.rows };
        Panels { values: &self.values[start..], scales, rows: self.rows, columns: columns.len() }
    }
}

#[inline(always)]
fn pack<S: Simd>(simd: S, view: View, out: &mut [f32]) {
    let width = panel_vectors::<S>() * S::LANES;
    let panels = out.chunks_exact_mut(view.rows.len() * width);
    for (panel, columns) in panels.zip(view.columns.chunks(width)) {
        let adjacent = columns.windows(2).all(|pair| pair[1] == pair[0] + 1);
        for (out, &row) in panel.chunks_exact_mut(width).zip(view.rows) {
            let values = &view.values[row as usize..];
            if adjacent {
                let values = &values[columns[0] as usize..][..columns.len()];
                for at in simd.steps(values.len()) {
                    simd.load(&values[at..]).store(&mut out[at..]);
                }
            } else {
                for (out, &column) in out.iter_mut().zip(columns) {
                    *out = values[column as usize];
                }
            }
        }
    }
}
