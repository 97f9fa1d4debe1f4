def check(config, dataset):
    pass


def fit(config, workdir, detector, dataset):
    return detector


def load(config, workdir, detector):
    return detector


def external_data(config):
    return ""
