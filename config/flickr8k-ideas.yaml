# What each idea of the two papers is worth on Flickr8k: their experiments on one small grid.
base: flickr8k.yaml

grid: {backbone: facebook/dinov2-small, side: 4, class_token: true}
scst: {epochs: 0}

experiments:
  cvlnm-single-pass: {seeds: [0, 1, 2]}
  cvlnm-deliberated: {base: cvlnm-single-pass, model: {deliberate: true}}
  cvlnm-unscaled: {base: cvlnm-single-pass, model: {cvlnm: {scale_memory: false}}}
  # A shorter recipe with one pass and no memory.
  tuned:
    base: single-pass
    seeds: []
    model: {cvlnm: {memory: false}}
    xe: {epochs: 6}
    scst: {epochs: 3}

tables:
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
