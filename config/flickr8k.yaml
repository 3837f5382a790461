# All of Flickr8k on two cores. docs/flickr8k.md lists the files that data_dir must hold.
dataset: flickr8k
data:
  captions: flickr8k/dataset_flickr8k.json
  images: flickr8k/images
  visual_genome: flickr8k/regions
  visual_genome_images: flickr8k/images
  conceptnet: conceptnet/english_subset.csv.gz
  corenlp: spice # Without its jars, SPICE is skipped.

visual_genome: {seen_over: 50}
detector:
  depth: 50
  weights: resnet50.a1_in1k
  frozen_stages: 4
  short_side: 224
  long_side: 320
  anchors: [32, 64, 112, 192]
  pooling: 7
  rois: 16
  proposals: 16
object_branch:
  iterations: 700
  decay_at: 560
  warm_up: 50
  batch_images: 4
  optimiser: adamw
  learning_rate: 2.0e-3
  resnet_rate: 0.05
  weight_decay: 5.0e-4
attribute_branch:
  iterations: 250
  decay_at: 200
  warm_up: 20
  batch_images: 8
  optimiser: adamw
  learning_rate: 2.0e-3
  resnet_rate: 0.1
  weight_decay: 5.0e-4
features: {min_regions: 12, max_regions: 12, whole_photo: true, shards: 8}

tags: {tagger: spacy}
triplets: {count: 1000, both_ends: true}

model:
  cvlnm:
    module_width: 128
    hidden_width: 256
    embedding_width: 128
    attention_width: 64
    controller_width: 48
    memory_width: 64
    controller_heads: 4
    dropout: 0.25
  att2in: {width: 384, attention_width: 64, dropout: 0.25}
  updown: {width: 256, region_width: 384, attention_width: 64, dropout: 0.25}
  aoanet: {width: 224, heads: 4, layers: 2, dropout: 0.25}
  transformer:
    width: 192
    heads: 4
    feed_forward_width: 384
    encoder_layers: 2
    decoder_layers: 2
    feature_dropout: 0.25
  deliberator: {width: 256, heads: 4, dropout: 0.25}
xe:
  epochs: 6
  batch_images: 40
  learning_rate: 3.0e-3
  warm_up: 50
  decay: 0.9
  decay_every: 1
  average_over: 1
  average_share: 0.3
  syntax_weight: 0.2
scst:
  epochs: 3
  batch_images: 40
  learning_rate: 4.0e-4
  warm_up: 50
  decay: 1
  decay_every: 1
  average_over: 2
  baseline: mean
  dropout: false
  syntax_weight: 0.02
decoding: {beam: 3}

# The papers' own experiments keep their equations. These go beyond them: docs/differences.md.
experiments:
  cvlnm: {base: chain}
  cvlnm-by-beam: {base: chain, decoding: {consensus: 0}}
  # Its detector reads a frozen SigLIP 2, which has seen the web's captions.
  chain:
    base: resnet
    detector: {weights: google/siglip2-base-patch16-224, width: 32, rois: 32, proposals: 32}
    object_branch: {iterations: 1000, decay_at: 800, batch_images: 8, learning_rate: 1.0e-3}
    attribute_branch: {iterations: 500, decay_at: 400, learning_rate: 1.0e-3}
    features: {min_regions: 16, max_regions: 16}
    model:
      feature_deviation: 0.25
      cvlnm: {fusion: scaled, mean_features: false, photo_width: 384}
      deliberator: {width: 192, recalls: true}
    xe: {deliberator_epochs: 5}
    # Greedy captions are a poor guide to the epoch whose samples make the best candidates.
    scst: {epochs: 6, trade_off: 1, keep: last}
    decoding: {consensus: 32, memory: 0.7}
  # Up-Down on the same backbone's grid, with as much SCST and as many samples as both passes.
  chain-updown:
    base: strongest
    grid: {backbone: google/siglip2-base-patch16-224}
    scst: {epochs: 6, keep: last}
    decoding: {consensus: 64, memory: 0.7}
  chain-updown-by-beam: {base: chain-updown, decoding: {consensus: 0}}
  chain-large: {base: chain, detector: {weights: google/siglip2-large-patch16-256}}
  chain-large-by-beam: {base: chain-large, decoding: {consensus: 0}}
  chain-large-updown: {base: chain-updown, grid: {backbone: google/siglip2-large-patch16-256}}
  chain-large-updown-by-beam: {base: chain-large-updown, decoding: {consensus: 0}}
  resnet:
    base: single-pass
    model: {deliberate: true, deliberator: {with_drafter: true}}
    xe: {deliberator_epochs: 4, drafts: sampled}
    scst: {trade_off: 0, keep_xe_model: true}
    decoding: {consensus: 64}
  resnet-by-beam: {base: resnet, decoding: {consensus: 0}}
  single-pass:
    seeds: [0, 1]
    xe: {epochs: 8}
    model:
      deliberate: false
      cvlnm: {relation: transformer, relation_heads: 4, mean_features: true, lstm_residual: true}
  # The recipe of ImageCaptioning.pytorch's Up-Down, decoded as that code validates.
  parity:
    grid: {backbone: facebook/dinov2-small}
    model:
      drafter: updown
      deliberate: false
      updown: {width: 512, region_width: 512, attention_width: 512, dropout: 0.5}
    xe:
      epochs: 8
      batch_images: 10
      learning_rate: 5.0e-4
      warm_up: 0
      decay: 0.8
      decay_every: 3
      average_over: 0
    scst:
      epochs: 2
      batch_images: 10
      learning_rate: 5.0e-5
      warm_up: 0
      decay: 0.8
      decay_every: 3
      average_over: 0
      baseline: greedy
      dropout: true
    decoding: {beam: 1}
  best:
    base: resnet
    grid: {backbone: facebook/dinov2-base, side: 4, class_token: true}
    decoding: {consensus: 128}
  best-single-pass: {base: best, model: {deliberate: false}}
  # As many weights as both passes have together.
  best-updown:
    base: best-single-pass
    model: {drafter: updown, updown: {width: 464, region_width: 512}}
  best-by-beam: {base: best, seeds: [0, 1, 2], decoding: {consensus: 0}}
  best-single-pass-by-beam: {base: best-by-beam, model: {deliberate: false}}
  best-updown-by-beam: {base: best-updown, seeds: [0, 1, 2], decoding: {consensus: 0}}
  best-no-syntax:
    base: best-single-pass-by-beam
    xe: {syntax_weight: 0}
    scst: {syntax_weight: 0}
  # SigLIP 2 has seen the web's captions, so it is no rival of the rows above.
  strongest:
    base: best-updown
    grid: {backbone: google/siglip2-large-patch16-256}
    model: {feature_deviation: 0.25, updown: {attention_width: 128, dropout: 0.4}}
    xe: {epochs: 11}
    scst: {epochs: 4}
    decoding: {consensus: 256}
  strongest-by-beam: {base: strongest, decoding: {consensus: 0}}
  one-caption: {base: best-single-pass-by-beam, seeds: [], training_captions: 1}
  one-caption-no-memory: {base: one-caption, model: {cvlnm: {memory: false}}}

tables:
  chain:
    title: The whole chain on Flickr8k
    columns: [Bleu_4, METEOR, CIDEr, bad_endings]
    rows:
      Final captions: cvlnm
      Their drafts: {run: cvlnm, draft: true, against: cvlnm}
      Up-Down: {run: chain-updown, against: cvlnm}
      Final captions by beam search alone: {run: cvlnm-by-beam, against: cvlnm}
      Their drafts by beam search alone: {run: cvlnm-by-beam, draft: true, against: cvlnm-by-beam}
      Up-Down by beam search alone: {run: chain-updown-by-beam, against: cvlnm-by-beam}
  chain-large:
    title: The whole chain on Flickr8k, with the large SigLIP 2
    validation_only: true
    columns: [Bleu_4, METEOR, CIDEr, bad_endings]
    rows:
      Final captions: chain-large
      Their drafts: {run: chain-large, draft: true, against: chain-large}
      Up-Down: {run: chain-large-updown, against: chain-large}
      Final captions by beam search alone: {run: chain-large-by-beam, against: chain-large}
      Their drafts by beam search alone:
        {run: chain-large-by-beam, draft: true, against: chain-large-by-beam}
      Up-Down by beam search alone: {run: chain-large-updown-by-beam, against: chain-large-by-beam}
  best:
    title: The best recipe on Flickr8k
    columns: [Bleu_1, Bleu_4, METEOR, ROUGE_L, CIDEr, bad_endings]
    rows:
      Final captions: best
      Their drafts: {run: best, draft: true, against: best}
      Up-Down: {run: best-updown, against: best}
      Final captions by beam search alone: best-by-beam
      Up-Down by beam search alone: {run: best-updown-by-beam, against: best-by-beam}
  strongest:
    title: The strongest recipe on Flickr8k, with the large SigLIP 2
    columns: [Bleu_1, Bleu_4, METEOR, ROUGE_L, CIDEr, bad_endings]
    rows:
      By beam search: strongest-by-beam
      By consensus: {run: strongest, against: strongest-by-beam}
  gains:
    title: What each idea gains on Flickr8k, by beam search
    validation_only: true
    columns: [Bleu_4, METEOR, CIDEr]
    rows:
      One pass after XE: best-single-pass-by-beam/xe
      Without the syntax loss: {run: best-no-syntax/xe, against: best-single-pass-by-beam/xe}
      One pass after SCST: {run: best-single-pass-by-beam, against: best-single-pass-by-beam/xe}
      Both passes after XE: {run: best-by-beam/xe, against: best-single-pass-by-beam/xe}
      Both passes after SCST: {run: best-by-beam, against: best-by-beam/xe}
      Their drafts: {run: best-by-beam, draft: true, against: best-by-beam}
      One pass against both: {run: best-single-pass-by-beam, against: best-by-beam}
      Up-Down after XE: {run: best-updown-by-beam/xe, against: best-by-beam/xe}
      Up-Down after SCST: {run: best-updown-by-beam, against: best-by-beam}
  memory:
    title: The memory with one caption of each photo
    validation_only: true
    columns: [Bleu_4, METEOR, CIDEr]
    rows:
      With the memory: one-caption/xe
      Without: {run: one-caption-no-memory/xe, against: one-caption/xe}
  parity:
    title: Up-Down with the recipe of ImageCaptioning.pytorch
    validation_only: true
    rows: {XE: parity/xe, SCST: parity}
