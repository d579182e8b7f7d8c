"""What the columns of results are called in words, with their units."""

import re
from collections.abc import Container

COSTS = {
    "transmissions": "frames sent",
    "sim_time": "simulated time (s)",
    "joules": "energy of all nodes (J)",
    "bytes": "bytes sent",
    "lifetime_first_death": "time to the first death (s)",
    "lifetime_half_dead": "time until half are dead (s)",
    "lifetime_split": "time until the network splits (s)",
    "mean_duty_cycle": "mean duty cycle (share of time)",
    "joules_worst_node": "energy of the worst node (J)",
}
OTHER_TOTALS = {
    "joules_sending": "energy for sending (J)",
    "receptions": "copies received",
    "drops": "copies dropped",
    "nodes": "nodes",
    "nodes_found": "nodes",
    "mean_degree": "mean degree",
}
_CHECKS = {
    "estimate_error": "worst error of an estimate (relative)",
    "consensus_error": "worst error of consensus (relative)",
}
_TRACKING = {
    "tracking_error": "tracking error (unit of the data)",
    "settled_error": "error once settled (unit of the data)",
    "alone_error": "error of a node that goes alone (unit of the data)",
    "lag": "lag behind the truth (s)",
    "coverage": "share of nodes and times with an estimate",
    "field_spread": "spread of the field (unit of the data)",
    "frames_per_hour": "frames sent in an hour",
    "joules_per_hour": "energy of all nodes in an hour (J)",
}
_SIZE = {
    "estimate": "estimated size (nodes)",
    "truth": "true size (nodes)",
    "lower": "lower end of the interval (nodes)",
    "upper": "upper end of the interval (nodes)",
    "covered": "share of intervals that hold the true size",
}
_PARAMETRIC = {
    "estimate": "estimate (parameter's unit)",
    "truth": "truth (parameter's unit)",
    "centralized": "centralized estimate (parameter's unit)",
    "standard_error": "standard error (parameter's unit)",
    "distance_to_centralized": "distance from the centralized estimate (parameter's unit)",
    "squared_error_distributed": "squared error of the nodes' estimate",
    "squared_error_centralized": "squared error of the centralized estimate",
    "squared_error_local": "squared error of a node that goes alone",
    "share_gaining": "share of sensors that gain by joining in",
    "size_guess": "guess of the size (sensors)",
    "noise": "estimated noise (unit of the data)",
}
_FIELD = {
    "truth_error_distributed": "distance from the true field (relative)",
    "truth_error_centralized": "centralized field's distance from the true one (relative)",
    "truth_error_reduced": "reduced estimate's distance from the true field (relative)",
    "error": "error against the reference field (relative)",
    "error_reduced": "error against the reduced estimate (relative)",
    "certificate": "certified bound on the error (relative)",
    "certificate_reduced": "certified bound on the error against the reduced estimate (relative)",
    "covered": "share of certificates that hold",
    "alarm": "share of runs with an alarm",
    "distance_at_sites": "distance from the reference field at the sites (relative)",
    "leave_one_out_error": "leave-one-out error (unit of the data)",
    "readings_spread": "spread of the readings (unit of the data)",
    "kernel.length": "kernel's length (unit of the sites)",
    "size_guess": "guess of the size (measurements)",
}
_DELAY = {
    "delay_error_rms": "delay error, rms (records' unit of time)",
    "delay_error_span": "delay error, span (records' unit of time)",
    "delay_span": "span of the delays (records' unit of time)",
    "unflagged_error": "worst error of a delay that is not flagged (cycles)",
    "delay_mismatch": "distance from the centralized delays (kernel lengths)",
    "fit_mismatch": "distance from the centralized fit (relative)",
    "coefficient_spread": "spread of the nodes' coefficients (relative)",
    "length": "kernel's length (records' unit of time)",
    "noise": "noise (unit of the data)",
    "least_lobe_margin": "least lobe margin (twice the log odds)",
    **{flag: f"{flag} sensors" for flag in ("silent", "unmatched", "ambiguous")},
}
# By a metric that tells whose they are, since a user's `error` or `lag` may mean something else.
_FAMILIES = {
    "squared_relative_error": _SIZE,
    "distance_to_centralized": _PARAMETRIC,
    "distance_at_sites": _FIELD,
    "nodes_out_of_step": _DELAY,
    "alone_error": _TRACKING,
}


def in_words(name: str, among: Container[str]) -> str:
    """`among` has the names of the same run or sweep."""
    known = COSTS | OTHER_TOTALS | _CHECKS
    for sign, family in _FAMILIES.items():
        known |= family if sign in among else {}
    if name not in known and (found := re.fullmatch(r"(.+)_(\d+|theory)", name)) and found[1] in known:
        words, bracket, unit = known[found[1]].partition(" (")
        return f"{words}, {'in theory' if found[2] == 'theory' else f'entry {found[2]}'}{bracket}{unit}"
    return known.get(name, name.replace("_", " "))
