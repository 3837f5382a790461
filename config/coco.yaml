# The papers' full recipe, from an empty folder. docs/coco.md gives the disk space that it needs.
dataset: coco
data:
  captions: coco/dataset_coco.json
  images: coco/images
  annotations: coco/annotations
  test_images: coco/images/test2014
  visual_genome: visual_genome
  visual_genome_images: visual_genome/images
  conceptnet: conceptnet/conceptnet-assertions-5.7.0.csv.gz
  corenlp: spice
  word_vectors: wmd/word2vec-google-news-300.gz
  stop_words: wmd/stopwords.txt
  instances: [coco/annotations/instances_val2014.json]
  synonyms: chair/synonyms.txt

detector: {weights: imagenet/resnet101_a1_0-cdcb52a9.pth}

# Both data sets come with a few damaged photos.
visual_genome: {skip_damaged: true}
features: {skip_damaged: true}

# As single jobs, these would take hours.
tags: {shards: 16}
scoring: {spice_shards: 10}

experiments:
  # The chain's recipe for Flickr8k, at the papers' widths. It has NOT been tried on COCO.
  best:
    detector:
      weights: google/siglip2-base-patch16-224 # It has seen the web's captions.
      width: 32
      anchors: [32, 64, 112, 192]
      proposals: 64
    features: {whole_photo: true, min_regions: 36, max_regions: 36}
    triplets: {both_ends: true}
    model:
      feature_deviation: 0.25
      cvlnm: {relation: transformer, lstm_residual: true, fusion: scaled, photo_width: 1000}
      deliberator: {with_drafter: true, recalls: true}
    xe:
      warm_up: 500
      average_over: 1
      syntax_weight: 0.2
      deliberator_epochs: 15
      drafts: sampled
    scst:
      epochs: 20
      baseline: mean
      dropout: false
      syntax_weight: 0.02
      trade_off: 1
      keep: last
      keep_xe_model: true
    decoding: {beam: 3, consensus: 32, memory: 0.7}

# Each row makes a rule download_<name>, which runs if data_dir lacks what the row provides.
downloads:
  karpathy:
    url: https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip
    sha256: 4cfd70132527b80933105e5829dc9034eaab9573482e2e680abbab6130244817
    size: 36745453
    members: [dataset_coco.json]
    folder: coco
    photos: 123287
  coco_train:
    url: http://images.cocodataset.org/zips/train2014.zip
    sha256: ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775
    size: 13510573713
    photos: 82783
    members: [train2014]
    folder: coco/images
  coco_val:
    url: http://images.cocodataset.org/zips/val2014.zip
    sha256: fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0
    size: 6645013297
    photos: 40504
    members: [val2014]
    folder: coco/images
  coco_test:
    url: http://images.cocodataset.org/zips/test2014.zip
    sha256: ead40c62230cb2cf70ff4c8b4c70abdc260a7556e77b3282621d06d8e2e35bdf
    size: 6660437059
    photos: 40775
    members: [test2014]
    folder: coco/images
  coco_annotations:
    url: http://images.cocodataset.org/annotations/annotations_trainval2014.zip
    sha256: 031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009
    size: 252872794
    members:
      - annotations/captions_train2014.json
      - annotations/captions_val2014.json
      - annotations/instances_train2014.json
      - annotations/instances_val2014.json
    folder: coco/annotations
    photos: 123287
  coco_test_list:
    url: http://images.cocodataset.org/annotations/image_info_test2014.zip
    sha256: 7cecc66f6b09c1671c1896a1bcc1f35eb09b7fcf00a5c18420a5f0f5983dc8c9
    size: 763464
    members: [annotations/image_info_test2014.json]
    folder: coco/annotations

  visual_genome_images:
    url: https://cs.stanford.edu/people/rak248/VG_100K_2/images.zip
    sha256: 51c682d2721f880150720bb416e0346a4c787e4c55d7f80dfd1bd3f73ba81646
    size: 9731705982
    photos: 60000
    members: [VG_100K]
    folder: visual_genome/images
  visual_genome_images2:
    url: https://cs.stanford.edu/people/rak248/VG_100K_2/images2.zip
    sha256: 99da1a0ddf87011319ff3b05cf9176ffee2731cc3c52951162d9ef0d68e3cfb5
    size: 5471658058
    photos: 35000
    members: [VG_100K_2]
    folder: visual_genome/images
  visual_genome_image_data:
    url: https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset/image_data.json.zip
    sha256: b87a94918cb2ff4d952cf1dfeca0b9cf6cd6fd204c2f8704645653be1163681a
    members: [image_data.json]
    folder: visual_genome
  visual_genome_objects:
    url: https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset/objects.json.zip
    sha256: efa456069aedb420b7dabf54f4608c89c78a00de550f1433066e9b6f84fb629c
    members: [objects.json]
    folder: visual_genome
  visual_genome_attributes:
    url: https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset/attributes.json.zip
    sha256: 7f71c80fb5396c67a3022e0748de16a3253b7fe5759e151215e0f1a3de3f38c7
    members: [attributes.json]
    folder: visual_genome
  visual_genome_aliases:
    url: https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset/object_alias.txt
    folder: visual_genome

  imagenet_weights:
    url: https://github.com/huggingface/pytorch-image-models/releases/download/v0.1-rsb-weights/resnet101_a1_0-cdcb52a9.pth
    sha256: cdcb52a9df09a641606696e5520e4fbbe8256ee4983d8b4dd1a1ef87a9b8846f
    folder: imagenet
  conceptnet:
    url: https://s3.amazonaws.com/conceptnet/downloads/2019/edges/conceptnet-assertions-5.7.0.csv.gz
    sha256: accd65fe94038584295574ddc26e1500c1919c8c4532bf771811cafd0948af7e
    size: 497963447
    folder: conceptnet

  spice:
    url: maven:edu.stanford.nlp:stanford-corenlp:3.6.0
    sha256: d341d5863276f55782c5ef73212222d6b3b48e02ae1951ab6de7618d28b12742
    folder: spice
  spice_models:
    url: maven:edu.stanford.nlp:stanford-corenlp:3.6.0:models
    sha256: d285157bd7887ee3018094b5dbae092e49088b023361ccdb550ee1daf9b2c9bd
    folder: spice
  word_vectors:
    url: https://github.com/piskvorky/gensim-data/releases/download/word2vec-google-news-300/word2vec-google-news-300.gz
    sha256: cdd97c3b73abcd8e1437ad3837b8faf98fc21258f61f031721fe3e2096ed89d9
    size: 1743563840
    folder: wmd
  stop_words:
    url: https://raw.githubusercontent.com/ruotianluo/coco-caption/ea20010419a955fed9882f9dcc53f2dc1ac65092/pycocoevalcap/wmd/data/stopwords.txt
    sha256: 990bbbe788d4e191f84116d965d6fd9b2815aa9d04d81bf8a46c16e68dc294f8
    folder: wmd
  chair_synonyms:
    url: https://raw.githubusercontent.com/LisaAnne/Hallucination/6e4d33c4bedf6dfcd24c61bf527f40714717be47/data/synonyms.txt
    sha256: b685537b36fe21b791c87151b96a991ceb582edff19f3da204dcc7a7905502f2
    folder: chair
