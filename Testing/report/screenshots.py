"""Redraw the README's picture, the demo's two reports side by side: `python -m Testing.report.screenshots`."""

import subprocess
import tempfile
from pathlib import Path

from PIL import Image

from tracersep.cli import main

PICTURE = Path(__file__).parents[2] / "Resources/Screenshots/reports.png"
SHOWN_SHARE = 0.8  # of the page's height; the rest is blank

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(["demo", "--out", folder])
        pages = []
        for job in (Path(folder, "pet"), Path(folder, "renal")):
            subprocess.run(["pdftoppm", "-r", "100", "-png", "-singlefile", job / "report.pdf", job], check=True)
            pages.append(Image.open(job.with_suffix(".png")).copy())
    width, height = pages[0].size
    both = Image.new("RGB", (2 * width, round(SHOWN_SHARE * height)))
    for index, page in enumerate(pages):
        both.paste(page, (index * width, 0))
    both.save(PICTURE, optimize=True)
