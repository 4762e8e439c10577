"""The joint model of the whole study: its factors, their priors, and the updates that fit them."""
