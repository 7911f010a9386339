"""`run --race`: stopping a candidate at a site once it cannot be chosen there."""
