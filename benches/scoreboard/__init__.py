"""Times tamis beside its peers, and checks that their answers agree. docs/performance.md has the method.

- `__main__` reads the options, and `run` does what they ask.
- `tables` makes the files from the public tables that `tables.toml` lists.
- `job` says what a job is. `everyday`, `features` and `storage` list the jobs, and `variants` makes their other files.
- `engines` times one job on each engine, and `answers` compares what they gave.
- `kernels` reads the times of the Rust benchmarks.
- `results` takes the means. `report` prints them, and writes the tables and the chart of the page.
"""
