"""Speed, memory and statistical behaviour. `make bench` and `make simulate` run them."""
