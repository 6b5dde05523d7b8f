"""What a run found: records of scenarios, and what is made of them."""
