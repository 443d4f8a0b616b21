"""Prints a table of our figures, beside the built-in's and a target if there is one."""

MB = 1e6


def show_heading(title: str) -> None:
    print(f"\n{title:72}{'ours':>9}{'built-in':>10}{'target':>8}")


def show(
    name: str, ours: float, built_in: float | None = None, target: float | None = None
) -> None:
    """Print a row. A target is the most that our figure should be."""
    row = f"{name:72}{ours:9.2f}"
    if built_in is None:
        row += " " * 10
    else:
        row += f"{built_in:10.2f}"
    if target is not None:
        verdict = "met" if ours <= target else "MISSED"
        row += f"{target:8g}  {verdict}"
    print(row, flush=True)
