import pytest

from ..support.crawling import scrapy, write_project


@pytest.fixture
def project(tmp_path):
    """Writes a project with the add-on, and returns a way to run the command in it."""

    def write(spiders="", **settings):
        settings = {
            "ADDONS": {"scrapy_robots_rfc.Addon": 100},
            "USER_AGENT": "TestBot/1.0",
            "SPIDER_MODULES": ["spiders"],
            **settings,
        }
        write_project(tmp_path, settings)
        (tmp_path / "spiders.py").write_text(f"import scrapy\n{spiders}")
        return lambda *arguments, **options: scrapy(
            "robots", *map(str, arguments), cwd=tmp_path, **options
        )

    return write
