# SPTS as published: fine-tuning on Total-Text. Give the pretrained model with --init.
# A step has 64 views. With N ranks, set accumulate to 32 / N.
architecture:
  layout: flat
  ascii_only: true
epochs: 200
batch: 2
accumulate: 32
synthetic: 0
optimiser:
  method: adamw
  learning_rate: 0.00001
  trunk_rate: 0.1
  betas: [0.9, 0.999]
  weight_decay: 0.0001
  clip: 0.1
  warm_up: 0
  cool_down: 0
validation:
  times: 20
  word_spotting: true
checkpoint_minutes: 20
