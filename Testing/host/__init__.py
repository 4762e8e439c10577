"""A stand-in for desktop Slicer: its real scene, and offscreen Qt behind a proxy that keeps PythonQt's rules.

Importing `application` provides `qt`, `ctk`, `slicer.app` and the rest. The package uses nothing else from the
checkout, so it can be copied elsewhere to test an installed extension.

It proves names and wiring. It does not prove the looks or the signal order of Slicer's own widgets.
"""
