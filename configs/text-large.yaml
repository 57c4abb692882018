# The teacher that scripts/gpu/train.py trains on the crops of text.yaml, and distils into that model.
architecture:
  layout: anchored
  trunk: {kind: compact, widths: [64, 160, 256, 256], depths: [2, 5, 6, 3]}
  memory: 160
  refinements: 3
  decoder: {width: 256, heads: 4, hidden: 768, layers: 3}
also_tasks: [spts, npts, spts-rect, spts-bezier, hts]
optimiser:
  learning_rate: 0.004
