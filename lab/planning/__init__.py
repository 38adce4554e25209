"""Asking the twin what a scenario will give, before anything is bought or dosed."""
