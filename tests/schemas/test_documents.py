import json
import shutil
import subprocess

import pytest
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

from hullwatch_worker import cli
from hullwatch_worker.common.errors import UsageError
from hullwatch_worker.local.fetch import cached
from hullwatch_worker.schemas import NAMES, ROOTS
from tests.schemas.validators import DOCS, published

PARSER = "@asyncapi/parser@3.4.0"
ERRORS = """
const { Parser } = require("@asyncapi/parser");
const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
Promise.all(texts.map((text) => new Parser().validate(text))).then((results) => {
  const errors = results.map((found) => found.filter((d) => d.severity === 0));
  console.log(JSON.stringify(errors.map((found) => found.map((d) => `${d.path}: ${d.message}`))));
});
"""


def schema(*arguments):
    return CliRunner().invoke(cli.build(), ["schema", *arguments], catch_exceptions=False).stdout


def test_the_published_files_are_current(tmp_path):
    schema("--into", str(tmp_path))
    made, kept = (
        {p.name: p.read_text() for p in d.iterdir()} for d in (tmp_path, DOCS / "schemas")
    )
    stale = [name for name, text in made.items() if kept.get(name) != text]
    assert len(made) == len(NAMES)
    assert not stale, "regenerate them: uv run hullwatch schema --into docs/schemas"


def test_the_command_prints_one_by_name_and_lists_the_names_otherwise():
    assert json.loads(schema("alert"))["title"] == json.loads(schema("alerts"))["title"] == "Alert"
    for arguments in [], ["forecast"]:
        with pytest.raises(UsageError, match="event, aggregate, alert"):
            schema(*arguments)


@pytest.mark.parametrize("name", ROOTS)
def test_a_schema_is_valid_json_schema(name):
    Draft202012Validator.check_schema(published(name))


@pytest.mark.skipif(not shutil.which("npm"), reason="AsyncAPI's own parser needs Node.js and npm")
def test_asyncapis_own_parser_accepts_the_document_and_not_a_broken_one():
    def install(into):
        command = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", into, PARSER]
        subprocess.run(command, check=True)

    home = cached(f"asyncapi-parser-{PARSER.rpartition('@')[2]}", PARSER, install)
    text = json.dumps(published("asyncapi"))
    texts = [text, text.replace("schemas/Hull", "schemas/None"), text.replace('"send"', '"shout"')]
    result = subprocess.run(
        ["node", "-e", ERRORS], input=json.dumps(texts), cwd=home, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    errors, dangling, misspelt = json.loads(result.stdout)
    assert errors == []
    assert dangling
    assert misspelt
