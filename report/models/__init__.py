"""Saved models as files on disk: which they are, which must be kept, and copying one out. Nothing here deletes."""
