"""Three sensors in each case, and values computed independently with the stacked measurement form."""

from fractions import Fraction

import numpy as np

PRIOR = [[2, 1], [1, 1]]
MATRIX = [[1, 0], [1, 1], [1, 2]]
READINGS = [[1, 2, 2], [0, 1, 3], [2, 1, 4]]

# Matrices, noise variances and readings.
MODELS = {
    "I": ([MATRIX] * 3, [10, 10, 10], READINGS),
    "II": ([MATRIX] * 3, [5, 10, 40], READINGS),
    "III": ([MATRIX, [[1, -1], [2, 1]], [[0, 1]]], [10, [[8, 2], [2, 4]], 5], [[1, 2, 2], [0, 3], [2]]),
}

# An estimate is followed by entries 11, 12 and 22 of its covariance. Local values are the first sensor's.
EXPECTED = {
    "I": {
        "local": [0.6050724638, 0.4094202899, 0.9057971014, 0.2536231884, 0.4710144928],
        "centralized": [0.8765060241, 0.6536144578, 0.5271084337, 0.01506024096, 0.2861445783],
        "guess 5": [0.9242424242, 0.7121212121, 0.5426997245, 0.01377410468, 0.2947658402],
        "eta, lambda": [1, 0.1081769106],
        "mu": [0.9671880920, 0.9767973502],
        "g1": [0.5505102572, 5.449489743],
        "g2": [0.5461236280, 5.920215426],
        "g3": [0.5461236280, 5.920215426],
    },
    "II": {
        "local": [0.75, 0.5, 0.6465517241, 0.08620689655, 0.3448275862],
        "centralized": [0.8049589663, 0.5917583377, 0.5063733194, 0.003492229789, 0.2758861533],
        "guess 5": [0.8476936466, 0.6396866841, 0.5214488804, 0.001269503659, 0.2843112526],
        "eta, lambda": [1.846153846, 0.1171916531],
        "mu": [0.9946377746, 1.005950564],
        "g1": [1.139478981, 4.860521019],
        "g2": [1.124231629, 5.158975860],
        "g3": [1.124231629, 5.158975860],
    },
    "III": {
        "local": [0.6050724638, 0.4094202899, 0.9057971014, 0.2536231884, 0.4710144928],
        "centralized": [0.9295667112, 0.6900171789, 0.4371063180, 0.02672265700, 0.3073105554],
        "guess 5": [0.9726910095, 0.7594354096, 0.4513768420, 0.02336522996, 0.3193006437],
        "eta, lambda": [1.182376361, 0.1918441023],
        "mu": [0.9229873737, 0.9485181741],
        "g1": [0.6648616921, 5.335138308],
        "g2": [0.6542333223, 6.134889956],
        "g3": [0.5524796581, 6.605530873],
    },
}


def exact_ridge(rows, values, prior):
    """Ridge regression in rational arithmetic."""
    table = np.array([[Fraction(cell) for cell in row] for row in np.column_stack([rows, values])])
    system = (table.T @ table)[:-1]
    for pivot in range(len(system)):
        system[pivot, pivot] += 1 / Fraction(prior) ** 2
    for pivot in range(len(system)):
        system[pivot] /= system[pivot, pivot]
        for other in set(range(len(system))) - {pivot}:
            system[other] -= system[other, pivot] * system[pivot]
    return system[:, -1].astype(float)
