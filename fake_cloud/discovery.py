"""Holds a request against Google's discovery documents, which google-api-python-client ships."""

import functools
import importlib.resources
import json
import re
from collections.abc import Iterator

from fake_cloud.server import Json, Request

# Google takes these, although its documents lack them.
UNLISTED = {"returnPartialSuccess", "upload_id"}
TYPES: dict[str, type | tuple[type, ...]] = {"string": str, "boolean": bool, "integer": int, "number": (int, float)}
TYPES |= {"array": list, "object": dict, "any": object}


def methods_in(resource: Json) -> Iterator[Json]:
    yield from resource.get("methods", {}).values()
    for inner in resource.get("resources", {}).values():
        yield from methods_in(inner)


@functools.cache
def document(api: str, version: str) -> Json:
    folder = importlib.resources.files("googleapiclient") / "discovery_cache/documents"
    return json.loads((folder / f"{api}.{version}.json").read_bytes())


@functools.cache
def patterns(api: str, version: str, verb: str, slashes: int) -> list[tuple[re.Pattern[str], Json]]:
    """Only those that can match, since Compute Engine has a thousand."""
    whole = document(api, version)
    paths = [(f"/{whole['servicePath']}{each.get('flatPath', each['path'])}", each) for each in methods_in(whole)]
    return [
        (re.compile(re.sub(r"{[^}]*}", "[^/:]+", path)), method)
        for path, method in paths
        if method["httpMethod"] == verb and path.count("/") == slashes
    ]


def mistakes_in(value: object, schema: Json, schemas: Json, where: str) -> Iterator[str]:
    schema = schemas.get(schema.get("$ref", ""), schema)
    if not isinstance(value, TYPES[schema["type"]]):
        yield f"{where} must be of type {schema['type']}"
    elif value not in schema.get("enum", [value]):
        yield f"{where} cannot be {value}"
    elif isinstance(value, list):
        for item in value:
            yield from mistakes_in(item, schema.get("items", {"type": "any"}), schemas, f"{where}[]")
    elif isinstance(value, dict) and schema["type"] == "object":
        for key, item in value.items():
            if inner := schema.get("properties", {}).get(key, schema.get("additionalProperties")):
                yield from mistakes_in(item, inner, schemas, f"{where}.{key}") if item is not None else ()
            else:
                yield f"{where} has no field {key}"


def mistakes_of(api: str, request: Request) -> list[str]:
    path = re.sub(r"^/(upload|download)/", "/", request.path)
    version = next(part for part in path.split("/") if re.fullmatch(r"v\d\w*", part))
    # The pieces of an upload go to the address at which it began.
    verb = "POST" if "upload_id" in request.query else request.method
    fitting = [each for pattern, each in patterns(api, version, verb, path.count("/")) if pattern.fullmatch(path)]
    if not fitting:
        return [f"{api} has no method {request.method} {request.path}"]
    whole, method = document(api, version), fitting[0]
    known = whole["parameters"] | method.get("parameters", {})
    found = [f"there is no parameter {name}" for name in request.query.keys() - known.keys() - UNLISTED]
    needed = {name for name, each in known.items() if each.get("required") and each["location"] == "query"}
    found += [f"the parameter {name} is missing" for name in needed - request.query.keys()]
    is_content = "upload_id" in request.query or request.query.get("uploadType") in ("media", "multipart")
    if request.body and not is_content:
        found += mistakes_in(request.json, method.get("request", {"type": "object"}), whole["schemas"], "the body")
    return [f"{method['id']}: {mistake}" for mistake in found]
