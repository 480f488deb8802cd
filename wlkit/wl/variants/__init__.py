"""The tests between 1-WL and 2-FWL, declared with `Colors`."""
