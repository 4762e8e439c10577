"""The benchmark's tables. Times are wall times, unless marked as CPU."""

from collections import defaultdict
from operator import attrgetter

from Testing.benchmarks.speed.inputs import SIZES
from Testing.benchmarks.speed.targets import Race
from Testing.benchmarks.tables import print_table

MOST_GROWTH = 12
MOST_MEMORY = 3
"""Times the input as float32."""
EVERYDAY = {
    ("pet-logic", "Apply"): "PET in Slicer: Apply",
    ("pet-logic", "One click"): "PET in Slicer: one click",
    ("pet-logic", "The slider"): "PET in Slicer: the slider",
    ("pet-commands", "`pet`, .nii.gz"): "`tracersep pet`, with its report",
    ("pet-commands", "`pet --dicom`, a DICOM series"): "The same from DICOM to DICOM",
    ("renal-logic", "Apply"): "Renogram in Slicer: Apply",
    ("renal-logic", "Renaming a factor"): "Renogram in Slicer: after an edit",
    ("renal-commands", "`renal`"): "`tracersep renal`, with its report",
    ("renal-commands", "`factors`"): "`tracersep factors`, with its report",
}


def print_features(features):
    rows = [
        [
            feature.name,
            *(f"{_time(cost.wall_s)} ({_time(cost.cpu_s)})" for cost in feature.costs),
            f"{feature.growth:.1f}x",
            f"{feature.memory_bytes / 2**20:.0f} MiB",
            f"{feature.memory_ratio:.1f}x" if feature.input_bytes else "",
        ]
        for feature in features
    ]
    sizes = [f"{size.capitalize()} (CPU)" for size in SIZES]
    print_table([features[0].section, *sizes, "Growth", "Memory", "Of the input"], rows)


def print_races(races):
    """For each piece of work, the patient who comes nearest to the limit."""
    by_work = defaultdict(list)
    for race in races:
        by_work[race.work].append(race)
    rows = []
    for work, runs in by_work.items():
        worst = max(runs, key=Race.share_of_limit)
        times = _time(worst.ours.wall_s), f"{worst.peer}: {_time(worst.theirs.wall_s)}"
        ratio = _ratio(worst.ours.wall_s / worst.theirs.wall_s)
        limit = _ratio(worst.most_ratio) + (f", or {_time(worst.quick_s)}" if worst.quick_s else "")
        used = f"{worst.share_of_limit():.0%} ({max(race.share_of_limit('cpu_s') for race in runs):.0%})"
        rows.append([work, *times, ratio, limit, used, _verdict(worst.share_of_limit() <= 1)])
    print_table(["Work", "Time", "Peer", "Ratio", "At most", "Limit used (CPU)", "Target"], rows)


def print_limits(features):
    in_slicer = [feature for feature in features if feature.section.endswith("logic")]
    others = [feature for feature in features if feature.input_bytes and feature not in in_slicer]
    rows = []
    for label, group, measure, most in (
        ("Time for ten times the input", features, attrgetter("growth"), MOST_GROWTH),
        ("Peak memory, core and commands", others, attrgetter("memory_ratio"), MOST_MEMORY),
        ("Peak memory, with the scene's copies", in_slicer, attrgetter("memory_ratio"), MOST_MEMORY),
    ):
        if group:
            worst, over = max(group, key=measure), sum(measure(feature) > most for feature in group)
            verdict = _verdict(not over) + (f" by {over} of {len(group)}" if over else f" by all {len(group)}")
            rows.append([label, f"{worst.section}: {worst.name}", f"{measure(worst):.1f}x", f"{most}x", verdict])
    print_table(["Limit", "Worst feature", "Ratio", "At most", "Target"], rows)


def print_everyday(features):
    costs = {(feature.section, feature.name): feature.costs for feature in features}
    rows = [[label, *(_time(cost.wall_s) for cost in costs[key])] for key, label in EVERYDAY.items() if key in costs]
    if rows:
        print_table(["Everyday work", *map(str.capitalize, SIZES)], rows)


def _verdict(is_met):
    return "met" if is_met else "**missed**"


def _time(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _ratio(ratio):
    return f"1/{1 / ratio:.0f}" if ratio < 0.05 else f"{ratio:.2f}"
