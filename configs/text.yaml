# The default text model. scripts/train-models.sh gives it its fonts, corpus and images.
architecture:
  layout: anchored
  trunk: {kind: compact, widths: [48, 96, 128, 128], depths: [1, 4, 4, 2]}
  memory: 96
  refinements: 3
  decoder: {width: 128, heads: 4, hidden: 384, layers: 3}
also_tasks: [spts, npts, spts-rect, spts-bezier, hts]
alphabet: >-
  ±µ²³¹×•·™¼½¾≤≥₹
  АБВГДЕЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯабвгдежзийклмнопрстуфхцчшщъыьэюяЁёЄєІіЇїҐґ№
  ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩαβγδεζηθικλμνξοπρςστυφχψωάέήίόύώϊ
steps: 56000
batch: 16
synthetic: 0.63
synth:
  flat_share: 0.4
  oversized_share: 0.06
cache_megabytes: 5000
spelling: learn
half_precision: true
optimiser:
  learning_rate: 0.003
  cool_down: 0.9
validation:
  times: 5
  pictures: 120
  documents: 30
