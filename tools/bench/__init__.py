"""`make bench`: what a request costs each proxy, in time of its core. See docs/lab.md."""
