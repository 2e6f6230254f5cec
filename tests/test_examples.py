"""Each example runs from end to end."""

import pytest
from matplotlib.image import imread

from tests.support import ROOT, run_python

EXPECTED_OUTPUT = {
    "colors": "(converged)",
    "segments": "k = 10.",
    "places": "200,000 places",
    "vector_index": "8 lists: 100% of the true",
}


@pytest.mark.parametrize("name", [path.stem for path in sorted(ROOT.glob("examples/*.py"))])
def test_example_prints_result_and_saves_figure(name, tmp_path):
    assert EXPECTED_OUTPUT[name] in run_python(f"examples/{name}.py", str(tmp_path / "figure.png"))
    assert imread(tmp_path / "figure.png").std() > 0.05
