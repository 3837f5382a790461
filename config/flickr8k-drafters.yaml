# Every drafter on the features of `best`, after XE. A run's drafts are the captions of its drafter alone.
base: flickr8k.yaml

experiments:
  drafters: {base: best, seeds: [], scst: {epochs: 0}}
  drafter-cvlnm:
    base: drafters
    sweep: &both_searches {decoding: {consensus: [0, 32]}}
  drafter-att2in: {base: drafters, model: {drafter: att2in}, sweep: *both_searches}
  drafter-updown:
    base: drafters
    model: {drafter: updown, updown: {width: 464, region_width: 512}}
    sweep: *both_searches
  drafter-aoanet: {base: drafters, model: {drafter: aoanet}, sweep: *both_searches}
  drafter-transformer: {base: drafters, model: {drafter: transformer}, sweep: *both_searches}
  # It knows the language already, and an epoch costs several times as much.
  drafter-distilgpt2:
    base: drafters
    corpus: {max_words: 24}
    model:
      drafter: language-model
      language_model: {name: distilbert/distilgpt2, join: cross-attention}
    xe: {epochs: 3, deliberator_epochs: 2, batch_images: 20, learning_rate: 1.5e-3, decay: 0.6}
    sweep: *both_searches

tables:
  drafters:
    title: Every drafter on DINOv2-base, after XE
    validation_only: true
    columns: [Bleu_4, METEOR, CIDEr]
    rows:
      CVLNM, deliberated: drafter-cvlnm/point-1
      CVLNM, alone: {run: drafter-cvlnm/point-1, draft: true, against: drafter-cvlnm/point-1}
      CVLNM by consensus, deliberated: drafter-cvlnm/point-2
      CVLNM by consensus, alone: {run: drafter-cvlnm/point-2, draft: true, against: drafter-cvlnm/point-2}
      Att2in, deliberated: drafter-att2in/point-1
      Att2in, alone: {run: drafter-att2in/point-1, draft: true, against: drafter-att2in/point-1}
      Att2in by consensus, deliberated: drafter-att2in/point-2
      Att2in by consensus, alone: {run: drafter-att2in/point-2, draft: true, against: drafter-att2in/point-2}
      Up-Down, deliberated: drafter-updown/point-1
      Up-Down, alone: {run: drafter-updown/point-1, draft: true, against: drafter-updown/point-1}
      Up-Down by consensus, deliberated: drafter-updown/point-2
      Up-Down by consensus, alone: {run: drafter-updown/point-2, draft: true, against: drafter-updown/point-2}
      AoANet, deliberated: drafter-aoanet/point-1
      AoANet, alone: {run: drafter-aoanet/point-1, draft: true, against: drafter-aoanet/point-1}
      AoANet by consensus, deliberated: drafter-aoanet/point-2
      AoANet by consensus, alone: {run: drafter-aoanet/point-2, draft: true, against: drafter-aoanet/point-2}
      Transformer, deliberated: drafter-transformer/point-1
      Transformer, alone: {run: drafter-transformer/point-1, draft: true, against: drafter-transformer/point-1}
      Transformer by consensus, deliberated: drafter-transformer/point-2
      Transformer by consensus, alone: {run: drafter-transformer/point-2, draft: true, against: drafter-transformer/point-2}
      distilgpt2, deliberated: drafter-distilgpt2/point-1
      distilgpt2, alone: {run: drafter-distilgpt2/point-1, draft: true, against: drafter-distilgpt2/point-1}
      distilgpt2 by consensus, deliberated: drafter-distilgpt2/point-2
      distilgpt2 by consensus, alone: {run: drafter-distilgpt2/point-2, draft: true, against: drafter-distilgpt2/point-2}
