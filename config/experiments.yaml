# An experiment is a name and the settings in which it differs. Experiments share all other stages.

# CVLNM drafts and CMA-DM deliberates.
cvlnm: {}

# The model of the CVLNM paper.
cvlnm-single-pass:
  model: {deliberate: false}

# The other drafters of the CMA-DM paper, alone and under its deliberator.
att2in:
  model: {drafter: att2in, deliberate: false}
att2in-cma-dm:
  model: {drafter: att2in}
updown:
  model: {drafter: updown, deliberate: false}
updown-cma-dm:
  model: {drafter: updown}
aoanet:
  model: {drafter: aoanet, deliberate: false}
aoanet-cma-dm:
  model: {drafter: aoanet}
