# yaml-language-server: $schema=schema.json
format: 1
name: "demo" # Of the C header and the CMake target.
prefix: "demo" # Of every C symbol.
