"""Times layers and whole models from Python, beside other libraries, on shapes drawn from a seed."""
