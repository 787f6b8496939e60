"""Table declarations, snapshots, the lock, the catalog and the export. Nothing here knows a trainer."""
