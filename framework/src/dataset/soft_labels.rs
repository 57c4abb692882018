//! Dense class probabilities from a teacher model, for knowledge distillation (Hinton et al., 2015).

use seqdet_data::{Affine, Point};

/// Divides the logits of the teacher and of the student before their softmax.
pub const DISTILLATION_TEMPERATURE: f32 = 2.0;

/// The probability of each class in each cell of an image.
#[derive(Clone, Debug)]
pub struct ClassMap {
    /// `[rows, columns, classes]`.
    pub probabilities: Vec<f32>,
    /// Rows, columns and classes.
    pub shape: [usize; 3],
    /// From the image's pixels to cells, whose centres are at whole numbers.
    pub to_cells: Affine,
}

impl ClassMap {
    /// Adds the bilinear interpolation at `point`, in the image's pixels, to `sum`. Outside the image it adds nothing.
    pub fn add_probabilities(&self, point: Point, sum: &mut [f32]) {
        let [row_count, column_count, class_count] = self.shape;
        let position = self.to_cells * point;
        let list_neighbors = |position: f64, count: usize| {
            let fraction = (position - position.floor()) as f32;
            let neighbors = [(position.floor(), 1.0 - fraction), (position.floor() + 1.0, fraction)];
            let is_inside = (-0.5..count as f64 - 0.5).contains(&position);
            neighbors.map(|(index, weight)| ((index as usize).min(count - 1), weight * f32::from(is_inside)))
        };
        for (row, row_weight) in list_neighbors(position.y, row_count) {
            for (column, column_weight) in list_neighbors(position.x, column_count) {
                let cell = &self.probabilities[(row * column_count + column) * class_count..][..class_count];
                sum.iter_mut().zip(cell).for_each(|(sum, value)| *sum += row_weight * column_weight * value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probabilities_are_interpolated_inside_the_image_and_zero_outside() {
        let to_cells = Affine::scale(0.1).then_translate((-0.5, -0.5).into());
        let map = ClassMap { probabilities: vec![1.0, 0.0, 0.0, 1.0], shape: [1, 2, 2], to_cells };
        for (x, expected) in [(1.0, [1.0, 0.0]), (10.0, [0.5, 0.5]), (19.0, [0.0, 1.0]), (21.0, [0.0, 0.0])] {
            let mut sum = [0.0; 2];
            map.add_probabilities(Point::new(x, 5.0), &mut sum);
            assert_eq!(sum, expected, "x = {x}");
        }
    }
}
