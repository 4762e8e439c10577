"""Lung tumour outlines in PET, and factor analysis of dynamic scintigraphy. Research software."""

__version__ = "0.2.0"
