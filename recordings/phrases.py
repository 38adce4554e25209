"""Names, counts and lines, for messages."""

from collections.abc import Sequence
from itertools import groupby


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a message."""
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def skipped_lines(skipped: Sequence[tuple[int, str]]) -> str:
    """As in `3 lines skipped (title at line 1-2; remark at line 40)`."""
    named = "; ".join(f"{kind} at line {lines}" for kind, lines in skipped_by_kind(skipped).items())
    return f"{counted(len(skipped), 'line')} skipped ({named})" * bool(skipped)


def skipped_by_kind(skipped: Sequence[tuple[int, str]]) -> dict[str, str]:
    kinds = dict.fromkeys(kind for _, kind in skipped)
    return {kind: ranges([line for line, own in skipped if own == kind]) for kind in kinds}


def ranges(lines: Sequence[int]) -> str:
    runs = ([line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0]))
    return listed([f"{run[0]}" + f"-{run[-1]}" * (len(run) > 1) for run in runs], 5)
