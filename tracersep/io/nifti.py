"""The voxels of a NIfTI-1 file. ITK reads its header, but would hold the voxels twice and pass over damage to them."""

import gzip
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.io.limits import cut_short

HEADER = np.dtype(
    {
        "names": ["sizeof_hdr", "datatype", "vox_offset", "scl_slope", "scl_inter"],
        "formats": ["i4", "i2", "f4", "f4", "f4"],
        "offsets": [0, 70, 108, 112, 116],
        "itemsize": 348,
    }
)
"""The fields of nifti1.h that say how the voxels are stored."""
DATATYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
LENGTH_UNITS_MM = {1: 1000.0, 3: 0.001}
"""Metres and micrometres, by their codes in xyzt_units."""
CHUNK_VOXELS = 2**17
SAME_PLACE_MM = 0.1


def read_voxels(path: Path, shape: Sequence[int]) -> NDArray:
    """Whole numbers in their stored type, and anything else, scaled, as float32."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            header, stored = _storage(file.read(HEADER.itemsize))
            slope, intercept = np.nan_to_num([header["scl_slope"], header["scl_inter"]], posinf=0, neginf=0).tolist()
            scaled = slope != 0 and (slope, intercept) != (1, 0)
            array = np.empty(shape, np.float32 if scaled or stored.kind == "f" else stored.newbyteorder("="))
            file.seek(max(int(header["vox_offset"]), HEADER.itemsize))
            for start in range(0, array.size, CHUNK_VOXELS):
                chunk = array.reshape(-1)[start : start + CHUNK_VOXELS]
                values = np.frombuffer(file.read(chunk.size * stored.itemsize), stored, chunk.size)
                chunk[:] = values * slope + intercept if scaled else values
            file.read(CHUNK_VOXELS)  # gzip compares its checksum on reaching the end
    except InputError:
        raise
    except (gzip.BadGzipFile, EOFError, ValueError, zlib.error):
        raise cut_short() from None
    return array


def geometry_warnings(fields: Mapping[str, str], ijk_to_ras: NDArray) -> tuple[str, ...]:
    """A header states its geometry up to three times. ITK, and so Slicer, does not always follow the sform."""
    if fields["sform_code"] == "0":
        return ()
    sform = np.array([fields[f"srow_{axis}"].split() for axis in "xyz"], float)
    sform *= LENGTH_UNITS_MM.get(int(fields["xyzt_units"]) & 7, 1)
    used = [*(axis for axis in range(3) if int(fields[f"dim[{axis + 1}]"]) > 1), 3]
    if np.allclose(sform[:, used], ijk_to_ras[:3, used], rtol=0.005, atol=[0.005] * (len(used) - 1) + [SAME_PLACE_MM]):
        return ()
    if fields["qform_code"] == "0":
        raise InputError("The header gives two different voxel sizes (pixdim and sform). Save it again with one.")
    return (
        "The file's two geometries (qform and sform) differ, and the one that Slicer shows was used. "
        "Check left and right, and that contours lie where they were drawn.",
    )


def _storage(start: bytes) -> tuple[np.void, np.dtype]:
    """The header and the voxels' type, in the byte order in which the header knows its own size."""
    little = int.from_bytes(start[:4], "little") == HEADER.itemsize
    order: Literal["<", ">"] = "<" if little else ">"
    header = np.frombuffer(start, HEADER.newbyteorder(order), 1)[0]
    if header["datatype"] not in DATATYPES:
        raise InputError("The image holds colours or complex numbers. Give a scan or a mask.")
    return header, np.dtype(order + DATATYPES[header["datatype"]])
