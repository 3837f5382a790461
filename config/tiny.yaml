# Every stage in about a minute, for tests. The models learn next to nothing.
base: config.yaml
dataset: tiny-shapes
smoke_test: true
demo: {train: 40, val: 6, test: 6}
runtime: {precision: auto}

corpus: {min_count: 2}
visual_genome: {seen_over: 1, held_out_share: 0.15}
detector: {width: 8, rois: 4, proposals: 4}
object_branch: {iterations: 6, decay_at: 5, warm_up: 0, batch_images: 2}
attribute_branch: {iterations: 3, decay_at: 2, batch_images: 2}
features: {min_regions: 2, max_regions: 4, shards: 2}
triplets: {count: 10}

model:
  cvlnm:
    module_width: 16
    hidden_width: 16
    embedding_width: 16
    attention_width: 8
    controller_width: 8
    memory_width: 8
  att2in: {width: 16, attention_width: 8}
  updown: {width: 16, region_width: 16, attention_width: 8}
  aoanet: {width: 16}
  transformer: {width: 16, feed_forward_width: 16, encoder_layers: 2, decoder_layers: 1}
  deliberator: {width: 16}
xe: {epochs: 2, warm_up: 0, batch_images: 4, learning_rate: 0.02}
scst: {epochs: 1}
