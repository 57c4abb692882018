# A small flat model that learns plain synthetic words from points, in minutes on a CPU.
# Give it the shipped model's backbone with --init.
architecture:
  layout: flat
  trunk: {kind: compact, widths: [48, 96, 128, 128], depths: [1, 3, 2, 2]}
  frozen_trunk: true
  centred: true
  stride: 8
  transformer: {width: 96, heads: 3, hidden: 256, layers: 2}
  encoder_layers: 0
  relative: true
  bins: 40
  length: 5
  instances: 12
  ascii_only: true
  size: 160
  longest: 160
  order: top-down
  dropout: 0
  end_weight: 1
steps: 1500
batch: 8
crop: 160
augment: {short: [160, 160], long: 160}
use_shapes: false
synth:
  plain: true
optimiser:
  learning_rate: 0.003
validation:
  pictures: 100
