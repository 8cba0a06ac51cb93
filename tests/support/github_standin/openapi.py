"""Holds traffic against the extract of GitHub's OpenAPI description."""

import json
import re
from functools import cache
from pathlib import Path

EXTRACT = Path(__file__).resolve().parents[2] / "data" / "github-openapi" / "extract.json"
_BLANKS = {"string": "x", "integer": 0, "number": 0, "boolean": False, "array": []}
_FORMATS = {"date-time": "2026-01-01T00:00:00Z", "uri": "http://127.0.0.1/", "email": "a@example.invalid"}
_SPANS_SLASHES = r"\{(ref|path)\}"
_checked_replies = {}


@cache
def spec():
    return json.loads(EXTRACT.read_text(), object_hook=_admit_null)


def _admit_null(node):
    """The description marks some enums nullable without listing null, as for an unfinished job."""
    if node.get("nullable") is True and "enum" in node:
        node["enum"].append(None)
    return node


def resolve(node):
    while "$ref" in node:
        kind, name = node["$ref"].split("/")[2:]
        node = spec()["components"][kind][name]
    return node


@cache
def blank(name):
    """The schema's required fields, for those that mean nothing to relbot."""
    return _blank(spec()["components"]["schemas"][name])


def _blank(schema):
    schema = resolve(schema)
    if schema.get("nullable"):
        return None
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return _blank(choices[0])
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type", "object") == "object":
        return {name: _blank(schema["properties"][name]) for name in schema.get("required", ())}
    return _FORMATS.get(schema.get("format"), _BLANKS[schema["type"]])


def violations(request):
    operation = _operation(request.method.lower(), request.path)
    if not operation:
        return [f"{request}: no such operation"]
    found = [*_query_violations(request, operation), *_body_violations(request, operation)]
    if request.reply and not request.fault:
        # Replies that differ only in their numbers are checked once, which saves most of a test's time.
        shape = (
            operation["operationId"],
            request.reply.status,
            re.sub(r"\d+", "0", repr(request.reply.body)),
        )
        if shape not in _checked_replies:
            _checked_replies[shape] = list(_reply_violations(request.reply, operation))
        found += _checked_replies[shape]
    return [f"{request}: {problem}" for problem in found]


@cache
def _operation(method, path):
    # A fixed word, such as `latest`, wins over a parameter.
    for template, methods in sorted(spec()["paths"].items(), key=lambda entry: entry[0].count("{")):
        pattern = re.sub(r"\{\w+\}", "[^/]+", re.sub(_SPANS_SLASHES, ".+", template))
        if method in methods and re.fullmatch(pattern, path):
            return methods[method]
    return None


def _query_violations(request, operation):
    declared = {p["name"]: p for p in map(resolve, operation.get("parameters", ())) if p["in"] == "query"}
    yield from (
        f"no {name}" for name, p in declared.items() if p.get("required") and name not in request.query
    )
    for name, value in request.query.items():
        if name not in declared:
            yield f"unknown parameter {name}"
        else:
            schema = resolve(declared[name]["schema"])
            number = schema.get("type") == "integer" and value.isdecimal()
            yield from _errors(int(value) if number else value, schema)


def _body_violations(request, operation):
    content = operation.get("requestBody", {}).get("content", {})
    if "application/json" in content:
        # The description lets unknown keys through, and a misspelt one would be silently ignored.
        schema = {**resolve(content["application/json"]["schema"]), "additionalProperties": False}
        yield from _errors(request.json, schema)
    elif request.body:
        yield "takes no JSON"


def _reply_violations(reply, operation):
    described = operation["responses"].get(str(reply.status))
    if described is None and reply.status < 300:
        yield f"never answers {reply.status}"
    content = resolve(described or {}).get("content", {}).get("application/json")
    if content:
        # The description's prose tells of the state `starter`, which its schema leaves out.
        body = json.loads(json.dumps(reply.body).replace('"state": "starter"', '"state": "open"'))
        schema = content["schema"]
        if (
            reply.status >= 400 and "oneOf" in schema
        ):  # its kinds of error have no field that tells them apart
            schema = {"anyOf": schema["oneOf"]}
        yield from _errors(body, schema)


def _errors(instance, schema):
    from openapi_schema_validator import OAS30Validator, oas30_format_checker

    whole = {"allOf": [schema], "components": spec()["components"]}
    for error in OAS30Validator(whole, format_checker=oas30_format_checker).iter_errors(instance):
        yield f"{error.json_path}: {error.message[:200]}"
