# What a few captions give: one caption each of some of Flickr8k's photos, with own.yaml's recipes.
base: own.yaml
dataset: flickr8k
data: {captions: flickr8k/dataset_flickr8k.json, images: flickr8k/images}
splits: {subset: {train: 30, val: 200, test: 500}}
training_captions: 1

experiments:
  smolvlm-30: {base: smolvlm}
  smolvlm-300: {base: smolvlm, splits: {subset: {train: 300}}}
  smolvlm-1000: {base: smolvlm, splits: {subset: {train: 1000}}}
  # So few captions may teach it nothing, and the table should show that.
  cvlnm-30: {smoke_test: true}
  cvlnm-300: {splits: {subset: {train: 300}}}
  cvlnm-1000: {splits: {subset: {train: 1000}}}

tables:
  few-captions:
    title: Few captions of Flickr8k. SmolVLM has seen the web's captions, and perhaps these photos
    columns: [Bleu_4, METEOR, CIDEr]
    rows:
      SmolVLM, untuned: smolvlm-untuned
      SmolVLM, 30 captions: {run: smolvlm-30, against: smolvlm-untuned}
      SmolVLM, 300 captions: {run: smolvlm-300, against: smolvlm-30}
      SmolVLM, 1000 captions: {run: smolvlm-1000, against: smolvlm-300}
      CVLNM, 30 captions: cvlnm-30
      CVLNM, 300 captions: {run: cvlnm-300, against: cvlnm-30}
      CVLNM, 1000 captions: {run: cvlnm-1000, against: cvlnm-300}
