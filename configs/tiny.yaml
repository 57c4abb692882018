# A toy that learns plain synthetic words from nothing in minutes.
architecture:
  layout: anchored
  trunk: {kind: compact, widths: [24, 48, 48, 48], depths: [1, 1, 1, 0]}
  memory: 48
  refinements: 1
  decoder: {width: 64, heads: 2, hidden: 128, layers: 2}
steps: 1500
batch: 8
crop: 128
synth:
  plain: true
optimiser:
  learning_rate: 0.005
