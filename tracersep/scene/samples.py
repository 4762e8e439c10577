"""Entries in the Sample Data module that are simulated on the spot, so that they need no network."""

from collections.abc import Callable
from typing import Any

from tracersep.scene.jobs import error_dialog


def register_sample(name: str, thumbnail: str, load: Callable[[], Any]) -> None:
    """Add a button that calls `load`, which puts a phantom into the scene."""
    import SampleData

    def make(_source: Any) -> None:
        with error_dialog():
            load()

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="TracerSep",
        sampleName=name,
        uris=[],  # the constructor measures these lists, so they cannot be left out
        fileNames=[],
        thumbnailFileName=thumbnail,
        customDownloader=make,
    )
