"""The workflow on generated data of COCO's size."""
