"""Make the PET tutorial's pictures from the sample data: python -m Testing.tnnmu_segment.screenshots"""

from pathlib import Path

import numpy as np
from PIL import Image

from Testing.host.application import HOST
from Testing.host.views import render_3d, render_slice
from Testing.tnnmu_segment.user import User

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "Resources" / "Screenshots"


def save(name, views):
    """Side by side, with a grey line between them, in few colours."""
    line = np.full((len(views[0]), 4, 3), 128, np.uint8)
    picture = Image.fromarray(np.hstack([part for view in views for part in (line, view)][1:]))
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(FOLDER / name, optimize=True)


def main():
    HOST.load_module(ROOT / "TNNMUSegment" / "TNNMUSegment.py")
    with HOST.session():
        user = User(HOST)
        HOST.samples["Simulated FDG PET"]()
        user.press("applyButton")
        save("pet-review.png", [render_slice("Red"), render_slice("Green"), render_3d("TNNMUMip")])
        HOST.save_panel(user.widget, FOLDER / "pet-panel.png", width=560)
        for method in ("th50", "suv2.5"):
            user.tick(method, name="methodTable")
        user.press("compareButton")
        save("pet-compare.png", [render_slice(f"TNNMUMethod{index}") for index in range(3)])
        assert not HOST.dialogs, HOST.dialogs


if __name__ == "__main__":
    main()
