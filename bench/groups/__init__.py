"""Each module here is a group of workloads: it has `rows() -> Iterator[Row]`, and ONLY selects it by name."""
