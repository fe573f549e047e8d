"""A network of two hosts in namespaces, and the programs that run on it. See docs/lab.md."""
