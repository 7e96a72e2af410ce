"""Who is who over a whole file: which contacts swapped two animals, judged by their looks before and after."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.parting import Doubles

CHUNK = 20  # frames whose looks are averaged into one sample
LAG = 3  # samples after which an animal's looks have changed as much as they ever do
MOST_SAMPLES = 2.0  # that one stretch between contacts is worth, since light and posture stay much the same over it
LEAST_SPREADS = 0.015, 0.02, 0.5, 0.3, 0.3, 0.3  # of log area, slimness, Y, U, V and Y's deviation
SAMENESS = 1.5  # times that variation, which animals that are all alike can seem to have between them
TRUST = 2.0  # nats from looks, beyond which more say less and less about a doubt, since light can fool them
OUTLIER = 3.0  # deviations, past which a sample says no more
BEAM = 64  # namings that are kept open
PAUSE = 3  # frames without a low margin that end a contact


class Contact(NamedTuple):
    """A run of frames in which two seats could have changed hands."""

    pair: tuple[int, int]
    first: int
    last: int
    at: int  # the likeliest frame for that
    odds: float  # of it, by their motion alone

    @property
    def margin(self) -> float:
        return -math.log(min(self.odds, 1))


class Contacts:
    """Gathers each frame's margins into contacts."""

    def __init__(self) -> None:
        self._open: dict[tuple[int, int], tuple[Contact, float]] = {}

    def add(self, number: int, margins: Mapping[tuple[int, int], float]) -> list[Contact]:
        """Take the margins between a frame and the one before. Returns the contacts that are over."""
        for pair, margin in margins.items():
            old, least = self._open.get(pair) or (Contact(pair, number, number, number, 0), math.inf)
            at = number if margin < least else old.at
            self._open[pair] = Contact(pair, old.first, number, at, old.odds + math.exp(-margin)), min(margin, least)
        over = [pair for pair, (contact, _) in self._open.items() if number - contact.last >= PAUSE]
        return [self._close(pair) for pair in over]

    def end(self) -> list[Contact]:
        return [self._close(pair) for pair in list(self._open)]

    def _close(self, pair: tuple[int, int]) -> Contact:
        # Frames of two that rest side by side are not so many separate chances to swap.
        contact, least = self._open.pop(pair)
        return contact._replace(odds=math.exp(-least) * (1 + math.log(contact.odds) + least))


class Looks:
    """Each seat's looks over time, in units of one animal's own variation, with 0 for the average animal."""

    def __init__(self, values: NDArray[np.float32]) -> None:
        """`values` is frames x seats x features, and NaN where a seat was not seen by itself."""
        self._values = values
        chunks = [self._mean(values[start : start + CHUNK]) for start in range(0, len(values), CHUNK)]
        samples = np.array([np.where(count[:, None] >= CHUNK / 4, mean, np.nan) for mean, count in chunks])
        lag = max(1, min(LAG, len(samples) // 2))
        changes, seen = (part.reshape(-1, values.shape[2]) for part in (samples[lag:] - samples[:-lag], samples))
        changes, seen = changes[np.isfinite(changes[:, 0])], seen[np.isfinite(seen[:, 0])]
        self._centre, self._spread = np.zeros(values.shape[2]), np.ones(values.shape[2])
        self.variety = np.zeros(values.shape[2])  # the variance between animals
        if len(changes) >= 3:
            # Most seats keep their animal for that long, so a quantile is not misled by those that do not.
            own = np.quantile(np.abs(changes), 0.7, 0) / 1.036 / math.sqrt(2)
            self._centre, self._spread = np.median(seen, 0), np.maximum(own, LEAST_SPREADS)
            whole = np.quantile(np.abs(seen - self._centre), 0.8, 0) / 1.28
            self.variety = np.maximum((whole / self._spread) ** 2 - SAMENESS, 0)

    @staticmethod
    def _mean(values: NDArray[np.float32]) -> tuple[Doubles, NDArray[np.int64]]:
        count = np.isfinite(values[..., 0]).sum(0)
        return np.nansum(values, 0, dtype=float) / np.maximum(count, 1)[..., None], count

    def sample(self, seat: int, first: int, end: int) -> Doubles:
        """Its weight, and then its weighted looks."""
        mean, count = self._mean(self._values[first:end, seat])
        weight, limit = min(count / CHUNK / LAG * 2, MOST_SAMPLES), OUTLIER * np.sqrt(1 + self.variety)
        return np.asarray(weight * np.r_[1, np.clip((mean - self._centre) / self._spread, -limit, limit)])

    def coherence(self, sums: Doubles) -> Doubles:
        """The log-likelihood that samples with these sums are of one animal, but for terms that no naming changes."""
        gain = 1 + sums[..., :1] * self.variety
        return np.asarray((sums[..., 1:] ** 2 * self.variety / gain - np.log(gain)).sum(-1) / 2)


class Naming(NamedTuple):
    contacts: list[Contact]  # in order
    swapped: list[bool]
    chances: list[float]  # that each decision is wrong


def untangle(contacts: Sequence[Contact], looks: Looks, count: int, frames: int) -> Naming:
    """The likeliest swaps, by a beam search through time. Each naming carries the summed looks of its animals."""
    contacts = sorted(contacts, key=lambda contact: (contact.at, contact.pair))
    # The stretch of each seat that starts at each of its contacts, and its first one.
    ends, after = [frames] * count, list[Doubles]()
    for contact in reversed(contacts):
        after.append(np.array([looks.sample(seat, contact.at, ends[seat]) for seat in contact.pair]))
        ends[contact.pair[0]] = ends[contact.pair[1]] = contact.at
    after.reverse()
    opening = np.array([looks.sample(seat, 0, end) for seat, end in enumerate(ends)])
    sums, names, scores, steps = opening[None], np.arange(count, dtype=np.int16)[None], np.zeros(1), []
    for contact, samples in zip(contacts, after, strict=True):
        pair, size = list(contact.pair), len(scores)
        known = np.concatenate([sums[:, pair], sums[:, pair[::-1]]])
        scores = np.r_[scores, scores - contact.margin]
        scores += (looks.coherence(known + samples) - looks.coherence(known)).sum(1)
        names = np.concatenate([names, names])
        names[size:, pair] = names[size:, pair[::-1]]
        distinct = {names[row].tobytes(): row for row in np.argsort(-scores, kind="stable")[::-1].tolist()}
        kept = np.array(sorted(distinct.values(), key=lambda row: (-scores[row], row))[:BEAM])
        sums, names, scores = sums[kept % size], names[kept], scores[kept]
        sums[:, pair] = known[kept] + samples
        steps.append((kept.astype(np.uint8), size))
    row, swapped = 0, []
    for kept, size in reversed(steps):
        swap, row = divmod(int(kept[row]), size)
        swapped.append(bool(swap))
    swapped.reverse()
    return Naming(contacts, swapped, list(_chances(contacts, swapped, after, opening, looks)))


def _chances(
    contacts: Sequence[Contact], swapped: Sequence[bool], after: Sequence[Doubles], opening: Doubles, looks: Looks
) -> Iterator[float]:
    """How much worse it would be to decide each the other way: for good, or until those two next meet, or since."""
    names, totals = list(range(len(opening))), opening.copy()
    meetings: dict[tuple[int, int], list[int]] = {}
    pairs, before, margins = [], [], []
    for number, (contact, swap, samples) in enumerate(zip(contacts, swapped, after, strict=True)):
        a, b = contact.pair
        names[a], names[b] = (names[b], names[a]) if swap else (names[a], names[b])
        pairs.append(pair := (min(names[a], names[b]), max(names[a], names[b])))
        before.append(totals[pair[0]] - totals[pair[1]])
        margins.append(-contact.margin if swap else contact.margin)
        totals[[names[a], names[b]]] += samples
        meetings.setdefault(pair, []).append(number)
    losses = np.zeros(len(contacts))
    for (a, b), numbers in meetings.items():
        marks, own = (
            np.array([*(before[number] for number in numbers), totals[a] - totals[b]]),
            np.take(margins, numbers),
        )

        def loss(moved: Doubles, a: int = a, b: int = b) -> Doubles:
            kept = looks.coherence(totals[a]) + looks.coherence(totals[b])
            lost = kept - looks.coherence(totals[a] - moved) - looks.coherence(totals[b] + moved)
            return np.asarray(np.sign(lost) * TRUST * np.log1p(np.abs(lost) / TRUST))

        between = np.r_[np.inf, own[:-1] + own[1:] + loss(np.diff(marks[:-1], axis=0)), np.inf]
        losses[numbers] = np.minimum(own + loss(marks[-1] - marks[:-1]), np.minimum(between[:-1], between[1:]))
    return (1 / (1 + math.exp(min(max(loss, 0), 30))) for loss in losses.tolist())
