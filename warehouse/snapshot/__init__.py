"""A warehouse on disk: immutable snapshots, one pointer, and one writer at a time."""
