"""The benchmark's tables. Times are wall times, unless marked as CPU. A figure in bold misses its target."""

from collections import defaultdict
from operator import attrgetter

from Testing.benchmarks.speed.inputs import SIZES
from Testing.benchmarks.speed.targets import Race
from Testing.benchmarks.tables import print_table

MOST_GROWTH = 12
MOST_MEMORY = 3
"""Times the input as float32."""
EVERYDAY = {
    ("pet-logic", "Apply"): "Logic: PET Apply",
    ("pet-ct-logic", "Apply"): "Logic: PET/CT Apply",
    ("response-logic", "Assess"): "Logic: response",
    ("renal-logic", "Apply"): "Logic: renal Apply",
    ("pet-commands", "`pet`, .nii.gz"): "`pet`",
    ("pet-commands", "`pet --dicom`, a DICOM series"): "`pet --dicom`",
    ("response", "`response`"): "`response`",
    ("renal-commands", "`renal`"): "`renal`",
    ("renal-commands", "`factors`"): "`factors`",
}


def print_features(features):
    rows = [
        [
            feature.name,
            *(f"{seconds(cost.wall_s)} ({seconds(cost.cpu_s)})" for cost in feature.costs),
            f"{feature.growth:.1f}x",
            f"{feature.memory_bytes / 2**20:.0f} MiB",
            f"{feature.memory_ratio:.1f}x" if feature.input_bytes else "",
        ]
        for feature in features
    ]
    sizes = [f"{size.capitalize()} (CPU)" for size in SIZES]
    print_table([features[0].section, *sizes, "Growth", "Memory", "Of the input"], rows)


def print_sizes(races):
    rows = [
        [
            race.work,
            race.size,
            *(f"{seconds(cost.wall_s)} ({seconds(cost.cpu_s)})" for cost in (race.ours, race.theirs)),
            f"{race.share_of_limit():.0%} ({race.share_of_limit('cpu_s'):.0%})",
        ]
        for race in _worst(races, attrgetter("work", "size"))
    ]
    print_table(["Work", "Size", "Time (CPU)", "Peer (CPU)", "Limit used (CPU)"], rows)


def print_races(races):
    rows = []
    for race in _worst(races, attrgetter("work")):
        ratio, is_met = race.ours.wall_s / race.theirs.wall_s, race.share_of_limit() <= 1
        limit = _ratio(race.most_ratio) + (f", or {seconds(race.quick_s)}" if race.quick_s else "")
        rows.append([race.work, race.peer, f"{1000 * race.ours.wall_s:.0f}", marked(_ratio(ratio), is_met), limit])
    print_table(["Work", "Peer", "ms", "Ratio", "Limit"], rows)


def print_limits(features):
    sized, rows = [feature for feature in features if feature.input_bytes], []
    for label, group, measure, most in (
        ("Time for tenfold input", features, attrgetter("growth"), MOST_GROWTH),
        ("Peak memory per input", sized, attrgetter("memory_ratio"), MOST_MEMORY),
    ):
        if group:
            worst, kept = max(group, key=measure), sum(measure(feature) <= most for feature in group)
            ratio = marked(f"{measure(worst):.1f}", kept == len(group))
            rows.append([label, most, f"{kept}/{len(group)}", f"{worst.section}: {worst.name}", ratio])
    print_table(["Ratio", "Limit", "Within", "Worst", "At"], rows)


def print_everyday(features):
    costs = {(feature.section, feature.name): feature.costs for feature in features}
    rows = [[label, *(f"{cost.wall_s:.2f}" for cost in costs[key])] for key, label in EVERYDAY.items() if key in costs]
    if rows:
        print_table(["Seconds", *map(str.capitalize, SIZES)], rows)


def _worst(races, key):
    """Of each group, the one that comes nearest to its limit."""
    groups = defaultdict(list)
    for race in races:
        groups[key(race)].append(race)
    return [max(group, key=Race.share_of_limit) for group in groups.values()]


def marked(figure, is_met):
    return figure if is_met else f"**{figure}**"


def seconds(time_s):
    return f"{time_s * 1000:.0f} ms" if time_s < 1 else f"{time_s:.1f} s"


def _ratio(ratio):
    return f"1/{1 / ratio:.0f}" if ratio < 0.05 else f"{ratio:.2f}"
