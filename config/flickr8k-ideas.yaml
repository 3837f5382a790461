# What each idea of the two papers is worth on Flickr8k: their experiments and a tuned recipe, on one small grid.
base: flickr8k.yaml

grid: {backbone: facebook/dinov2-small, side: 4, class_token: true}
scst: {epochs: 0}

experiments:
  cvlnm-single-pass: {seeds: [0, 1, 2]}
  cvlnm-deliberated: {base: cvlnm-single-pass, model: {deliberate: true}}
  cvlnm-unscaled: {base: cvlnm-single-pass, model: {cvlnm: {scale_memory: false}}}
  # One pass with SCST, and Up-Down with the same features, size and training.
  tuned: {base: single-pass, seeds: [], model: {cvlnm: {memory: false}}, scst: {epochs: 3}}
  tuned-no-syntax: {base: tuned, xe: {syntax_weight: 0}, scst: {syntax_weight: 0}}
  tuned-updown: {base: tuned, model: {drafter: updown}}
  tuned-consensus: {base: tuned, decoding: {consensus: 64}}
  # The tuned recipe on a backbone that has seen web text.
  siglip: {base: tuned, seeds: [0, 1], grid: {backbone: google/siglip2-base-patch16-224}}
  siglip-consensus: {base: siglip, decoding: {consensus: 64}}
  # Every drafter that trains from scratch, alone and deliberated, by beam search and by consensus.
  drafters:
    base: cvlnm
    seeds: []
    grid: {backbone: google/siglip2-base-patch16-224}
    model: {cvlnm: {memory: false}}
    sweep:
      model:
        drafter: [cvlnm, att2in, updown, aoanet, transformer]
        deliberate: [false, true]
      decoding: {consensus: [0, 64]}
  # The whole model on a stronger backbone, with both passes trained together, and an Up-Down with as many weights.
  large:
    base: cvlnm
    seeds: []
    grid: {backbone: facebook/dinov2-base}
    xe: {epochs: 8, deliberator_epochs: null, agreement: 0, trade_off: 1}
    scst: {epochs: 4}
  large-updown:
    base: large
    model: {drafter: updown, deliberate: false, updown: {width: 464, region_width: 512}}
  large-consensus: {base: large, decoding: {consensus: 64}}
  large-updown-consensus: {base: large-updown, decoding: {consensus: 64}}

tables:
  large:
    title: The whole model against Up-Down, on DINOv2-base
    validation_only: true
    columns: [Bleu_4, METEOR, CIDEr]
    rows:
      Drafts after XE: {run: large/xe, draft: true, against: large/xe}
      Final captions after XE: large/xe
      Drafts after SCST: {run: large, draft: true, against: large}
      Final captions after SCST: {run: large, against: large/xe}
      Up-Down after XE: {run: large-updown/xe, against: large/xe}
      Up-Down after SCST: {run: large-updown, against: large}
      Final captions after SCST, by consensus: {run: large-consensus, against: large}
      Up-Down after SCST, by consensus: {run: large-updown-consensus, against: large-consensus}
  siglip:
    title: The tuned recipe on SigLIP 2
    columns: [Bleu_4, METEOR, CIDEr]
    rows:
      After XE: siglip/xe
      After SCST: {run: siglip, against: siglip/xe}
      After SCST, by consensus: {run: siglip-consensus, against: siglip}
  tuned:
    title: The tuned recipe on Flickr8k
    validation_only: true
    columns: [Bleu_4, METEOR, CIDEr]
    rows:
      CVLNM after XE: tuned/xe
      CVLNM after XE, without the syntax loss: {run: tuned-no-syntax/xe, against: tuned/xe}
      CVLNM after SCST: {run: tuned, against: tuned/xe}
      Up-Down after XE: {run: tuned-updown/xe, against: tuned/xe}
      Up-Down after SCST: {run: tuned-updown, against: tuned}
      CVLNM after XE, by consensus: {run: tuned-consensus/xe, against: tuned/xe}
      CVLNM after SCST, by consensus: {run: tuned-consensus, against: tuned}
  ideas:
    title: The papers' ideas on Flickr8k
    validation_only: true
    columns: [Bleu_4, METEOR, CIDEr]
    rows:
      OBJECT alone: module-o
      Four modules, all at full weight: {run: col-1, against: module-o}
      Four modules and the controller: {run: mh-att-z, against: module-o}
      With the syntax loss: {run: mh-att-z-ls, against: mh-att-z}
      With the memory: {run: cvlnm-single-pass, against: mh-att-z-ls}
      With deliberation: {run: cvlnm-deliberated, against: cvlnm-single-pass}
      The drafts of that model: {run: cvlnm-deliberated, draft: true, against: cvlnm-deliberated}
      The controller as printed: {run: cvlnm-printed, against: cvlnm-single-pass}
      The memory's attention unscaled: {run: cvlnm-unscaled, against: cvlnm-single-pass}
