//! RGB bytes on their way to a device.

/// Images of any sizes, and the padded, normalised map that they become.
#[derive(Clone, Debug)]
pub struct ImageBatch<'a> {
    /// Each image's RGB bytes, row by row, and its width.
    pub images: Vec<(&'a [u8], usize)>,
    /// Of the map. Zeros fill it under a smaller image.
    pub height: usize,
    /// Of the map. Zeros fill it to the right of a smaller image.
    pub width: usize,
    /// What is subtracted from each channel.
    pub mean: [f32; 3],
    /// What each channel is then divided by.
    pub std: [f32; 3],
}

impl ImageBatch<'_> {
    /// The shape of the map. Panics if an image does not fit it.
    pub(crate) fn get_shape(&self) -> [usize; 4] {
        for &(bytes, width) in &self.images {
            let fits = width <= self.width && bytes.len() <= 3 * width * self.height;
            assert!(fits && bytes.len().is_multiple_of(3 * width), "an image of whole rows within the map");
        }
        [self.images.len(), self.height, self.width, 3]
    }

    pub(crate) fn get_scales(&self) -> [f32; 3] {
        self.std.map(f32::recip)
    }

    /// The values of the map.
    pub(crate) fn normalise(&self) -> Vec<f32> {
        let scales = self.get_scales();
        let mut values = vec![0.0; self.get_shape().iter().product()];
        let maps = values.as_chunks_mut::<3>().0.chunks_mut(self.height * self.width);
        for (&(bytes, width), map) in self.images.iter().zip(maps) {
            for (pixels, row) in bytes.as_chunks::<3>().0.chunks(width).zip(map.chunks_mut(self.width)) {
                for (pixel, cell) in pixels.iter().zip(row) {
                    *cell = [0, 1, 2].map(|channel| (f32::from(pixel[channel]) - self.mean[channel]) * scales[channel]);
                }
            }
        }
        values
    }
}
