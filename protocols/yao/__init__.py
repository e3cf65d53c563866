"""Yao's garbled circuits."""

from protocols.yao.roles import Evaluator, Garbler, Yao

__all__ = ["Evaluator", "Garbler", "Yao"]
