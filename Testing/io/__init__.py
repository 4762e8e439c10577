"""Tests of the readers and writers.

Those named `test_row_N_...` guard against these faults, which users have reported of other tools. Rows 10 and 14 are
tested through the command line, and 11 and 12 in Slicer's scene.

1. Philips' scale factors are ignored (discourse.slicer.org/t/23324)
2. Injection and scan fall on different days (github.com/QIICR/Slicer-PETDICOMExtension/issues/28)
3. Images corrected to the injection are corrected again (github.com/horosproject/horos/issues/653)
4. The wrong reference time for decay (github.com/rordenlab/dcm2niix/issues/983)
5. Only the date and time of injection is present (discourse.slicer.org/t/24962)
6. The weight was removed and cannot be typed in (discourse.slicer.org/t/2326)
7. Bq/mL is shown as SUV (discourse.slicer.org/t/46583)
8. One slope is used for all slices (github.com/innolitics/dicom-numpy/issues/1)
9. Negative values (discourse.slicer.org/t/11457)
10. A threshold takes the whole scan (discourse.slicer.org/t/43560)
11. A new segment erases those that it overlaps (discourse.slicer.org/t/30000)
12. A parent transform is ignored (discourse.slicer.org/t/11033)
13. A contour does not carry over between PET and CT (discourse.slicer.org/t/23555)
14. Contours are compared one pair at a time (discourse.slicer.org/t/18726)
15. An export does not cite the original images (discourse.slicer.org/t/9771)
16. Holes are filled, and tiny contours crash the reader (github.com/pyplati/platipy/issues/244)
17. No time-activity curve of a segment (discourse.slicer.org/t/45253)
18. A two-detector NM file is taken for one stack (github.com/horosproject/horos/issues/591)
19. Frame starts disagree with durations (github.com/rordenlab/dcm2niix/issues/521)
20. SPECT projections load as a volume (discourse.slicer.org/t/42920)
"""
