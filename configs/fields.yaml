# Fine-tunes the text model for `kie`. Synthetic words have no field, so every crop is a labelled one.
steps: 900
synthetic: 0
alignments: 0
optimiser:
  learning_rate: 0.0015
validation:
  times: 1
  pictures: 15
