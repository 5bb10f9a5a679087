from ukgen.cli import main

main(prog_name="ukgen")
