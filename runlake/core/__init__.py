"""The lowest layer: `runlake.toml`, its rules, paths, object storage and errors."""
