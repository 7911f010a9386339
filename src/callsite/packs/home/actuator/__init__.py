"""The actuator's shortlist, decoding limits and guard."""
