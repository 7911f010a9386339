"""Sites, cases and scorers for one domain each."""
