"""A data set of drawn shapes, so that the whole pipeline runs without a download."""

from cvlnm.data.demo.export import write_demo

__all__ = ["write_demo"]
