# The GPU environment: CVLNM_ENV=cuda ./run ... Its torch and detectron2 come from
# cuda.post-deploy.sh.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - git # fetches detectron2
  - gxx=13 # builds detectron2, since a cluster's own g++ is often too old for torch
  - h5py=3
  - numba
  - pyarrow # pip's would load the system's libstdc++, which may be too old for the others
  - openjdk=8 # the PTB tokenizer and METEOR
  - aria2=1.37 # resumable downloads
  - maven=3.9 # fetches CoreNLP for SPICE
  - spacy=3.8
  - spacy-model-en_core_web_md=3.8
  - setuptools<81 # detectron2 imports pkg_resources
  - packaging<26 # Snakemake's limit
  - smart_open<8 # Snakemake's limit
