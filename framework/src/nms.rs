//! Non-maximum suppression (NMS).

/// Greedy NMS: of all indices in `order` of preference, those that overlap none that was kept before them.
pub fn suppress_non_maxima<'a>(mut order: Vec<usize>, get_overlaps: impl Fn(usize) -> &'a [usize]) -> Vec<usize> {
    let mut is_kept = vec![false; order.len()];
    order.retain(|&index| {
        is_kept[index] = !get_overlaps(index).iter().any(|&other| is_kept[other]);
        is_kept[index]
    });
    order
}
