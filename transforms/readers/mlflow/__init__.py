"""MLflow's tracking stores. The tags are the user's, or those of the trainer that logged to it.

The modules, in reading order:

    record    what either store holds of a run, and the Run that it makes
    files     the file store: a folder for each run
    database  the SQLite store: all runs in one file
"""

from collections.abc import Iterable

from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import BulkFolder, Claim, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers.mlflow.database import claim_databases, read_database
from runlake.transforms.readers.mlflow.files import claim_folders, read_folder
from runlake.transforms.readers.mlflow.record import run_of


class MlflowReader(Reader):
    name = "mlflow"
    looks_for = "mlruns/<experiment>/<run id>/meta.yaml, or mlflow.db"
    never_opened = r".*\.(sqlite3|(db|sqlite3?)-(wal|shm|journal))"
    bulk_folders = (BulkFolder("artifacts", within=r"(m-|tr-)?[0-9a-f]{32}"),)

    def claim(self, folder: Folder) -> Iterable[Claim]:
        return [*claim_folders(folder), *claim_databases(folder)]

    def read(self, claim: Claim) -> Iterable[Run]:
        return map(run_of, read_database(claim) if claim.lone else read_folder(claim))


READER = MlflowReader()
