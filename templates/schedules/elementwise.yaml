sources: [elementwise, loops]
layouts: true
plan_arguments: [axis]
roles:
  main: {struct: elementwise, provided: [rows, columns]}
  columns: {struct: elementwise, provided: [rows, columns]}
