"""The warehouse for reinforcement-learning results: `ingest` result folders, then `connect` and ask in SQL."""

import os

# Python started in a clone finds this folder before any installed copy. If the clone has no symbolic links,
# the subpackages lie only beside it.
if not os.path.isdir(os.path.join(__path__[0], "warehouse")):
    __path__.append(os.path.dirname(__path__[0]))

from runlake.api import connect, ingest
from runlake.core.errors import RunlakeError
from runlake.results import compare, plot, score_matrix

__all__ = ["RunlakeError", "compare", "connect", "ingest", "plot", "score_matrix"]
