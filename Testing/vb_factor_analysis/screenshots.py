"""Make the renal tutorial's pictures, of the sample phantom: `python -m Testing.vb_factor_analysis.screenshots`."""

from pathlib import Path

import numpy as np
from PIL import Image

from Testing.host.application import HOST
from Testing.host.views import render_slice

from .user import User

FOLDER = Path(__file__).parents[2] / "Resources" / "Screenshots"


def save_views(tags, name, height):
    picture = Image.fromarray(np.hstack([render_slice(tag) for tag in tags]))
    picture = picture.resize((height * len(tags), height), Image.Resampling.LANCZOS)
    picture.save(FOLDER / name, optimize=True)


def main():
    with HOST.session():
        user = User(HOST, FOLDER)
        HOST.samples["Simulated renogram"]()
        user.apply()
        HOST.save_panel(user.widget, FOLDER / "renal-panel.png")
        save_views([user.views.UPTAKE, user.views.PLAY], "renal-regions.png", 400)
        user.choose(user.ui.pageBox, "Factors")
        save_views(user.cells()[:-1], "renal-factors.png", 180)


if __name__ == "__main__":
    main()
