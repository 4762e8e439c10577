"""What every DICOM object that we write starts from."""

from datetime import datetime
from pathlib import Path
from typing import Any

from pydicom import Dataset, FileMetaDataset
from pydicom.uid import UID, ExplicitVRLittleEndian, generate_uid

from tracersep import __version__
from tracersep.io.dicom.header import Header

PRODUCT = "TracerSep"


def item(**attributes: Any) -> Any:
    """Return a dataset with these attributes."""
    dataset: Any = Dataset()
    dataset.update(attributes)
    return dataset


def reference_to(header: Header) -> Any:
    """Return the item by which another object cites this instance."""
    return item(
        ReferencedSOPClassUID=header.text("SOPClassUID"), ReferencedSOPInstanceUID=header.text("SOPInstanceUID")
    )


def code_item(value: str, scheme: str, meaning: str) -> Any:
    return item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)


def new_uid() -> UID:
    """Under 2.25, the root for UUIDs, which needs no registration."""
    return generate_uid(prefix=None)


def new_instance(sop_class: UID, modality: str) -> Any:
    """Return the first instance of a new series."""
    now = datetime.now()
    return item(
        SOPClassUID=sop_class,
        SOPInstanceUID=new_uid(),
        InstanceCreationDate=f"{now:%Y%m%d}",
        InstanceCreationTime=f"{now:%H%M%S}",
        InstanceNumber=1,
        Modality=modality,
        SeriesInstanceUID=new_uid(),
        Manufacturer=PRODUCT,
        ManufacturerModelName=PRODUCT,
        SoftwareVersions=__version__,
    )


def save(dataset: Any, path: str | Path, syntax: UID = ExplicitVRLittleEndian) -> None:
    dataset.SpecificCharacterSet = "ISO_IR 192"  # UTF-8
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
