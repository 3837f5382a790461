# The demo: generated scenes and thin networks. It applies when no --configfile is given.
dataset: shapes
demo: {seed: 1, train: 1000, val: 200, test: 200}
runtime: {precision: fp32} # so that every processor computes the demo alike

visual_genome: {seen_over: 20, held_out_share: 0.1}
detector:
  depth: 10
  width: 16
  weights: random
  frozen_stages: 0
  short_side: 96
  long_side: 96
  anchors: [20, 36]
  pooling: 4
  rois: 16
  proposals: 12
object_branch:
  {iterations: 500, decay_at: 420, warm_up: 20, batch_images: 8, optimiser: adamw, learning_rate: 2.0e-3, weight_decay: 5.0e-4}
attribute_branch:
  {iterations: 500, decay_at: 420, batch_images: 12, optimiser: adamw, learning_rate: 1.0e-2, weight_decay: 5.0e-4}
features: {confidence: 0.5, min_regions: 1, max_regions: 6, shards: 2}

tags: {tagger: spacy}
triplets: {count: 50}

model:
  cvlnm:
    module_width: 64
    hidden_width: 96
    embedding_width: 48
    attention_width: 48
    controller_width: 48
    memory_width: 32
    relation_heads: 4
    controller_heads: 4
    dropout: 0.1
  att2in: {width: 96, attention_width: 48, dropout: 0.1}
  updown: {width: 96, region_width: 96, attention_width: 48, dropout: 0.1}
  aoanet: {width: 64, heads: 4, layers: 2, dropout: 0.1, gate_dropout: 0.1}
  transformer:
    width: 64
    heads: 4
    feed_forward_width: 128
    encoder_layers: 2
    decoder_layers: 2
    feature_dropout: 0.1
  deliberator: {width: 64, heads: 4, dropout: 0.1}
xe: {epochs: 6, batch_images: 10, learning_rate: 4.0e-3, warm_up: 30, decay: 0.7, decay_every: 2}
scst: {epochs: 2, batch_images: 10, learning_rate: 3.0e-4}
decoding: {beam: 3}
