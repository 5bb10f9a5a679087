format: 1
extend: scale
variants:
  - {isa: [scalar, mine], vectors: 3, template: scale/times.c.j2, when: count >= 12}
