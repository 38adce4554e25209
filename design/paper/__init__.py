"""The network and the search of Hasebe et al. (2022), as baselines."""
