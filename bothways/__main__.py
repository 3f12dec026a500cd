from bothways.cli import app

app(prog_name="bothways")
