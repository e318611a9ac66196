"""The OpenAPI description of a served model."""

from typing import Any

from pixelfit.data.images.containers import FORMAT_NAMES
from pixelfit.runtime.version import VERSION
from pixelfit.web.uploads import LARGEST_BODY, MOST_IMAGES, PATIENCE_SECONDS

Schema = dict[str, Any]

REFUSALS = {
    "400": "The request holds no file, or too many, or a parameter is wrong.",
    "403": "Host is not a name of this server, or the request comes from another site's page.",
    "408": f"The body stopped arriving for {PATIENCE_SECONDS} seconds.",
    "413": f"The body is larger than {LARGEST_BODY:,} bytes.",
    "415": "A file is not an image that can be read. No image of the request is answered.",
    "503": "Too many images are waiting. Try again.",
}


def describe_api() -> Schema:
    """The document, in OpenAPI 3.1."""
    prediction = {"$ref": "#/components/schemas/Prediction"}
    predict = _taking_images(
        "predict",
        f"Label 1 to {MOST_IMAGES} images",
        _query(
            "top", {"type": "integer", "minimum": 1}, "Add runners-up as label_2, confidence_2 and so on."
        ),
        _object(predictions=_list(prediction, "One for each image, in the order sent.")),
    )
    explain = _taking_images(
        "explain",
        "Label one image, and show which parts of it made the answer",
        _query("label", {"type": "string"}, "Show what speaks for this label, whatever the answer."),
        _object(
            prediction=prediction,
            picture=_field("string", "The image as the model reads it: a JPEG in a data URL."),
            heat_map=_field(["string", "null"], "The picture under its heat map, if the model has them."),
            heat_label=_field(["string", "null"], "The label that the heat speaks for."),
        ),
    )
    health = _object(
        status={"const": "ok"},
        version=_field("string", "Of pixelfit."),
        features=_field("string", "What the model was trained on, such as dinov2-small."),
        classes=_list({"type": "string"}, "The model's labels."),
        heat_maps=_field("boolean", "Whether /explain gives a heat map."),
    )
    check = {
        "operationId": "health",
        "summary": "Describe the model",
        "responses": {"200": _reply("Ready.", health)},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "pixelfit serve", "version": VERSION},
        "paths": {"/predict": {"post": predict}, "/explain": {"post": explain}, "/health": {"get": check}},
        "components": {
            "schemas": {
                "Prediction": _prediction(),
                "Error": _object(error=_field("string", "What was wrong, and what to do.")),
            }
        },
    }


def _prediction() -> Schema:
    shares = _field("object", "Each class's calibrated probability.") | {
        "additionalProperties": {"type": "number"}
    }
    return _object(
        item=_field("string", "The file's name as sent, or its place in the request, from 0."),
        label=_field("string", "The answer. Several labels are joined by |."),
        confidence=_field("number", "The probability that the answer is right."),
        unfamiliar=_field("boolean", "Whether the image is unlike all the training images."),
        model_label=_field("string", "The same as label, as in a file of predictions."),
        labels=_list({"type": "string"}, "Each label of the answer by itself."),
        probabilities=shares,
    )


def _taking_images(name: str, summary: str, parameter: Schema, answer: Schema) -> Schema:
    file = {"type": "string", "format": "binary"}
    form = _object(image=_list(file, "Every file of the form is taken, whatever its field is called."))
    error = {"$ref": "#/components/schemas/Error"}
    return {
        "operationId": name,
        "summary": summary,
        "parameters": [parameter],
        "requestBody": {
            "description": f"An image is {FORMAT_NAMES}, and is known by its contents.",
            "required": True,
            "content": {"multipart/form-data": {"schema": form}, "image/*": {"schema": file}},
        },
        "responses": {
            "200": _reply("The answer.", answer),
            **{status: _reply(reason, error) for status, reason in REFUSALS.items()},
        },
    }


def _query(name: str, schema: Schema, description: str) -> Schema:
    return {"name": name, "in": "query", "schema": schema, "description": description}


def _reply(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _object(**fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields)}


def _list(items: Schema, description: str) -> Schema:
    return _field("array", description) | {"items": items}


def _field(kind: str | list[str], description: str) -> Schema:
    return {"type": kind, "description": description}
