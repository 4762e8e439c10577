"""Arrays to and from the nodes of Slicer's scene, and what both Widgets share. It runs only inside Slicer."""
