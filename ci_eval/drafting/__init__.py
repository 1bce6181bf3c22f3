"""`ci-eval draft`: from inputs and their trials to cases."""
