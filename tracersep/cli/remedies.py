"""The options behind a message's remedy. Slicer shows the same messages, so they name no option themselves."""

import re

_BY_HAND = {
    "weight": "--weight-kg",
    "dose": "--dose-mbq",
    "uptake time": "--uptake-min",
    "nuclide": "--nuclide",
    "height": "--height-cm",
    "sex": "--sex",
}
_OF_ONE_SCAN = ("--weight-kg", "--dose-mbq", "--uptake-min")
PHRASES = {
    "give the units": "--units",
    "state the units": "--units",
    "allow the mismatch": "--allow-mismatch",
    "Choose a series by its number": "--series",
    "Give the voxel size": "--voxel-mm",
    "Give the pixel size": "--pixel-mm",
    "Give the frame times": "--frame-times",
    "Give the view:": "--view",
    "Give a view for each": "--view",
    "Give its start, from the start of the study": "--post-void-start-s",
    "name it pelvis": "--factor-name",
    "draw its region": "--roi",
    "draw that kidney's region": "--roi",
    "Give a box round the tumour": "--box",
    "give a box round it": "--box",
    "Click a lesion, or give a box or a mask": "--point, --box or --region",
    "accept it or click it": "--accept or --point",
    "To compare its outline, accept it": "--accept",
    "allow more factors": "--max-factors",
}


def with_options(message: str) -> str:
    """Follow a message with the options that do what it asks.

    Examples
    --------
    >>> with_options("No SUV, for want of the weight and the dose. Give them by hand.")
    'No SUV, for want of the weight and the dose. Give them by hand. Use --weight-kg and --dose-mbq.'
    """
    if re.match("(Baseline|Follow-up|Both scans): ", message):  # `response` lacks most of the options of `pet`
        return message
    wanted = " ".join(re.findall(r"for want of (the .*?)\. Give", re.sub(r" \(.*?\)", "", message)))
    flags = [flag for name, flag in _BY_HAND.items() if f"the {name}" in wanted]
    flags += [flag for phrase, flag in PHRASES.items() if phrase in message]
    if scan := re.match("PERCIST needs the (baseline|follow-up)", message):  # the other scan keeps its header's values
        flags = [f"--{scan[1].replace('-', '')}{flag[1:]}" if flag in _OF_ONE_SCAN else flag for flag in flags]
    if unnamed := [flag for flag in dict.fromkeys(flags) if flag not in message]:
        gap = "\n" if "\n" in message else " "
        return f"{message}{gap}Use {' and '.join(unnamed)}."
    return message
