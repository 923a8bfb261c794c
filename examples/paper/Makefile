RUN ?= ../../results/published/h100
GEMMLAB ?= $(firstword $(wildcard ../../.venv/bin/gemmlab) gemmlab)
LATEX = pdflatex -interaction=nonstopmode -halt-on-error

# Twice, for the references.
paper.pdf: paper.tex report
	$(LATEX) paper.tex
	$(LATEX) paper.tex

.PHONY: report
report:
	$(GEMMLAB) report "$(RUN)" -o report
