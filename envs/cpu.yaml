# The CPU environment that ./run builds. Python libraries that pyproject.toml also names are
# listed here so that they come from conda-forge and share its BLAS and OpenMP.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch=2.10=cpu*
  - torchvision=0.25
  - detectron2=0.6=cpu*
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
