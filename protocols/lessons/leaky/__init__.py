"""Leaky twins: small protocols that give the right output, and have one usual flaw each.

Every one takes the parameter `fixed`, which repairs the flaw and nothing else.
"""
