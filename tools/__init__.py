"""The lab, the demo and the benchmarks. None of it is shipped."""
