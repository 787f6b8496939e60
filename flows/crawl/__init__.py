"""Step 1. List the sources, let the readers claim their files, and plan what to read."""
