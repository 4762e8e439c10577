"""Seeded simulations with known truth, for the demo, the sample data and the tests."""
