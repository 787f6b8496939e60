"""Step 4. Compact and audit the parts, and commit them as the next snapshot."""
