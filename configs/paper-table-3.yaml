# Table 3 of SPTS (Peng et al., 2022): a point, a rectangle or two curves.
tasks: [spts, spts-rect, spts-bezier]
config: paper-totaltext
word_spotting: true
