# An experiment is a name and the settings in which it differs. Experiments share all other stages.

# CVLNM drafts and CMA-DM deliberates.
cvlnm: {}

# The model of the CVLNM paper.
cvlnm-single-pass:
  model: {deliberate: false}
