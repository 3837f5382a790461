# All of Flickr8k on two cores. docs/flickr8k.md lists the files that data_dir must hold.
dataset: flickr8k
data:
  captions: flickr8k/dataset_flickr8k.json
  images: flickr8k/images
  visual_genome: flickr8k/regions
  visual_genome_images: flickr8k/images
  conceptnet: conceptnet/english_subset.csv.gz

visual_genome: {seen_over: 50}
detector:
  depth: 18
  weights: resnet18.a1_in1k
  frozen_stages: 4
  short_side: 224
  long_side: 320
  anchors: [32, 64, 112, 192]
  pooling: 7
  rois: 16
  proposals: 32
object_branch:
  iterations: 2000
  decay_at: 1600
  warm_up: 50
  batch_images: 4
  optimiser: adamw
  learning_rate: 2.0e-3
  resnet_rate: 0.1
  weight_decay: 5.0e-4
attribute_branch:
  iterations: 600
  decay_at: 480
  batch_images: 8
  optimiser: adamw
  learning_rate: 2.0e-3
  resnet_rate: 0.15
  weight_decay: 5.0e-4
features: {min_regions: 14, max_regions: 20, shards: 8}

tags: {tagger: spacy}
triplets: {count: 1000}

model:
  cvlnm:
    module_width: 128
    hidden_width: 192
    embedding_width: 128
    attention_width: 64
    controller_width: 48
    memory_width: 64
    controller_heads: 4
    dropout: 0.25
  att2in: {width: 256, attention_width: 64, dropout: 0.25}
  updown: {width: 192, region_width: 192, attention_width: 64, dropout: 0.25}
  aoanet: {width: 224, heads: 4, layers: 2, dropout: 0.25}
  transformer:
    width: 192
    heads: 4
    feed_forward_width: 384
    encoder_layers: 2
    decoder_layers: 2
    feature_dropout: 0.25
  deliberator: {width: 224, heads: 4, dropout: 0.25}
xe: {epochs: 8, batch_images: 20, learning_rate: 2.0e-3, warm_up: 100, decay: 0.8, decay_every: 1}
scst: {epochs: 3, batch_images: 20, learning_rate: 2.0e-4, decay: 0.8, decay_every: 1}
decoding: {beam: 3}

experiments:
  # The recipe of ImageCaptioning.pytorch's Up-Down, decoded as that code validates.
  parity:
    grid: {backbone: facebook/dinov2-small}
    model:
      drafter: updown
      deliberate: false
      updown: {width: 512, region_width: 512, attention_width: 512, dropout: 0.5}
    xe: {batch_images: 10, learning_rate: 5.0e-4, warm_up: 0, decay_every: 3}
    scst: {epochs: 2, batch_images: 10, learning_rate: 5.0e-5, decay_every: 3}
    decoding: {beam: 1}
  best:
    grid: {backbone: facebook/dinov2-base, side: 4, class_token: true}
    model:
      cvlnm:
        hidden_width: 256
        relation: transformer
        relation_heads: 4
        mean_features: true
        lstm_residual: true
      deliberator: {width: 256}
    xe: {epochs: 8, decay: 0.9, average_over: 1, trade_off: 1}
    scst: {epochs: 0}
    decoding: {consensus: 128}
  best-single-pass: {base: best, model: {deliberate: false}}
  best-by-beam: {base: best, decoding: {consensus: 0}}

tables:
  best:
    title: The best recipe on Flickr8k
    columns: [Bleu_1, Bleu_4, METEOR, ROUGE_L, CIDEr, bad_endings]
    rows:
      Final captions: best
      Their drafts: {run: best, draft: true, against: best}
      Single-pass model: {run: best-single-pass, against: best}
      Final captions by beam search alone: {run: best-by-beam, against: best}
  parity:
    title: Up-Down with the recipe of ImageCaptioning.pytorch
    validation_only: true
    rows: {XE: parity/xe, SCST: parity}
