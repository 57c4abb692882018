# Table 8 of SPTS (Peng et al., 2022): a point or no location at all.
tasks: [spts, npts]
config: paper-totaltext
word_spotting: true
