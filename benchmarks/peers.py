def rates(rate): return {}
