def read_trace(*a):
    raise NotImplementedError
