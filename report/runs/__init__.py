"""What the warehouse says about single runs."""
