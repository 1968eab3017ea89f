import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from dsgen.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `dsgen ARGS` in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*args, input=None):
        return CliRunner().invoke(main, list(map(str, args)), input=input, catch_exceptions=False)

    return run
