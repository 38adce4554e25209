import pytest

from support.paper_logs import rank_correlation, read_log, twin_distances


@pytest.mark.parametrize("name", ["ternary", "mirin"])
def test_the_twin_ranks_the_authors_blends_much_as_their_sensor_did(shared_data, name):
    blends, measured = read_log(shared_data, name)
    assert rank_correlation(twin_distances(name, blends, seed=0)[0], measured) > 0.6
