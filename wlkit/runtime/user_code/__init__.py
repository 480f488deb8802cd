"""Loading of users' models and tests, and reporting of their errors. It does not load torch."""
