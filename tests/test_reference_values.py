import numpy as np
import pytest
from reference_values import REFERENCES


@pytest.mark.parametrize("reference", REFERENCES, ids=lambda reference: reference.name)
def test_mean_regret(reference):
    result = reference.simulate(reference.runs)
    assert result.data.backend.item() == "native"
    assert abs(reference.errors_away(result)) < 4
    if "Thompson" not in reference.name and "adaptive" not in reference.name:
        assert (result.data.mean_regret <= result.data.bound).all()
    if "Langevin" in reference.name:
        assert result.data.regret.mean() == pytest.approx(reference.mean, rel=0.01)
    if "switching" in reference.name:
        error = np.hypot(0.002, np.sqrt(0.096 * 0.904 / reference.runs))
        assert (result.data.regret >= 2500).mean() == pytest.approx(0.096, abs=4 * error)


@pytest.mark.parametrize("reference", REFERENCES[::3], ids=lambda reference: reference.name)
def test_mean_regret_under_vmap(reference):
    result = reference.simulate(max(64, reference.runs // 16), backend="vmap")
    assert result.data.backend.item() == "vmap"
    assert abs(reference.errors_away(result)) < 4
