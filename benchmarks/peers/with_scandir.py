"""List a tree and stat its files, which is the least that it takes to see whether one has changed."""

import json
import os
import sys

folders, files = [sys.argv[1]], 0
for folder in folders:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                folders.append(entry.path)
            else:
                entry.stat()
                files += 1
print(json.dumps({"rows": [[files]]}))
