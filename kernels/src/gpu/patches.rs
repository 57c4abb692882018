//! The implicit im2col matrix of a map: a row for each cell that a filter visits, and a column for each tap and channel.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use crate::ConvOptions;

/// The shapes of an im2col matrix, on the host.
#[derive(Clone, Copy)]
pub struct PatchShape {
    /// Of the map that is read.
    pub map: [usize; 4],
    /// Of the map whose cells are the rows.
    pub grid: [usize; 4],
    pub filter_width: usize,
    pub options: ConvOptions,
    /// Whether `map` is the convolution's output and `grid` its input, as in the input's gradient.
    pub is_adjoint: bool,
}

impl PatchShape {
    pub fn to_argument<R: Runtime>(self) -> PatchesLaunch<R> {
        let [_, height, width, channel_count] = self.map;
        let ConvOptions { stride, padding } = self.options;
        PatchesLaunch::new(
            height as i32,
            width as i32,
            channel_count,
            channel_count,
            self.grid[1],
            self.grid[2],
            self.filter_width,
            stride as i32,
            padding as i32,
            self.is_adjoint.then_some(stride as i32),
        )
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct Patches {
    height: i32,
    width: i32,
    pub channel_count: usize,
    pub channel_divisor: FastDivmod<usize>,
    grid_height: FastDivmod<usize>,
    grid_width: FastDivmod<usize>,
    filter_width: FastDivmod<usize>,
    stride: i32,
    padding: i32,
    /// The stride of an adjoint matrix, which is a divisor.
    #[cube(comptime)]
    adjoint_stride: Option<i32>,
}

#[cube]
impl Patches {
    /// The index in the map of the matrix's entry at `cell` and `column`, and whether that entry is not padding.
    pub fn locate(&self, cell: usize, column: usize) -> (usize, bool) {
        let (line, cell_x) = self.grid_width.div_mod(cell);
        let (image, cell_y) = self.grid_height.div_mod(line);
        let (tap, channel) = self.channel_divisor.div_mod(column);
        let (tap_y, tap_x) = self.filter_width.div_mod(tap);
        let (y, has_row) = self.locate_on_axis(cell_y as i32, tap_y as i32, self.height);
        let (x, has_column) = self.locate_on_axis(cell_x as i32, tap_x as i32, self.width);
        let source_cell = (image as i32 * self.height + y) * self.width + x;
        (source_cell as usize * self.channel_count + channel, has_row && has_column)
    }

    fn locate_on_axis(&self, cell: i32, tap: i32, side: i32) -> (i32, bool) {
        if comptime![self.adjoint_stride.is_some()] {
            let stride = comptime![self.adjoint_stride.unwrap_or(1)];
            let position = cell + self.padding - tap;
            (position / stride, position >= 0 && position % stride == 0 && position < side * stride)
        } else {
            let position = cell * self.stride + tap - self.padding;
            (position, position >= 0 && position < side)
        }
    }
}

/// `values[index]`, where `index` counts scalars, or zeros without a load past the array if not `is_valid`.
#[cube]
pub fn read_or_zero<N: Size>(values: &Array<Vector<f32, N>>, index: usize, is_valid: bool) -> Vector<f32, N> {
    select(is_valid, values[select(is_valid, index / values.vector_size(), 0)], Vector::new(0.0))
}
