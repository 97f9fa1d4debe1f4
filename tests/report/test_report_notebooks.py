import json
from pathlib import Path


def test_notebooks_are_stored_without_outputs():
    """`make notebooks` runs them."""
    paths = sorted(Path(__file__).parents[2].glob("notebooks/*.ipynb"))
    cells = [cell for path in paths for cell in json.loads(path.read_text("utf-8"))["cells"]]
    assert cells and not any(x.get("outputs") or x.get("execution_count") for x in cells)
