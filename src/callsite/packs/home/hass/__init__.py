"""Home Assistant, real or simulated, behind one interface."""
