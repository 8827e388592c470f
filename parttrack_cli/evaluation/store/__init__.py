"""The output folder: runs that never change, the trackers' versions, and experiments that list runs."""

from parttrack_cli.evaluation.store.catalog import Catalog, experiments_of
from parttrack_cli.evaluation.store.folder import Damaged, Store
from parttrack_cli.evaluation.store.locate import Locator
from parttrack_cli.evaluation.store.names import Names
from parttrack_cli.evaluation.store.records import Experiment, Rows

__all__ = ["Catalog", "Damaged", "Experiment", "Locator", "Names", "Rows", "Store", "experiments_of"]
