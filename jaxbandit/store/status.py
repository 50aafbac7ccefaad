"""Where a job stands, in words."""

from collections import Counter
from itertools import groupby

from jaxbandit.results.layout import printable
from jaxbandit.results.tables import align
from jaxbandit.store.ledger import Ledger
from jaxbandit.store.manifest import RULES_REVISION


def progress_table(ledger: Ledger) -> str:
    """The runs that are stored and that are planned, for each policy."""
    planned, lacking = Counter[str](), Counter[str]()
    for tally in ledger.tallies:
        name = tally.sheet.name or "uniform play"
        planned[name] += tally.planned
        lacking[name] += sum(map(len, tally.wanted))
    rows = [
        (
            printable(name),
            f"{runs - lacking[name]:,}",
            f"{runs:,}",
            f"{100 - -(-100 * lacking[name] // runs)}%",
        )
        for name, runs in planned.items()
    ]
    return align([("policy", "runs stored", "planned", "done"), *rows])


def what_is_left(ledger: Ledger, advise: bool = True) -> str:
    if ledger.is_finished:
        return "Every run is stored."
    if ledger.manifest.rules != RULES_REVISION:
        return "Another version of jaxbandit began it, so it cannot be continued. What is stored can be read."
    if ledger.failure:
        return f"It failed: {ledger.failure}. Correct the spec and run it again."
    shards, tallies = ledger.manifest.shards, [ledger.tallies[cell] for cell in ledger.unfinished]
    lacking = [(tally, block) for tally in tallies for block in tally.wanted]
    if not lacking:
        return (
            f"Every run is stored, but those of {tallies[0].sheet.label} have not been checked. "
            "`jaxbandit run` does that, and plays none of them again."
        )
    text = f"{sum(len(block) for _, block in lacking):,} runs are missing"
    if shards > 1:
        owners = sorted({tally.sheet.owner(block, shards) for tally, block in lacking})
        text += f", from shard{'s' * (len(owners) > 1)} {_ranges(owners)} of {shards}"
    if any(tally.sheet.refinements for tally, _ in lacking):
        text += "; a sampler did not keep up, so its runs are played again with a finer one"
    if any(tally.sheet.target_se for tally, _ in lacking):
        text += "; the precision may then call for more"
    return (
        f"{text}."
        + advise * f" Run {'those shards, or the whole spec,' if shards > 1 else 'the spec'} again."
    )


def _ranges(numbers: list[int]) -> str:
    """Such as 0,2,5-9, which is how SLURM's --array takes them."""
    stretches = ([n for _, n in pairs] for _, pairs in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return ",".join(f"{s[0]}-{s[-1]}" if len(s) > 2 else ",".join(map(str, s)) for s in stretches)
