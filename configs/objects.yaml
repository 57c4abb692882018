# The shipped object model: any list of classes, from clicks, on an ImageNet backbone.
architecture:
  layout: anchored
  trunk: {kind: mobilenet, weights: timm/mobilenetv4_conv_small.e2400_r224_in1k@331fb803779522b685cf942e15f914fb6741c1eb}
  memory: 96
  refinements: 2
  decoder: {width: 96, heads: 3, hidden: 192, layers: 2}
  size: 256
  zooms: [0.55, 0.8, 1.15, 1.7]
  dropout: 0.2
use_shapes: false
steps: 3000
batch: 16
half_precision: true
optimiser:
  learning_rate: 0.002
  trunk_rate: 0.04
  cool_down: 0.9
validation:
  times: 2
  hold_out: 0.06
  pictures: 120
