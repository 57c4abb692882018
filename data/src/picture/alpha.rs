//! Compositing transparency on a background that contrasts with all that borders it.

use image::{Pixel, RgbImage, Rgba, RgbaImage};

/// A difference in luma that is enough for reading.
const SUFFICIENT_CONTRAST: u8 = 100;
/// The candidate grey levels, in order of preference.
const BACKGROUNDS: [u8; 7] = [255, 0, 128, 160, 96, 192, 64];

/// Composites `image` on white, black or grey.
pub(super) fn composite(image: &RgbaImage) -> RgbImage {
    let background = u32::from(choose_background(image));
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image[(x, y)].0.map(u32::from);
        [red, green, blue].map(|sample| ((sample * alpha + background * (255 - alpha) + 127) / 255) as u8).into()
    })
}

/// Only the corners and curves of the alpha channel count: text has many, and an opaque panel has four. Dark and
/// light ones together select grey, on which both are legible.
fn choose_background(image: &RgbaImage) -> u8 {
    let mut corner_histogram = [0_u64; 256];
    let rows = image.as_raw().as_chunks::<4>().0.chunks_exact(image.width() as usize);
    for (upper, lower) in rows.clone().zip(rows.skip(1)) {
        for (&[a, b], &[c, d]) in upper.array_windows().zip(lower.array_windows()) {
            // The mixed second derivative of alpha, which is zero along straight edges.
            let weight = (u16::from(a[3]) + u16::from(d[3])).abs_diff(u16::from(b[3]) + u16::from(c[3]));
            if weight > 0 {
                let most_opaque =
                    [b, c, d].into_iter().fold(a, |best, pixel| if pixel[3] > best[3] { pixel } else { best });
                corner_histogram[usize::from(Rgba(most_opaque).to_luma()[0])] += u64::from(weight);
            }
        }
    }
    let compute_cost = |background: &u8| -> u64 {
        let deficit = |luma: u8| u64::from(SUFFICIENT_CONTRAST.saturating_sub(luma.abs_diff(*background)));
        (0..=255).zip(corner_histogram).map(|(luma, weight)| weight * deficit(luma).pow(3)).sum()
    };
    BACKGROUNDS.into_iter().min_by_key(compute_cost).unwrap_or(u8::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stroke at x = 2 on transparency that hides `ink`, with an opaque panel from x = 10.
    fn make_image(ink: u8, panel: Option<u8>) -> RgbaImage {
        RgbaImage::from_fn(200, 50, |x, y| match panel {
            Some(luma) if (10..190).contains(&x) && (5..45).contains(&y) => Rgba([luma, luma, luma, 255]),
            _ => Rgba([ink, ink, ink, if x == 2 && (1..5).contains(&y) { 255 } else { 0 }]),
        })
    }

    #[test]
    fn black_ink_is_composited_on_white_and_white_ink_on_black() {
        for ink in [0, 255] {
            assert_eq!(composite(&make_image(ink, None))[(0, 0)].0, [255 - ink; 3]);
        }
    }

    #[test]
    fn ink_stays_legible_beside_an_opaque_panel_of_any_luma() {
        for ink in (0..=255).step_by(51) {
            for panel in (0..=255).step_by(51) {
                let image = composite(&make_image(ink, Some(panel)));
                assert!(image[(2, 1)][0].abs_diff(image[(3, 1)][0]) >= 60, "{ink} beside {panel}");
            }
        }
    }
}
