sources: [rows]
roles:
  main: {struct: rows}
