"""Step 3. Relate what was read to what the warehouse holds. No other code changes the state."""
