"""Speed, measured beside MuJoCo. Run `python -m benchmarks`; docs/performance.md has the method."""
