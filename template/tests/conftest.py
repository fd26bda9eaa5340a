def pytest_ignore_collect(config):
    """Keeps these tests out of a surrounding project's run. They need this repo's settings."""
    return None if config.pluginmanager.has_plugin("harness.plugin") else True
