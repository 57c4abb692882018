# SPTS as published: pretraining on Curved Synthetic 150k, MLT-2017, ICDAR 2013, ICDAR 2015 and Total-Text.
# A step has 64 views. With N ranks, set accumulate to 32 / N.
architecture:
  layout: flat
  trunk: {kind: resnet, depth: 50, weights: timm/resnet50.tv_in1k@78f3ecfdb38e06d9b8397f662e7ab8fee96026fa}
  transformer: {width: 256, heads: 8, hidden: 1024, layers: 6}
  encoder_layers: 6
  bins: 1000
  length: 25
  instances: 60
  ascii_only: true
  size: 1000
  longest: 1824
  point: central
  order: random
  dropout: 0.1
  end_weight: 0.01
epochs: 150
batch: 2
accumulate: 32
synthetic: 0
augment:
  views: 2
  crop: 0.5
  turn: 30
  turn_chance: 0.3
  jitter: 0.5
  jitter_chance: 0.5
  short: [640, 896]
  long: 1600
optimiser:
  method: adamw
  learning_rate: 0.0005
  trunk_rate: 0.1
  betas: [0.9, 0.999]
  weight_decay: 0.0001
  clip: 0.1
  warm_up_epochs: 5
  cool_down: 1
  floor: 0.02
validation:
  times: 30
checkpoint_minutes: 20
