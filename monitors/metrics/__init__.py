"""Results as Prometheus metrics. `docs/operations.md` has the table."""
