def read_gains(path, network):
    raise NotImplementedError
