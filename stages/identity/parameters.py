"""The numbers that identity goes by. benchmarks/sensitivity.py shows what each is worth.

A size is the square root of an object's area. Seconds are those of `isoline.stages.evidence.pace`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    # Real?
    proof: float = 4.0  # nats that confirm an object. As many against retire it, and it can bank twice as many
    evidence_rate: float = 12.0  # nats a second for clear evidence, since neighbouring frames say much the same
    least_support: float = 1.8  # nats a pixel, which noise, leaves and light reach as often as objects do
    least_edge: float = 0.25  # log ratio: light and swaying scenery have about the background's own edge
    plain_area: float = 0.004  # share of the picture under which a patch is the more likely a scrap, the smaller
    travel_worth: float = 6.0  # nats for each size travelled, which scenery never does
    doubt_rate: float = 1.2  # nats a second against what has yet to prove itself, so that it cannot stay for ever
    clutter: float = 8.0  # things like it that have come to nothing near it, which halve what its looks are worth
    falling: float = 3.0  # sizes a second, from which a small thing that goes downwards may be snow, rain or a leaf
    # Where?
    jitter: float = 0.06  # sizes by which a box wavers, as limbs swing
    agility: float = 0.6  # sizes a second by which a velocity drifts in a second
    blindness: float = 5.0  # times that jitter, added for a thing that is wholly hidden
    # One or several?
    piece_gap: float = 0.28  # sizes of background between a piece and its object, as where its colours match
    piece_slip: float = 1.2  # sizes a second between their velocities, as when it turns
    piece_excess: float = 0.36  # log ratio by which a piece may widen an object past the usual
    upright: float = 3.0  # times as much that it may heighten it: things stand side by side, not on each other
    group_rate: float = 18.0  # nats a second for a pair that is plainly one
    # Who?
    return_odds: float = 7.5  # nats for a new outline being a lost object that is just where, and as, expected
    colour_worth: float = 10.5  # nats against that for wholly different colours
    motion_worth: float = 0.5  # share of the filter's own log-odds that is believed, since it is only a model
    size_spread: float = 0.3  # log ratio by which an object's height changes while it is lost
    border_cost: float = 1.5  # nats against a return at the border, where things leave and others come
    maturity: float = 1.3  # seconds for which a new outline shows its own motion and colours before it is matched
    memory: float = 8.0  # seconds for which a lost object can come back
    delay: float = 5.0  # seconds by which a file's frames come late
