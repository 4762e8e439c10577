"""Grey-scale images with outlines and labels. High uptake is dark, as nuclear medicine prints it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from reportlab.lib.colors import Color, white
from reportlab.lib.utils import ImageReader
from reportlab.platypus import Flowable

from tracersep.colours import Colour
from tracersep.report.page import INK, MUTED, RULE, rgb

CAPTION_HEIGHT = 9
_LEAST_PIXELS = 256  # viewers draw coarser images as blocks, or each blur them their own way


@dataclass(frozen=True, eq=False)
class Overlay:
    """The outline of a mask with the picture's shape, and a label beside it."""

    mask: NDArray[np.bool_]
    colour: Colour
    label: str = ""
    dashed: bool = False


class Picture(Flowable):
    """An image (rows from the top, columns from the left) fitted into `width` x `height`, above its caption.

    `black` is the value drawn black, by default the image's maximum. `sides` names its left and right edges.
    """

    def __init__(
        self,
        image: NDArray,
        pixel_mm: Sequence[float] | NDArray,
        width: float,
        height: float,
        *,
        black: float | None = None,
        overlays: Sequence[Overlay] = (),
        sides: tuple[str, str] = ("", ""),
        caption: str = "",
    ) -> None:
        super().__init__()
        image = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
        self.grey = 255 * (1 - np.clip(image / (black or image.max() or 1), 0, 1))
        self.overlays, self.sides, self.caption = overlays, sides, caption
        self.bottom = CAPTION_HEIGHT if caption else 0
        size_mm = np.multiply(image.shape, pixel_mm)
        self.size = size_mm * min((height - self.bottom) / size_mm[0], width / size_mm[1])
        self.width, self.height = width, self.size[0] + self.bottom
        self.left = (width - self.size[1]) / 2

    def draw(self) -> None:
        canvas = self.canv
        pixels = np.maximum(self.grey.shape, self.size / self.size.max() * _LEAST_PIXELS).astype(int)
        image = Image.fromarray(self.grey.astype(np.uint8)).resize(pixels[::-1].tolist(), Image.Resampling.BILINEAR)
        frame = (self.left, self.bottom, *self.size[::-1])
        canvas.drawImage(ImageReader(image), *frame)
        canvas.setStrokeColor(RULE)
        canvas.setLineWidth(0.3)
        canvas.rect(*frame)
        canvas.setFont("Helvetica", 6.5)
        canvas.setFillColor(MUTED)
        canvas.drawCentredString(self.width / 2, 2, self.caption)
        canvas.setFont("Helvetica-Bold", 8)
        for x, side in zip((self.left + 5, self.width - self.left - 5), self.sides, strict=True):
            self._draw_label(x, self.height - 9, side, INK)
        for overlay in self.overlays:
            if overlay.mask.any():
                self._draw_overlay(overlay)

    def _draw_overlay(self, overlay: Overlay) -> None:
        canvas = self.canv
        row, column = np.moveaxis(_edges(overlay.mask) * self.size / self.grey.shape, -1, 0)
        x, y = self.left + column, self.height - row
        canvas.setStrokeColor(rgb(overlay.colour))
        canvas.setLineWidth(0.4 if overlay.dashed else 0.7)
        canvas.setLineCap(0 if overlay.dashed else 1)
        canvas.setDash([1, 1] if overlay.dashed else [])
        canvas.lines(np.transpose([x[:, 0], y[:, 0], x[:, 1], y[:, 1]]).tolist())
        self._draw_label((x.min() + x.max()) / 2, min(y.max() + 2, self.height - 8), overlay.label, rgb(overlay.colour))

    def _draw_label(self, x: float, y: float, label: str, colour: Color) -> None:
        """On a white ground, so that it shows over high uptake too."""
        half_width = self.canv.stringWidth(label) / 2
        if label:
            self.canv.setFillColor(white)
            self.canv.roundRect(x - half_width - 0.5, y - 0.7, 2 * half_width + 1, 7.2, 1, stroke=0, fill=1)
            self.canv.setFillColor(colour)
            self.canv.drawCentredString(x, y, label)


def _edges(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The pixel sides between the mask and its outside: (sides, both ends, row and column of the corner)."""
    padded = np.pad(mask, 1)
    level = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])[:, None] + np.array([[0, 0], [0, 1]])
    upright = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])[:, None] + np.array([[0, 0], [1, 0]])
    return np.concatenate([level, upright])
