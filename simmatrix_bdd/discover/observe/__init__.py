"""Running experiments on the fleet, and noting what each agent does."""
