import shutil
import subprocess

import pypdfium2
import pytest


@pytest.fixture
def typeset(tmp_path):
    """Runs pdflatex on a preamble and a body. Returns the text of the pages, or None if it fails, and the log."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs LaTeX")

    def run(preamble, body):
        packages = r"\documentclass{article}\usepackage{amsmath,booktabs,graphicx,longtable}"
        source = f"{packages}\n{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}"
        (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        log = done.stdout.decode(errors="replace").replace("\n", "")
        if done.returncode:
            return None, log
        pages = pypdfium2.PdfDocument((tmp_path / "paper.pdf").read_bytes())
        return " ".join(" ".join(page.get_textpage().get_text_range() for page in pages).split()), log

    return run
