//! The decoder's view of the image: a disc of cells around each cursor.
//!
//! Positions here are in cells: cell `(x, y)` has its centre at the whole numbers `x` and `y`.

use std::sync::LazyLock;

use burn::prelude::Tensor;
use seqdet_data::{Affine, Point, Vec2};
use seqdet_kernels::{Epilogue, Ops, WindowInputs, WindowOutputs, WindowRows};

use crate::Error;
use crate::nn::{CrossAttention, Init, Linear, Role, Scope};
use crate::weights::{make_contiguous, upload};

/// How far, in cells, a cursor sees and so can move in one step.
pub const RADIUS: i32 = 6;

/// The cells of a window, from its centre.
pub static OFFSETS: LazyLock<Vec<Vec2>> = LazyLock::new(|| {
    let square = (-RADIUS..=RADIUS).flat_map(|y| (-RADIUS..=RADIUS).map(move |x| Vec2::new(x.into(), y.into())));
    square.filter(|offset| offset.hypot() <= RADIUS.into()).collect()
});

/// From positions in cells to the pixels that the map was made from.
pub fn cells_to_pixels(cell: usize) -> Affine {
    Affine::scale(cell as f64) * Affine::translate((0.5, 0.5))
}

/// Where a pointer points, from the window's centre: the centre of mass around its heaviest cell, and that mass.
pub fn locate_pointer(weights: &[f32]) -> (Vec2, f64) {
    let heaviest = OFFSETS[crate::decoding::greedy(weights, [0..weights.len(), 0..0])];
    let near = OFFSETS.iter().zip(weights).filter(|(offset, _)| (**offset - heaviest).hypot2() < 2.5);
    let (sum, mass) = near.fold((Vec2::ZERO, 0.0), |(sum, mass), (&offset, &weight)| {
        (sum + offset * f64::from(weight), mass + f64::from(weight))
    });
    (sum / mass, mass)
}

/// Which row of the memory holds each cell of one map.
#[derive(Clone, Debug)]
pub struct Grid {
    /// Cells across.
    pub column_count: usize,
    /// Row by row. Row 0 of the memory stands for all that is outside the map or was not computed.
    pub rows: Vec<u32>,
}

impl Grid {
    fn inside(&self, position: Point) -> Option<u32> {
        let (cell, lines) = (position.round(), self.rows.len() / self.column_count);
        let is_inside = (0.0..self.column_count as f64).contains(&cell.x) && (0.0..lines as f64).contains(&cell.y);
        is_inside.then(|| self.rows[cell.y as usize * self.column_count + cell.x as usize])
    }

    /// The memory row of the cell nearest to `position`.
    pub fn get_row(&self, position: Point) -> u32 {
        self.inside(position).unwrap_or(0)
    }

    /// The memory rows of the window around that cell.
    pub fn list_window(&self, position: Point) -> impl Iterator<Item = u32> {
        let centre = position.round();
        OFFSETS.iter().map(move |&offset| self.get_row(centre + offset))
    }

    /// Whether that cell is in the map, and was not computed.
    pub fn is_skipped(&self, position: Point) -> bool {
        self.inside(position) == Some(0)
    }
}

/// The features of some maps: the levels of a pyramid, or the crops of a batch.
pub struct Memory<B: Ops> {
    /// `[1 + cells, channels]`.
    pub features: Tensor<B, 2>,
    /// One for each map.
    pub grids: Vec<Grid>,
}

/// The windows of the rows being decoded.
pub struct Windows<B: Ops> {
    /// The features of a [`Memory`].
    pub memory: Tensor<B, 2>,
    pub rows: WindowRows<B>,
    /// Each layer's weights, `[rows × heads, window]`.
    pub weights: Vec<Tensor<B, 2>>,
}

/// Attention to a window. The memory serves as keys and values unprojected, so unread cells cost nothing.
#[derive(Clone, Debug)]
pub struct WindowAttention<B: Ops> {
    query: Linear<B>,
    /// Each head's liking for each cell of the window, whatever is in it.
    steer: Linear<B>,
    /// The same liking before the query has a say: at first, for what is near.
    nearness: Tensor<B, 2>,
    output: Linear<B>,
    /// Tells the stream where each head found what it found.
    whereabouts: Linear<B>,
    offsets: Tensor<B, 2>,
}

impl<B: Ops> WindowAttention<B> {
    pub fn new(scope: Scope<B>, width: usize, heads: usize, channels: usize) -> Result<Self, Error> {
        let cells = OFFSETS.len();
        let offsets = OFFSETS.iter().flat_map(|offset| [offset.x as f32 / 2.0, offset.y as f32 / 2.0]).collect();
        let gaussian = OFFSETS.iter().map(|offset| -offset.hypot2() as f32 / 12.5).collect();
        let nearness = scope.tensor("nearness", [heads, 1], Init::Constant(1.0), Role::NoDecay)?
            * upload(gaussian, [1, cells], scope.device());
        Ok(Self {
            query: Linear::new(scope.push_prefix("query"), width, heads * channels)?,
            steer: Linear::new(scope.push_prefix("steer"), width, heads * cells)?,
            nearness: make_contiguous(nearness).reshape([1, heads * cells]),
            output: Linear::new(scope.push_prefix("output"), heads * channels, width)?,
            whereabouts: Linear::new_head(scope.push_prefix("whereabouts"), heads * 2, width, 0.0)?,
            offsets: upload(offsets, [cells, 2], scope.device()),
        })
    }
}

impl<B: Ops> CrossAttention<B> for WindowAttention<B> {
    type Context<'a> = Windows<B>;

    fn forward(&self, _: usize, x: Tensor<B, 2>, residual: Tensor<B, 2>, windows: &mut Windows<B>) -> Tensor<B, 2> {
        let [queries, query_bias] = Linear::forward_group([(&self.query, x.clone()), (&self.steer, x)]);
        let WindowOutputs { weights, values, positions } = B::window_attention(WindowInputs {
            queries,
            query_bias,
            shared_bias: self.nearness.clone(),
            offsets: self.offsets.clone(),
            memory: windows.memory.clone(),
            windows: &windows.rows,
        });
        windows.weights.push(weights);
        let x = self.output.forward_fused(values, Epilogue::Add(residual));
        self.whereabouts.forward_fused(positions, Epilogue::Add(x))
    }
}
