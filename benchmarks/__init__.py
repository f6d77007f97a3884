"""Speed and memory against stated baselines. Run `python -m benchmarks` on an idle machine."""
