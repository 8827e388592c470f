import numpy as np
from numpy.typing import NDArray

_Doubles = NDArray[np.float64]

def conditioning(patches: NDArray[np.float32]) -> _Doubles: ...
def hop_basins(
    image: NDArray[np.float32],
    patches: NDArray[np.float32],
    offsets: _Doubles,
    proposals: _Doubles,
    tolerances: _Doubles,
    *,
    iterations: int,
    photometric_gain: float,
    geometric_gain: float,
) -> tuple[_Doubles, _Doubles, _Doubles, _Doubles]: ...
