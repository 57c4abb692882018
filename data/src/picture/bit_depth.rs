//! Reducing 16-bit samples to 8 bits. Cameras and scanners store 10, 12 or 14 significant bits in them.

use std::ops::RangeInclusive;

/// A range that spans less than this fraction of its bit depth is stretched to full contrast.
const MIN_CONTRAST: f32 = 1.0 / 8.0;

/// Scales interleaved samples by the bit depth that they use. The last of 2 or 4 `channels` is alpha.
pub(super) fn reduce_to_8_bits(samples: &[u16], channels: usize) -> Vec<u8> {
    let color_channels = if channels.is_multiple_of(2) { channels - 1 } else { channels };
    let pixels = samples.chunks_exact(channels);
    let color_table = build_lookup_table(find_range(pixels.clone().flat_map(|pixel| &pixel[..color_channels])));
    let max_alpha = pixels.clone().flat_map(|pixel| &pixel[color_channels..]).max();
    let alpha_table = build_lookup_table(0..=max_alpha.copied().unwrap_or(u16::MAX));
    let mut reduced = Vec::with_capacity(samples.len());
    for pixel in pixels {
        let (color, alpha) = pixel.split_at(color_channels);
        reduced.extend(color.iter().map(|&sample| color_table[usize::from(sample)]));
        reduced.extend(alpha.iter().map(|&sample| alpha_table[usize::from(sample)]));
    }
    reduced
}

/// The range of `samples` without a few outliers at each end, such as dead and hot pixels.
fn find_range<'a>(samples: impl Iterator<Item = &'a u16>) -> RangeInclusive<u16> {
    let mut histogram = vec![0_usize; 1 << 16];
    samples.for_each(|&sample| histogram[usize::from(sample)] += 1);
    let sample_count: usize = histogram.iter().sum();
    let outlier_count = (sample_count / 1000).min(32 + sample_count / 100_000);
    let find_value = |rank: usize| {
        let mut count = 0;
        let value = histogram.iter().position(|frequency| {
            count += frequency;
            count > rank
        });
        value.unwrap_or_default() as u16
    };
    find_value(outlier_count)..=find_value(sample_count.saturating_sub(outlier_count + 1))
}

fn build_lookup_table(range: RangeInclusive<u16>) -> Vec<u8> {
    let (min, max) = (f32::from(*range.start()), f32::from(*range.end()));
    let full_scale = f32::from(u16::MAX >> range.end().leading_zeros().min(8));
    let is_narrow = (256.0..MIN_CONTRAST * full_scale).contains(&(max - min));
    let (black, white) = if is_narrow { (min, max) } else { (0.0, full_scale) };
    (0..=u16::MAX).map(|sample| ((f32::from(sample) - black) / (white - black) * 255.0).round() as u8).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bit_depth_gives_the_same_8_bit_samples() {
        let expected = [0, 40, 128, 200, 230, 255];
        for bits in 8..=16 {
            let samples = expected.map(|sample| (u32::from(sample) * ((1 << bits) - 1) + 127) / 255);
            assert_eq!(reduce_to_8_bits(&samples.map(|sample| sample as u16), 3), expected, "{bits}");
        }
    }

    #[test]
    fn hot_pixels_and_opaque_alpha_do_not_change_the_bit_depth() {
        let mut samples = [0, u16::MAX, 4095, u16::MAX].repeat(5000);
        samples[100] = u16::MAX;
        assert_eq!(reduce_to_8_bits(&samples, 2)[..4], [0, 255, 255, 255]);
    }

    #[test]
    fn narrow_range_with_an_offset_is_stretched_but_a_uniform_image_is_not() {
        assert_eq!(reduce_to_8_bits(&[32_768, 33_791], 1), [0, 255]);
        assert_eq!(reduce_to_8_bits(&[0x8080], 1), [128]);
    }
}
