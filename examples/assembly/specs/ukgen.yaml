format: 1
name: assembly
prefix: ex
