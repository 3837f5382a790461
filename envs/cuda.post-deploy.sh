#!/usr/bin/env bash
# Runs inside the environment once it is built, by ./run or by Snakemake's --sdm conda.
set -euo pipefail

install() {
    python -m pip install --quiet --no-warn-conflicts --root-user-action=ignore "$@"
}

install torch==2.10.0 torchvision==0.25.0 --editable "$CVLNM_ROOT[dev,stanza]"
# cvlnm calls none of detectron2's own CUDA kernels, so the build sees no GPU and needs no nvcc.
# The compilers are named, since a cluster's modules may have set CC and CXX to older ones.
CUDA_VISIBLE_DEVICES="" CC=gcc CXX=g++ install --no-build-isolation \
    git+https://github.com/facebookresearch/detectron2@02b5c4e295e990042a714712c21dc79b731e8833
# pip's torch would load the system's libstdc++, which can be too old for conda-forge's numba.
echo 'import ctypes, sys; ctypes.CDLL(f"{sys.prefix}/lib/libstdc++.so.6")' \
    >"$CONDA_PREFIX/lib/python3.12/site-packages/libstdcxx-first.pth"
