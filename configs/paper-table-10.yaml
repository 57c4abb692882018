# Table 10 of SPTS (Peng et al., 2022): the order in which words are supervised.
tasks: [spts]
vary: architecture.order=area,top-down,distance,random
config: paper-totaltext
word_spotting: true
