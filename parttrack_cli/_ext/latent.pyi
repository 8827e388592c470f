import numpy as np
from numpy.typing import NDArray

_Doubles = NDArray[np.float64]
_Floats = NDArray[np.float32]
_Pairs = list[tuple[int, int]]

def best_offsets(
    maps: _Floats, springs: _Doubles, stretches: _Pairs, count: int
) -> list[tuple[float, _Pairs]]: ...
def subgradient(
    filters: _Doubles,
    springs: _Doubles,
    samples: tuple[_Floats, tuple[int, int, int, int], _Pairs],
    costs: _Doubles,
    offsets: NDArray[np.intc],
    two_stage: bool,
) -> tuple[_Doubles, _Doubles]: ...
def agreement(weights: _Doubles, features: _Floats) -> tuple[float, float]: ...
