import numpy as np
from numpy.typing import ArrayLike, NDArray

_Doubles = NDArray[np.float64]
_Floats = NDArray[np.float32]

class Image:
    def __init__(self, pixels: NDArray[np.uint8]) -> None: ...
    def pyramid(self, state: ArrayLike) -> NDArray[np.int16]: ...

class Patches:
    def __init__(self, pixels: NDArray[np.uint8], maps: ArrayLike, mean: _Doubles | None) -> None: ...
    def take(self, picks: ArrayLike) -> _Floats: ...
    def project(self, basis: _Floats) -> tuple[_Floats, _Floats]: ...

def gram_matrix(basis: _Floats) -> _Floats: ...
def sparse_codes(
    templates: _Floats,
    patches: _Floats,
    *,
    sparsity: float,
    error_sparsity: float,
    error_ridge: float,
    lipschitz: float,
    iterations: int,
) -> tuple[_Floats, _Floats]: ...
def sparse_components(matrix: _Doubles, count: int, size: int, steps: int) -> NDArray[np.bool_]: ...
def run_chains(
    image: Image,
    pyramids: NDArray[np.int16],
    models: _Doubles,
    start: ArrayLike,
    *,
    moves: _Doubles,
    chances: _Doubles,
) -> tuple[_Doubles, _Doubles]: ...
