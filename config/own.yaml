# A base for your own photos and captions, sized for a few thousand on a CPU: docs/own-data.md.
data_dir: .
grid: {backbone: facebook/dinov2-small}
features: {shards: 4}
corpus: {min_count: 2, max_words: null}
tags: {tagger: spacy}
triplets: {count: 1000}

model:
  cvlnm:
    memory: false # It needs data.conceptnet.
    module_width: 128
    hidden_width: 256
    embedding_width: 128
    attention_width: 64
    controller_width: 48
    memory_width: 64
    controller_heads: 4
    dropout: 0.3
  att2in: {width: 256, attention_width: 64, dropout: 0.3}
  updown: {width: 256, region_width: 256, attention_width: 64, dropout: 0.3}
  aoanet: {width: 256, heads: 4, layers: 2, dropout: 0.3}
  transformer:
    width: 256
    heads: 4
    feed_forward_width: 512
    encoder_layers: 2
    decoder_layers: 2
    feature_dropout: 0.3
  deliberator: {width: 256, heads: 4, dropout: 0.3, with_drafter: true}
xe:
  epochs: 15
  batch_images: 10
  learning_rate: 1.5e-3
  warm_up: 30
  decay: 0.8
  decay_every: 2
  average_over: 1
  syntax_weight: 0.2
  trade_off: 1
  drafts: sampled
scst:
  epochs: 2
  batch_images: 10
  learning_rate: 2.0e-4
  baseline: mean
  dropout: false
  syntax_weight: 0.02
  trade_off: 0
decoding: {beam: 3}

experiments:
  # The same training. Its captions score higher, but take longer and cannot be exported.
  best: {scst: {keep_xe_model: true}, decoding: {consensus: 64}}
  # A pretrained captioner, which learns your style from a few dozen captions: docs/few-captions.md.
  smolvlm:
    model:
      drafter: language-model
      deliberate: false
      language_model:
        name: HuggingFaceTB/SmolVLM-256M-Instruct
        join: chat
        lora_rank: 16
        lora_alpha: 32
    xe:
      epochs: 2
      batch_images: 8
      min_epoch_photos: 100
      learning_rate: 2.0e-4
      warm_up: 3
      schedule: cosine
      average_over: 0
    scst: {epochs: 0}
  smolvlm-untuned: {base: smolvlm, xe: {epochs: 0}}
