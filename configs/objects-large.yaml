# Objects from few images: a small head on frozen DINOv2 features, which are cached for a pool of crops.
architecture:
  layout: anchored
  trunk: {kind: dinov2, weights: facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056}
  memory: 128
  refinements: 1
  decoder: {width: 96, heads: 3, hidden: 192, layers: 1}
  size: 288
  zooms: [0.6, 0.8, 1, 1.25]
  dropout: 0.15
use_shapes: false
steps: 2000
batch: 16
crop: 288
crop_pool: 4000
half_precision: true
optimiser:
  learning_rate: 0.002
  cool_down: 0.9
validation:
  times: 1
  hold_out: 0.1
  pictures: 80
