PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed demo/cancer.csv
	$(BIN)/timberguard audit demo/cancer.csv --label diagnosis --out demo/audit --overwrite \
		--model forest --param n_estimators=14 --param max_depth=7 --param criterion=entropy --param bootstrap=false

test: .venv/installed-dev
	$(BIN)/pytest -q --numprocesses 2

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo/cancer.csv: | .venv/installed
	mkdir -p demo
	$(BIN)/python -c "from sklearn.datasets import load_breast_cancer; \
		data = load_breast_cancer(as_frame=True); \
		data.data.assign(diagnosis=data.target_names[data.target]).to_csv('$@', index=False)"

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
