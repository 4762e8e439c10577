"""Lung tumour outlines in PET, and factor analysis of dynamic scintigraphy. Research software."""

__version__ = "0.1.0"
