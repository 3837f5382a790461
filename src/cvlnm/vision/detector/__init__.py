"""The two-branch Faster R-CNN. Only this package imports detectron2."""
