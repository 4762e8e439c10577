"""The tutorials' flows in desktop Slicer, from the zip: `python3 Testing/run.py --slicer PATH`.

`launch` runs outside Slicer and needs only the standard library. Everything else runs inside it. A flow is a function
`flow_*(desktop)` in any file here; `user.Desktop` is what it can do.
"""
