"""Says in about ten lines what a journal holds."""

from __future__ import annotations

import collections
import html
import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..._sizes import format_bytes
from ..importer import SourceLine
from ..partition import remedies
from ..partition.memory import SAVED, describe_type
from .findings import LEAST_BYTES, READ_WHOLE
from .journal import Built, Graph, Journal, Value

_MAX_LISTED = 3
_MAX_CAUSE = 140
_LOCATION = re.compile(r" at (.+?):(\d+) ")
#: A value is left out if, with its repeats, it takes less than this share of the peak.
_LEAST_SHARE = 0.02


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def times(number: int) -> str:
    return f" x {number}" if number > 1 else ""


def place(line: SourceLine | None) -> str:
    """The file's name alone, with its folder if it lies outside the working one."""
    if line is None:
        return "an unknown line"
    folder, name = os.path.split(line.file)
    is_near = os.path.abspath(folder) == os.getcwd()
    return f"{name if is_near else os.path.join(os.path.basename(folder), name)}:{line.line}"


def _describe(value: Value) -> str:
    return f"{format_bytes(value.bytes)} at {place(value.line)} ({value.type})"


def _compiled(graphs: Sequence[Graph]) -> str:
    own = [graph for graph in graphs if not graph.is_recipe]
    parts = [count(len(own), "graph")]
    if len(own) < len(graphs):
        parts.append(f"{count(len(graphs) - len(own), 'op')} on deferred values")
    regions = sum(graph.regions for graph in graphs)
    fused = sum(graph.uses_inductor for graph in graphs)
    rest = "the rest" if regions else "everything"
    if fused == 0:
        runner = f"{rest} runs in eager PyTorch"
    elif fused == len(graphs):
        runner = f"Inductor compiles {rest}"
    else:
        runner = f"{rest} goes to Inductor in {count(fused, 'graph')}, and else to eager PyTorch"
    return f"Compiled: {' and '.join(parts)}, with {count(regions, 'region')}; {runner}"


def kept_out(graphs: Sequence[Graph]) -> Iterator[str]:
    """Graphs run one after another, so their savings do not add up, and the best one is given."""
    best = max(
        (graph for graph in graphs if graph.regions),
        key=lambda graph: graph.written_bytes - graph.planned_bytes,
        default=None,
    )
    saved = best.written_bytes - best.planned_bytes if best else 0
    if best and saved > 0:
        yield (
            f"Kept out of memory: an estimated {format_bytes(saved)} of the"
            f" {format_bytes(best.written_bytes)} of intermediates in the graph at"
            f" {place(best.line)}" + (", which gains most" if len(graphs) > 1 else "")
        )


def _streamed(graphs: Sequence[Graph], least: float) -> Iterator[str]:
    values = [graph.streamed for graph in graphs if graph.streamed]
    largest = max(values, key=lambda value: value.bytes, default=None)
    if largest and largest.bytes >= least:
        yield f"Largest value streamed: {_describe(largest)}"


def _deferred(journal: Journal) -> Iterator[tuple[Value, int, int, Built | None]]:
    """For each site: its largest value, how many it deferred, how many were built, and why."""
    for site in journal.sites:
        if site.largest is None:
            continue
        largest = site.largest
        value = Value(site.line, describe_type(largest.shape, largest.dtype), largest.bytes)
        built = None
        if site.built and site.reader:
            built = Built(value, f"{site.reader} needs it whole", remedies.for_reader(site.reader))
        elif site.built:
            built = Built(value, "its readers would be slow without it", remedies.STORED)
        yield value, site.deferred, min(site.built, site.deferred), built


def _fold_built(journal: Journal) -> collections.Counter[Built]:
    """Layers of one graph add up. A graph that is compiled again does not add to itself."""
    folded = collections.Counter(dict.fromkeys(journal.stored, 1))
    for graph in journal.graphs:
        folded |= collections.Counter(graph.built)
    for value, _, _, built in _deferred(journal):
        # The graph or the recipe that built it has it too, with a better reason or a vaguer one.
        twins = [other for other in folded if other.value.bytes == value.bytes]
        if built and (built.remedy != remedies.STORED or {b.reason for b in twins} <= {READ_WHOLE}):
            folded[built] = 1
            for vague in (other for other in twins if other.reason == READ_WHOLE):
                del folded[vague]
    return folded


def _still_built(folded: Mapping[Built, int], least: float) -> Iterator[str]:
    def total(built: Built) -> int:
        """Only the repeats of a saved value are all in memory at once."""
        return built.value.bytes * (folded[built] if built.reason == SAVED else 1)

    ranked = sorted((b for b in folded if total(b) >= least), key=total, reverse=True)
    if not ranked:
        yield "Still built: nothing large"
        return
    shown = ranked[:_MAX_LISTED]
    yield "Still built" + (
        f" (the largest {len(shown)} of {len(ranked)}):" if shown != ranked else ":"
    )
    for built in shown:
        value = built.value
        reason = _LOCATION.sub(
            lambda at: f" at {place(SourceLine(at[1], int(at[2])))} ", built.reason
        )
        yield (
            f"  {place(value.line)}  {format_bytes(value.bytes)}{times(folded[built])}"
            f" ({value.type}), because {reason}"
        )
    yield "To change: " + "; ".join(dict.fromkeys(built.remedy for built in shown))


def first_of(title: str, facts: Mapping[SourceLine, str]) -> Iterator[str]:
    for line, fact in list(facts.items())[:1]:
        more = f", and {len(facts) - 1} more" if len(facts) > 1 else ""
        yield f"{title}: {place(line)}  {textwrap.shorten(fact, _MAX_CAUSE)}{more}"


def _skipped(frames: Mapping[SourceLine, tuple[str, str]]) -> Iterator[str]:
    shown = list(frames.items())[:_MAX_LISTED]
    if shown:
        names = ", ".join(f"{name} at {place(line)}" for line, (name, _) in shown)
        more = f" and {len(frames) - len(shown)} more" if len(frames) > len(shown) else ""
        causes = "; ".join(dict.fromkeys(cause for _, (_, cause) in shown))
        yield f"Skipped by Dynamo: {names}{more} ({textwrap.shorten(causes, _MAX_CAUSE)})"


def summarize(journal: Journal, peak: int) -> Iterator[str]:
    """`peak` is the memory beside which a value has to matter."""
    yield _compiled(journal.graphs)
    deferred = list(_deferred(journal))
    least = max(_LEAST_SHARE * peak, LEAST_BYTES)
    yield from _streamed(journal.graphs, least)
    if deferred:
        values, counts, built, _ = zip(*deferred, strict=True)
        largest = _describe(max(values, key=lambda value: value.bytes))
        yield (
            f"Deferred past a graph's end: {count(sum(counts), 'value')},"
            f" {sum(built) or 'none'} of them built later; the largest is {largest}"
        )
    yield from _still_built(_fold_built(journal), least)
    total, left_out, degree = journal.terms
    if total:
        yield (
            f"Not computed: {left_out / total:.2%} of the terms in kernels that may skip by their"
            " data"
            + f", counting those that a series of degree up to {degree} summed"
            * (degree >= 0)
        )
    yield from _skipped(journal.skipped)
    yield from first_of("Fallback", journal.fallbacks)


def as_html(lines: Iterable[str]) -> str:
    return "<pre>" + html.escape("\n".join(lines)) + "</pre>"


class Report:
    """What unmat has done so far, in about ten lines. It does not change afterwards."""

    def __init__(self, journal: Journal) -> None:
        graphs = journal.graphs
        if not (graphs or journal.sites or journal.fallbacks or journal.skipped):
            self._lines = ["unmat has compiled nothing. Call a compiled function first."]
            return
        peak = max((graph.written_bytes for graph in graphs), default=0)
        compiled, *rest = summarize(journal, peak)
        saving = list(kept_out(graphs))
        if not saving and not any(site.deferred > site.built for site in journal.sites):
            saving = ["Kept out of memory: nothing"]
        self._lines = [compiled, *saving, *rest]

    def __repr__(self) -> str:
        return "\n".join(self._lines)

    def _repr_html_(self) -> str:
        return as_html(self._lines)
