"""Read each run's scalars with tbparse."""

import json
import sys
from pathlib import Path

from tbparse import SummaryReader

rows = []
for run in sorted(Path(sys.argv[1]).iterdir()):
    for tag, points in SummaryReader(str(run), event_types={"scalars"}).scalars.groupby("tag"):
        rows.append([run.name, tag, len(points), int(points["step"].sum()), float(points["value"].sum())])
print(json.dumps({"rows": rows}))
