# The demo with pip packages alone, and offline: no detectron2, no Java, no tagger's model.
base: config.yaml
dataset: lite-shapes
grid: {backbone: resnet10t, pretrained: false, image_size: 128}
features: {shards: 1}
tags: {tagger: conllu}
scoring: {tokenizer: simple, meteor: false}
