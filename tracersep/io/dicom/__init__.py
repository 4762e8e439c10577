"""DICOM. Importing from here loads pydicom, so the readers in `tracersep.io` do so only on meeting DICOM."""
