//! The rotation of pairs of channels, as in RoPE.

/// [`Ops::rotate_pairs`](crate::Ops::rotate_pairs), or its adjoint, which maps a gradient back.
pub fn rotate_pairs(x: &[f32], rotations: &[f32], is_adjoint: bool) -> Vec<f32> {
    assert_eq!(2 * rotations.len(), 3 * x.len(), "a rotation for each pair");
    let rotate = |(&[first, second], &[cosine, sine, shift]): (&[f32; 2], &[f32; 3])| {
        let [first, sine] = if is_adjoint { [first, -sine] } else { [first + shift, sine] };
        [first * cosine - second * sine, second * cosine + first * sine]
    };
    Vec::from_iter(x.as_chunks().0.iter().zip(rotations.as_chunks().0).map(rotate)).into_flattened()
}
