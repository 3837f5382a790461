"""The two-branch Faster R-CNN. Only this package imports detectron2."""

import warnings

# detectron2 causes these, and users can do nothing about them.
warnings.filterwarnings("ignore", "pkg_resources is deprecated")
warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release")
