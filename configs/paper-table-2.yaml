# Table 2 of SPTS (Peng et al., 2022): which point stands for a word.
tasks: [spts]
vary: architecture.point=central,top-left,random
config: paper-totaltext
word_spotting: true
