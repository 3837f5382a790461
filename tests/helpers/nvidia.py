"""A script in the place of nvidia-smi."""

SCRIPT = """#!/bin/sh
case "$1" in
--query-gpu=index,uuid,name) printf '{table}' ;;
"") echo '| NVIDIA-SMI 550.54    Driver Version: 550.54    CUDA Version: {cuda}    |' ;;
*) exit 2 ;;
esac
"""


def install_nvidia_smi(folder, gpus="a", cuda="12.4", failure=""):
    table = "".join(f"{n}, GPU-{gpu}, NVIDIA A100\\n" for n, gpu in enumerate(gpus))
    failing = f"#!/bin/sh\necho '{failure}'\nexit 9\n"
    (folder / "nvidia-smi").write_text(
        failing if failure else SCRIPT.format(table=table, cuda=cuda)
    )
    (folder / "nvidia-smi").chmod(0o755)
