# How a paper trains, where that is not the default. A preset's scale overrides its recipe.

cvlnm: {}

cma-dm:
  xe:
    epochs: 30
    batch_images: 10
    learning_rate: 2.0e-4
    decay_every: 3
    label_smoothing: 0.2
    sampling_rise: 0.05
  scst: {epochs: 15, batch_images: 10, learning_rate: 2.0e-5, decay: 0.5, patience: 3}
  decoding: {beam: 3}

# Of no paper, and not tried on COCO.
transformer:
  xe: {epochs: 15, batch_images: 10, learning_rate: 3.0e-4, warm_up: 10000, decay_every: 2}
  scst: {epochs: 15, batch_images: 10, learning_rate: 1.0e-5, baseline: mean}
