"""NMU on the histogram against NMU on every voxel, on a simulated chest of the paper's size.

python -m Testing.benchmarks.nmu_speed
"""

import time

import numpy as np

from Testing.pet.dense import dense_masks
from tracersep.agreement import dice
from tracersep.pet import PetParameters, delineate
from tracersep.pet.tnnmu import factorise
from tracersep.phantoms.pet import pet_phantom
from tracersep.volume import Volume

SHAPE, SPACING_MM = (50, 120, 120), (3.27, 5.47, 5.47)


def paper_scan():
    """A chest slab with one tumour, in the paper's matrix and voxel size."""
    scan = pet_phantom(spacing_mm=SPACING_MM, superior_mm=(-75, 95)).scan
    array = scan.array[: SHAPE[0]]
    padding = [((want - size) // 2, (want - size + 1) // 2) for want, size in zip(SHAPE, array.shape, strict=True)]
    return Volume(np.pad(np.maximum(array, 0), padding), scan.ijk_to_ras, scan.units)


def histogram_masks(image):
    factorisation = factorise(image, PetParameters())
    return [factorisation.select(0.15, index)[factorisation.bins] for index in range(len(factorisation.tables))]


def timed(function, argument, repeats):
    """The result, and the least processor time in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(argument)
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def main():
    scan = paper_scan()
    dense, dense_s = timed(dense_masks, scan.array, 1)
    masks, histogram_s = timed(histogram_masks, scan.array, 5)
    result, unaided_s = timed(delineate, scan, 5)
    print(f"{'120 x 120 x 50 voxels':<44}{'seconds':>8}{'faster':>8}{'target':>8}")
    print(f"{'NMU on every voxel':<44}{dense_s:8.3f}")
    print(f"{'NMU on the histogram':<44}{histogram_s:8.3f}{dense_s / histogram_s:7.0f}x{500:7}x")
    print(f"{'Finding, outlining and measuring, no input':<44}{unaided_s:8.3f}{dense_s / unaided_s:7.0f}x{200:7}x")
    print(result.summary)
    print("Dice of each component's mask:", *(f"{dice(*pair):.3f}" for pair in zip(masks, dense, strict=True)))


if __name__ == "__main__":
    main()
