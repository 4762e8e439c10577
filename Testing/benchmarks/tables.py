"""The benchmarks' tables, as Markdown that can be pasted into docs/validation."""


def print_table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
