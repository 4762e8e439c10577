"""Arrays to and from the nodes of Slicer's scene, and what both Widgets share. It runs only inside Slicer.

The modules allow for these habits of desktop Slicer:

- A node selector moves by itself when its node is deleted, and empties after an import. So act only on a user's pick.
- The selector in a view's bar does too, and shows a neighbouring volume, chart or table. So empty the view first.
- The Segment Editor, entered with no nodes, takes the first segmentation and changes the views. So give it nodes first.
- Each change to the layout node rebuilds the window. So register all layouts in one change.
- A module added while Slicer runs gets no `startupCompleted`. So register layouts and samples in `setup`.
- From its second visit on, a panel keeps an old height for wrapped text. So ask for the full height as a minimum.
- The DICOM module does not show why a plugin failed. So show the cause.
- Terminology codes must be in Slicer's lists. So use those of its two DICOM master lists.
"""
