"""A plug-in that a child process finds as it would an installed package."""

import os
import re


def install(folder, source, entry):
    """Lay a module out as an installed package, and return the environment that finds it."""
    (folder / "plugin-1.0.dist-info").mkdir(parents=True)
    (folder / "plugin-1.0.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1.0\n")
    (folder / "plugin-1.0.dist-info/entry_points.txt").write_text(f"[runlake.readers]\n{entry}\n")
    (folder / f"{re.search(r'= *(.*):', entry)[1]}.py").write_text(source)
    return os.environ | {"PYTHONPATH": str(folder)}
