import numpy as np
from numpy.typing import NDArray

_Counts = NDArray[np.int16]

def histogram_gaps(
    window: NDArray[np.uint8], strips: NDArray[np.intc], edges: _Counts, counts: _Counts, span: int
) -> NDArray[np.float32]: ...
