format: 1
name: existing
prefix: my
